//! How much an error at each point would show.

use glam::Vec4;

use super::surface::Surface;
use crate::meter::Exposure;

/// What no picture shows still counts this much: other directions and poses may show it.
const LEAST_VISIBILITY: f32 = 0.02;
/// The share of a small face's sums that goes to each of its points again.
const BLUR: f32 = 0.1;

/// Sums over a region of the surface in an average picture: its area, and what [`Exposure`] has.
#[derive(Clone, Copy, Debug, Default)]
pub struct Importance(pub Vec4);

impl Importance {
    pub fn area(self) -> f32 {
        self.0.x
    }

    /// Returns about 1 for a region that nothing hides.
    pub fn visibility(self) -> f32 {
        // A surface's projection averages a quarter of its area.
        self.density(self.0.y * 4.0).clamp(LEAST_VISIBILITY, 2.0)
    }

    /// Returns the squared length of its colour, times its visibility.
    pub fn brightness(self) -> f32 {
        self.density(self.0.z * 4.0).min(3.0)
    }

    /// Returns the squared change of its colour from pixel to pixel, times its visibility.
    pub fn contrast(self) -> f32 {
        self.density(self.0.w * 4.0).min(1.0)
    }

    /// Makes it show at least as much as `other` does for its area.
    pub fn raise_to(&mut self, other: Self) {
        self.0 = self.0.max((other.0 * other.density(self.area())).with_x(0.0));
    }

    fn density(self, sum: f32) -> f32 {
        sum / self.area().max(1e-20)
    }
}

/// Shares each triangle's exposure among its points, and blurs it: few samples hit a small triangle.
pub fn of_points(surface: &Surface, exposure: &[Exposure], scale: f32) -> Vec<Importance> {
    let mut sums = vec![Vec4::ZERO; surface.points.len()];
    for (triangle, exposure) in surface.triangles.iter().zip(exposure) {
        let Some(triangle) = triangle else { continue };
        let instances =
            surface.parts[surface.wedges[triangle.wedge as usize].part as usize].instances;
        let shown = Vec4::new(0.0, exposure.pixels, exposure.brightness, exposure.contrast);
        let share = (shown / instances as f32).with_x(triangle.area * scale * scale) / 3.0;
        triangle.points.iter().for_each(|&point| sums[point as usize] += share);
    }
    // Only regions of under a few pixels need their neighbours' samples.
    let mut blurred = sums.clone();
    for points in &surface.face_points {
        let [a, b, c] = points.map(|point| sums[point as usize]);
        let around = a + b + c;
        let share = around * (BLUR / around.x.max(1.0));
        points.iter().for_each(|&point| blurred[point as usize] += share);
    }
    blurred.into_iter().map(Importance).collect()
}
