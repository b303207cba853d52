//! Fits an [`Estimator`]: selection, then Levenberg–Marquardt with early stopping on a validation set.

use enum_map::{Array, Enum, EnumMap};
use faer::linalg::solvers::Solve;
use faer::{Col, Mat, Side};

use super::estimator::{Network, Neuron};
use super::{Estimator, selection};

const HIDDEN: usize = 15;
/// One example in this many validates.
const VALIDATING: usize = 4;
const MOST_STEPS: usize = 200;
/// Training stops after this many steps that the validation set has not gained by.
const PATIENCE: usize = 20;
/// A gain counts if it leaves at most this much of the error. A smaller one is mostly chance, and
/// would cost more than it brings on inputs unlike the examples.
const GAIN: f64 = 0.93;
/// The damping falls slowly, so that early stopping has many networks to pick from.
const EASING: f64 = 0.7;

/// A network's inputs, and the output that it should give.
type Pair = (Vec<f64>, f64);

impl<A: Enum + Copy + Ord> Estimator<A> {
    /// Fits to examples of attributes and their costs. Returns nothing if they are too few to
    /// validate on, or a cost is not above 0.
    pub fn fit(examples: &[(EnumMap<A, f64>, f64)]) -> Option<Self> {
        if examples.len() < VALIDATING || !examples.iter().all(|own| own.1 > 0.0) {
            return None;
        }
        let rows: Vec<(&[f64], f64)> =
            examples.iter().map(|own| (own.0.as_slice(), own.1)).collect();
        let all = || (0..<A::Array<()> as Array>::LENGTH).map(A::from_usize);
        let largest =
            |own: A| (own, examples.iter().map(|example| example.0[own]).fold(0.0, f64::max));
        let logarithms: f64 = examples.iter().map(|own| own.1.ln()).sum();
        let mut estimator = Self {
            terms: all().zip(selection::weights(&rows)).filter(|term| term.1 > 0.0).collect(),
            typical: (logarithms / examples.len() as f64).exp(),
            network: Network::default(),
            largest: all().map(largest).collect(),
        };
        let pair =
            |(own, cost): &(_, f64)| (estimator.inputs(own), (cost / estimator.sum(own)).ln());
        let mut pairs: Vec<Pair> = examples.iter().map(pair).collect();
        let mut random = fastrand::Rng::with_seed(0);
        random.shuffle(&mut pairs);
        let (validation, training) = pairs.split_at(pairs.len() / VALIDATING);
        estimator.network =
            train(Network::new(pairs[0].0.len(), &mut random), training, validation);
        estimator.is_sound().then_some(estimator)
    }
}

/// Returns the network, among those on the way, that does best on `validation`.
fn train(mut network: Network, training: &[Pair], validation: &[Pair]) -> Network {
    let (mut best, mut idle, mut damping) = (network.clone(), 0, training.len() as f64);
    for _ in 0..MOST_STEPS {
        let is_better = |next: &Network| next.error(training) < network.error(training);
        match network.step(training, damping).filter(is_better) {
            Some(next) => (network, damping) = (next, damping * EASING),
            None => damping *= 4.0,
        }
        if network.error(validation) < GAIN * best.error(validation) {
            (best, idle) = (network.clone(), 0);
        } else if idle == PATIENCE {
            break;
        } else {
            idle += 1;
        }
    }
    best
}

impl Network {
    /// Returns one that corrects nothing.
    fn new(inputs: usize, random: &mut fastrand::Rng) -> Self {
        let weights = |_| (0..inputs).map(|_| random.f64() * 2.0 - 1.0).collect();
        let hidden = (0..HIDDEN).map(weights).map(|weights| Neuron { weights, output: 0.0 });
        Self { hidden: hidden.collect(), bias: 0.0 }
    }

    fn error(&self, pairs: &[Pair]) -> f64 {
        pairs.iter().map(|(inputs, goal)| (goal - self.output(inputs)).powi(2)).sum()
    }

