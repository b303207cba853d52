//! OBJ, STL and PLY, and text of any format as editors save it.

use bevy_polybake::bake::Settings;
use bevy_polybake::mesh::{Geometry, Role, Stance};
use glam::{DVec3, Vec2, Vec3, Vec4};
use serde_json::json;

use crate::files::save_kit_piece;
use crate::probe::{Baked, all_triangles, open_edges, triangles};
use crate::support::shapes::png;
use crate::support::{Scratch, pebble, plain};

/// A closed ball in two materials, with negative indices and no normals.
fn obj_text() -> String {
    let ball = pebble(3);
    let vertices = ball.positions().iter().map(|Vec3 { x, y, z }| format!("v {x} {y} {z}\n"));
    let faces = ball.triangles().iter().enumerate().map(|(index, triangle)| {
        let [a, b, c] = triangle.map(|vertex| i64::from(vertex) - ball.vertex_count() as i64);
        format!("usemtl {}\nf {a} {b} {c}\n", if index < 256 { "red paint" } else { "blue" })
    });
    ["mtllib ball.mtl\n".into()].into_iter().chain(vertices).chain(faces).collect()
}

const MTL: &str = "newmtl red paint\nKd 0.8 0.1 0.1\nnewmtl blue\nKd 0.1 0.1 0.8\n";

#[test]
fn an_obj_becomes_a_closed_glb_however_it_was_saved() {
    let scratch = Scratch::new();
    let bake = |name: &str, respell: fn(&str) -> String| {
        scratch.write(&format!("in/{name}"), respell(&obj_text()));
        scratch.write("in/ball.mtl", respell(MTL));
        scratch.bake(name, Settings::default());
        scratch.read("out/ball.glb")
    };
    let clean = bake("ball.obj", str::to_owned);
    assert!(
        bake("ball.OBJ", |text| format!(
            "\u{feff}{}",
            text.replace('\n', " \r\n\t").replace("v ", "v\t ")
        )) == clean
    );

    let baked = Baked { source: scratch.open("in/ball.obj"), output: scratch.open("out/ball.glb") };
    for (_, level) in baked.reduced(0) {
        assert!(open_edges(level).is_empty());
        assert_eq!(
            [0, 1].map(|index| level.primitives[index].material(0).base_color.x),
            [0.8, 0.1]
        );
    }
}

#[test]
fn a_missing_material_library_or_texture_is_a_warning() {
    let scratch = Scratch::new();
    scratch.write("in/ball.obj", obj_text());
    save_kit_piece(&scratch, "in/kit/a.gltf");
    std::fs::remove_file(scratch.path("in/maps/old atlas.png")).unwrap();
    let run = scratch.run("bake in -o out");
    assert!(
        run.code == 0
            && run.err.contains("cannot read ball.mtl")
            && run.err.contains("old atlas.png"),
        "{}",
        run.err
    );
}

fn stl_text(shape: &Geometry) -> String {
    let facet = |corners: [Vec3; 3]| {
        let vertices = corners.map(|Vec3 { x, y, z }| format!("vertex {x} {y} {z}\n")).concat();
        format!("facet normal 0 0 0\nouter loop\n{vertices}endloop\nendfacet\n")
    };
    format!("solid pièce\n{}endsolid\n", triangles(shape).map(facet).collect::<String>())
}

/// The upper half is red, and the lower blue.
fn ply_text(shape: &Geometry) -> String {
    let color = |y: f32| if y > 0.0 { "255 0 0" } else { "0 0 255" };
    let vertices =
        shape.positions().iter().map(|&Vec3 { x, y, z }| format!("{x} {y} {z} {}\n", color(y)));
    let faces = shape.triangles().iter().map(|[a, b, c]| format!("3 {a} {b} {c}\n"));
    let header = ply_header(&[
        (&format!("vertex {}", shape.vertex_count()), "x y z red green blue"),
        (&format!("face {}", shape.triangles().len()), "*vertex_indices"),
    ]);
    [header].into_iter().chain(vertices).chain(faces).collect()
}

/// Takes each element with its count, and its properties, of which a list starts with `*`.
fn ply_header(elements: &[(&str, &str)]) -> String {
    let property = |name: &str| match name.strip_prefix('*') {
        Some(name) => format!("property list uchar float {name}\n"),
        None => format!("property float {name}\n"),
    };
    let element = |(element, names): &(&str, &str)| {
        format!("element {element}\n{}", names.split(' ').map(property).collect::<String>())
    };
    let elements: String = elements.iter().map(element).collect();
    format!("ply\nformat ascii 1.0\ncomment TextureFile Blé mûr.png\n{elements}end_header\n")
}

