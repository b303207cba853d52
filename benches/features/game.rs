//! The waits of a game without a renderer.

use bevy::prelude::*;

use crate::harness::{Game, Parts};
use crate::measure::timed;
use crate::support::{Scratch, pebble, plain};

pub fn plain_load(scratch: &Scratch) -> f64 {
    let mut game = Game::new(&scratch.path("in"), Parts { without_plugin: true, ..default() });
    timed(|| game.spawn("a.glb")).1
}

pub fn load_baked(scratch: &Scratch) -> f64 {
    let mut game = Game::new(&scratch.path("baked"), default());
    timed(|| game.spawn("a.glb")).1
}

pub fn load_cached(scratch: &Scratch) -> f64 {
    until_baked(&mut Game::new(&scratch.path("in"), default()))
}

pub fn bake(scratch: &Scratch) -> f64 {
    let fresh = Scratch::new();
    fresh.write("in/a.glb", scratch.read("in/a.glb"));
    until_baked(&mut Game::new(&fresh.path("in"), default()))
}

/// From when the input shows, having been saved over another model, until it has levels.
pub fn draft(scratch: &Scratch) -> f64 {
    let fresh = Scratch::new();
    fresh.save("in/a.glb", plain(pebble(0)));
    let mut game = Game::new(&fresh.path("in"), default());
    until_baked(&mut game);
    let before = game.source().map(Mesh::count_vertices);
    fresh.write("in/a.glb", scratch.read("in/a.glb"));
    game.run_until(|game| game.source().is_some_and(|own| Some(own.count_vertices()) != before));
    timed(|| game.wait_for_chain()).1
}

fn until_baked(game: &mut Game) -> f64 {
    timed(|| (game.spawn("a.glb"), game.wait_for_bakes(1))).1
}
