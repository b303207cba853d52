//! Backpropagation and Adam (Kingma and Ba, 2015).

use fastrand::Rng;
use glam::USizeVec3;
use rayon::prelude::*;

use super::label::Example;
use crate::predict::layer::{Layer, each_link};
use crate::predict::network::{PATCH, SIDES, patch_of};
use crate::predict::{FEATURES, Network, SIDE};

/// Models in each step.
const BATCH: usize = 16;
/// How often each model is seen, on average, and the steps that a small collection gets.
const EPOCHS: usize = 40;
const FEWEST_STEPS: usize = 200;
const RATE: f32 = 4e-3;
/// The share of each weight that is lost in a step, for each unit of the rate.
const DECAY: f32 = 1.5;
/// An error of the logarithm under this counts with its square, and above it in proportion.
const HUBER: f32 = 0.1;

/// One member of the family of networks that is searched.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Architecture {
    /// The channels of the three convolutions, unless there is no voxel branch.
    pub filters: Option<[usize; 3]>,
    /// The neurons of each hidden layer.
    pub width: usize,
}

/// An example with its features worked out.
pub struct Lesson<'a> {
    pub example: &'a Example,
    /// How much it counts. The mean is 1.
    pub weight: f32,
    /// For each label: the features, and what the output should be.
    pub rows: Vec<(Vec<f32>, f32)>,
}

impl<'a> Lesson<'a> {
    pub fn new(example: &'a Example, weight: f32) -> Self {
        let row = |&(pixels, triangles): &(u32, usize)| {
            let (features, count) = example.profile.features(pixels, example.tolerance);
            (features, (triangles as f32).ln() - count)
        };
        Self { example, weight, rows: example.labels.iter().map(row).collect() }
    }

    /// Returns its voxels, with the axes swapped and mirrored in one of 48 ways, of which 0 is none.
    fn voxels(&self, turn: u8) -> impl Iterator<Item = USizeVec3> {
        let (first, step) = (usize::from(turn / 8 % 3), usize::from(turn / 24) + 1);
        self.example.profile.voxels.cells().map(move |cell| {
            USizeVec3::from_array([0, 1, 2].map(|axis| {
                let along = cell[(first + axis * step) % 3];
                if turn >> axis & 1 == 1 { SIDE - 1 - along } else { along }
            }))
        })
    }
}

/// Returns a network fitted to `lessons`. It is the same on any thread count.
pub fn fit(architecture: Architecture, lessons: &[Lesson]) -> Network {
    let steps = (EPOCHS * lessons.len() / BATCH).max(FEWEST_STEPS);
    let random = &mut Rng::with_seed(0);
    let mut network = Network::random(architecture, lessons, random);
    let (mut means, mut squares) = (network.zeroed(), network.zeroed());
    for step in 1..=steps {
        let batch: Vec<(&Lesson, u8)> = (0..BATCH)
            .map(|_| (&lessons[random.usize(..lessons.len())], random.u8(..48)))
            .collect();
        let part = |part: &[(&Lesson, u8)]| {
            let mut gradient = network.zeroed();
            part.iter().for_each(|&(lesson, turn)| _ = network.study(lesson, turn, &mut gradient));
            gradient
        };
        let mut parts: Vec<Network> = batch.par_chunks(BATCH / 4).map(part).collect();
        let (gradient, others) = parts.split_first_mut().expect("a batch has parts");
        for other in others {
            for (sums, own) in gradient.parameters().zip(other.parameters()) {
                sums.iter_mut().zip(own).for_each(|(sum, own)| *sum += *own);
            }
        }

        let rate = RATE * (1.0 - (step - 1) as f32 / steps as f32);
        let pace =
            rate * (1.0 - 0.99f32.powi(step as i32)).sqrt() / (1.0 - 0.9f32.powi(step as i32));
        let moments = means.parameters().zip(squares.parameters());
        for ((values, slopes), (means, squares)) in
            network.parameters().zip(gradient.parameters()).zip(moments)
        {
            for ((value, &slope), (mean, square)) in
                values.iter_mut().zip(&*slopes).zip(means.iter_mut().zip(squares))
            {
                // The small numbers keep the moments of dead neurons from becoming denormal, which is slow.
                *mean += 0.1 * (slope + 1e-15 - *mean);
                *square += 0.01 * (slope * slope + 1e-15 - *square);
                *value -= pace * *mean / (square.sqrt() + 1e-6) + rate * DECAY * *value;
            }
        }
    }
    network
}

