//! A baked model from three sides in Bevy's renderer, with levels and without.

use std::path::Path;

use bevy::prelude::*;
use bevy_polybake::mesh::{ImageError, Stance};
use bevy_polybake::prelude::*;
use serde_json::Value;

use crate::harness::{Game, nmse_of};
use crate::support::Scratch;

pub const SIZES: [u32; 7] = [1024, 512, 256, 128, 64, 32, 16];
/// The yaw and the pitch of each side.
const TURNS: [(f32, f32); 3] = [(0.6, 0.3), (2.7, -0.2), (4.6, 0.8)];

pub struct Turntable<'a> {
    game: &'a mut Game,
    root: Entity,
    center: Vec3,
    radius: f32,
}

impl<'a> Turntable<'a> {
    /// Shows the model that a bake with this `report` has written into `scratch`, the game's assets.
    pub fn new(game: &'a mut Game, scratch: &Scratch, report: &Value) -> Self {
        let output = Path::new(report["files"][0]["output"].as_str().unwrap());
        let file = output.file_name().unwrap().to_str().unwrap();
        let sphere = scratch.open(file).model.scene(&[Stance::Rest]).sphere(0);
        let (center, radius, root) =
            (sphere.center.as_vec3(), sphere.radius as f32, game.spawn(file));
        game.world().insert_resource(ClearColor(Color::NONE));
        game.resize(UVec2::splat(64));
        game.frame(Vec3::ZERO, radius, 60.0);
        game.world().entity_mut(root).insert(Transform::from_translation(-center));
        game.still();
        Self { game, root, center, radius }
    }

    /// Returns the NMSE at a size of `pixels` as a share of the allowance, in pictures that are
    /// drawn `zoom` times as large and scaled down.
    pub fn share(&mut self, pixels: u32, zoom: u32) -> f32 {
        let side = pixels * 9 / 8;
        self.game.resize(UVec2::splat(side * zoom));
        self.game.frame(Vec3::ZERO, self.radius, (pixels * zoom) as f32);
        // This undoes the hysteresis, so that a level is drawn at its very limit.
        let bias = 0.91 / zoom as f32;
        let [source, level] = [false, true].map(|enabled| {
            self.game.world().insert_resource(LodSettings { enabled, bias, ..default() });
            TURNS.map(|turn| shrink(&self.picture(turn), side, zoom)).concat()
        });
        nmse_of::<4>(&source, &level) / ImageError::limits(0.001, pixels as f32).nmse
    }

    fn picture(&mut self, (yaw, pitch): (f32, f32)) -> Vec<u8> {
        let turn = Quat::from_euler(EulerRot::XYZ, pitch, yaw, 0.0);
        let place = Transform::from_translation(turn * -self.center).with_rotation(turn);
        self.game.world().entity_mut(self.root).insert(place);
        self.game.run_frames(1);
        self.game.run_until(|game| {
            !game.world().resource::<LodSettings>().enabled || game.has_settled()
        });
        self.game.film(1).remove(0)
    }
}

impl Drop for Turntable<'_> {
    fn drop(&mut self) {
        self.game.world().despawn(self.root);
    }
}

/// Returns a square picture of this `side` from one that is `zoom` times as large.
fn shrink(picture: &[u8], side: u32, zoom: u32) -> Vec<u8> {
    if zoom == 1 {
        return picture.into();
    }
    let large = image::RgbaImage::from_raw(side * zoom, side * zoom, picture.into()).unwrap();
    image::imageops::thumbnail(&large, side, side).into_raw()
}
