//! Nothing is lost: a source and its output, compared as plain JSON and bytes.

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bevy_polybake::mesh::{Attribute, Stance};
use glam::{Vec3, Vec4};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::corpus::{open, validator_errors};
use crate::support::shapes::{Shape, png};
use crate::support::{Scratch, arm, edited, morphing, pebble, plain};

/// What a bake undoes, since Bevy cannot load it.
const UNDONE: [&str; 4] = [
    "KHR_draco_mesh_compression",
    "EXT_meshopt_compression",
    "KHR_meshopt_compression",
    "KHR_mesh_quantization",
];

/// A glTF or GLB file, read without the crate's help.
pub struct Raw {
    pub json: Value,
    buffers: Vec<Vec<u8>>,
}

impl Raw {
    pub fn of_glb(bytes: &[u8]) -> Self {
        let length = u32::from_le_bytes(*bytes[12..].first_chunk().unwrap());
        let (text, rest) = bytes[20..].split_at(length as usize);
        let buffers = vec![rest.get(8..).unwrap_or_default().into()];
        Self { json: serde_json::from_slice(text).unwrap(), buffers }
    }

    pub fn read(path: &Path) -> Self {
        let bytes = std::fs::read(path).unwrap();
        if bytes.starts_with(b"glTF") {
            return Self::of_glb(&bytes);
        }
        let json: Value = serde_json::from_slice(&bytes).unwrap();
        let buffers = items(&json["buffers"]).iter().map(|own| fetch(path, &own["uri"])).collect();
        Self { json, buffers }
    }

    pub fn view(&self, view: usize) -> &[u8] {
        let number = |key: &str| self.json["bufferViews"][view][key].as_u64().unwrap_or(0) as usize;
        &self.buffers[number("buffer")][number("byteOffset")..][..number("byteLength")]
    }

    /// Returns the view of an accessor.
    pub fn data(&self, accessor: &Value) -> &[u8] {
        let accessor = &self.json["accessors"][accessor.as_u64().unwrap() as usize];
        self.view(accessor["bufferView"].as_u64().unwrap() as usize)
    }
}

fn items(json: &Value) -> &[Value] {
    json.as_array().map_or(&[], Vec::as_slice)
}

/// Returns what a URI in the file at `from` stands for, or nothing if there is none.
fn fetch(from: &Path, uri: &Value) -> Vec<u8> {
    let Some(uri) = uri.as_str() else { return Vec::new() };
    match uri.split_once(";base64,") {
        Some((_, data)) => BASE64_STANDARD.decode(data).unwrap(),
        None => std::fs::read(from.with_file_name(&*percent_decode_str(uri).decode_utf8_lossy()))
            .unwrap(),
    }
}

/// Returns the place of the first value in `old` that `new` lacks or has changed.
fn first_loss(old: &Value, new: &Value) -> Option<String> {
    let within =
        |key: &dyn std::fmt::Display, old, new| Some(format!("/{key}{}", first_loss(old, new)?));
    match old {
        Value::Array(all) => {
            all.iter().enumerate().find_map(|(at, own)| within(&at, own, &new[at]))
        }
        Value::Object(all) => (all.iter().filter(|(key, _)| !UNDONE.contains(&key.as_str())))
            .find_map(|(key, own)| within(key, own, &new[key])),
        _ => (old != new).then(|| format!(": {old} became {new}")),
    }
}

fn forget(items: &mut Value, keys: &[&str], is_affected: impl Fn(&Value) -> bool) {
    for item in items.as_array_mut().into_iter().flatten().filter(|item| is_affected(item)) {
        item.as_object_mut().unwrap().retain(|key, _| !keys.contains(&key.as_str()));
    }
}

/// Checks that `output` has every value of `source` in the same place, and every byte of its data.
pub fn assert_survives(source: &Path, output: &Path) {
    let (old, new, name) = (Raw::read(source), Raw::read(output), source.display());
    let is_undone = |name: &Value| UNDONE.iter().any(|own| name == own);
    let is_packed = items(&old.json["extensionsUsed"]).iter().any(is_undone);
    assert!(!items(&new.json["extensionsRequired"]).iter().any(is_undone), "{name}");

    // How the data is stored may change, and so may the two modes that Bevy refuses.
    let mut kept = old.json.clone();
    kept.as_object_mut().unwrap().remove("buffers");
    forget(&mut kept["bufferViews"], &["buffer", "byteOffset"], |_| true);
    for mesh in kept["meshes"].as_array_mut().into_iter().flatten() {
        forget(&mut mesh["primitives"], &["mode", "indices"], |own| {
            own["mode"] == 2 || own["mode"] == 6
        });
    }
    if is_packed {
        let storage =
            ["bufferView", "byteOffset", "componentType", "normalized", "min", "max", "sparse"];
        forget(&mut kept["accessors"], &storage, |_| true);
        kept["bufferViews"] = json!([]);
        for list in ["extensionsUsed", "extensionsRequired"] {
            kept[list] =
                items(&old.json[list]).iter().filter(|own| !is_undone(own)).cloned().collect();
        }
    } else {
        let views = 0..items(&old.json["bufferViews"]).len();
        assert!(views.into_iter().all(|view| old.view(view) == new.view(view)), "{name}");
    }
    assert_eq!(first_loss(&kept, &new.json), None, "{name}");
    for image in items(&old.json["images"]) {
        let stored = image["bufferView"].as_u64().map(|view| view as usize);
        assert!(stored.is_none_or(|view| old.view(view) == new.view(view)), "{name}");
        assert!(fetch(source, &image["uri"]) == fetch(output, &image["uri"]), "{name}");
    }

    // Compressed data has to be compared once it is decoded.
    let (old, new) = (open(source).model, open(output).model);
    for (old, new) in old.meshes.iter().zip(&new.meshes) {
        assert!(old.geometries().eq(new.geometries()), "{name}");
    }
    let stances: Vec<Stance> = old.stances(0);
    let poses = |model: &bevy_polybake::mesh::Model| format!("{:?}", model.scene(&stances).poses);
    assert!(poses(&old) == poses(&new), "{name}");
}

