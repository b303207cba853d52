//! The extractor on scenes whose attributes can be worked out, and profiles as people save them.

use std::f32::consts::{FRAC_PI_2, PI, TAU};
use std::sync::Arc;

use glam::camera::rh::proj::directx;
use glam::{Affine3A, UVec2, Vec3};

use super::Attribute::*;
use super::*;
use crate::mesh::Geometry;

const COVERED: Attribute = Covered(Work::Any);
const TRIANGLES: Attribute = Drawn(Pass::Solid, Count::Triangles);

fn census(geometry: Geometry) -> Arc<Census> {
    Census::new(geometry.positions(), geometry.triangles().iter().copied()).into()
}

/// From -1 to 1, facing +Z.
fn square(cells: u32) -> Arc<Census> {
    census(Geometry::grid(cells, cells, |uv| (uv * 2.0 - 1.0).extend(0.0)))
}

fn piece(census: Arc<Census>, at: Vec3) -> Piece {
    let (place, finish) = (Affine3A::from_translation(at), Finish::default());
    Piece { census, levels: None, place, finish, is_skinned: false, casts_shadow: true }
}

/// A unit at a distance of 5 is 100 pixels.
fn stage(pieces: Vec<Piece>) -> Stage {
    let clip_from_view = directx::perspective_infinite_reverse(FRAC_PI_2, 1.0, 0.1);
    let (place, size) = (Affine3A::IDENTITY, UVec2::splat(1000));
    let camera = Camera { place, clip_from_view, size, samples: 1, renderer: Renderer::Forward };
    Stage { camera, lights: Vec::new(), pieces }
}

#[track_caller]
fn assert_near(stage: &Stage, attribute: Attribute, expected: f64) {
    let found = Sight::new(stage).at(1.0)[attribute];
    assert!(
        (found - expected).abs() <= 0.04 * expected,
        "{attribute:?} is {found}, not {expected}"
    );
}

#[test]
fn only_what_faces_the_picture_covers_it() {
    let mut stage = stage(vec![piece(square(40), Vec3::NEG_Z * 5.0)]);
    assert_near(&stage, COVERED, 200.0 * 200.0);
    stage.pieces[0].place.translation.x = 5.0;
    assert_near(&stage, COVERED, 100.0 * 200.0);
    assert_near(&stage, Drawn(Pass::Solid, Count::Raster(Patch::Triangles)), 1600.0);
    stage.pieces[0].place *= Affine3A::from_rotation_y(PI);
    assert_near(&stage, COVERED, 0.0);
    assert_near(&stage, TRIANGLES, 3200.0);
    stage.pieces[0].place.translation.x = 7.0;
    assert_near(&stage, TRIANGLES, 0.0);
}

#[test]
fn a_floor_under_the_camera_covers_half_of_the_picture() {
    let mut floor = piece(square(1), Vec3::NEG_Y);
    floor.place *= Affine3A::from_rotation_x(-FRAC_PI_2) * Affine3A::from_scale(Vec3::splat(500.0));
    assert_near(&stage(vec![floor]), COVERED, 500_000.0);
}

#[test]
fn a_ball_covers_its_disc_and_a_mirrored_one_too() {
    let ball = census(Geometry::grid(100, 50, |uv| {
        let [(sin, cos), (out, down)] = [uv.x * TAU, uv.y * PI].map(f32::sin_cos);
        Vec3::new(sin * out, -down, cos * out)
    }));
    let mut stage = stage(vec![piece(ball, Vec3::NEG_Z * 2.0)]);
    let disc = f64::from(PI) * 500.0 * 500.0 / 3.0;
    assert_near(&stage, COVERED, disc);
    stage.pieces[0].place *= Affine3A::from_scale(Vec3::new(-1.0, 1.0, 1.0));
    assert_near(&stage, COVERED, disc);
}

#[test]
fn a_prepass_shades_nothing_that_is_hidden() {
    let mut stage = stage([2.5, 5.0].map(|far| piece(square(2), Vec3::NEG_Z * far)).into());
    let shaded = Shaded(Grain::Quad, Work::Lit);
    assert_near(&stage, Drawn(Pass::Solid, Count::Raster(Patch::Pixels)), 200_000.0);
    assert_near(&stage, shaded, 45_000.0);
    stage.camera.renderer = Renderer::Prepass;
    assert_near(&stage, shaded, 40_000.0);
    stage.pieces[0].finish.opacity = Opacity::Blend;
    assert_near(&stage, shaded, 50_000.0);
}

#[test]
fn tiny_triangles_are_shaded_in_a_quad_for_each_sample() {
    let mut stage = stage(vec![piece(square(200), Vec3::NEG_Z * 50.0)]);
    assert_near(&stage, Shaded(Grain::Quad, Work::Any), 400.0);
    stage.camera.samples = 4;
    assert_near(&stage, Shaded(Grain::Quad, Work::Any), 1600.0);
}

