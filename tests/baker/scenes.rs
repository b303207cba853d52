//! Where meshes stand, how they meet, and how they share data.

use std::path::Path;

use bevy_polybake::bake::{self, Goal, Override, Settings};
use bevy_polybake::decimate::Borders;
use bevy_polybake::format::{Document, Source};
use bevy_polybake::mesh::{Geometry, ImageError, Stance};
use bevy_polybake::strip::Topology;
use glam::Vec3;
use serde_json::{Value, json};

use crate::probe::{Baked, all_triangles, area, open_edges, points};
use crate::support::shapes::{Shape, geometry, join, paint, single, sphere};
use crate::support::{blue, edited, grey, pebble, plain, red, scene};
use bevy_polybake::meter::Meter;

fn counts(baked: &Baked, mesh: usize) -> Vec<(u32, usize)> {
    baked.levels(mesh).iter().map(|level| (level.0, level.1.triangle_count())).collect()
}

/// Returns the number of triangles drawn at 64 px.
fn at_64(baked: &Baked, mesh: usize) -> f32 {
    baked.output.model.meshes[baked.get_group(mesh).level_at(64.0).unwrap().draws[0].mesh]
        .triangle_count() as f32
}

fn assert_border_stays(baked: &Baked, mesh: usize) {
    let before = open_edges(&baked.source.model.meshes[mesh]);
    for (_, level) in baked.reduced(mesh) {
        assert_eq!(open_edges(level), before);
    }
}

#[test]
fn tiles_keep_their_borders() {
    let tile = |column: f32| {
        let shape = Geometry::grid(24, 24, |uv| {
            Vec3::new(uv.x, 0.08 * (4.0 * (uv.x + column) - 3.0 * uv.y).sin(), -uv.y)
        });
        (shape.smooth(), grey(), json!({ "translation": [column, 0, 0] }))
    };
    let baked = Baked::new(scene([0.0, 1.0].map(tile)));
    (0..2).for_each(|mesh| assert_border_stays(&baked, mesh));
}

fn cap(side: f32) -> Geometry {
    let ball = sphere(4).smooth();
    let on_side = |triangle: &&[u32; 3]| {
        triangle
            .map(|v| ball.positions()[v as usize])
            .iter()
            .sum::<Vec3>()
            .dot(Vec3::new(1.0, 0.713, 0.37))
            * side
            > 0.0
    };
    Geometry::new(
        ball.attributes().to_vec(),
        ball.triangles().iter().filter(on_side).copied().collect(),
    )
    .unwrap()
}

#[test]
fn a_border_is_locked_where_another_mesh_shares_it_or_the_settings_say_so() {
    assert_border_stays(
        &Baked::new(scene([1.0, -1.0].map(|side| (cap(side), grey(), json!({}))))),
        0,
    );
    assert_border_stays(
        &Baked::with(plain(cap(1.0)), Settings { borders: Borders::Locked, ..Settings::default() }),
        0,
    );
    let alone = Baked::new(plain(cap(1.0)));
    assert!(
        open_edges(alone.reduced(0).last().unwrap().1).len()
            < open_edges(&alone.source.model.meshes[0]).len() / 2
    );
}

#[test]
fn distance_from_the_origin_and_scale_change_little() {
    let usual = Baked::new(plain(pebble(4).smooth()));
    let offset = Vec3::new(1e6, 0.0, 1e6);
    let far = Baked::new(plain(pebble(4).smooth().moved(|point| point * 50.0 + offset)));
    let tiny = Baked::new(scene([(
        pebble(4).smooth().moved(|point| point * 1e-4),
        grey(),
        json!({ "scale": [1e4, 1e4, 1e4] }),
    )]));
    let bounds = usual.get_group(0).bounds;
    for (baked, scale, offset) in [(&far, 50.0, offset), (&tiny, 1e-4, Vec3::ZERO)] {
        let own = baked.get_group(0).bounds;
        assert!(
            (at_64(baked, 0) / at_64(&usual, 0) - 1.0).abs() < 0.3,
            "{:?} for {:?}",
            counts(baked, 0),
            counts(&usual, 0)
        );
        assert!((own.radius / scale / bounds.radius - 1.0).abs() < 0.01);
        assert!(
            ((Vec3::from(own.center) - offset) / scale).abs_diff_eq(bounds.center.into(), 0.01)
        );
        assert!(
            baked
                .reduced(0)
                .into_iter()
                .flat_map(|level| points(level.1))
                .all(|point| point.distance(own.center.into()) < 1.3 * own.radius)
        );
    }
}

