//! A game that turns on Bevy's mesh compression.

use bevy::gltf::GltfLoaderSettings;
use bevy::mesh::{MeshCompressionArgs, VertexAttributeValues};
use bevy::prelude::*;
use bevy_polybake::bake::Settings;
use bevy_polybake::format::Document;
use bevy_polybake::prelude::*;
use serde_json::json;

use crate::harness::{Game, Parts, nmse};
use crate::support::shapes::Shape;
use crate::support::{Scratch, arm, grey, pebble, plain, scene};

fn bake_fixture(document: Document) -> Scratch {
    let scratch = Scratch::new();
    scratch.save("in/a.glb", document);
    scratch.bake("a.glb", Settings::default());
    scratch
}

fn spawn_compressed(scratch: &Scratch, directory: &str, parts: Parts) -> Game {
    let mut game = Game::new(&scratch.path(directory), parts);
    let compress = |settings: &mut GltfLoaderSettings| {
        settings.mesh_compression = Some(MeshCompressionArgs::regular());
    };
    let assets = game.world().resource::<AssetServer>();
    let scene = assets.load_builder().with_settings(compress).load("a.glb#Scene0");
    game.world().spawn(WorldAssetRoot(scene));
    game
}

fn has_compressed_positions(mesh: &Mesh) -> bool {
    matches!(mesh.attribute(Mesh::ATTRIBUTE_POSITION), Some(VertexAttributeValues::Snorm16x4(_)))
}

#[test]
fn a_background_bake_of_compressed_meshes_equals_the_baked_file() {
    let colored = pebble(3).smooth().having("COLOR_0", |point| [point.x.abs().min(1.0), 0.5, 0.5]);
    for document in [arm(true), plain(colored), plain(pebble(3))] {
        let scratch = bake_fixture(document);
        let [background, baked] = ["in", "out"].map(|directory| {
            let mut game = spawn_compressed(&scratch, directory, Parts::default());
            let chain = game.wait_for_chain();
            game.contents(&chain)
        });
        assert!(background == baked);
        assert!(background.iter().all(|(_, mesh)| has_compressed_positions(mesh)));
    }
}

#[test]
fn an_authored_chain_of_compressed_meshes_switches() {
    let create_level = |level: u32| {
        (pebble(3 - level).smooth(), grey(), json!({ "name": format!("rock_LOD{level}") }))
    };
    let scratch = bake_fixture(scene([0, 1].map(create_level)));
    let mut game = spawn_compressed(&scratch, "out", Parts::default());
    game.frame(Vec3::ZERO, 1.2, 4.0);
    game.run_until(|game| game.named("rock_LOD0").is_some());
    game.run_frames(3);
    let is_replaced = ["rock_LOD0", "rock_LOD1"].map(|name| {
        let entity = game.named(name).unwrap();
        game.world().get::<DrawnLevel>(entity).unwrap().is_hidden()
    });
    assert_eq!(is_replaced, [true, false]);
}

#[test]
fn a_compressed_mesh_made_in_code_gets_compressed_levels_in_the_same_position() {
    let scratch = Scratch::new();
    scratch.write("in/polybake.ron", "");
    let mut game = Game::new(&scratch.path("in"), Parts::default());
    let sphere = Sphere::new(2.0).mesh().uv(32, 16).translated_by(Vec3::X * 5.0);
    let mesh = game.add(sphere.compressed_mesh(&MeshCompressionArgs::regular()).unwrap());
    game.world().spawn((Mesh3d(mesh), BakeLevels));
    let chain = game.wait_for_chain();
    assert!(Vec3::from(chain.bounds.center).abs_diff_eq(Vec3::X * 5.0, 0.05));
    for (_, level) in game.contents(&chain) {
        assert!(has_compressed_positions(&level));
        assert!((level.final_aabb.unwrap().max.x - 7.0).abs() < 0.5);
    }
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn compressed_levels_render_like_their_source() {
    let scratch = bake_fixture(
        Document::parse(
            include_bytes!("../../assets/barrel.glb"),
            "barrel.glb".as_ref(),
            &bevy_polybake::format::Folder(default()),
        )
        .unwrap(),
    );
    let mut game = spawn_compressed(&scratch, "in", Parts::rendered());
    game.world().resource_mut::<LodSettings>().enabled = false;
    let chain = game.wait_for_chain();
    game.frame(chain.bounds.center.into(), chain.bounds.radius, 110.0);
    let source = game.still();
    game.world().resource_mut::<LodSettings>().enabled = true;
    game.run_until(|game| game.drawn().level() > 0 && game.has_settled());
    let error = nmse(&source, &game.still());
    assert!(0.0 < error && error < 4.0 * 1.024 / 110.0, "NMSE {error}");
}
