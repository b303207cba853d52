//! A flight over groves of corpus models: without a budget, under plain feedback, and under the plugin's.

use bevy::prelude::*;
use bevy_polybake::plugin::calibrate::{Power, Studio};
use bevy_polybake::prelude::*;
use bevy_polybake::workload::{CostProfile, Renderer};

use super::models::Model;
use crate::{heading, measure};

const FRAMES: usize = 300;
/// The controls take turns, since the machine changes its speed.
const LAPS: usize = 2;
const GAINS: [f64; 3] = [0.25, 0.5, 1.0];
const GROVES: usize = 6;
const LOWEST_BIAS: f32 = 0.125;
/// The share of the budget that feedback aims at, which is the plugin's.
const AIM: f64 = 0.95;

/// Each frame's milliseconds and bias.
type Log = Vec<(f64, f32)>;

pub fn run(studio: &mut Studio, power: Power, profile: CostProfile, models: &[Model]) {
    let camera = build(studio, power, models);
    let mut fly = |steer: &mut dyn FnMut(&mut World, f64)| fly(studio, camera, steer);
    let fixed = |bias| move |world: &mut World, _| world.resource_mut::<LodSettings>().bias = bias;
    let (coarsest, finest) = (fly(&mut fixed(LOWEST_BIAS)), fly(&mut fixed(1.0)));
    // Levels can hold it in all but the heaviest frames.
    let budget = 1.1 * quantile(&coarsest, 0.95);

    println!("The budget is {budget:.0} ms. Misses and turns are for {FRAMES} frames.");
    heading("control | within 10% | misses | slowest | median | mean bias | turns of the bias");
    report("none", &finest, budget);
    report("the lowest bias", &coarsest, budget);
    let profile = studio.app.world_mut().add_asset(profile);
    let plugin = FrameBudget { milliseconds: budget as f32, profile, lowest_bias: LOWEST_BIAS };
    let mut logs = [(); GAINS.len() + 1].map(|()| Log::new());
    for _ in 0..LAPS {
        for (log, gain) in logs.iter_mut().zip(GAINS) {
            log.extend(self::fly(studio, camera, &mut |world, took| {
                let bias = &mut world.resource_mut::<LodSettings>().bias;
                *bias = (*bias * (AIM * budget / took).powf(gain) as f32).clamp(LOWEST_BIAS, 1.0);
            }));
        }
        studio.app.insert_resource(LodSettings::default()).insert_resource(plugin.clone());
        logs[GAINS.len()].extend(self::fly(studio, camera, &mut |_, _| ()));
        studio.app.world_mut().remove_resource::<FrameBudget>();
    }
    for (log, gain) in logs.iter().zip(GAINS) {
        report(&format!("feedback, gain {gain}"), log, budget);
    }
    report("`FrameBudget`", &logs[GAINS.len()], budget);
}

/// Plants groves of different sizes along a ring, and returns the camera.
fn build(studio: &mut Studio, power: Power, models: &[Model]) -> Entity {
    let (world, mut random) = (studio.app.world_mut(), fastrand::Rng::with_seed(1));
    let models: Vec<&Model> = models.iter().filter(|own| own.pieces <= 8).collect();
    for grove in 0..GROVES {
        let center = Quat::from_rotation_y(grove as f32 / GROVES as f32 * std::f32::consts::TAU)
            * Vec3::X
            * 18.0;
        for _ in 0..power.triangles as usize / 6000 * (1 + grove % 3) {
            let offset = Vec3::new(random.f32() - 0.5, 0.0, random.f32() - 0.5) * 12.0;
            let place = Transform::from_translation(center + offset)
                .with_rotation(Quat::from_rotation_y(random.f32() * 6.0));
            world.spawn((
                place,
                Visibility::Visible,
                children![models[random.usize(..models.len())].bundle()],
            ));
        }
    }
    world.spawn((
        DirectionalLight::default(),
        Transform::from_xyz(1.0, 2.0, 1.0).looking_at(Vec3::ZERO, Vec3::Y),
    ));
    let size = (Vec2::new(16.0, 9.0) * (power.pixels / 2.0).sqrt() / 12.0).as_uvec2();
    studio.look(view(0), size, Msaa::Off, Renderer::Forward)
}

/// The camera goes round the ring once, rises and sinks, and looks from side to side.
fn view(frame: usize) -> Transform {
    let angle = frame as f32 / FRAMES as f32 * std::f32::consts::TAU;
    let turn = Quat::from_rotation_y(angle);
    let ahead =
        turn * Quat::from_rotation_y(0.5 + 0.9 * (5.0 * angle).sin()) * Vec3::new(0.0, -0.3, -1.0);
    Transform::from_translation(turn * Vec3::new(18.0, 3.2 + (3.0 * angle).sin(), 0.0))
        .looking_to(ahead, Vec3::Y)
}

/// `steer` is told each frame's milliseconds. A run-up of a tenth of the flight is not counted.
fn fly(studio: &mut Studio, camera: Entity, steer: &mut dyn FnMut(&mut World, f64)) -> Log {
    let mut frame = |frame: usize| {
        studio.app.world_mut().entity_mut(camera).insert(view(frame));
        let (took, world) = (studio.frame(), studio.app.world_mut());
        let bias = world.resource::<LodSettings>().bias * world.resource::<BudgetStatus>().bias();
        steer(world, took);
        (took, bias)
    };
    (FRAMES - FRAMES / 10..FRAMES).for_each(|index| _ = frame(index));
    (0..FRAMES).map(frame).collect()
}

fn quantile(log: &Log, share: f64) -> f64 {
    measure::quantile(log.iter().map(|frame| frame.0), share)
}

fn report(name: &str, log: &Log, budget: f64) {
    let misses = log.iter().filter(|frame| frame.0 > 1.1 * budget).count();
    let within = 100.0 - 100.0 * misses as f64 / log.len() as f64;
    let [slowest, median] = [1.0, 0.5].map(|share| quantile(log, share));
    let bias = (log.iter().map(|frame| frame.1.ln()).sum::<f32>() / log.len() as f32).exp();
    let moves: Vec<bool> =
        log.array_windows().filter(|[a, b]| a.1 != b.1).map(|[a, b]| b.1 > a.1).collect();
    let turns = moves.array_windows().filter(|[a, b]| a != b).count();
    let [misses, turns] = [misses, turns].map(|own| (own * FRAMES) as f32 / log.len() as f32);
    println!(
        "| {name} | {within:.1}% | {misses} | {slowest:.0} ms | {median:.0} ms | {bias:.2} | {turns} |"
    );
}
