//! The frame budget, under a clock that the tests set.

use std::time::Duration;

use bevy::prelude::*;
use bevy::time::TimeUpdateStrategy;
use bevy::window::Monitor;
use bevy_polybake::bake::Settings;
use bevy_polybake::prelude::*;
use bevy_polybake::workload::{CostProfile, Renderer, Shot, Sight};
use serde_json::json;

use crate::harness::{Game, Parts, SIZE};
use crate::log::errors_about;
use crate::support::shapes::Shape;
use crate::support::{Scratch, edited, grey, pebble, plain, profile, scene};

/// A triangle takes so long that the tests' own work is nothing beside it.
const BY_TRIANGLE: &str = "(Frame, 1000.0), (Drawn(Solid, Triangles), 100.0)";

/// Returns a game that shows a baked pebble of 2,048 triangles, with a profile in `profile.ron`.
/// Further `files` are written first, or the watcher would load them twice.
fn start(files: &[(&str, &str)]) -> (Scratch, Game) {
    let scratch = Scratch::new();
    scratch.save("in/a.glb", plain(pebble(4).smooth()));
    scratch.bake("a.glb", Settings::default());
    scratch.write("out/profile.ron", profile(BY_TRIANGLE));
    files.iter().for_each(|(name, text)| scratch.write(&format!("out/{name}"), text));
    let mut game = Game::new(&scratch.path("out"), default());
    game.spawn("a.glb");
    game.frame(Vec3::ZERO, 1.2, 300.0);
    game.run_until(|game| game.drawn().level() > 0 && game.has_settled());
    (scratch, game)
}

fn status(game: &mut Game) -> BudgetStatus {
    game.world().resource::<BudgetStatus>().clone()
}

fn set_budget(game: &mut Game, milliseconds: f64, file: &str) -> BudgetStatus {
    game.world().remove_resource::<FrameBudget>();
    game.world().insert_resource(TimeUpdateStrategy::ManualDuration(Duration::ZERO));
    game.run_until(|game| status(game) == BudgetStatus::Off);
    let profile = game.world().load_asset(file.to_owned());
    game.world().insert_resource(FrameBudget::new(milliseconds as f32, profile));
    game.run_until(|game| status(game) != BudgetStatus::Off);
    status(game)
}

/// Returns what the profile says of the level that is drawn.
fn predicted(game: &mut Game) -> f64 {
    let level = game.drawn().mesh().unwrap().clone();
    let triangles = game.mesh(&level).triangles().unwrap();
    let is_proper =
        |own: &Triangle3d| (0..3).all(|at| own.vertices[at] != own.vertices[(at + 1) % 3]);
    1000.0 + 100.0 * triangles.filter(is_proper).count() as f64
}

/// Runs frames that each take what `took` makes of their prediction, and returns their levels.
fn play(game: &mut Game, took: impl Fn(f64) -> f64) -> Vec<usize> {
    let frame = |_| {
        let time = Duration::from_secs_f64(took(predicted(game)) / 1e3);
        game.world().insert_resource(TimeUpdateStrategy::ManualDuration(time));
        game.app.update();
        game.drawn().level()
    };
    (0..40).map(frame).collect()
}

#[test]
fn the_finest_level_that_fits_is_drawn_while_there_is_a_budget() {
    let (_scratch, mut game) = start(&[]);
    let (checked, full) = (game.drawn().level(), predicted(&mut game));
    set_budget(&mut game, 1.5 * full, "profile.ron");
    assert_eq!(play(&mut game, |predicted| predicted), [checked; 40]);
    // The machine turns out to be half as fast as its profile.
    assert_eq!(play(&mut game, |predicted| 2.0 * predicted)[15..], [checked + 1; 25]);
    assert!(2.0 * predicted(&mut game) < 1.5 * full && status(&mut game).bias() < 1.0);
    assert_eq!(*game.world().resource::<LodSettings>(), LodSettings::default());

    game.world().remove_resource::<FrameBudget>();
    game.run_frames(2);
    assert_eq!((game.drawn().level(), status(&mut game)), (checked, BudgetStatus::Off));
}

#[test]
fn waiting_for_the_screen_costs_no_quality() {
    let (scratch, mut game) = start(&[]);
    let checked = game.drawn().level();
    // Drawing takes about 10 of the 40 seconds from one refresh to the next.
    let each = 1e6 / predicted(&mut game);
    scratch.write("out/fast.ron", profile(&format!("(Drawn(Solid, Triangles), {each:.1})")));
    game.world().spawn(Window::default());
    game.world().spawn(Monitor {
        name: None,
        physical_height: 1,
        physical_width: 1,
        physical_position: default(),
        refresh_rate_millihertz: Some(25),
        scale_factor: 1.0,
        video_modes: Vec::new(),
    });
    set_budget(&mut game, 8000.0, "fast.ron");
    assert_eq!(play(&mut game, |_| 40_000.0), [checked; 40]);
}

