//! Surfaces that simplifiers are known to break.

use std::f32::consts::{PI, TAU};

use bevy_polybake::mesh::{Geometry, Mesh, Role};
use glam::{Vec2, Vec3, Vec4};
use serde_json::{Value, json};

use crate::probe::{Baked, all_triangles, area, cast, directions, open_edges, points, triangles};
use crate::support::shapes::{Build, Shape, around_y, geometry, join, paint, single, sphere};
use crate::support::{blue, grey, pebble, plain, red};

/// Returns the triangles of `shape` whose centres `keep` accepts.
fn part(shape: &Geometry, keep: impl Fn(Vec3) -> bool) -> Geometry {
    let centers = triangles(shape).map(|[a, b, c]| (a + b + c) / 3.0);
    let kept = shape.triangles().iter().zip(centers).filter(|(_, center)| keep(*center));
    with_triangles(shape, kept.map(|(triangle, _)| *triangle))
}

fn with_triangles(shape: &Geometry, triangles: impl Iterator<Item = [u32; 3]>) -> Geometry {
    Geometry::new(shape.attributes().to_vec(), triangles.collect()).unwrap().welded()
}

fn double_sided(shape: Geometry) -> Baked {
    let mut material = grey();
    material["doubleSided"] = true.into();
    Baked::new(single("sheet", |_| vec![(shape, material)]))
}

fn ripple() -> Geometry {
    Geometry::grid(24, 24, |uv| {
        (uv * 2.0 - 1.0).extend(0.08 * (uv.x * 7.0).sin() * (uv.y * 5.0).cos())
    })
}

/// Returns the length of a pixel at which a level of the first mesh is drawn.
fn pixel(baked: &Baked, pixels: u32) -> f32 {
    2.0 * baked.get_group(0).bounds.radius / pixels as f32
}

fn assert_stays_closed(baked: &Baked) {
    for (pixels, level) in baked.reduced(0) {
        assert_eq!(open_edges(level), [] as [[Vec3; 2]; 0], "at {pixels} px");
    }
}

/// Checks that rays along Z meet the front of the sheet over -1..1 from both sides, up to near its outline.
fn assert_covers_both_ways(baked: &Baked, either_side: bool) {
    for (pixels, level) in baked.reduced(0) {
        let reach = 1.0 - 1.5 * pixel(baked, pixels);
        for point in Geometry::grid(12, 12, |uv| ((uv * 2.0 - 1.0) * reach).extend(0.0)).positions()
        {
            for side in [Vec3::Z, -Vec3::Z] {
                assert!(
                    cast(level, point + side, -side).iter().any(|hit| hit.front || either_side),
                    "{point} at {pixels} px"
                );
            }
        }
    }
}

#[test]
fn two_materials_do_not_crack_apart() {
    let ball = pebble(4).smooth();
    let baked = Baked::new(single("ball", |_| {
        vec![(part(&ball, |p| p.y > 0.1), red()), (part(&ball, |p| p.y <= 0.1), blue())]
    }));
    assert_stays_closed(&baked);
    assert!(baked.list_drawn_levels(0).all(|level| crate::probe::list_hosts(level) == [0, 1]));
}

#[test]
fn plain_shapes_keep_their_outlines_from_directions_that_the_bake_did_not_use() {
    let wave = |uv: Vec2| (uv * 2.0 - 1.0).extend(0.15 * (uv.x * 4.0).sin() * (uv.y * 3.0).cos());
    let sheet = double_sided(Geometry::grid(48, 48, wave).smooth());
    let worst = [Baked::new(plain(pebble(4).smooth())), sheet].map(|own| own.worst_unseen_patch(0));
    assert!(worst.iter().all(|&patch| patch < 2.0 * 0.1), "{worst:?}");
}

#[test]
fn a_flat_shaded_ball_reduces_and_stays_faceted() {
    let baked = Baked::new(plain(sphere(4).with_flat_normals()));
    assert_stays_closed(&baked);
    for geometry in baked.levels(0)[0].1.geometries() {
        let normals = geometry.attribute(Role::Normal).unwrap();
        let is_flat = |triangle: &[u32; 3]| {
            triangle.map(|v| normals.vec3(v as usize)).is_sorted_by(|a, b| a.dot(*b) > 0.995)
        };
        assert!(
            geometry.triangles().iter().filter(|triangle| is_flat(triangle)).count() * 10
                > geometry.triangles().len() * 9
        );
    }
}

