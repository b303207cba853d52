//! The level set of a sum of Gaussians, by marching cubes over the blocks of space that they touch.

use std::collections::BTreeMap;
use std::f32::consts::PI;

use glam::{IVec3, Vec3};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::shell::Shell;
use super::smo::{CUTOFF, Field};

/// Cells along a block's side, and the samples that bound them.
const CELLS: i32 = 8;
const SAMPLES: usize = CELLS as usize + 1;
/// A cube's faces, counter-clockwise from outside. Bit `a` of a corner is its place on axis `a`.
const FACES: [[usize; 4]; 6] =
    [[0, 4, 6, 2], [1, 3, 7, 5], [0, 1, 5, 4], [2, 6, 7, 3], [0, 2, 3, 1], [4, 5, 7, 6]];

/// A grid edge that the surface crosses, as its lower end and its axis, and where it does.
type Crossing = ((IVec3, u32), Vec3);

/// Returns the closed surface around where `field` is above `level`, without hollows.
pub fn contour(field: &Field, level: f32, cell: f32) -> Shell {
    let mut blocks: BTreeMap<[i32; 3], Vec<usize>> = BTreeMap::new();
    for (vector, &center) in field.centers.iter().enumerate() {
        let [low, high] = footprint(field, center, cell);
        let (first, last) =
            ((low - 1).div_euclid(IVec3::splat(CELLS)), high.div_euclid(IVec3::splat(CELLS)));
        lattice(first, last).for_each(|block| blocks.entry(block.into()).or_default().push(vector));
    }
    let march = |(block, vectors): ([i32; 3], Vec<usize>)| {
        let origin = IVec3::from(block) * CELLS;
        let values = sample(field, &vectors, origin, cell);
        let mut outlines = Vec::new();
        for cube in lattice(IVec3::ZERO, IVec3::splat(CELLS - 1)) {
            let heights = std::array::from_fn(|corner| {
                let IVec3 { x, y, z } = cube + offset(corner);
                values[z as usize][y as usize][x as usize] - level
            });
            cut_cube(origin + cube, heights, &mut outlines);
        }
        outlines
    };
    let outlines: Vec<Vec<Crossing>> =
        Vec::from_iter(blocks).into_par_iter().flat_map_iter(march).collect();

    let (mut positions, mut triangles, mut numbers) =
        (Vec::new(), Vec::new(), FxHashMap::default());
    for outline in outlines {
        let mut add = |position: Vec3| {
            positions.push(position * cell);
            positions.len() as u32 - 1
        };
        let mut ring: Vec<u32> = outline
            .iter()
            .map(|&(edge, place)| *numbers.entry(edge).or_insert_with(|| add(place)))
            .collect();
        // A long outline may cross one face twice, where the next cube could pick the same diagonal.
        if ring.len() >= 6 {
            ring.push(ring[0]);
            ring.insert(
                0,
                add(outline.iter().map(|own| own.1).sum::<Vec3>() / outline.len() as f32),
            );
        }
        triangles.extend(ring[1..].windows(2).map(|edge| [ring[0], edge[0], edge[1]]));
    }
    without_hollows(&Shell::new(&positions, triangles))
}

fn lattice(low: IVec3, high: IVec3) -> impl Iterator<Item = IVec3> {
    let rows = (low.z..=high.z).flat_map(move |z| (low.y..=high.y).map(move |y| (y, z)));
    rows.flat_map(move |(y, z)| (low.x..=high.x).map(move |x| IVec3::new(x, y, z)))
}

fn offset(corner: usize) -> IVec3 {
    IVec3::new(corner as i32, corner as i32 >> 1, corner as i32 >> 2) & 1
}

/// Returns the first and last grid points that a Gaussian reaches.
fn footprint(field: &Field, center: Vec3, cell: f32) -> [IVec3; 2] {
    let reach = CUTOFF * field.width;
    [((center - reach) / cell).ceil().as_ivec3(), ((center + reach) / cell).floor().as_ivec3()]
}

/// Returns a block's values by z, y and x. Two blocks add the same terms in the same order where
/// they meet, so they agree to the last bit.
fn sample(
    field: &Field,
    vectors: &[usize],
    origin: IVec3,
    cell: f32,
) -> [[[f32; SAMPLES]; SAMPLES]; SAMPLES] {
    let mut values = [[[0.0; SAMPLES]; SAMPLES]; SAMPLES];
    for &vector in vectors {
        let center = field.centers[vector];
        let [low, high] = footprint(field, center, cell);
        let [xs, ys, zs] = [0, 1, 2].map(|axis| {
            std::array::from_fn::<f32, SAMPLES, _>(|step| match origin[axis] + step as i32 {
                point if point < low[axis] || point > high[axis] => 0.0,
                point => {
                    (-0.5 * ((point as f32 * cell - center[axis]) / field.width).powi(2)).exp()
                }
            })
        });
        for (layer, z) in values.iter_mut().zip(zs).filter(|(_, z)| *z > 0.0) {
            for (row, y) in layer.iter_mut().zip(ys) {
                let factor = field.weights[vector] * z * y;
                row.iter_mut().zip(xs).for_each(|(value, x)| *value += factor * x);
            }
        }
    }
    values
}

