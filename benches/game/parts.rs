//! Bevy's processor time for a crowd of one model with many parts, with and without its merged levels.

use std::any::TypeId;

use bevy::camera::visibility::VisibleEntities;
use bevy::prelude::*;
use bevy::render::render_resource::PollType;
use bevy::render::renderer::RenderDevice;
use bevy_polybake::mesh::{Sphere, Stance};
use bevy_polybake::prelude::*;
use bevy_polybake::schema::EXTENSION;

use crate::harness::{Game, Parts};
use crate::measure::{quantile, read_thread_seconds};
use crate::support::{Scratch, edited};
use crate::{Fallible, corpus, heading};

const MODEL: &str = "two-cylinder-engine.glb";
const GRID_SIDE: i32 = 40;
const WARMUP_FRAME_COUNT: usize = 60;
const FRAME_COUNT: usize = 9;
/// The target is small to spare the driver. The bias selects the levels of the larger height.
const TARGET_HEIGHT: u32 = 64;
const SIMULATED_HEIGHT: f32 = 1080.0;

pub fn run() -> Fallible {
    let scratch = Scratch::new();
    scratch.write("in/a.glb", std::fs::read(corpus::bench().join(MODEL))?);
    scratch.bake("a.glb", default());
    let baked = scratch.open("out/a.glb");
    let sphere = baked.model.scene(&[Stance::Rest]).sphere(0);
    let remove_node_groups = |json: &mut serde_json::Value| {
        let groups = json["extensions"][EXTENSION]["groups"].as_array_mut();
        groups
            .into_iter()
            .for_each(|groups| groups.retain(|group| group["members"][0]["node"].is_null()));
    };
    scratch.save("unmerged/a.glb", edited(baked.document, remove_node_groups));

    let unmerged = measure_crowd(Game::new(&scratch.path("unmerged"), Parts::rendered()), sphere)?;
    let merged = measure_crowd(Game::new(&scratch.path("out"), Parts::rendered()), sphere)?;
    heading("moving | draws, mesh chains alone | time | draws, merged | time | ratio");
    for (index, moving) in ["camera", "all"].into_iter().enumerate() {
        let [(unmerged_draws, unmerged_ms), (draws, ms)] = [unmerged[index], merged[index]];
        println!(
            "| {moving} | {unmerged_draws} | {unmerged_ms:.1} ms | {draws} | {ms:.1} ms | {:.2} |",
            ms / unmerged_ms
        );
    }
    Ok(())
}

/// Returns the draws and the milliseconds of a frame in which the camera moves, and of one in which all models do too.
fn measure_crowd(mut game: Game, sphere: Sphere) -> Fallible<[(usize, f64); 2]> {
    game.resize(UVec2::new(TARGET_HEIGHT * 16 / 9, TARGET_HEIGHT));
    game.world().resource_mut::<LodSettings>().bias = SIMULATED_HEIGHT / TARGET_HEIGHT as f32;
    let skip_cameras =
        |settings: &mut bevy::gltf::GltfLoaderSettings| settings.load_cameras = false;
    let assets = game.world().resource::<AssetServer>();
    let scene = assets.load_builder().with_settings(skip_cameras).load("a.glb#Scene0");
    let scale = sphere.radius.recip() as f32;
    let spawn_copy = |index: i32| {
        let position = Vec3::new(
            (index % GRID_SIDE - GRID_SIDE / 2) as f32,
            -1.0,
            (-2 - index / GRID_SIDE) as f32,
        ) * 3.0;
        let transform = Transform::from_translation(position - sphere.center.as_vec3() * scale)
            .with_scale(Vec3::splat(scale));
        game.world().spawn((WorldAssetRoot(scene.clone()), transform, Visibility::Hidden)).id()
    };
    let roots: Vec<Entity> = (0..GRID_SIDE * GRID_SIDE).map(spawn_copy).collect();
    // A hidden model selects its levels too, so the driver never draws the sources.
    game.run_until(|game| game.primitive().is_some());
    game.run_frames(WARMUP_FRAME_COUNT);
    roots.iter().for_each(|&root| _ = game.world().entity_mut(root).insert(Visibility::Inherited));

    let all = [vec![game.camera], roots].concat();
    let mut measure_frames = |moving: &[Entity]| -> Fallible<(usize, f64)> {
        let mut times = Vec::new();
        for _ in 0..FRAME_COUNT {
            for &entity in moving {
                game.world()
                    .get_mut::<Transform>(entity)
                    .ok_or("it has a transform")?
                    .translation
                    .x += 0.01;
            }
            let start = read_thread_seconds()?;
            game.app.update();
            times.push((read_thread_seconds()? - start) * 1e3);
            game.world().resource::<RenderDevice>().poll(PollType::wait_indefinitely())?;
        }
        let visible =
            game.app.world().get::<VisibleEntities>(moving[0]).ok_or("the camera is first")?;
        Ok((visible.len(TypeId::of::<Mesh3d>()), quantile(times, 0.5)))
    };
    Ok([measure_frames(&all[..1])?, measure_frames(&all)?])
}