#[test]
fn a_lamp_counts_where_it_reaches_and_casts_into_the_faces_that_see_a_piece() {
    let mut stage = stage([-3.0, 3.0].map(|x| piece(square(2), Vec3::new(x, 0.0, -5.0))).into());
    let place = Affine3A::from_translation(Vec3::new(3.0, 0.0, -3.0));
    stage.lights.push(Light { place, reach: Reach::Point(3.0), shadow_map: Some(400) });
    assert_near(&stage, Covered(Work::LampShadows), 40_000.0);
    assert_near(&stage, ShadowTexels, 6.0 * 160_000.0);
    assert_near(&stage, Drawn(Pass::Shadow, Count::Draws), 1.0);
    assert_near(&stage, Drawn(Pass::Shadow, Count::Raster(Patch::Pixels)), 40_000.0);
}

#[test]
fn each_bias_picks_its_levels() {
    let mut piece = piece(square(8), Vec3::NEG_Z * 5.0);
    let meshes = [(256, square(4)), (64, square(1))].into();
    piece.levels = Some(Levels { meshes, pixels: 283.0, drawn: 0 });
    let stage = stage(vec![piece; 2]);
    let (sight, biases) = (Sight::new(&stage), [1.0, 0.9, 0.5, 0.4, 0.1]);
    let all = sight.at_each(&biases);
    assert!(all.iter().map(|own| own[TRIANGLES]).eq([256.0, 256.0, 64.0, 64.0, 4.0]));
    assert!(all[4].iter().all(|(own, amount)| (sight.at(0.1)[own] - amount).abs() < 1e-6));
}

#[test]
fn no_geometry_gives_an_attribute_that_is_not_finite() {
    use proptest::prelude::*;
    let number =
        || prop_oneof![8 => -9f32..9.0, 1 => Just(0.0), 1 => any::<f32>(), 1 => Just(f32::NAN)];
    let points = prop::collection::vec([number(), number(), number()], 4..12);
    let triangles = prop::collection::vec([0u32..13, 0..13, 0..13], 0..300);
    proptest!(crate::quick_cases(), |(points in points, triangles in triangles)| {
        let points: Vec<Vec3> = points.into_iter().map(Vec3::from).collect();
        let mut stage = stage(vec![piece(Census::new(&points, triangles).into(), points[0])]);
        stage.pieces[0].place *= Affine3A::from_scale(points[1]);
        let place = Affine3A::from_translation(points[2]);
        stage.lights.push(Light { place, reach: Reach::Spot(points[3].x, points[3].y), shadow_map: Some(64) });
        prop_assert!(Sight::new(&stage).at(1.0).values().all(|own| own.is_finite() && *own >= 0.0));
    });
}

fn profile() -> CostProfile {
    let example = |cells| {
        let attributes = Sight::new(&stage(vec![piece(square(cells), Vec3::NEG_Z * 5.0)])).at(1.0);
        (attributes, 1.0 + attributes[TRIANGLES] / 100.0)
    };
    let estimator = Estimator::fit(&(1..12).map(example).collect::<Vec<_>>()).unwrap();
    let calibration = Calibration { error: 0.04, noise: 0.02, estimator };
    CostProfile::new("Tëst".into(), [(Renderer::Forward, calibration)].into())
}

#[test]
fn a_profile_is_the_same_however_it_was_saved() {
    let (profile, text) = (profile(), profile().to_ron());
    let wide = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = format!("\u{feff}// mine\n{text}").replace('\n', " \r\n").replace("    ", "\t");
    for bytes in [text.into_bytes(), windows.into_bytes(), wide] {
        assert_eq!(CostProfile::parse(&bytes).unwrap(), profile);
    }
}

#[test]
fn a_bad_profile_is_refused_with_its_fault() {
    let text = profile().to_ron();
    let fault = |text: &str| CostProfile::parse(text.as_bytes()).unwrap_err().to_string();
    for other in ["", "{\"a\": 1}", "(tolerance: 0.001)", "\0\u{1}"] {
        assert!(fault(other).contains("not a profile"), "{other}");
    }
    assert!(fault(&text.replace("profile: 1,", "profile: 2, more: 3,")).contains("version 2"));
    assert!(fault(&text.replace("adapter", "adaptor")).starts_with("line 3:"));
    assert!(fault(&text[..text.len() / 2]).starts_with("line "));
    assert!(fault(&text.replacen("weights: [", "weights: [0.5, ", 1)).contains("damaged"));
    assert!(fault(&text.replace("typical: ", "typical: -")).contains("damaged"));
}
