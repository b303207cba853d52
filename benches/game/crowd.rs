//! 400 copies of a model on a grid, with and without the plugin. The pictures go to `target/tmp`.

use std::time::Instant;

use bevy::prelude::*;
use bevy::render::render_resource::PollType;
use bevy::render::renderer::RenderDevice;
use bevy_polybake::bake::Settings;
use bevy_polybake::mesh::Stance;
use bevy_polybake::prelude::*;
use bevy_polybake::strip::Topology;

use crate::harness::{Game, Parts, nmse, nmse_of};
use crate::support::Scratch;
use crate::{Fallible, corpus, heading};

const SIDE: usize = 20;
const PICTURE: UVec2 = UVec2::new(1280, 720);

pub fn run() -> Fallible {
    let model = corpus::folder("bench/stanford-bunny.obj").unwrap_or("assets/asteroid.glb".into());
    let name = format!("a.{}", model.extension().unwrap().display());
    let scratch = Scratch::new();
    scratch.write(&format!("in/{name}"), std::fs::read(model)?);
    heading("levels | sizes | triangles | frame | times as fast | NMSE | without coverage");
    let mut plain: Option<(f64, Vec<u8>)> = None;
    for (label, topology) in
        [("none", None), ("strips", Some(Topology::Strips)), ("lists", Some(Topology::Lists))]
    {
        scratch.bake(&name, Settings { topology: topology.unwrap_or_default(), ..default() });
        let mut game = crowd(&scratch, topology.is_none());
        let seconds = frame_time(&mut game);
        let mut entities = game.world().query::<(&DrawnLevel, &ViewVisibility)>();
        let sizes: Vec<f32> = entities
            .iter(game.world())
            .filter(|own| own.1.get())
            .map(|own| own.0.pixels())
            .collect();
        let [nearest, farthest] =
            [f32::max, f32::min].map(|pick| sizes.iter().copied().reduce(pick));
        let sizes = nearest
            .zip(farthest)
            .map_or(String::new(), |(from, to)| format!("{from:.0} to {to:.0} px"));
        let store = game.world().resource::<bevy::diagnostic::DiagnosticsStore>();
        let triangles = store.get(&LodDiagnosticsPlugin::TRIANGLES_DRAWN).unwrap().value().unwrap();
        let stop = |game: &mut Game| _ = game.app.world_mut().despawn(game.camera);
        let picture = game.film_and(1, stop).remove(0);
        let file = format!("{}/crowd-{label}.png", env!("CARGO_TARGET_TMPDIR"));
        image::save_buffer(file, &picture, PICTURE.x, PICTURE.y, image::ColorType::Rgba8)?;
        let (slow, source) = plain.get_or_insert((seconds, picture.clone()));
        println!(
            "| {label} | {sizes} | {triangles} | {:.0} ms | {:.1} | {:.4} | {:.4} |",
            seconds * 1e3,
            *slow / seconds,
            nmse_of::<4>(source, &picture),
            nmse(source, &picture)
        );
    }
    Ok(())
}

/// Returns a game that looks along the grid's diagonal, and has drawn it.
fn crowd(scratch: &Scratch, without_plugin: bool) -> Game {
    let sphere = scratch.open("out/a.glb").model.scene(&[Stance::Rest]).sphere(0);
    let more = |app: &mut App| _ = app.add_plugins(LodDiagnosticsPlugin);
    let mut game = Game::new(
        &scratch.path("out"),
        Parts { without_plugin, more: Some(more), ..Parts::rendered() },
    );
    let (camera, scale) = (game.camera, sphere.radius.recip() as f32);
    let place = |index: usize| {
        let [across, along] = [index % SIDE, index / SIDE].map(|own| own as f32 * 1.7);
        let turn = Quat::from_rotation_y(index as f32);
        let center = Vec3::new(across - along, 0.0, -across - along)
            - turn * sphere.center.as_vec3() * scale;
        Transform { translation: center, rotation: turn, scale: Vec3::splat(scale) }
    };
    game.world()
        .entity_mut(camera)
        .insert(Transform::from_xyz(0.0, 2.0, 4.2).looking_at(Vec3::NEG_Z * 2.5, Vec3::Y));
    game.world().insert_resource(ClearColor(Color::NONE));
    // One copy gets the pipelines compiled in less time.
    let first = game.spawn("a.glb");
    game.world().entity_mut(first).insert(place(0));
    game.still();
    game.run_until(|game| without_plugin || game.has_settled());
    game.resize(PICTURE);
    let scene = game.world().get::<WorldAssetRoot>(first).unwrap().clone();
    game.world().spawn_batch((1..SIDE * SIDE).map(move |index| (scene.clone(), place(index))));
    game.run_frames(1);
    game.run_until(|game| without_plugin || game.has_settled());
    game
}

/// Returns the seconds from one finished frame to the next.
fn frame_time(game: &mut Game) -> f64 {
    let device = game.world().resource::<RenderDevice>().clone();
    let mut frame = || {
        game.app.update();
        device.poll(PollType::wait_indefinitely()).unwrap();
    };
    frame();
    let (start, mut frames) = (Instant::now(), 0.0);
    while frames < 2.0 || start.elapsed().as_secs() < 5 {
        frame();
        frames += 1.0;
    }
    start.elapsed().as_secs_f64() / frames
}
