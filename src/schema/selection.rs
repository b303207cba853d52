//! The level that a screen size selects.

/// A coarser level takes over only this far under its limit, so that none flickers at its edge.
pub const HYSTERESIS: f32 = 0.92;

/// Returns the level to draw at a size of `pixels` after drawing `current`, given the largest size
/// of each. Level 0 is the source, which has none.
pub fn level_for(limits: impl Iterator<Item = u32>, pixels: f32, current: usize) -> usize {
    let fits = |&(index, limit): &(usize, u32)| {
        pixels <= limit as f32 * if index < current { 1.0 } else { HYSTERESIS }
    };
    limits.enumerate().take_while(fits).count()
}

/// Returns the index of the last of `limits` that allows a size of `pixels`, whatever was drawn before.
pub fn level_at(limits: impl Iterator<Item = u32>, pixels: f32) -> Option<usize> {
    level_for(limits, pixels, usize::MAX).checked_sub(1)
}