#[test]
fn stl_and_ply_become_closed_models_that_reduce() {
    let (scratch, ball) = (Scratch::new(), pebble(3));
    for (name, text, mesh_name) in
        [("a.stl", stl_text(&ball), "pièce"), ("a.ply", ply_text(&ball), "a")]
    {
        scratch.write(&format!("in/{name}"), text);
        scratch.bake(name, Settings::default());
        let baked = Baked {
            source: scratch.open(&format!("in/{name}")),
            output: scratch.open("out/a.glb"),
        };
        assert_eq!(baked.output.model.mesh_names[0], mesh_name);
        assert!(all_triangles(&baked.output.model.meshes[0]).eq(triangles(&ball)));
        assert!(baked.reduced(0).into_iter().all(|level| open_edges(level.1).is_empty()));
    }
}

#[test]
fn a_ply_file_keeps_what_its_vertices_faces_and_edges_carry() {
    let scratch = Scratch::new();
    let header = ply_header(&[
        ("vertex 5", "x y z quality"),
        ("face 2", "*vertex_indices *texcoord red green blue alpha"),
        ("edge 1", "vertex1 vertex2"),
    ]);
    let rows = "0 0 0 7\n1 0 0 8\n0 1 0 9\n1 1 0 6\nnan 0 0 5\n\
        3 0 1 2 6 0 0 1 0 0 1 255 0 0 255\n3 2 1 3 6 .25 .25 1 0 1 1 0 0 255 51\n0 3\n";
    scratch.write("a.ply", header + rows);
    scratch.write("Blé mûr.png", png(2, |_| Vec4::ONE));
    let source = scratch.open("a.ply");
    let (json, surface) = (source.document.json(), &source.model.meshes[0].primitives[0].geometry);
    let at = |corner: usize, role| {
        surface.attribute(role).unwrap().row(surface.indices()[corner] as usize).to_vec()
    };
    let roles = [Role::Position, Role::Normal, Role::Uv(0), Role::Color(0), Role::Custom];
    let [first, second] = [2, 3].map(|corner| roles.map(|role| at(corner, role)).concat());
    assert_eq!(first, [0., 1., 0., 0., 0., 1., 0., 0., 1., 0., 0., 1., 9.]);
    assert_eq!(second, [0., 1., 0., 0., 0., 1., 0.25, 0.75, 0., 0., 1., 0.2, 9.]);
    assert!(json["meshes"][0]["primitives"][0]["attributes"]["_QUALITY"].is_number());
    assert_eq!(json["meshes"][0]["primitives"][1]["mode"], 1);
    assert_eq!(json["images"], json!([{ "uri": "Bl%C3%A9%20m%C3%BBr.png" }]));
    assert_eq!(source.warnings(), ["1 of its positions are not finite, and are left out"]);
}

#[test]
fn a_ply_file_without_faces_passes_through_as_points() {
    let scratch = Scratch::new();
    scratch.write("in/a.ply", ply_header(&[("vertex 2", "x y z")]) + "0 0 0\n1 2 3\n");
    scratch.bake("a.ply", Settings::default());
    let json = scratch.open("out/a.glb").document.json().clone();
    assert_eq!(json["meshes"][0]["primitives"][0]["mode"], 0);
    assert_eq!(json["accessors"][0]["max"], json!([1.0, 2.0, 3.0]));
}

/// Two triangles at a right angle, for a test to put statements before and between.
fn hinge(before: &str, between: &str) -> String {
    format!("v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 -1\n{before}\nf 1 2 3\n{between}\nf 2 1 4\n")
}

#[test]
fn smoothing_groups_decide_which_edges_show() {
    let scratch = Scratch::new();
    let vertices = |text: String| {
        scratch.write("a.obj", text);
        scratch.open("a.obj").model.meshes[0].primitives[0].geometry.vertex_count()
    };
    let counts = [("", ""), ("s 1", ""), ("s 1", "s 2"), ("s 1 # body", "s 1")];
    assert_eq!(counts.map(|(before, between)| vertices(hinge(before, between))), [6, 4, 6, 4]);
}

