//! No command replaces a source, and a bake replaces only what a bake wrote.

use std::fs;
use std::process::Stdio;

use bevy_polybake::format::Document;
use bevy_polybake::schema::EXTENSION;
use glam::Vec4;
use serde_json::{Value, json};

use crate::probe::Run;
use crate::support::shapes::{Shape, png};
use crate::support::{Scratch, pebble, plain};

const TRIANGLE_OBJ: &str = "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n";

fn create_png(shade: f32) -> Vec<u8> {
    png(2, |_| Vec4::splat(shade).with_w(1.0))
}

fn edit_json(scratch: &Scratch, name: &str, edit: impl FnOnce(&mut Value)) {
    let mut json: Value = serde_json::from_slice(&scratch.read(name)).unwrap();
    edit(&mut json);
    scratch.write(name, json.to_string());
}

/// Saves `<directory>/<stem>.gltf`, which refers to a `wood.png` of this `shade` beside it.
fn save_textured_model(scratch: &Scratch, directory: &str, stem: &str, shade: f32) {
    let name = format!("{directory}/{stem}.gltf");
    scratch.save(&name, plain(pebble(1)));
    scratch.write(&format!("{directory}/wood.png"), create_png(shade));
    edit_json(scratch, &name, |json| json["images"] = json!([{ "uri": "wood.png" }]));
}

fn create_assets() -> Scratch {
    let scratch = Scratch::new();
    scratch.save("assets/chair.glb", plain(pebble(2)));
    save_textured_model(&scratch, "assets", "table", 0.2);
    save_textured_model(&scratch, "assets/props", "stool", 0.8);
    scratch.write("incoming/chair.obj", TRIANGLE_OBJ);
    scratch
}

/// Asserts that the command fails with a message that has all `names`, and changes nothing under `directory`.
#[track_caller]
fn assert_refused(scratch: &Scratch, directory: &str, command: &str, names: &[&str]) {
    let before = scratch.tree(directory);
    let run = scratch.run(command);
    assert!(
        run.code == 1 && run.err.contains("would overwrite a source"),
        "{command}: {}",
        run.err
    );
    assert!(names.iter().all(|name| run.err.contains(name)), "{command}: {}", run.err);
    assert!(scratch.tree(directory) == before, "{command}");
}

#[test]
fn a_bake_into_a_source_directory_writes_nothing() {
    let names = ["assets/table.gltf", "assets/props/wood.png"];
    assert_refused(&create_assets(), "assets", "bake assets -o assets/props", &names);
}

