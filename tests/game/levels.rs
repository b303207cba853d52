//! Which level an entity draws.

use bevy::camera::visibility::RenderLayers;
use bevy::camera::{ScalingMode, Viewport};
use bevy::diagnostic::DiagnosticsStore;
use bevy::light::{CascadeShadowConfigBuilder, Cascades};
use bevy::mesh::skinning::SkinnedMesh;
use bevy::prelude::*;
use bevy_polybake::plugin::LodChain;
use bevy_polybake::prelude::*;

use crate::harness::{Game, Parts, SIZE};
use crate::support::shapes::Shape;
use crate::support::{Scratch, arm, edited, pebble, plain};

/// A game with one baked model, which is 20 px across.
struct Stage {
    game: Game,
    root: Entity,
    chain: LodChain,
    _folder: Scratch,
}

impl Stage {
    fn new() -> Self {
        Self::of(plain(pebble(3).smooth()))
    }

    fn of(document: bevy_polybake::format::Document) -> Self {
        let folder = Scratch::new();
        folder.save("in/a.glb", document);
        let mut game = Game::new(
            &folder.path("in"),
            Parts { more: Some(|app| _ = app.add_plugins(LodDiagnosticsPlugin)), ..default() },
        );
        let root = game.spawn("a.glb");
        let chain = game.wait_for_chain();
        game.frame(chain.bounds.center.into(), chain.bounds.radius, 20.0);
        Self { game, root, chain, _folder: folder }
    }

    fn drawn(&mut self) -> DrawnLevel {
        self.game.run_frames(2);
        self.game.drawn()
    }

    fn assert_size(&mut self, pixels: f32) {
        let found = self.drawn().pixels();
        assert!((found / pixels - 1.0).abs() < 0.03, "{found} px for {pixels}");
    }

    fn insert(&mut self, entity: Entity, bundle: impl Bundle) {
        self.game.world().entity_mut(entity).insert(bundle);
    }
}

#[test]
fn each_level_is_drawn_up_to_its_size_and_no_further() {
    let mut stage = Stage::new();
    let LodChain { bounds, levels, .. } = stage.chain.clone();
    for (index, level) in levels.iter().enumerate() {
        for (share, expected) in [(0.9, index + 1), (0.99, index + 1), (1.01, index)] {
            stage.game.frame(bounds.center.into(), bounds.radius, level.max_pixels as f32 * share);
            assert_eq!(stage.drawn().level(), expected);
        }
    }
}

#[test]
fn size_follows_scale_zoom_and_the_nearest_camera() {
    let mut stage = Stage::new();
    stage.assert_size(20.0);
    stage.insert(stage.root, Transform::from_scale(Vec3::new(1.0, 3.0, 0.5)));
    stage.assert_size(60.0);

    let height = 6.0 * stage.chain.bounds.radius * SIZE as f32 / 100.0;
    let scaling_mode = ScalingMode::FixedVertical { viewport_height: height };
    let second = stage.game.app.world_mut().entity_mut(stage.game.camera).clone_and_spawn();
    stage.insert(
        second,
        Projection::from(OrthographicProjection {
            scaling_mode,
            ..OrthographicProjection::default_3d()
        }),
    );
    stage.assert_size(100.0);
    stage.game.world().get_mut::<Camera>(second).unwrap().is_active = false;
    stage.assert_size(60.0);

    stage.insert(stage.game.camera, Transform::IDENTITY);
    assert_eq!(stage.drawn().level(), 0);
}

