//! A mesh is removed only if no scene, instance, animation, variant or viewer can show it.

use bevy_polybake::format::{Document, Source};
use bevy_polybake::mesh::{Attribute, Geometry, ImageError, Stance};
use glam::{Vec3, Vec4};
use serde_json::{Value, json};

use crate::probe::errors;
use crate::support::shapes::{Build, Shape, join, single, sphere};
use crate::support::{Scratch, blue, edited, grey, pebble, plain, red, scene};

/// A ball, `inner`, inside an opaque one, `outer`, which has about twice its radius.
fn create_nested_balls() -> Document {
    scene([
        (pebble(3).smooth().moved(|point| point * 0.5), red(), json!({ "name": "inner" })),
        (sphere(3).smooth(), grey(), json!({ "name": "outer" })),
    ])
}

/// Returns the nested balls with a clip that animates `target` through `values`.
fn animate_nested_balls<const N: usize>(target: Value, values: &[[f32; N]]) -> Document {
    let mut document = create_nested_balls();
    let times = (0..values.len()).map(|key| [key as f32]);
    let input = document.add_accessor(&Attribute::new("", times));
    let output = document.add_accessor(&Attribute::new("", values.iter().copied()));
    let (samplers, channels) = (
        json!([{ "input": input, "output": output }]),
        json!([{ "sampler": 0, "target": target }]),
    );
    document.push("animations", json!({ "samplers": samplers, "channels": channels }));
    document
}

fn create_pointer(pointer: &str) -> Value {
    json!({ "path": "pointer", "extensions": { "KHR_animation_pointer": { "pointer": pointer } } })
}

fn instance_inner_ball(translations: &[[f32; 3]], scales: &[[f32; 3]]) -> Document {
    let mut document = create_nested_balls();
    let [translation, scale] = [translations, scales]
        .map(|rows| document.add_accessor(&Attribute::new("", rows.iter().copied())));
    let attributes = json!({ "TRANSLATION": translation, "SCALE": scale });
    edited(document, |json| {
        json["nodes"][0]["extensions"] =
            json!({ "EXT_mesh_gpu_instancing": { "attributes": attributes } })
    })
}

/// Asserts that both goals of `simplify` keep the inner ball, reduced, and right at a size of `pixels`.
#[track_caller]
fn assert_inner_ball_survives(scratch: &Scratch, document: Document, pixels: u32) -> Source {
    scratch.save("in/a.glb", document);
    let model = scratch.open("in/a.glb").model;
    let budget = format!("--triangles {}", model.scene(&[Stance::Rest]).triangle_count() * 3 / 4);
    let source = model.mesh_scene(0, 0);
    let [_, by_size] = [&budget, "--pixels 64"].map(|goal| {
        let report = scratch.run(&format!("simplify in/a.glb -o a.glb {goal} --json")).json();
        let output = scratch.open("a.glb");
        let inner =
            output.model.names().find(|(_, name)| *name == "inner").expect("`inner` has a mesh").0;
        let inner = &output.model.meshes[inner];
        let errors = errors(&source, inner, pixels);
        assert!(
            inner.triangle_count() < 512 && errors.within(ImageError::limits(0.001, pixels as f32)),
            "{goal}: {errors:?}"
        );
        assert_eq!(report["triangles"], output.model.scene(&[Stance::Rest]).triangle_count());
        output
    });
    by_size
}

#[test]
fn gpu_instances_are_drawn_where_they_stand() {
    let scratch = Scratch::new();
    let document = instance_inner_ball(&[[3.0, 0.0, 0.0], [-3.0, 0.0, 0.0]], &[[2.0; 3], [0.2; 3]]);
    assert_inner_ball_survives(&scratch, document, 16);

    scratch.run("bake in -o out --split --json").json();
    let manifest: Value = serde_json::from_slice(&scratch.read("out/a.lod.json")).unwrap();
    assert!(manifest["bounds"]["radius"].as_f64().unwrap() > 3.4, "{manifest}");
    for level in manifest["levels"].as_array().unwrap() {
        let file = scratch.open(&format!("out/{}", level["file"].as_str().unwrap()));
        let drawn = file.model.scene(&[Stance::Rest]);
        assert!(drawn.instances.len() == 3 && level["triangles"] == drawn.triangle_count());
    }
}