    /// Returns the network after a Gauss–Newton step, which `damping` shortens and turns downhill.
    fn step(&self, pairs: &[Pair], damping: f64) -> Option<Self> {
        let slopes: Vec<Vec<f64>> = pairs.iter().map(|pair| self.slopes(&pair.0)).collect();
        let jacobian = Mat::from_fn(pairs.len(), slopes[0].len(), |pair, own| slopes[pair][own]);
        let misses = Col::from_fn(pairs.len(), |pair| pairs[pair].1 - self.output(&pairs[pair].0));
        let mut curvature = jacobian.transpose() * &jacobian;
        (0..curvature.nrows()).for_each(|own| curvature[(own, own)] += damping);
        let change = curvature.llt(Side::Lower).ok()?.solve(jacobian.transpose() * misses);
        let mut next = self.clone();
        next.parameters().zip(change.iter()).for_each(|(parameter, change)| *parameter += change);
        Some(next)
    }

    fn parameters(&mut self) -> impl Iterator<Item = &mut f64> {
        let hidden = self.hidden.iter_mut();
        hidden
            .flat_map(|own| own.weights.iter_mut().chain([&mut own.output]))
            .chain([&mut self.bias])
    }

    /// Returns the output's derivative by each of [`Self::parameters`].
    fn slopes(&self, inputs: &[f64]) -> Vec<f64> {
        let of_neuron = |neuron: &Neuron| {
            let activation = neuron.activation(inputs);
            let slope = neuron.output * (1.0 - activation * activation);
            inputs.iter().map(move |input| slope * input).chain([activation])
        };
        self.hidden.iter().flat_map(of_neuron).chain([1.0]).collect()
    }
}

#[cfg(test)]
mod tests {
    use enum_map::Enum;

    use super::*;

    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Enum)]
    enum Load {
        Vertices,
        Pixels,
        Irrelevant,
    }

    fn examples(seed: u64, cost: fn(f64, f64) -> f64) -> Vec<(EnumMap<Load, f64>, f64)> {
        let mut random = fastrand::Rng::with_seed(seed);
        let loads = (0..160).map(|_| EnumMap::from_fn(|_| 30f64.powf(random.f64())));
        loads.map(|own| (own, cost(own[Load::Vertices], own[Load::Pixels]))).collect()
    }

    #[test]
    fn selection_finds_the_costs_and_shrugs_off_disturbed_measurements() {
        let mut examples = examples(1, |vertices, pixels| 2.0 * vertices + 0.5 * pixels);
        examples.iter_mut().step_by(20).for_each(|example| example.1 *= 3.0);
        let terms = Estimator::fit(&examples).unwrap().terms;
        assert!(terms.iter().map(|term| term.0).eq([Load::Vertices, Load::Pixels]), "{terms:?}");
        assert!((terms[0].1 - 2.0).abs() + (terms[1].1 - 0.5).abs() < 0.01, "{terms:?}");
    }

    #[test]
    fn the_network_learns_that_stages_overlap() {
        let estimator = Estimator::fit(&examples(1, f64::max)).unwrap();
        let error = |predict: fn(&Estimator<Load>, &EnumMap<Load, f64>) -> f64| {
            let unseen = examples(2, f64::max);
            unseen.iter().map(|own| (predict(&estimator, &own.0) / own.1 - 1.0).abs()).sum::<f64>()
                / 160.0
        };
        let (network, linear) = (error(Estimator::predict), error(Estimator::sum));
        assert!(network < 0.02 && linear > 0.08, "{network} and {linear}");
    }

    #[test]
    fn the_network_does_not_learn_noise() {
        let (mut noisy, mut random) = (examples(1, |a, b| a + b), fastrand::Rng::with_seed(3));
        noisy.iter_mut().for_each(|example| example.1 *= 0.8 + 0.4 * random.f64());
        let estimator = Estimator::fit(&noisy).unwrap();
        for (loads, cost) in examples(2, |a, b| a + b) {
            assert!((estimator.predict(&loads) / cost - 1.0).abs() < 0.08);
        }
    }
}
