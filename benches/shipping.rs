//! What this crate adds to a game's build time and to its binary.
//!
//! Bevy takes longer to build than all the rest, and each set of features would build it again. So
//! the games link the Bevy that the benchmarks were built with, by calling `rustc` directly.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::measure::{output, processor_time};
use crate::{Fallible, heading};

const GAME: &str = r#"
use bevy::prelude::*;

fn main() {
    let mut app = App::new();
    app.add_plugins(DefaultPlugins).add_systems(Startup, spawn);
    #[cfg(polybake)]
    app.add_plugins(bevy_polybake::PolybakePlugin::default());
    app.run();
}

fn spawn(mut commands: Commands, assets: Res<AssetServer>) {
    commands.spawn(WorldAssetRoot(assets.load("barrel.glb#Scene0")));
}"#;

/// A crate that needs only the baker, with the README's profile.
const TOOL: &str = concat!(
    "package = { name = 'tool', edition = '2024' }
    lib.path = 'empty.rs'
    workspace = {}
    profile.dev.package = { bevy_polybake.opt-level = 3, meshopt.opt-level = 3 }
    dependencies.bevy_polybake = { default-features = false, features = ['baker'], path = '",
    env!("CARGO_MANIFEST_DIR"),
    "' }"
);

pub fn run() -> Fallible {
    let (folder, mut libraries) = (tempfile::tempdir()?, libraries()?);
    let folder = folder.path();
    let whole = libraries.remove("bevy_polybake").ok_or("this crate was not built")?;
    let rustc = || -> Fallible<Command> {
        let mut rustc = Command::new("rustc");
        let built = Path::new(&libraries["bevy"]).parent().ok_or("a file has a folder")?;
        rustc.args(["--edition=2024", "-Copt-level=3", "-Cstrip=symbols", "-L"]).arg(built);
        rustc.args(libraries.iter().map(|(name, path)| format!("--extern={name}={path}")));
        Ok(rustc)
    };
    let plugin = folder.join("libbevy_polybake.rlib").display().to_string();
    let alone = ["src/lib.rs", "--crate-name=bevy_polybake", "--crate-type=lib", "-o", &plugin];
    let plugin_time = processor_time(rustc()?.args(alone).arg(r#"--cfg=feature="plugin""#))?;
    let baker_time = plugin_time + cold_baker(folder)?;

    fs::write(folder.join("game.rs"), GAME)?;
    let megabytes = |library: Option<&str>| -> Fallible<f64> {
        let with =
            library.map(|own| ["--cfg=polybake".into(), format!("--extern=bevy_polybake={own}")]);
        let mut rustc = rustc()?;
        output(rustc.args(with.iter().flatten()).arg("game.rs").current_dir(folder))?;
        Ok(fs::metadata(folder.join("game"))?.len() as f64 / 1e6)
    };
    let bevy = megabytes(None)?;
    heading("the game | build time | stripped release binary");
    println!("| Bevy alone | | {bevy:.1} MB |");
    for (name, seconds, library) in
        [("`plugin`", plugin_time, &plugin), ("with the baker", baker_time, &whole)]
    {
        println!(
            "| {name} | {seconds:.0} s more | {:.1} MB more |",
            megabytes(Some(library))? - bevy
        );
    }
    Ok(())
}

/// Returns the processor time of a cold debug build of the baker, with all that it depends on.
fn cold_baker(folder: &Path) -> Fallible<f64> {
    fs::write(folder.join("Cargo.toml"), TOOL)?;
    fs::write(folder.join("empty.rs"), "")?;
    fs::copy("Cargo.lock", folder.join("Cargo.lock"))?;
    processor_time(cargo("build --offline --target-dir=target").current_dir(folder))
}

/// Returns the optimised library of this crate and of each that it depends on, by the crate's name.
fn libraries() -> Fallible<BTreeMap<String, String>> {
    let metadata = "metadata --format-version=1 --features=bench --filter-platform=host-tuple";
    let graph = serde_json::from_slice::<Value>(&output(&mut cargo(metadata))?)?["resolve"].take();
    let root = items(&graph["nodes"]).find(|node| node["id"] == graph["root"]).ok_or("no root")?;
    let is_direct =
        |id: &Value| *id == root["id"] || items(&root["dependencies"]).any(|own| own == id);

    let messages = output(&mut cargo("bench --features=bench --no-run --message-format=json"))?;
    let library = |message: Value| {
        (is_direct(&message["package_id"]) && message["profile"]["opt_level"] == "3")
            .then_some(())?;
        let path = items(&message["filenames"])
            .filter_map(Value::as_str)
            .find(|own| own.ends_with(".rlib"))?;
        Some((message["target"]["name"].as_str()?.into(), path.into()))
    };
    let messages = serde_json::Deserializer::from_slice(&messages).into_iter();
    Ok(messages.flatten().filter_map(library).collect())
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn cargo(arguments: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(arguments.split(' '));
    cargo
}
