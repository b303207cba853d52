//! The `polybake` binary, end to end.

use serde_json::{Value, json};

use crate::support::shapes::Shape;
use crate::support::{Scratch, pebble, plain};

pub fn with_rock() -> Scratch {
    let scratch = Scratch::new();
    scratch.save("in/rock.glb", plain(pebble(3).smooth()));
    scratch
}

pub fn first_mesh(report: &Value) -> &Value {
    &report["files"][0]["meshes"][0]
}

#[test]
fn bake_prints_a_table_and_inspect_and_compare_agree_with_it() {
    let scratch = with_rock();
    let source = scratch.read("in/rock.glb");
    let run = scratch.run("bake in -o out");
    assert!(run.code == 0 && run.err.is_empty() && scratch.read("in/rock.glb") == source);
    for word in ["rock.glb", "triangles", "NMSE", "patch", "bytes", "512", " px", "1 baked"] {
        assert!(run.out.contains(word), "{word} in {}", run.out);
    }
    let levels = first_mesh(&scratch.run("bake in -o out --json").json())["levels"].clone();
    assert_eq!(scratch.run("inspect out/rock.glb --json").json()["meshes"][0]["levels"], levels);
    assert!(levels.as_array().unwrap().len() >= 2);
    for level in levels.as_array().unwrap() {
        let reading = scratch
            .run(&format!(
                "compare in/rock.glb out/rock.glb --pixels {} --json",
                level["max_pixels"]
            ))
            .json();
        assert_eq!(
            (&reading["triangles"], &reading["within_limits"]),
            (&level["triangles"], &json!(true))
        );
    }
}

#[test]
fn a_second_bake_does_no_mesh_work() {
    let scratch = with_rock();
    let state = || {
        let report = scratch.run("bake in -o out --json").json();
        (
            first_mesh(&report)["searched"] == true,
            report["files"][0]["up_to_date"] == true,
            scratch.read("out/rock.glb"),
        )
    };
    let (searched, up_to_date, output) = state();
    assert!(searched && !up_to_date);
    assert!(state() == (false, true, output.clone()));
    scratch.write("out/rock.glb", "damaged");
    assert_eq!(scratch.run("bake in -o out --check").code, 1);
    assert!(scratch.read("out/rock.glb") == b"damaged" && state() == (false, false, output));
    assert_eq!(scratch.run("bake in -o out --check").code, 0);
}

#[test]
fn the_output_does_not_depend_on_the_thread_count() {
    let scratch = Scratch::new();
    scratch.save("arm.glb", crate::support::arm(true));
    let bake = |threads: &str| {
        let status = scratch
            .command()
            .env("RAYON_NUM_THREADS", threads)
            .args(["bake", "arm.glb", "--no-cache", "-o", threads])
            .output();
        assert!(status.unwrap().status.success());
        scratch.read(&format!("{threads}/arm.glb"))
    };
    assert!(bake("1") == bake("5"));
}

#[test]
fn flags_win_over_the_settings_file() {
    let scratch = with_rock();
    let levels = |flags: &str| {
        first_mesh(&scratch.run(&format!("bake in -o out --json{flags}")).json())["levels"].clone()
    };
    let usual = levels("");
    scratch.write(
        "in/polybake.ron",
        "\u{feff}// Rough rocks\r\n(overrides: [(path: \"*.glb\", tolerance: 0.004)])\r\n",
    );
    assert_ne!(levels(""), usual);
    assert_eq!(levels(" --tolerance 0.001"), usual);

    scratch.write("in/polybake.ron", "(\n  tolerence: 0.004,\n)");
    let run = scratch.run("bake in -o out");
    assert!(
        run.code == 1 && run.err.contains("polybake.ron, line 2") && run.err.contains("tolerence"),
        "{}",
        run.err
    );
}

#[test]
fn sources_are_never_overwritten() {
    let scratch = with_rock();
    let source = scratch.read("in/rock.glb");
    for line in [
        "bake in -o in",
        "bake in/rock.glb -o in/../in",
        "simplify in/rock.glb -o in/./rock.glb --pixels 32",
        "strip in/rock.glb -o in/rock.glb",
    ] {
        let run = scratch.run(line);
        assert!(
            run.code == 1
                && run.err.contains("would overwrite a source")
                && scratch.read("in/rock.glb") == source,
            "{line}"
        );
    }
    // An output folder inside the input is fine, and is not read as input.
    for _ in 0..2 {
        assert_eq!(
            scratch.run("bake in -o in/baked --json").json()["files"].as_array().unwrap().len(),
            1
        );
    }
}

