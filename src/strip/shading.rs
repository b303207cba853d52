//! The model of a GPU's vertex cache that misses are counted in.

use super::vertex_count;

/// A GPU shades a batch of up to this many vertices and triangles, and reuses vertices only within
/// it.
pub const BATCH: usize = 32;

/// A GPU in the middle of a draw.
pub struct Shading {
    /// The last batch that each vertex was shaded in.
    shaded_in: Vec<u32>,
    batch: u32,
    /// What the current batch holds.
    vertices: usize,
    triangles: usize,
}

impl Shading {
    pub fn new(vertex_count: usize) -> Self {
        Self { shaded_in: vec![0; vertex_count], batch: 1, vertices: 0, triangles: 0 }
    }

    /// Returns how many vertices it takes to draw `triangles` in this order.
    pub fn total(vertex_count: usize, triangles: impl Iterator<Item = [u32; 3]>) -> usize {
        let mut shading = Self::new(vertex_count);
        triangles.map(|triangle| shading.draw(triangle)).sum()
    }

    /// Draws a triangle, and returns how many vertices were shaded for it.
    pub fn draw(&mut self, triangle: [u32; 3]) -> usize {
        let is_missing = |&&vertex: &&u32| self.shaded_in[vertex as usize] != self.batch;
        let mut missing = triangle.iter().filter(is_missing).count();
        if self.triangles == BATCH || self.vertices + missing > BATCH {
            (self.batch, self.vertices, self.triangles, missing) = (self.batch + 1, 0, 0, 3);
        }
        triangle.iter().for_each(|&vertex| self.shaded_in[vertex as usize] = self.batch);
        (self.vertices, self.triangles) = (self.vertices + missing, self.triangles + 1);
        missing
    }

    /// Returns the most triangles that the batch of the next triangle can still take.
    pub fn room(&self) -> usize {
        BATCH - self.triangles % BATCH
    }
}

/// Returns how many vertices a GPU shades to draw `triangles` in this order.
///
/// It shades batches of up to 32 vertices and 32 triangles. Degenerate triangles are not counted.
pub fn shaded_vertices(triangles: &[[u32; 3]]) -> usize {
    let proper = triangles.iter().copied().filter(super::encode::is_proper);
    Shading::total(vertex_count(triangles), proper)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::encode::is_proper;
    use super::*;

    proptest! {
        #![proptest_config(crate::quick_cases())]

        /// With up to 32 vertices a batch fills with triangles, and with more it fills with
        /// vertices.
        #[test]
        fn the_model_is_meshopts(vertices in 8..60u32, soup in prop::collection::vec(any::<[u32; 3]>(), 0..150)) {
            let triangles = soup.into_iter().map(|triangle| triangle.map(|vertex| vertex % vertices));
            let triangles: Vec<_> = triangles.filter(is_proper).collect();
            let expected = meshopt::analyze_vertex_cache(triangles.as_flattened(), 60, 32, 32, 32);
            prop_assert_eq!(shaded_vertices(&triangles), expected.vertices_transformed as usize);
        }
    }
}
