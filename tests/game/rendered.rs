//! Through Bevy's real renderer. These need a Vulkan driver that draws strips rightly.

use bevy::mesh::PrimitiveTopology;
use bevy::pbr::{ExtendedMaterial, MaterialExtension};
use bevy::prelude::*;
use bevy::render::render_resource::AsBindGroup;
use bevy_polybake::bake::Settings;
use bevy_polybake::format::Document;
use bevy_polybake::prelude::*;
use bevy_polybake::strip::Topology;

use crate::harness::{Game, Parts, nmse};
use crate::support::shapes::{Shape, single, sphere};
use crate::support::{Scratch, arm, edited, grey, morphing, pebble, plain, red};

#[test]
#[ignore = "needs a Vulkan driver"]
fn levels_change_as_the_camera_backs_away_and_the_picture_stays_close() {
    let scratch = Scratch::new();
    scratch.write("in/barrel.glb", include_bytes!("../../assets/barrel.glb"));
    let mut games = [Parts::rendered(), Parts { without_plugin: true, ..Parts::rendered() }]
        .map(|parts| Game::new(&scratch.path("in"), parts));
    games.iter_mut().for_each(|game| _ = game.spawn("barrel.glb"));
    let [game, stock] = &mut games;
    let chain = game.wait_for_chain();
    let primitive = game.primitive().unwrap();
    let source = game.world().get::<Mesh3d>(primitive).unwrap().clone();

    let mut drew_a_strip = false;
    for (index, level) in chain
        .levels
        .iter()
        .enumerate()
        .filter(|(_, level)| level.max_pixels <= 256 && level.draws[0].get_mesh().is_some())
    {
        let pixels = level.max_pixels as f32 * 0.9;
        for game in [&mut *game, &mut *stock] {
            game.frame(chain.bounds.center.into(), chain.bounds.radius, pixels);
        }
        game.run_until(|game| game.drawn().level() == index + 1);
        let error = nmse(&stock.still(), &game.still());
        // Bevy draws these textures without mipmaps, and there is no alpha in the sum: both add to it.
        assert!(0.0 < error && error < 4.0 * 1.024 / pixels, "NMSE {error} at {pixels} px");
        assert_eq!(game.world().get::<Mesh3d>(primitive), Some(&source));
        let drawn = game.drawn();
        drew_a_strip |= game.mesh(drawn.mesh().unwrap()).primitive_topology()
            == PrimitiveTopology::TriangleStrip;
    }
    assert!(drew_a_strip);
}

#[derive(Asset, AsBindGroup, Reflect, Clone, Default)]
struct Varnish {}

impl MaterialExtension for Varnish {}

type Custom = ExtendedMaterial<StandardMaterial, Varnish>;

