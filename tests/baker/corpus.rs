//! Real models, from the folder that `POLYBAKE_CORPUS` names, and the Khronos validator.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use bevy_polybake::bake;
use bevy_polybake::format::{Folder, Kind, Source};
use bevy_polybake::mesh::ImageError;
use serde_json::Value;

use crate::probe::errors;
use crate::support::Scratch;
use crate::survival::assert_survives;

pub fn corpus(folder: &str) -> PathBuf {
    std::fs::canonicalize(std::env::var("POLYBAKE_CORPUS").expect("POLYBAKE_CORPUS is not set"))
        .unwrap()
        .join(folder)
}

pub fn open(path: &Path) -> Source {
    Source::read(Path::new(path.file_name().unwrap()), &Folder(path.parent().unwrap().into()))
        .unwrap()
}

/// Returns the codes of the errors that the Khronos validator finds in each file. `NODE_PATH` must lead to it.
pub fn errors_of_each<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<BTreeSet<String>> {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/baker/validate.cjs");
    let output = Command::new("node").arg(script).args(paths).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

pub fn validator_errors(path: &Path) -> BTreeSet<String> {
    errors_of_each([&path.into()]).remove(0)
}

fn is_gltf(path: &Path) -> bool {
    Kind::of(path) == Some(Kind::Gltf)
}

/// Takes each source with its output.
fn assert_no_new_errors(pairs: &[(PathBuf, PathBuf)]) {
    let all = pairs.iter().zip(errors_of_each(pairs.iter().map(|pair| &pair.1)));
    let new: Vec<_> = all
        .filter(|(_, found)| !found.is_empty())
        .filter(|((source, _), found)| {
            !(is_gltf(source) && found.is_subset(&validator_errors(source)))
        })
        .collect();
    assert!(new.is_empty(), "{new:#?}");
}

/// Bakes a folder, of which every model must come out valid and whole. Returns each with its output.
fn bake_all(scratch: &Scratch, folder: &Path, flags: &[&str]) -> Vec<(PathBuf, PathBuf)> {
    // The plugin's tests bake the same corpus, so a cache that the caller names is shared.
    let cache = std::env::var("POLYBAKE_CACHE").unwrap_or("cache".into());
    let arguments = ["bake", folder.to_str().unwrap(), "-o", "out", "--json", "--cache", &cache];
    let report = scratch.run_with(arguments.iter().chain(flags).copied()).json();
    let pair = |file: &Value| {
        (file["source"].as_str().unwrap().into(), scratch.path(file["output"].as_str().unwrap()))
    };
    let pairs: Vec<(PathBuf, _)> = report["files"].as_array().unwrap().iter().map(pair).collect();
    assert_no_new_errors(&pairs);
    for (source, output) in pairs.iter().filter(|pair| is_gltf(&pair.0)) {
        assert_survives(source, output);
    }
    pairs
}

#[test]
#[ignore = "needs the corpus and the validator"]
fn every_bench_model_bakes_to_valid_levels_that_keep_the_promise() {
    let scratch = Scratch::new();
    let pairs = bake_all(&scratch, &corpus("bench"), &[]);
    assert_eq!(pairs.len(), 14);
    for (path, output) in pairs {
        let (model, baked) = (open(&path).model, open(&output));
        for mesh in 0..model.meshes.len() {
            for level in &baked.get_mesh_group(mesh).unwrap().levels {
                let errors = errors(
                    &model.mesh_scene(mesh, 0),
                    &baked.collect_level(level),
                    level.max_pixels,
                );
                assert!(
                    errors.within(ImageError::limits(0.001, level.max_pixels as f32)),
                    "{}: {level:?}",
                    path.display()
                );
            }
        }
        let stances = model.stances(0);
        for pixels in [32, 128, 512] {
            let (source, drawn) =
                (model.scene(&stances), baked.create_model_at(pixels as f32).scene(&stances));
            let errors = bake::compare(&source, &drawn, pixels, 0).unwrap().errors(&drawn);
            assert!(
                errors.patch <= 0.1,
                "{} as a whole at {pixels} px: {errors:?}",
                path.display()
            );
        }
    }
}

#[test]
#[ignore = "needs the corpus and the validator"]
fn every_format_bakes_and_simplifies_to_valid_files() {
    let scratch = Scratch::new();
    let pairs = bake_all(&scratch, &corpus("formats"), &[]);
    assert_eq!(pairs.len(), 52);
    let simplify = |(source, output): (PathBuf, PathBuf)| {
        let small = output.with_added_extension("glb");
        let [from, to] = [&source, &small].map(|path| path.to_str().unwrap());
        let run = scratch.run_with(["simplify", from, "-o", to, "--pixels", "32"]);
        assert!(run.code == 0 || run.err.contains("shows no triangles"), "{}", run.err);
        (run.code == 0).then_some((source, small))
    };
    assert_no_new_errors(&pairs.into_iter().filter_map(simplify).collect::<Vec<_>>());
}

/// Checking them all takes over an hour of one core, so that waits for `POLYBAKE_EXHAUSTIVE`.
#[test]
#[ignore = "needs the corpus and the validator"]
fn the_training_models_bake_to_valid_files() {
    let bake = |folder, flags| bake_all(&Scratch::new(), &corpus(folder), flags).len();
    if std::env::var_os("POLYBAKE_EXHAUSTIVE").is_some() {
        assert_eq!(bake("train", &[]), 960);
    } else {
        assert_eq!((bake("train", &["--draft"]), bake("train/pbr-props", &[])), (960, 3));
    }
}

#[test]
#[ignore = "needs the validator"]
fn the_validator_passes_the_baked_assets_and_fails_a_wrong_file() {
    let scratch = Scratch::new();
    let assets = Path::new(env!("CARGO_MANIFEST_DIR")).join("assets");
    for (source, output) in bake_all(&scratch, &assets, &[]) {
        assert_eq!((validator_errors(&source), validator_errors(&output)), Default::default());
    }
    scratch.write("wrong.gltf", r#"{ "asset": { "version": "2.0" }, "scene": 3 }"#);
    assert!(!validator_errors(&scratch.path("wrong.gltf")).is_empty());
}
