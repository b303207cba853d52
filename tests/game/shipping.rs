//! Files that are baked ahead, by the command or by Bevy's asset processor.

use bevy::prelude::*;
use bevy_polybake::bake::Settings;

use crate::harness::{Game, Parts};
use crate::support::shapes::Shape;
use crate::support::{Scratch, arm, pebble, plain};

/// Loads a file without the plugin, and returns its meshes and whether each is bound to joints.
fn load_in_stock_bevy(folder: &std::path::Path, file: &str) -> Vec<bool> {
    let mut game = Game::new(folder, Parts { without_plugin: true, ..default() });
    let gltf: Handle<Gltf> = game.world().load_asset(file.to_owned());
    game.run_until(|game| {
        let state = game.world().resource::<AssetServer>().recursive_dependency_load_state(&gltf);
        assert!(!state.is_failed(), "{file}: {state:?}");
        state.is_loaded()
    });
    let world = game.app.world();
    let meshes = world.resource::<Assets<Gltf>>().get(&gltf).unwrap().meshes.iter();
    let first = meshes.map(|mesh| {
        &world.resource::<Assets<bevy::gltf::GltfMesh>>().get(mesh).unwrap().primitives[0].mesh
    });
    first.map(|mesh| game.mesh(mesh).contains_attribute(Mesh::ATTRIBUTE_JOINT_WEIGHT)).collect()
}

#[test]
fn stock_bevy_loads_a_baked_character_with_the_weights_of_its_levels() {
    let scratch = Scratch::new();
    scratch.save("in/a.glb", arm(true));
    scratch.bake("a.glb", Settings::default());
    let skinned = load_in_stock_bevy(&scratch.path("out"), "a.glb");
    assert!(skinned.len() > 2 && !skinned.contains(&false));
}

#[test]
#[ignore = "needs the corpus"]
fn stock_bevy_loads_every_baked_bench_model() {
    let scratch = Scratch::new();
    let report = scratch.bake_corpus("bench", &[]);
    assert_eq!(report["files"].as_array().unwrap().len(), 14);
    for file in report["files"].as_array().unwrap() {
        let path = std::path::Path::new(file["output"].as_str().unwrap());
        let meshes =
            load_in_stock_bevy(path.parent().unwrap(), path.file_name().unwrap().to_str().unwrap());
        assert!(meshes.len() > file["meshes"].as_array().unwrap().len(), "{}", path.display());
    }
}

#[test]
fn the_asset_processor_bakes_a_model_and_again_when_its_buffer_or_the_settings_are_saved() {
    let scratch = Scratch::new();
    let settings =
        |more: &str| scratch.write("in/polybake.ron", format!("(cache: (megabytes: 0), {more})"));
    settings("");
    scratch.save("in/a.gltf", plain(pebble(3).smooth()));
    let mut game =
        Game::new(&scratch.path("in"), Parts { processor: true, settings_file: true, ..default() });
    game.spawn("a.gltf");
    let first = game.chain().expect("it has levels from the start");

    scratch.bake("a.gltf", Settings::default());
    let mut shipped = Game::new(&scratch.path("out"), Parts::default());
    shipped.spawn("a.gltf");
    let expected = shipped.chain().unwrap();
    assert!(game.contents(&first) == shipped.contents(&expected));

    // A save by rename, as this is, starts the processor twice.
    scratch.save("larger/a.gltf", plain(pebble(3).moved(|point| point * 2.0).smooth()));
    scratch.write("in/a.gltf.bin", scratch.read("larger/a.gltf.bin"));
    game.run_until(|game| {
        game.chain().is_some_and(|own| own.bounds.radius == 2.0 * first.bounds.radius)
    });
    settings("proxy: 20");
    game.run_until(|game| game.chain().is_some_and(|own| own.proxy.is_some()));
    assert!(game.events().is_empty() && shipped.events().is_empty());
}

#[test]
fn the_asset_processor_passes_on_a_model_that_it_cannot_bake() {
    let scratch = Scratch::new();
    scratch.write("in/polybake.ron", "(tolerance: 7)");
    scratch.save("in/a.glb", plain(pebble(3).smooth()));
    let mut game =
        Game::new(&scratch.path("in"), Parts { processor: true, settings_file: true, ..default() });
    game.spawn("a.glb");
    assert!(game.source().is_some() && scratch.read("processed/a.glb") == scratch.read("in/a.glb"));
}