#[test]
fn a_bake_replaces_no_unbaked_model() {
    let scratch = create_assets();
    assert_refused(
        &scratch,
        "assets",
        "bake incoming -o assets",
        &["incoming/chair.obj", "assets/chair.glb"],
    );
    assert_refused(&scratch, "assets", "bake assets -o assets/new/..", &["assets/chair.glb"]);

    // An earlier bake of that path does not make a later model there an output.
    assert_eq!(scratch.run("bake incoming -o out").code, 0);
    scratch.write("out/chair.glb", scratch.read("assets/chair.glb"));
    assert_refused(&scratch, "out", "bake incoming -o out", &["out/chair.glb"]);

    scratch.write("out/chair.lod.json", r#"{ "levels": "written by another tool" }"#);
    assert_refused(&scratch, "out", "bake incoming -o out --split", &["out/chair.lod.json"]);
}

#[test]
fn a_file_without_meshes_is_replaced_only_if_a_bake_wrote_it() {
    let scratch = Scratch::new();
    let create_clip = |name: &str| {
        json!({ "asset": { "version": "2.0" }, "nodes": [{ "name": name }] }).to_string()
    };
    for name in ["walk", "run"] {
        scratch.write("in/clip.gltf", create_clip(name));
        assert_eq!(scratch.run("bake in -o out --no-cache").code, 0);
    }
    scratch.write("out/clip.gltf", create_clip("jump"));
    assert_refused(&scratch, "out", "bake in -o out --no-cache", &["out/clip.gltf"]);
}

#[test]
fn a_texture_is_replaced_only_while_it_is_a_copy_that_no_source_uses() {
    let scratch = Scratch::new();
    let command = "bake in -o out --no-cache";
    scratch.write("out/wood.png", create_png(0.1));
    save_textured_model(&scratch, "in", "table", 0.2);
    assert_refused(&scratch, "out", command, &["in/wood.png", "out/wood.png"]);

    fs::remove_file(scratch.path("out/wood.png")).unwrap();
    for shade in [0.3, 0.4] {
        scratch.write("in/wood.png", create_png(shade));
        assert!(
            scratch.run(command).code == 0 && scratch.read("out/wood.png") == create_png(shade)
        );
    }
    scratch.write("out/wood.png", create_png(0.5));
    assert_refused(&scratch, "out", command, &["out/wood.png"]);

    save_textured_model(&scratch, "out", "stool", 0.4);
    scratch.write("in/wood.png", create_png(0.6));
    assert_refused(&scratch, "out", command, &["out/wood.png", "out/stool.gltf"]);
}

#[test]
fn an_output_directory_of_the_first_release_is_baked_again() {
    let scratch = Scratch::new();
    save_textured_model(&scratch, "in", "table", 0.2);
    assert_eq!(scratch.run("bake in -o out --no-cache").code, 0);
    // That release recorded no hashes of copies.
    edit_json(&scratch, "out/table.gltf", |json| {
        _ = json["extensions"].as_object_mut().unwrap().remove(EXTENSION)
    });
    scratch.write("out/barrel.glb", include_bytes!("../released/0.1/barrel.glb"));
    scratch.write("out/barrel.lod.json", include_bytes!("../released/0.1/barrel.lod.json"));

    scratch.write("in/wood.png", create_png(0.3));
    scratch.save("in/barrel.glb", plain(pebble(1)));
    for flags in ["", " --split"] {
        let run = scratch.run(&format!("bake in -o out --no-cache{flags}"));
        assert_eq!(run.code, 0, "{}", run.err);
    }
    assert!(scratch.read("out/wood.png") == create_png(0.3));
    assert_eq!(scratch.open("out/barrel.glb").model.meshes[0].triangle_count(), 32);
}

#[test]
fn no_spelling_lets_a_command_replace_its_input() {
    let scratch = create_assets();
    let mut outputs = vec!["assets/new/../chair.glb", "assets/props/../new/../chair.glb"];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("assets/props", scratch.path("link")).unwrap();
        outputs.push("new/../link/../chair.glb");
    }
    for command in ["simplify --pixels 16", "strip", "fit", "sparsify --keep 0.5"] {
        for output in &outputs {
            let line = format!("{command} assets/chair.glb -o {output}");
            assert_refused(&scratch, "assets", &line, &["assets/chair.glb", output]);
        }
    }
}

#[test]
fn no_command_replaces_a_file_that_its_input_refers_to() {
    let scratch = create_assets();
    let compare = |model: &str, png: &str| {
        format!("compare assets/chair.glb {model} --pixels 32 --png {png}")
    };
    let names = ["assets/table.gltf", "assets/wood.png"];
    assert_refused(&scratch, "assets", &compare(names[0], names[1]), &names);

    // Neither a map that is not converted nor one outside the asset root is ever read.
    scratch.write("assets/props/a.obj", format!("mtllib a.mtl\nusemtl a\n{TRIANGLE_OBJ}"));
    scratch.write("assets/props/a.mtl", "newmtl a\nmap_Ks WOOD.png\nmap_Kd ../wood.png\n");
    for png in ["assets/props/wood.png", "assets/wood.png"] {
        assert_refused(&scratch, "assets", &compare("assets/props/a.obj", png), &["a.obj", png]);
    }

    fs::rename(scratch.path("assets/table.gltf.bin"), scratch.path("assets/data.glb")).unwrap();
    edit_json(&scratch, names[0], |json| json["buffers"][0]["uri"] = "data.glb".into());
    assert_refused(&scratch, "assets", "strip assets/table.gltf -o assets/data.glb", &["data.glb"]);
    for flag in [
        "--depfile assets/wood.png",
        "--depfile assets/props/a.mtl",
        "--depfile assets/new/../polybake.ron",
    ] {
        assert_refused(&scratch, "assets", &format!("bake assets/table.gltf -o out {flag}"), &[]);
    }
}