#[test]
fn each_of_many_entities_follows_its_own_size_and_mesh() {
    let mut stage = Stage::new();
    let first = stage.game.primitive().unwrap();
    let copy = |_| stage.game.world().entity_mut(first).clone_and_spawn();
    let copies: Vec<Entity> = (0..15).map(copy).collect();
    let drawn =
        |stage: &mut Stage, entity| stage.game.world().get::<DrawnLevel>(entity).unwrap().clone();
    stage.game.run_frames(3);
    for round in [0, 7] {
        let scale = |index: usize| 1.1f32.powi((index + round) as i32 % 15) * 0.6;
        for (index, &entity) in copies.iter().enumerate() {
            stage.insert(entity, Transform::from_scale(Vec3::splat(scale(index))));
        }
        stage.game.run_frames(1);
        for (index, &entity) in copies.iter().enumerate() {
            let (drawn, levels) = (drawn(&mut stage, entity), &stage.chain.levels);
            let fits = |share: f32| {
                levels.iter().filter(|own| drawn.pixels() <= own.max_pixels as f32 * share).count()
            };
            assert!((drawn.pixels() / (20.0 * scale(index)) - 1.0).abs() < 0.03);
            assert!((fits(0.92)..=fits(1.0)).contains(&drawn.level()));
        }
    }
    let cube = stage.game.add(Mesh::from(Cuboid::default()));
    stage.insert(copies[5], Mesh3d(cube));
    stage.game.run_frames(1);
    let sources = copies.iter().filter(|&&entity| drawn(&mut stage, entity).mesh().is_none());
    assert!(sources.eq([&copies[5]]));
}

#[test]
fn a_scaled_joint_scales_the_size() {
    let mut stage = Stage::of(edited(arm(false), |json| {
        json["nodes"][1]["scale"] = serde_json::json!([2, 2, 2])
    }));
    stage.assert_size(40.0);

    let skin = stage.game.world().query::<&SkinnedMesh>().single(stage.game.app.world()).unwrap();
    for (joint, pixels) in skin.joints.clone().into_iter().rev().zip([60.0, 30.0]) {
        stage.game.world().get_mut::<Transform>(joint).unwrap().scale =
            Vec3::splat(if pixels > 40.0 { 1.5 } else { 1.0 });
        stage.assert_size(pixels);
    }
}

#[test]
fn size_follows_the_field_of_view_and_the_viewport_and_ignores_other_layers() {
    let mut stage = Stage::new();
    let (camera, fov) =
        (stage.game.camera, 2.0 * ((std::f32::consts::FRAC_PI_8).tan() / 4.0).atan());
    stage.insert(camera, Projection::from(PerspectiveProjection { fov, ..default() }));
    stage.assert_size(80.0);
    stage.game.world().get_mut::<Camera>(camera).unwrap().viewport =
        Some(Viewport { physical_size: UVec2::splat(SIZE / 2), ..default() });
    stage.assert_size(40.0);

    let close = stage.game.app.world_mut().entity_mut(camera).clone_and_spawn();
    stage.insert(close, (Transform::from_xyz(0.0, 0.0, 3.0), RenderLayers::layer(1)));
    stage.assert_size(40.0);
    stage.insert(close, RenderLayers::from_layers(&[0, 1]));
    assert_eq!(stage.drawn().level(), 0);
}

#[test]
fn a_caster_behind_the_camera_is_as_large_as_in_the_suns_shadow_map() {
    let mut stage = Stage::new();
    let eye = stage.game.app.world().get::<Transform>(stage.game.camera).unwrap().translation;
    stage.insert(stage.root, Transform::from_translation(eye + Vec3::new(0.0, 0.0, 300.0)));
    let unlit = stage.drawn();
    let cascades =
        CascadeShadowConfigBuilder { num_cascades: 1, maximum_distance: 20.0, ..default() };
    let sun = DirectionalLight { shadow_maps_enabled: true, ..default() };
    let sun = stage.game.world().spawn((sun, cascades.build())).id();
    stage.game.run_frames(2);
    let texel = stage.game.world().get::<Cascades>(sun).unwrap().cascades.values().next().unwrap()
        [0]
    .texel_size;
    stage.assert_size(2.0 * stage.chain.bounds.radius / texel);
    assert!(stage.drawn().level() < unlit.level());
    stage.insert(sun, Visibility::Hidden);
    stage.assert_size(unlit.pixels());
}

#[test]
fn diagnostics_count_the_triangles_of_what_is_visible() {
    let mut stage = Stage::new();
    let read = |stage: &mut Stage| {
        stage.game.run_frames(3);
        let store = stage.game.world().resource::<DiagnosticsStore>();
        [LodDiagnosticsPlugin::TRIANGLES_DRAWN, LodDiagnosticsPlugin::TRIANGLES_SAVED]
            .map(|path| store.get(&path).unwrap().value().unwrap() as usize)
    };
    let [drawn, saved] = read(&mut stage);
    let mesh = stage.drawn().mesh().unwrap().clone();
    // A closed surface has two triangles for each vertex, less four.
    assert_eq!((drawn, drawn + saved), (2 * stage.game.mesh(&mesh).count_vertices() - 4, 512));
    stage.insert(stage.root, LodControl::Off);
    assert_eq!(read(&mut stage), [512, 0]);
    stage.insert(stage.root, Visibility::Hidden);
    assert_eq!(read(&mut stage), [0, 0]);
}

