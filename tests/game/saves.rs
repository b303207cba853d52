//! Hot reload. The games here hold only `#Scene0`, as most do.

use std::fs;
use std::io::Write;

use bevy::gltf::GltfLoaderSettings;
use bevy::gltf::convert_coordinates::GltfConvertCoordinates;
use bevy::prelude::*;
use bevy_polybake::format::Document;
use bevy_polybake::prelude::*;
use serde_json::json;

use crate::harness::{Game, Parts};
use crate::log::errors_about;
use crate::support::shapes::{Shape, png};
use crate::support::{Scratch, endless, grey, pebble, plain, scene};

/// A rock whose buffer has the same layout for any `x`, where its centre is.
fn rock(x: f32) -> Document {
    plain(pebble(3).smooth().moved(|point| point + Vec3::X * x))
}

/// Starts a game that has baked the one model in `scratch`.
fn play(scratch: &Scratch, file: &str) -> Game {
    let mut game = Game::new(&scratch.path("in"), Parts::default());
    game.spawn(file);
    game.wait_for_bakes(1);
    game.run_frames(5);
    game
}

/// Returns about where the source's vertices are along X.
fn source_x(game: &mut Game) -> f32 {
    let points =
        game.source().unwrap().attribute(Mesh::ATTRIBUTE_POSITION).unwrap().as_float3().unwrap();
    (points.iter().map(|point| point[0]).sum::<f32>() / points.len() as f32).round()
}

/// Runs until the checked chain is at `x`, and checks that no frame pairs a source with another's levels.
/// Returns whether a draft came first.
fn follow_to(game: &mut Game, x: f32) -> bool {
    let mut had_draft = false;
    game.run_until(|game| {
        let Some(chain) = game.chain() else { return false };
        assert_eq!(chain.bounds.center[0].round(), source_x(game));
        had_draft |= chain.draft;
        !chain.draft && source_x(game) == x
    });
    had_draft
}

fn faults(game: &Game) -> Vec<&str> {
    let faults = game.events().iter().filter_map(|event| match event {
        BakeEvent::Failed(_, fault) => Some(fault.as_str()),
        _ => None,
    });
    faults.collect()
}

/// Lets the watchers' events come and go.
fn linger(game: &mut Game) {
    let start = std::time::Instant::now();
    game.run_until(|_| start.elapsed().as_millis() > 900);
}

#[test]
fn a_save_shows_its_source_then_a_draft_and_then_the_checked_chain() {
    let scratch = Scratch::new();
    scratch.save("in/a.glb", rock(0.0));
    let mut game = play(&scratch, "a.glb");
    scratch.save("in/a.glb", plain(pebble(5).smooth().moved(|point| point + Vec3::X)));
    game.run_until(|game| source_x(game) == 1.0);
    // Bevy's watcher often reports one save twice.
    game.world().resource::<AssetServer>().reload("a.glb");
    assert!(game.chain().is_none() && follow_to(&mut game, 1.0));
    game.frame(Vec3::X, 1.2, 20.0);
    game.run_until(|game| game.drawn().level() > 0);
    assert_eq!(
        game.events()[2..],
        [BakeEvent::Started, BakeEvent::Finished].map(|own| own("a.glb".into()))
    );
}

#[test]
fn a_buffer_is_followed_and_the_loaders_settings_outlast_it() {
    let scratch = Scratch::new();
    scratch.save("in/a.gltf", rock(1.0));
    let mut game = Game::new(&scratch.path("in"), Parts::default());
    let convert = |settings: &mut GltfLoaderSettings| {
        settings.convert_coordinates =
            Some(GltfConvertCoordinates { rotate_meshes: true, ..default() });
    };
    let scene = game
        .world()
        .resource::<AssetServer>()
        .load_builder()
        .with_settings(convert)
        .load("a.gltf#Scene0");
    game.world().spawn(WorldAssetRoot(scene));
    follow_to(&mut game, -1.0);
    linger(&mut game);

    scratch.save("next/a.gltf", rock(2.0));
    scratch.write("in/a.gltf.bin", scratch.read("next/a.gltf.bin"));
    follow_to(&mut game, -2.0);
    scratch.save("in/a.gltf", rock(3.0));
    follow_to(&mut game, -3.0);

    // On a busy machine, Bevy's watcher can come late and load the same save again.
    game.world().resource::<AssetServer>().reload("a.gltf");
    linger(&mut game);
    follow_to(&mut game, -3.0);
}

