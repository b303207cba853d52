//! Bad input gets one message that names the file and the fault, and no output.

use bevy_polybake::format::Source;
use serde_json::{Value, json};

use crate::support::{Scratch, edited, pebble, plain};

/// Bakes a good file beside one that `damage` makes from the JSON and buffer of another, and returns the message.
fn refusal(damage: impl FnOnce(&mut Value, &mut Vec<u8>)) -> String {
    let scratch = Scratch::new();
    scratch.save("in/bad.gltf", plain(pebble(1)));
    let (mut json, mut buffer) = (
        serde_json::from_slice(&scratch.read("in/bad.gltf")).unwrap(),
        scratch.read("in/bad.gltf.bin"),
    );
    scratch.write("outside.bin", &buffer);
    damage(&mut json, &mut buffer);
    scratch.write("in/bad.gltf", json.to_string());
    scratch.write("in/bad.gltf.bin", buffer);
    refusal_of(&scratch, "bad.gltf")
}

fn refusal_of(scratch: &Scratch, name: &str) -> String {
    scratch.save("in/good.glb", plain(pebble(1)));
    let run = scratch.run_limited("ulimit -v 2000000", "bake in -o out");
    let written: Vec<_> = std::fs::read_dir(scratch.path("out"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name())
        .collect();
    assert_eq!(
        (run.code, run.err.lines().count(), written),
        (1, 1, vec!["good.glb".into()]),
        "{}",
        run.err
    );
    run.err.trim_end().split_once(&format!("{name}: ")).unwrap().1.to_owned()
}

#[test]
fn a_truncated_file() {
    let (scratch, whole) = (Scratch::new(), plain(pebble(1)).into_glb().unwrap());
    scratch.write("in/bad.glb", &whole[..500]);
    assert_eq!(
        refusal_of(&scratch, "bad.glb"),
        format!("the file is shorter than its header says (500 of {} bytes)", whole.len())
    );
}

#[test]
fn an_index_out_of_range() {
    let message =
        refusal(|_, buffer| buffer[18 * 12..][..2].copy_from_slice(&60_000u16.to_le_bytes()));
    assert_eq!(message, "mesh 0, primitive 0: it has index 60000, but only 18 vertices");
}

#[test]
fn a_position_that_is_not_a_number() {
    let message = refusal(|_, buffer| buffer[..4].copy_from_slice(&f32::NAN.to_le_bytes()));
    assert_eq!(message, "accessor 0: it has a position that is not finite");
}

#[test]
fn an_accessor_past_its_view_or_past_the_limit() {
    let message = refusal(|json, _| json["accessors"][0]["count"] = 2_000_000_000.into());
    assert_eq!(message, "accessor 0: its count of 2000000000 passes the end of its buffer view");
    let message = refusal(|json, _| {
        json["accessors"][1] =
            json!({ "count": 2_000_000_000, "type": "SCALAR", "componentType": 5125 })
    });
    assert_eq!(message, "its count of 666666666 triangles is past the limit of 50000000");
    let message = refusal(|json, _| {
        json["accessors"][1] =
            json!({ "count": 2_000_000_000, "type": "SCALAR", "componentType": 5125 });
        json["meshes"][0]["primitives"][0]["mode"] = 1.into();
    });
    assert_eq!(message, "the byte count of all decoded accessors is past the limit of 2000000000");
}

#[test]
fn a_view_that_would_expand_past_the_limit_or_past_its_data() {
    let message = |count: usize| {
        refusal(|json, _| {
            let how = json!({ "buffer": 0, "byteLength": 64, "mode": "ATTRIBUTES", "count": count, "byteStride": 4 });
            json["bufferViews"] = json!([{ "buffer": 0, "byteLength": 4 * count, "extensions": { "EXT_meshopt_compression": how } }]);
        })
    };
    assert_eq!(
        message(600_000_000),
        "its count of 2400000000 bytes in buffer views is past the limit of 2000000000"
    );
    assert_eq!(
        message(400_000_000),
        "buffer view 0: its compressed data is too short for its length"
    );
}

#[test]
fn a_file_past_the_limit() {
    let scratch = Scratch::new();
    scratch.write("in/bad.stl", "");
    std::fs::File::create(scratch.path("in/bad.stl")).unwrap().set_len(2_000_000_001).unwrap();
    assert!(refusal_of(&scratch, "bad.stl").ends_with("it is past the limit of 2000000000 bytes"));
}

#[test]
fn nodes_nested_past_the_limit() {
    let nested = |depth: usize| -> Value {
        (1..=depth)
            .map(|child| json!({ "children": [child] }))
            .chain([json!({ "mesh": 0 })])
            .collect()
    };
    let message = refusal(|json, _| json["nodes"] = nested(4097));
    assert_eq!(message, "its count of 4097 nodes above another is past the limit of 4096");
    assert!(Source::new(edited(plain(pebble(1)), |json| json["nodes"] = nested(4096))).is_ok());
}

#[test]
fn a_missing_buffer() {
    assert!(
        refusal(|json, _| json["buffers"][0]["uri"] = "absent.bin".into())
            .starts_with("cannot read absent.bin")
    );
}

#[test]
fn a_node_that_is_its_own_ancestor() {
    let message = refusal(|json, _| {
        json["nodes"] =
            json!([{ "children": [1] }, { "children": [2, 3] }, { "children": [1] }, {}])
    });
    assert!(
        ["node 1: it is its own ancestor", "node 2: it is its own ancestor"]
            .contains(&message.as_str()),
        "{message}"
    );
}

#[test]
fn a_value_of_the_wrong_type() {
    assert!(
        refusal(|json, _| json["meshes"][0]["primitives"][0]["mode"] = "fan".into())
            .starts_with("meshes[0].primitives[0].mode: ")
    );
}

#[test]
fn a_uri_outside_the_root_is_read_only_with_a_wider_root() {
    let message = refusal(|json, _| json["buffers"][0]["uri"] = "../outside.bin".into());
    assert!(message.starts_with("the URI `../outside.bin` leads outside the asset root"));
    assert!(message.ends_with("name a root with --root"));
    for uri in
        ["%2e%2e%2foutside.bin", "..\\outside.bin", "/outside.bin", "https://example.invalid/a"]
    {
        let message = refusal(|json, _| json["images"] = json!([{ "uri": uri }]));
        assert!(message.contains("leads outside the asset root"), "{message}");
    }

    let scratch = Scratch::new();
    scratch.save("a.gltf", plain(pebble(1)));
    scratch.write(
        "in/a.gltf",
        String::from_utf8(scratch.read("a.gltf")).unwrap().replace("a.gltf.bin", "../a.gltf.bin"),
    );
    assert_eq!(scratch.run("bake in/a.gltf -o out --root .").code, 0);
    assert_eq!(scratch.open("out/in/a.gltf").model.meshes[0].triangle_count(), 32);
}
