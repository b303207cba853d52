//! `polybake bake --split`.

use std::fs;

use bevy_polybake::format::{Document, Source};
use bevy_polybake::mesh::Stance;
use bevy_polybake::schema::EXTENSION;
use serde_json::{Value, json};

use crate::command::{first_mesh, with_rock};
use crate::corpus::errors_of_each;
use crate::support::shapes::Shape;
use crate::support::{Scratch, arm, edited, grey, morphing, pebble, plain, scene};

/// Returns each level in the manifest of `out/<stem>`, with its file, which must agree with it.
fn levels(scratch: &Scratch, stem: &str) -> Vec<(Value, Source)> {
    let manifest = scratch.read(&format!("out/{stem}.lod.json"));
    let manifest: Value = serde_json::from_slice(&manifest).unwrap();
    let open = |level: &Value| {
        let bytes = scratch.read(&format!("out/{}", level["file"].as_str().unwrap()));
        assert!(level["bytes"] == bytes.len() && level["blake3"] == *blake3::hash(&bytes).to_hex());
        // In a folder of its own, it finds no other file.
        let alone = Scratch::new();
        alone.write("level.glb", bytes);
        let file = alone.open("level.glb");
        assert!(
            file.warnings().is_empty() && !file.document.json().to_string().contains(EXTENSION)
        );
        assert_eq!(level["triangles"], file.model.scene(&[Stance::Rest]).triangle_count());
        (level.clone(), file)
    };
    manifest["levels"].as_array().unwrap().iter().map(open).collect()
}

/// One mesh, drawn at two scales.
fn boulder_and_pebble() -> Document {
    edited(plain(pebble(4).smooth()), |json| {
        let small = json!({ "mesh": 0, "scale": [0.1, 0.1, 0.1], "translation": [1.5, 0, 0] });
        json["nodes"].as_array_mut().unwrap().push(small);
        json["scenes"][0]["nodes"] = json!([0, 1]);
    })
}

fn hand_made() -> Document {
    let rock = |level: u32| {
        (pebble(3 - level).smooth(), grey(), json!({ "name": format!("rock_LOD{level}") }))
    };
    scene([0, 1].map(rock))
}

fn swelling() -> Document {
    plain(morphing(&pebble(3).smooth(), |point| point * 0.2))
}

#[test]
fn one_mesh_splits_into_its_chain_as_lists_or_as_strips_if_asked() {
    let scratch = with_rock();
    for (flags, mode) in [("", 4), (" --topology strips", 5)] {
        let report = scratch.run(&format!("bake in -o out --split --json{flags}")).json();
        let (chain, levels) =
            (first_mesh(&report)["levels"].as_array().unwrap(), levels(&scratch, "rock"));
        assert!(levels[0].0["maxPixels"].is_null() && levels[0].0["triangles"] == 512);
        assert!(chain.len() >= 2 && levels.len() == chain.len() + 1);
        for (baked, (level, file)) in chain.iter().zip(&levels[1..]) {
            assert!(
                level["maxPixels"] == baked["max_pixels"]
                    && level["triangles"] == baked["triangles"]
            );
            assert_eq!(file.document.json()["meshes"][0]["primitives"][0]["mode"], mode);
            let views = file.document.json()["bufferViews"].as_array().unwrap();
            let byte_count: u64 =
                views.iter().map(|view| view["byteLength"].as_u64().unwrap()).sum();
            assert_eq!(
                json!([byte_count, u32::from(mode == 5)]),
                json!([baked["bytes"], baked["strips"]])
            );
            assert!(level["bytes"].as_u64() < levels[0].0["bytes"].as_u64());
            let (name, pixels) = (level["file"].as_str().unwrap(), &level["maxPixels"]);
            assert_eq!(
                scratch.run(&format!("compare in/rock.glb out/{name} --pixels {pixels}")).code,
                0
            );
        }
    }
}

#[test]
fn every_level_keeps_skins_morphs_clips_names_and_textures() {
    let scratch = Scratch::new();
    scratch.save("in/arm.glb", arm(true));
    scratch.save("in/ball.glb", swelling());
    crate::files::save_kit_piece(&scratch, "in/kit/a.gltf");
    assert_eq!(scratch.run("bake in -o out --split --draft --proxy 40").code, 0);
    for name in ["a.lod.json", "a.lod0.glb", "a.lod1.glb"] {
        assert!(scratch.path(&format!("out/kit/{name}")).exists());
    }
    for (name, bytes) in scratch.tree("out/kit") {
        scratch.write(&format!("out/{name}"), bytes);
    }
    for (stem, source) in [("arm", "in/arm.glb"), ("ball", "in/ball.glb"), ("a", "in/kit/a.gltf")] {
        let (source, levels) = (scratch.open(source), levels(&scratch, stem));
        let name = &source.model.mesh_names[0];
        assert!(levels.len() >= 2 && levels[0].1.model.mesh_names[1] == format!("{name}@proxy"));
        for (_, file) in levels {
            for key in ["nodes", "scenes", "materials", "textures"] {
                assert_eq!(file.document.json()[key], source.document.json()[key]);
            }
            assert!(
                file.model.stances(0) == source.model.stances(0)
                    && file.model.mesh_names[0] == *name
            );
        }
    }
}

