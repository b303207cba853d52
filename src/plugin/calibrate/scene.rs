//! Random scenes: a picture, lights, and props on a floor or in a cloud.

use std::f32::consts::TAU;

use bevy::light::{CascadeShadowConfigBuilder, DirectionalLightShadowMap, PointLightShadowMap};
use bevy::prelude::*;
use fastrand::Rng;

use super::Studio;
use crate::workload::{Attributes, Renderer};

/// A scene has a piece for at most each this many of the triangles that it could have.
const TRIANGLES_A_PIECE: f32 = 80.0;
const MOST_PIECES: f32 = 20_000.0;
/// Several samples make small triangles dearer, up to eightfold, so such a scene has fewer.
const MULTISAMPLED_SHARE: f32 = 0.35;

/// How heavy scenes may be.
#[derive(Clone, Copy, Debug)]
pub struct Power {
    /// Of a picture.
    pub pixels: f32,
    /// Of all props together.
    pub triangles: f32,
}

/// Something to fill a scene with, about as large as the unit sphere.
pub struct Prop {
    /// Of one copy.
    pub triangles: usize,
    /// The draws of one copy.
    pub pieces: usize,
    /// Spawns a copy, and returns its root.
    pub spawn: Box<dyn Fn(&mut World) -> Entity>,
}

/// A scene in a [`Studio`].
pub struct Set {
    root: Entity,
    eye: Transform,
    size: UVec2,
    msaa: Msaa,
}

/// Returns a number whose logarithm is uniform.
pub(super) fn between(random: &mut Rng, low: f32, high: f32) -> f32 {
    low * (high / low).powf(random.f32())
}

/// Returns a point in the cube around the unit sphere.
pub(super) fn offset(random: &mut Rng) -> Vec3 {
    Vec3::from([(); 3].map(|()| random.f32() * 2.0 - 1.0))
}

impl Set {
    /// Spawns the scene that `seed` picks. `prop` is asked for a few, each of about so many triangles.
    pub fn new(
        studio: &mut Studio,
        seed: u64,
        power: Power,
        mut prop: impl FnMut(&mut World, &mut Rng, usize) -> Prop,
    ) -> Self {
        let (world, random) = (studio.app.world_mut(), &mut Rng::with_seed(seed));
        let (msaa, share) =
            if random.bool() { (Msaa::Sample4, MULTISAMPLED_SHARE) } else { (Msaa::Off, 1.0) };
        let triangles = power.triangles * share * between(random, 0.03, 1.0);
        let most_pieces = (power.triangles / TRIANGLES_A_PIECE).clamp(1.0, MOST_PIECES);
        let count = between(random, 1.0, most_pieces.min(triangles / 20.0).max(1.0));
        let kinds = random.usize(1..=4).min(count as usize);
        let props: Vec<Prop> =
            (0..kinds).map(|_| prop(world, random, (triangles / count) as usize)).collect();
        let mut left = Vec2::new(triangles, most_pieces);
        let fits = |prop: &&Prop| {
            let had_room = left.min_element() > 0.0;
            left -= Vec2::new(prop.triangles as f32, prop.pieces as f32);
            had_room
        };
        let copies: Vec<&Prop> = props.iter().cycle().take_while(fits).collect();

        let root = world.spawn((Transform::IDENTITY, Visibility::Visible)).id();
        let reach = scatter(world, random, &copies, root);
        let direction = Quat::from_rotation_y(random.f32() * TAU)
            * Vec3::new(0.0, between(random, 0.1, 1.2), 1.0);
        let eye = direction.normalize() * (1.0 + reach * between(random, 0.9, 4.0));
        light(world, random, reach, root);

        let (pixels, aspect) =
            (power.pixels * between(random, 0.08, 1.0), between(random, 1.0, 2.0));
        Self {
            root,
            eye: Transform::from_translation(eye).looking_at(offset(random) * reach * 0.2, Vec3::Y),
            size: Vec2::new(pixels * aspect, pixels / aspect).map(f32::sqrt).ceil().as_uvec2(),
            msaa,
        }
    }

