//! Merged levels, and the fallback to each part's own chain when the game changes one.

use std::any::TypeId;

use bevy::camera::primitives::Aabb;
use bevy::camera::visibility::{NoCpuCulling, RenderLayers, VisibilityRange, VisibleEntities};
use bevy::ecs::entity_disabling::Disabled;
use bevy::ecs::system::RunSystemOnce;
use bevy::light::NotShadowCaster;
use bevy::pbr::Lightmap;
use bevy::prelude::*;
use bevy_polybake::format::Document;
use bevy_polybake::prelude::*;
use bevy_polybake::schema::EXTENSION;

use crate::harness::{Game, Parts, nmse};
use crate::support::{Scratch, create_armored_arm, create_cart, edited};

const CART_RADIUS: f32 = 2.1;

/// A change to the entity of one primitive.
type Change = fn(&mut EntityWorldMut);

fn bake_fixture(document: Document) -> Scratch {
    let scratch = Scratch::new();
    scratch.save("in/a.glb", document);
    scratch.bake("a.glb", default());
    scratch
}

/// Starts a game that shows the model in `directory` at 100 px. Returns it with the root entity.
fn start_game(scratch: &Scratch, directory: &str, parts: Parts) -> (Game, Entity) {
    let mut game = Game::new(&scratch.path(directory), parts);
    let root = game.spawn("a.glb");
    game.frame(Vec3::ZERO, CART_RADIUS, 100.0);
    if !parts.without_plugin {
        game.run_until(is_merged);
    }
    (game, root)
}

fn is_merged(game: &mut Game) -> bool {
    game.world().query::<&DrawnLevel>().iter(game.app.world()).any(|drawn| drawn.group_level() > 0)
}

/// Returns how many entities the camera hands to the renderer.
fn count_draws(game: &Game) -> usize {
    game.app.world().get::<VisibleEntities>(game.camera).unwrap().len(TypeId::of::<Mesh3d>())
}

fn move_part(part: &mut EntityWorldMut) {
    let node = part.get::<ChildOf>().unwrap().parent();
    part.world_scope(|world| world.get_mut::<Transform>(node).unwrap().translation.y += 1.0);
}

fn recolor_part(part: &mut EntityWorldMut) {
    let blue = part
        .world_scope(|world| world.add_asset(StandardMaterial::from(Color::srgb(0.0, 0.0, 1.0))));
    part.insert(MeshMaterial3d::<StandardMaterial>(blue));
}

fn hide_part(part: &mut EntityWorldMut) {
    part.insert(Visibility::Hidden);
}

fn despawn_part(part: &mut EntityWorldMut) {
    let entity = part.id();
    part.world_scope(|world| world.commands().entity(entity).despawn());
}

fn apply_change(game: &mut Game, name: &str, change: Change) {
    let entity = game.named(name).unwrap();
    change(&mut game.world().entity_mut(entity));
    game.world().flush();
}

#[test]
fn a_background_bake_gives_the_merged_meshes_of_the_baked_file() {
    for (document, draw_count) in [(create_cart(), 2), (create_armored_arm(), 1)] {
        let scratch = bake_fixture(document);
        let [background, baked] = ["in", "out"].map(|directory| {
            let (mut game, _) = start_game(&scratch, directory, Parts::default());
            let drawn: Vec<_> =
                game.world().query::<&DrawnLevel>().iter(game.app.world()).cloned().collect();
            let mut meshes: Vec<Mesh> = drawn
                .iter()
                .flat_map(DrawnLevel::mesh)
                .map(|mesh| game.mesh(mesh).clone())
                .collect();
            meshes.iter_mut().for_each(|mesh| mesh.set_skinned_mesh_bounds(None));
            meshes.sort_by_key(Mesh::count_vertices);
            assert_eq!((meshes.len(), count_draws(&game)), (draw_count, draw_count));
            meshes
        });
        assert!(background == baked);
    }
}