#[test]
fn a_mesh_without_normals_is_judged_flat_shaded() {
    let (bare, flat) =
        (Baked::new(plain(pebble(3))), Baked::new(plain(pebble(3).with_flat_normals())));
    bare.reduced(0);
    assert_eq!(bare.get_group(0), flat.get_group(0));
}

#[test]
fn no_triangle_spans_two_islands_of_an_atlas() {
    // Each triangle of a coarse ball becomes an island in a cell of its own.
    let (ball, coarse) = (sphere(4), sphere(1));
    let island = |(index, corners): (usize, [Vec3; 3])| {
        let to_shares = glam::Mat3::from_cols(corners[0], corners[1], corners[2]).inverse();
        let cell = Vec2::new((index % 6) as f32, (index / 6) as f32);
        part(&ball, |center| (to_shares * center).min_element() > 0.0).having(
            "TEXCOORD_0",
            |point| {
                let shares = to_shares * point;
                ((cell + 0.1 + 0.8 * shares.truncate() / shares.element_sum()) / 6.0).into()
            },
        )
    };
    let islands: Vec<Geometry> = triangles(&coarse).enumerate().map(island).collect();
    let baked = Baked::new(single("ball", |document| {
        let mut material = paint([1.0; 3], 1.0);
        material["pbrMetallicRoughness"]["baseColorTexture"] =
            document.texture(96, |uv| ((uv * 6.0).floor() / 6.0).extend(0.5).extend(1.0));
        vec![(join(&islands).smooth(), material)]
    }));
    assert_stays_closed(&baked);
    for geometry in baked.levels(0).into_iter().flat_map(|level| level.1.geometries()) {
        let cell = |vertex: u32| {
            (geometry.attribute(Role::Uv(0)).unwrap().vec4(vertex as usize, Vec4::ZERO) * 6.0)
                .floor()
        };
        assert!(
            geometry.triangles().iter().all(|&[a, b, c]| cell(a) == cell(b) && cell(b) == cell(c))
        );
    }
}

/// Checks that a line along the equator, `width` to each side, is whole and no wider down to the
/// `smallest` size.
fn assert_line_survives(
    baked: &Baked,
    (width, smallest): (f32, u32),
    is_dark: impl Fn(&crate::probe::Hit) -> bool,
) {
    let mut levels = baked.reduced(0);
    levels.retain(|&(pixels, _)| pixels >= smallest);
    assert!(!levels.is_empty());
    for ((pixels, level), turn) in levels
        .into_iter()
        .flat_map(|level| (0..90).map(move |step| (level, step as f32 / 90.0 + 0.001)))
    {
        let dark_at = |height: f32| {
            is_dark(&cast(level, around_y(turn, 2.0, height), around_y(turn, -1.0, 0.0))[0])
        };
        let slack = pixel(baked, pixels);
        assert!([-slack / 2.0, 0.0, slack / 2.0].into_iter().any(dark_at), "broken at {pixels} px");
        assert!(
            !dark_at(width + 1.5 * slack) && !dark_at(-width - 1.5 * slack),
            "wider at {pixels} px"
        );
    }
}

fn globe() -> Geometry {
    Geometry::grid(48, 48, |uv| around_y(uv.x, (uv.y * PI).sin().max(0.0), -(uv.y * PI).cos()))
        .smooth()
}

#[test]
fn a_line_in_vertex_colours_survives() {
    // At 64 px the line is two pixels thick.
    let striped = globe()
        .having("COLOR_0", |own| if own.y.abs() < 0.01 { [0.0; 3] } else { [0.8, 0.3, 0.1] });
    assert_line_survives(&Baked::new(plain(striped)), (0.033, 64), |hit| {
        hit.value(Role::Color(0)).x < 0.4
    });
}

