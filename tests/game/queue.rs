//! The order of background bakes.

use bevy::prelude::*;
use bevy_polybake::prelude::*;

use crate::harness::Game;
use crate::support::shapes::Shape;
use crate::support::{Scratch, endless, pebble, plain};

#[test]
fn the_cached_wait_for_nothing_and_then_come_the_seen_and_the_short() {
    let scratch = Scratch::new();
    for (index, (name, detail)) in
        [("cached", 2), ("long", 4), ("short", 2), ("seen", 3)].into_iter().enumerate()
    {
        let shape = pebble(detail).moved(|point| point * (1.0 - index as f32 / 10.0));
        scratch.save(&format!("in/{name}.glb"), plain(shape.smooth()));
    }
    scratch.write("in/copy.glb", scratch.read("in/cached.glb"));
    scratch.save("in/endless.glb", endless());
    let mut game = Game::new(&scratch.path("in"), default());
    game.frame(Vec3::ZERO, 1.0, 200.0);
    let load = |game: &mut Game, name: &str| {
        let (started, path) =
            (BakeEvent::Started(format!("{name}.glb").into()), format!("{name}.glb"));
        let handle: Handle<Gltf> = game.world().load_asset(path);
        game.run_until(|game| game.events().contains(&started));
        handle
    };
    let _cached = load(&mut game, "cached");
    game.wait_for_bakes(1);
    let in_the_way = load(&mut game, "endless");
    let _others = ["long", "short", "seen"].map(|name| load(&mut game, name));
    game.spawn("seen.glb");
    game.run_frames(3);
    let _copy = load(&mut game, "copy");
    game.wait_for_bakes(2);
    drop(in_the_way);
    game.wait_for_bakes(5);

    let name = |event: &BakeEvent| {
        if let BakeEvent::Finished(path) = event { Some(path.to_string()) } else { None }
    };
    let order: Vec<String> = game.events().iter().filter_map(name).collect();
    assert_eq!(order, ["cached.glb", "copy.glb", "seen.glb", "short.glb", "long.glb"]);
}