#[test]
fn each_kind_of_change_ends_the_merged_level_of_that_instance_in_the_same_frame() {
    let replace_mesh: Change = |part| {
        let mesh = part.world_scope(|world| world.add_asset(Mesh::from(Cuboid::default())));
        part.insert(Mesh3d(mesh));
    };
    let changes: [(Change, usize); 12] = [
        (move_part, 6),
        (recolor_part, 6),
        (hide_part, 5),
        (despawn_part, 5),
        (replace_mesh, 6),
        (|part| _ = part.remove::<MeshMaterial3d<StandardMaterial>>(), 6),
        (|part| _ = part.insert(Disabled), 5),
        (|part| _ = part.insert(RenderLayers::layer(1)), 5),
        (|part| _ = part.insert(NotShadowCaster), 6),
        (|part| _ = part.insert(Lightmap::default()), 6),
        (|part| _ = part.insert(VisibilityRange::abrupt(0.0, 1000.0)), 6),
        (|part| _ = part.insert(LodControl::Off), 6),
    ];
    let scratch = bake_fixture(create_cart());
    let (mut game, mut root) = start_game(&scratch, "out", Parts::default());
    // The body is the first member and a host. The lamp is hidden.
    for name in ["body", "lamp"] {
        for (index, (change, draw_count)) in changes.into_iter().enumerate() {
            let part = game.named(name).unwrap();
            let untouched = game.spawn("a.glb");
            game.run_frames(2);
            assert_eq!(count_draws(&game), 4);
            change(&mut game.world().entity_mut(part));
            game.run_frames(1);
            assert_eq!(count_draws(&game), draw_count + 2, "change {index} to {name}");
            game.world().despawn(std::mem::replace(&mut root, untouched));
            game.run_frames(1);
        }
    }
}

#[test]
fn the_merged_level_follows_the_whole_model_and_returns_when_a_change_is_undone() {
    let scratch = bake_fixture(create_cart());
    let (mut game, root) = start_game(&scratch, "out", Parts::default());
    let count_after = |game: &mut Game, name, change| {
        apply_change(game, name, change);
        game.run_frames(1);
        count_draws(game)
    };
    let rotation = Quat::from_rotation_y(1.0);
    game.world().entity_mut(root).insert(Transform {
        translation: Vec3::X * 9000.0,
        rotation,
        scale: Vec3::splat(3.0),
    });
    game.frame(Vec3::X * 9000.0, 3.0 * CART_RADIUS, 100.0);
    assert_eq!(count_after(&mut game, "wheel2", |_| {}), 2);
    assert_eq!(count_after(&mut game, "wheel2", hide_part), 5);
    assert_eq!(count_after(&mut game, "wheel2", |part| _ = part.insert(Visibility::Inherited)), 2);

    let mesh =
        game.named("body").map(|body| game.world().get::<Mesh3d>(body).unwrap().id()).unwrap();
    game.world().resource_mut::<Assets<Mesh>>().get_mut(mesh).unwrap().scale_by(Vec3::splat(0.5));
    assert_eq!(count_after(&mut game, "wheel2", |_| {}), 6);
}

#[test]
fn a_node_under_another_parent_leaves_the_merged_level_when_that_moves() {
    let scratch = bake_fixture(create_cart());
    let (mut game, _) = start_game(&scratch, "out", Parts::default());
    let (part, carrier) = (
        game.named("lamp").unwrap(),
        game.world().spawn((Transform::IDENTITY, Visibility::Inherited)).id(),
    );
    let node = game.world().get::<ChildOf>(part).unwrap().parent();
    game.world().entity_mut(node).insert(ChildOf(carrier));
    game.run_frames(3);
    assert_eq!(count_draws(&game), 2);
    game.world().entity_mut(carrier).insert(Transform::from_xyz(0.5, 0.0, 0.0));
    game.run_frames(1);
    assert_eq!(count_draws(&game), 6);
}

#[test]
fn a_clone_of_a_merged_part_draws_itself() {
    let scratch = bake_fixture(create_cart());
    let (mut game, _) = start_game(&scratch, "out", Parts::default());
    for (name, draw_count) in [("body", 3), ("lamp", 4)] {
        let part = game.named(name).unwrap();
        let clone = game.world().entity_mut(part).clone_and_spawn();
        game.run_frames(2);
        let drawn = game.app.world().get::<DrawnLevel>(clone).unwrap();
        assert_eq!((drawn.group_level(), count_draws(&game)), (0, draw_count));
    }
}

#[test]
fn a_part_on_a_joint_may_follow_the_joint_but_not_leave_it() {
    let scratch = bake_fixture(create_armored_arm());
    let (mut game, _) = start_game(&scratch, "out", Parts::default());
    let mut nodes = game.world().query::<(&Name, &mut Transform)>();
    let (_, mut joint) =
        nodes.iter_mut(game.world()).find(|(name, _)| name.as_str() == "joint1").unwrap();
    joint.rotate_z(1.0);
    game.run_frames(1);
    assert_eq!(count_draws(&game), 1);
    apply_change(&mut game, "hand", move_part);
    game.run_frames(1);
    assert_eq!(count_draws(&game), 3);
}

