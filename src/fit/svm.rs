//! The support vector method: a kernel width, the enclosing sphere, and its surface.

use glam::Vec3;
use rayon::prelude::*;

use super::contour::contour;
use super::index::Index;
use super::points::Points;
use super::shell::Shell;
use super::smo::{self, CUTOFF, Field, TOLERANCE};

/// The narrowest kernel that closes the gaps between points, in their reach.
pub const WIDTH: f32 = 0.85;
/// Points closer than this many widths count as one.
const GAP: f32 = 0.35;
/// The most weight that one point may carry under a soft margin, where a lone point would need 1.
const SOFT_BOUND: f32 = 0.5;
/// The most entries of the kernel matrix, at 8 bytes each.
const MOST_ENTRIES: usize = 40_000_000;
/// The level that is contoured. Where the points lie flat the sphere's own level set has no
/// thickness, and would fall through any grid; this one is 1.3 widths thick.
const LOOSE_LEVEL: f32 = 0.8;
/// A cell's side in widths: its diagonal must fit in that thickness.
const CELL: f32 = 0.7;
/// The level that the vertices are then drawn in to.
const TIGHT_LEVEL: f32 = 1.0 - 2.0 * TOLERANCE;

/// Returns the widest kernel that is of use: it sees any cloud as one round lump.
pub fn widest(points: &Points) -> f32 {
    points.diagonal / 2.0
}

/// Returns the field of the narrowest kernel from `width` up that needs at most `most_vectors`.
pub fn train(points: &Points, width: f32, is_soft: bool, most_vectors: usize) -> Field {
    let mut field = solve(points, width.min(widest(points)), is_soft);
    let mut too_narrow = None;
    while field.centers.len() > most_vectors && field.width < widest(points) {
        too_narrow = Some(field.width);
        // A support vector covers an area of about the width squared.
        let growth = (field.centers.len() as f32 / most_vectors as f32).sqrt().clamp(1.1, 3.0);
        field = solve(points, (field.width * growth).min(widest(points)), is_soft);
    }
    while let Some(narrow) = too_narrow.filter(|narrow| field.width > 1.02 * narrow) {
        let width = (narrow * field.width).sqrt();
        match solve(points, width, is_soft) {
            closer if closer.centers.len() <= most_vectors && closer.width < field.width => {
                field = closer
            }
            _ => too_narrow = Some(width),
        }
    }
    field
}

fn solve(points: &Points, width: f32, is_soft: bool) -> Field {
    let (positions, counts) = points.thinned(GAP * width);
    let index = Index::new(&positions);
    let some_rows =
        positions.iter().step_by(64).map(|&own| index.within(own, CUTOFF * width).count());
    if some_rows.sum::<usize>() * 64 > MOST_ENTRIES {
        return solve(points, width * 1.3, is_soft);
    }
    let bound = if is_soft { SOFT_BOUND } else { f32::INFINITY };
    let bounds: Vec<f32> = counts.into_iter().map(|count| bound * count as f32).collect();
    smo::enclose(&positions, &index, &bounds, width)
}

/// Returns the sphere's surface in space, with edges of about `edge` where the kernel allows.
pub fn surface(field: &Field, edge: f32) -> Shell {
    let mut shell = contour(field, LOOSE_LEVEL, edge.clamp(field.width / 6.0, field.width * CELL));
    let index = Index::new(&field.centers);
    shell
        .positions
        .par_iter_mut()
        .for_each(|position| *position = tighten(field, &index, *position));
    shell
}

/// Climbs the field in a straight line to the tight level, or to just under the ridge if that is lower.
fn tighten(field: &Field, index: &Index, start: Vec3) -> Vec3 {
    const STEPS: usize = 12;
    const STEP: f32 = 0.1;
    // Lengths here are in widths.
    let width = field.width;
    let pull = |vector: u32| {
        let center = (field.centers[vector as usize] - start) / width;
        (center, field.weights[vector as usize] * (-0.5 * center.length_squared()).exp())
    };
    let near: Vec<(Vec3, f32)> = index.within(start, (CUTOFF + 0.5) * width).map(pull).collect();
    let stride =
        near.iter().map(|&(center, term)| center * term).sum::<Vec3>().normalize_or_zero() * STEP;
    // Along a line, a Gaussian is a power of one factor times a part that all of them share.
    let mut terms: Vec<[f32; 2]> =
        near.iter().map(|&(center, term)| [term, center.dot(stride).exp()]).collect();

    let (mut heights, mut top) = (Vec::with_capacity(STEPS + 1), 0.0);
    while heights.len() <= STEPS && top < 1.0 {
        let advance = |[term, factor]: &mut [f32; 2]| std::mem::replace(term, *term * *factor);
        let shared = (-0.5 * (stride * heights.len() as f32).length_squared()).exp();
        let height = shared * terms.iter_mut().map(advance).sum::<f32>();
        if height <= top {
            break;
        }
        heights.push(height);
        top = height;
    }
    let goal = TIGHT_LEVEL * top.min(1.0);
    match heights.iter().position(|&height| height >= goal) {
        None | Some(0) => start,
        Some(past) => {
            start
                + stride
                    * width
                    * (past as f32 - (heights[past] - goal) / (heights[past] - heights[past - 1]))
        }
    }
}
