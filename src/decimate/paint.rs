//! Keeps lines and edges that are painted in vertex colours.
//!
//! A line that fades at one spot, or bleeds there, changes few pixels and passes both limits, but
//! the eye goes straight to it.

use glam::{Vec3A, Vec4};

use super::anchor::closest;
use super::hierarchy::{Hierarchy, normal};
use super::slope::Slope;
use super::surface::{Group, Surface};

/// Neighbours whose colours are farther apart than this have an edge between them,
const EDGE: f32 = 0.5;
/// and a stark one from here on.
const STARK: f32 = 0.8;
/// A colour is plain if it varies by less than this share of an edge's contrast. In the mottled
/// colours of a scan no single spot stands out.
const PLAIN: f32 = 0.15;
/// At an edge a colour may change by this share of the contrast, on top of what a shift by so many
/// pixels explains.
const FADE: f32 = 0.08;
const SHIFT: f32 = 0.5;
/// The toll for each squared unit beyond, which hardly any budget pays.
const TOLL: f32 = 1e8;

/// Returns the toll for a `change` of the colour where `point` was, which a face with these `corners`
/// and `colors` would cover, at `scale` pixels to a unit.
pub fn toll(
    mesh: &Hierarchy,
    point: u32,
    change: f32,
    (corners, colors): ([Vec3A; 3], [Vec4; 3]),
    scale: f32,
) -> f32 {
    let contrast = mesh.points[point as usize].contrast;
    if contrast == 0.0 {
        return 0.0;
    }
    let excess = change - FADE * contrast - SHIFT * steepness(corners, colors) / scale;
    // A colour that reaches less than a pixel is mixed with its neighbours' on screen anyway.
    if excess > 0.0 && reach(mesh, point) * scale > 1.0 { TOLL * excess * excess } else { 0.0 }
}

/// Returns how fast the colour changes across a face.
fn steepness(corners @ [a, b, c]: [Vec3A; 3], [own, next, last]: [Vec4; 3]) -> f32 {
    let up = normal(corners) / normal(corners).length_squared().max(1e-30);
    let slope = Slope::new((c - a).cross(up), next - own) + Slope::new(up.cross(b - a), last - own);
    slope.squared().trace().sqrt()
}

/// Returns the distance from `point` to the rim of its faces.
fn reach(mesh: &Hierarchy, point: u32) -> f32 {
    let to_far_edge = |&face: &u32| {
        let face = &mesh.faces[face as usize];
        let (corners, own) = (mesh.corners(face), face.corner(point));
        closest([1, 2, 2].map(|step| corners[(own + step) % 3]), corners[own]).0
    };
    mesh.points[point as usize].fan.iter().map(to_far_edge).fold(f32::MAX, f32::min).sqrt()
}

/// Returns whether vertex colours change starkly around a point. A step would take its colour
/// along, and so blur that edge.
pub fn is_on_edge(surface: &Surface, mesh: &Hierarchy, point: u32) -> bool {
    differences(surface, mesh, point).any(|difference| difference > STARK)
}

/// Returns the contrast of the edge between two plain colours that a point is on, or else 0.
pub fn contrast(surface: &Surface, mesh: &Hierarchy, point: u32) -> f32 {
    let differences = || differences(surface, mesh, point);
    let most = differences().fold(0.0, f32::max);
    let is_crisp = || differences().all(|own| own.min(most - own) < PLAIN * most);
    if most > EDGE && is_crisp() { most } else { 0.0 }
}

/// Returns how far the colour at `point` is from those at the other corners of its faces.
fn differences(surface: &Surface, mesh: &Hierarchy, point: u32) -> impl Iterator<Item = f32> {
    surface.slot(Group::Color).into_iter().flat_map(move |slot| {
        mesh.points[point as usize].fan.iter().flat_map(move |&face| {
            let face = &mesh.faces[face as usize];
            let colors = face.wedges.map(|wedge| mesh.values(wedge)[slot]);
            let own = face.corner(point);
            [1, 2].map(|step| colors[own].distance(colors[(own + step) % 3]))
        })
    })
}
