//! The search for one level: reduce, read the meter, mend what it objects to, and read again.

use super::{MeshSettings, Progress};
use crate::decimate::{Candidate, Decimator, Locks};
use crate::mesh::{ImageError, Mesh, Scene};
use crate::meter::{Fault, Ledger, Mark, Meter, Pictures, Query, Reading};

/// No level has fewer triangles than this.
pub const FEWEST: usize = 2;
/// The share of each limit that a level may use, since players see it from other directions.
const MARGIN: ImageError = ImageError { nmse: 0.9, patch: 0.8 };
/// Blocks above this share of the patch limit are repaired.
const ALARM: f32 = 0.6;
/// Repairs that have not ended after this many readings never will.
const PATIENCE: usize = 40;
/// A prediction moves the start by at most this factor of the budget.
const DOUBT: f64 = 2.0;
/// Steering stops once a level uses this share of the NMSE that it may.
const NEAR: f32 = 0.85;
/// Picks the views of a second look.
const SECOND_SEED: u64 = 1 << 34;

/// How much a search looks before it settles.
#[derive(Clone, Copy)]
struct Pace {
    /// Rounds of steering, each on every `step`th picture.
    rounds: usize,
    step: usize,
    /// Whether those rounds also move vertices.
    refits: bool,
    attempts: usize,
}

impl Pace {
    fn at(pixels: u32) -> Self {
        match pixels {
            // Small pictures are cheap, and there every triangle counts for more.
            ..=64 => Self { rounds: 5, step: 3, refits: true, attempts: 2 },
            65..=256 => Self { rounds: 4, step: 4, refits: true, attempts: 1 },
            // Large levels have so many vertices that a refit would learn these views by heart.
            _ => Self { rounds: 3, step: 6, refits: false, attempts: 1 },
        }
    }

    /// A level on its own has no finer one whose repairs and refits it starts from.
    fn alone(pixels: u32) -> Self {
        match pixels {
            ..=64 => Self { rounds: 6, step: 2, attempts: 5, ..Self::at(pixels) },
            65..=256 => Self { step: 3, ..Self::at(pixels) },
            _ => Self::at(pixels),
        }
    }
}

/// Returns the part of `limits` that a level may use.
pub fn with_margin(limits: ImageError) -> ImageError {
    ImageError { nmse: MARGIN.nmse * limits.nmse, patch: MARGIN.patch * limits.patch }
}

/// Meshes that the meter has passed.
pub struct Passed {
    pub meshes: Vec<Mesh>,
    pub triangles: usize,
    pub errors: ImageError,
}

/// Returns a decimator for the size of `meter` and below. It leaves out for good what is hidden or
/// far smaller than a pixel, unless the meter can tell.
pub fn start<'a>(scene: &'a Scene, locks: &Locks, meter: &Meter, tolerance: f32) -> Decimator<'a> {
    let (decimator, limits) = (
        Decimator::trimmed(scene, locks, meter),
        ImageError::limits(tolerance, meter.pixels() as f32),
    );
    let errors = || meter.errors(&scene.with_meshes(decimator.candidate().meshes));
    let harmless = ImageError { nmse: limits.nmse / 8.0, patch: limits.patch / 3.0 };
    let is_sound = !decimator.is_trimmed() || errors().within(harmless);
    let decimator = if is_sound { decimator } else { Decimator::new(scene, locks) };
    decimator.with_leeway(leeway(tolerance)).minding_backs(meter)
}

/// Returns how many times as far as by default a surface may stray at `tolerance`.
pub fn leeway(tolerance: f32) -> f32 {
    // The patch error ignores most of that distance, and goes with the square of the rest.
    let looseness = (tolerance / MeshSettings::default().tolerance).max(1.0);
    1.0 + 0.3 * (looseness.sqrt() - 1.0)
}

