//! How many triangles a scene needs at each size, without rendering it.
//!
//! A convolutional network reads the surface's voxels, a perceptron reads a vector of features, and
//! another merges the two. The output is the logarithm of a factor on meshopt's count at a like error.

mod curve;
pub(crate) mod layer;
pub(crate) mod network;
mod profile;
mod voxels;

pub use self::network::{Network, NetworkError};
#[cfg(feature = "train")]
pub(crate) use self::profile::FEATURES;
pub use self::profile::Profile;
#[cfg(feature = "train")]
pub(crate) use self::voxels::SIDE;

/// A network's view of one scene, which gives a count for any size in microseconds.
pub struct Prediction<'a> {
    network: &'a Network,
    profile: &'a Profile,
    /// What the voxel branch has made of it.
    shape: Vec<f32>,
}

impl Network {
    /// Runs the voxel branch, which serves all sizes.
    pub fn predict<'a>(&'a self, profile: &'a Profile) -> Prediction<'a> {
        let shape = self.shape(profile.voxels.cells()).pop().unwrap_or_default();
        Prediction { network: self, profile, shape }
    }
}

impl Prediction<'_> {
    /// Returns the triangles that the level search should find: at least 2, and at most the source's.
    pub fn triangles(&self, pixels: u32, tolerance: f32) -> usize {
        let (features, count) = self.profile.features(pixels, tolerance);
        let values = self.network.judge(&features, &self.shape);
        let triangles = (count + values[values.len() - 1][0]).exp().round() as usize;
        triangles.max(2).min(self.profile.triangles)
    }
}
