//! Meshes that are made in code.

use bevy::asset::RenderAssetUsages;
use bevy::mesh::morph::MorphAttributes;
use bevy::mesh::skinning::{SkinnedMesh, SkinnedMeshInverseBindposes};
use bevy::mesh::{MeshVertexAttribute, VertexAttributeValues, VertexFormat};
use bevy::prelude::*;
use bevy::render::render_resource::{Extent3d, TextureDimension, TextureFormat};
use bevy_polybake::plugin::{Lod, LodChain};
use bevy_polybake::prelude::*;

use crate::harness::{Game, Parts, nmse};
use crate::support::Scratch;

fn ball(radius: f32) -> Mesh {
    Sphere::new(radius).mesh().uv(32, 16)
}

fn positions(mesh: &Mesh) -> Vec<Vec3> {
    let all = mesh.attribute(Mesh::ATTRIBUTE_POSITION).unwrap().as_float3().unwrap();
    all.iter().map(|&own| own.into()).collect()
}

/// Starts a game with one entity that asks for levels, and is 40 px across.
fn play(scratch: &Scratch, parts: Parts, mesh: Mesh) -> (Game, Entity, Handle<Mesh>) {
    scratch.write("in/polybake.ron", "");
    let mut game = Game::new(&scratch.path("in"), parts);
    let (mesh, paint) = (game.add(mesh), game.add(StandardMaterial::default()));
    let entity = game
        .world()
        .spawn((Name::new("moon"), Mesh3d(mesh.clone()), MeshMaterial3d(paint), BakeLevels))
        .id();
    game.frame(Vec3::ZERO, 1.0, 40.0);
    (game, entity, mesh)
}

#[test]
fn one_component_gives_levels_and_an_edit_never_meets_the_old_ones() {
    let scratch = Scratch::new();
    let (mut game, entity, mesh) = play(&scratch, Parts::default(), ball(1.0));
    let twin = game.world().spawn((Mesh3d(mesh.clone()), BakeLevels)).id();
    let follow_to = |game: &mut Game, radius: f32| {
        game.app.update();
        game.run_until(|game| game.drawn().mesh().is_some());
        let drawn = game.drawn();
        let level = positions(game.mesh(drawn.mesh().unwrap()));
        assert!(
            level.len() < 200
                && level.iter().all(|point| (point.length() / radius - 1.0).abs() < 0.15)
        );
    };
    game.run_frames(1);
    follow_to(&mut game, 1.0);
    assert!(game.chain_of(twin).is_some() && game.events().len() == 2);
    game.world().despawn(twin);

    game.world().resource_mut::<Assets<Mesh>>().get_mut(&mesh).unwrap().scale_by(Vec3::splat(0.5));
    follow_to(&mut game, 0.5);
    assert_eq!(game.events()[3], BakeEvent::Finished("code://moon".into()));
    let other = game.add(ball(1.5));
    game.world().entity_mut(entity).insert(Mesh3d(other));
    follow_to(&mut game, 1.5);

    game.world().entity_mut(entity).remove::<BakeLevels>();
    game.run_until(|game| game.world().resource::<Assets<LodChain>>().is_empty());
    let entity = game.world().entity(entity);
    assert!(!entity.contains::<Lod>() && entity.get::<DrawnLevel>().unwrap().mesh().is_none());
}