#[test]
fn an_output_folder_among_the_sources_is_not_read_and_loses_none_of_them() {
    let scratch = with_rock();
    assert_eq!(scratch.run("bake in -o in/baked --draft").code, 0);
    let report = scratch.run("bake in/baked in/rock.glb -o in/baked --draft --json").json();
    assert_eq!(report["files"].as_array().unwrap().len(), 1);

    scratch.save("in/props/rock.glb", plain(pebble(1)));
    let source = scratch.read("in/props/rock.glb");
    assert!(scratch.run("bake in/rock.glb -o in/props").err.contains("would overwrite a source"));
    assert!(scratch.read("in/props/rock.glb") == source);
}

#[test]
fn a_path_that_does_not_exist_does_not_stop_the_others() {
    let scratch = with_rock();
    let run = scratch.run("bake absent.glb in/rock.glb -o out --draft");
    assert!(run.code == 1 && run.err.starts_with("error: absent.glb: "), "{}", run.err);
    assert!(
        run.out.contains("1 baked, 0 up to date, 1 failed")
            && scratch.path("out/rock.glb").exists()
    );
}

#[test]
fn check_fails_for_each_output_that_is_missing_or_stale_and_writes_nothing() {
    let scratch = Scratch::new();
    let check = |flags: &str| scratch.run(&format!("bake in -o out --draft --check{flags}")).code;
    crate::files::save_kit_piece(&scratch, "in/kit/a.gltf");
    assert!(check("") == 1 && !scratch.path("out").exists());
    for output in ["out/kit/a.gltf", "out/kit/a.gltf.bin", "out/maps/old atlas.png"] {
        scratch.run("bake in -o out --draft");
        assert_eq!((check(""), check(" --no-cache"), check(" --tolerance 0.02")), (0, 0, 1));
        std::fs::remove_file(scratch.path(output)).unwrap();
        assert!(check("") == 1 && !scratch.path(output).exists(), "{output}");
    }
    scratch.run("bake in -o out --draft");
    scratch.save("in/kit/a.gltf", plain(pebble(1)));
    assert_eq!(check(""), 1);
}

#[test]
fn two_sources_for_one_output_are_an_error() {
    let scratch = with_rock();
    scratch.write("in/Rock.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n");
    let run = scratch.run("bake in -o out");
    assert!(run.code == 1 && run.err.contains("rename one") && !scratch.path("out").exists());
}

#[test]
fn simplify_meets_the_limits_and_compare_can_fail() {
    let scratch = with_rock();
    let triangles =
        scratch.run("simplify in/rock.glb -o small.glb --pixels 32 --json").json()["triangles"]
            .clone();
    assert!(
        triangles.as_u64().unwrap() < 128
            && scratch.read("small.glb").len() < scratch.read("in/rock.glb").len() / 2
    );
    assert_eq!(
        scratch.run("compare in/rock.glb small.glb --pixels 32 --png a.png --json").json()["triangles"],
        triangles
    );
    let picture = image::load_from_memory(&scratch.read("a.png")).unwrap();
    assert!(picture.width() >= 3 * 32 && picture.height() >= 3 * 32);

    let run = scratch.run("compare in/rock.glb small.glb --pixels 256");
    assert!(run.code == 1 && run.out.contains("past the limit"));
    assert_eq!(
        scratch.run("simplify in/rock.glb -o small.glb --triangles 100 --json").json()["triangles"],
        100
    );
}

#[test]
fn strip_keeps_the_picture_and_an_obj_files_vertex_numbers() {
    let scratch = with_rock();
    let report = scratch.run("strip in/rock.glb -o strips.glb --mode shortest --json").json();
    assert!(report["triangles"] == 512 && report["indices"].as_u64().unwrap() < 900);
    assert!(
        scratch.run("compare in/rock.glb strips.glb --pixels 64 --json").json()["errors"]["nmse"]
            .as_f64()
            .unwrap()
            < 1e-6
    );

    scratch.write("quad.obj", "v 9 9 9\nv 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf 2 3 4 5\n");
    assert_eq!(scratch.run("strip quad.obj -o quad.objf --mode sequential").code, 0);
    let text = String::from_utf8(scratch.read("quad.objf")).unwrap();
    assert!(["t 3 4 2 5", "t 5 2 4 3"].contains(&text.lines().nth(5).unwrap()), "{text}");
}

#[test]
fn usage_faults_exit_with_2_and_input_faults_with_1() {
    let scratch = with_rock();
    for line in [
        "bake in",
        "simplify in/rock.glb -o a.glb",
        "simplify in/rock.glb -o a.obj --pixels 9",
        "compare a b --pixels 0",
        "bake in -o out --tolerance 0",
        "bake in -o out --proxy 3",
        "bake in -o out --jobs 0",
        "bake in -o out --report in/rock.glb",
        "bake in -o out --check --report a.html",
    ] {
        assert_eq!(scratch.run(line).code, 2, "{line}");
    }
    let run = scratch.run("inspect absent.glb --json");
    assert!(
        run.code == 1
            && serde_json::from_str::<Value>(&run.out).unwrap()["error"]
                .as_str()
                .unwrap()
                .starts_with("absent.glb: ")
    );
}

