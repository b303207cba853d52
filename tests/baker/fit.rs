//! Surfaces fitted to known shapes, to hard clouds and to real scans, and the `fit` command.

use std::collections::BTreeSet;

use bevy_polybake::fit::{Census, FitError, Method, Settings, Surface, fit};
use bevy_polybake::format::{Document, Folder, Shape};
use bevy_polybake::mesh::{Attribute, Cloud, Geometry, Role};
use glam::{DQuat, DVec3, Vec3};
use proptest::prelude::*;
use serde_json::json;

use crate::corpus::{corpus, validator_errors};
use crate::solids::{
    Lemniscate, diagonal, distance_from_points, distance_to_points, folds, is_closed_manifold,
    volume,
};
use crate::support::shapes::{self, Shape as _};
use crate::support::{Scratch, pebble, plain, red};

const METHODS: [Method; 4] = [Method::Svm, Method::Kohonen, Method::Grid, Method::Alpha];

fn by(method: Method) -> Settings {
    Settings { method, ..Settings::default() }
}

fn ball(count: usize) -> Vec<DVec3> {
    Lemniscate { foci: vec![DVec3::ZERO], radius: 1.0 }.cloud(count, 0).positions
}

fn assert_solid(geometry: &Geometry) {
    assert!(is_closed_manifold(geometry) && volume(geometry) > 0.0 && folds(geometry) == 0);
}

pub fn xyz(points: &[DVec3]) -> String {
    points.iter().map(|DVec3 { x, y, z }| format!("{x} {y} {z}\n")).collect()
}

#[test]
fn each_learned_method_gives_a_solid_close_to_a_lemniscate() {
    for shape in [4, 5, 6].map(Lemniscate::with_foci) {
        let cloud = shape.cloud(3000, 0);
        for (method, triangles, limit) in [
            (Method::Svm, None, 0.005),
            (Method::Grid, Some(676), 0.005),
            (Method::Kohonen, Some(676), 0.01),
        ] {
            let Surface { geometry, parts, .. } =
                fit(&cloud, &Settings { triangles, ..by(method) }).unwrap();
            assert_solid(&geometry);
            assert_eq!((parts, geometry.triangles().len()), (1, 2 * geometry.vertex_count() - 4));
            let worse =
                shape.distance(&geometry).max(distance_from_points(&geometry, &cloud.positions));
            assert!(worse < limit * diagonal(&cloud.positions), "{method:?} is off by {worse}");
        }
    }
}

#[test]
fn svm_and_alpha_separate_objects_and_drop_what_is_inside_them() {
    let mut cloud = Lemniscate { radius: 0.95, ..Lemniscate::with_foci(4) }.cloud(3000, 0);
    cloud.positions.extend(ball(50).iter().map(|point| DVec3::X + *point * 0.08));
    for (method, triangles) in
        [(Method::Svm, None), (Method::Svm, Some(200)), (Method::Alpha, Some(200))]
    {
        let surface = fit(&cloud, &Settings { triangles, ..by(method) }).unwrap();
        assert_eq!(surface.parts, 2, "{method:?}");
    }
}

#[test]
fn an_alpha_shape_runs_through_the_points_and_a_large_one_is_their_hull() {
    let points = ball(2000);
    let geometry = fit(&points.clone().into(), &by(Method::Alpha)).unwrap().geometry;
    assert_solid(&geometry);
    assert_eq!(geometry.vertex_count(), 2000);

    let lattice = (0..125)
        .map(|index| DVec3::new((index % 5).into(), (index / 5 % 5).into(), (index / 25).into()));
    let cube = Vec::from_iter(lattice.filter(|point| point.x != 2.0)).into();
    for (alpha, parts, inside) in [(0.9, 2, 32.0), (1e3, 1, 64.0)] {
        let surface = fit(&cube, &Settings { radius: Some(alpha), ..by(Method::Alpha) }).unwrap();
        assert!(
            surface.parts == parts && (volume(&surface.geometry) - inside).abs() < 1e-3,
            "{alpha}"
        );
    }
}

#[test]
fn the_triangle_count_is_met() {
    let cloud = Lemniscate::with_foci(5).cloud(1500, 0);
    for (method, count) in
        METHODS.into_iter().flat_map(|method| [4, 21, 400].map(|count| (method, count)))
    {
        let geometry =
            fit(&cloud, &Settings { triangles: Some(count), ..by(method) }).unwrap().geometry;
        assert!(
            geometry.triangles().len() == count / 2 * 2 && volume(&geometry) > 0.0,
            "{method:?} at {count}"
        );
    }
}

