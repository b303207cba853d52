//! The image error of a level, and its limits.

use serde::{Deserialize, Serialize};

/// How far two sets of images differ, or how far they may.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ImageError {
    /// The squared difference of all pixels, as a fraction of the source's squared pixels.
    pub nmse: f32,
    /// The worst 4×4 block of differences that no shift by one pixel explains.
    pub patch: f32,
}

impl ImageError {
    /// Returns what `tolerance` allows at a screen size of `pixels`.
    pub fn limits(tolerance: f32, pixels: f32) -> Self {
        Self { nmse: tolerance * 1024.0 / pixels, patch: tolerance * 100.0 }
    }

    /// Returns whether neither error is above its limit.
    pub fn within(self, limits: Self) -> bool {
        self.nmse <= limits.nmse && self.patch <= limits.patch
    }
}