/// Saves a model with one of everything as `in/<name>`.
fn save_everything(scratch: &Scratch, name: &str) {
    let mut document = arm(true);
    let ball = pebble(3).smooth().having("_HEAT", |point| [point.y]);
    let ball = morphing(&ball.having("TEXCOORD_0", |point| [point.x, point.y]), |p| p * 0.1);
    let mut primitive = json!({ "material": 0, "extras": { "part": "shell" } });
    document.fill_primitive(&mut primitive, ball.attributes(), ball.indices());
    let places = document.add_accessor(&Attribute::new("", [Vec3::X, Vec3::Y].map(Into::into)));
    primitive["extensions"] = json!({
        "KHR_materials_variants": { "mappings": [{ "material": 1, "variants": [0] }] },
        "CESIUM_primitive_outline": { "indices": primitive["indices"] },
    });
    let mesh = json!({ "name": "ball", "primitives": [primitive], "extras": { "targetNames": ["swell"] } });
    let instancing =
        json!({ "EXT_mesh_gpu_instancing": { "attributes": { "TRANSLATION": places } } });
    let nodes = [
        json!({ "name": "été", "mesh": document.push("meshes", mesh), "extensions": instancing }),
        json!({ "camera": 0, "extras": { "seed": u64::MAX } }),
        json!({ "extensions": { "KHR_lights_punctual": { "light": 0 } } }),
    ];
    let nodes = nodes.map(|node| document.push("nodes", node));
    document.push("scenes", json!({ "name": "second", "nodes": nodes }));
    document.push(
        "cameras",
        json!({ "type": "perspective", "perspective": { "yfov": 1, "znear": 0.1 } }),
    );
    document.push("materials", json!({ "name": "worn", "emissiveTexture": { "index": 0 } }));
    document.push("textures", json!({ "source": 0 }));
    document.add_image(png(4, |_| Vec4::ONE));
    let document = edited(document, |json| {
        json["extensions"] = json!({
            "KHR_lights_punctual": { "lights": [{ "type": "point" }] },
            "KHR_materials_variants": { "variants": [{ "name": "worn" }] },
            "EXT_sounds": { "clips": [{ "uri": "sounds/hum%201.ogg" }] },
        });
        json["extensionsUsed"] = json!([
            "KHR_lights_punctual",
            "KHR_materials_variants",
            "EXT_sounds",
            "EXT_mesh_gpu_instancing",
            "CESIUM_primitive_outline",
        ]);
    });
    scratch.save(&format!("in/{name}"), document);
    scratch.write("in/sounds/hum 1.ogg", "hum");
}

#[test]
fn one_of_everything_survives_in_each_container() {
    let scratch = Scratch::new();
    for name in ["a.glb", "b.gltf", "c.vrm"] {
        save_everything(&scratch, name);
        assert_eq!(scratch.run("bake in -o out").code, 0);
        assert_survives(&scratch.path("in").join(name), &scratch.path("out").join(name));
    }
    assert_eq!(scratch.read("out/sounds/hum 1.ogg"), b"hum");

    // What depends on the source's vertex order stays with the source.
    let baked = scratch.open("out/a.glb");
    let level = baked.get_mesh_group(1).unwrap().levels[0].draws[0].mesh;
    let extensions = &baked.document.json()["meshes"][level]["primitives"][0]["extensions"];
    assert!(extensions.as_object().unwrap().keys().eq(["KHR_materials_variants"]));
    let run = scratch.run("strip in/a.glb -o strips.glb --effort fast");
    assert!(run.err.contains("CESIUM_primitive_outline may depend on the vertex order"));
}

#[test]
#[ignore = "needs the validator"]
fn one_of_everything_stays_valid() {
    let scratch = Scratch::new();
    save_everything(&scratch, "a.glb");
    for line in ["bake in -o . --draft", "strip in/a.glb -o a.glb --effort fast"] {
        assert_eq!(scratch.run(line).code, 0);
        assert_eq!(validator_errors(&scratch.path("a.glb")), Default::default(), "{line}");
    }
}

#[test]
#[should_panic = "/nodes/0/extras/tag: 1 became null"]
fn a_loss_is_noticed() {
    let (scratch, document) = (Scratch::new(), plain(pebble(1)));
    scratch.save(
        "a.glb",
        edited(document.clone(), |json| json["nodes"][0]["extras"] = json!({ "tag": 1 })),
    );
    scratch.save("b.glb", document);
    assert_survives(&scratch.path("a.glb"), &scratch.path("b.glb"));
}
