//! Reading a million triangles, beside gltfpack's whole run on the same file.

use std::f32::consts::TAU;
use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use bevy_polybake::format::{Drawing, Elements};
use bevy_polybake::mesh::{Geometry, Role};
use glam::{DVec3, Vec3};

use crate::{Fallible, heading, measure, peer};

const RUNS: usize = 5;

pub fn run() -> Fallible {
    let (folder, ring) = (tempfile::tempdir()?, ring());
    let (obj, glb) = (folder.path().join("ring.obj"), folder.path().join("ring.glb"));
    heading("file | MB | `polybake inspect` | gltfpack | ratio");
    for (content, is_bare) in [("positions alone", true), ("normals and UVs", false)] {
        let attributes = &ring.attributes()[..if is_bare { 1 } else { 3 }];
        let elements = Elements::Triangles(ring.triangles());
        let drawing = Drawing { name: "ring", origin: DVec3::ZERO, attributes, elements };
        fs::write(&obj, if is_bare { drawing.to_obj() } else { with_uvs(&ring)? })?;
        fs::write(&glb, drawing.to_glb()?)?;
        for (format, path) in [("OBJ", &obj), ("GLB", &glb)] {
            let ([ours, theirs], megabytes) = (race(path)?, fs::metadata(path)?.len() / 1_000_000);
            let ratio = ours / theirs;
            println!(
                "| {format}, {content} | {megabytes} | {ours:.2} s | {theirs:.2} s | {ratio:.2} |"
            );
        }
    }
    Ok(())
}

/// Returns the least processor time of each program.
fn race(path: &Path) -> Fallible<[f64; 2]> {
    let mut commands = [peer::polybake(), Command::new("gltfpack")];
    commands[0].arg("inspect").arg(path);
    commands[1].arg("-i").arg(path).arg("-o").arg(path.with_file_name("packed.glb"));
    let mut best = [f64::MAX; 2];
    for side in (0..2).cycle().take(2 * RUNS) {
        best[side] = best[side].min(measure::processor_time(&mut commands[side])?);
    }
    Ok(best)
}

/// Returns an OBJ file with all three indices at each corner, and the digits that Blender writes.
fn with_uvs(ring: &Geometry) -> Fallible<String> {
    let mut text = String::new();
    for (keyword, role, digits) in
        [("v", Role::Position, 6), ("vt", Role::Uv(0), 6), ("vn", Role::Normal, 4)]
    {
        let attribute = ring.attribute(role).ok_or("the ring has all three")?;
        for row in attribute.values.chunks(attribute.width) {
            text += keyword;
            row.iter().try_for_each(|value| write!(text, " {value:.digits$}"))?;
            text += "\n";
        }
    }
    for [a, b, c] in ring.triangles().iter().map(|own| own.map(|vertex| vertex + 1)) {
        writeln!(text, "f {a}/{a}/{a} {b}/{b}/{b} {c}/{c}/{c}")?;
    }
    Ok(text)
}

fn ring() -> Geometry {
    let shape = Geometry::grid(1000, 500, |uv| {
        let [(sin, cos), (up, out)] = [uv.x, uv.y].map(|turn| (turn.fract() * TAU).sin_cos());
        Vec3::new(sin, 0.0, cos) * (1.0 + 0.4 * out) + Vec3::Y * up * (0.4 + 0.1 * sin)
    });
    shape.with_smooth_normals(1.5)
}