/// Adds the outlines in which the surface cuts a cube, which is inside at corners of positive height.
///
/// Each face cuts its outside corners off, which the cube behind it does too, so no table is needed.
fn cut_cube(cube: IVec3, heights: [f32; 8], outlines: &mut Vec<Vec<Crossing>>) {
    let is_inside = heights.map(|height| height > 0.0);
    if is_inside == [is_inside[0]; 8] {
        return;
    }
    // From each crossed edge, as its inside and its outside corner, to the next.
    let mut links = Vec::new();
    for face in FACES {
        let corner = |step: usize| face[step % 4];
        for exit in (0..4).filter(|&step| is_inside[corner(step)] && !is_inside[corner(step + 1)]) {
            let entry =
                (exit + 2..exit + 4).find(|&step| is_inside[corner(step)]).unwrap_or(exit + 4);
            links.push(([corner(entry), corner(entry - 1)], [corner(exit), corner(exit + 1)]));
        }
    }
    while let Some(&(mut edge, _)) = links.first() {
        let mut outline = Vec::new();
        while let Some(link) = links.iter().position(|link| link.0 == edge) {
            let [inside, outside] = edge;
            let share = (heights[inside] / (heights[inside] - heights[outside])).clamp(0.05, 0.95);
            let place =
                (cube + offset(inside)).as_vec3().lerp((cube + offset(outside)).as_vec3(), share);
            outline.push(((cube + offset(inside & outside), (inside ^ outside).ilog2()), place));
            edge = links.swap_remove(link).1;
        }
        outlines.push(outline);
    }
}

/// Drops the parts that face inward, and whatever lies inside those.
fn without_hollows(shell: &Shell) -> Shell {
    let from = |place: Vec3, triangle: &[u32; 3]| triangle.map(|vertex| shell.at(vertex) - place);
    let (solids, hollows): (Vec<_>, Vec<_>) =
        shell.parts().into_iter().partition(|part| shell.volume(part) > 0.0);
    let corner = |part: &[[u32; 3]], pick: fn(Vec3, Vec3) -> Vec3| {
        part.as_flattened().iter().map(|&vertex| shell.at(vertex)).reduce(pick).unwrap_or_default()
    };
    let boxes: Vec<_> =
        hollows.iter().map(|part| (corner(part, Vec3::min), corner(part, Vec3::max))).collect();
    let is_enclosed = |place: Vec3| {
        let around =
            hollows.iter().zip(&boxes).filter(|(_, (low, high))| place.clamp(*low, *high) == place);
        let angles =
            around.flat_map(|(part, _)| part).map(|triangle| solid_angle(from(place, triangle)));
        angles.sum::<f32>() < -2.0 * PI
    };
    let kept: Vec<_> =
        solids.into_par_iter().filter(|part| !is_enclosed(shell.at(part[0][0]))).collect();
    Shell::new(&shell.positions, kept.into_iter().flatten())
}

/// Returns the signed solid angle of a triangle seen from the origin (Van Oosterom and Strackee).
fn solid_angle(corners: [Vec3; 3]) -> f32 {
    let [a, b, c] = corners.map(Vec3::normalize_or_zero);
    2.0 * a.dot(b.cross(c)).atan2(1.0 + a.dot(b) + b.dot(c) + c.dot(a))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::quick_cases())]

        /// Gaussians as small as a cell give every ambiguous cube.
        #[test]
        fn any_field_gives_a_closed_manifold(centers in prop::collection::vec(prop::array::uniform3(-2f32..2.0), 1..40)) {
            let centers: Vec<Vec3> = centers.into_iter().map(Vec3::from).collect();
            let shell = contour(&Field { weights: vec![1.0; centers.len()], centers, width: 0.45 }, 0.15, 1.0);
            prop_assert!(shell.triangle_count() >= 8);
            prop_assert!(shell.edges().all(|edge| shell.wings(edge).is_some()));
            prop_assert_eq!(shell.edges().count() * 2, shell.triangle_count() * 3);
        }
    }
}
