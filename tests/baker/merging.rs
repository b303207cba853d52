//! Levels for several nodes together.

use bevy_polybake::bake::{self, Settings};
use bevy_polybake::format::{Document, Source};
use bevy_polybake::mesh::Stance;
use bevy_polybake::schema::{ImageError, LodGroup};
use glam::{Quat, Vec3};
use serde_json::{Value, json};

use crate::probe::Baked;
use crate::support::shapes::{Build, Shape};
use crate::support::{
    Scratch, create_armored_arm, create_cart, edited, grey, morphing, pebble, plain, scene,
};

fn list_member_nodes(baked: &Source) -> Vec<Vec<usize>> {
    let list_nodes = |group: &LodGroup| {
        let mut nodes: Vec<usize> = group.members.iter().flat_map(|member| member.node).collect();
        nodes.sort_unstable();
        nodes
    };
    baked.list_node_groups().map(list_nodes).collect()
}

/// Returns the triangles and the draws at `pixels`, having checked the whole model from unused views.
fn verify_at(baked: &Baked, pixels: u32) -> (usize, usize) {
    let stances = baked.source.model.stances(3);
    let (source, drawn) = (
        baked.source.model.scene(&stances),
        baked.output.create_model_at(pixels as f32).scene(&stances),
    );
    let error = bake::compare(&source, &drawn, pixels, 3).unwrap().errors(&drawn);
    let limits = ImageError::limits(0.001, pixels as f32);
    assert!(
        error.within(ImageError { patch: 2.0 * limits.patch, ..limits }),
        "{error:?} at {pixels} px"
    );
    (drawn.triangle_count(), drawn.count_draws())
}

#[test]
fn a_rigid_model_has_one_draw_for_each_material_and_then_none() {
    let baked = Baked::new(create_cart());
    assert_eq!(list_member_nodes(&baked.output), [[0, 1, 2, 3, 4, 5]]);
    assert_eq!(baked.output.list_node_groups().next().unwrap().members[0].node, Some(1));
    let [large, small] = [128, 32].map(|pixels| verify_at(&baked, pixels));
    assert!(
        large.1 == 2 && small.1 == 2 && small.0 < large.0 && small.0 < 200,
        "{large:?} {small:?}"
    );
    let count_draws =
        |pixels| baked.output.create_model_at(pixels).scene(&[Stance::Rest]).count_draws();
    assert_eq!([2000.0, 0.9].map(count_draws), [6, 0]);
}

#[test]
fn skinned_meshes_and_a_part_on_their_joint_are_one_draw() {
    let baked = Baked::new(create_armored_arm());
    assert_eq!(list_member_nodes(&baked.output), [[2, 3, 4]]);
    assert_eq!([128, 32].map(|pixels| verify_at(&baked, pixels).1), [1, 1]);
}

#[test]
fn a_mirrored_host_far_from_the_origin_draws_its_strips_the_right_way_round() {
    let create_item = |x: f32, scale: f32| {
        (pebble(3).smooth(), grey(), json!({ "translation": [x, 0, 0], "scale": [scale, 1, 0.5] }))
    };
    let document = edited(scene([create_item(5000.0, -2.0), create_item(5003.0, 1.0)]), |json| {
        json["meshes"][1]["primitives"][0]["material"] = json!(0);
    });
    let settings =
        Settings { topology: bevy_polybake::strip::Topology::Strips, ..Settings::default() };
    assert_eq!(verify_at(&Baked::with(document, settings), 64).1, 1);
}

#[test]
fn parts_too_light_to_reduce_are_still_merged() {
    let create_item = |x: f32| (pebble(0).smooth(), grey(), json!({ "translation": [x, 0, 0] }));
    let baked = Baked::new(edited(scene([0.0, 3.0].map(create_item)), |json| {
        json["nodes"][1]["mesh"] = json!(0)
    }));
    assert_eq!(verify_at(&baked, 32), (16, 1));
}

