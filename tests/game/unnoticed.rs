//! What the rest of a game sees while levels are drawn. Levels reach `Mesh3d` only with a renderer.

use avian3d::prelude::*;
use bevy::camera::primitives::Aabb;
use bevy::ecs::system::RunSystemOnce;
use bevy::mesh::PrimitiveTopology;
use bevy::prelude::*;
use bevy_polybake::bake::Settings;
use bevy_polybake::prelude::*;
use bevy_polybake::strip::Topology;

use crate::harness::{Game, Parts, nmse};
use crate::support::shapes::Shape;
use crate::support::{Scratch, pebble, plain};

/// Starts a game that draws a rock of 2,048 triangles, whose levels are strips, and returns its root.
fn play(scratch: &Scratch, parts: Parts) -> (Game, Entity) {
    scratch.save("in/a.glb", plain(pebble(4).smooth()));
    scratch.bake("a.glb", Settings { topology: Topology::Strips, ..default() });
    let mut game = Game::new(&scratch.path("out"), Parts { renderer: true, ..parts });
    let root = game.spawn("a.glb");
    game.frame(Vec3::ZERO, 1.2, 2000.0);
    game.run_frames(3);
    (game, root)
}

fn back_away(game: &mut Game) {
    game.frame(Vec3::ZERO, 1.2, 50.0);
    game.run_until(|game| game.drawn().level() > 1);
    let drawn = game.drawn();
    assert_eq!(
        game.mesh(drawn.mesh().unwrap()).primitive_topology(),
        PrimitiveTopology::TriangleStrip
    );
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn entities_names_bounds_materials_and_change_detection_stay_as_they_are() {
    type Seen = (Entity, Name, Mesh3d, Aabb, MeshMaterial3d<StandardMaterial>);
    type Seeing<'a> =
        (Entity, &'a Name, Ref<'a, Mesh3d>, &'a Aabb, &'a MeshMaterial3d<StandardMaterial>);
    #[derive(Resource, Default)]
    struct Sightings(Vec<(Seen, bool, usize)>);

    let scratch = Scratch::new();
    let more = |app: &mut App| {
        let look = |rock: Single<Seeing>, meshes: Query<&Mesh3d>, mut all: ResMut<Sightings>| {
            let (entity, name, mesh, bounds, paint) = *rock;
            let seen = (entity, name.clone(), (*mesh).clone(), *bounds, paint.clone());
            all.0.push((seen, mesh.is_changed(), meshes.count()));
        };
        app.init_resource::<Sightings>().add_systems(Update, look);
    };
    let (mut game, _) = play(&scratch, Parts { more: Some(more), ..default() });
    let (entity, red) =
        (game.primitive().unwrap(), StandardMaterial::from(Color::srgb(1.0, 0.0, 0.0)));
    let red = MeshMaterial3d(game.add(red));
    game.world().entity_mut(entity).insert(red);
    game.run_frames(3);
    game.world().entity_mut(entity).insert(Aabb::from_min_max(Vec3::splat(-5.0), Vec3::splat(5.0)));
    game.world().resource_mut::<Sightings>().0.clear();

    back_away(&mut game);
    let picture = game.still();
    let channel = |at: usize| picture.chunks(4).map(|pixel| u32::from(pixel[at])).sum::<u32>();
    assert!(channel(0) > 4 * channel(1));
    let all = &game.world().resource::<Sightings>().0;
    assert!(all.len() > 5 && all[0].0.3.half_extents.x == 5.0);
    assert!(all.iter().all(|sighting| *sighting == (all[0].0.clone(), false, 1)));
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn picking_and_a_physics_crate_get_the_source() {
    let found = [false, true].map(|without_plugin| {
        let scratch = Scratch::new();
        let more = |app: &mut App| _ = app.add_plugins(PhysicsPlugins::default());
        let (mut game, root) =
            play(&scratch, Parts { without_plugin, more: Some(more), ..default() });
        if without_plugin {
            game.frame(Vec3::ZERO, 1.2, 50.0);
        } else {
            back_away(&mut game);
        }
        let colliders = ColliderConstructorHierarchy::new(ColliderConstructor::TrimeshFromMesh);
        game.world().entity_mut(root).insert((RigidBody::Static, colliders));
        let mut colliders = game.world().query::<&Collider>();
        game.run_until(|game| colliders.iter(game.world()).next().is_some());
        let shape = colliders.single(game.world()).unwrap().shape().as_trimesh().unwrap();
        let triangles = shape.indices().to_vec();

        let cast = |mut rays: MeshRayCast| {
            let hits = rays.cast_ray(Ray3d::new(Vec3::new(0.3, 0.2, 9.0), Dir3::NEG_Z), &default());
            (hits[0].1.point, hits[0].1.triangle_index)
        };
        (triangles, game.world().run_system_once(cast).unwrap())
    });
    assert!(found[0].0.len() == 2048 && found[0] == found[1]);
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn a_mesh_that_is_put_in_at_the_end_of_a_frame_is_drawn_in_that_frame() {
    #[derive(Resource)]
    struct Replacement(Handle<Mesh>);

    let scratch = Scratch::new();
    let more = |app: &mut App| {
        let replace = |new: If<Res<Replacement>>,
                       mut mesh: Single<&mut Mesh3d, With<DrawnLevel>>| {
            mesh.set_if_neq(Mesh3d(new.0.0.clone()));
        };
        app.add_systems(Last, replace);
    };
    let (mut game, _) = play(&scratch, Parts { more: Some(more), ..default() });
    let small = game.source().unwrap().clone().scaled_by(Vec3::splat(0.5));
    let small = game.add(small);
    game.frame(Vec3::ZERO, 1.2, 50.0);
    game.still();
    back_away(&mut game);
    game.still();
    game.world().insert_resource(Replacement(small));
    let (film, expected) = (game.film(3), game.still());
    let errors: Vec<f32> = film.iter().map(|picture| nmse(&expected, picture)).collect();
    assert_eq!(errors, [0.0; 3]);
}