#[test]
fn a_line_on_a_uv_mirror_survives() {
    let baked = Baked::new(single("globe", |document| {
        let mut material = grey();
        material["pbrMetallicRoughness"]["baseColorTexture"] =
            document.texture(64, |uv| Vec3::splat(f32::from(uv.y > 1.0 / 32.0)).extend(1.0));
        vec![(globe().having("TEXCOORD_0", |point| [0.5 + point.x / 2.0, point.y.abs()]), material)]
    }));
    assert_line_survives(&baked, (1.0 / 32.0, 64), |hit| hit.value(Role::Uv(0)).y < 1.0 / 32.0);
}

#[test]
fn uvs_that_no_texture_uses_stay_usable() {
    let sheet = Geometry::grid(32, 32, |uv| (uv * uv).extend(0.0)).smooth();
    let baked = Baked::new(plain(sheet));
    for (pixels, level) in baked.reduced(0) {
        for point in Geometry::grid(6, 6, |uv| (uv * 0.7 + 0.2).extend(1.0)).positions() {
            let uv = cast(level, *point, -Vec3::Z)[0].value(Role::Uv(0)).truncate().truncate();
            assert!(
                uv.distance(point.truncate().map(f32::sqrt)) < 0.1,
                "{uv} at {point} and {pixels} px"
            );
        }
    }
}

#[test]
fn wires_keep_their_length_while_they_show() {
    let wire = |lean: f32| {
        Geometry::grid(6, 40, move |uv| {
            around_y(uv.x, 0.012, 0.9 + 2.1 * uv.y) + Vec3::X * lean * uv.y * uv.y
        })
    };
    let parts = [globe(), wire(0.0).smooth(), wire(1.0).smooth(), wire(-1.0).smooth()];
    let baked = Baked::new(plain(join(&parts)));
    for (pixels, level) in
        baked.reduced(0).into_iter().filter(|level| 0.024 > pixel(&baked, level.0) / 3.0)
    {
        for tip in [-1.0, 0.0, 1.0].map(|x| Vec3::new(x, 3.0, 0.0)) {
            assert!(
                points(level).any(|point| point.distance(tip) < 0.02 + 3.0 * pixel(&baked, pixels)),
                "{tip} at {pixels} px"
            );
        }
    }
}

#[test]
fn leaf_cards_stay_whole() {
    let card = |direction: Vec3| {
        let (x, y) = direction.any_orthonormal_pair();
        Geometry::grid(1, 1, move |uv| {
            direction * (0.6 + 0.4 * (direction.x * 90.0).sin())
                + (x * uv.x + (y + direction) * uv.y) * 0.2
        })
        .smooth()
    };
    let baked = Baked::new(single("crown", |document| {
        let map = document.texture(32, |uv| {
            Vec4::new(0.2, 0.7, 0.1, f32::from(uv.distance(Vec2::splat(0.5)) < 0.45))
        });
        let material = json!({ "pbrMetallicRoughness": { "baseColorTexture": map }, "alphaMode": "MASK", "doubleSided": true });
        vec![(join(&directions(200).map(card).collect::<Vec<_>>()), material)]
    }));
    assert_eq!(
        baked.get_group(0).note.as_deref(),
        Some("no useful reduction stays within the limits")
    );
}

#[test]
fn a_double_sided_sheet_keeps_its_outline() {
    let baked = double_sided(ripple().smooth());
    assert_covers_both_ways(&baked, true);
    assert!(baked.levels(0).iter().all(|level| level.1.primitives[0].material(0).double_sided));
}

#[test]
fn layers_back_to_back_get_no_holes() {
    let back = with_triangles(&ripple(), ripple().triangles().iter().map(|&[a, b, c]| [a, c, b]));
    assert_covers_both_ways(&Baked::new(plain(join(&[ripple().smooth(), back.smooth()]))), false);
}

fn with_decal(under: Geometry, decal: Geometry, materials: [Value; 2]) -> Baked {
    Baked::new(single("decal", |_| {
        [under.smooth(), decal.smooth()].into_iter().zip(materials).collect()
    }))
}

