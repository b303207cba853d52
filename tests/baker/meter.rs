//! Each of the meter's errors catches its own kind of fault, in every part of a material.

use bevy_polybake::bake;
use bevy_polybake::format::{Document, Source};
use bevy_polybake::mesh::{Geometry, ImageError};
use glam::{Vec2, Vec3, Vec4};
use serde_json::{Value, json};

use crate::support::shapes::{Build, Shape, paint, single, sphere};
use crate::support::{grey, plain, red};

const PIXELS: u32 = 128;

/// Returns whether the NMSE, and whether the patch error, is past its limit.
fn caught(source: Document, other: Document) -> (bool, bool) {
    let (errors, limits) = (errors(source, other), ImageError::limits(0.001, PIXELS as f32));
    (errors.nmse > limits.nmse, errors.patch > limits.patch)
}

fn errors(source: Document, other: Document) -> ImageError {
    let [source, other] = [source, other].map(|file| Source::new(file).unwrap().model);
    let stances = source.stances(0);
    let other = other.scene(&stances);
    bake::compare(&source.scene(&stances), &other, PIXELS, 0).unwrap().errors(&other)
}

fn sheet() -> Geometry {
    Geometry::grid(8, 8, |uv| (uv * 2.0 - 1.0).extend(0.0)).smooth()
}

fn ball_with(part: Geometry, material: Value) -> Document {
    single("ball", |_| vec![(sphere(4).smooth(), grey()), (part, material)])
}

fn spot() -> Geometry {
    sheet().moved(|point| point * 0.07 + Vec3::Z * 1.001)
}

#[test]
fn a_model_equals_itself() {
    assert_eq!(errors(ball_with(spot(), red()), ball_with(spot(), red())), ImageError::default());
}

#[test]
fn only_the_nmse_catches_a_smeared_surface() {
    let ball = |depth: f32| {
        let shade = |point: Vec3| [(0.62 + depth * (point.y * 9.0).sin()).powi(2); 3];
        single("ball", |_| {
            vec![(sphere(5).smooth().having("COLOR_0", shade), paint([1.0; 3], 1.0))]
        })
    };
    assert_eq!(caught(ball(0.17), ball(0.0)), (true, false));
}

#[test]
fn only_the_patch_error_catches_a_crack() {
    let wall = |gap: f32| {
        // The halves part over a short stretch.
        let half = |side: f32| {
            Geometry::grid(8, 16, move |uv| {
                let inner = if uv.y == 0.5 { gap } else { 0.0 };
                Vec3::new(side * (inner + uv.x * (1.0 - inner)), side * (uv.y * 2.0 - 1.0), 0.0)
            })
        };
        plain(crate::support::shapes::join(&[half(1.0), half(-1.0)]))
    };
    assert_eq!(caught(wall(0.0), wall(0.025)), (false, true));
}

#[test]
fn two_sides_in_one_plane_show_their_backs_in_whatever_order() {
    let plate = |thickness: f32, order: [f32; 2]| {
        let side = |sign: f32| {
            let face = sheet().moved(|own| own.with_z(thickness) * Vec3::new(sign, 1.0, sign));
            let mut material = if sign > 0.0 { grey() } else { red() };
            material["doubleSided"] = true.into();
            (face.smooth(), material)
        };
        single("plate", |_| order.map(side).into())
    };
    assert!(errors(plate(0.0, [1.0, -1.0]), plate(0.0, [-1.0, 1.0])).nmse < 1e-6);
    assert!(errors(plate(0.0, [1.0, -1.0]), plate(-0.001, [1.0, -1.0])).nmse < 1e-3);
    assert_eq!(caught(plate(0.001, [1.0, -1.0]), plate(0.0, [1.0, -1.0])), (true, true));
}

#[test]
fn only_the_patch_error_catches_a_lost_decal() {
    assert_eq!(caught(ball_with(spot(), red()), plain(sphere(4).smooth())), (false, true));
}

#[test]
fn only_the_patch_error_catches_a_lost_glowing_part() {
    let mut lamp = grey();
    lamp["emissiveFactor"] = json!([1.0, 0.9, 0.2]);
    assert_eq!(caught(ball_with(spot(), lamp), plain(sphere(4).smooth())), (false, true));
    assert_eq!(caught(ball_with(spot(), grey()), plain(sphere(4).smooth())), (false, false));
}

#[test]
fn each_map_is_drawn_on_its_own_uv_set() {
    let slots = [
        "baseColorTexture",
        "metallicRoughnessTexture",
        "normalTexture",
        "occlusionTexture",
        "emissiveTexture",
    ];
    for (index, slot) in slots.into_iter().enumerate() {
        let model = |slides: [f32; 2]| {
            single("sheet", |document| {
                let mut map = document.texture(16, |uv| {
                    if uv.x < 0.5 {
                        Vec4::new(0.1, 0.4, 1.0, 1.0)
                    } else {
                        Vec4::new(0.9, 1.0, 0.7, 1.0)
                    }
                });
                map["texCoord"] = 1.into();
                let mut material =
                    json!({ "pbrMetallicRoughness": {}, "emissiveFactor": [0.1, 0.1, 0.1] });
                *if index < 2 {
                    &mut material["pbrMetallicRoughness"][slot]
                } else {
                    &mut material[slot]
                } = map;
                let uv =
                    |set: usize| move |point: Vec3| [point.x / 2.0 + slides[set], point.y / 2.0];
                vec![(sheet().having("TEXCOORD_0", uv(0)).having("TEXCOORD_1", uv(1)), material)]
            })
        };
        assert_eq!(errors(model([0.0, 0.0]), model([0.5, 0.0])).nmse, 0.0, "{slot}");
        assert!(errors(model([0.0, 0.0]), model([0.0, 0.5])).nmse > 0.001, "{slot}");
    }
}

#[test]
fn alpha_and_culling_decide_what_is_covered() {
    let model = |mode: &str, double_sided: bool, alpha: fn(Vec2) -> f32| {
        single("sheet", |document| {
            let map = document.texture(64, |uv| Vec3::ONE.extend(alpha(uv)));
            let unlit = json!({ "KHR_materials_unlit": {} });
            let material = json!({ "pbrMetallicRoughness": { "baseColorTexture": map }, "alphaMode": mode, "doubleSided": double_sided, "extensions": unlit });
            vec![(sheet(), material)]
        })
    };
    let lost = |other| errors(model("OPAQUE", true, |_| 0.0), other).nmse;
    let near = |found: f32, expected: f32| {
        assert!((found - expected).abs() < 0.05, "{found} for {expected}")
    };
    near(lost(model("OPAQUE", false, |_| 1.0)), 0.5);
    near(lost(model("MASK", true, |uv| if uv.x < 0.25 { 0.4 } else { 0.6 })), 0.25);
    near(lost(model("BLEND", true, |_| 0.4)), 0.36);
}
