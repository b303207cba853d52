//! How close some predictions are, and the plain guesses that a network has to beat.

use glam::{DMat4, DVec4};
use serde::Serialize;

use super::learn::Lesson;

/// A label, and what was predicted for it.
#[derive(Clone, Copy)]
pub struct Guess {
    pub label: f64,
    pub predicted: f64,
}

/// The errors of some predictions, over the labels that are below their source's triangles.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Score {
    /// How many labels there are.
    pub labels: usize,
    /// The median of the error over the label.
    pub median_relative_error: f64,
    /// The mean absolute error, in triangles.
    pub mae: f64,
    /// How far that is below the best constant's, as a share of it.
    pub below_constant: f64,
    /// The root of the mean squared error, over the range of the labels.
    pub nrmse: f64,
}

impl Score {
    pub(super) fn of(guesses: &[Guess]) -> Self {
        let all = |value: &dyn Fn(&Guess) -> f64| {
            let mut values: Vec<f64> = guesses.iter().map(value).collect();
            values.sort_by(f64::total_cmp);
            values
        };
        let mean = |values: Vec<f64>| values.iter().sum::<f64>() / values.len() as f64;
        let error = |guess: &Guess| (guess.predicted - guess.label).abs();
        let (labels, middle) = (all(&|guess| guess.label), guesses.len() / 2);
        let Some(constant) = labels.get(middle) else { return Self::default() };
        let mae = mean(all(&error));
        Self {
            labels: labels.len(),
            median_relative_error: all(&|guess| error(guess) / guess.label)[middle],
            mae,
            below_constant: 1.0 - mae / mean(all(&|guess| (guess.label - constant).abs())),
            nrmse: mean(all(&|guess| error(guess).powi(2))).sqrt()
                / (labels[labels.len() - 1] - labels[0]),
        }
    }
}

/// A factor times powers of the source's triangles, the size and the tolerance.
pub struct PowerLaw(DVec4);

impl PowerLaw {
    fn terms(triangles: usize, pixels: u32, tolerance: f32) -> DVec4 {
        DVec4::new(1.0, (triangles as f64).ln(), f64::from(pixels).ln(), f64::from(tolerance).ln())
    }

    /// Fits the logarithms by least squares.
    pub fn fit(lessons: &[Lesson]) -> Self {
        let (mut matrix, mut target) = (DMat4::IDENTITY * 1e-6, DVec4::ZERO);
        for Lesson { example, weight, .. } in lessons {
            for &(pixels, label) in &example.labels {
                let terms = Self::terms(example.profile.triangles, pixels, example.tolerance);
                let own = terms * f64::from(*weight);
                matrix +=
                    DMat4::from_cols(own * terms.x, own * terms.y, own * terms.z, own * terms.w);
                target += own * (label as f64).ln();
            }
        }
        Self(matrix.inverse() * target)
    }

    pub fn triangles(&self, source: usize, pixels: u32, tolerance: f32) -> usize {
        (self.0.dot(Self::terms(source, pixels, tolerance)).exp().round() as usize).min(source)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_error_follows_its_definition() {
        let guesses = [(100.0, 110.0), (200.0, 160.0), (500.0, 500.0)];
        let score = Score::of(&guesses.map(|(label, predicted)| Guess { label, predicted }));
        assert_eq!((score.labels, score.median_relative_error, score.mae), (3, 0.1, 50.0 / 3.0));
        assert!((score.below_constant - (1.0 - 50.0 / 400.0)).abs() < 1e-12);
        assert!((score.nrmse - (1700.0f64 / 3.0).sqrt() / 400.0).abs() < 1e-12);
    }
}