#[test]
fn a_mirrored_instance_faces_outward_and_switches_with_the_plain_one() {
    let baked = Baked::new(edited(plain(sphere(4).smooth()), |json| {
        json["nodes"] =
            json!([{ "mesh": 0 }, { "mesh": 0, "scale": [-1, 1, 1], "translation": [3, 0, 0] }]);
        json["scenes"][0]["nodes"] = json!([0, 1]);
    }));
    for (_, level) in baked.reduced(0) {
        assert!(
            all_triangles(level).all(|corners| area(corners).dot(corners.into_iter().sum()) > 0.0)
        );
    }
    // At smaller sizes the two are merged.
    let drawn = baked.output.create_model_at(600.0);
    assert!(drawn.instances[0].mesh == drawn.instances[1].mesh && drawn.instances[0].mesh != 0);
}

#[test]
fn primitives_that_share_accessors_do_not_damage_each_other() {
    let one = pebble(3).smooth();
    let pair = join(&[one.clone(), one.moved(|point| point + Vec3::X * 3.0)]);
    let baked = Baked::new(edited(
        single("pair", |_| vec![(pair, red()), (one.clone(), blue())]),
        |json| {
            let mut left = json["meshes"][0]["primitives"][0].clone();
            let all = left["indices"].as_u64().unwrap() as usize;
            json["accessors"][all]["count"] = one.indices().len().into();
            let mut second_half = json["accessors"][all].clone();
            second_half["byteOffset"] = (2 * one.indices().len()).into();
            let mut right = left.clone();
            (right["indices"], right["material"]) =
                (json["accessors"].as_array().unwrap().len().into(), 1.into());
            json["accessors"].as_array_mut().unwrap().push(second_half);
            json["meshes"][0]["primitives"] = json!([left, right]);
            left["material"] = 1.into();
            json["meshes"].as_array_mut().unwrap().push(json!({ "primitives": [left] }));
        },
    ));
    for (_, level) in baked.reduced(0).into_iter().chain(baked.reduced(1)) {
        for (primitive, center) in level.primitives.iter().zip([Vec3::ZERO, Vec3::X * 3.0]) {
            assert!(
                primitive.geometry.positions().iter().all(|point| point.distance(center) < 1.7)
            );
            assert_eq!(
                primitive.material(0).base_color.x > 0.5,
                center.x == 0.0 && level.primitives.len() == 2
            );
        }
    }
}

#[test]
fn a_mesh_with_a_thousand_nodes_is_stored_once() {
    let node = |index: usize| json!({ "name": format!("rock{index}"), "mesh": 0, "translation": [index % 40 * 3, 0, index / 40 * 3] });
    let baked = Baked::new(edited(plain(pebble(2).smooth()), |json| {
        (json["nodes"], json["scenes"][0]["nodes"]) =
            ((0..1000).map(node).collect(), (0..1000).collect());
    }));
    assert_eq!(baked.output.model.meshes.len(), 1 + baked.reduced(0).len());
    assert_eq!(baked.output.document.json()["nodes"], baked.source.document.json()["nodes"]);
}

