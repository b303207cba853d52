//! Writes the models in `assets/`.
//!
//! ```sh
//! cargo run --release --no-default-features --features cli --example make_assets
//! ```

mod shapes;

use std::f32::consts::{PI, TAU};

use bevy_polybake::format::Document;
use bevy_polybake::mesh::Geometry;
use glam::{Quat, Vec2, Vec3};
use serde_json::json;
use shapes::{Build, Shape, around_y, noise, paint, single, sphere};

fn main() -> std::io::Result<()> {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("assets");
    for (name, model) in [("asteroid", asteroid()), ("barrel", barrel()), ("tentacle", tentacle())]
    {
        std::fs::write(folder.join(name).with_extension("glb"), model.into_glb()?)?;
    }
    Ok(())
}

/// A lumpy rock with craters, coloured by vertex.
fn asteroid() -> Document {
    let mut random = fastrand::Rng::with_seed(11);
    let crater = |index: usize| {
        let center = Vec3::from_array([(); 3].map(|()| random.f32() - 0.5)).normalize();
        (center, 0.07 + 0.36 / (1.0 + index as f32 * 0.3))
    };
    let craters: Vec<(Vec3, f32)> = (0..60).map(crater).collect();
    let relief = |direction: Vec3| -> f32 {
        let height = |&(center, radius): &(Vec3, f32)| {
            let out = direction.distance(center) / radius;
            let (bowl, rim) = ((out * out - 1.0).min(0.0), (-((out - 1.0) / 0.22).powi(2)).exp());
            radius * (0.26 * bowl + 0.09 * rim)
        };
        craters.iter().map(height).sum()
    };
    let rock = sphere(6)
        .having("COLOR_0", |direction| {
            let shade = 1.0 + 3.5 * relief(direction) + 0.2 * noise(direction * 5.0);
            (Vec3::new(0.36, 0.31, 0.27)
                .lerp(Vec3::new(0.42, 0.29, 0.2), noise(direction * 2.0 + 7.0))
                * shade.max(0.4))
            .into()
        })
        .moved(|direction| {
            let lumps = 0.2 * noise(direction * 1.3 + 3.0)
                + 0.05 * noise(direction * 3.5)
                + 0.01 * noise(direction * 12.0);
            direction * (1.0 + lumps + relief(direction)) * Vec3::new(1.1, 0.85, 0.9)
        });
    single("asteroid", |_| vec![(rock.with_smooth_normals(PI), paint([1.0; 3], 0.95))])
}

/// Textured staves and lids, and iron hoops.
fn barrel() -> Document {
    const STAVES: f32 = 16.0;
    let bulge = |height: f32| 0.72 - 0.15 * height * height;
    let joint = |turn: f32| (1.0 - ((turn * STAVES).fract() - 0.5).abs() * 2.0).min(0.25) * 4.0;
    let wall = Geometry::grid(128, 24, |uv| {
        let height = uv.y * 2.0 - 1.0;
        around_y(uv.x, bulge(height) + 0.012 * joint(uv.x), height)
    });
    let lid = |side: f32| {
        // From the wall's top inward: the chime, its inner face, and the head.
        let profile = [(0.57, 1.0), (0.51, 1.0), (0.515, 0.92), (0.0, 0.92)];
        Geometry::grid(128, 3, |uv| {
            let (radius, height) = profile[(uv.y * 3.0).round() as usize];
            let radius = radius + if uv.y == 0.0 { 0.012 * joint(uv.x) } else { 0.0 };
            around_y(if side > 0.0 { uv.x } else { 1.0 - uv.x }, radius, height * side)
        })
        .having("TEXCOORD_0", |position| [0.5 + position.x * 0.25, 0.5 + position.z * 0.5])
    };
    let hoop = |middle: f32| {
        Geometry::grid(96, 10, move |uv| {
            let height = middle + 0.07 * (uv.y * 2.0 - 1.0);
            let rivet = (-(((uv.x * 12.0).fract() - 0.5) / 0.12).powi(2)
                - ((uv.y - 0.5) / 0.2).powi(2))
            .exp();
            around_y(
                uv.x,
                bulge(height) + 0.03 * (uv.y * PI).sin().max(0.0).powf(0.3) + 0.018 * rivet,
                height,
            )
        })
    };
    single("barrel", |document| {
        let mut wood = paint([1.0; 3], 0.75);
        wood["pbrMetallicRoughness"]["baseColorTexture"] = document.texture(256, |uv| {
            let stave = (uv.x * STAVES).floor();
            let grain = noise(Vec3::new(uv.x * 140.0, uv.y * 5.0, stave * 3.0));
            let shade = (0.9 + 0.14 * noise(Vec3::splat(stave * 7.0)) + 0.12 * grain)
                * (0.45 + 0.55 * joint(uv.x));
            (Vec3::new(0.72, 0.49, 0.28) * shade).extend(1.0)
        });
        let mut iron = paint([0.32, 0.33, 0.36], 0.5);
        iron["pbrMetallicRoughness"]["metallicFactor"] = 0.6.into();
        let staves = shapes::join(&[wall, lid(1.0), lid(-1.0)]).with_smooth_normals(0.8);
        vec![(staves, wood), (shapes::join(&[-0.82, -0.36, 0.36, 0.82].map(hoop)).smooth(), iron)]
    })
}

