//! A closed surface whose edges can be split, flipped and collapsed without opening it.

use glam::Vec3;

use crate::mesh::DisjointSets;

/// Triangles of which each edge runs once in each direction.
#[derive(Clone, Debug, Default)]
pub struct Shell {
    pub positions: Vec<Vec3>,
    /// Those that a collapse has removed are in no fan.
    faces: Vec<[u32; 3]>,
    /// The faces at each vertex.
    fans: Vec<Vec<u32>>,
    removed: usize,
}

impl Shell {
    /// Leaves out the positions that no triangle uses.
    pub fn new(positions: &[Vec3], triangles: impl IntoIterator<Item = [u32; 3]>) -> Self {
        let (mut shell, mut numbers) = (Self::default(), vec![None; positions.len()]);
        for triangle in triangles {
            let number = |vertex: u32| {
                *numbers[vertex as usize]
                    .get_or_insert_with(|| shell.add_vertex(positions[vertex as usize]))
            };
            let corners = triangle.map(number);
            shell.add_face(corners);
        }
        shell
    }

    pub fn vertices(&self) -> std::ops::Range<u32> {
        0..self.positions.len() as u32
    }

    pub fn at(&self, vertex: u32) -> Vec3 {
        self.positions[vertex as usize]
    }

    pub fn triangle_count(&self) -> usize {
        self.faces.len() - self.removed
    }

    pub fn triangles(&self) -> impl Iterator<Item = [u32; 3]> {
        self.vertices().flat_map(|vertex| self.fan(vertex)).filter(|&[a, b, c]| a < b && a < c)
    }

    /// Returns each edge once, with its lower vertex first.
    pub fn edges(&self) -> impl Iterator<Item = [u32; 2]> {
        self.vertices()
            .flat_map(|vertex| self.fan(vertex))
            .filter(|[a, b, _]| a < b)
            .map(|[a, b, _]| [a, b])
    }

    /// Returns the triangles at `vertex`, each turned to start there.
    pub fn fan(&self, vertex: u32) -> impl ExactSizeIterator<Item = [u32; 3]> {
        self.fans[vertex as usize].iter().map(move |&face| self.turned(face, vertex))
    }

    pub fn neighbors(&self, vertex: u32) -> impl ExactSizeIterator<Item = u32> {
        self.fan(vertex).map(|[_, next, _]| next)
    }

    /// Returns a triangle's normal, with twice its area as the length.
    pub fn face_normal(&self, triangle: [u32; 3]) -> Vec3 {
        let [a, b, c] = triangle.map(|vertex| self.at(vertex));
        (b - a).cross(c - a)
    }

    pub fn normal(&self, vertex: u32) -> Vec3 {
        self.fan(vertex)
            .map(|triangle| self.face_normal(triangle))
            .sum::<Vec3>()
            .normalize_or(Vec3::Y)
    }

    /// Returns the mean of the neighbours' positions.
    pub fn middle(&self, vertex: u32) -> Vec3 {
        self.neighbors(vertex).map(|other| self.at(other)).sum::<Vec3>()
            / self.fan(vertex).len() as f32
    }

    /// Returns the volume inside a closed part, which is negative if it faces inward.
    pub fn volume(&self, part: &[[u32; 3]]) -> f64 {
        let cone = |&triangle: &[u32; 3]| {
            (self.at(triangle[0]) - self.at(part[0][0])).dot(self.face_normal(triangle))
        };
        part.iter().map(cone).map(f64::from).sum::<f64>() / 6.0
    }

    /// Returns the triangles of each connected part.
    pub fn parts(&self) -> Vec<Vec<[u32; 3]>> {
        let mut sets = DisjointSets::new(self.positions.len());
        self.edges().for_each(|[a, b]| sets.join(a, b));
        let mut parts = vec![Vec::new(); self.positions.len()];
        self.triangles().for_each(|triangle| parts[sets.find(triangle[0]) as usize].push(triangle));
        parts.retain(|part| !part.is_empty());
        parts
    }

    /// Returns the vertices to the left and right of an edge, if there is exactly one such edge.
    pub fn wings(&self, [a, b]: [u32; 2]) -> Option<[u32; 2]> {
        let (left, right) = (self.face_along(a, b)?, self.face_along(b, a)?);
        let wings = [self.turned(left, a)[2], self.turned(right, b)[2]];
        (wings[0] != wings[1]).then_some(wings)
    }

