//! The time from saving a model of 100,000 triangles until it shows, and until its levels do,
//! with an idle queue and with a long one.

use std::f32::consts::TAU;
use std::time::{Duration, Instant};

use bevy::prelude::*;
use bevy_polybake::format::Document;
use bevy_polybake::mesh::Geometry;

use crate::harness::{Game, Parts};
use crate::measure::quantile;
use crate::support::shapes::{Shape, around_y, noise};
use crate::support::{Scratch, pebble, plain};
use crate::{Fallible, heading};

const SAVES: u32 = 5;
const FRAME: Duration = Duration::from_micros(16_667);

/// A rough ring. Each `version` has another number of vertices.
fn ring(version: u32) -> Document {
    let shape = Geometry::grid(400 + version, 125, |uv| {
        let (up, out) = (uv.y.fract() * TAU).sin_cos();
        let point = around_y(uv.x, 1.0 + 0.35 * out, 0.35 * up);
        point * (1.0 + 0.08 * noise(point * 3.0 + version as f32))
    });
    plain(shape.smooth())
}

/// Runs at up to 60 frames a second until `done`, and returns the longest frame in seconds.
fn play(game: &mut Game, mut done: impl FnMut(&mut Game) -> bool) -> f64 {
    let mut longest = Duration::ZERO;
    while !done(game) {
        let start = Instant::now();
        game.app.update();
        longest = longest.max(start.elapsed());
        std::thread::sleep(FRAME.saturating_sub(start.elapsed()));
    }
    longest.as_secs_f64()
}

/// Loads so many other models, each of which takes seconds to bake.
fn queue(game: &mut Game, scratch: &Scratch, count: usize) -> Vec<Handle<Gltf>> {
    let load = |index: usize| {
        let shape =
            pebble(4).moved(|point| point * (1.0 + 0.1 * noise(point * 2.0 + index as f32)));
        scratch.save(&format!("in/{index}.glb"), plain(shape.smooth()));
        game.world().load_asset(format!("{index}.glb"))
    };
    let others: Vec<Handle<Gltf>> = (0..count).map(load).collect();
    let assets = game.world().resource::<AssetServer>().clone();
    play(game, |_| others.iter().all(|own| assets.is_loaded(own)));
    others
}

pub fn run() -> Fallible {
    heading(
        "renderer | plugin | queued | source shown | draft drawn | checked chain there | longest frame",
    );
    let cases = [false, true].map(|own| [(own, true, 0), (own, false, 0), (own, false, 200)]);
    for &(renderer, without_plugin, queued) in cases.as_flattened() {
        let scratch = Scratch::new();
        scratch.save("in/a.glb", ring(0));
        let mut game =
            Game::new(&scratch.path("in"), Parts { renderer, without_plugin, ..default() });
        game.spawn("a.glb");
        game.frame(Vec3::ZERO, 1.4, 200.0);
        if renderer {
            game.still();
        }
        play(&mut game, |game| without_plugin || game.drawn().level() > 0);
        let _others = queue(&mut game, &scratch, queued);

        let mut meshes = game.world().query::<&Mesh3d>();
        let mut vertices = move |game: &mut Game| {
            meshes.iter(game.app.world()).next().map(|own| game.mesh(own).count_vertices())
        };
        let saves: Vec<[f64; 4]> = (1..=SAVES)
            .map(|version| {
                let before = vertices(&mut game);
                scratch.save("in/a.glb", ring(version));
                let (start, mut longest) = (Instant::now(), 0.0f64);
                let mut until = |done: &mut dyn FnMut(&mut Game) -> bool| {
                    longest = longest.max(play(&mut game, done));
                    start.elapsed().as_secs_f64()
                };
                let shown = until(&mut |game| vertices(game) != before);
                let drafted = until(&mut |game| without_plugin || game.drawn().level() > 0);
                let checked =
                    until(&mut |game| without_plugin || game.chain().is_some_and(|own| !own.draft));
                until(&mut |_| start.elapsed().as_secs_f64() > checked + 1.0);
                [shown, drafted, checked, longest]
            })
            .collect();
        let [shown, drafted, checked, longest] =
            std::array::from_fn(|at| quantile(saves.iter().map(|own| own[at]), 0.5));
        let renderer = if renderer { "Vulkan" } else { "none" };
        match without_plugin {
            true => println!("| {renderer} | no | | {shown:.2} s | | | {:.0} ms |", longest * 1e3),
            false => println!(
                "| {renderer} | yes | {queued} | {shown:.2} s | {drafted:.2} s | {checked:.1} s | {:.0} ms |",
                longest * 1e3
            ),
        }
    }
    Ok(())
}
