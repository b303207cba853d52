//! Which directions each pose is seen from.

use std::f32::consts::TAU;

use glam::{Quat, Vec2, Vec3};

use crate::mesh::{Scene, Stance};

const GOLDEN: f32 = 0.618_034;
/// How far a view along an axis is tilted off it, in radians, so that no face is exactly edge on.
const TILT: f32 = 0.04;

/// Where a picture is taken from, and how it is lit.
#[derive(Clone, Copy, Debug)]
pub struct View {
    /// Towards the eye.
    pub eye: Vec3,
    /// The angle of the lights around the line of sight.
    pub light_angle: f32,
    /// The angle between the key light and the line of sight.
    pub light_spread: f32,
}

/// Returns for each pose the first pose of its group, and its views.
pub fn views(source: &Scene, pixels: u32, seed: u64) -> Vec<(usize, Vec<View>)> {
    // Small pictures are cheap, and each says less about the directions beside it.
    let count: usize = match pixels {
        ..=128 => 42,
        129..=256 => 30,
        257..=1023 => 26,
        _ => 20,
    };
    let moves = |pose: &usize| {
        matches!(source.poses[*pose].stance, Stance::Playing { .. } | Stance::Bent(_))
    };
    // The pose that bends a skin most would be lost among milder ones, so it is a group of its own.
    let is_played = |pose: usize| matches!(source.poses[pose].stance, Stance::Playing { .. });
    let strained = (1..source.poses.len()).filter(moves).map(|pose| (pose, strain(source, pose)));
    let extreme = (strained.filter(|found| found.1 > 0.0))
        .max_by(|a, b| is_played(a.0).cmp(&is_played(b.0)).then(a.1.total_cmp(&b.1)))
        .map(|found| found.0);
    let moving: Vec<usize> =
        (1..source.poses.len()).filter(moves).filter(|&pose| Some(pose) != extreme).collect();
    let others = source.poses.len() - 1 - moving.len();
    let plan = |pose: usize| match moving.binary_search(&pose) {
        Ok(rank) => {
            let all = spread((count * 3 / 2 / moving.len()).max(1) * moving.len(), seed + 7919);
            (moving[0], all.skip(rank).step_by(moving.len()).collect())
        }
        Err(_) if pose == 0 => (0, all_around(count, seed)),
        Err(_) => (
            pose,
            spread((3 * count / others).clamp(4, count), seed + 7919 * pose as u64).collect(),
        ),
    };
    (0..source.poses.len()).map(plan).collect()
}

/// Returns how far consecutive joints are turned against each other in a pose.
fn strain(scene: &Scene, pose: usize) -> f64 {
    let pairs = scene.poses[pose]
        .placements
        .iter()
        .flat_map(|placement| placement.matrices.array_windows());
    pairs
        .map(|[a, b]| (a.matrix3 - b.matrix3).to_cols_array().map(f64::abs).iter().sum::<f64>())
        .sum()
}

/// Returns `count` views spread over the sphere, and six along the axes, where built things have
/// their gaps and bores, and where games often look from.
pub fn all_around(count: usize, seed: u64) -> Vec<View> {
    let axes = Vec3::AXES.into_iter().flat_map(|axis| [axis, -axis]);
    let tilted = spread(6, seed + 1)
        .zip(axes)
        .map(|(view, axis)| View { eye: (axis + view.eye * TILT).normalize(), ..view });
    spread(count, seed).chain(tilted).collect()
}

/// Returns the points of a Fibonacci spiral that `seed` has turned at random.
fn spread(count: usize, seed: u64) -> impl Iterator<Item = View> {
    let mut random = fastrand::Rng::with_seed(seed);
    let (turn, phase) =
        (Quat::from_array([(); 4].map(|()| random.f32() - 0.5)).normalize(), random.f32());
    (0..count).map(|index| index as f32).map(move |index| {
        let height = 1.0 - (2.0 * index + 1.0) / count as f32;
        let around =
            Vec2::from_angle(TAU * (index * GOLDEN).fract()) * (1.0 - height * height).sqrt();
        // The lights circle too, so that every tilt of a normal shows in some view.
        let light_angle = TAU * (index * (2f32.sqrt() - 1.0) + phase).fract();
        let light_spread = 0.35 + 0.85 * (index * (3f32.sqrt() - 1.0) + phase).fract();
        View { eye: turn * Vec3::new(around.x, height, around.y), light_angle, light_spread }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_direction_is_far_from_a_view() {
        for probe in spread(500, 1) {
            let nearest = spread(20, 0)
                .map(|view| view.eye.angle_between(probe.eye))
                .fold(f32::MAX, f32::min);
            assert!(nearest.to_degrees() < 36.0);
        }
    }
}