#[test]
fn two_bakes_at_once_leave_each_model_with_its_own_buffer() {
    let scratch = Scratch::new();
    let names: Vec<String> = (0..30).map(|index| format!("{index}.gltf")).collect();
    names.iter().for_each(|name| scratch.save(&format!("in/{name}"), plain(pebble(3).smooth())));
    let format_command = |tolerance: &str, output: &str| {
        format!("bake in -o {output} --draft --no-cache --tolerance {tolerance}")
    };
    let tolerances = ["0.001", "0.01"];
    let expected = tolerances.map(|tolerance| {
        assert_eq!(scratch.run(&format_command(tolerance, tolerance)).code, 0);
        scratch.tree(tolerance)
    });
    assert!(expected[0]["0.gltf.bin"] != expected[1]["0.gltf.bin"]);
    for _ in 0..15 {
        let children = tolerances.map(|tolerance| {
            let mut command = scratch.command();
            command
                .args(format_command(tolerance, "out").split(' '))
                .stdout(Stdio::null())
                .spawn()
                .unwrap()
        });
        assert!(children.into_iter().all(|mut child| child.wait().unwrap().success()));
        let found = scratch.tree("out");
        assert!(found.keys().eq(expected[0].keys()));
        for name in &names {
            let pair = [name.clone(), format!("{name}.bin")];
            assert!(
                expected.iter().any(|tree| pair.iter().all(|file| tree[file] == found[file])),
                "{name}"
            );
        }
    }
}

#[test]
fn hidden_files_are_not_copied() {
    let scratch = Scratch::new();
    save_textured_model(&scratch, "in/props", "table", 0.2);
    ["in/.private/notes.txt", "in/props/.env"]
        .iter()
        .for_each(|name| scratch.write(name, "secret"));
    edit_json(&scratch, "in/props/table.gltf", |json| {
        json["extensions"] = json!({ "EXT_notes": { "uri": "../.private/notes.txt" } });
        json["images"] = json!([{ "uri": ".env" }]);
    });
    let run = scratch.run("bake in -o out");
    assert!(
        run.code == 0
            && run.err.contains(".private/notes.txt is hidden")
            && run.err.contains(".env is hidden"),
        "{}",
        run.err
    );
    assert!(scratch.tree("out").keys().eq(["props/table.gltf", "props/table.gltf.bin"]));
}

#[test]
#[cfg(target_os = "linux")]
fn a_name_that_is_not_utf8_bakes_only_if_nothing_must_refer_to_it() {
    use std::os::unix::ffi::OsStrExt;
    let scratch = Scratch::new();
    for extension in ["glb", "gltf"] {
        scratch.save(&format!("in/a.{extension}"), plain(pebble(1)));
        let name = scratch
            .path("in")
            .join(std::ffi::OsStr::from_bytes(b"caf\xe9"))
            .with_extension(extension);
        fs::rename(scratch.path(&format!("in/a.{extension}")), name).unwrap();
    }
    let run = scratch.run("bake in -o out --json");
    assert!(
        run.code == 1 && run.err.contains(".gltf: ") && run.err.contains("not UTF-8"),
        "{}",
        run.err
    );
    let outputs: Vec<_> = fs::read_dir(scratch.path("out")).unwrap().flatten().collect();
    let bytes = fs::read(outputs[0].path()).unwrap();
    let root = bevy_polybake::format::Folder(scratch.path("out"));
    assert!(outputs.len() == 1 && Document::parse(&bytes, "a.glb".as_ref(), &root).is_ok());
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_standard_output_is_an_error() {
    let scratch = create_assets();
    for arguments in ["inspect assets/chair.glb --json", "bake incoming -o out", "--help"] {
        let full = fs::File::options().write(true).open("/dev/full").unwrap();
        let run =
            Run::from(scratch.command().args(arguments.split(' ')).stdout(full).output().unwrap());
        assert!(run.code == 1 && run.err.contains("standard output"), "{arguments}: {}", run.err);
    }
}