#[test]
fn a_small_hull_closes_a_hole_and_keeps_a_handle() {
    let settings = Settings { triangles: Some(200), ..Settings::default() };
    let pierced = Vec::from_iter(ball(6000).into_iter().filter(|point| point.y < 0.97));
    assert!(volume(&fit(&pierced.into(), &settings).unwrap().geometry) > 3.8);

    let on_ring = |(step, point): (i32, DVec3)| {
        DQuat::from_rotation_y(step.into()) * (point + DVec3::X * 3.0)
    };
    let ring = fit(&Vec::from_iter((0..).zip(ball(4000)).map(on_ring)).into(), &settings)
        .unwrap()
        .geometry;
    assert_solid(&ring);
    assert_eq!(ring.triangles().len(), 2 * ring.vertex_count());
}

#[test]
fn fewer_support_vectors_take_a_wider_kernel() {
    let shape = Lemniscate::with_foci(5);
    let cloud = shape.cloud(3000, 0);
    let [few, many] = [49, 300].map(|most| {
        let surface =
            fit(&cloud, &Settings { support_vectors: Some(most), ..Settings::default() }).unwrap();
        assert!((most * 3 / 4..=most).contains(&surface.support_vectors.unwrap()));
        assert_solid(&surface.geometry);
        (surface.radius.unwrap(), shape.distance(&surface.geometry))
    });
    assert!(few.0 > many.0 && few.1 > many.1 && few.1 < 0.01 * diagonal(&cloud.positions));
}

#[test]
fn strays_are_left_out_unless_every_point_is_asked_for() {
    let (mut points, mut random) = (ball(2000), fastrand::Rng::with_seed(0));
    points.extend((0..60).map(|_| DVec3::from([(); 3].map(|()| random.f64() * 8.0 - 4.0))));
    let parts = |outliers| {
        fit(&points.clone().into(), &Settings { outliers, ..Settings::default() }).unwrap().parts
    };
    assert!(parts(None) == 1 && parts(Some(0.05)) == 1 && parts(Some(0.0)) > 30);

    points.push(DVec3::splat(1e300));
    for method in METHODS {
        let geometry = fit(&points.clone().into(), &by(method)).unwrap().geometry;
        assert!(distance_to_points(&geometry, &points[..2000]) < 0.06, "{method:?}");
    }
}

#[test]
fn the_lines_of_a_spinning_scanner_make_one_surface() {
    let on_spiral = |step: i32| {
        let share = f64::from(step) / 20_000.0;
        DQuat::from_rotation_y(share * 120.0)
            * DQuat::from_rotation_x(share * std::f64::consts::PI)
            * DVec3::Y
    };
    let cloud = Vec::from_iter((0..20_000).map(on_spiral)).into();
    for method in [Method::Svm, Method::Alpha] {
        let inside = volume(&fit(&cloud, &by(method)).unwrap().geometry);
        assert!((inside - 4.19).abs() < 0.2, "{method:?} holds {inside}");
    }
}

#[test]
fn repeated_and_non_finite_points_change_nothing() {
    let clean = ball(400);
    let dirty =
        clean.iter().flat_map(|&point| [point.with_x(f64::NAN), point, DVec3::INFINITY, point]);
    let (dirty, clean) = (Vec::from_iter(dirty).into(), clean.into());
    for settings in METHODS.map(by) {
        let surface = fit(&dirty, &settings).unwrap();
        assert!(surface.geometry == fit(&clean, &settings).unwrap().geometry);
        assert_eq!(
            surface.points,
            Census { used: 400, not_finite: 800, duplicates: 400, outliers: 0 }
        );
    }
}

#[test]
fn clouds_without_a_surface_are_errors() {
    let line = (0..50).map(|step| DVec3::new(0.3, 0.7, -0.1) * f64::from(step));
    for settings in METHODS.map(by) {
        let error = |points: Vec<DVec3>| fit(&points.into(), &settings).unwrap_err();
        assert_eq!(error(Vec::new()), FitError::TooFewPoints { usable: 0, given: 0 });
        assert_eq!(error(vec![DVec3::NAN; 9]), FitError::TooFewPoints { usable: 0, given: 9 });
        assert_eq!(error(vec![DVec3::ONE; 9]), FitError::TooFewPoints { usable: 1, given: 9 });
        assert_eq!(error(line.clone().collect()), FitError::Collinear);
        assert_eq!(
            error(ball(9).iter().map(|point| point * 1e-60).collect()),
            FitError::OutOfRange
        );
    }
}

