//! How a bake's time and memory grow, on generated meshes, and what a prediction takes.

use std::f32::consts::TAU;
use std::path::Path;

use bevy_polybake::bake::{self, Manner, Settings};
use bevy_polybake::mesh::{Geometry, Instance, Material, Mesh, Model, Node, Primitive};
use glam::{DAffine3, DVec3, Vec3};

use crate::measure::{apart, peak_bytes, serve, timed};
use crate::peer::{baker, plain_level, simplify};
use crate::{Fallible, heading, picks};

/// Each with its name, its meshes, and the triangles of each.
const INPUTS: [(&str, usize, usize); 5] = [
    ("100k", 1, 100_000),
    ("1M", 1, 1_000_000),
    ("5M", 1, 5_000_000),
    ("500 meshes", 500, 200),
    ("5,000 meshes", 5000, 200),
];

pub fn run() -> Fallible {
    serve(|(meshes, triangles)| bake_one(&model(meshes, triangles)))?;
    prediction()?;
    heading("input | draft | checked | µs a triangle | one thread / two | peak | goal");
    for (name, meshes, triangles) in picks::among(INPUTS, |input| input.0) {
        let run = |threads| apart::<[f64; 3]>((meshes, triangles), threads);
        let ([draft, checked, peak], [_, alone, _]) = (run(2)?, run(1)?);
        let millions = (meshes * triangles) as f64 / 1e6;
        let (each, gain, goal) = (checked / millions, alone / checked, 400.0 * millions + 200.0);
        println!(
            "| {name} | {draft:.2} s | {checked:.1} s | {each:.1} | {gain:.2} | {peak:.0} MB | {goal:.0} MB |"
        );
    }
    Ok(())
}

/// Returns the seconds of a draft and of a checked bake, and the peak megabytes, the model included.
fn bake_one(model: &Model) -> Fallible<[f64; 3]> {
    let time = |manner| -> Fallible<f64> {
        let (baked, seconds) = timed(|| baker(manner).bake_model(model, Path::new(""), &()));
        if baked?.meshes[0].chain.levels.is_empty() {
            Err("it has no levels".into())
        } else {
            Ok(seconds)
        }
    };
    let (checked, draft) = (time(Manner::Checked)?, time(Manner::Draft)?);
    Ok([draft, checked, peak_bytes()? / 1e6])
}

fn prediction() -> Fallible {
    let (model, sizes) = (model(1, 100_000), [1024, 512, 256, 128, 64, 32, 16]);
    let geometry = &model.meshes[0].primitives[0].geometry;
    let predict = || bake::predict(&model, Path::new(""), &Settings::default(), &sizes);
    let share = predict()?[2] as f64 / geometry.triangles().len() as f64;
    let mut best = [f64::MAX; 3];
    for _ in 0..7 {
        let times = [
            timed(predict).1,
            timed(|| simplify(geometry, share)).1,
            timed(|| plain_level(geometry, share)).1,
        ];
        best = [0, 1, 2].map(|index| best[index].min(times[index]));
    }
    let [ours, simplification, level] = best.map(|seconds| seconds * 1e3);
    println!(
        "Predicting seven sizes of 100k triangles takes {ours:.0} ms, which is {:.2} of one meshopt",
        ours / simplification
    );
    println!(
        "simplification to the count for 256 px, and {:.2} of that level of the plain chain.",
        ours / level
    );
    Ok(())
}

/// Returns a field of bumpy rings, no two of which are the same.
fn model(meshes: usize, triangles: usize) -> Model {
    let (mut model, side) = (Model::default(), meshes.isqrt());
    for mesh in 0..meshes {
        let place = DVec3::new((mesh % side) as f64, 0.0, (mesh / side) as f64) * 3.5;
        model.meshes.push(ring(triangles, mesh as f32));
        model.mesh_names.push(String::new());
        model.nodes.push(Node { rest: DAffine3::from_translation(place), ..Node::default() });
        model.instances.push(Instance {
            mesh,
            node: mesh,
            skin: None,
            weights: Vec::new(),
            shown: true,
        });
    }
    model
}

fn ring(triangles: usize, phase: f32) -> Mesh {
    let rows = (triangles as f32 / 4.0).sqrt() as u32;
    let shape = Geometry::grid(2 * rows, rows, |uv| {
        let [(sin, cos), (up, out)] = [uv.x, uv.y].map(|turn| (turn.fract() * TAU).sin_cos());
        let wave = |octave: i32| {
            let (count, turn) = (2f32.powi(octave), uv.fract() * TAU);
            (turn.x * 3.0 * count + phase).sin() * (turn.y * count + octave as f32).sin()
                / (count * count.sqrt())
        };
        let girth = 0.4 + 0.08 * (0..6).map(wave).sum::<f32>();
        Vec3::new(sin, 0.0, cos) * (1.0 + girth * out) + Vec3::Y * girth * up
    });
    Primitive::new(shape.with_smooth_normals(1.5), Material::default()).into()
}