#[test]
fn a_normal_that_is_not_a_number_is_made_again() {
    let scratch = Scratch::new();
    scratch.write("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nvn -1.#IND00 nan 0\nf 1//1 2//1 3//1\n");
    let source = scratch.open("a.obj");
    let normals = source.model.meshes[0].primitives[0].geometry.attribute(Role::Normal).unwrap();
    assert!(normals.vec3(0) == Vec3::Z && source.warnings()[0].starts_with("line 4: "));
}

#[test]
fn a_survey_far_from_the_origin_keeps_its_millimetres() {
    let scratch = Scratch::new();
    scratch.write("a.obj", "v 5000000.001 0 0\nv 5000000.123 0 0\nv 5000000.001 1 0\nf 1 2 3\n");
    let positions = scratch.open("a.obj").model.scene(&[Stance::Rest]).positions(0);
    assert!(positions[1].abs_diff_eq(DVec3::X * 5_000_000.123, 1e-6), "{positions:?}");
}

#[test]
fn a_texture_is_found_from_a_path_on_the_artists_machine_and_keeps_its_tiling() {
    let scratch = Scratch::new();
    scratch.write("a.obj", hinge("mtllib C:\\Users\\art\\a.mtl\nusemtl oak", ""));
    scratch.write("a.mtl", "newmtl oak\nmap_Kd -s 2 4 1 -o 0 0.5 0 D:\\kit\\maps\\old oak.png\n");
    scratch.write("maps/old oak.png", png(2, |_| Vec4::ONE));
    let source = scratch.open("a.obj");
    assert_eq!(source.document.json()["images"], json!([{ "uri": "maps/old%20oak.png" }]));
    // In OBJ's terms (1, 0) goes to (2, 0.5).
    let map = source.model.meshes[0].primitives[0].material(0).base_color_map.as_ref().unwrap();
    assert_eq!(map.transform.transform_point2(Vec2::ONE), Vec2::new(2.0, 0.5));
    assert_eq!(source.warnings(), [""; 0]);
}

#[test]
fn text_gives_the_same_bytes_however_it_was_saved() {
    let (scratch, ball) = (Scratch::new(), pebble(3));
    scratch.save("in/a.gltf", plain(ball.clone()));
    let accented =
        |text: &str| text.replace("red paint", "rouge foncé").replace("shape", "forme à");
    let texts = [
        ("a.gltf", accented(std::str::from_utf8(&scratch.read("in/a.gltf")).unwrap())),
        ("b.obj", accented(&obj_text())),
        ("ball.mtl", accented(MTL)),
        ("c.stl", stl_text(&ball)),
        ("d.ply", ply_text(&ball)),
        (
            "polybake.ron",
            "// Réglages\n(\noverrides: [(mesh: \"forme à\", skip: true)],\n)\n".into(),
        ),
    ];
    let bake = |save: fn(&str) -> Vec<u8>| {
        texts.iter().for_each(|(name, text)| scratch.write(&format!("in/{name}"), save(text)));
        let run = scratch.run("bake in -o out --draft");
        assert!(run.code == 0 && run.err.is_empty() && run.out.contains("skipped"), "{}", run.err);
        scratch.tree("out")
    };
    let clean = bake(|text| text.into());
    let saves: [fn(&str) -> Vec<u8>; 6] = [
        |text| text.replace('\n', "\r\n").into(),
        |text| text.replace('\n', "\r").into(),
        |text| format!("\u{feff}{}", text.trim_end()).into(),
        |text| format!("\n{}", text.replace('\n', " \t\n\n  ").replace(" 0", "\t 0")).into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for (index, save) in saves.into_iter().enumerate() {
        assert!(bake(save) == clean, "way {index}");
    }
}

#[test]
fn a_name_in_another_encoding_keeps_its_material_and_is_reported() {
    let scratch = Scratch::new();
    let latin = |text: &str| text.chars().map(|letter| letter as u8).collect::<Vec<_>>();
    scratch.write("a.obj", latin(&hinge("mtllib a.mtl\nusemtl doré", "")));
    scratch.write("a.mtl", latin("newmtl doré\nKd 0.5 0 0\n"));
    let source = scratch.open("a.obj");
    assert_eq!(source.model.meshes[0].primitives[0].material(0).base_color.x, 0.5);
    assert!(source.warnings()[0].ends_with("save its file as UTF-8"));

    // A pattern that could never match is an error, and a comment is not.
    scratch
        .write("polybake.ron", latin("// Réglages\n(overrides: [(mesh: \"doré\", skip: true)])"));
    assert!(
        scratch.run("bake a.obj -o out").err.contains("line 2: it has letters that are not UTF-8")
    );
}
