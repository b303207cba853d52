//! What the plugin adds to a frame of the main world, with no renderer.

use bevy::app::SubApp;
use bevy::prelude::*;
use bevy::render::RenderApp;
use bevy_polybake::plugin::Lod;

use crate::harness::{Game, Parts};
use crate::measure::{quantile, timed};
use crate::support::shapes::Shape;
use crate::support::{Scratch, pebble, plain};
use crate::{Fallible, heading};

const FRAMES: usize = 300;

/// A render app that extracts nothing, for the plugin to swap handles around. It comes too late for
/// Bevy's own plugins to use it.
struct IdleRenderer;

impl Plugin for IdleRenderer {
    fn build(&self, _: &mut App) {}

    fn finish(&self, app: &mut App) {
        let mut renderer = SubApp::new();
        renderer.set_extract(|_, _| {});
        app.insert_sub_app(RenderApp, renderer);
    }
}

pub fn run() -> Fallible {
    heading("entities | moving | Bevy alone | with the plugin | added");
    let scratch = Scratch::new();
    scratch.save("in/a.glb", plain(pebble(5).smooth()));
    scratch.bake("a.glb", default());
    for (count, all_move) in [(10_000, false), (10_000, true), (100_000, false), (100_000, true)] {
        let [alone, with_plugin] = [true, false].map(|without_plugin| {
            let more = |app: &mut App| _ = app.add_plugins(IdleRenderer);
            let parts = Parts { without_plugin, more: Some(more), ..default() };
            measure_frame(Game::new(&scratch.path("out"), parts), count, all_move)
        });
        let moving = if all_move { "all" } else { "camera" };
        println!(
            "| {count} | {moving} | {alone:.2} ms | {with_plugin:.2} ms | {:.2} ms |",
            with_plugin - alone
        );
    }
    Ok(())
}

/// Returns the median milliseconds of a frame in which the camera flies over `count` entities.
fn measure_frame(mut game: Game, count: i32, all_move: bool) -> f64 {
    let root = game.spawn("a.glb");
    let mut sources =
        game.world().query::<(&Mesh3d, &MeshMaterial3d<StandardMaterial>, Option<&Lod>)>();
    let (mesh, material, lod) =
        sources.single(game.app.world()).expect("the model has one primitive");
    let (components, lod) = ((mesh.clone(), material.clone()), lod.cloned());
    let side = f32::sqrt(count as f32) as i32;
    for index in 0..count {
        let transform = Transform::from_xyz(
            (index % side - side / 2) as f32 * 3.0,
            -3.0,
            (index / side) as f32 * -3.0,
        );
        let mut entity = game.world().spawn((components.clone(), transform));
        lod.iter().for_each(|lod| _ = entity.insert(lod.clone()));
    }
    game.world().entity_mut(root).insert(Visibility::Hidden);
    game.resize(UVec2::new(1920, 1080));

    let mut movers = game.world().query_filtered::<&mut Transform, With<Mesh3d>>();
    let time_frame = |_| {
        let (camera, world) = (game.camera, game.world());
        world.get_mut::<Transform>(camera).expect("it has a transform").translation.z -= 0.3;
        movers
            .iter_mut(world)
            .take_while(|_| all_move)
            .for_each(|mut transform| transform.rotate_y(0.01));
        timed(|| game.app.update()).1 * 1e3
    };
    quantile((0..FRAMES).map(time_frame), 0.5)
}
