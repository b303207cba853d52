//! Times Bevy's renderers on generated scenes, and fits a [`CostProfile`] to that.

mod props;
mod scene;
mod studio;

use std::collections::BTreeMap;

use bevy::prelude::*;

use self::props::Props;
pub use self::scene::{Power, Prop, Set};
pub use self::studio::Studio;
use crate::workload::{Attributes, Calibration, CostProfile, Estimator, Renderer};

/// The milliseconds that pixels, and that triangles, take in the heaviest scenes by default.
pub const FRAME: f64 = 100.0;
/// How many scenes a calibration has by default.
pub const SCENES: usize = 240;
/// The fewest scenes that a fit is tried on.
pub const FEWEST_SCENES: usize = 8;
/// One scene in this many is timed again at the end, and one in this many tests a fit to the rest.
const SAMPLING: usize = 8;
/// The powers that are tried.
const LEAST: Power = Power { pixels: 160.0 * 90.0, triangles: 2000.0 };
const MOST: Power = Power { pixels: 3840.0 * 2160.0, triangles: 5e7 };

/// Why a machine could not be calibrated.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum CalibrationError {
    #[error("no graphics adapter was found; install a Vulkan, Metal or DirectX 12 driver")]
    NoAdapter,
    #[error("{0} scenes are too few to fit to; use at least {FEWEST_SCENES}")]
    TooFewScenes(usize),
}

impl Studio {
    /// Returns how many pixels, and how many triangles, each take about `milliseconds` to draw.
    pub fn power(&mut self, milliseconds: f64) -> Power {
        let world = self.app.world_mut();
        let material = MeshMaterial3d::<StandardMaterial>(world.add_asset(Color::WHITE));
        let ball = Mesh3d(world.add_asset(Sphere::new(1.0).mesh().uv(40, 26)));
        let root = world.spawn(DirectionalLight::default()).id();
        let mut balls = 0;
        let mut time = |pixels: f32, triangles: f32, distance: f32| {
            let more = (balls..(triangles / LEAST.triangles) as usize).inspect(|_| balls += 1);
            let more: Vec<_> =
                more.map(|_| (ball.clone(), material.clone(), ChildOf(root))).collect();
            self.app.world_mut().spawn_batch(more);
            let size = UVec2::splat(pixels.sqrt() as u32);
            self.look(Transform::from_xyz(0.0, 0.0, distance), size, Msaa::Off, Renderer::Forward);
            self.measure().1
        };
        let pixels =
            grow(LEAST.pixels, MOST.pixels, milliseconds, |own| time(own, LEAST.triangles, 1.5));
        let triangles =
            grow(LEAST.triangles, MOST.triangles, milliseconds, |own| time(LEAST.pixels, own, 4.0));
        self.app.world_mut().despawn(root);
        Power { pixels, triangles }
    }

    /// Times so many `scenes` with each of `renderers`. `progress` is told the share that is done.
    pub fn calibrate(
        &mut self,
        power: Power,
        scenes: usize,
        renderers: &[Renderer],
        mut progress: impl FnMut(f32),
    ) -> Result<CostProfile, CalibrationError> {
        let too_few = || CalibrationError::TooFewScenes(scenes);
        if scenes < FEWEST_SCENES {
            return Err(too_few());
        }
        let props = Props::new(self.app.world_mut());
        let seeds: Vec<usize> = (0..scenes).chain((0..scenes).step_by(SAMPLING)).collect();
        let mut examples: BTreeMap<Renderer, Vec<_>> =
            renderers.iter().map(|&own| (own, Vec::new())).collect();
        for (done, &seed) in seeds.iter().enumerate() {
            let set = Set::new(self, seed as u64, power, |world, random, triangles| {
                props.make(world, random, triangles)
            });
            examples.iter_mut().for_each(|(&renderer, all)| all.push(set.measure(self, renderer)));
            set.strike(self);
            progress((done + 1) as f32 / seeds.len() as f32);
        }
        let fit = |(renderer, all): (Renderer, Vec<_>)| {
            Some((renderer, fit(&all[..scenes], &all[scenes..])?))
        };
        let renderers = examples.into_iter().map(fit).collect::<Option<_>>().ok_or_else(too_few)?;
        Ok(CostProfile::new(self.adapter(), renderers))
    }
}

/// Returns the amount from `least` to `most` whose `time` is about `goal`.
fn grow(least: f32, most: f32, goal: f64, mut time: impl FnMut(f32) -> f64) -> f32 {
    let mut amount = least;
    loop {
        let short = (goal / time(amount)) as f32;
        if short < 1.5 || amount >= most {
            return (amount * short).clamp(least, most);
        }
        amount = (amount * short.min(4.0)).min(most);
    }
}

/// Fits to `examples`, of which some were timed `again`.
fn fit(examples: &[(Attributes, f64)], again: &[(Attributes, f64)]) -> Option<Calibration> {
    let mean_miss = |pairs: Vec<(f64, f64)>| {
        pairs.iter().map(|(found, time)| (found / time - 1.0).abs()).sum::<f64>()
            / pairs.len() as f64
    };
    let others = examples.iter().enumerate().filter(|own| own.0 % SAMPLING != 0);
    let trial = Estimator::fit(&others.map(|own| *own.1).collect::<Vec<_>>())?;
    let sample = || examples.iter().step_by(SAMPLING);
    Some(Calibration {
        error: mean_miss(sample().map(|(own, time)| (trial.predict(own), *time)).collect()),
        noise: mean_miss(sample().zip(again).map(|(first, second)| (second.1, first.1)).collect()),
        estimator: Estimator::fit(examples)?,
    })
}