#[test]
fn quiet_leaves_faults_and_answers_and_verbose_adds_the_files() {
    let scratch = with_rock();
    let quiet = scratch.run("bake in -o out --draft --quiet");
    assert!(quiet.code == 0 && quiet.out.is_empty() && quiet.err.is_empty());
    assert!(scratch.run("-q inspect out/rock.glb").out.contains("512"));

    scratch.write("in/\u{1b}[31m.obj", "f 1 2 3\n");
    assert!(scratch.run("bake in -o out --draft -q").err.starts_with("error: "));
    let verbose = scratch.run("--jobs 3 bake in -o out --draft --verbose");
    for words in ["Threads: 3", "reads in/rock.glb", "bakes to out/rock.glb"] {
        assert!(verbose.err.contains(words), "{words} in {}", verbose.err);
    }
    assert!(!(verbose.out + &verbose.err).contains(['\u{1b}', '\r']));
}

#[test]
fn every_command_has_examples_whose_flags_exist_and_completions() {
    let scratch = Scratch::new();
    // The others stop at their missing input, and `calibrate` at an output that is taken.
    scratch.write("profile.ron", "no profile");
    let (help, script) = (scratch.run("--help").out, scratch.run("completions bash").out);
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands: Vec<&str> = listed.map_while(|line| line.split_whitespace().next()).collect();
    assert!(commands.len() >= 9 && script.contains("--depfile"));
    for command in commands.into_iter().filter(|command| *command != "help") {
        let help = scratch.run(&format!("{command} --help")).out;
        let examples = help.split_once("Examples:").expect(command).1.lines();
        let examples = examples.filter_map(|line| line.strip_prefix("  polybake "));
        for example in examples.map(|line| line.split("  ").next().unwrap()) {
            let run = scratch.run(example.split(" >").next().unwrap());
            assert!(example.starts_with(command) && run.code != 2, "{example}: {}", run.err);
        }
    }
}

#[test]
fn the_proxy_flag_wins_over_the_settings_file() {
    let scratch = with_rock();
    scratch.write("in/polybake.ron", "(proxy: 20)");
    let proxy = |flags: &str| {
        first_mesh(&scratch.run(&format!("bake in -o out --draft --json{flags}")).json())["proxy"]
            .as_u64()
    };
    assert_eq!(["", " --proxy 40", " --proxy 0"].map(proxy), [Some(20), Some(40), None]);
}

#[test]
fn an_override_that_matches_nothing_is_reported_with_its_line() {
    let scratch = with_rock();
    let overrides = ["path: \"*.glb\"", "path: \"prop/**\"", "mesh: \"sha*\"", "mesh: \"door\""];
    let lines =
        overrides.map(|pattern| format!("  // {pattern}\n  ({pattern}, proxy: 0),\n")).concat();
    scratch.write("in/polybake.ron", format!("(tolerance: 0.002, overrides: [\n{lines}])"));
    let expected = "warning: in/polybake.ron: line 5: the override for path `prop/**` matches nothing\n\
        warning: in/polybake.ron: line 9: the override for mesh `door` matches nothing\n";
    // The second bake finds the output up to date, and does not parse the model.
    (0..2).for_each(|_| assert_eq!(scratch.run("bake in -o out --draft").err, expected));
    assert_eq!(scratch.run("bake in/rock.glb -o out --draft").err, "");
}

#[test]
fn strip_keeps_the_attributes_and_never_adds_indices() {
    let scratch = Scratch::new();
    for (shape, mode) in [(pebble(3), 5), (pebble(3).with_flat_normals(), 4)] {
        scratch.save("a.glb", plain(shape.clone()));
        let report = scratch.run("strip a.glb -o b.glb --json").json();
        let json = scratch.open("b.glb").document.json().clone();
        let primitive = &json["meshes"][0]["primitives"][0];
        let count = |accessor: &Value| {
            json["accessors"][accessor.as_u64().unwrap() as usize]["count"].as_u64().unwrap()
                as usize
        };
        assert!(
            primitive["attributes"]
                .as_object()
                .unwrap()
                .keys()
                .eq(shape.attributes().iter().map(|attribute| &attribute.name))
        );
        assert_eq!(count(&primitive["attributes"]["POSITION"]), shape.vertex_count());
        assert!(
            count(&primitive["indices"]) <= shape.indices().len()
                && report["indices"] == count(&primitive["indices"])
        );
        assert_eq!(primitive["mode"], mode);
    }
}