#[test]
fn a_file_that_is_renamed_into_place_is_followed() {
    let scratch = Scratch::new();
    scratch.save("in/a.glb", rock(0.0));
    scratch.save("in/a.glb.new", rock(1.0));
    let mut game = play(&scratch, "a.glb");
    fs::rename(scratch.path("in/a.glb.new"), scratch.path("in/a.glb")).unwrap();
    follow_to(&mut game, 1.0);
}

#[test]
fn a_slow_writer_never_shows_half_a_model() {
    let scratch = Scratch::new();
    scratch.save("in/a.gltf", rock(0.0));
    scratch.save("next/a.gltf", rock(1.0));
    let mut game = play(&scratch, "a.gltf");
    let (buffer, before) = (scratch.read("next/a.gltf.bin"), game.source().unwrap().clone());
    // All vertices, and not all indices: Bevy's own loader makes a mesh of that.
    let (most, rest) = buffer.split_at(buffer.len() - 100);
    let mut file = fs::File::create(scratch.path("in/a.gltf.bin")).unwrap();
    file.write_all(most).unwrap();
    game.run_until(|game| {
        faults(game).iter().any(|fault| fault.contains(&format!("has {} bytes", most.len())))
    });
    assert!(*game.source().unwrap() == before && game.chain().is_some());
    file.write_all(rest).unwrap();
    drop(file);
    follow_to(&mut game, 1.0);
}

#[test]
fn a_newer_save_cancels_the_bake_and_a_burst_ends_at_its_last() {
    let scratch = Scratch::new();
    scratch.save("in/a.glb", rock(0.0));
    let mut game = play(&scratch, "a.glb");
    scratch.save("in/a.glb", endless());
    game.run_until(|game| game.chain().is_some_and(|chain| chain.draft));
    for x in 1..=8 {
        scratch.save("in/a.glb", rock(x as f32));
        game.run_frames(2);
    }
    game.run_until(|game| game.source().is_some() && source_x(game) == 8.0);
    follow_to(&mut game, 8.0);
    // Each mesh that is baked to the end leaves an entry.
    assert!(fs::read_dir(scratch.path("cache")).unwrap().count() < 12);
    assert!(faults(&game).is_empty());
}

#[test]
fn only_a_mesh_that_has_changed_loses_its_levels_and_is_baked_again() {
    let pair = |subdivisions| {
        scene([
            (pebble(3).smooth(), grey(), json!({ "name": "same" })),
            (
                pebble(subdivisions).smooth(),
                grey(),
                json!({ "name": "other", "translation": [9, 0, 0] }),
            ),
        ])
    };
    let scratch = Scratch::new();
    scratch.save("in/a.glb", pair(2));
    let mut game = play(&scratch, "a.glb");
    let entries = || fs::read_dir(scratch.path("cache")).unwrap().count();
    let (before, mut had_draft) = (entries(), false);
    scratch.save("in/a.glb", pair(4));
    game.run_until(|game| {
        let [same, other] =
            ["same", "other"].map(|name| game.named(name).and_then(|own| game.chain_of(own)));
        assert!(same.is_some_and(|chain| !chain.draft));
        had_draft |= other.is_some_and(|chain| chain.draft);
        game.events().len() == 4
    });
    // One for the other mesh, one for the check of both together, and one for their merged levels.
    assert_eq!((had_draft, entries()), (true, before + 3));
}