#[test]
fn a_part_that_can_move_or_change_on_its_own_is_left_out() {
    let list_merged = |document: Document, settings: &str| {
        let scratch = Scratch::new();
        scratch.save("in/a.glb", document);
        scratch.write("in/polybake.ron", settings);
        assert_eq!(scratch.run("bake in -o out --tolerance 0.02").code, 0);
        list_member_nodes(&scratch.open("out/a.glb"))
    };
    let animate = |end: Quat| {
        let mut document = create_cart();
        document.clip("roll", 1.0, &[(5, vec![Quat::IDENTITY, end])]);
        document
    };
    assert_eq!(list_merged(animate(Quat::from_rotation_z(1.0)), ""), [[0, 1, 2, 3, 4]]);
    assert_eq!(list_merged(animate(Quat::IDENTITY), ""), [[0, 1, 2, 3, 4, 5]]);
    assert_eq!(
        list_merged(create_cart(), r#"(overrides: [(mesh: "lamp", skip: true)])"#),
        [[1, 2, 3, 4, 5]]
    );

    let add_scene =
        |json: &mut Value| json["scenes"].as_array_mut().unwrap().push(json!({ "nodes": [1] }));
    assert_eq!(list_merged(edited(create_cart(), add_scene), ""), [[0, 2, 3, 4, 5]]);
    let add_extension =
        |json: &mut Value| json["nodes"][1]["extensions"] = json!({ "ACME_switch": {} });
    assert!(list_merged(edited(create_cart(), add_extension), "").is_empty());
    let shapes = [morphing(&pebble(2).smooth(), |_| Vec3::X), pebble(2).smooth()];
    assert!(list_merged(scene(shapes.map(|shape| (shape, grey(), json!({})))), "").is_empty());
}

#[test]
fn a_mesh_is_not_drawn_at_one_pixel_unless_the_tolerance_forbids_that() {
    let get_last_level = |tolerance| {
        let baked =
            Baked::with(plain(pebble(3).smooth()), Settings { tolerance, ..Settings::default() });
        baked.get_group(0).levels.last().map(|level| (level.max_pixels == 1, level.draws.len()))
    };
    assert_eq!([0.001, 0.0005].map(get_last_level), [Some((true, 0)), Some((false, 1))]);
}

#[test]
fn the_command_reports_splits_and_rebakes_a_merged_model() {
    let scratch = Scratch::new();
    scratch.save("in/a.glb", create_cart());
    let report = scratch.run("bake in -o out --json").json();
    let group = &report["files"][0]["groups"][0];
    assert_eq!((&group["draws"], &group["levels"][0]["draws"]), (&json!(6), &json!(2)));
    assert_eq!(group["cull_pixels"], 1);
    assert_eq!(scratch.run("inspect out/a.glb --json").json()["groups"][0], *group);
    let compared = scratch.run("compare in/a.glb out/a.glb --pixels 32 --json").json();
    assert_eq!((&compared["source_draws"], &compared["draws"]), (&json!(6), &json!(2)));

    assert_eq!(scratch.run("bake out -o again").code, 0);
    assert!(scratch.read("again/a.glb") == scratch.read("out/a.glb"));

    assert_eq!(scratch.run("bake in -o split --split").code, 0);
    let manifest: Value = serde_json::from_slice(&scratch.read("split/a.lod.json")).unwrap();
    let levels = manifest["levels"].as_array().unwrap();
    assert!(levels.iter().all(|level| level["triangles"] != 0));
    let level = levels.iter().rfind(|level| level["maxPixels"].as_u64() >= Some(64)).unwrap();
    let command =
        format!("compare in/a.glb split/{} --pixels 64 --json", level["file"].as_str().unwrap());
    let compared = scratch.run(&command).json();
    assert!(
        compared["within_limits"] == true
            && compared["draws"] == 2
            && compared["triangles"] == level["triangles"]
    );
}

#[test]
fn a_split_file_keeps_a_mesh_that_the_plugin_would_cull() {
    let create_item = |name: &str, x: f32| {
        (pebble(3).smooth(), grey(), json!({ "name": name, "translation": [x, 0, 0] }))
    };
    let scratch = Scratch::new();
    scratch.save("in/a.glb", scene([create_item("a", 0.0), create_item("b", 30.0)]));
    scratch.write("in/polybake.ron", r#"(overrides: [(mesh: "b", tolerance: 0.002)])"#);
    assert_eq!(
        (scratch.run("bake in -o out").code, scratch.run("bake in -o split --split").code),
        (0, 0)
    );
    assert!(
        scratch.open("out/a.glb").create_model_at(4.0).scene(&[Stance::Rest]).count_draws() < 2
    );
    let manifest: Value = serde_json::from_slice(&scratch.read("split/a.lod.json")).unwrap();
    for level in manifest["levels"].as_array().unwrap() {
        let file = scratch.open(&format!("split/{}", level["file"].as_str().unwrap()));
        assert_eq!(file.model.scene(&[Stance::Rest]).count_draws(), 2);
    }
}
