//! How many pixels, and squares of pixels, the triangles of a mesh fall on.

use std::f32::consts::FRAC_2_PI;

use enum_map::{EnumMap, enum_map};

use super::attribute::{Grain, Patch};
use super::census::{Census, SizeClass};
use super::view::Showing;

/// A slant that halves a triangle's area leaves this much more of its perimeter than shrinking would.
const SLANT: f32 = 1.12;

impl Census {
    pub(super) fn raster(&self, showing: Showing) -> EnumMap<Patch, f32> {
        enum_map! {
            Patch::Triangles => self.triangles * showing.facing,
            Patch::Corners => self.sharpness * showing.facing,
            Patch::Pixels => self.sum(showing, |own| own.area),
            Patch::Blocks => self.sum(showing, |own| own.squares_met(4.0, 4.0)),
        }
    }

    /// Returns the squares in which a triangle covers any sample, summed over the triangles.
    pub(super) fn squares(&self, showing: Showing, samples: u32) -> EnumMap<Grain, f32> {
        let squares = |triangle: SizeClass, side: f32| {
            let met = triangle.squares_met(side, side - (samples as f32).recip());
            // A small or thin triangle slips between samples, so those that it covers are a second limit.
            let covered = triangle.area * samples as f32;
            met * covered / (met * met + covered * covered).sqrt()
        };
        enum_map! { Grain::Quad => 2.0, Grain::Block => 4.0 }
            .map(|_, side| self.sum(showing, |own| squares(own, side)))
    }

    /// Sums `each` over the triangles that show, measured in pixels.
    fn sum(&self, showing: Showing, each: impl Fn(SizeClass) -> f32) -> f32 {
        let (density, zoom) = (showing.density, showing.density.sqrt() * SLANT);
        let shown = |own: &SizeClass| SizeClass {
            area: own.area * density,
            perimeter: own.perimeter * zoom,
            ..*own
        };
        let sum: f32 = self.classes.iter().map(|own| own.count * each(shown(own))).sum();
        // Only a place that is far out of any world overflows.
        if sum.is_finite() { showing.facing * sum } else { 0.0 }
    }
}

impl SizeClass {
    /// Returns how many squares of side `hull`, one every `step` pixels, a triangle meets on average.
    /// It is the area of their Minkowski sum.
    fn squares_met(self, step: f32, hull: f32) -> f32 {
        (self.area + FRAC_2_PI * self.perimeter * hull + hull * hull) / (step * step)
    }
}
