//! `polybake bake --depfile`, and the example builds.

use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{env, fs};

use bevy_polybake::predict::Network;

use crate::files::save_kit_piece;
use crate::probe::Run;
use crate::support::{Scratch, pebble, plain};

const TRIANGLE: &str = "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n";

fn rules(scratch: &Scratch) -> String {
    String::from_utf8(scratch.read("deps/a.d")).unwrap().replace("\\\n  ", "")
}

#[test]
fn the_rules_list_all_that_was_read_also_when_up_to_date() {
    let scratch = Scratch::new();
    save_kit_piece(&scratch, "in/kit/a#$.gltf");
    scratch.write("in/b.obj", format!("mtllib b.mtl\nusemtl wood\n{TRIANGLE}"));
    scratch.write("in/b.mtl", "newmtl wood\nKd 1 0 0\n");
    scratch.write("in/own.weights", Network::shipped().to_bytes());
    scratch.write("in/polybake.ron", r#"(network: "own.weights")"#);
    for up_to_date in [false, true] {
        let report = scratch.run("bake in -o out --draft --depfile deps/a.d --json").json();
        assert_eq!(report["files"][1]["up_to_date"], up_to_date);
        assert_eq!(
            rules(&scratch).lines().take(4).collect::<Vec<_>>(),
            [
                "out/b.glb: in/b.mtl in/b.obj in/own.weights in/polybake.ron",
                r"out/kit/a\#$$.gltf: in/kit/a\#$$.gltf in/kit/a\#$$.gltf.bin in/maps/old\ atlas.png in/own.weights in/polybake.ron",
                "",
                "in/b.mtl:"
            ]
        );
        fs::remove_file(scratch.path("deps/a.d")).unwrap();
    }
}

#[test]
fn a_missing_file_is_watched_through_its_folder_and_a_failure_keeps_the_rules() {
    let scratch = Scratch::new();
    save_kit_piece(&scratch, "in/kit/a.gltf");
    fs::remove_file(scratch.path("in/maps/old atlas.png")).unwrap();
    let bake = || scratch.run("bake in -o out --draft --split --depfile deps/a.d").code;
    let expected = "out/kit/a.lod.json: in in/kit/a.gltf in/kit/a.gltf.bin in/maps\n";
    assert!(bake() == 0 && rules(&scratch).starts_with(expected), "{}", rules(&scratch));
    scratch.write("in/kit/a.gltf.bin", "");
    assert!(bake() == 1 && rules(&scratch).starts_with(expected));
}

#[test]
#[cfg(unix)]
fn a_name_that_no_depfile_can_hold_is_an_error() {
    let scratch = Scratch::new();
    scratch.write("in/a\nb.obj", TRIANGLE);
    let run = scratch.run("bake in -o out --depfile a.d");
    assert!(run.code == 1 && run.err.contains("line break") && !scratch.path("a.d").exists());
}

#[test]
#[ignore = "needs Ninja and Make"]
fn the_example_builds_bake_just_what_has_changed() {
    const BUFFER: &str = "assets/maps/a $1 #.bin";
    let own_folder = Path::new(env!("CARGO_BIN_EXE_polybake")).parent().unwrap().to_owned();
    let others = env::var_os("PATH").unwrap();
    let path = env::join_paths([own_folder].into_iter().chain(env::split_paths(&others))).unwrap();
    for (tool, file) in [("ninja", "build.ninja"), ("make", "Makefile")] {
        let scratch = Scratch::new();
        let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/ninja");
        scratch.write(&format!("examples/ninja/{file}"), fs::read(example.join(file)).unwrap());
        for name in ["asteroid", "tentacle"] {
            scratch.save(&format!("assets/{name}.glb"), plain(pebble(0)));
        }
        // A model is read by its content, so this is glTF with a buffer whose name needs escapes.
        scratch.save("source/barrel.gltf", plain(pebble(0)));
        let model = String::from_utf8(scratch.read("source/barrel.gltf")).unwrap();
        scratch.write(
            "assets/barrel.glb",
            model.replace("barrel.gltf.bin", "maps/a%20%241%20%23.bin"),
        );
        scratch.write(BUFFER, scratch.read("source/barrel.gltf.bin"));

        let build = || {
            let mut command = std::process::Command::new(tool);
            command.current_dir(scratch.path("examples/ninja")).env("PATH", &path);
            let run =
                Run::from(command.env("POLYBAKE_CACHE", scratch.path("cache")).output().unwrap());
            assert_eq!(run.code, 0, "{}{}", run.out, run.err);
            // What is edited next must be newer than these outputs, on a coarse clock too.
            std::thread::sleep(Duration::from_millis(20));
            ["asteroid", "barrel", "tentacle"].map(|name| run.out.contains(name))
        };
        assert_eq!((build(), build()), ([true; 3], [false; 3]), "{tool}");
        let buffer = fs::File::options().append(true).open(scratch.path(BUFFER)).unwrap();
        buffer.set_modified(SystemTime::now()).unwrap();
        assert_eq!((build(), build()), ([false, true, false], [false; 3]), "{tool}");
        scratch.write("assets/polybake.ron", "(tolerance: 0.002)");
        assert_eq!((build(), build()), ([true; 3], [false; 3]), "{tool}");
        fs::remove_file(scratch.path("assets/polybake.ron")).unwrap();
        // Ninja takes a second run to accept a dependency that is newer than an unchanged output.
        let [first, _, third] = [(); 3].map(|()| build());
        assert_eq!((first, third), ([true; 3], [false; 3]), "{tool}");
    }
}

#[test]
#[cfg(unix)]
#[ignore = "needs Make"]
fn make_rebuilds_exactly_when_needed_or_the_name_is_refused() {
    let refused = ["a[1].obj", "a*.obj", "a?.obj", "a%.obj", "a=b.obj", "a;b.obj", "a|b.obj"];
    let accepted = ["a.obj", "a (1).obj", "a(b.obj", "a&b's.obj", "a#$:.obj"];
    for (root, name) in refused.iter().chain(&accepted).map(|name| ("models(old)", *name)) {
        let (scratch, source) = (Scratch::new(), format!("{root}/{name}"));
        scratch.write(&source, TRIANGLE);
        let run = scratch.run_with(["bake", &source, "-o", "out", "--depfile", "a.d"]);
        if refused.contains(&name) {
            assert!(run.code == 1 && run.err.contains("Make would misread"), "{name}: {}", run.err);
            continue;
        }
        let rules = String::from_utf8(scratch.read("a.d")).unwrap();
        let target = rules.lines().next().unwrap().strip_suffix(": \\").unwrap();
        scratch.write("Makefile", format!("{target}:\n\ttrue\ninclude a.d\n"));
        let query_make = || {
            std::process::Command::new("make")
                .arg("-q")
                .current_dir(scratch.path(""))
                .output()
                .unwrap()
                .status
                .code()
        };
        assert_eq!(query_make(), Some(0), "{name}");
        let file = fs::File::options().append(true).open(scratch.path(&source)).unwrap();
        file.set_modified(SystemTime::now() + Duration::from_secs(5)).unwrap();
        assert_eq!(query_make(), Some(1), "{name}");
    }
}
