//! Picks the finest of a ladder of choices that is predicted to fit a frame budget, and corrects the
//! predictions from measured frames.
//!
//! A frame takes the longer of its drawing and a *floor*: vsync, or the game's own work. A frame at
//! the floor says only that drawing took no longer.

use std::collections::VecDeque;

use super::median;

/// The frames over which a median is taken, so that a hitch changes nothing.
const WINDOW: usize = 5;
/// The share of a measured difference that is corrected in each frame.
const GAIN: f64 = 0.35;
/// A choice stays while it takes between `SLACK` and all of the time allowed, and a new one takes `AIM`.
const AIM: f64 = 0.95;
const SLACK: f64 = 0.9;
/// A frame this far over the budget counts as missed. Where frames scatter about their predictions,
/// the time allowed is lowered until `SPREAD` times the mean miss stays under that.
const MISSED: f64 = 1.1;
const SPREAD: f64 = 2.5;
/// The frames that the mean miss is taken over, and the most that one counts, so that a hitch is not feared.
const MEMORY: f64 = 30.0;
const HITCH: f64 = 0.25;
/// Quality is never given up to get nearer than this to the fastest choice.
const WORTHWHILE: f64 = 1.1;
/// A frame within this of the floor is at it.
const AT_FLOOR: f64 = 1.08;
/// For each frame at the floor, drawing is taken to be this much faster than was thought.
const HOPE: f64 = 0.99;
/// If a prediction falls to this and frames get no faster, they have a floor of their own.
const IN_VAIN: f64 = 0.8;
/// Such a floor is believed while frames take this share of it.
const STEADY: std::ops::Range<f64> = 0.88..1.2;
/// A prediction that has grown by up to this in one frame is taken to grow as much again, since
/// it is a frame or two old when it is drawn. More is a cut.
const TREND: f64 = 1.15;
/// A scene counts as the same while a choice's prediction is within these shares of what it was.
const SAME: std::ops::Range<f64> = 0.9..1.1;
/// The frames that pass before a finer choice that proved too slow is tried again. Each time doubles them.
const FIRST_WAIT: u64 = 120;

/// A measured frame, in milliseconds.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    /// From its start to that of the next.
    pub took: f64,
    /// What it is known to have needed whatever was drawn, or 0.
    pub floor: f64,
}

/// Holds a frame budget. Call [`Self::choose`] before each frame and [`Self::observe`] after it.
#[derive(Clone, Debug)]
pub struct Governor {
    choice: usize,
    /// Of that choice, uncorrected.
    predicted: f64,
    /// Measured time over predicted time.
    correction: f64,
    /// The mean miss of the corrected predictions, as a logarithm.
    scatter: f64,
    /// The latest frames, each with its prediction.
    recent: VecDeque<(Frame, f64)>,
    frames: u64,
    /// The prediction and the time with which frames went over the budget, while they still are.
    overrun: Option<(f64, f64)>,
    /// A floor that nobody told of.
    found_floor: f64,
    /// The correction and the prediction with which the choice last got finer, until it gets coarser.
    refined_under: Option<(f64, f64)>,
    regret: Regret,
}

/// A choice that proved too slow. It is ruled out until some frame, or until the scene changes.
#[derive(Clone, Copy, Debug, Default)]
struct Regret {
    choice: usize,
    predicted: f64,
    until: u64,
    wait: u64,
}

impl Default for Governor {
    fn default() -> Self {
        Self {
            choice: 0,
            predicted: 0.0,
            correction: 1.0,
            scatter: 0.0,
            recent: VecDeque::new(),
            frames: 0,
            overrun: None,
            found_floor: 0.0,
            refined_under: None,
            regret: Regret::default(),
        }
    }
}

impl Governor {
    /// Returns what the current choice is expected to take to draw.
    pub fn expected(&self) -> f64 {
        self.predicted * self.correction
    }

    /// Takes note of the frame that was drawn with the last choice.
    pub fn observe(&mut self, frame: Frame) {
        if !(self.predicted > 0.0 && frame.took > 0.0) {
            return;
        }
        self.recent.push_front((frame, self.predicted));
        self.recent.truncate(WINDOW);
        self.frames += 1;
        let (took, ratio) = (self.took(), self.median(|frame, predicted| frame.took / predicted));
        if !STEADY.contains(&(took / self.found_floor)) {
            self.found_floor = 0.0;
        }
        if took > AT_FLOOR * self.floor() {
            let miss = (frame.took / self.expected()).ln().abs().min(HITCH);
            self.scatter += (miss - self.scatter) / MEMORY;
            self.correction *=
                (ratio / self.correction).powf(GAIN.max((self.frames as f64).recip()));
        } else if self.choice > 0 || self.correction > 1.0 {
            self.correction = self.correction.min(AIM * ratio) * HOPE;
        } else {
            self.correction = self.correction.min(AIM * ratio);
        }
    }

