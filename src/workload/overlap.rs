//! What hides what: every layer of outlines under each sample of a coarse grid.

use glam::{Vec2, Vec3, Vec3Swizzles};

use super::view::area;

/// About how many samples the grid has.
const SAMPLES: f32 = 6000.0;

pub(super) struct Overlap {
    /// The pixels from one sample to the next.
    pub cell: f32,
    columns: u32,
    layers: Vec<Layer>,
}

struct Layer {
    sample: u32,
    piece: u32,
    /// In pixels, and depth, which is greater for the nearer.
    at: Vec3,
}

/// The shares of a piece's drawn area that pass the depth test.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Exposure {
    /// Against all that is opaque.
    pub in_front: f32,
    /// When it is drawn, if opaque things come in no order.
    pub in_turn: f32,
}

impl Overlap {
    pub fn new(size: Vec2) -> Self {
        let cell = (size.element_product() / SAMPLES).sqrt().max(1.0);
        Self { cell, columns: (size.x / cell) as u32 + 2, layers: Vec::new() }
    }

    /// Adds a convex `polygon` that lies in the picture.
    pub fn draw(&mut self, piece: usize, polygon: &[Vec3]) {
        let corners = polygon.iter().map(|corner| corner.xy() / self.cell - 0.5);
        let Some(low) = corners.clone().reduce(Vec2::min) else { return };
        let (low, high) = (low.ceil(), corners.fold(low, Vec2::max).floor());
        if !low.cmple(high).all() || !high.is_finite() {
            return;
        }
        let (normal, low, high) = (area(polygon), low.as_uvec2(), high.as_uvec2());
        for row in low.y..=high.y {
            for column in low.x..=high.x {
                let at = (Vec2::new(column as f32, row as f32) + 0.5) * self.cell;
                let mut edges = polygon.iter().zip(polygon.iter().cycle().skip(1));
                if edges.all(|(a, b)| (b - a).xy().perp_dot(at - a.xy()) * normal.z > 0.0) {
                    let depth = polygon[0].z - (at - polygon[0].xy()).dot(normal.xy()) / normal.z;
                    let (sample, piece) = (row * self.columns + column, piece as u32);
                    self.layers.push(Layer { sample, piece, at: at.extend(depth) });
                }
            }
        }
    }

    /// Returns a few points of `piece`, which was the last to be drawn.
    pub fn points(&self, piece: usize) -> impl Iterator<Item = Vec3> {
        let own = &self.layers[self.layers.partition_point(|layer| layer.piece < piece as u32)..];
        own.iter().step_by(own.len() / 24 + 1).map(|layer| layer.at)
    }

    /// Returns the exposure of each piece, given whether it `hides` what lies behind it.
    pub fn exposures(mut self, hides: &[bool]) -> Vec<Exposure> {
        self.layers
            .sort_unstable_by(|a, b| a.sample.cmp(&b.sample).then(b.at.z.total_cmp(&a.at.z)));
        let mut sums = vec![Vec3::ZERO; hides.len()];
        for stack in self.layers.chunk_by(|a, b| a.sample == b.sample) {
            let mut before = 0;
            for piece in stack.iter().map(|layer| layer.piece as usize) {
                // It passes if it is drawn ahead of all that lie before it. What hides nothing comes last.
                let in_front = f32::from(before == 0);
                before += usize::from(hides[piece]);
                let in_turn = if hides[piece] { (before as f32).recip() } else { in_front };
                sums[piece] += Vec3::new(in_front, in_turn, 1.0);
            }
        }
        // One more sample, of the average, speaks for a piece that falls between those of the grid.
        let all = sums.iter().sum::<Vec3>() + 1.0;
        let exposure = |sum: Vec3| {
            let sum = sum + all / all.z;
            Exposure { in_front: sum.x / sum.z, in_turn: sum.y / sum.z }
        };
        sums.into_iter().map(exposure).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nth_layer_is_shaded_once_in_n_times() {
        let mut overlap = Overlap::new(Vec2::splat(400.0));
        for (piece, depth) in [0.2, 0.9, 0.5, 0.7, 0.1].into_iter().enumerate() {
            let corners = [[10.0, 10.0], [390.0, 10.0], [390.0, 390.0], [10.0, 390.0]];
            overlap.draw(piece, &corners.map(|corner| Vec2::from(corner).extend(depth)));
        }
        let found = overlap.exposures(&[true, false, true, true, false]);
        let expected = [(0.0, 1.0 / 3.0), (1.0, 1.0), (0.0, 0.5), (1.0, 1.0), (0.0, 0.0)];
        for (found, (in_front, in_turn)) in found.iter().zip(expected) {
            assert!((found.in_front - in_front).abs() + (found.in_turn - in_turn).abs() < 1e-3);
        }
    }
}