    /// Puts a new vertex in the middle of an edge.
    pub fn split(&mut self, [a, b]: [u32; 2]) {
        let middle = self.add_vertex(self.at(a).midpoint(self.at(b)));
        for [from, to] in [[a, b], [b, a]] {
            let face = self.face_along(from, to).expect("the edge has a face on each side");
            self.add_face([middle, to, self.turned(face, from)[2]]);
            self.replace(face, to, middle);
        }
    }

    /// Replaces an edge by the one between its wings, unless those are joined already.
    pub fn flip(&mut self, [a, b]: [u32; 2]) {
        if let Some([left, right]) = self.wings([a, b])
            && self.neighbors(left).all(|other| other != right)
            && let (Some(left_face), Some(right_face)) =
                (self.face_along(a, b), self.face_along(b, a))
        {
            self.replace(left_face, b, right);
            self.replace(right_face, a, left);
        }
    }

    /// Returns whether collapsing an edge keeps the topology: its ends share only its wings.
    pub fn can_collapse(&self, [a, b]: [u32; 2]) -> bool {
        let shared =
            self.neighbors(a).map(|own| self.neighbors(b).filter(|&other| other == own).count());
        let is_tetrahedron = self.fan(a).len() <= 3 && self.fan(b).len() <= 3;
        self.wings([a, b]).is_some() && shared.sum::<usize>() == 2 && !is_tetrahedron
    }

    /// Merges `b` into `a`, which leaves `b` without faces.
    pub fn collapse(&mut self, [a, b]: [u32; 2]) {
        for face in std::mem::take(&mut self.fans[b as usize]) {
            let corners = self.faces[face as usize];
            if corners.contains(&a) {
                corners
                    .iter()
                    .for_each(|&corner| self.fans[corner as usize].retain(|&own| own != face));
                self.removed += 1;
            } else {
                self.replace(face, b, a);
            }
        }
    }

    fn turned(&self, face: u32, first: u32) -> [u32; 3] {
        match self.faces[face as usize] {
            [a, b, c] if a == first => [a, b, c],
            [a, b, c] if b == first => [b, c, a],
            [a, b, c] => [c, a, b],
        }
    }

    /// Returns the only face with an edge that runs from `from` to `to`.
    fn face_along(&self, from: u32, to: u32) -> Option<u32> {
        let mut faces =
            self.fans[from as usize].iter().filter(|&&face| self.turned(face, from)[1] == to);
        faces.next().copied().filter(|_| faces.next().is_none())
    }

    fn add_vertex(&mut self, position: Vec3) -> u32 {
        self.positions.push(position);
        self.fans.push(Vec::with_capacity(8));
        self.positions.len() as u32 - 1
    }

    fn add_face(&mut self, corners: [u32; 3]) {
        corners.iter().for_each(|&corner| self.fans[corner as usize].push(self.faces.len() as u32));
        self.faces.push(corners);
    }

    fn replace(&mut self, face: u32, old: u32, new: u32) {
        let [_, next, last] = self.turned(face, old);
        self.faces[face as usize] = [new, next, last];
        self.fans[old as usize].retain(|&own| own != face);
        self.fans[new as usize].push(face);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::fit::net;

    proptest! {
        #![proptest_config(crate::quick_cases())]

        #[test]
        fn no_edit_opens_a_sphere(edits in prop::collection::vec((0..3, 0..1000usize), 0..60)) {
            let mut shell = net::sphere(6);
            for (kind, pick) in edits {
                let edge = shell.edges().nth(pick % shell.edges().count()).unwrap();
                match kind {
                    0 => shell.split(edge),
                    1 => shell.flip(edge),
                    _ if shell.can_collapse(edge) => shell.collapse(edge),
                    _ => {}
                }
            }
            let shell = Shell::new(&shell.positions, shell.triangles());
            prop_assert!(shell.edges().all(|edge| shell.wings(edge).is_some()));
            prop_assert_eq!(2 * shell.positions.len(), shell.triangle_count() + 4);
        }
    }
}