#[test]
fn a_poster_stays_in_front_of_its_wall() {
    let wall = Geometry::grid(32, 32, |uv| (uv * 20.0 - 10.0).extend(0.0));
    let baked = with_decal(
        wall,
        Geometry::grid(8, 8, |uv| (uv * 4.0 - 2.0).extend(0.0005)),
        [red(), blue()],
    );
    for (pixels, level) in baked.reduced(0) {
        assert!(level.primitives[1].geometry.triangles().len() <= 64);
        for point in Geometry::grid(4, 4, |uv| (uv * 1.6 - 0.79).extend(1.0)).positions() {
            let hits = cast(level, *point, -Vec3::Z);
            let wall = hits.iter().find(|hit| hit.primitive == 0);
            assert!(
                hits[0].primitive == 1
                    && wall.is_none_or(|wall| wall.distance - hits[0].distance > 0.0002),
                "at {pixels} px"
            );
        }
    }
}

/// Checks that the ball shows nowhere in a cap above `height`, away from its rim.
fn assert_cap_covers(materials: [Value; 2], height: f32) {
    let baked =
        with_decal(sphere(5), part(&sphere(5), |p| p.z > height).moved(|p| p * 1.001), materials);
    for (pixels, level) in baked.reduced(0) {
        let widest = height.acos() - 0.05 - 1.5 * pixel(&baked, pixels);
        for direction in directions(6000).filter(|direction| direction.z.acos() < widest) {
            assert_eq!(
                cast(level, direction * 2.0, -direction)[0].primitive,
                1,
                "{direction} at {pixels} px"
            );
        }
    }
}

#[test]
fn a_ball_never_shows_through_its_decal() {
    assert_cap_covers([red(), blue()], 0.6);
}

#[test]
fn a_decal_of_low_contrast_stays() {
    assert_cap_covers([paint([0.5; 3], 1.0), paint([0.4; 3], 1.0)], 0.95);
}

#[test]
fn a_dome_faces_outward_and_keeps_its_rim() {
    for (_, level) in Baked::new(plain(part(&sphere(4), |p| p.y > 0.0).smooth())).reduced(0) {
        assert!(
            all_triangles(level).all(|corners| area(corners).dot(corners.into_iter().sum()) > 0.0)
        );
        assert!(open_edges(level).as_flattened().iter().all(|end| end.y == 0.0));
    }
}

#[test]
fn a_flat_plate_with_holes_loses_nothing() {
    let is_solid =
        |point: Vec3| ((point.truncate() * 4.0).fract() - 0.5).abs().max_element() > 0.25;
    let baked =
        Baked::new(plain(part(&Geometry::grid(32, 32, |uv| uv.extend(0.0)), is_solid).smooth()));
    let (_, finest) = baked.reduced(0)[0];
    assert!(all_triangles(finest).all(|corners| area(corners).z > 0.0));
    let total: f32 = all_triangles(finest).map(|corners| area(corners).z).sum();
    assert!((total - 0.75).abs() < 1e-4, "{total}");
}

#[test]
fn shapes_that_are_already_minimal_stay() {
    let corners = [Vec3::ZERO, Vec3::X, Vec3::Y, Vec3::Z];
    let tetrahedron = geometry(corners, vec![[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]]);
    for shape in [
        geometry(corners, vec![[0, 1, 2]]),
        tetrahedron,
        Geometry::grid(4, 1, |uv| around_y(uv.x, 0.01, uv.y)),
    ] {
        let baked = Baked::new(plain(shape));
        assert_eq!(
            (baked.levels(0).len(), baked.get_group(0).note.as_deref()),
            (0, Some("too few triangles to gain from levels"))
        );
    }
}

#[test]
fn fins_stay_on_their_spine() {
    let fin = |turn: f32| {
        Geometry::grid(14, 14, move |uv| {
            around_y(turn + 0.03 * uv.x * (uv.y * 5.0).sin(), uv.x, 2.0 * uv.y)
        })
        .smooth()
    };
    let baked = double_sided(join(&[0.1, 0.43, 0.77].map(fin)));
    for (_, level) in baked.reduced(0) {
        assert_eq!(pieces(level), 1);
    }
}

/// Returns the number of parts that share no position.
fn pieces(mesh: &Mesh) -> usize {
    let mut pieces: Vec<Vec<Vec3>> = Vec::new();
    for corners in all_triangles(mesh) {
        let touching: Vec<_> = pieces
            .extract_if(.., |piece| corners.iter().any(|corner| piece.contains(corner)))
            .flatten()
            .collect();
        pieces.push([touching, corners.into()].concat());
    }
    pieces.len()
}

