//! A schedule as the annealer reads it: tables of scores, and noise to add to them.
//!
//! To draw a state from the Boltzmann distribution, add Gumbel noise to each state's score, which
//! is minus its energy over the temperature, and take the highest. That needs no more than bytes.

use std::array::from_fn;
use std::sync::LazyLock;

use super::anneal::REPLICAS;
use super::energy::{EdgeEnergies, STRIP};
use super::network::End;
use super::{Mode, Schedule};

/// The steps of a score that make one unit of noise. With more, the coldest scores would overflow.
const GRAIN: f32 = 6.0;
/// The most temperatures in a cooling.
const STAGES: u32 = 16;
/// The sweeps without noise at the end.
const QUENCH: u32 = 2;
/// What a triangle too many or too few in a batch costs, in indices, when hottest and when coldest.
const CROWDING: (f32, f32) = (0.5, 6.0);
/// The index into [`Stage::crowding`] at which a batch is just full.
pub const FULL: i8 = 8;
/// The number of places that the noise for all replicas can be read from.
pub const NOISE_PLACES: usize = 8192;

pub type Noise = [i8; NOISE_PLACES + REPLICAS];

/// The quantiles of the Gumbel distribution, shuffled.
static GUMBEL: LazyLock<Noise> = LazyLock::new(|| {
    let share = |rank: usize| (rank as f64 + 0.5) / size_of::<Noise>() as f64;
    let mut noise = from_fn(|rank| (-f64::from(GRAIN) * (-share(rank).ln()).ln()).round() as i8);
    fastrand::Rng::with_seed(0).shuffle(&mut noise);
    noise
});
static SILENCE: Noise = [0; _];

pub struct Cooling {
    pub stages: Vec<Stage>,
    pub energies: EdgeEnergies,
}

/// Some sweeps at one temperature. The first three tables are indexed by an edge's input.
pub struct Stage {
    /// What an edge adds to the score of the pivot at its start,
    pub start: [i8; 16],
    /// to that of the pivot at its finish,
    pub finish: [i8; 16],
    /// and to that of being absent.
    pub absent: [i8; 16],
    /// What the number of other triangles in the batch adds to the score of being absent.
    pub crowding: [i8; 16],
    /// What it takes from a pivot's score to close a cycle.
    pub cycle: i8,
    pub noise: &'static Noise,
    pub sweeps: u32,
}

impl Cooling {
    /// Lowers the temperature evenly, and then quenches.
    pub fn new(mode: Mode, schedule: &Schedule) -> Self {
        let energies = mode.edge_energies();
        let hottest = schedule.temperature.clamp(Schedule::COLDEST, f32::MAX);
        let stage = |progress: f32, sweeps: u32| {
            let between = |first: f32, last: f32| first * (1.0 - progress) + last * progress;
            let scale = GRAIN / (STRIP as f32 * between(hottest, Schedule::COLDEST));
            let score = |saving: f32| (saving * scale + 0.5f32.copysign(saving)) as i8;
            let table = |own: End, toll: f32| {
                let (own, unlinked) = (energies[own as usize], energies[End::Neither as usize]);
                from_fn(|input| score(f32::from(unlinked[input] - own[input])) - score(toll))
            };
            let surplus = |others: usize| others as f32 + 0.5 - f32::from(FULL);
            // A triangle brings one link along, so that much must not tempt it into a batch.
            let toll = STRIP as f32 / 2.0;
            Stage {
                start: table(End::Start, toll),
                finish: table(End::Finish, toll),
                absent: table(End::Absent, 0.0),
                crowding: from_fn(|others| {
                    score(between(CROWDING.0, CROWDING.1) * surplus(others))
                }),
                cycle: score(mode.cycle_price() as f32),
                noise: &GUMBEL,
                sweeps,
            }
        };
        let count = schedule.sweeps.min(STAGES);
        let sweeps =
            |step: u32| schedule.sweeps / count + u32::from(step < schedule.sweeps % count);
        let cooling = (0..count).map(|step| stage(step as f32 / count as f32, sweeps(step)));
        // No price outweighs these, so every replica ends with a full batch.
        let crowding = from_fn(|others| if (others as i8) < FULL { i8::MIN } else { i8::MAX });
        let quench = Stage { crowding, noise: &SILENCE, ..stage(1.0, QUENCH) };
        Self { stages: cooling.chain([quench]).collect(), energies }
    }
}
