//! A camera that circles the model.

use bevy::camera::primitives::Aabb;
use bevy::input::mouse::{AccumulatedMouseMotion, AccumulatedMouseScroll};
use bevy::prelude::*;

struct Orbit {
    /// Yaw and pitch.
    angles: Vec2,
    /// In radii of the model.
    distance: f32,
}

impl Default for Orbit {
    fn default() -> Self {
        Self { angles: Vec2::new(0.5, -0.3), distance: 2.5 }
    }
}

pub fn plugin(app: &mut App) {
    app.add_systems(Update, orbit);
}

fn orbit(
    mut orbit: Local<Orbit>,
    camera: Single<(&mut Transform, &mut Projection), With<Camera>>,
    parts: Query<(&Aabb, &GlobalTransform), Without<crate::paint::Overlay>>,
    (buttons, motion, wheel): (
        Res<ButtonInput<MouseButton>>,
        Res<AccumulatedMouseMotion>,
        Res<AccumulatedMouseScroll>,
    ),
) {
    if buttons.pressed(MouseButton::Left) {
        orbit.angles -= motion.delta * 0.006;
        orbit.angles.y = orbit.angles.y.clamp(-1.5, 1.5);
    }
    orbit.distance *= 0.85f32.powf(wheel.delta.y.clamp(-3.0, 3.0));

    let (mut low, mut high) = (Vec3A::INFINITY, Vec3A::NEG_INFINITY);
    for (bounds, place) in &parts {
        let center = place.affine().transform_point3a(bounds.center);
        let reach = place.affine().matrix3.abs() * bounds.half_extents;
        (low, high) = (low.min(center - reach), high.max(center + reach));
    }
    let (distance, (mut place, mut lens)) =
        (low.distance(high) / 2.0 * orbit.distance, camera.into_inner());
    if distance.is_normal() {
        place.rotation = Quat::from_euler(EulerRot::YXZ, orbit.angles.x, orbit.angles.y, 0.0);
        place.translation = Vec3::from(low.midpoint(high)) + place.back() * distance;
        *lens = PerspectiveProjection { near: distance * 0.01, far: distance * 100.0, ..default() }
            .into();
    }
}