#[test]
fn a_hand_made_chain_is_kept_as_it_is() {
    let rock = |level: u32| {
        (pebble(4 - level).smooth(), grey(), json!({ "name": format!("rock_LOD{level}") }))
    };
    let baked = Baked::new(scene([0, 1, 2].map(rock)));
    assert_eq!(baked.output.model.meshes.len(), 3);
    assert!(
        (0..3)
            .all(|mesh| baked.get_group(mesh).note.as_deref() == Some("part of a hand-made chain"))
    );

    let [chain] = baked.output.list_node_groups().collect::<Vec<_>>()[..] else { panic!() };
    assert_eq!(crate::probe::list_level_nodes(chain), [[0], [1], [2]]);
    let scene = |mesh| baked.source.model.mesh_scene(mesh, 0);
    for (index, level) in chain.levels.iter().enumerate() {
        let passes = |pixels: u32| {
            let errors = Meter::new(&scene(0), pixels, 5).errors(&scene(index + 1));
            errors.within(ImageError::limits(0.001, pixels as f32))
        };
        assert!(passes(level.max_pixels) && !passes(level.max_pixels * 2), "{chain:?}");
    }
}

#[test]
fn overrides_reach_single_meshes() {
    let names = ["usual", "skipped", "rough", "listed"];
    let rock = |index: usize| {
        (
            pebble(4).smooth(),
            grey(),
            json!({ "name": names[index], "translation": [9 * index, 0, 0] }),
        )
    };
    let rule = |name: &str| Override { mesh: Some(name.into()), ..Override::default() };
    let overrides = vec![
        Override { skip: Some(true), ..rule("skipped") },
        Override { tolerance: Some(0.005), ..rule("rough") },
        Override { topology: Some(Topology::Lists), ..rule("listed") },
    ];
    let baked =
        Baked::with(scene([0, 1, 2, 3].map(rock)), Settings { overrides, ..Settings::default() });
    let is_strip =
        |mesh: usize| bake::MeshReport::of_file(&baked.output)[mesh].levels[0].strips == 1;
    assert_eq!(baked.get_group(1).note.as_deref(), Some("skipped by the settings"));
    let worst_patch = |mesh: usize| {
        baked.list_drawn_levels(mesh).map(|level| level.error.unwrap().patch).fold(0.0, f32::max)
    };
    assert!(worst_patch(0) <= 0.1 && (0.1..=0.5).contains(&worst_patch(2)));
    assert!(at_64(&baked, 2) < at_64(&baked, 0));
    assert_eq!((counts(&baked, 3), is_strip(0), is_strip(3)), (counts(&baked, 0), true, false));
}

#[test]
fn meshes_that_touch_still_look_right_together() {
    let shell = |scale: f32, material| {
        (sphere(4).smooth().moved(|point| point * scale), material, json!({}))
    };
    let inner = (
        pebble(4).smooth().moved(|point| point.normalize() * 0.995),
        red(),
        json!({ "rotation": [0.3, 0.1, 0.0, 0.9487] }),
    );
    let baked = Baked::new(scene([shell(1.0, blue()), inner]));
    let source = baked.source.model.scene(&[Stance::Rest]);
    for pixels in [16, 32, 64, 128, 256] {
        let drawn = baked.output.create_model_at(pixels as f32).scene(&[Stance::Rest]);
        assert!(
            bake::compare(&source, &drawn, pixels, 0).unwrap().errors(&drawn).patch <= 0.1,
            "at {pixels} px"
        );
    }
    // Levels have been put off for that, and tell the errors of the size that they have now.
    assert!(
        baked.get_group(0).levels[0].max_pixels < 512
            || baked.get_group(1).levels[0].max_pixels < 512
    );
    for mesh in 0..2 {
        let alone = baked.source.model.mesh_scene(mesh, 0);
        for (link, (pixels, level)) in baked.get_group(mesh).levels.iter().zip(baked.levels(mesh)) {
            let read = crate::probe::errors(&alone, level, pixels).nmse;
            assert!((link.error.unwrap().nmse / read - 1.0).abs() < 0.02, "{read} in {link:?}");
        }
    }
}

