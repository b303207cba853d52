//! `polybake cost` and `polybake calibrate`.

use serde_json::{Value, json};

use crate::command::with_rock;
use crate::support::shapes::Shape;
use crate::support::{Scratch, grey, pebble, profile, scene};

const BY_TRIANGLE: &str = "(Frame, 2.0), (Drawn(Solid, Triangles), 0.01)";

fn number(json: &Value) -> f64 {
    json.as_f64().unwrap()
}

#[test]
fn levels_save_what_their_triangles_cost_and_the_budget_is_a_gate() {
    let scratch = with_rock();
    scratch.write("p.ron", profile(BY_TRIANGLE));
    let cost = |rest: &str| scratch.run(&format!("cost --profile p.ron --pixels 100 {rest}"));
    let unbaked = cost("in/rock.glb --json").json();
    let baked = scratch.run("bake in -o out --json").json();
    assert_eq!(cost("out/rock.glb --json").json(), unbaked);

    let levels = baked["files"][0]["meshes"][0]["levels"].as_array().unwrap();
    let level = levels.iter().rfind(|level| number(&level["max_pixels"]) >= 128.0).unwrap();
    let expected = 2.0 + 0.01 * number(&level["triangles"]);
    assert!((number(&unbaked["milliseconds"]) - expected).abs() < 1e-9, "{unbaked}");
    assert!((number(&unbaked["without_levels"]["milliseconds"]) - 7.12).abs() < 1e-9);

    let [fits, over] =
        [0.01, -0.01].map(|more| cost(&format!("out/rock.glb --budget {}", expected + more)));
    assert!(fits.code == 0 && fits.out.contains("within the budget"), "{}", fits.out);
    assert!(over.code == 1 && over.out.contains("over the budget"), "{}", over.out);
    assert!(!fits.out.contains("outside"));
}

#[test]
fn it_names_what_costs_most_and_what_was_never_calibrated() {
    let scratch = Scratch::new();
    let rock = |(detail, x): (u32, f32)| {
        (pebble(detail).smooth(), grey(), json!({ "translation": [x, 0, 0] }))
    };
    scratch.save("a.glb", scene([(3, 0.0), (4, 3.0), (2, 6.0)].map(rock)));
    scratch.write("polybake.ron", "(overrides: [(skip: true)])");
    scratch.write("p.ron", profile(BY_TRIANGLE));
    let report = scratch.run("cost a.glb --profile p.ron --json").json();
    let names = |list: &str| {
        Value::from_iter(report[list].as_array().unwrap().iter().map(|own| own["name"].clone()))
    };
    assert_eq!(
        (names("topics"), names("meshes")),
        (json!(["triangles", "the frame itself"]), json!(["1", "0", "2"]))
    );
    let excess = &report["with_levels"]["outside_calibration"][0];
    assert_eq!((number(&excess["found"]), number(&excess["largest"])), (2688.0, 2000.0));
    assert!(
        scratch
            .run("cost a.glb --profile p.ron")
            .out
            .contains("outside the calibration in triangles")
    );
}

#[test]
fn a_profile_that_cannot_be_used_is_an_error_that_names_it() {
    let (scratch, good) = (with_rock(), profile(BY_TRIANGLE));
    scratch.write("good.ron", &good);
    scratch.write("cut.ron", &good[..good.len() - 20]);
    scratch.write("newer.ron", good.replace("profile: 1", "profile: 7"));
    let faults = [
        ("absent.ron", "", "No such file"),
        ("cut.ron", "", "line "),
        ("newer.ron", "", "version 7"),
        ("in/rock.glb", "", "not a profile"),
        ("good.ron", " --renderer deferred", "no times for the Deferred renderer"),
    ];
    for (file, more, fault) in faults {
        let run = scratch.run(&format!("cost in/rock.glb --profile {file}{more}"));
        assert!(run.code == 1 && run.err.contains(file) && run.err.contains(fault), "{}", run.err);
    }
    for flag in ["--budget 0", "--budget NaN", "--resolution 0x5", "--samples 3"] {
        assert_eq!(scratch.run(&format!("cost in/rock.glb --profile good.ron {flag}")).code, 2);
    }
}

#[cfg(feature = "calibrate")]
#[test]
fn calibration_overwrites_nothing_but_a_profile() {
    let scratch = Scratch::new();
    scratch.write("polybake.ron", "(tolerance: 0.002)");
    let run = scratch.run("calibrate -o polybake.ron");
    assert!(run.code == 1 && run.err.contains("is not a profile"), "{}", run.err);
    assert_eq!(scratch.read("polybake.ron"), b"(tolerance: 0.002)");
}

#[cfg(feature = "calibrate")]
#[test]
#[ignore = "needs a Vulkan driver"]
fn calibration_writes_a_profile_that_cost_takes() {
    let scratch = with_rock();
    let made =
        scratch.run("calibrate -o p.ron --renderer deferred --scenes 8 --frame 1 --json").json();
    let report = scratch
        .run("cost in/rock.glb --profile p.ron --renderer deferred --resolution 100x60 --json")
        .json();
    assert_eq!(report["adapter"], made["adapter"]);
    assert!(number(&report["milliseconds"]) > 0.0);
    let huge =
        scratch.run("cost in/rock.glb --profile p.ron --renderer deferred --resolution 9000x9000");
    assert!(huge.out.contains("outside the calibration"), "{}", huge.out);
}
