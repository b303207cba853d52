//! The Kohonen map: a sphere of a fixed number of units, whose rule cools in three stages.

use super::net::{Net, Rule};
use super::points::Points;
use super::shell::Shell;

/// The first spread, in edges of a map of 266 units as in the paper.
const FIRST_SPREAD: f32 = 4.0;

pub fn learn(points: &Points, units: usize) -> Shell {
    let mut net = Net::new(points, units);
    let widest = FIRST_SPREAD * (units as f32 / 266.0).sqrt();
    // Each stage's epochs, and the rate and spread that it ends at: quick, long, and fine.
    let stages = [(20, 0.08, 1.5, true), (40, 0.05, 1.0, true), (20, 0.01, 0.5, false)];
    let mut last = Rule { rate: 0.1, spread: widest, only_outside: true };
    for (epochs, rate, spread, only_outside) in stages {
        for epoch in 0..epochs {
            let blend = |from: f32, to: f32| from + (to - from) * epoch as f32 / epochs as f32;
            let rule = Rule {
                rate: blend(last.rate, rate),
                spread: blend(last.spread, spread),
                only_outside,
            };
            // A wide spread moves many units in one step.
            net.learn((10.0 * units as f32 / rule.spread.powi(2).max(1.0)) as usize, rule);
        }
        last = Rule { rate, spread, only_outside };
    }
    net.settle()
}
