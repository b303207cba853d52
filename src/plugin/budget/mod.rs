//! Draws coarser levels than were checked, when that is what it takes to keep up a frame rate.

mod clock;
mod profile;
mod stages;

use std::time::Duration;

use bevy::asset::AssetEventSystems;
use bevy::platform::time::Instant;
use bevy::prelude::*;
use bevy::tasks::futures::check_ready;
use bevy::tasks::{AsyncComputeTaskPool, Task};

use self::clock::Clock;
use self::profile::Profiles;
#[cfg(feature = "calibrate")]
pub(super) use self::profile::adapter_name;
pub(super) use self::stages::{Counted, Stages};
use super::notes::{Notes, take_notes};
use super::{LodSettings, LodSystems};
use crate::workload::{Attribute, CostProfile, Estimator, Governor, Sight, Stage};

/// The steps from a bias of 1 down to the lowest.
const STEPS: u8 = 72;
/// A prediction that takes more than this share of the budget is made on another thread, for a later frame.
const AFFORDABLE: f64 = 0.05;

/// Keeps frames within a time by lowering the bias, which gives up the promise that levels look like
/// their sources. There is no budget until a game inserts this.
///
/// ```
/// # use bevy::prelude::*;
/// # use bevy_polybake::prelude::*;
/// fn hold_sixty(mut commands: Commands, assets: Res<AssetServer>) {
///     commands.insert_resource(FrameBudget::new(16.7, assets.load("profile.ron")));
/// }
/// ```
#[derive(Resource, Reflect, Clone, Debug)]
#[reflect(Resource)]
pub struct FrameBudget {
    /// How long a frame may take.
    pub milliseconds: f32,
    /// What `polybake calibrate` wrote on this machine.
    #[reflect(ignore)]
    pub profile: Handle<CostProfile>,
    /// The least that sizes are multiplied by, above 0 and up to 1. Default 1/8.
    pub lowest_bias: f32,
}

/// What the [`FrameBudget`] is doing.
#[derive(Resource, Reflect, Clone, Debug, Default, PartialEq)]
#[reflect(Resource, Default)]
pub enum BudgetStatus {
    /// There is none, or its profile is still loading.
    #[default]
    Off,
    /// It cannot be held, for this reason, and levels are chosen as without it.
    Failed(String),
    /// It is at work.
    Holding {
        /// Multiplies [`LodSettings::bias`].
        bias: f32,
        /// What the frame is expected to take to draw.
        milliseconds: f32,
    },
}

/// What the budget remembers from frame to frame.
#[derive(Resource, Default)]
struct Keeper {
    governor: Governor,
    latest: Predictions,
    task: Option<Task<Predictions>>,
    /// The time that the frame loop last spent on a prediction, less what has been afforded since.
    debt: Duration,
}

/// A frame's milliseconds at each step, and the time that it took to find them.
#[derive(Default)]
struct Predictions(Vec<f64>, Duration);

impl FrameBudget {
    /// Returns a budget with the default lowest bias.
    pub fn new(milliseconds: f32, profile: Handle<CostProfile>) -> Self {
        Self { milliseconds, profile, lowest_bias: 0.125 }
    }

    fn bias(&self, step: usize) -> f32 {
        self.lowest_bias.powf(step as f32 / f32::from(STEPS))
    }

    fn validate(&self) -> Result<(), String> {
        let Self { milliseconds, lowest_bias, .. } = *self;
        if !(f32::MIN_POSITIVE..1e9).contains(&milliseconds) {
            Err(format!("`milliseconds` is {milliseconds}; use a time above 0, such as 16.7"))
        } else if !(f32::MIN_POSITIVE..=1.0).contains(&lowest_bias) {
            Err(format!("`lowest_bias` is {lowest_bias}; use a number above 0 and up to 1"))
        } else {
            Ok(())
        }
    }
}

impl BudgetStatus {
    /// Returns what the budget multiplies sizes by, which is 1 unless it is at work.
    pub fn bias(&self) -> f32 {
        if let Self::Holding { bias, .. } = *self { bias } else { 1.0 }
    }
}

