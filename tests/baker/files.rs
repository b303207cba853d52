//! Formats in and out, without loss.

use bevy_polybake::bake::Settings;
use bevy_polybake::format::{Document, Source};
use bevy_polybake::mesh::{Geometry, Role};
use bevy_polybake::schema::EXTENSION;
use glam::Vec4;
use serde_json::{Value, json};

use crate::probe::{Baked, points};
use crate::support::shapes::{Shape, png};
use crate::support::{Scratch, arm, edited, pebble, plain};
use crate::survival::Raw;

#[test]
fn custom_data_and_unknown_extensions_survive() {
    let baked =
        Baked::new(edited(plain(pebble(3).smooth().having("_HEAT", |point| [point.y])), |json| {
            json["nodes"]
                .as_array_mut()
                .unwrap()
                .push(json!({ "name": "spawn_point", "translation": [0, 2, 0] }));
            for owner in [
                "/scenes/0",
                "/nodes/0",
                "/meshes/0",
                "/meshes/0/primitives/0",
                "/materials/0",
                "/asset",
            ] {
                json.pointer_mut(owner).unwrap()["extras"] =
                    json!({ "tag": owner, "seed": u64::MAX, "share": 0.1 });
            }
            json["extensionsUsed"] = json!(["EXT_gameplay"]);
            json["extensions"] = json!({ "EXT_gameplay": { "factions": ["north"] } });
            json["meshes"][0]["extensions"] = json!({ "EXT_gameplay": { "faction": 0 } });
        }));
    for (_, level) in baked.reduced(0) {
        let heat = level.primitives[0].geometry.attribute(Role::Custom).unwrap();
        assert!(points(level).map(|point| point.y).eq(heat.values.iter().copied()));
    }
    let (mut restored, mut source) =
        (baked.output.document.clone(), baked.source.document.json().clone());
    restored.remove_groups().unwrap();
    source["buffers"] = restored.json()["buffers"].clone();
    assert_eq!(restored.json(), &source);
}

#[test]
fn baking_a_baked_file_replaces_its_levels() {
    let scratch = Scratch::new();
    scratch.save("in/a.glb", arm(true));
    scratch.bake("a.glb", Settings::default());
    let first = scratch.read("out/a.glb");
    scratch.write("in/a.glb", &first);
    scratch.bake("a.glb", Settings::default());
    assert!(scratch.read("out/a.glb") == first);
}

#[test]
fn a_file_of_a_later_version_is_refused_by_name() {
    let scratch = Scratch::new();
    scratch.save(
        "a.glb",
        edited(plain(pebble(1)), |json| {
            json["extensions"] = json!({ EXTENSION: { "version": 3 } })
        }),
    );
    assert!(scratch.run("inspect a.glb").err.contains("POLYBAKE_lod has version 3"));
}

#[test]
fn a_file_without_meshes_keeps_its_camera_and_nodes() {
    let (scratch, mut document) = (Scratch::new(), Document::new());
    document.push(
        "cameras",
        json!({ "type": "perspective", "perspective": { "yfov": 1.0, "znear": 0.1 } }),
    );
    let nodes = [json!({ "camera": 0 }), json!({ "name": "marker" })]
        .map(|node| document.push("nodes", node));
    document.set_scene(&nodes);
    scratch.save("a.glb", document.clone());
    let run = scratch.run("bake a.glb -o out");
    assert!(run.code == 0 && run.out.contains("nothing to bake"));
    assert_eq!(scratch.open("out/a.glb").document.json(), document.json());
}

#[test]
fn lines_pass_through_to_every_level() {
    let baked = Baked::new(edited(plain(pebble(3).smooth()), |json| {
        let mut lines = json["meshes"][0]["primitives"][0].clone();
        lines["mode"] = 1.into();
        json["meshes"][0]["primitives"].as_array_mut().unwrap().insert(0, lines);
    }));
    let lines = |mesh: usize| &baked.output.document.json()["meshes"][mesh]["primitives"][0];
    baked.reduced(0);
    for level in &baked.get_group(0).levels {
        assert!(
            crate::probe::list_hosts(level) == [0, 1] && lines(level.draws[0].mesh) == lines(0)
        );
    }
}