#[test]
fn a_mesh_that_an_animation_uncovers_stays() {
    let away = [[0.0; 3], [3.0, 0.0, 0.0]];
    assert_inner_ball_survives(
        &Scratch::new(),
        animate_nested_balls(create_pointer("/nodes/0/translation"), &away),
        24,
    );

    // No sampled pose shows a cover that is scaled to zero, or one that leaves for a single key.
    let cover = |path: &str| json!({ "node": 1, "path": path });
    assert_inner_ball_survives(
        &Scratch::new(),
        animate_nested_balls(cover("scale"), &[[0.0; 3]; 2]),
        24,
    );
    let mut keys = [[0.0; 3]; 999];
    keys[333] = away[1];
    assert_inner_ball_survives(
        &Scratch::new(),
        animate_nested_balls(cover("translation"), &keys),
        24,
    );

    let fade = create_pointer("/materials/1/pbrMetallicRoughness/baseColorFactor");
    let document = animate_nested_balls(fade, &[[1.0; 4], [0.0; 4]]);
    let document = edited(document, |json| json["materials"][1]["alphaMode"] = "BLEND".into());
    assert_inner_ball_survives(&Scratch::new(), document, 24);
}

#[test]
fn an_invisible_mesh_occludes_nothing() {
    let edits: [fn(&mut Value); 2] = [
        |json| {
            json["nodes"][1]["extensions"] = json!({ "KHR_node_visibility": { "visible": false } })
        },
        |json| {
            (json["materials"][1]["alphaMode"], json["materials"][1]["alphaCutoff"]) =
                ("MASK".into(), 1.1.into())
        },
    ];
    for edit in edits {
        assert_inner_ball_survives(&Scratch::new(), edited(create_nested_balls(), edit), 24);
    }
}

