//! The report and the three.js example, in headless Chromium.
//!
//! `NODE_PATH` must lead to `playwright-core` and `three`.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::probe::Run;
use crate::support::shapes::Shape;
use crate::support::{Scratch, arm, edited, pebble, plain};

/// Returns what `browser.cjs` finds on a page in `scratch`, on which nothing may go wrong.
fn visit(scratch: &Scratch, kind: &str, page: &str) -> Value {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/baker/browser.cjs");
    let output =
        Command::new("node").arg(script).arg(kind).arg(scratch.path("")).arg(page).output();
    let found = Run::from(output.unwrap()).json();
    assert_eq!(found["errors"], json!([]));
    found
}

#[test]
#[ignore = "needs Chromium and playwright-core"]
fn the_report_sorts_keeps_names_as_text_and_needs_no_other_file() {
    const NAME: &str = "</script><img src=x onerror=\"document.title='run'\">";
    let scratch = Scratch::new();
    // As text, 2,048 and 128 would sort between the others.
    for (name, subdivisions) in [("a<b>", 3), ("b", 4), ("c", 0), ("d", 2), ("e", 1)] {
        let rock = plain(pebble(subdivisions).smooth());
        let named = edited(rock, |json| json["meshes"][0]["name"] = NAME.into());
        scratch.save(&format!("in/{name}.glb"), named);
    }
    let baked = scratch.run("bake in -o out --draft --report page.html --json").json();
    let files = baked["files"].as_array().unwrap();
    let levels = files.iter().map(|file| file["meshes"][0]["levels"].as_array().unwrap().len());

    let found = visit(&scratch, "report", "page.html");
    let order = |names: [&str; 5]| names.map(|name| format!("in/{name}.glb"));
    let orders =
        [["b", "a<b>", "d", "e", "c"], ["c", "e", "d", "a<b>", "b"], ["a<b>", "b", "c", "d", "e"]];
    assert_eq!(found["orders"], json!(orders.map(order)));
    assert_eq!(found["unfolded"], json!(["in/a<b>.glb"]));
    assert_eq!(found["flips"], json!([false, true, false]));
    assert_eq!(found["pictures"], files.len() + 3 * levels.sum::<usize>());
    assert!(found["meshes"][0] == NAME && found["title"] == "Levels of detail");
    assert_eq!(found["requests"], json!(["/page.html"]));
}

#[test]
#[ignore = "needs Chromium, playwright-core and three"]
fn three_js_switches_at_the_sizes_of_the_manifest() {
    let scratch = Scratch::new();
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/three");
    for name in ["index.html", "main.js", "split-model.js"] {
        scratch.write(name, fs::read(example.join(name)).unwrap());
    }
    scratch.save("in/arm #1.glb", arm(true));
    assert_eq!(scratch.run("bake in -o models --split --draft").code, 0);
    let manifest: Value = serde_json::from_slice(&scratch.read("models/arm #1.lod.json")).unwrap();
    let levels = manifest["levels"].as_array().unwrap();
    assert!(levels.len() >= 3);

    let around = |[finer, coarser]: &[Value; 2]| {
        let pixels = coarser["maxPixels"].as_f64().unwrap();
        [(1.01 * pixels, finer.clone()), (0.99 * pixels, coarser.clone())]
    };
    let expected: Vec<(f64, Value)> = levels.array_windows().flat_map(around).collect();
    let sizes: String = expected.iter().map(|(pixels, _)| format!("&sizes={pixels}")).collect();
    let found = visit(
        &scratch,
        "three",
        &format!("index.html?model=models/arm%2520%25231.lod.json{sizes}"),
    );
    for (index, (pixels, level)) in expected.iter().enumerate() {
        let (frame, file) = (&found["frames"][index], level["file"].as_str().unwrap());
        let status = format!("{} px: {file}, {} triangles", pixels.round(), level["triangles"]);
        assert_eq!(frame["status"], status);
        // The arm is about a quarter as wide as it is long.
        let share = frame["covered"].as_f64().unwrap() / pixels.powi(2);
        assert!((0.08..0.35).contains(&share), "{share} at {pixels} px");
    }
}
