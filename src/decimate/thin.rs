//! Removes the sub-pixel detail of very dense meshes with meshopt's much faster edge collapse. It goes
//! before the priced collapses begin, and is never brought back.

use std::collections::VecDeque;

use glam::{Vec3A, Vec4};
use meshopt::{SimplifyOptions, VertexDataAdapter};
use rayon::prelude::*;

use super::NONE;
use super::extract::numbered;
use super::surface::{Freedom, Group, SourceWedge, Surface, Triangle};
use crate::mesh::Incidence;

/// Thinning leaves at least this many faces for each pixel of size,
const FACES_PER_PIXEL: usize = 100;
/// and this many in all.
const FEWEST_FACES: usize = 25_000;
/// The most that thinning may move the surface, in pixels.
const SLACK: f32 = 0.15;
/// meshopt takes several hundred bytes for each face, so it gets no more than these at once.
const BLOCK: usize = 100_000;

impl Surface<'_> {
    /// Returns whether it has so many faces for a size of `pixels` that thinning pays.
    pub fn is_dense(&self, pixels: u32) -> bool {
        self.faces.len() >= thinned_count(pixels) * 3 / 2
    }

    /// Removes faces that make no difference at a size of `pixels`.
    pub fn thin(&mut self, pixels: u32) {
        let mut faces = std::mem::take(&mut self.faces);
        let share = thinned_count(pixels) as f32 / faces.len() as f32;
        let mesh_of =
            |face: &[u32; 3]| self.parts[self.wedges[face[0] as usize].part as usize].mesh;
        let meshes = faces.chunk_by_mut(|a, b| mesh_of(a) == mesh_of(b));
        let blocks: Vec<&[[u32; 3]]> = meshes.flat_map(|own| self.blocks(own)).collect();

        // Blocks keep the points that they share, so that they still meet.
        let mut stays: Vec<bool> =
            self.points.iter().map(|point| point.freedom == Freedom::Locked).collect();
        let mut owners = vec![NONE; self.points.len()];
        for (faces, block) in blocks.iter().zip(0..) {
            for &wedge in faces.as_flattened() {
                let point = self.wedges[wedge as usize].point as usize;
                stays[point] |= ![NONE, block].contains(&owners[point]);
                owners[point] = block;
            }
        }
        let thin = |faces: &&[[u32; 3]]| self.thinned(faces, share, &stays, 2.0 / pixels as f32);
        faces = blocks.par_iter().flat_map_iter(thin).collect();
        self.replace_faces(faces);
        self.compact();
    }

    /// Halves `faces` across their longest side until each part is a block.
    fn blocks<'f>(&self, faces: &'f mut [[u32; 3]]) -> Vec<&'f [[u32; 3]]> {
        if faces.len() <= BLOCK {
            return vec![faces];
        }
        let place =
            |face: &[u32; 3]| self.points[self.wedges[face[0] as usize].point as usize].position;
        let grow = |(low, high): (Vec3A, Vec3A), own| (low.min(own), high.max(own));
        let (low, high) = faces.iter().map(place).fold((Vec3A::MAX, Vec3A::MIN), grow);
        let (axis, half) = ((high - low).max_position(), faces.len() / 2);
        faces.select_nth_unstable_by(half, |a, b| place(a)[axis].total_cmp(&place(b)[axis]));
        let (first, second) = faces.split_at_mut(half);
        let (first, second) = rayon::join(|| self.blocks(first), || self.blocks(second));
        [first, second].concat()
    }

    /// Returns a `share` of `faces`, or as many more as keep their shape where a pixel is so long.
    fn thinned(&self, faces: &[[u32; 3]], share: f32, stays: &[bool], pixel: f32) -> Vec<[u32; 3]> {
        let (wedges, triangles) = numbered(faces.iter().copied());
        let points = wedges.iter().map(|&wedge| self.wedges[wedge as usize].point as usize);
        let positions: Vec<[f32; 3]> =
            points.clone().map(|point| self.points[point].position.into()).collect();
        let groups = self.groups.len();
        let values = wedges.iter().flat_map(|&own| &self.values[own as usize * groups..][..groups]);
        let values: Vec<Vec4> = values.copied().collect();
        let adapter = VertexDataAdapter::new(bytemuck::cast_slice(&positions), 12, 0)
            .expect("the positions are packed");

        // meshopt weighs attributes against the mesh's extent, even where its error is absolute.
        let extent = meshopt::simplify_scale(&adapter).max(1e-9);
        let weights = |(slot, group): (usize, &Group)| {
            // What a change of 1 is worth, as a distance.
            let weight = match group {
                Group::Normal | Group::Tangent | Group::Color => 4.0 * pixel,
                Group::Uv | Group::Motion => 1.0,
            };
            // A channel without weight takes no time or memory.
            let own = values[slot..].iter().step_by(groups);
            let spread = own.fold(Vec4::ZERO, |most, own| most.max((own - values[slot]).abs()));
            spread.to_array().map(|spread| if spread > 0.0 { weight / extent } else { 0.0 })
        };
        let kept = meshopt::simplify_with_attributes_and_locks(
            triangles.as_flattened(),
            &adapter,
            bytemuck::cast_slice(&values),
            &self.groups.iter().enumerate().flat_map(weights).collect::<Vec<_>>(),
            size_of::<Vec4>() * groups,
            &points.map(|point| stays[point]).collect::<Vec<_>>(),
            ((faces.len() as f32 * share) as usize).max(faces.len().min(100)) * 3,
            SLACK * pixel,
            SimplifyOptions::ErrorAbsolute,
            None,
        );
        kept.as_chunks().0.iter().map(|face| face.map(|own| wedges[own as usize])).collect()
    }

    /// Takes `faces` over the same wedges, and gives each triangle the nearest points that are left.
    fn replace_faces(&mut self, faces: Vec<[u32; 3]>) {
        let old = std::mem::take(&mut self.face_points);
        let points = |face: &[u32; 3]| face.map(|wedge| self.wedges[wedge as usize].point);
        self.faces = faces;
        self.faces.retain(|face| matches!(points(face), [a, b, c] if a != b && b != c && c != a));
        self.face_points = self.faces.iter().map(points).collect();

        let mut heirs = vec![NONE; self.points.len()];
        self.face_points.as_flattened().iter().for_each(|&point| heirs[point as usize] = point);
        let mut front: VecDeque<u32> = heirs.iter().copied().filter(|&heir| heir != NONE).collect();
        let incidence = Incidence::new(old.as_flattened(), self.points.len());
        while let Some(point) = front.pop_front() {
            for neighbour in
                incidence.corners(point).iter().flat_map(|&corner| old[corner as usize / 3])
            {
                if heirs[neighbour as usize] == NONE {
                    heirs[neighbour as usize] = heirs[point as usize];
                    front.push_back(neighbour);
                }
            }
        }
        for triangle in &mut self.triangles {
            *triangle = triangle.filter(|own| heirs[own.points[0] as usize] != NONE);
            triangle
                .iter_mut()
                .for_each(|own| own.points = own.points.map(|point| heirs[point as usize]));
        }
    }

    /// Drops the points and wedges that no face has, since every later step goes through them all.
    fn compact(&mut self) {
        let (points, wedges) = (
            renumber(self.face_points.as_flattened_mut(), self.points.len()),
            renumber(self.faces.as_flattened_mut(), self.wedges.len()),
        );
        let is_kept = |numbers: &[u32], old: usize| numbers[old] != NONE;
        let (groups, old) = (self.groups.len(), std::mem::take(&mut self.wedges));
        let values = self.values.chunks(groups).enumerate().filter(|own| is_kept(&wedges, own.0));
        self.values = values.flat_map(|own| own.1).copied().collect();
        let kept = std::mem::take(&mut self.points).into_iter().enumerate();
        self.points = kept.filter(|own| is_kept(&points, own.0)).map(|own| own.1).collect();
        self.points.shrink_to_fit();

        // A triangle's wedge only has to tell its chart and its part.
        let mut of_chart = vec![NONE; self.charts.len()];
        for (wedge, &number) in old.iter().zip(&wedges).filter(|(_, number)| **number != NONE) {
            let point = points[wedge.point as usize];
            (self.points[point as usize].wedge, of_chart[wedge.chart as usize]) = (number, number);
            self.wedges.push(SourceWedge { point, ..*wedge });
        }
        for triangle in &mut self.triangles {
            let renumbered = triangle.map(|own| Triangle {
                points: own.points.map(|point| points[point as usize]),
                wedge: of_chart[old[own.wedge as usize].chart as usize],
                ..own
            });
            *triangle = renumbered.filter(|own| own.wedge != NONE);
        }
    }
}

fn thinned_count(pixels: u32) -> usize {
    (FACES_PER_PIXEL * pixels as usize).max(FEWEST_FACES)
}

/// Closes the gaps among `indices`, which are below `count`. Returns each number's new one, or [`NONE`].
fn renumber(indices: &mut [u32], count: usize) -> Vec<u32> {
    let mut numbers = vec![NONE; count];
    indices.iter().for_each(|&index| numbers[index as usize] = 0);
    numbers.iter_mut().filter(|own| **own != NONE).zip(0..).for_each(|(own, new)| *own = new);
    indices.iter_mut().for_each(|index| *index = numbers[*index as usize]);
    numbers
}