#[test]
fn a_merged_level_is_culled_by_its_own_bounds_and_the_game_sees_no_override() {
    let scratch = bake_fixture(create_cart());
    let (mut stock, _) = start_game(&scratch, "out", Parts { without_plugin: true, ..default() });
    let (mut game, root) = start_game(&scratch, "out", Parts::default());
    let observe = |game: &mut Game| {
        game.run_frames(2);
        let cast_ray = |mut rays: MeshRayCast, parents: Query<&ChildOf>, names: Query<&Name>| {
            let (entity, hit) =
                &rays.cast_ray(Ray3d::new(Vec3::new(1.0, -0.8, 9.0), Dir3::NEG_Z), &default())[0];
            (names.get(parents.get(*entity).unwrap().parent()).unwrap().to_string(), hit.point)
        };
        let parts = ["lamp", "body", "wheel0", "wheel1"].map(|name| {
            let entity = game.named(name).unwrap();
            let (aabb, visibility, inherited, view) = game
                .app
                .world()
                .entity(entity)
                .components::<(&Aabb, &Visibility, &InheritedVisibility, &ViewVisibility)>();
            (*aabb, *visibility, inherited.get(), view.get())
        });
        (game.world().run_system_once(cast_ray).unwrap(), parts)
    };
    let expected = observe(&mut stock);
    assert!(expected.0.0 == "wheel1" && observe(&mut game) == expected);

    // A wheel on one side hosts those on the other side, which stay in view for longer.
    let half_width = 160.0 * CART_RADIUS / 50.0;
    for (offset, draw_count) in
        [(half_width + 0.5, 2), (-half_width - 0.5, 2), (3.0 * half_width, 0)]
    {
        game.world().get_mut::<Transform>(root).unwrap().translation.x = offset;
        game.run_frames(2);
        assert!(is_merged(&mut game) && count_draws(&game) == draw_count, "at {offset}");
    }
}

#[test]
fn a_model_of_one_pixel_is_not_drawn_unless_a_level_is_forced() {
    let scratch = bake_fixture(create_cart());
    let (mut game, root) = start_game(&scratch, "out", Parts::default());
    for (pixels, is_drawn) in [(0.8, false), (20.0, true)] {
        game.frame(Vec3::ZERO, CART_RADIUS, pixels);
        game.run_frames(1);
        assert_eq!(count_draws(&game) > 0, is_drawn);
    }
    game.world().entity_mut(root).insert(LodControl::Force(usize::MAX));
    game.run_frames(1);
    assert_eq!(count_draws(&game), 6);
}