#[test]
fn each_copy_of_a_mesh_takes_the_level_for_its_own_size() {
    let scratch = Scratch::new();
    scratch.save("in/a.glb", boulder_and_pebble());
    scratch.run("bake in -o out --draft --split");
    scratch.run("bake in -o whole --draft");
    let (baked, levels) = (scratch.open("whole/a.glb"), levels(&scratch, "a"));
    assert!(levels.len() >= 3 && levels[1].1.model.meshes.len() == 2);
    for (level, _) in &levels[1..] {
        let drawn = baked.create_model_at(level["maxPixels"].as_f64().unwrap() as f32);
        assert_eq!(level["triangles"], drawn.scene(&[Stance::Rest]).triangle_count());
    }
}

#[test]
fn a_file_draws_one_level_of_a_hand_made_chain() {
    let scratch = Scratch::new();
    scratch.save("in/a.glb", hand_made());
    scratch.run("bake in -o out --split");
    let triangles = levels(&scratch, "a").into_iter().map(|level| level.0["triangles"].clone());
    assert_eq!(triangles.collect::<Vec<_>>(), [512, 128]);
}

#[test]
fn levels_are_checked_mended_and_cleared_away() {
    let scratch = with_rock();
    let bake = |flags: &str| scratch.run(&format!("bake in -o out --split --draft --json{flags}"));
    assert!(bake(" --check").code == 1 && !scratch.path("out").exists());
    bake(" --jobs 1");
    let clean = scratch.tree("out");
    assert!(scratch.run("bake in -o out --split --draft").out.contains("rock.lod1.glb"));
    assert!(bake("").json()["files"][0]["up_to_date"] == true && bake(" --check").code == 0);
    fs::remove_file(scratch.path("out/rock.lod1.glb")).unwrap();
    assert!(
        bake(" --check").code == 1 && bake(" --jobs 3").code == 0 && scratch.tree("out") == clean
    );

    scratch.write("in/polybake.ron", "(overrides: [(skip: true)])");
    assert!(bake(" --check").code == 1 && scratch.tree("out") == clean);
    bake("");
    assert!(scratch.tree("out").keys().eq(["rock.lod.json", "rock.lod0.glb"]));
}

#[test]
fn a_level_replaces_no_source_and_no_other_models_level() {
    let scratch = with_rock();
    scratch.save("in/web/rock.lod1.glb", plain(pebble(1)));
    let sources = scratch.tree("in");
    let bake = |flags: &str| scratch.run(&format!("bake in -o in/web --split --draft{flags}"));
    assert!(bake("").err.contains("would overwrite a source") && scratch.tree("in") == sources);
    fs::remove_dir_all(scratch.path("in/web")).unwrap();
    assert_eq!((bake("").code, bake(" --tolerance 0.004").code), (0, 0));

    scratch.save("in/rock.gltf", plain(pebble(1)));
    assert!(bake("").err.contains("rename one"));
}

#[test]
#[ignore = "needs the validator"]
fn the_validator_passes_every_level() {
    let scratch = Scratch::new();
    scratch.save("in/chain.glb", hand_made());
    assert_eq!(scratch.run("bake in -o out --split").code, 0);
    for (index, model) in [arm(true), swelling(), boulder_and_pebble()].into_iter().enumerate() {
        scratch.save(&format!("drafts/{index}.glb"), model);
    }
    let assets = concat!(env!("CARGO_MANIFEST_DIR"), "/assets");
    let arguments = ["bake", "drafts", assets, "-o", "out", "--split", "--draft"];
    assert_eq!(scratch.run_with(arguments).code, 0);
    let names = scratch.tree("out").into_keys().filter(|name| name.ends_with(".glb"));
    let paths: Vec<_> = names.map(|name| scratch.path("out").join(name)).collect();
    let errors = errors_of_each(&paths);
    assert!(paths.len() > 20 && errors.iter().all(|own| own.is_empty()), "{paths:?}: {errors:?}");
}