#[test]
fn a_plane_becomes_a_sheet_with_two_sides_but_no_net_wraps_it() {
    let square = (0..900).map(|index| DVec3::new((index % 30).into(), (index / 30).into(), 0.0));
    let cloud =
        Cloud::from(Vec::from_iter(square.map(|point| DQuat::from_rotation_x(0.4) * point)));
    let up = DQuat::from_rotation_x(0.4) * DVec3::Z;
    for method in [Method::Svm, Method::Alpha] {
        let geometry = fit(&cloud, &by(method)).unwrap().geometry;
        assert!(
            geometry.positions().iter().all(|position| position.as_dvec3().dot(up).abs() < 1.0)
        );
        let facing = geometry.triangles().iter().map(|triangle| {
            let [a, b, c] = triangle.map(|vertex| geometry.positions()[vertex as usize].as_dvec3());
            (b - a).cross(c - a).dot(up) / 2.0
        });
        let sides = facing.map(f64::abs).sum::<f64>() / (29.0 * 29.0);
        assert!((sides - 2.0).abs() < 0.1, "{method:?} has {sides} sides");
    }
    for method in [Method::Kohonen, Method::Grid] {
        assert_eq!(fit(&cloud, &by(method)).unwrap_err(), FitError::Coplanar);
    }
}

proptest! {
    #![proptest_config(crate::properties::cases(60))]

    /// Points of a small lattice are often equal, in a line or in a plane.
    #[test]
    fn a_few_points_give_a_closed_surface_or_say_why_not(
        points in prop::collection::vec([0..3, 0..3, 0..3], 0..12),
        method in prop::sample::select(&METHODS[..]),
        triangles in prop::option::of(4..60usize),
    ) {
        let cloud = Vec::from_iter(points.into_iter().map(|own| DVec3::from(own.map(f64::from)))).into();
        match fit(&cloud, &Settings { triangles, ..by(method) }) {
            Ok(Surface { geometry, .. }) => {
                prop_assert!(method == Method::Alpha || is_closed_manifold(&geometry));
                prop_assert!(geometry.triangles().len() <= triangles.unwrap_or(usize::MAX));
            }
            Err(FitError::TooFewPoints { .. } | FitError::Collinear | FitError::Coplanar) => {}
            Err(other) => prop_assert!(false, "{other}"),
        }
    }
}

#[test]
fn a_far_scan_keeps_its_place_and_colours_in_both_formats_and_bakes() {
    let (scratch, far) = (Scratch::new(), DVec3::new(5e5, 40.0, 4e6));
    let row = |point: &DVec3| {
        xyz(&[far + point]).replace('\n', if point.y > 0.0 { " 255 0 0\n" } else { " 0 0 128\n" })
    };
    let head = ["double x", "double y", "double z", "uchar red", "uchar green", "uchar blue"]
        .map(|own| format!("property {own}\n"));
    let rows: String = ball(1500).iter().map(row).collect();
    scratch.write(
        "scan.ply",
        format!("ply\nformat ascii 1.0\nelement vertex 1500\n{}end_header\n{rows}", head.concat()),
    );
    for name in ["scan.glb", "scan.obj"] {
        let report = scratch.run(&format!("fit scan.ply -o {name} --triangles 600 --json")).json();
        let model = scratch.open(name).model;
        let (scene, geometry) =
            (model.scene(&model.stances(0)), &model.meshes[0].primitives[0].geometry);
        assert_eq!((&report["triangles"], scene.triangle_count()), (&json!(600), 600));
        let [normals, colors] =
            [Role::Normal, Role::Color(0)].map(|role| geometry.attribute(role).unwrap());
        for (vertex, position) in
            scene.positions(0).into_iter().map(|own| (own - far).as_vec3()).enumerate()
        {
            // OBJ is read in floats, which are a quarter apart out there.
            assert!(name == "scan.obj" || (position.length() - 1.0).abs() < 0.03);
            assert!(normals.vec3(vertex).dot(position) > 0.8);
            let color = if position.y > 0.0 { Vec3::X } else { Vec3::Z * 0.216 };
            assert!(position.y.abs() < 0.3 || colors.vec3(vertex).abs_diff_eq(color, 0.01));
        }
    }
    let baked = scratch.run("bake scan.glb -o out --json").json();
    assert!(baked["files"][0]["meshes"][0]["levels"][0].is_object());
}