#[test]
fn a_saved_move_of_a_node_is_merged_again() {
    let scratch = bake_fixture(create_cart());
    let (mut game, _) = start_game(&scratch, "in", Parts::default());
    let get_height = |game: &mut Game| {
        let body = game.named("body")?;
        let drawn =
            game.app.world().get::<DrawnLevel>(body).filter(|drawn| drawn.group_level() > 0)?;
        let positions =
            game.mesh(drawn.mesh()?).attribute(Mesh::ATTRIBUTE_POSITION)?.as_float3()?;
        positions.iter().map(|position| position[1]).reduce(f32::max)
    };
    let before = get_height(&mut game).unwrap();
    scratch.save(
        "in/a.glb",
        edited(create_cart(), |json| json["nodes"][0]["translation"][1] = 2.0.into()),
    );
    game.run_until(|game| get_height(game).is_some_and(|after| (after - before - 0.8).abs() < 0.2));
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn every_frame_after_a_change_is_that_of_the_parts_on_their_own() {
    let scratch = bake_fixture(create_cart());
    let remove_merged_group = |json: &mut serde_json::Value| {
        json["extensions"][EXTENSION]["groups"]
            .as_array_mut()
            .unwrap()
            .retain(|group| group["members"][0]["node"].is_null());
    };
    scratch.save("unmerged/a.glb", edited(scratch.open("out/a.glb").document, remove_merged_group));
    let (mut stock, mut stock_root) =
        start_game(&scratch, "out", Parts { without_plugin: true, ..Parts::rendered() });
    let (mut game, mut root) = start_game(&scratch, "out", Parts::rendered());
    let mut unmerged = Game::new(&scratch.path("unmerged"), Parts::rendered());
    unmerged.frame(Vec3::ZERO, CART_RADIUS, 100.0);

    let (source, max_error) = (stock.still(), 2.0 * 1.024 / 100.0);
    for change in [move_part, hide_part, despawn_part, recolor_part] {
        let unmerged_root = unmerged.spawn("a.glb");
        unmerged.run_until(|game| game.drawn().level() > 0 && game.has_settled());
        let unchanged = unmerged.still();
        assert!(stock.still() == source);
        assert!(nmse(&source, &game.still()) < max_error && is_merged(&mut game));
        let [sources, chains, frames] = [&mut stock, &mut unmerged, &mut game].map(|game| {
            apply_change(game, "wheel0", change);
            game.film(4)
        });
        assert!(!is_merged(&mut game) && nmse(&unchanged, &chains[3]) > max_error);
        // A part draws its source until the pipelines of its own level are ready.
        for (index, frame) in frames.iter().enumerate() {
            let error = nmse(&sources[index], frame).min(nmse(&chains[index], frame));
            assert!(error < max_error, "{error} in frame {index}");
        }
        let expected = unmerged.still();
        game.run_until(|game| game.still() == expected);
        stock.world().despawn(stock_root);
        stock_root = stock.spawn("a.glb");
        unmerged.world().despawn(unmerged_root);
        game.world().despawn(root);
        root = game.spawn("a.glb");
        game.run_until(is_merged);
    }
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn every_frame_around_a_switch_shows_the_model_once() {
    let (scratch, max_error) = (bake_fixture(create_cart()), 2.0 * 1.024 / 100.0);
    let (mut stock, _) =
        start_game(&scratch, "out", Parts { without_plugin: true, ..Parts::rendered() });
    let (mut game, root) = start_game(&scratch, "out", Parts::rendered());
    let expected = stock.still();
    for is_gpu_culled in [false, true] {
        let parts: Vec<Entity> = game
            .world()
            .query_filtered::<Entity, With<DrawnLevel>>()
            .iter(game.app.world())
            .collect();
        parts
            .into_iter()
            .filter(|_| is_gpu_culled)
            .for_each(|part| _ = game.world().entity_mut(part).insert(NoCpuCulling));
        game.still();
        for is_enabled in [false, true] {
            game.world().entity_mut(root).insert(if is_enabled {
                LodControl::Auto
            } else {
                LodControl::Off
            });
            let mut frames = Vec::new();
            game.run_until(|game| {
                frames.extend(game.film(6));
                is_merged(game) == is_enabled
            });
            frames.push(game.still());
            let errors: Vec<f32> = frames.iter().map(|frame| nmse(&expected, frame)).collect();
            assert!(errors.iter().all(|&error| error < max_error), "{errors:?}");
            assert_eq!(errors[errors.len() - 1] > 0.0, is_enabled);
        }
    }
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn a_merged_skin_and_its_shadow_follow_the_joints() {
    let scratch = bake_fixture(create_armored_arm());
    let [merged, source] = [false, true].map(|without_plugin| {
        let (mut game, _) =
            start_game(&scratch, "out", Parts { without_plugin, ..Parts::rendered() });
        let (wall, material) =
            (game.add(Mesh::from(Rectangle::new(6.0, 6.0))), game.add(StandardMaterial::default()));
        game.world().spawn((
            Mesh3d(wall),
            MeshMaterial3d(material),
            Transform::from_xyz(0.0, 0.0, -1.0),
        ));
        game.world().insert_resource(bevy::light::DirectionalLightShadowMap { size: 512 });
        game.world()
            .query::<&mut DirectionalLight>()
            .single_mut(game.app.world_mut())
            .unwrap()
            .shadow_maps_enabled = true;
        let at_rest = game.still();
        let mut nodes = game.world().query::<(&Name, &mut Transform)>();
        nodes
            .iter_mut(game.world())
            .find(|(name, _)| name.as_str() == "joint1")
            .unwrap()
            .1
            .rotate_z(1.2);
        game.run_until(|game| without_plugin || is_merged(game));
        (game.still(), at_rest)
    });
    let (error, motion) = (nmse(&source.0, &merged.0), nmse(&source.0, &source.1));
    assert!(0.0 < error && error < motion / 20.0, "{error} against {motion}");
}
