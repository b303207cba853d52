//! The time that a batch has left, from forecasts that are corrected by how fast it has gone so far.

use std::time::Duration;

/// Until this many forecast seconds are done, the forecasts count for more than the clock.
const TRUST: f64 = 3.0;
/// A job that has not ended counts as no further on than this.
const NEARLY: f64 = 0.9;

/// How far some jobs have come.
#[derive(Debug)]
pub struct Outlook {
    lengths: Vec<f64>,
    shares: Vec<f64>,
    total: f64,
    done: f64,
    /// The seconds that a unit of length is expected to take, if that is known.
    pace: Option<f64>,
}

impl Outlook {
    /// Starts on jobs of these `lengths`, each unit of which should take `pace` seconds.
    pub fn new(lengths: Vec<f64>, pace: Option<f64>) -> Self {
        Self {
            shares: vec![0.0; lengths.len()],
            total: lengths.iter().sum(),
            lengths,
            done: 0.0,
            pace,
        }
    }

    /// Takes note that a `share` of a job is done, by its own count.
    pub fn advance(&mut self, job: usize, share: f64) {
        self.set(job, NEARLY * share.clamp(0.0, 1.0));
    }

    /// Takes note that a job has ended.
    pub fn finish(&mut self, job: usize) {
        self.set(job, 1.0);
    }

    fn set(&mut self, job: usize, share: f64) {
        self.done += (share - std::mem::replace(&mut self.shares[job], share)) * self.lengths[job];
    }

    /// Returns nothing while there is neither a pace nor any progress.
    pub fn remaining(&self, elapsed: Duration) -> Option<Duration> {
        let (seconds, length) = self.pace.map_or((0.0, 0.0), |pace| (pace * TRUST, TRUST));
        let pace = (seconds + elapsed.as_secs_f64()) / (length + self.done);
        Duration::try_from_secs_f64((self.total - self.done).max(0.0) * pace).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clock_takes_over_from_the_forecast() {
        let left = |outlook: &Outlook, elapsed| {
            outlook.remaining(Duration::from_secs(elapsed)).map(|own| own.as_secs())
        };
        let mut outlook = Outlook::new(vec![100.0, 50.0, 50.0], Some(0.5));
        assert_eq!(left(&outlook, 0), Some(100));
        // The machine is four times as slow as was thought.
        outlook.advance(0, 0.5);
        outlook.finish(0);
        assert_eq!(left(&outlook, 200), Some(195));

        let mut outlook = Outlook::new(vec![1.0], None);
        assert_eq!(left(&outlook, 5), None);
        outlook.advance(0, 0.5);
        assert_eq!(left(&outlook, 10), Some(12));
    }
}
