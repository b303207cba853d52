//! How far a collapse takes the surface from the source at its worst.
//!
//! A price estimates the mean error, but the patch limit is about the worst place from the worst
//! direction, whether or not the meter looks from there. So straying far costs a toll.

use glam::{Vec3, Vec3A, Vec4};

use super::anchor::{blend, closest};
use super::hierarchy::{Face, Hierarchy, normal};
use super::paint;
use super::surface::{Group, Surface};

/// The surface may stray this many pixels for free,
const FREE: f32 = 1.0;
/// or this many up to a size of 64 px, where the meter looks from more directions.
const FREE_WHEN_SMALL: f32 = 1.4;
/// The toll for each squared pixel beyond.
const TOLL: f32 = 2000.0;
/// A collapse that moves its ends by fewer pixels than this is not looked into.
const NEGLIGIBLE: f32 = 0.3;
/// The share of the squared drift that stays after a further step, since steps cancel in part.
const MEMORY: f32 = 0.7;
/// The squared pixels that a squared change of colour counts as.
const COLOR: f32 = 12.0;
/// Likewise for the normal of a glossy surface, where there is room for a highlight to move.
const HIGHLIGHT: f32 = 4.0;
/// Materials whose colours are farther apart than this have a line between them that must stay.
const STARK: f32 = 0.4;

/// The place on some faces that is nearest to a point.
#[derive(Clone, Copy)]
struct Nearest<'a> {
    squared_distance: f32,
    face: &'a Face,
    shares: Vec3,
}

impl<'a> Nearest<'a> {
    fn improve(best: &mut Option<Self>, face: &'a Face, corners: [Vec3A; 3], target: Vec3A) {
        let (squared_distance, shares) = closest(corners, target);
        if best.is_none_or(|best| squared_distance < best.squared_distance) {
            *best = Some(Self { squared_distance, face, shares });
        }
    }
}

/// Returns the drift, in the surface's units, of the point that would replace `ends` at `position`, and its toll.
pub fn of_collapse(
    surface: &Surface,
    mesh: &Hierarchy,
    scale: f32,
    ends: [u32; 2],
    position: Vec3A,
) -> (f32, f32) {
    let points = ends.map(|end| &mesh.points[end as usize]);
    let before = points[0].drift.max(points[1].drift);
    let reaches = points.map(|point| point.position.distance_squared(position));
    if reaches[0].max(reaches[1]).sqrt() * scale < NEGLIGIBLE {
        return (before, 0.0);
    }

    // Where the new point lies on the old faces, and where the old points lie on the new faces.
    let (mut on_old, mut on_new, mut area) = (None, [None; 2], 0.0);
    for (side, point) in points.iter().enumerate() {
        for face in point.fan.iter().map(|&face| &mesh.faces[face as usize]) {
            let mut corners = mesh.corners(face);
            area += normal(corners).length() * scale * scale / 2.0;
            Nearest::improve(&mut on_old, face, corners, position);
            if !face.points.contains(&ends[1 - side]) {
                corners[face.corner(ends[side])] = position;
                for (nearest, point) in on_new.iter_mut().zip(points) {
                    Nearest::improve(nearest, face, corners, point.position);
                }
            }
        }
    }
    let Some(on_old) = on_old else { return (before, 0.0) };
    let step_of = |side: usize| match on_new[side] {
        Some(on_new) => {
            let (change, toll) =
                change(surface, mesh, (ends, position), side, [on_old, on_new], area, scale);
            (on_new.squared_distance + change, toll)
        }
        None => (reaches[side], 0.0),
    };
    let steps = [0, 1].map(step_of);
    let step =
        (0..2).map(|side| steps[side].0.max(seam_shift(surface, mesh, ends, side, position)));
    let drift = (MEMORY * before * before + step.fold(on_old.squared_distance, f32::max)).sqrt();

    let free = if 2.0 * scale <= 64.0 { FREE_WHEN_SMALL } else { FREE } * surface.leeway;
    let excess = |drift: f32| (drift * scale - free).max(0.0).powi(2);
    let visibility = points[0].importance.visibility().max(points[1].importance.visibility());
    // What is thinner than a pixel may vanish unseen.
    let width = (area / 4.0).min(1.0);
    let toll = TOLL * (excess(drift) - excess(before)).max(0.0) * width * visibility.sqrt().sqrt();
    (drift, toll + steps[0].1.max(steps[1].1))
}