#[test]
fn what_is_hidden_goes_unless_the_cover_is_glass_or_another_mesh() {
    let (shell, core) = (sphere(4).smooth(), pebble(4).smooth().moved(|point| point * 0.6));
    let cores = |cover: Value| {
        let baked =
            Baked::new(single("nut", |_| vec![(shell.clone(), cover), (core.clone(), red())]));
        baked
            .list_drawn_levels(0)
            .map(|level| crate::probe::list_hosts(level).contains(&1))
            .collect::<Vec<_>>()
    };
    let mut glass = paint([1.0; 3], 0.5);
    (glass["alphaMode"], glass["pbrMetallicRoughness"]["baseColorFactor"][3]) =
        ("BLEND".into(), 0.3.into());
    assert_eq!(
        (cores(grey()).into_iter().max(), cores(glass).into_iter().min()),
        (Some(false), Some(true))
    );

    let apart = scene([(shell.clone(), grey(), json!({})), (core.clone(), red(), json!({}))]);
    Baked::new(apart.clone()).reduced(1);
    assert_eq!(simplified(apart, Goal::Pixels(64)).model.meshes.len(), 1);
}

fn simplified(document: Document, goal: Goal) -> Source {
    let mut source = Source::new(document).unwrap();
    let result = bake::simplify(&source.model, Path::new(""), &Settings::default(), goal).unwrap();
    source.document.replace_meshes(&result.meshes).unwrap();
    let output = Source::new(source.document).unwrap();
    assert_eq!(output.model.scene(&[Stance::Rest]).triangle_count(), result.triangles);
    output
}

#[test]
fn a_triangle_budget_is_kept_and_well_spent() {
    let source = Source::new(plain(pebble(5).smooth())).unwrap().model.scene(&[Stance::Rest]);
    let within = |most: usize| {
        let level = simplified(plain(pebble(5).smooth()), Goal::Triangles(most))
            .model
            .scene(&[Stance::Rest]);
        assert!((most - 4..=most).contains(&level.triangle_count()));
        crate::probe::errors(&source, &level.meshes[0], 64)
    };
    let regular = Source::new(plain(pebble(2).smooth())).unwrap().model;
    let ImageError { nmse, .. } = crate::probe::errors(&source, &regular.meshes[0], 64);
    assert!(within(128).nmse < nmse / 2.0 && within(500).nmse < within(128).nmse / 3.0);
}

#[test]
fn sixteen_bit_indices_stop_short_of_the_restart_value() {
    for (vertices, component) in [(65_535, 5123), (65_536, 5125)] {
        let fan = geometry(
            (0..vertices).map(|v| Vec3::new(v as f32, (v % 2) as f32, 0.0)),
            (2..vertices).map(|v| [v - 2, v - 1, v]).collect(),
        );
        let json = plain(fan).json().clone();
        assert_eq!(
            json["accessors"]
                [json["meshes"][0]["primitives"][0]["indices"].as_u64().unwrap() as usize]["componentType"],
            component
        );
    }
}

#[test]
fn a_very_dense_mesh_reduces() {
    let source = Source::new(scene(
        [0, 3].map(|x| (pebble(7).smooth(), grey(), json!({ "translation": [x, 0, 0] }))),
    ))
    .unwrap();
    let result =
        bake::simplify(&source.model, Path::new(""), &Settings::default(), Goal::Pixels(64))
            .unwrap();
    assert!(
        result.source_triangles == 262_144
            && result.triangles < 400
            && result.errors.within(ImageError::limits(0.001, 64.0))
    );
    // Each is thinned in two blocks, which must still meet.
    for (source, reduced) in source.model.meshes.iter().zip(result.meshes) {
        let geometries = reduced.unwrap().into_iter().map(|primitive| primitive.geometry);
        assert!(open_edges(&source.with_geometries(geometries)).is_empty());
    }
}