#[test]
fn a_game_runs_on_without_a_usable_profile() {
    errors_about("");
    let good = profile(BY_TRIANGLE);
    let (_scratch, mut game) = start(&[
        ("cut.ron", &good[..good.len() - 20]),
        ("settings.ron", "(tolerance: 0.002)"),
        ("deferred.ron", &good.replace("Forward", "Deferred")),
    ]);
    let checked = game.drawn().level();
    let faults = [
        ("absent.ron", "not found"),
        ("cut.ron", "line "),
        ("settings.ron", "not a profile"),
        ("deferred.ron", "no times for the Forward renderer"),
    ];
    for (file, fault) in faults {
        let status = set_budget(&mut game, 1.0, file);
        assert!(matches!(&status, BudgetStatus::Failed(own) if own.contains(fault)), "{status:?}");
        assert_eq!(play(&mut game, |predicted| predicted), [checked; 40]);
        assert_eq!(errors_about(&format!("without its frame budget: {file}")).len(), 1);
    }
    assert!(matches!(set_budget(&mut game, f64::NAN, "profile.ron"), BudgetStatus::Failed(_)));
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn the_profile_of_another_machine_is_refused() {
    let scratch = Scratch::new();
    scratch.write("profile.ron", profile(BY_TRIANGLE));
    let mut game = Game::new(&scratch.path(""), Parts::rendered());
    let camera = game.camera;
    game.world().despawn(camera);
    let BudgetStatus::Failed(fault) = set_budget(&mut game, 1.0, "profile.ron") else { panic!() };
    assert!(fault.contains("it was made on Test, but this is"), "{fault}");
}

#[test]
fn a_file_costs_what_it_does_in_a_game() {
    let pebble = |at: [f32; 3]| (pebble(3).smooth(), grey(), json!({ "translation": at }));
    let places = [[0.0, 0.0, -9.0], [1.0, 0.5, -14.0], [-4.0, 0.0, -40.0], [0.0, 0.0, 9.0]];
    let document = edited(scene(places.map(pebble)), |json| {
        let sun = json!({ "KHR_lights_punctual": { "light": 0 } });
        let more =
            [json!({ "camera": 0 }), json!({ "rotation": [-0.6, 0, 0, 0.8], "extensions": sun })];
        json["nodes"].as_array_mut().unwrap().extend(more);
        json["scenes"][0]["nodes"] = json!([0, 1, 2, 3, 4, 5]);
        json["cameras"] =
            json!([{ "type": "perspective", "perspective": { "yfov": 0.9, "znear": 0.1 } }]);
        json["extensions"] =
            json!({ "KHR_lights_punctual": { "lights": [{ "type": "directional" }] } });
        json["extensionsUsed"] = json!(["KHR_lights_punctual"]);
    });
    let scratch = Scratch::new();
    scratch.save("in/a.glb", document);
    scratch.bake("a.glb", Settings::default());
    let text = profile(
        "(Drawn(Solid, Vertices(Long)), 1.0), (Drawn(Shadow, Triangles), 0.3), (Drawn(Shadow, Raster(Pixels)), 0.01),
         (Shaded(Quad, SunShadows), 0.5), (Samples, 0.001), (ShadowMaps, 100.0)",
    );
    scratch.write("out/profile.ron", &text);

    let mut game = Game::new(&scratch.path("out"), default());
    let (camera, world) = (game.camera, game.world());
    let own_sun = world.query_filtered::<Entity, With<DirectionalLight>>().single(world).unwrap();
    world.entity_mut(own_sun).insert(Visibility::Hidden);
    world
        .entity_mut(camera)
        .insert(Projection::from(PerspectiveProjection { fov: 0.9, ..default() }));
    game.spawn("a.glb");
    let world = game.world();
    world
        .query::<&mut DirectionalLight>()
        .iter_mut(world)
        .for_each(|mut own| own.shadow_maps_enabled = true);
    for (entity, mut own) in world.query::<(Entity, &mut Camera)>().iter_mut(world) {
        own.is_active = entity == camera;
    }
    game.run_frames(3);
    let BudgetStatus::Holding { milliseconds, .. } = set_budget(&mut game, 1e6, "profile.ron")
    else {
        panic!()
    };

    let renderer = Renderer::Forward;
    let shot = Shot { size: UVec2::splat(SIZE), samples: 4, renderer, shadows: true, pixels: None };
    let (staging, profile) =
        (shot.stage(&scratch.open("out/a.glb")), CostProfile::parse(text.as_bytes()).unwrap());
    let [plain, with_levels] = [staging.plain, staging.with_levels]
        .map(|stage| profile.renderers[&renderer].estimator.predict(&Sight::new(&stage).at(1.0)));
    assert!(
        (f64::from(milliseconds) / with_levels - 1.0).abs() < 0.01,
        "{milliseconds} and {with_levels}"
    );
    assert!(plain > 1.1 * with_levels, "{plain} and {with_levels}");
}