/// The search for the fewest triangles that pass one meter.
pub struct Search<'a, 'b> {
    decimator: &'a mut Decimator<'b>,
    scene: &'a Scene,
    meter: &'a Meter<'a>,
    ledger: Ledger,
    /// Further views, in which a level must keep the patch limit too.
    second: Option<(Meter<'a>, Ledger)>,
    pace: Pace,
    /// The rounds of steering so far.
    round: usize,
    progress: &'a dyn Progress,
    limits: ImageError,
    /// The fewer of the triangles that the network and the decimator expect, or 0 without a network.
    expected: usize,
    /// The most triangles that are of any use.
    ceiling: usize,
    best: Option<Passed>,
}

impl<'a, 'b> Search<'a, 'b> {
    /// Takes `decimator` to where the search starts, which is near a `guess` at the triangles if
    /// there is one. Returns nothing if the source shows nothing.
    pub fn new(
        decimator: &'a mut Decimator<'b>,
        scene: &'a Scene,
        meter: &'a Meter,
        tolerance: f32,
        guess: Option<usize>,
        progress: &'a dyn Progress,
    ) -> Option<Self> {
        let energy: f32 = meter.exposure().iter().map(|own| own.pixels + own.brightness).sum();
        // What shows nothing now may be faded in later, and there is no telling how it will look.
        if energy == 0.0 {
            return None;
        }
        let (pixels, limits) =
            (meter.pixels(), ImageError::limits(tolerance, meter.pixels() as f32));
        decimator.aim_at(pixels, meter.exposure());
        // What the decimator's estimate is, in squared pixel error, for a typical model.
        let rate = 60.0 * (pixels as f32 / 256.0).min(1.0).powf(0.6);
        let typical = f64::from(rate * MARGIN.nmse * limits.nmse * energy);
        // Halving the size shrinks what the level before has spent much more than it shrinks the limit.
        let typical = typical.max(2.2 * decimator.spent());
        decimator.spend(typical, FEWEST);
        // The two estimates err in different ways, so the start lies between them.
        let estimate = decimator.triangle_count();
        if let Some(guess) = guess {
            let ratio = estimate as f64 / guess as f64;
            decimator.spend(typical * ratio.powf(0.7).clamp(1.0 / DOUBT, DOUBT), FEWEST);
        }
        let expected = guess.map_or(0, |guess| guess.min(estimate));
        let (ledger, pace, round) = (Ledger::default(), Pace::at(pixels), 0);
        Some(Self {
            decimator,
            scene,
            meter,
            ledger,
            second: None,
            pace,
            round,
            progress,
            limits,
            expected,
            ceiling: 0,
            best: None,
        })
    }

    /// Returns a search that looks for longer and from further views, as suits a level that no other
    /// size has seen.
    pub fn alone(self) -> Self {
        let pixels = self.meter.pixels();
        let second = (Meter::framing(self.scene, None, pixels, SECOND_SEED), Ledger::default());
        Self { pace: Pace::alone(pixels), second: Some(second), ..self }
    }

    /// Returns whether a level that another size has passed is within the limits at this one.
    pub fn accepts(&self, level: &Passed) -> bool {
        self.meter.errors(&self.scene.with_meshes(level.meshes.clone())).within(self.limits)
    }

    /// Returns the best level found, unless none has at most `ceiling` triangles.
    pub fn run(&mut self, ceiling: usize) -> Option<Passed> {
        self.ceiling = ceiling;
        // Where no level is expected, one look settles it. Small pictures are cheap enough to try anyway.
        if self.meter.pixels() >= 128 && self.expected > ceiling {
            self.explore(1);
            if self.is_hopeless(1.0) {
                return None;
            }
        }
        let Pace { rounds, attempts, .. } = self.pace;
        for attempt in 0..attempts {
            self.explore(if attempt == 0 { rounds } else { 3 });
            let bold = self.decimator.spent();
            // Repairs that gave back much of the budget have also taught the decimator where not to spend it.
            if self.mend().is_none_or(|share| share > 0.6) || attempt + 1 == attempts {
                break;
            }
            self.decimator.spend((bold * self.decimator.spent()).sqrt(), FEWEST);
        }
        self.best.take()
    }