#[test]
fn points_in_a_gltf_or_obj_file_and_a_models_surface_are_all_read() {
    let (scratch, points) = (Scratch::new(), ball(800));
    let (mut document, mut primitive) = (Document::new(), json!({ "mode": 0 }));
    let attributes = [
        Attribute::new("POSITION", points.iter().map(|point| point.as_vec3().into())),
        Attribute::new("COLOR_0", [[0.8, 0.05, 0.05]; 800]),
    ];
    document.fill_primitive(&mut primitive, &attributes, &Vec::from_iter(0..800));
    document.push("meshes", json!({ "primitives": [primitive] }));
    document.push("nodes", json!({ "mesh": 0, "scale": [2, 2, 2] }));
    scratch.save("points.glb", document);
    scratch.write(
        "points.obj",
        String::from_iter(
            points.iter().map(|&own| format!("v {} 0.906 0.248 0.248\n", xyz(&[own * 2.0]).trim())),
        ),
    );
    scratch.save(
        "model.glb",
        shapes::single("ball", |_| vec![(shapes::sphere(3).moved(|own| own * 2.0), red())]),
    );
    for name in ["points.glb", "points.obj", "model.glb"] {
        assert_eq!(scratch.run(&format!("fit {name} -o a.glb --triangles 500")).code, 0);
        let geometry = &scratch.open("a.glb").model.meshes[0].primitives[0].geometry;
        assert!((volume(geometry) / 33.5 - 1.0).abs() < 0.05, "{name}");
        assert!(
            geometry
                .attribute(Role::Color(0))
                .unwrap()
                .vec3(0)
                .abs_diff_eq(Vec3::new(0.8, 0.05, 0.05), 0.01)
        );
    }
}

#[test]
fn the_output_does_not_depend_on_the_thread_count() {
    let scratch = Scratch::new();
    scratch.write("scan.xyz", xyz(&Lemniscate::with_foci(6).cloud(1000, 0).positions));
    for method in ["svm", "kohonen", "grid", "alpha"] {
        let [one, three] = [1, 3].map(|threads| {
            scratch.output_on(threads, &format!("fit scan.xyz -o a.glb --method {method}"), "a.glb")
        });
        assert!(one == three, "{method}");
    }
}

#[test]
fn faults_have_their_exit_code_and_leave_no_file() {
    let scratch = Scratch::new();
    scratch.save("rock.glb", plain(pebble(1)));
    scratch.write("scan.xyz", xyz(&ball(100)));
    scratch.write("empty.xyz", "");
    scratch.write("scan.las", "LASF");
    for (arguments, code, message) in [
        ("empty.xyz -o a.glb", 1, "empty.xyz: the file: it has no line"),
        ("scan.las -o a.glb", 1, "use .xyz, .glb, .gltf, .vrm, .obj, .stl or .ply"),
        ("rock.glb -o rock.glb", 1, "source"),
        ("scan.xyz -o a.glb --width 0.001", 1, "the radius is too small"),
        ("scan.xyz -o a.glb --method alpha --alpha 0.001", 1, "the radius is too small"),
        ("scan.xyz -o a.glb --triangles 3", 2, "use 4 to 2000000"),
        ("scan.xyz -o a.glb --outliers 0.9", 2, "from 0 to 0.5"),
        ("scan.xyz -o a.glb --method grid --support-vectors 9", 2, "for the svm method"),
    ] {
        let run = scratch.run(&format!("fit {arguments}"));
        assert!(run.code == code && run.err.contains(message), "{arguments}: {}", run.err);
        assert!(!scratch.path("a.glb").exists());
    }
}

#[test]
#[ignore = "needs the corpus and the validator"]
fn every_scan_gives_a_valid_closed_surface_near_its_points() {
    let scratch = Scratch::new();
    let scans = Vec::from_iter(
        std::fs::read_dir(corpus("points")).unwrap().map(|entry| entry.unwrap().path()),
    );
    assert_eq!(scans.len(), 5);
    for scan in scans {
        let Ok(Shape::Points(cloud)) = Shape::read(&scan, &Folder("".into())) else {
            panic!("{scan:?} has points")
        };
        for method in ["svm", "alpha"] {
            assert_eq!(
                scratch
                    .run_with(["fit", scan.to_str().unwrap(), "-o", "a.glb", "--method", method])
                    .code,
                0
            );
            assert_eq!(validator_errors(&scratch.path("a.glb")), BTreeSet::new());
            let geometry = &scratch.open("a.glb").model.meshes[0].primitives[0].geometry;
            assert!(method == "alpha" || is_closed_manifold(geometry));
            for distance in [distance_to_points, distance_from_points] {
                assert!(
                    distance(geometry, &cloud.positions) < 0.015 * diagonal(&cloud.positions),
                    "{scan:?} by {method}"
                );
            }
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn every_form_of_ply_mesh_is_read() {
    let files = Vec::from_iter(
        std::fs::read_dir(corpus("formats/ply")).unwrap().map(|entry| entry.unwrap().path()),
    );
    assert!(files.len() >= 6);
    for file in files {
        assert!(
            matches!(Shape::read(&file, &Folder("".into())), Ok(Shape::Surface(_))),
            "{file:?}"
        );
    }
}
