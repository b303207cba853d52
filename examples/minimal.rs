//! One plugin, and a model that loads as it would without it. Save over the file to see it change.
//!
//! ```sh
//! cargo run --release --features demo --example minimal
//! ```

use bevy::core_pipeline::tonemapping::Tonemapping;
use bevy::prelude::*;
use bevy_polybake::prelude::*;

fn main() {
    App::new()
        .add_plugins((DefaultPlugins, PolybakePlugin::default()))
        .add_systems(Startup, spawn)
        .add_systems(Update, (dolly, tell))
        .run();
}

fn spawn(mut commands: Commands, assets: Res<AssetServer>) {
    commands.spawn(WorldAssetRoot(assets.load("barrel.glb#Scene0")));
    commands.spawn((Camera3d::default(), Tonemapping::Linear));
    commands.spawn((
        DirectionalLight { illuminance: 4000.0, ..default() },
        Transform::from_xyz(2.0, 3.0, 3.0).looking_at(Vec3::ZERO, Vec3::Y),
    ));
}

fn dolly(time: Res<Time>, mut camera: Single<&mut Transform, With<Camera>>) {
    let distance = 22.0 - 18.0 * (time.elapsed_secs() * 0.3).cos();
    **camera = Transform::from_xyz(0.0, 0.4 * distance, distance).looking_at(Vec3::ZERO, Vec3::Y);
}

fn tell(switched: Query<&DrawnLevel, Changed<DrawnLevel>>) {
    for drawn in &switched {
        info!("level {} at {:.0} px", drawn.level(), drawn.pixels());
    }
}
