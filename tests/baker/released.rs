//! Files that a released version stored open with the same content.

use std::path::Path;

use bevy_polybake::bake::{Baker, Settings};
use bevy_polybake::format::{Folder, Source};
use bevy_polybake::predict::Network;
use serde_json::Value;

use crate::support::Scratch;

const DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/0.1");

fn read_fixture(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(DIRECTORY).join(name)).unwrap()
}

/// Returns `json` without the keys that were added after the release that wrote `released`.
fn retain_keys(json: &Value, released: &Value) -> Value {
    match (json, released) {
        (Value::Array(items), _) => items
            .iter()
            .enumerate()
            .map(|(index, item)| retain_keys(item, &released[index]))
            .collect(),
        (Value::Object(object), Value::Object(keys)) => {
            let entries = object.iter().filter(|(key, _)| keys.contains_key(*key));
            entries.map(|(key, value)| (key.clone(), retain_keys(value, &keys[key]))).collect()
        }
        _ => json.clone(),
    }
}

#[test]
fn baked_files_have_the_same_levels() {
    for stem in ["authored_lods", "barrel", "tentacle"] {
        let expected: Value =
            serde_json::from_slice(&read_fixture(&format!("{stem}.inspect.json"))).unwrap();
        let run =
            Scratch::new().run_with(["inspect", &format!("{DIRECTORY}/{stem}.glb"), "--json"]);
        assert_eq!(
            (retain_keys(&run.json(), &expected), run.err.as_str()),
            (expected, ""),
            "{stem}"
        );
    }
    let authored = Source::read("authored_lods.glb".as_ref(), &Folder(DIRECTORY.into())).unwrap();
    let [group] = authored.list_node_groups().collect::<Vec<_>>()[..] else { panic!() };
    assert_eq!(crate::probe::list_level_nodes(group), [[0], [1], [2]]);
    let stored = &authored.document.json()["extensions"]["POLYBAKE_lod"]["handMade"][0];
    assert_eq!(group.bounds.radius, stored["bounds"]["radius"].as_f64().unwrap() as f32);
    assert!(
        group
            .levels
            .iter()
            .zip(stored["levels"].as_array().unwrap())
            .all(|(level, json)| json["maxPixels"] == level.max_pixels)
    );
}

#[test]
fn settings_and_weights_are_read_whole() {
    let root = Folder(DIRECTORY.into());
    let settings = Settings::read(&root).unwrap().rooted(&root.0);
    assert_eq!(
        (settings.overrides[0].proxy, settings.overrides[1].tolerance),
        (Some(60), Some(0.002))
    );
    assert!(settings.network.is_some() && Baker::new(settings).is_ok());
    let weights = read_fixture("polycount.weights");
    assert!(Network::from_bytes(&weights).unwrap().to_bytes() == weights);
}

#[test]
fn a_split_manifest_has_the_same_keys() {
    let scratch = crate::command::with_rock();
    assert_eq!(scratch.run("bake in -o out --split --draft").code, 0);
    let [released, current] = [read_fixture("barrel.lod.json"), scratch.read("out/rock.lod.json")]
        .map(|bytes| {
            let manifest: Value = serde_json::from_slice(&bytes).unwrap();
            let objects = [&manifest, &manifest["bounds"], &manifest["levels"][0]];
            let keys = objects
                .map(|object| object.as_object().unwrap().keys().cloned().collect::<Vec<_>>());
            (manifest["version"].clone(), keys)
        });
    assert_eq!(released, current);
}
