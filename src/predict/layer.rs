//! The two kinds of layer: dense, and convolution in three dimensions.

use glam::USizeVec3;
use serde::{Deserialize, Serialize};

/// A linear map and a bias.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Layer {
    pub biases: Vec<f32>,
    /// For each input, its weight in each output.
    pub weights: Vec<f32>,
}

impl Layer {
    pub fn inputs(&self) -> usize {
        self.weights.len() / self.biases.len().max(1)
    }

    pub fn outputs(&self) -> usize {
        self.biases.len()
    }

    /// Adds to `sums` what the inputs from `first` on give. Most inputs are zero, and cost nothing.
    pub fn add(&self, first: usize, inputs: &[f32], sums: &mut [f32]) {
        let rows = self.weights[first * sums.len()..].chunks_exact(sums.len());
        for (&input, row) in inputs.iter().zip(rows).filter(|(input, _)| **input != 0.0) {
            sums.iter_mut().zip(row).for_each(|(sum, weight)| *sum += input * weight);
        }
    }

    pub fn dense(&self, inputs: &[f32]) -> Vec<f32> {
        let mut sums = self.biases.clone();
        self.add(0, inputs, &mut sums);
        sums
    }
}

/// Sets the negative numbers to zero.
pub fn rectified(mut values: Vec<f32>) -> Vec<f32> {
    values.iter_mut().for_each(|value| *value = value.max(0.0));
    values
}

/// Returns the number of a cell in a cube.
pub fn index(cell: USizeVec3, side: usize) -> usize {
    (cell.z * side + cell.y) * side + cell.x
}

/// Calls `link` with the output cell, the place in the kernel and the input cell of each link of a
/// 3×3×3 convolution with stride 2 over a cube.
pub fn each_link(side: usize, mut link: impl FnMut(usize, usize, usize)) {
    let cells = |side: usize| {
        (0..side.pow(3))
            .map(move |at| USizeVec3::new(at % side, at / side % side, at / side / side))
    };
    let kernel: Vec<USizeVec3> = cells(3).collect();
    for (output, cell) in cells(side / 2).enumerate() {
        for (place, &offset) in kernel.iter().enumerate() {
            let input = cell * 2 + offset;
            if input.max_element() < side {
                link(output, place, index(input, side));
            }
        }
    }
}
