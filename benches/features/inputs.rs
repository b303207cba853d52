//! A small model, a large one, and one of many parts. Nothing has been profiled or tuned on them.

use std::f32::consts::TAU;

use bevy_polybake::format::Document;
use bevy_polybake::mesh::Geometry;
use glam::Vec3;
use serde_json::json;

use crate::support::shapes::{Build, Shape, around_y, noise, paint, single};
use crate::support::{grey, scene};

type Make = fn() -> Document;

pub const ALL: [(&str, Make); 3] = [
    ("2k triangles", || painted(2000, 256)),
    ("200k triangles", || painted(200_000, 1024)),
    ("40 meshes", shelf),
];

/// Returns a ribbed rope in a trefoil knot. Each `kind` has other bends and bulges.
fn knot(triangles: u32, kind: f32) -> Geometry {
    let spine = |turn: f32| {
        let (up, out) = (3.0 * turn * TAU).sin_cos();
        around_y((2.0 * turn).rem_euclid(1.0), 0.65 + 0.25 * out, (0.3 + 0.05 * kind.sin()) * up)
    };
    let rows = (triangles / 10).isqrt();
    let shape = Geometry::grid(5 * rows, rows, |uv| {
        let (along, center) = (uv.x.fract(), spine(uv.x.fract()));
        let ahead = (spine(along + 0.001) - center).normalize();
        let side = ahead.cross(Vec3::Y).normalize();
        let (up, out) = (uv.y.fract() * TAU).sin_cos();
        let girth = 0.14 + 0.008 * (along * TAU * 31.0).cos() + 0.03 * noise(center * 3.0 + kind);
        center + (side * out + side.cross(ahead) * up) * girth
    });
    shape.smooth()
}

fn painted(triangles: u32, texels: u32) -> Document {
    single("knot", |document| {
        let mut material = paint([1.0; 3], 0.5);
        material["pbrMetallicRoughness"]["baseColorTexture"] = document.texture(texels, |uv| {
            let speckle = noise((uv * 40.0).extend(0.0)).max(0.0);
            Vec3::new(0.8, 0.4, 0.1).lerp(Vec3::new(0.1, 0.3, 0.1), speckle).extend(1.0)
        });
        vec![(knot(triangles, 0.0), material)]
    })
}

fn shelf() -> Document {
    let item = |index: u32| {
        let place = [index % 5, index / 5 % 4, index / 20].map(|own| 2.2 * own as f32);
        (knot(500, index as f32), grey(), json!({ "translation": place }))
    };
    scene((0..40).map(item))
}
