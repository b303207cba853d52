//! A cost from attributes: a weighted sum of those that were selected, times a correction by a network
//! with one hidden layer.
//!
//! After Doulamis et al., *Non-linear Prediction of Rendering Workload for Grid Infrastructure*. Their
//! network predicts the cost itself. This one sees each term's share of the sum, so its output is
//! bounded, and a scene unlike any that it has seen still gets about the sum.

use std::collections::BTreeMap;

use enum_map::{Enum, EnumMap};
use serde::{Deserialize, Serialize};

/// An attribute may be this many times as large as in any example before it counts as unknown.
const REACH: f64 = 1.25;

/// Predicts a cost from the attributes `A`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, bound(deserialize = "A: Ord + Deserialize<'de>"))]
pub struct Estimator<A> {
    /// The selected attributes, each with the cost of one unit.
    pub(super) terms: Vec<(A, f64)>,
    /// The geometric mean of the examples' costs.
    pub(super) typical: f64,
    pub(super) network: Network,
    /// The most of each attribute that any example had.
    pub(super) largest: BTreeMap<A, f64>,
}

/// Gives the logarithm of the correction.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Network {
    pub hidden: Vec<Neuron>,
    pub bias: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Neuron {
    /// One for each of [`Estimator::inputs`].
    pub weights: Vec<f64>,
    pub output: f64,
}

/// An attribute of which there is more than an [`Estimator`] has seen.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Excess<A> {
    /// Which.
    pub attribute: A,
    /// How much there is.
    pub found: f64,
    /// The most that an example had.
    pub largest: f64,
}

impl<A: Enum + Copy + Ord> Estimator<A> {
    /// Returns the cost, in the unit of the examples.
    pub fn predict(&self, attributes: &EnumMap<A, f64>) -> f64 {
        self.sum(attributes) * self.network.output(&self.inputs(attributes)).exp()
    }

    /// Returns the cost by the linear model alone, which adds up over the parts of a whole.
    pub fn sum(&self, attributes: &EnumMap<A, f64>) -> f64 {
        self.terms(attributes).map(|term| term.1).sum()
    }

    /// Returns what each selected attribute adds to [`Self::sum`].
    pub fn terms(&self, attributes: &EnumMap<A, f64>) -> impl Iterator<Item = (A, f64)> {
        self.terms.iter().map(|&(attribute, weight)| (attribute, weight * attributes[attribute]))
    }

    /// Returns the attributes that lie outside the examples, so that a prediction is an extrapolation.
    pub fn excesses(&self, attributes: &EnumMap<A, f64>) -> Vec<Excess<A>> {
        let excess = |(&attribute, &largest): (&A, &f64)| Excess {
            attribute,
            found: attributes[attribute],
            largest,
        };
        self.largest.iter().map(excess).filter(|own| own.found > REACH * own.largest).collect()
    }

    /// Returns the root of each term's share, how large the sum is, and 1.
    pub(super) fn inputs(&self, attributes: &EnumMap<A, f64>) -> Vec<f64> {
        let sum = self.sum(attributes).max(f64::MIN_POSITIVE);
        let shares = self.terms(attributes).map(|term| (term.1 / sum).sqrt());
        shares.chain([((sum / self.typical).ln() / 3.0).tanh(), 1.0]).collect()
    }

    /// Returns whether it could have come from a fit, and so predicts a finite cost above 0.
    pub(super) fn is_sound(&self) -> bool {
        let is_cost = |value: f64| (1e-30..1e30).contains(&value);
        let Network { hidden, bias } = &self.network;
        let fits = |own: &Neuron| {
            own.weights.len() == self.terms.len() + 2
                && own.weights.iter().all(|own| own.abs() < 1e6)
        };
        !self.terms.is_empty()
            && self.terms.iter().map(|term| term.1).chain([self.typical]).all(is_cost)
            && hidden.iter().all(fits)
            && hidden.iter().map(|own| own.output.abs()).sum::<f64>() + bias.abs() < 100.0
    }
}

impl Network {
    pub fn output(&self, inputs: &[f64]) -> f64 {
        self.bias + self.hidden.iter().map(|own| own.output * own.activation(inputs)).sum::<f64>()
    }
}

impl Neuron {
    pub fn activation(&self, inputs: &[f64]) -> f64 {
        self.weights.iter().zip(inputs).map(|(weight, input)| weight * input).sum::<f64>().tanh()
    }
}
