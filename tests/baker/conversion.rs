//! OBJ, MTL, PLY and point tables as other programs write them.

use bevy_polybake::format::{Folder, Shape, Source};
use bevy_polybake::mesh::{Alpha, Material, Role, Wrap};
use glam::{DVec3, Vec2, Vec3, Vec4};

use crate::probe::directions;
use crate::support::Scratch;
use crate::support::shapes::png;

const QUAD_VERTICES: &str = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\n";

/// Bakes a quad whose material has these `statements`, and opens the output.
fn bake_material(statements: &str) -> Source {
    let scratch = Scratch::new();
    let uvs = "vt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n";
    scratch.write(
        "in/a.obj",
        format!("mtllib A.MTL\nusemtl m\n{QUAD_VERTICES}{uvs}f 1/1 2/2 3/3 4/4\n"),
    );
    scratch.write("in/a.mtl", format!("newmtl m\n{statements}\n"));
    type Shader = fn(Vec2) -> Vec3;
    let images: [(&str, Shader); 4] = [
        ("wood", |_| Vec3::new(0.8, 0.4, 0.2)),
        ("normal", |_| Vec3::new(0.5, 0.5, 1.0)),
        ("mask", |uv| Vec3::splat(f32::from(uv.x > 0.5))),
        ("ramp", |uv| Vec3::splat(uv.x)),
    ];
    for (name, color) in images {
        scratch.write(&format!("in/maps/{name}.png"), png(8, |uv| color(uv).extend(1.0)));
    }
    let run = scratch.run("bake in -o out");
    assert!(run.code == 0 && run.err.is_empty(), "{}", run.err);
    let output = scratch.open("out/a.glb");
    assert_eq!(output.warnings(), [""; 0]);
    output
}

fn get_material(source: &Source) -> &Material {
    source.model.meshes[0].primitives[0].material(0)
}

/// Returns the texels in columns 1 and 6 of the first image.
fn read_texels(source: &Source) -> [[u8; 4]; 2] {
    let glb = source.document.clone().into_glb().unwrap();
    let start = glb.windows(4).position(|bytes| bytes == b"\x89PNG").unwrap();
    let image = image::load_from_memory(&glb[start..]).unwrap().into_rgba8();
    [1, 6].map(|x| image[(x, 3)].0)
}

#[test]
fn a_black_factor_beside_a_map_is_not_multiplied_in() {
    let baked = bake_material("Kd 0 0 0\nKe 0 0 0\nmap_Kd maps/wood.png\nmap_Ke maps/wood.png");
    assert_eq!(
        (get_material(&baked).base_color, get_material(&baked).emissive),
        (Vec4::ONE, Vec3::ONE)
    );
}

#[test]
fn a_bump_map_holds_normals_or_heights() {
    let normals = bake_material("map_Bump -bm 0.5 maps/normal.png");
    assert!(
        get_material(&normals).normal_scale == 0.5
            && read_texels(&normals)[0] == [128, 128, 255, 255]
    );
    let heights = bake_material("bump -bm 50 maps/ramp.png");
    let [red, green, blue, _] = read_texels(&heights)[0];
    assert!(get_material(&heights).normal_map.is_some() && red < 100 && green == 128 && blue > 200);
}

#[test]
fn transparency_comes_from_tr_and_from_a_separate_map() {
    let tinted = bake_material("Kd 0.5 0.7 1\nTr 0.75");
    assert_eq!(
        (get_material(&tinted).alpha, get_material(&tinted).base_color.w),
        (Alpha::Blend, 0.25)
    );
    let masked = bake_material("map_Kd maps/wood.png\nmap_d maps/mask.png");
    assert_eq!(get_material(&masked).alpha, Alpha::Mask(0.5));
    assert_eq!(read_texels(&masked), [[204, 102, 51, 0], [204, 102, 51, 255]]);
    assert_eq!(get_material(&bake_material("map_d maps/ramp.png")).alpha, Alpha::Blend);
}

#[test]
fn roughness_and_metal_maps_share_a_texture() {
    let baked = bake_material("Ns 500\nmap_Pr maps/ramp.png\nmap_Pm maps/mask.png");
    let material = get_material(&baked);
    assert!(
        material.metallic_roughness_map.is_some()
            && (material.metallic, material.roughness) == (1.0, 1.0)
    );
    assert_eq!(
        read_texels(&baked).map(|[_, roughness, metal, _]| [roughness, metal]),
        [[48, 0], [207, 255]]
    );
}

#[test]
fn clamping_cie_colours_and_another_letter_case_are_read() {
    let baked = bake_material("Kd xyz 0.9505 1 1.089\nmap_Kd -clamp on MAPS\\Wood.PNG");
    let material = get_material(&baked);
    assert!(material.base_color.abs_diff_eq(Vec4::ONE, 0.01));
    assert_eq!(material.base_color_map.as_ref().unwrap().wrap, [Wrap::Clamp; 2]);
    assert_eq!(baked.document.json()["images"][0]["uri"], "maps/wood.png");
}

fn open_file(name: &str, bytes: impl AsRef<[u8]>) -> Source {
    let scratch = Scratch::new();
    scratch.write(name, bytes);
    scratch.open(name)
}

fn count_triangles(source: &Source) -> Vec<usize> {
    source.model.meshes.iter().map(|mesh| mesh.triangle_count()).collect()
}

