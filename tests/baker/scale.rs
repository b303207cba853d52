//! Inputs that are large in one dimension are baked in bounded memory, or refused by a stated limit.

use bevy_polybake::format::Document;
use bevy_polybake::mesh::Geometry;
use glam::{Vec3, Vec4};
use serde_json::{Value, json};

use crate::command::first_mesh;
use crate::support::shapes::{Build, Shape, around_y, geometry, png, sphere};
use crate::support::{Scratch, blue, edited, grey, pebble, plain, red, scene};

/// A cap on the address space, in KiB.
const MEMORY_LIMIT: &str = "ulimit -v 1000000";

/// Bakes `document` under the memory limit, and returns the report.
fn bake_limited(scratch: &Scratch, document: Document) -> Value {
    scratch.save("in/a.glb", document);
    scratch.run_limited(MEMORY_LIMIT, "bake in -o out --no-cache --json").json()
}

fn add_instances(document: &mut Value, nodes: impl Iterator<Item = Value>) {
    let all = document["nodes"].as_array_mut().unwrap();
    all.extend(nodes);
    document["scenes"][0]["nodes"] = (0..all.len()).collect();
}

/// Returns a ball with a decal, around `count` tiny instances of 8,192 triangles each.
fn create_ball_with_decal(count: usize, spread: f32) -> Document {
    let ball = sphere(4).smooth();
    let is_on_top = |triangle: &&[u32; 3]| {
        triangle.iter().all(|&vertex| ball.positions()[vertex as usize].y > 0.5)
    };
    let decal = Geometry::new(
        ball.attributes().to_vec(),
        ball.triangles().iter().filter(is_on_top).copied().collect(),
    );
    let tiny = json!({ "mesh": 2, "scale": [0.001, 0.001, 0.001] });
    let document = scene([
        (ball.clone(), blue(), json!({})),
        (decal.unwrap().moved(|point| point * 1.001), red(), json!({})),
        (pebble(5).smooth(), grey(), tiny.clone()),
    ]);
    let create_node = |index: usize| {
        let mut node = tiny.clone();
        node["translation"] =
            json!(around_y(index as f32 * 0.618, spread * index as f32 / count as f32, 0.0));
        node
    };
    edited(document, |json| add_instances(json, (1..count).map(create_node)))
}

#[test]
fn a_scene_past_the_triangle_limit_is_still_checked_as_a_whole() {
    let scratch = Scratch::new();
    let bake_sizes = |document: Document| {
        scratch.save("in/a.glb", document);
        let report = scratch.run("bake in -o out --json").json();
        let list_sizes = |mesh: &Value| {
            mesh["levels"]
                .as_array()
                .unwrap()
                .iter()
                .map(|level| level["max_pixels"].clone())
                .collect::<Vec<_>>()
        };
        [0, 1].map(|mesh| list_sizes(&report["files"][0]["meshes"][mesh]))
    };
    let expected = bake_sizes(create_ball_with_decal(1, 0.0));
    let apart = edited(create_ball_with_decal(1, 0.0), |json| {
        json["nodes"][1]["translation"] = json!([0, 3, 0])
    });
    assert_ne!(bake_sizes(apart), expected);
    for spread in [0.0, 0.5] {
        assert_eq!(bake_sizes(create_ball_with_decal(6200, spread)), expected, "{spread}");
    }
}

#[test]
fn many_instances_take_little_more_memory_than_one() {
    let create_node =
        |index: usize| json!({ "mesh": 0, "translation": [index % 200 * 4, 0, index / 200 * 4] });
    let document =
        edited(plain(pebble(3).smooth()), |json| add_instances(json, (1..40_000).map(create_node)));
    assert!(first_mesh(&bake_limited(&Scratch::new(), document))["levels"][1].is_object());
}

