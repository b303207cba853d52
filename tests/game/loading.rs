//! Where chains come from: background bakes, baked files, and saves.

use bevy::gltf::GltfLoaderSettings;
use bevy::gltf::convert_coordinates::GltfConvertCoordinates;
use bevy::prelude::*;
use bevy_polybake::bake::Settings;
use bevy_polybake::plugin::LodChain;
use bevy_polybake::prelude::*;

use crate::harness::{Game, Parts};
use crate::support::shapes::Shape;
use crate::support::{Scratch, arm, endless, morphing, pebble, plain};

#[test]
fn a_background_bake_gives_the_meshes_that_a_baked_file_does() {
    let lumpy = pebble(3).smooth().moved(|point| point + Vec3::X);
    for (document, converted) in
        [(arm(true), false), (plain(morphing(&lumpy, |point| point.zxy() * 0.1)), true)]
    {
        let scratch = Scratch::new();
        scratch.save("in/a.glb", document);
        scratch.bake("a.glb", Settings::default());
        let [live, baked] = ["in", "out"].map(|folder| {
            let mut game = Game::new(&scratch.path(folder), Parts::default());
            let convert = move |settings: &mut GltfLoaderSettings| {
                settings.convert_coordinates =
                    Some(GltfConvertCoordinates { rotate_meshes: converted, ..default() });
            };
            let scene = game
                .world()
                .resource::<AssetServer>()
                .load_builder()
                .with_settings(convert)
                .load("a.glb#Scene0");
            game.world().spawn(WorldAssetRoot(scene));
            let chain = game.wait_for_chain();
            (chain.bounds, game.contents(&chain), game.events().len())
        });
        assert!(live.0 == baked.0 && live.1 == baked.1);
        assert_eq!((live.0.center[0] < -0.5, live.2, baked.2), (converted, 2, 0));
    }
}

#[test]
fn a_proxy_is_the_same_triangle_list_from_either_bake_and_is_not_spawned() {
    let scratch = Scratch::new();
    scratch.save("in/a.glb", plain(pebble(3).smooth()));
    scratch.write("in/polybake.ron", "(proxy: 60)");
    scratch.bake("a.glb", Settings { proxy: 60, ..default() });
    let [live, baked] = ["in", "out"].map(|folder| {
        let mut game = Game::new(&scratch.path(folder), Parts::default());
        game.spawn("a.glb");
        let proxy = game.wait_for_chain().proxy.unwrap();
        assert_eq!(game.world().query::<&Mesh3d>().iter(game.world()).count(), 1);
        game.mesh(&proxy).clone()
    });
    assert_eq!(baked.primitive_topology(), bevy::mesh::PrimitiveTopology::TriangleList);
    assert_eq!((baked.count_vertices(), baked.triangles().unwrap().count()), (32, 60));
    assert!(live.triangles().unwrap().eq(baked.triangles().unwrap()));
}

#[test]
fn nothing_respawns_when_the_chain_arrives_and_another_label_costs_no_levels() {
    let scratch = Scratch::new();
    scratch.save("in/a.glb", arm(true));
    let mut game = Game::new(&scratch.path("in"), Parts::default());
    game.spawn("a.glb");
    let entity = game.primitive();
    assert!(!game.wait_for_chain().draft && game.primitive() == entity);

    // Bevy runs the whole loader again for it.
    let _clip: Handle<AnimationClip> = game.world().load_asset("a.glb#Animation0");
    game.run_until(|game| {
        assert!(game.chain().is_some_and(|chain| !chain.draft));
        game.events().len() == 4
    });
}

#[test]
fn frames_loads_and_drafts_go_on_during_a_bake_which_ends_when_its_model_is_dropped() {
    let scratch = Scratch::new();
    scratch.save("in/small.glb", plain(pebble(3).smooth()));
    scratch.save("in/other.glb", plain(pebble(1).smooth()));
    scratch.save("in/large.glb", endless());
    let mut game = Game::new(&scratch.path("in"), Parts::default());
    game.spawn("small.glb");
    game.wait_for_bakes(1);
    let large = game.spawn("large.glb");
    game.spawn("other.glb");
    scratch.save("in/small.glb", plain(pebble(4).smooth()));
    game.run_until(|game| {
        game.world().resource::<Assets<LodChain>>().iter().any(|own| own.1.draft)
    });
    assert!(!game.events().contains(&BakeEvent::Finished("large.glb".into())));

    game.world().despawn(large);
    game.wait_for_bakes(3);
    assert!(!game.events().contains(&BakeEvent::Finished("large.glb".into())));
}

#[test]
fn a_bake_that_fails_leaves_the_source_drawn() {
    let scratch = Scratch::new();
    let broken = plain(pebble(3).smooth());
    scratch.save("in/a.gltf", broken);
    let mut buffer = scratch.read("in/a.gltf.bin");
    buffer[..4].copy_from_slice(&f32::NAN.to_le_bytes());
    scratch.write("in/a.gltf.bin", buffer);
    let mut game = Game::new(&scratch.path("in"), Parts::default());
    game.spawn("a.gltf");
    game.run_until(|game| game.events().len() == 2);
    assert!(matches!(&game.events()[1], BakeEvent::Failed(_, why) if why.contains("not finite")));
    assert_eq!(game.drawn().mesh(), None);
}