#[test]
fn groups_are_meshes_that_shade_into_each_other_unless_there_are_objects() {
    let body = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 -1 0.5\ng a_LOD0\nf 1 2 3\ng a_LOD1\nf 2 1 4\ng a_LOD0\nf 1 2 3\n";
    let grouped = open_file("a.obj", body);
    assert!(
        grouped.model.mesh_names == ["a_LOD0", "a_LOD1"] && count_triangles(&grouped) == [2, 1]
    );
    let get_normal = |mesh: usize, vertex| {
        grouped.model.meshes[mesh].primitives[0]
            .geometry
            .attribute(Role::Normal)
            .unwrap()
            .vec3(vertex)
    };
    assert_eq!(get_normal(0, 0), get_normal(1, 1));
    assert_eq!(open_file("a.obj", format!("o rock\n{body}")).model.mesh_names, ["rock"]);
}

#[test]
fn a_name_that_ends_in_the_byte_of_a_backslash_loses_no_face() {
    let text =
        [QUAD_VERTICES.as_bytes(), b"g \x95\x5c\nf 1 2 3 4\nusemtl \x83\x5c\nf 4 3 2 1\n"].concat();
    assert_eq!(count_triangles(&open_file("a.obj", text)), [4]);
}

#[test]
fn a_face_may_precede_its_vertices() {
    assert_eq!(count_triangles(&open_file("a.obj", format!("f 1 2 3 4\n{QUAD_VERTICES}"))), [2]);
}

#[test]
fn each_kind_of_statement_that_is_not_read_is_reported() {
    let scratch = Scratch::new();
    scratch.write(
        "a.obj",
        format!(
            "mtllib a.mtl\n{QUAD_VERTICES}usemtl m\nf 1 2 3\ncstype bezier\nsurf 0 1\nsurf 0 2\n"
        ),
    );
    scratch.write("a.mtl", "newmtl m\nKs 1 1 1\ndisp height.png\n");
    let expected = [
        "line 8: `cstype` statements are not read",
        "line 9: `surf` statements are not read",
        "a.mtl: its `disp` statements are not read",
    ];
    assert_eq!(scratch.open("a.obj").warnings(), expected);
}

#[test]
fn ply_faces_are_found_under_any_name_and_in_strips() {
    for (comment, element, list, row) in [
        ("data follows end_header", "face", "vertex_indices", "4 0 1 3 2"),
        ("", "face", "indices", "4 0 1 3 2"),
        ("", "tristrips", "vertex_indices", "5 0 1 2 3 -1"),
        ("", "tristrips", "vertex_indices", "7 0 1 2 -1 2 1 3"),
    ] {
        let text = format!(
            "ply\nformat ascii 1.0\ncomment {comment}\nelement vertex 4\nproperty float x\nproperty float y\nproperty float z\n\
             element {element} 1\nproperty list int int {list}\nend_header\n0 0 0\n1 0 0\n0 1 0\n1 1 0\n{row}\n"
        );
        let source = open_file("a.ply", text);
        let areas: Vec<Vec3> =
            crate::probe::all_triangles(&source.model.meshes[0]).map(crate::probe::area).collect();
        assert_eq!(areas, [Vec3::Z / 2.0; 2], "{element} {list}");
    }
}

#[test]
fn a_point_table_gives_the_same_points_in_any_layout() {
    let points: Vec<Vec3> = directions(400).collect();
    type FormatRow = fn(usize, Vec3) -> String;
    let layouts: [(&str, FormatRow); 8] = [
        ("Point ID,X,Y,Z,Scan no\n", |id, Vec3 { x, y, z }| format!("{id},{x},{y},{z},1\n")),
        ("ID,X [m],Y [m],Z [m]\n", |id, Vec3 { x, y, z }| format!("{id},{x},{y},{z}\n")),
        ("x,y,z,label\n", |_, Vec3 { x, y, z }| format!("{x},{y},{z},top of wall\n")),
        ("X\tY\tZ\n", |_, Vec3 { x, y, z }| format!("{x}\t{y}\t{z}\n").replace('.', ",")),
        ("Scan 12 05 2024\n", |_, Vec3 { x, y, z }| format!("{x} {y} {z}\n")),
        ("", |id, Vec3 { x, y, z }| {
            format!("{}{x} {y} {z}\n", if id % 200 == 0 { "200\n" } else { "" })
        }),
        ("", |id, Vec3 { x, y, z }| format!("{id};{x};{y};{z}\n")),
        ("Survey,,,\n,,,\n,Z (m),Position_Y,x\n", |id, Vec3 { x, y, z }| {
            format!("{id},{z},{y},{x}\n")
        }),
    ];
    for (header, format_row) in layouts {
        let scratch = Scratch::new();
        let rows: String =
            points.iter().enumerate().map(|(id, &point)| format_row(id, point)).collect();
        scratch.write("a.csv", header.to_owned() + &rows);
        let Shape::Points(cloud) =
            Shape::read("a.csv".as_ref(), &Folder(scratch.path(""))).unwrap()
        else {
            panic!("{header}")
        };
        assert!(
            cloud.positions.into_iter().map(DVec3::as_vec3).eq(points.iter().copied()),
            "{header}"
        );
    }
}

#[test]
fn ambiguous_columns_are_named_in_an_error() {
    let scratch = Scratch::new();
    let rows: String =
        directions(50).map(|Vec3 { x, y, z }| format!("{x},{x},{y},{z}\n")).collect();
    scratch.write("a.csv", format!("time,u,v,w\n{rows}"));
    let run = scratch.run("fit a.csv -o a.glb");
    assert!(
        run.code == 1 && run.err.contains("a.csv: line 1: the columns are `time`, `u`, `v`, `w`"),
        "{}",
        run.err
    );
}
