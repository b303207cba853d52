//! A mesh's chain from the network's counts alone.

use super::chain::{Job, ceiling};
use super::level::{FEWEST, leeway};
use crate::decimate::Rough;
use crate::mesh::{Chain, Unreduced};
use crate::predict::{Network, Profile};
use crate::strip::Effort;

/// A draft has this many times the predicted triangles, since meshopt needs about that many more.
const DRAFT_FACTOR: usize = 2;

impl Job {
    /// Returns levels that were only predicted. Nothing is rendered, and no texture is decoded.
    pub fn draft(&self, network: &Network) -> Chain {
        let sizes = match self.sizes() {
            Ok(sizes) => sizes,
            Err(reason) => return Chain::unreduced(reason),
        };
        let rough = Rough::new(&self.scene, &self.locks);
        let profile = Profile::of(&rough);
        let prediction = network.predict(&profile);
        let mut levels: Vec<(u32, Vec<[u32; 3]>)> = Vec::new();
        for pixels in sizes {
            let before = levels.last().map_or(&rough.triangles, |level| &level.1);
            let count = DRAFT_FACTOR * prediction.triangles(pixels, self.settings.tolerance);
            if count <= ceiling(before.len()) {
                let triangles =
                    rough.reduce(before, count, pixels, leeway(self.settings.tolerance));
                if (FEWEST..=ceiling(before.len())).contains(&triangles.len()) {
                    levels.push((pixels, triangles));
                }
            }
        }
        let levels =
            levels.iter().map(|(pixels, triangles)| (*pixels, rough.mesh(triangles), None));
        self.arranged(levels.collect(), Effort::Fast)
            .unwrap_or(Chain::unreduced(Unreduced::NoDraft))
    }
}
