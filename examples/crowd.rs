//! Thousands of models, some of them animated. Space turns levels off and on.
//!
//! ```sh
//! cargo run --release --features demo --example crowd
//! ```
//!
//! A software driver needs a minute for a frame without levels. `-- 12` makes the field 12 by 12.

use bevy::core_pipeline::tonemapping::Tonemapping;
use bevy::diagnostic::{DiagnosticsStore, FrameTimeDiagnosticsPlugin};
use bevy::prelude::*;
use bevy_polybake::prelude::*;

/// Models along each side of the field.
#[derive(Resource)]
struct Side(i32);

const SPACING: f32 = 3.5;

fn main() {
    App::new()
        .add_plugins((DefaultPlugins, PolybakePlugin::default()))
        .add_plugins((LodDiagnosticsPlugin, FrameTimeDiagnosticsPlugin::default()))
        .insert_resource(ClearColor(Color::srgb(0.1, 0.12, 0.16)))
        .insert_resource(Side(
            std::env::args().nth(1).and_then(|own| own.parse().ok()).unwrap_or(50),
        ))
        .add_systems(Startup, spawn_crowd)
        .add_systems(Update, (start_waving, circle, toggle_levels, show_counts))
        .run();
}

fn spawn_crowd(mut commands: Commands, assets: Res<AssetServer>, side: Res<Side>) {
    let Side(side) = *side;
    let kinds = [("asteroid", 1.0), ("barrel", 1.0), ("tentacle", 0.0)]
        .map(|(name, height)| (assets.load(format!("{name}.glb#Scene0")), height));
    for index in 0..side * side {
        let (scene, height) = kinds[index as usize % kinds.len()].clone();
        let cell = (IVec2::new(index % side, index / side) - side / 2).as_vec2() * SPACING;
        let place = Transform::from_xyz(cell.x, height, cell.y);
        commands.spawn((
            WorldAssetRoot(scene),
            place.with_rotation(Quat::from_rotation_y(index as f32)),
        ));
    }
    commands.spawn((
        DirectionalLight { illuminance: 4000.0, ..default() },
        Transform::from_xyz(2.0, 3.0, 3.0).looking_at(Vec3::ZERO, Vec3::Y),
    ));
    commands.spawn((
        Camera3d::default(),
        Tonemapping::Linear,
        AmbientLight { brightness: 250.0, ..default() },
    ));
    commands.spawn((Text::default(), Node { margin: px(12).all(), ..default() }));
}

fn start_waving(
    mut commands: Commands,
    mut players: Query<(Entity, &mut AnimationPlayer), Added<AnimationPlayer>>,
    mut wave: Local<Option<(Handle<AnimationGraph>, AnimationNodeIndex)>>,
    assets: Res<AssetServer>,
) {
    let (graph, wave) = wave.get_or_insert_with(|| {
        let (graph, wave) = AnimationGraph::from_clip(assets.load("tentacle.glb#Animation0"));
        (assets.add(graph), wave)
    });
    for (index, (entity, mut player)) in players.iter_mut().enumerate() {
        player.play(*wave).repeat().seek_to(index as f32 * 0.37);
        commands.entity(entity).insert(AnimationGraphHandle(graph.clone()));
    }
}

fn circle(time: Res<Time>, side: Res<Side>, mut camera: Single<&mut Transform, With<Camera>>) {
    let eye = Vec2::from_angle(0.8 + time.elapsed_secs() * 0.02) * side.0 as f32 * SPACING * 0.45;
    let eye = Vec3::new(eye.x, 7.0, eye.y);
    **camera = Transform::from_translation(eye).looking_at(eye.with_y(0.0) * 0.7, Vec3::Y);
}

fn toggle_levels(keys: Res<ButtonInput<KeyCode>>, mut settings: ResMut<LodSettings>) {
    if keys.just_pressed(KeyCode::Space) {
        settings.enabled = !settings.enabled;
    }
}

fn show_counts(
    mut text: Single<&mut Text>,
    store: Res<DiagnosticsStore>,
    settings: Res<LodSettings>,
) {
    let [drawn, saved, frame] = [
        LodDiagnosticsPlugin::TRIANGLES_DRAWN,
        LodDiagnosticsPlugin::TRIANGLES_SAVED,
        FrameTimeDiagnosticsPlugin::FRAME_TIME,
    ]
    .map(|path| store.get(&path).and_then(|own| own.smoothed()).unwrap_or(0.0));
    let state = if settings.enabled { "on" } else { "off" };
    text.0 = format!(
        "Levels {state} (Space)\n{drawn:.0} triangles drawn, {saved:.0} saved\n{frame:.1} ms a frame"
    );
}