#[test]
fn a_broken_save_keeps_the_model_logs_one_error_and_is_got_over() {
    let scratch = Scratch::new();
    scratch.save("in/cut.glb", rock(0.0));
    assert!(errors_about("cut.glb").is_empty());
    let mut game = play(&scratch, "cut.glb");
    let entity = game.primitive();
    scratch.write("in/cut.glb", &scratch.read("in/cut.glb")[..2000]);
    game.run_until(|game| !faults(game).is_empty());
    linger(&mut game);
    assert!(game.primitive() == entity && game.chain().is_some());
    assert_eq!(
        (faults(&game).len(), errors_about("cut.glb").len()),
        (1, 1),
        "{:?}",
        errors_about("cut.glb")
    );
    scratch.save("in/cut.glb", rock(1.0));
    follow_to(&mut game, 1.0);
}

#[test]
fn a_model_whose_buffer_was_missing_loads_when_that_turns_up() {
    let scratch = Scratch::new();
    scratch.save("in/a.gltf", rock(1.0));
    fs::rename(scratch.path("in/a.gltf.bin"), scratch.path("aside")).unwrap();
    let mut game = Game::new(&scratch.path("in"), Parts::default());
    let scene: Handle<WorldAsset> = game.world().load_asset("a.gltf#Scene0");
    game.world().spawn(WorldAssetRoot(scene.clone()));
    game.run_until(|game| game.world().resource::<AssetServer>().load_state(&scene).is_failed());
    scratch.write("in/a.gltf.bin", scratch.read("aside"));
    follow_to(&mut game, 1.0);
}

#[test]
fn a_saved_texture_means_a_new_bake_and_no_respawn() {
    let mapped =
        pebble(4).smooth().having("TEXCOORD_0", |point| (point.xy() * 0.4 + 0.5).to_array());
    let scratch = Scratch::new();
    scratch.write("in/old paint.png", png(64, |_| Vec4::ONE));
    scratch.save("in/a.gltf", plain(mapped));
    let mut json: serde_json::Value = serde_json::from_slice(&scratch.read("in/a.gltf")).unwrap();
    (json["images"], json["textures"]) =
        (json!([{ "uri": "old%20paint.png" }]), json!([{ "source": 0 }]));
    json["materials"][0]["pbrMetallicRoughness"]["baseColorTexture"] = json!({ "index": 0 });
    scratch.write("in/a.gltf", json.to_string());
    let mut game = play(&scratch, "a.gltf");
    let (entity, before) = (game.primitive(), game.chain().map(|own| game.contents(&own)));

    scratch.write(
        "in/old paint.png",
        png(64, |uv| Vec3::splat((uv.x * 8.0).floor() % 2.0).extend(1.0)),
    );
    game.run_until(|game| {
        assert!(game.chain().is_some_and(|chain| !chain.draft));
        game.events().len() == 4
    });
    assert!(game.primitive() == entity && game.chain().map(|own| game.contents(&own)) != before);
}

#[test]
fn saved_settings_mean_a_new_bake_and_broken_ones_are_left_aside() {
    let scratch = Scratch::new();
    let settings =
        |more: &str| scratch.write("in/polybake.ron", format!("(cache: (megabytes: 0), {more})"));
    settings("");
    scratch.save("in/a.glb", rock(0.0));
    assert!(errors_about("proxi").is_empty());
    let mut game = Game::new(&scratch.path("in"), Parts { settings_file: true, ..default() });
    game.spawn("a.glb");
    assert!(game.wait_for_chain().proxy.is_none());
    settings("proxy: 20");
    game.run_until(|game| game.chain().unwrap().proxy.is_some());

    settings("proxi: 30");
    game.run_until(|game| !faults(game).is_empty());
    scratch.save("in/a.glb", rock(1.0));
    follow_to(&mut game, 1.0);
    assert!(game.chain().unwrap().proxy.is_some());
    assert_eq!((faults(&game).len(), errors_about("proxi").len()), (1, 1));
    settings("overrides: [(skip: true)]");
    game.run_until(|game| game.chain().is_none());
}