/// Films a baked model from the source to its first level and back, and checks every frame against the source.
fn assert_switch_is_smooth(document: Document, prepare: impl FnOnce(&mut Game)) {
    let scratch = Scratch::new();
    scratch.save("in/a.glb", document);
    scratch.bake("a.glb", Settings { topology: Topology::Strips, ..default() });
    let more = |app: &mut App| _ = app.add_plugins(MaterialPlugin::<Custom>::default());
    let mut game = Game::new(&scratch.path("out"), Parts { more: Some(more), ..Parts::rendered() });
    game.world().resource_mut::<LodSettings>().enabled = false;
    game.spawn("a.glb");
    let chain = game.wait_for_chain();
    game.frame(chain.bounds.center.into(), chain.bounds.radius, 100.0);
    let at_rest = game.still();
    prepare(&mut game);
    let source = game.still();
    assert!(nmse(&source, &at_rest) > 0.1);

    for enabled in [true, false] {
        game.world().resource_mut::<LodSettings>().enabled = enabled;
        let mut film = Vec::new();
        game.run_until(|game| {
            film.extend(game.film(12));
            (game.drawn().level() > 0) == enabled
        });
        film.push(game.still());
        let errors: Vec<f32> = film.iter().map(|picture| nmse(&source, picture)).collect();
        assert!(
            errors.iter().all(|&error| error < 0.025)
                && (errors[errors.len() - 1] > 0.0) == enabled,
            "{errors:?}"
        );
    }
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn a_characters_levels_follow_its_animation() {
    assert_switch_is_smooth(arm(true), |game| {
        let (graph, bend) = AnimationGraph::from_clip(game.world().load_asset("a.glb#Animation0"));
        let graph = AnimationGraphHandle(game.add(graph));
        game.run_until(|game| !game.world().resource::<Assets<AnimationClip>>().is_empty());
        game.run_frames(10);
        let (entity, mut player) = game
            .world()
            .query::<(Entity, &mut AnimationPlayer)>()
            .single_mut(game.app.world_mut())
            .unwrap();
        player.play(bend).set_speed(0.0).seek_to(0.9);
        game.world().entity_mut(entity).insert(graph);
        game.run_frames(3);
    });
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn a_morph_does_not_glitch_on_a_switch() {
    let stretched = morphing(&pebble(4).smooth(), |point| point * Vec3::new(0.4, -0.4, 0.0));
    assert_switch_is_smooth(
        edited(plain(stretched), |json| json["meshes"][0]["weights"] = serde_json::json!([0.0])),
        |game| {
            game.world()
                .query::<&mut MorphWeights>()
                .single_mut(game.app.world_mut())
                .unwrap()
                .weights_mut()[0] = 1.0;
            game.run_frames(3);
        },
    );
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn a_primitive_that_a_level_drops_is_not_drawn() {
    let nut = single("nut", |_| {
        vec![(sphere(4).smooth(), grey()), (sphere(4).smooth().moved(|point| point * 0.995), red())]
    });
    assert_switch_is_smooth(nut, |game| {
        game.world()
            .query::<&mut DirectionalLight>()
            .single_mut(game.app.world_mut())
            .unwrap()
            .illuminance = 800.0;
        game.run_frames(3);
    });
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn a_custom_material_does_not_blink_at_its_first_strip() {
    assert_switch_is_smooth(plain(pebble(4).smooth()), |game| {
        let paint = game.add(Custom { base: Color::srgb(0.9, 0.2, 0.1).into(), ..default() });
        let entity = game.primitive().unwrap();
        let mut entity = game.world().entity_mut(entity);
        entity
            .remove::<MeshMaterial3d<StandardMaterial>>()
            .insert((MeshMaterial3d(paint), LodControl::AnyMaterial));
        game.run_frames(3);
    });
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn a_shadow_does_not_blink_at_its_first_strip() {
    assert_switch_is_smooth(plain(pebble(4).smooth()), |game| {
        let sun = DirectionalLight { illuminance: 3000.0, shadow_maps_enabled: true, ..default() };
        let (mut light, mut place) = game
            .world()
            .query::<(&mut DirectionalLight, &mut Transform)>()
            .single_mut(game.app.world_mut())
            .unwrap();
        (*light, *place) =
            (sun, Transform::from_xyz(1.0, 0.0, 1.0).looking_at(Vec3::ZERO, Vec3::Y));
        // The wall is hardly larger than the shadow on it.
        let wall = game.add(Mesh::from(Rectangle::new(3.4, 2.5)));
        let paint = game.add(StandardMaterial::default());
        game.world().spawn((
            Mesh3d(wall),
            MeshMaterial3d(paint),
            Transform::from_xyz(-2.0, 0.0, -2.0),
        ));
        let entity = game.primitive().unwrap();
        game.world().entity_mut(entity).insert(LodControl::Force(1));
        game.run_frames(3);
    });
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn a_material_that_the_game_has_drawn_before_shows_at_once_on_a_strip() {
    let scratch = Scratch::new();
    scratch.save("in/a.glb", plain(pebble(4).smooth()));
    scratch.bake("a.glb", Settings { topology: Topology::Strips, ..default() });
    let mut game = Game::new(&scratch.path("out"), Parts::rendered());
    let root = game.spawn("a.glb");
    game.frame(Vec3::ZERO, 1.2, 100.0);
    let entity = game.primitive().unwrap();
    let usual = game.world().get::<MeshMaterial3d<StandardMaterial>>(entity).unwrap().clone();
    let highlight =
        StandardMaterial { alpha_mode: AlphaMode::Blend, ..Color::srgb(1.0, 0.8, 0.0).into() };
    let highlight = MeshMaterial3d(game.add(highlight));

    game.world().entity_mut(root).insert(LodControl::Off);
    game.world().entity_mut(entity).insert(highlight.clone());
    let expected = game.still();
    game.world().entity_mut(root).remove::<LodControl>();
    game.world().entity_mut(entity).insert(usual);
    game.run_until(|game| game.drawn().level() > 0);
    game.world().entity_mut(entity).insert(highlight);
    let mut film = game.film(1);
    game.run_until(|game| {
        film.extend(game.film(6));
        game.drawn().level() > 0
    });
    assert!(film.iter().all(|picture| nmse(&expected, picture) < 0.025));
}