#[test]
fn levels_keep_custom_attributes_morph_targets_and_what_a_skin_needs_to_bend() {
    const HEIGHT: MeshVertexAttribute =
        MeshVertexAttribute::new("Height", 988_540_917, VertexFormat::Float32);
    let mut tube = Cylinder::new(0.2, 2.0).mesh().resolution(16).segments(40).build();
    let points = positions(&tube);
    let weights = points
        .iter()
        .map(|own| (own.y * 3.0 + 0.5).clamp(0.0, 1.0))
        .map(|up| [up, 1.0 - up, 0.0, 0.0]);
    tube.insert_attribute(Mesh::ATTRIBUTE_JOINT_WEIGHT, weights.collect::<Vec<_>>());
    tube.insert_attribute(
        Mesh::ATTRIBUTE_JOINT_INDEX,
        VertexAttributeValues::Uint16x4(vec![[0, 1, 0, 0]; points.len()]),
    );
    tube.insert_attribute(HEIGHT, points.iter().map(|own| own.y).collect::<Vec<_>>());
    tube.set_morph_targets(
        points.iter().map(|own| MorphAttributes::new(*own * 0.1, Vec3::ZERO, Vec3::ZERO)).collect(),
    );

    let scratch = Scratch::new();
    let (mut game, entity, _) = play(&scratch, Parts::default(), tube);
    let shoulder = game.world().spawn(Transform::from_xyz(0.0, -1.0, 0.0)).id();
    let elbow = game.world().spawn((Transform::from_xyz(0.0, 1.0, 0.0), ChildOf(shoulder))).id();
    let unbinds =
        SkinnedMeshInverseBindposes::from(vec![Mat4::IDENTITY, Mat4::from_translation(Vec3::Y)]);
    let skin = SkinnedMesh { inverse_bindposes: game.add(unbinds), joints: vec![elbow, shoulder] };
    game.world().entity_mut(entity).insert(skin);

    let chain = game.wait_for_chain();
    let (_, level) = game.contents(&chain).into_iter().rfind(|level| level.0 >= 128).unwrap();
    let Some(VertexAttributeValues::Float32(heights)) = level.attribute(HEIGHT) else { panic!() };
    for ((point, height), delta) in
        positions(&level).iter().zip(heights).zip(level.morph_targets().unwrap())
    {
        assert!((point.y - height).abs() < 0.05 && delta.position.distance(*point * 0.1) < 0.01);
    }
    assert!(
        heights.iter().filter(|height| height.abs() < 0.3).count() >= 8,
        "the elbow has no rings"
    );
}

#[test]
fn a_mesh_that_levels_cannot_hold_fails_with_the_reason() {
    let (scratch, mut mesh) = (Scratch::new(), ball(1.0));
    let packed = vec![7u32; mesh.count_vertices()];
    mesh.insert_attribute(
        MeshVertexAttribute::new("Packed", 988_540_918, VertexFormat::Uint32),
        packed,
    );
    let (mut game, ..) = play(&scratch, Parts::default(), mesh);
    game.run_until(|game| game.events().len() == 2);
    assert!(
        matches!(&game.events()[1], BakeEvent::Failed(_, why) if why.contains("Packed") && why.contains("Uint32"))
    );
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn a_textured_mesh_that_only_the_renderer_keeps_looks_the_same_with_levels() {
    let (scratch, mut mesh) = (Scratch::new(), Sphere::new(1.0).mesh().uv(96, 48));
    mesh.asset_usage = RenderAssetUsages::RENDER_WORLD;
    let (mut game, entity, _) = play(&scratch, Parts::rendered(), mesh);
    let texels = (0..32 * 32)
        .flat_map(|at| [if (at / 4 + at / 128) % 2 == 0 { 255 } else { 40 }, 90, 90, 255]);
    let size = Extent3d { width: 32, height: 32, ..default() };
    let image = Image::new(
        size,
        TextureDimension::D2,
        texels.collect(),
        TextureFormat::Rgba8UnormSrgb,
        default(),
    );
    let paint = StandardMaterial::from(game.add(image));
    let paint = game.add(paint);
    game.world().entity_mut(entity).insert((MeshMaterial3d(paint), LodControl::Off));
    game.frame(Vec3::ZERO, 1.0, 110.0);
    let source = game.still();
    game.world().entity_mut(entity).remove::<LodControl>();
    game.run_until(|game| game.drawn().level() > 1);
    let error = nmse(&source, &game.still());
    assert!(0.0 < error && error < 2.0 * 1.024 / 110.0, "{error}");
}