    /// Returns the index of the choice to draw, given the predicted time of each, finest first.
    pub fn choose(&mut self, predictions: &[f64], budget: f64) -> usize {
        let Some(fastest) = predictions.iter().copied().reduce(f64::min) else { return 0 };
        self.choice = self.choice.min(predictions.len() - 1);
        if self.recent.len() > WINDOW / 2 {
            self.look_for_floor(budget.max(self.floor()));
            self.revise(predictions, fastest, budget.max(self.floor()));
        }
        self.predicted = predictions[self.choice];
        self.choice
    }

    fn revise(&mut self, predictions: &[f64], fastest: f64, budget: f64) {
        let is_as = |choice: usize, before: f64| {
            predictions.get(choice).is_some_and(|now| SAME.contains(&(now / before)))
        };
        let Regret { choice, predicted, until, wait } = self.regret;
        if self.frames < until && is_as(choice, predicted) {
            self.correction = self.correction.max(budget / (AIM * predicted));
        }
        let now = predictions[self.choice];
        let growth = Some(now / self.predicted).filter(|own| (1.0..TREND).contains(own));
        let margin = ((SPREAD * self.scatter).exp() / MISSED).max(growth.unwrap_or(1.0));
        // In uncorrected time.
        let allowed = (budget / self.correction / margin).max(WORTHWHILE * fastest);
        let Some(finest) = predictions.iter().position(|&own| own <= AIM * allowed) else { return };
        if now > allowed {
            if let Some((correction, predicted)) = self.refined_under.take()
                && self.correction * SLACK > correction
                && is_as(self.choice, predicted)
            {
                let wait = if self.frames < until + wait { 2 * wait } else { FIRST_WAIT };
                self.regret =
                    Regret { choice: self.choice, predicted: now, until: self.frames + wait, wait };
            }
            self.choice = finest;
        } else if finest < self.choice && (finest == 0 || now < SLACK * allowed) {
            self.choice = finest;
            self.refined_under = Some((self.correction, predictions[finest]));
        }
    }

    fn look_for_floor(&mut self, budget: f64) {
        let (took, predicted) = (self.took(), self.median(|_, predicted| predicted));
        if took <= AT_FLOOR * budget {
            self.overrun = None;
            return;
        }
        let (was_predicted, has_taken) = *self.overrun.get_or_insert((predicted, took));
        if predicted < IN_VAIN * was_predicted && took > AIM * has_taken {
            self.found_floor = took.min(has_taken);
            self.correction = (AIM * has_taken / was_predicted).min(1.0);
        }
        if !(IN_VAIN..IN_VAIN.recip()).contains(&(predicted / was_predicted)) {
            self.overrun = None;
        }
    }

    fn took(&self) -> f64 {
        self.median(|frame, _| frame.took)
    }

    fn floor(&self) -> f64 {
        self.median(|frame, _| frame.floor).max(self.found_floor)
    }