impl Network {
    fn random(
        Architecture { filters, width }: Architecture,
        lessons: &[Lesson],
        random: &mut Rng,
    ) -> Self {
        let rows = || lessons.iter().flat_map(|lesson| &lesson.rows).map(|row| &row.0);
        let count = rows().count() as f32;
        let scale = |feature: usize| {
            let mean = rows().map(|row| row[feature]).sum::<f32>() / count;
            let variance = rows().map(|row| (row[feature] - mean).powi(2)).sum::<f32>() / count;
            [mean, variance.sqrt().max(0.1)]
        };
        let mut layer = |inputs: usize, outputs: usize| {
            let reach = (3.0 / inputs as f32).sqrt();
            let weights =
                (0..inputs * outputs).map(|_| (2.0 * random.f32() - 1.0) * reach).collect();
            Layer { biases: vec![0.0; outputs], weights }
        };
        let convolutions = filters.map_or(Vec::new(), |[a, b, c]| {
            vec![layer(PATCH.pow(3), a), layer(27 * a, b), layer(27 * b, c)]
        });
        Self {
            scales: (0..FEATURES).map(scale).collect(),
            convolutions,
            vector: vec![layer(FEATURES, width), layer(width, width)],
            merging: vec![
                layer(width + filters.map_or(0, |filters| filters[2]), width),
                layer(width, 1),
            ],
        }
    }

    fn zeroed(&self) -> Self {
        let mut zeroed = self.clone();
        zeroed.parameters().for_each(|values| values.fill(0.0));
        zeroed
    }

    fn parameters(&mut self) -> impl Iterator<Item = &mut [f32]> {
        let layers = self.convolutions.iter_mut().chain(&mut self.vector).chain(&mut self.merging);
        layers.flat_map(|layer| [&mut layer.biases[..], &mut layer.weights[..]])
    }

    /// Adds the gradient of a lesson's loss to `gradient`, and returns the network's outputs.
    fn study(&self, lesson: &Lesson, turn: u8, gradient: &mut Self) -> Vec<f32> {
        let cubes = self.shape(lesson.voxels(turn));
        let shape = &cubes[cubes.len() - 1];
        let mut shape_blame = vec![0.0; shape.len()];
        let row = |(features, target): &(Vec<f32>, f32)| {
            let values = self.judge(features, shape);
            let output = values[values.len() - 1][0];
            let mut blame = vec![lesson.weight * ((output - target) / HUBER).clamp(-1.0, 1.0)];
            let layers = self.vector.iter().chain(&self.merging).rev();
            let slopes = gradient.vector.iter_mut().chain(&mut gradient.merging).rev();
            for ((depth, layer), slopes) in (0..values.len() - 1).rev().zip(layers).zip(slopes) {
                let mut before = vec![0.0; values[depth].len()];
                slopes.blame_biases(&blame);
                layer.blame(0, &values[depth], &blame, slopes, (depth > 0).then_some(&mut before));
                if depth == self.vector.len() {
                    let own = before.drain(before.len() - shape.len()..);
                    shape_blame.iter_mut().zip(own).for_each(|(sum, own)| *sum += own);
                }
                blame = before;
            }
            output
        };
        let outputs = lesson.rows.iter().map(row).collect();
        if !shape.is_empty() {
            self.blame_shape(lesson.voxels(turn), &cubes, &shape_blame, &mut gradient.convolutions);
        }
        outputs
    }

    fn blame_shape(
        &self,
        voxels: impl Iterator<Item = USizeVec3>,
        cubes: &[Vec<f32>],
        mean: &[f32],
        slopes: &mut [Layer],
    ) {
        let share =
            |(value, blame): (&f32, &f32)| f32::from(*value > 0.0) * blame / SIDES[2].pow(3) as f32;
        let mut blame: Vec<f32> = cubes[2].iter().zip(mean.iter().cycle()).map(share).collect();
        for depth in [2, 1] {
            let (layer, inputs, slopes) =
                (&self.convolutions[depth], &cubes[depth - 1], &mut slopes[depth]);
            let (mut before, width, deep) =
                (vec![0.0; inputs.len()], layer.outputs(), layer.inputs() / 27);
            slopes.blame_biases(&blame);
            each_link(SIDES[depth - 1], |output, place, input| {
                let (own, blame) =
                    (input * deep..(input + 1) * deep, &blame[output * width..][..width]);
                layer.blame(
                    place * deep,
                    &inputs[own.clone()],
                    blame,
                    slopes,
                    Some(&mut before[own]),
                );
            });
            blame = before;
        }
        let (layer, width) = (&self.convolutions[0], self.convolutions[0].outputs());
        slopes[0].blame_biases(&blame);
        for (cell, place) in voxels.map(patch_of) {
            layer.blame(place, &[1.0], &blame[cell * width..][..width], &mut slopes[0], None);
        }
    }
}