/// A textured kit piece whose buffer and atlas are files with escaped names.
pub fn save_kit_piece(scratch: &Scratch, name: &str) {
    scratch.write("in/maps/old atlas.png", png(8, |uv| Vec4::new(uv.x, uv.y, 0.5, 1.0)));
    scratch.save(
        name,
        plain(Geometry::grid(12, 12, |uv| uv.extend(0.1 * (uv.x * 3.0).sin())).smooth()),
    );
    let mut json: Value = serde_json::from_slice(&scratch.read(name)).unwrap();
    (json["images"], json["textures"]) =
        (json!([{ "uri": "../maps/old%20atlas.png" }]), json!([{ "source": 0 }]));
    json["materials"][0]["pbrMetallicRoughness"]["baseColorTexture"] = json!({ "index": 0 });
    scratch.write(name, json.to_string());
}

#[test]
fn a_kit_keeps_its_paths_and_rebakes_when_a_buffer_or_texture_changes() {
    let scratch = Scratch::new();
    ["in/kit/a é.gltf", "in/kit/b.gltf"]
        .into_iter()
        .for_each(|name| save_kit_piece(&scratch, name));
    let fresh = || {
        scratch.run("bake in -o out --json").json()["files"]
            .as_array()
            .unwrap()
            .iter()
            .map(|file| file["up_to_date"] == false)
            .collect::<Vec<_>>()
    };
    assert_eq!((fresh(), fresh()), (vec![true; 2], vec![false; 2]));
    assert_eq!(scratch.read("out/maps/old atlas.png"), scratch.read("in/maps/old atlas.png"));
    assert_eq!(
        scratch.open("out/kit/a é.gltf").document.json()["images"],
        json!([{ "uri": "../maps/old%20atlas.png" }])
    );

    let mut buffer = scratch.read("in/kit/a é.gltf.bin");
    buffer[0] ^= 1;
    scratch.write("in/kit/a é.gltf.bin", buffer);
    assert_eq!(fresh(), [true, false]);
    scratch.write("in/maps/old atlas.png", png(8, |_| Vec4::ONE));
    assert_eq!(fresh(), [true, true]);
}

#[test]
fn fans_and_loops_become_what_bevy_loads() {
    let baked = Baked::new(edited(plain(Geometry::grid(1, 1, |uv| uv.extend(0.0))), |json| {
        let corners = json["meshes"][0]["primitives"][0]["attributes"].clone();
        json["meshes"][0]["primitives"] =
            json!([{ "mode": 6, "attributes": corners }, { "mode": 2, "attributes": corners }]);
    }));
    let glb = Raw::of_glb(&baked.output.document.into_glb().unwrap());
    let primitives = &glb.json["meshes"][0]["primitives"];
    let read = |own: &Value| {
        (own["mode"].clone(), bytemuck::pod_collect_to_vec(glb.data(&own["indices"])))
    };
    assert_eq!(read(&primitives[0]), (json!(4), vec![1u16, 2, 0, 2, 3, 0]));
    assert_eq!(read(&primitives[1]), (json!(3), vec![0, 1, 2, 3, 0]));
}

#[test]
fn integers_may_have_a_decimal_point() {
    fn add_points(json: &mut Value) {
        match json {
            Value::Number(number) => *json = json!(number.as_f64()),
            Value::Array(items) => items.iter_mut().for_each(add_points),
            Value::Object(all) => all.values_mut().for_each(add_points),
            _ => {}
        }
    }
    let model =
        |edit: fn(&mut Value)| format!("{:?}", Source::new(edited(arm(true), edit)).unwrap().model);
    assert!(model(add_points) == model(|_| {}));
}