    /// Looks at it with a new camera, and returns that.
    pub fn show(&self, studio: &mut Studio, renderer: Renderer) -> Entity {
        studio.look(self.eye, self.size, self.msaa, renderer)
    }

    /// Returns its attributes and its milliseconds.
    pub fn measure(&self, studio: &mut Studio, renderer: Renderer) -> (Attributes, f64) {
        self.show(studio, renderer);
        studio.measure()
    }

    /// Despawns it.
    pub fn strike(self, studio: &mut Studio) {
        studio.app.world_mut().despawn(self.root);
    }
}

/// Places `copies` around the origin, and returns about how far they reach.
fn scatter(world: &mut World, random: &mut Rng, copies: &[&Prop], root: Entity) -> f32 {
    let (count, spacing) = (copies.len() as f32, between(random, 0.7, 1.8));
    let is_flat = random.f32() < 0.6;
    let extent = match is_flat {
        true => Vec3::new(1.0, 0.0, 1.0) * (count.sqrt() - 1.0) * spacing,
        false => Vec3::splat(count.cbrt() - 1.0) * spacing,
    };
    for prop in copies {
        let tilt = if is_flat { Vec3::Y } else { Vec3::ONE };
        let place = Transform {
            translation: offset(random) * extent,
            rotation: Quat::from_scaled_axis(offset(random) * tilt * 3.0),
            scale: Vec3::splat(between(random, 0.6, 1.3)),
        };
        let copy = (prop.spawn)(world);
        world.spawn((place, Visibility::Inherited, ChildOf(root))).add_child(copy);
    }
    let reach = extent.x + 1.0;
    if is_flat && random.f32() < 0.6 {
        let mesh = world.add_asset(Mesh::from(Plane3d::new(
            Vec3::Y,
            Vec2::splat(reach * between(random, 1.0, 6.0)),
        )));
        let material =
            MeshMaterial3d::<StandardMaterial>(world.add_asset(Color::srgb(0.3, 0.4, 0.3)));
        world.spawn((Mesh3d(mesh), material, Transform::from_xyz(0.0, -1.0, 0.0), ChildOf(root)));
    }
    reach
}

fn light(world: &mut World, random: &mut Rng, reach: f32, root: Entity) {
    world.insert_resource(DirectionalLightShadowMap { size: 256 << random.u32(0..4) });
    world.insert_resource(PointLightShadowMap { size: 128 << random.u32(0..4) });
    let above = |random: &mut Rng| {
        let at = (offset(random) * Vec3::new(1.0, 0.2, 1.0) + Vec3::Y * 0.6) * reach + Vec3::Y;
        (Transform::from_translation(at).looking_at(Vec3::ZERO, Vec3::X), ChildOf(root))
    };
    for _ in 0..[0, 1, 1, 1, 1, 2, 3][random.usize(..7)] {
        let cascades = CascadeShadowConfigBuilder {
            num_cascades: random.usize(1..=4),
            first_cascade_far_bound: reach * 2.0,
            maximum_distance: reach * between(random, 5.0, 30.0),
            ..default()
        };
        let sun = DirectionalLight {
            shadow_maps_enabled: random.f32() < 0.3,
            illuminance: 2000.0,
            ..default()
        };
        world.spawn((sun, cascades.build(), above(random)));
    }
    let lamps = if random.bool() { between(random, 1.0, 16.0) as usize } else { 0 };
    for lamp in 0..lamps {
        let (range, shadow_maps_enabled) =
            (1.0 + reach * between(random, 0.8, 4.0), lamp < 2 && random.f32() < 0.2);
        let (intensity, mut entity) = (1e4 * reach * reach, world.spawn(above(random)));
        match random.f32() < 0.7 {
            true => {
                entity.insert(PointLight { range, intensity, shadow_maps_enabled, ..default() })
            }
            false => {
                entity.insert(SpotLight { range, intensity, shadow_maps_enabled, ..default() })
            }
        };
    }
}