impl Layer {
    fn blame_biases(&mut self, blame: &[f32]) {
        for blame in blame.chunks_exact(self.biases.len()) {
            self.biases.iter_mut().zip(blame).for_each(|(sum, own)| *sum += own);
        }
    }

    /// The reverse of [`Self::add`]: shares the `blame` of its sums among the weights, and among
    /// the inputs, which were rectified.
    fn blame(
        &self,
        first: usize,
        inputs: &[f32],
        blame: &[f32],
        slopes: &mut Self,
        mut before: Option<&mut [f32]>,
    ) {
        for (index, &input) in inputs.iter().enumerate().filter(|(_, input)| **input != 0.0) {
            let row = (first + index) * blame.len()..(first + index + 1) * blame.len();
            slopes.weights[row.clone()]
                .iter_mut()
                .zip(blame)
                .for_each(|(sum, own)| *sum += input * own);
            if let Some(before) = &mut before {
                before[index] += dot(&self.weights[row], blame);
            }
        }
    }
}

/// Sums in four lanes, which the compiler may not do by itself.
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks(), b.as_chunks());
    let fours =
        a.iter().zip(b).map(|(&a, &b)| glam::Vec4::from_array(a) * glam::Vec4::from_array(b));
    fours.sum::<glam::Vec4>().element_sum()
        + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::predict::Profile;
    use crate::train::shapes;

    const SMALL: Architecture = Architecture { filters: Some([4, 4, 4]), width: 8 };

    fn example() -> Example {
        let scene = shapes::creature(&mut Rng::with_seed(3)).mesh_scene(0, 0);
        let labels = vec![(256, 900), (64, 200), (16, 30)];
        Example { profile: Profile::new(&scene, &Default::default()), tolerance: 0.001, labels }
    }

    #[test]
    fn a_file_of_weights_predicts_what_the_trainer_has_computed() {
        let example = example();
        let lessons = [Lesson::new(&example, 1.0)];
        let trained = fit(SMALL, &lessons);
        let outputs = trained.study(&lessons[0], 0, &mut trained.zeroed());
        let read = Network::from_bytes(&trained.to_bytes()).unwrap();
        for (&(pixels, label), output) in example.labels.iter().zip(outputs) {
            let expected = (example.profile.features(pixels, 0.001).1 + output).exp();
            assert_eq!(
                read.predict(&example.profile).triangles(pixels, 0.001),
                expected.round() as usize
            );
            assert!((expected / label as f32 - 1.0).abs() < 0.05, "{expected} for {label}");
        }
    }

    #[test]
    fn the_gradient_is_the_slope_of_the_loss() {
        let example = example();
        let mut lessons = [Lesson::new(&example, 1.0)];
        // So far below its targets, the loss falls by as much as the outputs rise.
        lessons[0].rows.iter_mut().for_each(|row| row.1 = 100.0);
        let random = &mut Rng::with_seed(1);
        let mut network = Network::random(SMALL, &lessons, random);
        network
            .parameters()
            .step_by(2)
            .flatten()
            .for_each(|bias| *bias = 0.05 + 0.1 * random.f32());
        let mut gradient = network.zeroed();
        network.study(&lessons[0], 29, &mut gradient);
        for (group, slopes) in gradient.parameters().enumerate() {
            let length = dot(slopes, slopes).sqrt();
            let loss = |step: f32| {
                let mut moved = network.clone();
                let values = moved.parameters().nth(group).unwrap();
                values
                    .iter_mut()
                    .zip(&*slopes)
                    .for_each(|(value, slope)| *value += step * slope / length);
                -moved.study(&lessons[0], 29, &mut network.zeroed()).iter().sum::<f32>()
            };
            let measured = (loss(1e-4) - loss(-1e-4)) / 2e-4;
            assert!(
                (measured / length - 1.0).abs() < 0.03,
                "group {group}: {measured} and {length}"
            );
        }
    }
}
