//! The edges of a shape.

use glam::DVec3;
use rustc_hash::FxHashMap;

use crate::mesh::{DisjointSets, Scene};

/// Distinct edges of weight 1 between points.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Graph {
    positions: Vec<DVec3>,
    edges: Vec<[u32; 2]>,
}

impl Graph {
    /// Joins equal positions, and drops loops, repeated edges, and positions that no edge is given.
    ///
    /// # Panics
    /// If an edge names a position that does not exist.
    pub fn new(positions: &[DVec3], edges: impl IntoIterator<Item = [u32; 2]>) -> Self {
        let (mut graph, mut seen) = (Self::default(), FxHashMap::default());
        let mut numbers = vec![None; positions.len()];
        for edge in
            edges.into_iter().filter(|&[a, b]| positions[a as usize] != positions[b as usize])
        {
            let [a, b] = edge.map(|end| {
                // Adding zero turns -0 into 0.
                let position = positions[end as usize] + 0.0;
                *numbers[end as usize].get_or_insert_with(|| {
                    *seen.entry(position.to_array().map(f64::to_bits)).or_insert_with(|| {
                        graph.positions.push(position);
                        graph.positions.len() as u32 - 1
                    })
                })
            });
            graph.edges.push([a.min(b), a.max(b)]);
        }
        graph.edges.sort_unstable();
        graph.edges.dedup();
        graph
    }

    /// Returns the graph of the sides of `triangles`.
    pub fn of_triangles(positions: &[DVec3], triangles: &[[u32; 3]]) -> Self {
        Self::new(positions, triangles.iter().flat_map(|&[a, b, c]| [[a, b], [b, c], [c, a]]))
    }

    /// Returns each vertex's position.
    pub fn positions(&self) -> &[DVec3] {
        &self.positions
    }

    /// Returns the edges in rising order, each with its lower vertex first.
    pub fn edges(&self) -> &[[u32; 2]] {
        &self.edges
    }

    /// Returns for each vertex the lowest vertex that it is connected to.
    pub(super) fn components(&self) -> Vec<u32> {
        let mut sets = DisjointSets::new(self.positions.len());
        self.edges.iter().for_each(|&[a, b]| sets.join(a, b));
        (0..self.positions.len() as u32).map(|vertex| sets.find(vertex)).collect()
    }
}

/// The rest pose's edges, joined by position across seams, primitives and meshes.
impl From<&Scene> for Graph {
    fn from(scene: &Scene) -> Self {
        Self::of_triangles(&scene.positions(0), &scene.triangles())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seam_is_closed_and_a_collapsed_triangle_adds_nothing() {
        let positions = [DVec3::ZERO, DVec3::X, DVec3::Y, -DVec3::ZERO, DVec3::Z, DVec3::ONE];
        let graph = Graph::of_triangles(&positions, &[[0, 1, 2], [3, 2, 4], [5, 5, 5]]);
        assert_eq!(graph.edges(), [[0, 1], [0, 2], [0, 3], [1, 2], [2, 3]]);
        assert_eq!(graph.positions().len(), 4);
    }
}
