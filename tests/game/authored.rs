//! Chains of nodes named `_LOD0`, `_LOD1` and so on.

use bevy::camera::visibility::VisibilityRange;
use bevy::prelude::*;
use bevy_polybake::prelude::*;
use serde_json::json;

use crate::harness::{Game, Parts, nmse};
use crate::support::shapes::Shape;
use crate::support::{Scratch, grey, pebble, scene};

const NAMES: [&str; 3] = ["rock_LOD0", "rock_LOD1", "rock_LOD2"];

/// Saves a chain whose levels are `apart` from each other, and bakes it.
fn rocks(apart: usize) -> Scratch {
    let rock = |level: usize| {
        let node = json!({ "name": NAMES[level], "translation": [level * apart, 0, 0] });
        (pebble(4 - level as u32).smooth(), grey(), node)
    };
    let scratch = Scratch::new();
    scratch.save("in/a.glb", scene([0, 1, 2].map(rock)));
    scratch.bake("a.glb", default());
    scratch
}

/// Returns the levels that are drawn at a size.
fn shown_at(game: &mut Game, pixels: f32) -> Vec<usize> {
    game.frame(Vec3::ZERO, 1.2, pixels);
    game.run_frames(2);
    let is_shown = |level: &usize| {
        let entity = game.named(NAMES[*level]);
        entity.is_some_and(|own| !game.world().get::<DrawnLevel>(own).unwrap().is_hidden())
    };
    (0..3).filter(is_shown).collect()
}

#[test]
fn one_level_is_drawn_at_a_time_from_either_bake() {
    let scratch = rocks(0);
    let [live, baked] = [("in", 1), ("out", 0)].map(|(folder, bakes)| {
        let mut game = Game::new(&scratch.path(folder), Parts::default());
        game.spawn("a.glb");
        game.wait_for_bakes(bakes);
        let mut at = |step| shown_at(&mut game, 4000.0 * 0.8f32.powi(step));
        (0..30).map(&mut at).collect::<Vec<_>>()
    });
    assert_eq!(live, baked);
    let mut levels = baked;
    levels.dedup();
    assert_eq!(levels, [[0], [1], [2]]);
}

#[test]
fn a_game_that_switches_them_itself_is_left_to_it() {
    let scratch = rocks(0);
    let mut game = Game::new(&scratch.path("out"), Parts::default());
    let root = game.spawn("a.glb");
    let second = game.named(NAMES[1]).unwrap();
    game.world().entity_mut(root).insert(LodControl::Force(1));
    assert_eq!(shown_at(&mut game, 5.0), [1]);
    game.world().entity_mut(root).insert(LodControl::Off);
    assert_eq!(shown_at(&mut game, 5.0), [0, 1, 2]);
    game.world().entity_mut(root).remove::<LodControl>();
    game.world().entity_mut(second).insert(Visibility::Hidden);
    assert_eq!(shown_at(&mut game, 5.0), [0, 1, 2]);
    game.world()
        .entity_mut(second)
        .insert((Visibility::Inherited, VisibilityRange::abrupt(0.0, 9.0)));
    assert_eq!(shown_at(&mut game, 5.0), [0, 1, 2]);
    game.world().entity_mut(second).remove::<VisibilityRange>();
    assert_eq!(shown_at(&mut game, 5.0), [2]);
    game.world().despawn(second);
    assert_eq!(shown_at(&mut game, 5.0), [0, 2]);
}

#[test]
fn levels_that_stand_side_by_side_all_stay() {
    let scratch = rocks(3);
    let mut game = Game::new(&scratch.path("out"), Parts::default());
    game.spawn("a.glb");
    assert_eq!([3.0, 3000.0].map(|pixels| shown_at(&mut game, pixels)), [[0, 1, 2]; 2]);
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn the_picture_is_that_of_one_level_alone() {
    let scratch = rocks(0);
    let mut games = [false, true].map(|without_plugin| {
        let mut game =
            Game::new(&scratch.path("out"), Parts { without_plugin, ..Parts::rendered() });
        let root = game.spawn("a.glb");
        game.frame(Vec3::ZERO, 1.2, 200.0);
        (game, root)
    });
    let [(game, root), (stock, _)] = &mut games;
    game.still();
    for level in [2, 0, 1] {
        for (index, name) in NAMES.iter().enumerate() {
            let (entity, shown) = (stock.named(name).unwrap(), index == level);
            stock.world().entity_mut(entity).insert(if shown {
                Visibility::Visible
            } else {
                Visibility::Hidden
            });
        }
        game.world().entity_mut(*root).insert(LodControl::Force(level));
        let expected = stock.still();
        assert!(game.film(3).iter().all(|picture| nmse(&expected, picture) == 0.0));
    }
}