#[test]
fn lobes_that_share_a_vertex_stay_closed_and_touching() {
    let baked = Baked::new(plain(join(
        &[1.0, -1.0].map(|side| sphere(3).smooth().moved(|point| point + Vec3::X * side)),
    )));
    assert_stays_closed(&baked);
    assert!(baked.levels(0).into_iter().all(|level| pieces(level.1) == 1));
}

#[test]
fn degenerate_triangles_do_not_reach_the_levels() {
    let ball = pebble(4);
    let (mut positions, mut faces) = (ball.positions().to_vec(), ball.triangles().to_vec());
    for index in (0..faces.len()).step_by(40) {
        // Split an edge on one side only, and close the gap with a triangle that has no area.
        let ([a, b, c], middle) = (faces[index], positions.len() as u32);
        positions.push(positions[a as usize].midpoint(positions[b as usize]));
        faces[index] = [a, middle, c];
        faces.extend([[middle, b, c], [a, b, middle], [a, a, b], faces[index + 1]]);
    }
    let baked = Baked::new(plain(
        geometry(positions, faces).having("NORMAL", |point| point.normalize().into()),
    ));
    assert_stays_closed(&baked);
    assert!(
        baked.levels(0).into_iter().flat_map(|level| all_triangles(level.1)).all(|corners| area(
            corners
        )
        .length()
            > 1e-7)
    );
}

#[test]
fn a_ball_of_mixed_winding_stays_closed() {
    let (ball, mut random) = (pebble(4).smooth(), fastrand::Rng::with_seed(1));
    let mixed = ball
        .triangles()
        .iter()
        .map(|&[a, b, c]| if random.f32() < 0.3 { [a, c, b] } else { [a, b, c] });
    assert_stays_closed(&double_sided(with_triangles(&ball, mixed)));
}

#[test]
fn a_moebius_band_is_not_cut() {
    let place = |uv: Vec2| {
        let (turn, across) = if uv.x < 1.0 { (uv.x, uv.y - 0.5) } else { (0.0, 0.5 - uv.y) };
        around_y(
            turn + 0.03,
            1.0 + 0.6 * across * (turn * PI).cos(),
            0.6 * across * (turn * PI).sin(),
        )
    };
    for (pixels, level) in double_sided(Geometry::grid(96, 8, place).smooth()).reduced(0) {
        for turn in (0..100).map(|step| step as f32 / 100.0) {
            let (center, side) = (place(Vec2::new(turn, 0.5)), Vec2::from_angle(turn * TAU / 2.0));
            let normal = around_y(turn + 0.03, -side.y, side.x);
            assert!(
                cast(level, center + normal * 0.3, -normal).iter().any(|hit| hit.distance < 0.6),
                "at {pixels} px"
            );
        }
    }
}

#[test]
fn every_attribute_reaches_every_level() {
    let second = |point: Vec3| [point.x, point.z];
    let shape = globe()
        .having("TEXCOORD_1", second)
        .having("TEXCOORD_2", second)
        .having("COLOR_0", |_| [1.0; 4]);
    let shape = shape.having("COLOR_1", |_| [0.2; 3]).with_tangents(0).unwrap();
    let baked = Baked::new(plain(shape));
    let names = |mesh: &Mesh| {
        mesh.primitives[0]
            .geometry
            .attributes()
            .iter()
            .map(|own| own.name.clone())
            .collect::<Vec<_>>()
    };
    for (pixels, level) in baked.reduced(0) {
        assert_eq!(names(level), names(&baked.source.model.meshes[0]));
        let hit = &cast(level, Vec3::new(0.3, 2.0, 0.4), -Vec3::Y)[0];
        assert!(
            hit.value(Role::Uv(2))
                .abs_diff_eq(Vec4::new(0.3, 0.4, 0.0, 0.0), 0.01 + pixel(&baked, pixels))
        );
        assert!(hit.value(Role::Color(1)).abs_diff_eq(Vec3::splat(0.2).extend(0.0), 1e-5));
    }
}