    /// Steers the budget towards the NMSE limit, and refits and repairs on the way. Each round looks
    /// at some of the pictures.
    fn explore(&mut self, rounds: usize) {
        let Pace { step, refits, .. } = self.pace;
        for _ in 0..rounds {
            if self.is_hopeless(1.5) {
                return;
            }
            self.round += 1;
            // Mended this early, outlines teach the decimator where not to spend. A refit would undo that.
            if !refits {
                self.decimator.mend_outlines(self.ceiling);
            }
            let pictures = Pictures { first: self.round % step, step };
            let (candidate, reading) =
                self.read(Query { pictures, advice: refits, ..Query::ERRORS });
            self.decimator.refit(&candidate, &reading.advice);
            // Where the patch limit binds, further collapses would mostly make further faults.
            let crowding = (reading.errors.patch / self.limits.patch).max(1.0).powf(0.3);
            let share = self.share(reading.errors);
            let factor = if share > 1.0 {
                share.recip().max(0.1)
            } else {
                (share.recip().min(4.0) / crowding).max(0.9)
            };
            let budget = self.decimator.spent() * f64::from(factor);
            if share > 1.0 {
                self.decimator.spend(budget, FEWEST);
            }
            self.decimator.repair(&candidate, &reading.faults, 1);
            self.decimator.spend(budget, FEWEST);
            if !refits && (NEAR..1.0).contains(&share) {
                return;
            }
        }
    }

    /// Only takes collapses back, until the meter passes in every picture. After the first reading,
    /// only what has changed is drawn. Returns the share of the NMSE that is used then.
    fn mend(&mut self) -> Option<f32> {
        let accepted = with_margin(self.limits);
        for failures in 0..PATIENCE {
            self.decimator.mend_outlines(self.ceiling);
            if self.is_hopeless(1.0) {
                break;
            }
            let query = Query { reach: (failures as u32 / 2).min(3), ..Query::ERRORS };
            let (candidate, Reading { errors, mut faults, .. }) = self.read(query);
            let (share, triangles) = (self.share(errors), self.decimator.triangle_count());
            let is_clean = failures > 5 || !faults.iter().any(|fault| fault.mark == Mark::Faint);
            if triangles > 0 && errors.within(accepted) && is_clean {
                faults = self.second_look(&candidate, query);
                if faults.is_empty() {
                    self.best = Some(Passed { meshes: candidate.meshes, triangles, errors });
                    self.ceiling = triangles - 1;
                    return Some(share);
                }
            }
            let budget = self.decimator.spent() / f64::from(share);
            let repaired = self.decimator.repair(&candidate, &faults, 1 + failures / 3);
            // A fault whose cause cannot be found goes once enough of everything is back.
            let lost = failures > 10 || failures > 3 && !repaired;
            let budget = budget.min(self.decimator.spent() * if lost { 0.8 } else { 1.0 });
            if budget < self.decimator.spent() {
                self.decimator.spend(budget, FEWEST);
            }
        }
        None
    }

    /// Returns where `candidate` is past the patch limit in the further views, if there are any.
    fn second_look(&mut self, candidate: &Candidate, query: Query) -> Vec<Fault> {
        let Some((meter, ledger)) = &mut self.second else { return Vec::new() };
        let drawn = self.scene.with_meshes(candidate.meshes.clone());
        let reading = meter.read(&drawn, Query { alarm: self.limits.patch, ..query }, Some(ledger));
        reading.faults.into_iter().filter(|fault| fault.mark == Mark::Stark).collect()
    }

    fn is_hopeless(&self, slack: f32) -> bool {
        self.progress.is_cancelled()
            || self.decimator.triangle_count() as f32 > slack * self.ceiling as f32
    }

    /// Returns how much of the NMSE that the search aims for is used.
    fn share(&self, errors: ImageError) -> f32 {
        errors.nmse / (0.98 * MARGIN.nmse * self.limits.nmse)
    }

    /// Measures the decimator's meshes, with the search's alarm.
    fn read(&mut self, query: Query) -> (Candidate, Reading) {
        let (candidate, query) =
            (self.decimator.candidate(), Query { alarm: ALARM * self.limits.patch, ..query });
        let drawn = self.scene.with_meshes(candidate.meshes.clone());
        let mut reading = self.meter.read(&drawn, query, Some(&mut self.ledger));
        self.decimator.keep_real_faults(&candidate, &mut reading.faults);
        (candidate, reading)
    }
}
