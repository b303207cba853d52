//! Attribute selection: least squares on relative errors, with no weight below 0.
//!
//! No work takes negative time. That bound alone sets most weights to 0, and keeps attributes that
//! rise together from cancelling each other with large ones.

use faer::Mat;

/// Each round weighs the examples by how far the one before missed them.
const ROUNDS: usize = 4;
const SWEEPS: usize = 4000;
/// An example that is missed by more than this many times the median counts as a disturbed measurement.
const OUTLYING: f64 = 2.5;
/// An attribute is selected if it makes up at least this share of some example's cost.
const LEAST_SHARE: f64 = 0.01;

/// Returns the cost of a unit of each attribute, given each example's attributes and cost.
pub fn weights(examples: &[(&[f64], f64)]) -> Vec<f64> {
    let count = examples.first().map_or(0, |own| own.0.len());
    // Each row is an example's attributes over its cost, so that the weights should take it to 1.
    let rows =
        Mat::from_fn(examples.len(), count, |row, own| examples[row].0[own] / examples[row].1);
    let (mut weights, mut trust) = (vec![0.0; count], vec![1.0; examples.len()]);
    for _ in 0..ROUNDS {
        let trusted = Mat::from_fn(rows.nrows(), count, |row, own| rows[(row, own)] * trust[row]);
        let (products, goals) =
            (trusted.transpose() * &rows, trusted.col_iter().map(|own| own.sum()));
        descend(&mut weights, &products, &goals.collect::<Vec<f64>>());

        let ratio =
            |row| (0..count).map(|own| rows[(row, own)] * weights[own]).sum::<f64>().max(1e-3);
        let misses: Vec<f64> = (0..rows.nrows()).map(|row| ratio(row).ln().abs()).collect();
        let bound = OUTLYING * super::median(misses.iter().copied()).max(1e-6);
        // Over the ratio, a prediction of half the cost is as wrong as one of twice the cost.
        trust = (0..rows.nrows()).map(|row| (bound / misses[row]).min(1.0) / ratio(row)).collect();
    }
    for (weight, column) in weights.iter_mut().zip(rows.col_iter()) {
        *weight *= f64::from(column.iter().any(|own| own * *weight >= LEAST_SHARE));
    }
    weights
}

/// Solves the normal equations for one weight after another.
fn descend(weights: &mut [f64], products: &Mat<f64>, goals: &[f64]) {
    for own in (0..SWEEPS).flat_map(|_| 0..goals.len()).filter(|&own| products[(own, own)] > 0.0) {
        let reached: f64 =
            products.col_as_slice(own).iter().zip(&*weights).map(|(a, b)| a * b).sum();
        weights[own] = (weights[own] + (goals[own] - reached) / products[(own, own)]).max(0.0);
    }
}