    fn median(&self, value: impl Fn(&Frame, f64) -> f64) -> f64 {
        median(self.recent.iter().map(|(frame, predicted)| value(frame, *predicted)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BUDGET: f64 = 16.7;

    /// Returns 73 choices, of which the last saves 90% of `triangles`.
    fn ladder(rest: f64, triangles: f64) -> Vec<f64> {
        (0..73).map(|choice| rest + triangles * 0.1f64.powf(f64::from(choice) / 72.0)).collect()
    }

    /// Returns each frame's choice and time, with 3% of jitter.
    fn play(
        frames: usize,
        scene: impl Fn(usize) -> Vec<f64>,
        truth: impl Fn(usize, f64) -> Frame,
    ) -> Vec<(usize, f64)> {
        let (mut governor, mut random) = (Governor::default(), fastrand::Rng::with_seed(1));
        let play = |index| {
            let predictions = scene(index);
            let choice = governor.choose(&predictions, BUDGET);
            let mut frame = truth(index, predictions[choice]);
            frame.took *= 0.97 + 0.06 * random.f64();
            governor.observe(frame);
            (choice, frame.took)
        };
        (0..frames).map(play).collect()
    }

    fn drawn(took: f64) -> Frame {
        Frame { took, floor: 0.0 }
    }

    fn switches(frames: &[(usize, f64)]) -> usize {
        frames.array_windows().filter(|[a, b]| a.0 != b.0).count()
    }

    fn fill_the_budget(frames: &[(usize, f64)]) -> bool {
        frames.iter().all(|frame| (0.85 * BUDGET..1.06 * BUDGET).contains(&frame.1))
    }

    #[test]
    fn a_wrong_profile_is_corrected_and_the_choice_then_rests() {
        for wrong in [0.5, 1.0, 2.0] {
            let frames = play(600, |_| ladder(2.0, 40.0), |_, predicted| drawn(predicted * wrong));
            assert!(fill_the_budget(&frames[15..]) && switches(&frames[30..]) == 0, "{frames:?}");
        }
    }

    #[test]
    fn a_cut_costs_no_frame_and_a_hitch_no_quality() {
        let scene = |frame: usize| ladder(2.0, [20.0, 90.0][frame / 25 % 2]);
        assert!(fill_the_budget(&play(200, scene, |_, predicted| drawn(predicted))[3..]));
        let hitches =
            |frame: usize, predicted| drawn(if frame % 20 == 19 { 200.0 } else { predicted });
        assert_eq!(switches(&play(200, |_| ladder(2.0, 40.0), hitches)[3..]), 0);
    }

    #[test]
    fn nothing_is_given_up_where_it_would_not_help() {
        let is_finest = |frames: &[(usize, f64)]| frames.iter().all(|frame| frame.0 == 0);
        assert!(is_finest(&play(300, |_| ladder(40.0, 3.0), |_, predicted| drawn(predicted))));
        // The screen is slower than the budget, and the profile is slower than the truth.
        let vsync = |_, _| Frame { took: 33.3, floor: 33.3 };
        assert!(is_finest(&play(300, |_| ladder(2.0, 45.0), vsync)));
        let unknown_floor = |_, predicted: f64| drawn(predicted.max(30.0));
        assert!(is_finest(&play(2000, |_| ladder(2.0, 10.0), unknown_floor)[12..]));
    }

    #[test]
    fn the_budget_holds_again_once_a_floor_has_gone() {
        let truth =
            |frame, predicted: f64| drawn(predicted.max(if frame < 100 { 50.0 } else { 0.0 }));
        assert!(fill_the_budget(&play(400, |_| ladder(2.0, 40.0), truth)[160..]));
    }

    #[test]
    fn a_level_that_is_slower_than_predicted_is_tried_ever_more_rarely() {
        let truth = |_, predicted: f64| drawn(if predicted > 10.0 { 24.0 } else { predicted });
        let frames = play(8000, |_| vec![15.0, 8.0], truth);
        assert!(switches(&frames) <= 15 && switches(&frames[4000..]) <= 2, "{}", switches(&frames));
    }

    #[test]
    fn a_level_that_was_too_slow_in_one_scene_is_not_held_against_the_next() {
        let scene = |frame| if frame < 20 { vec![15.0, 8.0] } else { ladder(2.0, 40.0) };
        let truth = |frame, own: f64| drawn(if frame < 20 && own > 10.0 { 24.0 } else { own });
        assert!(fill_the_budget(&play(100, scene, truth)[45..]));
    }

    #[test]
    fn a_rising_load_is_met_although_predictions_come_a_frame_late() {
        let load = |frame: usize| 20.0 * 1.12f64.powi(frame.clamp(20, 25) as i32 - 20);
        let truth = |frame, own: f64| drawn(own * load(frame + 1) / load(frame));
        let frames = play(30, |frame| ladder(0.0, load(frame)), truth);
        assert!(frames[21..].iter().all(|frame| frame.1 < BUDGET), "{frames:?}");
    }

    #[test]
    fn frames_that_scatter_get_a_margin() {
        let truth = |frame: usize, own: f64| {
            drawn(own * (0.8 + 0.4 * fastrand::Rng::with_seed(frame as u64 * 7919).f64()))
        };
        let frames = play(1000, |_| ladder(2.0, 40.0), truth);
        let missed = frames.iter().filter(|frame| frame.1 > MISSED * BUDGET).count();
        assert!(missed < 30 && median(frames.iter().map(|own| own.1)) > 0.7 * BUDGET, "{missed}");
    }

    #[test]
    fn under_vsync_few_refreshes_are_missed() {
        let truth =
            |_, own: f64| Frame { took: (1.3 * own / BUDGET).ceil() * BUDGET, floor: BUDGET };
        let frames = play(6000, |_| ladder(2.0, 30.0), truth);
        let missed = frames.iter().filter(|frame| frame.1 > 1.5 * BUDGET).count();
        assert!(missed < 40, "{missed}");
        let drawing = frames.iter().map(|frame| 1.3 * ladder(2.0, 30.0)[frame.0]);
        assert!(median(drawing) > 0.7 * BUDGET);
    }
}
