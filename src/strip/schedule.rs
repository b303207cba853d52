//! The annealer's settings.

use super::{Effort, Mode};

/// How hot, how slowly and how often the network is annealed.
///
/// Time is linear in the triangles, and in `sweeps` × `rounds`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Schedule {
    /// Where each cooling starts, as a share of the price of a strip. It ends at
    /// [`Self::COLDEST`], and anything lower counts as that.
    pub temperature: f32,
    /// How often each triangle is updated in one cooling. With 0, [`Mode::Cache`] keeps the strips
    /// that meshopt makes.
    pub sweeps: u32,
    /// The most coolings. Each keeps what it did better than those before. There is always one.
    pub rounds: u32,
    /// The stopping criterion: a round that improves less than this share of the triangles is the
    /// last. With 0, all rounds are run.
    pub unstable: f32,
}

impl Schedule {
    /// The temperature at which a cooling ends, and the network is let fall into a stable state.
    pub const COLDEST: f32 = 0.11;

    /// Returns the settings that `effort` stands for in `mode`.
    pub fn new(mode: Mode, effort: Effort) -> Self {
        let (sweeps, rounds) = match (mode, effort) {
            (Mode::Cache, Effort::Fast) => (0, 1),
            (Mode::Cache, Effort::Normal) => (48, 1),
            (Mode::Cache, Effort::Max) => (400, 8),
            (_, Effort::Fast) => (48, 1),
            (Mode::Sequential, Effort::Normal) => (100, 4),
            (Mode::Shortest, Effort::Normal) => (160, 4),
            (_, Effort::Max) => (1000, 80),
        };
        Self {
            temperature: if mode == Mode::Cache { 0.5 } else { 0.35 },
            sweeps,
            rounds,
            unstable: if effort == Effort::Max { 0.0 } else { 0.01 },
        }
    }

    /// Calls `round` with 0, 1 and so on until it is time to stop. It returns the share of the
    /// triangles that it improved.
    pub(super) fn repeat(&self, mut round: impl FnMut(usize) -> f32) {
        for number in 0..self.rounds.max(1) as usize {
            if round(number) < self.unstable {
                break;
            }
        }
    }
}