#[test]
fn large_textures_are_not_all_held_in_full() {
    let (mut document, image) = (Document::new(), png(4096, |_| Vec4::ONE));
    let shapes: Vec<Geometry> = (0..12)
        .map(|index| Geometry::grid(4, 4, |uv| (uv + index as f32).extend(0.0)).smooth())
        .collect();
    let add_material = |(index, shape)| {
        // Bytes after the end of a PNG file make it a different image.
        let source = document.add_image([&image[..], &[index as u8]].concat());
        let texture = document.push("textures", json!({ "source": source }));
        (shape, json!({ "pbrMetallicRoughness": { "baseColorTexture": { "index": texture } } }))
    };
    let primitives: Vec<_> = shapes.iter().enumerate().map(add_material).collect();
    let mesh = document.mesh("tiles", &primitives);
    let node = document.push("nodes", json!({ "mesh": mesh }));
    document.set_scene(&[node]);
    let report = bake_limited(&Scratch::new(), document);
    assert!(
        first_mesh(&report)["levels"][0].is_object() && report["files"][0]["warnings"] == json!([])
    );
}

fn create_cone(count: u32) -> Document {
    let rim = (0..count).map(|index| around_y(index as f32 / count as f32, 1.0, 0.0));
    let triangles = (0..count).map(|index| [count, index, (index + 1) % count]).collect();
    plain(geometry(rim.chain([Vec3::Y]), triangles).with_smooth_normals(3.0))
}

#[test]
fn a_fan_is_reduced_up_to_the_valence_limit() {
    let scratch = Scratch::new();
    assert!(
        first_mesh(&bake_limited(&scratch, create_cone(1000)))["levels"][0]["triangles"].as_u64()
            < Some(200)
    );
    let report = bake_limited(&scratch, create_cone(100_000));
    assert!(
        first_mesh(&report)["unreduced"]
            .as_str()
            .unwrap()
            .contains("one vertex are past the limit")
    );
    let run = scratch.run("simplify in/a.glb -o a.glb --pixels 32");
    assert!(
        run.code == 1 && run.err.contains("mesh 0: the triangles at one vertex"),
        "{}",
        run.err
    );
}

#[test]
fn coincident_triangles_count_once() {
    let document = plain(geometry([Vec3::ZERO, Vec3::X, Vec3::Y], vec![[0, 1, 2]; 30_000]));
    assert_eq!(first_mesh(&bake_limited(&Scratch::new(), document))["levels"][0]["triangles"], 1);
}

#[test]
fn a_count_past_its_limit_is_refused_before_it_takes_memory() {
    type Edit = fn(&mut Value);
    let edits: [(Edit, &str); 4] = [
        (
            |json| {
                json["accessors"][0] =
                    json!({ "componentType": 5126, "count": 48_000_000, "type": "VEC3" });
                json["meshes"][0]["primitives"][0] = json!({ "attributes": { "POSITION": 0 } });
            },
            "48000000 vertices and indices in accessors without data",
        ),
        (
            |json| {
                json["meshes"][0]["primitives"][0]["targets"] =
                    vec![json!({ "POSITION": 0 }); 1025].into()
            },
            "1025 morph targets",
        ),
        (
            |json| {
                json["extensions"] =
                    json!({ "KHR_materials_variants": { "variants": vec![json!({}); 1025] } })
            },
            "1025 material variants",
        ),
        (|json| json["extras"] = vec![json!({}); 2_000_000].into(), "JSON objects"),
    ];
    for (edit, expected) in edits {
        let scratch = Scratch::new();
        scratch.save("a.gltf", plain(pebble(0)));
        let mut json = serde_json::from_slice(&scratch.read("a.gltf")).unwrap();
        edit(&mut json);
        scratch.write("a.gltf", json.to_string());
        let run = scratch.run_limited(MEMORY_LIMIT, "bake a.gltf -o out --draft");
        assert!(
            run.code == 1 && run.err.contains(expected) && run.err.contains("past the limit"),
            "{}",
            run.err
        );
    }
}