/// A skinned arm with suckers, and a clip in which it waves.
fn tentacle() -> Document {
    const JOINTS: usize = 10;
    const HEIGHT: f32 = 2.6;
    // Two staggered rows of rings, on the side that faces +Z.
    let sucker = |uv: Vec2| {
        let nearest = |(turn, shift): (f32, f32)| {
            Vec2::new((uv.x - turn) * 11.0, ((uv.y.powf(1.25) * 13.0 + shift).fract() - 0.5) * 1.6)
                .length()
        };
        let out = nearest((0.42, 0.0)).min(nearest((0.58, 0.5)));
        (-((out - 0.45) / 0.2).powi(2)).exp()
    };
    let skin = Geometry::grid(48, 170, |uv| {
        let ends = (uv.y * 40.0).min(1.0).sqrt() * ((1.0 - uv.y) * 25.0).min(1.0).sqrt();
        let radius = (0.3 - 0.255 * uv.y.powf(0.8)) * ends * (1.0 + 0.2 * sucker(uv));
        around_y(uv.x + 0.5, radius, uv.y * HEIGHT)
    });
    let skin = skin.having("COLOR_0", |position| {
        let uv = Vec2::new((position.x.atan2(position.z) / TAU + 1.5).fract(), position.y / HEIGHT);
        let belly = (1.0 - (uv.x - 0.5).abs() * 4.0).clamp(0.0, 0.5) * 2.0;
        let back = Vec3::new(0.3, 0.04, 0.22) * (1.0 + 0.5 * noise(position * 9.0));
        back.lerp(Vec3::new(0.8, 0.3, 0.25), belly)
            .lerp(Vec3::new(0.95, 0.8, 0.6), sucker(uv))
            .into()
    });

    let mut document = Document::new();
    let mesh = document.mesh(
        "tentacle",
        &[(&skin.with_smooth_normals(PI).skinned(JOINTS, HEIGHT), paint([1.0; 3], 0.45))],
    );
    let joints = document.spine(JOINTS, HEIGHT);
    let wave = |(joint, &node): (usize, &usize)| {
        let key = |key: usize| {
            let (phase, reach) =
                (key as f32 / 16.0 * TAU - joint as f32 * 0.7, 0.1 + 0.04 * joint as f32);
            Quat::from_rotation_z(reach * phase.sin())
                * Quat::from_rotation_x(reach * 0.6 * phase.cos())
        };
        (node, (0..=16).map(key).collect())
    };
    document.clip("wave", 0.2, &joints.iter().enumerate().map(wave).collect::<Vec<_>>());
    let node = document.push("nodes", json!({ "name": "tentacle", "mesh": mesh, "skin": 0 }));
    document.set_scene(&[joints[0], node]);
    document
}
