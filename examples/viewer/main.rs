//! Shows any glTF file with its levels, and again whenever it is saved.
//!
//! ```sh
//! cargo run --release --features demo --example viewer -- assets/asteroid.glb
//! ```

mod orbit;
mod paint;

use std::path::PathBuf;

use bevy::core_pipeline::tonemapping::Tonemapping;
use bevy::diagnostic::DiagnosticsStore;
use bevy::pbr::wireframe::{WireframeConfig, WireframePlugin};
use bevy::prelude::*;
use bevy_polybake::prelude::*;

use crate::paint::Paint;

const HELP: &str = "Drag: orbit   Wheel: zoom   W: wireframe   C: level colours   S: strips   0-9: level   A: automatic";

fn main() -> Result {
    let file = std::env::args_os().nth(1).map_or("assets/asteroid.glb".into(), PathBuf::from);
    let file = file.canonicalize().map_err(|cause| format!("{}: {cause}", file.display()))?;
    let (folder, name) = file.parent().zip(file.file_name()).ok_or("name a file")?;
    let assets = AssetPlugin { file_path: folder.to_string_lossy().into(), ..default() };
    let scene = GltfAssetLabel::Scene(0).from_asset(PathBuf::from(name));
    let spawn = move |mut commands: Commands, assets: Res<AssetServer>| {
        commands.spawn((WorldAssetRoot(assets.load(&scene)), LodControl::Auto));
        let lamp = (
            DirectionalLight { illuminance: 3000.0, ..default() },
            Transform::default().looking_to(vec3(-1.0, -1.0, -2.0), Vec3::Y),
        );
        commands.spawn((
            Camera3d::default(),
            Tonemapping::Linear,
            AmbientLight { brightness: 300.0, ..default() },
            children![lamp],
        ));
        commands.spawn((
            Text::default(),
            TextFont::from_font_size(15.0),
            Node { margin: px(12).all(), ..default() },
        ));
    };
    App::new()
        .add_plugins((DefaultPlugins.set(assets), PolybakePlugin::default(), LodDiagnosticsPlugin))
        .add_plugins((WireframePlugin::default(), orbit::plugin, paint::plugin))
        .add_systems(Startup, spawn)
        .add_systems(Update, (press_keys, show_counts))
        .run();
    Ok(())
}

fn press_keys(
    keys: Res<ButtonInput<KeyCode>>,
    mut control: Single<&mut LodControl, With<WorldAssetRoot>>,
    mut wireframe: ResMut<WireframeConfig>,
    mut paint: ResMut<Paint>,
) {
    use KeyCode::*;
    let digits = [Digit0, Digit1, Digit2, Digit3, Digit4, Digit5, Digit6, Digit7, Digit8, Digit9];
    for &key in keys.get_just_pressed() {
        let toggled = |mode| if *paint == mode { Paint::Own } else { mode };
        match (key, digits.iter().position(|&digit| digit == key)) {
            (_, Some(level)) => **control = LodControl::Force(level),
            (KeyA, _) => **control = LodControl::Auto,
            (KeyW, _) => wireframe.global = !wireframe.global,
            (KeyC, _) => *paint = toggled(Paint::Levels),
            (KeyS, _) => *paint = toggled(Paint::Strips),
            _ => {}
        }
    }
}

fn show_counts(
    mut text: Single<&mut Text>,
    mut events: MessageReader<BakeEvent>,
    mut news: Local<String>,
    entities: Query<&DrawnLevel>,
    (store, paint): (Res<DiagnosticsStore>, Res<Paint>),
) {
    for event in events.read() {
        *news = match event {
            BakeEvent::Started(_) => "Baking".into(),
            BakeEvent::Finished(_) => String::new(),
            BakeEvent::Failed(_, fault) => fault.clone(),
        };
    }
    let [drawn, saved] =
        [LodDiagnosticsPlugin::TRIANGLES_DRAWN, LodDiagnosticsPlugin::TRIANGLES_SAVED]
            .map(|path| store.get(&path).and_then(|own| own.value()).unwrap_or(0.0));
    // Strips are shown by a second copy of each level.
    let drawn = if *paint == Paint::Strips { drawn / 2.0 } else { drawn };
    let largest = entities.iter().max_by(|a, b| a.pixels().total_cmp(&b.pixels()));
    let (level, pixels) = largest.map_or((0, 0.0), |own| (own.level(), own.pixels()));
    text.0 = format!(
        "{HELP}\n{drawn} of {} triangles\nLargest mesh: level {level} at {pixels:.0} px\n{}",
        drawn + saved,
        *news
    );
}
