//! The two branches, the perceptron that merges them, and their file.

use std::sync::LazyLock;

use glam::USizeVec3;
use serde::{Deserialize, Serialize};

use super::layer::{Layer, each_link, index, rectified};
use super::profile::FEATURES;
use super::voxels::SIDE;

/// The side of the first convolution's kernel, and its stride.
pub const PATCH: usize = 4;
/// The side of each convolution's output.
pub const SIDES: [usize; 3] = [SIDE / PATCH, SIDE / PATCH / 2, SIDE / PATCH / 4];
/// No feature counts as more than this many standard deviations from what training has seen.
const FARTHEST: f32 = 4.0;
/// What a file of weights starts with. The last byte is its version.
const HEADER: &[u8; 9] = b"POLYBAKE\x01";

/// The polycount network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Network {
    /// The mean and the standard deviation of each feature.
    pub(crate) scales: Vec<[f32; 2]>,
    /// The voxel branch: three convolutions, or none.
    pub(crate) convolutions: Vec<Layer>,
    /// The vector branch.
    pub(crate) vector: Vec<Layer>,
    /// Takes the outputs of both, and ends in one number.
    pub(crate) merging: Vec<Layer>,
}

/// Why some bytes are not a [`Network`].
#[derive(Debug, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum NetworkError {
    #[error("it is not a file of weights from `polybake train`")]
    Foreign,
    #[error("its weights have version {0}; this release reads {read}", read = HEADER[8])]
    Version(u8),
    #[error("its weights are damaged")]
    Damaged,
}

/// Returns the cell of the first convolution's output that a voxel is in, and its place in the kernel.
pub fn patch_of(voxel: USizeVec3) -> (usize, usize) {
    (index(voxel / PATCH, SIDES[0]), index(voxel % PATCH, PATCH))
}

impl Network {
    /// Returns the network that comes with this crate.
    pub fn shipped() -> &'static Self {
        static SHIPPED: LazyLock<Network> = LazyLock::new(|| {
            Network::from_bytes(include_bytes!("polycount.weights"))
                .expect("a test reads these weights")
        });
        &SHIPPED
    }

    /// Reads what [`Self::to_bytes`] has written.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, NetworkError> {
        match bytes.strip_prefix(&HEADER[..8]).and_then(<[u8]>::split_first) {
            Some((&version, rest)) if version == HEADER[8] => {
                postcard::from_bytes(rest).ok().filter(Self::is_sound).ok_or(NetworkError::Damaged)
            }
            Some((&version, _)) => Err(NetworkError::Version(version)),
            None => Err(NetworkError::Foreign),
        }
    }

    /// Returns its file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = HEADER.to_vec();
        postcard::to_extend(self, &mut bytes).expect("weights are plain data");
        bytes
    }

    /// Returns whether the layers fit each other, and all numbers are finite.
    fn is_sound(&self) -> bool {
        let through = |layers: &[Layer], width: usize, taps: [usize; 2]| {
            layers.iter().enumerate().try_fold(width, |width, (depth, layer)| {
                let fits = layer.outputs() > 0
                    && layer.weights.len() == taps[depth.min(1)] * width * layer.outputs();
                let is_finite =
                    layer.weights.iter().chain(&layer.biases).all(|own| own.is_finite());
                (fits && is_finite).then_some(layer.outputs())
            })
        };
        let shape = match self.convolutions.len() {
            0 => Some(0),
            3 => through(&self.convolutions, 1, [PATCH.pow(3), 27]),
            _ => None,
        };
        let merged = shape.zip(through(&self.vector, FEATURES, [1; 2])).map(|(a, b)| a + b);
        self.scales.len() == FEATURES
            && self.scales.iter().all(|[mean, spread]| mean.is_finite() && spread.is_normal())
            && merged.and_then(|width| through(&self.merging, width, [1; 2])) == Some(1)
    }

    /// Runs the voxel branch. Returns each convolution's output, and then the mean of the last one.
    pub(crate) fn shape(&self, voxels: impl Iterator<Item = USizeVec3>) -> Vec<Vec<f32>> {
        let Some((first, others)) = self.convolutions.split_first() else {
            return vec![Vec::new()];
        };
        let (mut sums, width) = (first.biases.repeat(SIDES[0].pow(3)), first.outputs());
        for (cell, place) in voxels.map(patch_of) {
            first.add(place, &[1.0], &mut sums[cell * width..][..width]);
        }
        let mut outputs = vec![rectified(sums)];
        for (layer, side) in others.iter().zip(SIDES) {
            let (inputs, width) = (&outputs[outputs.len() - 1], layer.outputs());
            let (mut sums, depth) = (layer.biases.repeat((side / 2).pow(3)), layer.inputs() / 27);
            each_link(side, |output, place, input| {
                layer.add(
                    place * depth,
                    &inputs[input * depth..][..depth],
                    &mut sums[output * width..][..width],
                );
            });
            outputs.push(rectified(sums));
        }
        let (last, cells) = (&outputs[outputs.len() - 1], SIDES[2].pow(3));
        let width = last.len() / cells;
        let mean =
            |channel: usize| last[channel..].iter().step_by(width).sum::<f32>() / cells as f32;
        outputs.push((0..width).map(mean).collect());
        outputs
    }

    /// Runs the vector branch and merges it with the voxel branch's `shape`. Returns the input of
    /// each layer, and then the one output.
    pub(crate) fn judge(&self, features: &[f32], shape: &[f32]) -> Vec<Vec<f32>> {
        let standard = |(feature, [mean, spread]): (&f32, &[f32; 2])| {
            ((feature - mean) / spread).clamp(-FARTHEST, FARTHEST)
        };
        let mut values = vec![features.iter().zip(&self.scales).map(standard).collect::<Vec<_>>()];
        let last = self.vector.len() + self.merging.len() - 1;
        for (depth, layer) in self.vector.iter().chain(&self.merging).enumerate() {
            if depth == self.vector.len() {
                values[depth].extend(shape);
            }
            let sums = layer.dense(&values[depth]);
            values.push(if depth == last { sums } else { rectified(sums) });
        }
        values
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_not_whole_is_refused_with_its_cause() {
        let (network, read) = (Network::shipped(), Network::from_bytes);
        let bytes = network.to_bytes();
        assert!(bytes.len() < 1_000_000);
        assert_eq!(read(&bytes).as_ref(), Ok(network));
        assert_eq!(read(b"glTF"), Err(NetworkError::Foreign));
        assert_eq!(read(b"POLYBAKE\x07"), Err(NetworkError::Version(7)));
        assert_eq!(read(&bytes[..bytes.len() - 1]), Err(NetworkError::Damaged));
        let damages: [fn(&mut Network); 4] = [
            |network| _ = network.vector[0].weights.pop(),
            |network| _ = network.merging.pop(),
            |network| network.merging[0].biases[0] = f32::NAN,
            |network| network.scales[3][1] = 0.0,
        ];
        for damage in damages {
            let mut network = network.clone();
            damage(&mut network);
            assert_eq!(read(&network.to_bytes()), Err(NetworkError::Damaged));
        }
    }
}