pub(super) fn install(app: &mut App) {
    let is_on = resource_exists::<FrameBudget>;
    let (before, after) = (super::glance::glance, super::viewers::find_viewers);
    app.init_asset::<CostProfile>()
        .register_asset_loader(profile::ProfileLoader)
        .register_type::<(FrameBudget, BudgetStatus)>()
        .init_resource::<clock::OwnWork>()
        .add_systems(First, (start_or_stop, clock::start_work.run_if(is_on)))
        .add_systems(Last, clock::end_work.run_if(is_on))
        .add_systems(
            PostUpdate,
            (
                take_notes::<Counted>.after(AssetEventSystems).in_set(LodSystems::Bake),
                (hold.run_if(is_on.and_then(resource_exists::<Keeper>)))
                    .in_set(LodSystems::Choose)
                    .after(after)
                    .before(before),
            ),
        );
}

/// Counts no mesh until there is a budget, and goes on counting after it, in case it comes back.
fn start_or_stop(
    mut commands: Commands,
    budget: Option<Res<FrameBudget>>,
    keeper: Option<Res<Keeper>>,
) {
    if budget.is_some() && keeper.is_none() {
        commands.init_resource::<Keeper>();
        commands.init_resource::<Notes<Counted>>();
    } else if budget.is_none() && keeper.is_some() {
        commands.remove_resource::<Keeper>();
        commands.insert_resource(BudgetStatus::Off);
    }
}

fn hold(
    (budget, settings): (Res<FrameBudget>, Res<LodSettings>),
    (mut keeper, mut status): (ResMut<Keeper>, ResMut<BudgetStatus>),
    (profiles, stages, clock): (Profiles, Stages, Clock),
) {
    let mut attempt = || {
        budget.validate()?;
        let name = || budget.profile.path().map_or("its profile".into(), ToString::to_string);
        let about = |fault: String| format!("{}: {fault}", name());
        let Some(profile) = profiles.get(&budget.profile).map_err(about)? else {
            return Ok(BudgetStatus::Off);
        };
        keeper.governor.observe(clock.last_frame());
        let biases = (0..=STEPS.into()).map(|step| settings.bias * budget.bias(step)).collect();
        let affordable = Duration::from_secs_f64(AFFORDABLE * f64::from(budget.milliseconds) / 1e3);
        let gather = || {
            let with_estimator = |stage: Stage| {
                let calibration = profile.renderer(stage.camera.renderer);
                Ok((calibration.map_err(|own| about(own.to_string()))?.estimator.clone(), stage))
            };
            stages.gather().into_iter().map(with_estimator).collect()
        };
        keeper.predict(gather, biases, affordable)?;

        let Keeper { governor, latest, .. } = &mut *keeper;
        let bias = budget.bias(governor.choose(&latest.0, budget.milliseconds.into()));
        Ok(BudgetStatus::Holding { bias, milliseconds: governor.expected() as f32 })
    };
    let now = attempt().unwrap_or_else(BudgetStatus::Failed);
    if let BudgetStatus::Failed(fault) = &now
        && now != *status
    {
        error!("the game runs without its frame budget: {fault}");
    }
    status.set_if_neq(now);
}

impl Keeper {
    /// Brings the predictions as near to date as it can in an `affordable` time for each frame.
    fn predict(
        &mut self,
        gather: impl FnOnce() -> Result<Vec<(Estimator<Attribute>, Stage)>, String>,
        biases: Vec<f32>,
        affordable: Duration,
    ) -> Result<(), String> {
        if let Some(done) = self.task.as_mut().and_then(check_ready) {
            (self.latest, self.task) = (done, None);
        }
        self.debt = self.debt.saturating_sub(affordable);
        if self.task.is_none() && self.debt.is_zero() {
            let (start, stages) = (Instant::now(), gather()?);
            self.debt = start.elapsed();
            if self.debt + self.latest.1 <= affordable {
                self.latest = Predictions::new(&stages, &biases);
            } else {
                let work = async move { Predictions::new(&stages, &biases) };
                self.task = Some(AsyncComputeTaskPool::get().spawn(work));
            }
        }
        Ok(())
    }
}

impl Predictions {
    fn new(stages: &[(Estimator<Attribute>, Stage)], biases: &[f32]) -> Self {
        let (start, mut times) = (Instant::now(), vec![0.0; biases.len()]);
        for (estimator, stage) in stages {
            for (time, attributes) in times.iter_mut().zip(Sight::new(stage).at_each(biases)) {
                *time += estimator.predict(&attributes);
            }
        }
        Self(times, start.elapsed())
    }
}
