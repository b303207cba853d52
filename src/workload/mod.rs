//! What frames and bakes will cost, and what to do about it, on plain numbers.
//!
//! A [`Stage`] describes a frame, a [`Sight`] extracts its [`Attributes`], the [`Estimator`] of a
//! [`CostProfile`] turns those into milliseconds, and a [`Governor`] keeps them within a budget.

#[cfg(feature = "baker")]
mod agenda;
mod attribute;
mod census;
mod estimator;
#[cfg(feature = "baker")]
mod file;
mod governor;
#[cfg(feature = "baker")]
mod learn;
#[cfg(feature = "baker")]
mod outlook;
mod overlap;
mod profile;
mod raster;
#[cfg(feature = "baker")]
mod selection;
mod sight;
mod stage;
#[cfg(all(test, feature = "baker"))]
mod tests;
mod view;

#[cfg(feature = "baker")]
pub(crate) use self::agenda::Agenda;
pub use self::attribute::{Attribute, Attributes, Batch, Count, Grain, Pass, Patch, Work};
pub use self::census::Census;
pub use self::estimator::{Estimator, Excess};
#[cfg(feature = "baker")]
pub use self::file::{Shot, Staging};
pub use self::governor::{Frame, Governor};
#[cfg(feature = "baker")]
pub(crate) use self::outlook::Outlook;
pub use self::profile::{Calibration, CostProfile, ProfileError};
pub use self::sight::Sight;
pub use self::stage::{Camera, Finish, Levels, Light, Opacity, Piece, Reach, Renderer, Stage};

/// Returns the middle one of some values, the lower of two, or 0 of none.
pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len().saturating_sub(1) / 2).copied().unwrap_or(0.0)
}

/// Returns RON in which whatever lies deeper than `depth` is on one line.
pub(crate) fn to_ron(value: &impl serde::Serialize, depth: usize) -> String {
    let style = ron::ser::PrettyConfig::new().depth_limit(depth).new_line("\n");
    ron::ser::to_string_pretty(value, style).expect("it is plain data") + "\n"
}