#[test]
fn a_mesh_that_is_edited_as_its_scene_spawns_draws_no_level() {
    let scratch = Scratch::new();
    scratch.save("in/a.glb", plain(pebble(3).smooth()));
    scratch.bake("a.glb", default());
    let mut game = Game::new(&scratch.path("out"), Parts::default());
    game.world().add_observer(
        |added: On<Add<Mesh3d>>, all: Query<&Mesh3d>, mut meshes: ResMut<Assets<Mesh>>| {
            meshes.get_mut(all.get(added.entity).unwrap()).unwrap().scale_by(Vec3::splat(2.0));
        },
    );
    game.spawn("a.glb");
    game.frame(Vec3::ZERO, 1.2, 10.0);
    game.run_frames(3);
    assert!(game.chain().is_some() && game.drawn().mesh().is_none());
}

#[test]
fn a_caster_is_as_large_as_its_shadow() {
    let mut stage = Stage::new();
    let (center, radius) = (Vec3::from(stage.chain.bounds.center), stage.chain.bounds.radius);
    let lamp = PointLight { shadow_maps_enabled: true, ..default() };
    stage.game.world().spawn((lamp, Transform::from_translation(center + Vec3::Y * radius * 10.0)));
    stage.assert_size(103.0);
    let primitive = stage.game.primitive().unwrap();
    stage.insert(primitive, bevy::light::NotShadowCaster);
    stage.assert_size(20.0);
}

#[test]
fn controls_are_inherited_and_custom_materials_opt_in() {
    let mut stage = Stage::new();
    let (usual, primitive) = (stage.drawn().level(), stage.game.primitive().unwrap());
    assert!(usual > 1);
    stage.insert(stage.root, LodControl::Force(1));
    assert_eq!(stage.drawn().level(), 1);
    let parent = stage
        .game
        .world()
        .spawn((Transform::default(), Visibility::default(), LodControl::Off))
        .id();
    stage.insert(stage.root, ChildOf(parent));
    assert_eq!(stage.drawn().level(), 1);
    stage.game.world().entity_mut(stage.root).remove::<LodControl>();
    assert_eq!(stage.drawn().level(), 0);
    stage.game.world().entity_mut(stage.root).remove::<ChildOf>();
    assert_eq!(stage.drawn().level(), usual);
    stage.insert(stage.root, LodControl::Force(1));
    stage.game.world().entity_mut(stage.root).remove::<LodControl>();
    assert_eq!(stage.drawn().level(), usual);
    stage.game.world().resource_mut::<LodSettings>().bias = 100.0;
    assert_eq!(stage.drawn().level(), 0);

    stage.game.world().insert_resource(LodSettings::default());
    stage.game.world().entity_mut(primitive).remove::<MeshMaterial3d<StandardMaterial>>();
    assert_eq!(stage.drawn().level(), 0);
    stage.insert(stage.root, LodControl::AnyMaterial);
    assert_eq!(stage.drawn().level(), usual);
}

#[test]
fn a_mesh_that_the_game_replaces_or_edits_draws_no_level() {
    let mut stage = Stage::new();
    let primitive = stage.game.primitive().unwrap();
    let source = stage.game.world().get::<Mesh3d>(primitive).unwrap().clone();
    let cube = stage.game.add(Mesh::from(Cuboid::default()));
    stage.insert(primitive, Mesh3d(cube));
    assert_eq!(stage.drawn().mesh(), None);
    stage.insert(primitive, source.clone());
    assert!(stage.drawn().mesh().is_some());
    stage
        .game
        .world()
        .resource_mut::<Assets<Mesh>>()
        .get_mut(&source)
        .unwrap()
        .scale_by(Vec3::splat(2.0));
    assert_eq!(stage.drawn().mesh(), None);
}