#[test]
fn a_skipped_collider_occludes_nothing() {
    let scratch = Scratch::new();
    scratch.write("in/polybake.ron", r#"(overrides: [(mesh: "outer", skip: true)])"#);
    assert_inner_ball_survives(&scratch, create_nested_balls(), 24);
}

#[test]
fn a_mesh_that_another_scene_or_a_camera_shows_stays() {
    let add_node = |json: &mut Value, node: Value| json["nodes"].as_array_mut().unwrap().push(node);
    for second_scene in [0, 2] {
        let document = edited(create_nested_balls(), |json| {
            add_node(json, json!({ "mesh": 0 }));
            json["scenes"] = json!([{ "nodes": [0, 1] }, { "nodes": [second_scene] }]);
        });
        assert_inner_ball_survives(&Scratch::new(), document, 48);
    }
    let document = edited(create_nested_balls(), |json| {
        json["cameras"] =
            json!([{ "type": "perspective", "perspective": { "yfov": 1.0, "znear": 0.01 } }]);
        add_node(json, json!({ "camera": 0, "translation": [0, 0, 0.9] }));
        json["scenes"][0]["nodes"] = json!([0, 1, 2]);
    });
    assert_inner_ball_survives(&Scratch::new(), document, 24);
}

#[test]
fn an_unknown_extension_keeps_every_mesh_at_its_index() {
    let annotate = |json: &mut Value| {
        json["extensions"] =
            json!({ "VRM": { "firstPerson": { "meshAnnotations": [{ "mesh": 1 }] } } })
    };
    let output =
        assert_inner_ball_survives(&Scratch::new(), edited(create_nested_balls(), annotate), 24);
    assert_eq!(output.document.json()["nodes"][1]["mesh"], 1);

    let scratch = Scratch::new();
    let create_level = |level: u32| {
        (pebble(3 - level).smooth(), grey(), json!({ "name": format!("rock_LOD{level}") }))
    };
    scratch.save("in/a.glb", edited(scene([0, 1].map(create_level)), annotate));
    assert_eq!(scratch.run("bake in -o out --split").code, 0);
    let coarse = scratch.open("out/a.lod1.glb").model;
    assert!(
        coarse.instances.iter().map(|instance| instance.mesh).eq([1])
            && coarse.meshes[1].triangle_count() == 128
    );
}

#[test]
fn an_msft_lod_chain_gets_switch_sizes_and_each_split_file_draws_one_level() {
    let scratch = Scratch::new();
    let levels = [4, 1].map(|detail| (sphere(detail).smooth(), grey(), json!({})));
    scratch.save(
        "in/a.glb",
        edited(scene(levels), |json| {
            json["extensionsUsed"] = json!(["MSFT_lod"]);
            json["nodes"][0]["extensions"] = json!({ "MSFT_lod": { "ids": [1] } });
            json["nodes"]
                .as_array_mut()
                .unwrap()
                .push(json!({ "children": [0], "scale": [5, 5, 5] }));
            json["scenes"][0]["nodes"] = json!([2]);
        }),
    );
    assert_eq!(scratch.run("bake in -o out").code, 0);
    let chains: Vec<_> = scratch.open("out/a.glb").list_node_groups().cloned().collect();
    assert!(
        crate::probe::list_level_nodes(&chains[0]) == [[0], [1]]
            && chains[0].levels[0].max_pixels >= 4,
        "{chains:?}"
    );

    // With equal names on both sides, the finest level has no generated levels to take.
    let source = scratch.open("in/a.glb").document;
    scratch.save(
        "in/a.glb",
        edited(source, |json| {
            (0..2).for_each(|node| json["nodes"][node]["name"] = format!("a_LOD{node}").into())
        }),
    );
    assert_eq!(scratch.run("bake in -o out --split").code, 0);
    for (level, expected) in [2048, 32].into_iter().enumerate() {
        let drawn = scratch.open(&format!("out/a.lod{level}.glb")).model.scene(&[Stance::Rest]);
        assert!(drawn.triangle_count() == expected && (drawn.sphere(0).radius - 5.0).abs() < 0.01);
    }
}

#[test]
fn a_stricter_mesh_takes_more_of_a_budget_and_small_neighbours_stay() {
    let scratch = Scratch::new();
    let create_eye = |x: f32| {
        (
            sphere(2).smooth(),
            blue(),
            json!({ "translation": [x, 0.3, 1.1], "scale": [0.05, 0.05, 0.05] }),
        )
    };
    scratch.save(
        "in/a.glb",
        scene([
            (pebble(4).smooth(), grey(), json!({ "name": "face" })),
            (pebble(4).smooth(), grey(), json!({ "translation": [0, -2.5, 0] })),
            create_eye(-0.3),
            create_eye(0.3),
        ]),
    );
    let [default, strict] =
        ["", r#"(overrides: [(mesh: "face", tolerance: 0.00005)])"#].map(|settings| {
            scratch.write("in/polybake.ron", settings);
            assert_eq!(scratch.run("simplify in/a.glb -o a.glb --triangles 600").code, 0);
            scratch
                .open("a.glb")
                .model
                .meshes
                .iter()
                .map(|mesh| mesh.triangle_count())
                .collect::<Vec<_>>()
        });
    assert!(
        strict.len() == 4 && strict[0] > default[0] * 5 / 4 && strict.iter().sum::<usize>() <= 600,
        "{default:?} {strict:?}"
    );
}

#[test]
fn a_budget_that_cannot_be_met_names_what_holds_the_triangles() {
    let scratch = Scratch::new();
    let create_card = |index: usize| {
        let rotation = glam::Quat::from_scaled_axis(Vec3::new(1.0, 2.0, 0.5) * index as f32);
        Geometry::grid(1, 1, |uv| rotation * (uv * 0.3).extend(1.0))
    };
    scratch.save("leaves.glb", single("leaves", |document| {
        let texture = document.texture(8, |uv| Vec4::ONE.with_w(f32::from(uv.x < uv.y)));
        let material = json!({ "alphaMode": "MASK", "doubleSided": true, "pbrMetallicRoughness": { "baseColorTexture": texture } });
        vec![(join(&(0..100).map(create_card).collect::<Vec<_>>()), material)]
    }));
    let message = scratch.run("simplify leaves.glb -o a.glb --triangles 50").err;
    assert!(message.contains("200 are cut-out cards") && !message.contains("border"), "{message}");

    scratch.save("tile.glb", plain(Geometry::grid(20, 20, |uv| uv.extend(0.0))));
    let message = scratch.run("simplify tile.glb -o a.glb --triangles 10").err;
    assert!(message.contains("locked borders") && !message.contains("cards"), "{message}");
}