/// Returns how much the attributes change where one of `ends` was, as a squared distance, and the toll
/// for the [paint] that is lost there.
fn change(
    surface: &Surface,
    mesh: &Hierarchy,
    (ends, position): ([u32; 2], Vec3A),
    side: usize,
    [on_old, on_new]: [Nearest; 2],
    area: f32,
    scale: f32,
) -> (f32, f32) {
    let chart = |face: &Face| mesh.origin(surface, face.wedges[0]).chart;
    let mut fan =
        mesh.points[ends[side] as usize].fan.iter().map(|&face| &mesh.faces[face as usize]);
    let Some(own) =
        fan.find(|face| chart(face) == chart(on_new.face) && chart(face) == chart(on_old.face))
    else {
        return (0.0, 0.0);
    };
    let (own, mut sum, mut toll) = (own.wedges[own.corner(ends[side])], 0.0, 0.0);
    let moves = on_new.face.points.map(|point| ends.contains(&point));
    for (slot, group) in surface.groups.iter().enumerate() {
        let weight = match group {
            Group::Motion => 1.0,
            Group::Color => COLOR / (scale * scale),
            // Across a crease the normals differ anyway.
            Group::Normal if [on_old, on_new].iter().all(|on| on.face.wedges.contains(&own)) => {
                HIGHLIGHT * mesh.part(surface, own).gloss * (area / 200.0).min(1.0)
                    / (scale * scale)
            }
            _ => continue,
        };
        let values = |face: &Face| face.wedges.map(|wedge| mesh.values(wedge)[slot]);
        let after = replaced(values(on_new.face), moves, blend(values(on_old.face), on_old.shares));
        let squared = blend(after, on_new.shares).distance_squared(mesh.values(own)[slot]);
        sum += weight * squared;
        if *group == Group::Color {
            let corners = replaced(mesh.corners(on_new.face), moves, position);
            toll = paint::toll(mesh, ends[side], squared.sqrt(), (corners, after), scale);
        }
    }
    (sum, toll)
}

fn replaced<T: Copy>(corners: [T; 3], which: [bool; 3], with: T) -> [T; 3] {
    [0, 1, 2].map(|corner| if which[corner] { with } else { corners[corner] })
}

/// Returns how far the line between two colours of material moves away from one of `ends`, squared.
fn seam_shift(
    surface: &Surface,
    mesh: &Hierarchy,
    ends: [u32; 2],
    side: usize,
    position: Vec3A,
) -> f32 {
    let fan = |side: usize| mesh.points[ends[side] as usize].fan.iter().copied();
    let color = |face: u32| surface.part_of_face(face).color;
    let first = color(mesh.points[ends[side] as usize].fan[0]);
    let Some(second) = fan(side).map(color).find(|other| other.distance(first) > STARK) else {
        return 0.0;
    };
    let distance_to = |wanted: Vec4| {
        let faces = fan(0)
            .chain(fan(1))
            .filter(|&face| color(face) == wanted)
            .map(|face| &mesh.faces[face as usize]);
        let moved = |point: u32| {
            if ends.contains(&point) { position } else { mesh.points[point as usize].position }
        };
        let kept = faces.filter(|face| !ends.iter().all(|end| face.points.contains(end)));
        kept.map(|face| {
            closest(face.points.map(moved), mesh.points[ends[side] as usize].position).0
        })
        .reduce(f32::min)
    };
    [first, second].into_iter().filter_map(distance_to).fold(0.0, f32::max)
}
