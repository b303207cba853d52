//! Where the open borders of instances meet.
//!
//! A forest has the border of every leaf of every tree, far more than its file holds. So the scene
//! is cut into slabs, and only the points of one slab are ever placed in the world at once.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use glam::{DAffine3, DVec3, Vec3};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::borders::TOLERANCE;
use crate::mesh::{Aabb, Scene};

/// A slab has about this many points,
const SLAB: usize = 1 << 18;
/// as told from every so many of them.
const STRIDE: usize = 61;

/// The border of one instance.
struct Rim<'a> {
    mesh: usize,
    points: &'a [Vec3],
    to_world: DAffine3,
}

impl Rim<'_> {
    fn in_world(&self) -> impl Iterator<Item = DVec3> {
        self.points.iter().map(|point| self.to_world.transform_point3(point.as_dvec3()))
    }
}

/// Returns for each mesh the ends of its `borders` that lie on such an end of another instance.
pub fn shared_points(scene: &Scene, borders: &[Vec<[Vec3; 2]>]) -> Vec<Vec<Vec3>> {
    let ends: Vec<Vec<Vec3>> = borders.iter().map(|own| distinct(own.as_flattened())).collect();
    let rims: Vec<Rim> = (scene.instances.iter().zip(&scene.poses[0].placements))
        .map(|(&mesh, placement)| Rim {
            mesh,
            points: &ends[mesh],
            to_world: placement.matrices[0],
        })
        .filter(|rim| !rim.points.is_empty())
        .collect();
    let boxes: Vec<Aabb> = rims.par_iter().map(|rim| Aabb::from_points(rim.in_world())).collect();
    let whole = Aabb::from_points(boxes.iter().flat_map(|own| [own.min, own.max]));
    let size = whole.size();
    let (axis, reach) = (size.max_position(), size.length() / 2.0 * TOLERANCE);

    let mut samples: Vec<f64> =
        rims.iter().flat_map(Rim::in_world).step_by(STRIDE).map(|point| point[axis]).collect();
    samples.sort_unstable_by(f64::total_cmp);
    let mut cuts: Vec<f64> = samples.into_iter().step_by(SLAB / STRIDE).skip(1).collect();
    cuts.dedup();
    let cuts = [vec![f64::MIN], cuts, vec![f64::MAX]].concat();
    let slab = |cuts: &[f64]| {
        let span = cuts[0] - reach..=cuts[1] + reach;
        let touches = |own: &Aabb| own.min[axis] <= *span.end() && own.max[axis] >= *span.start();
        let inside = rims.iter().zip(&boxes).filter(|(_, own)| touches(own)).map(|(rim, _)| rim);
        meeting(&inside.collect::<Vec<_>>(), axis, &span, reach)
    };
    let united = |mut all: BTreeSet<_>, more| {
        all.extend(more);
        all
    };
    let mut shared = vec![Vec::new(); borders.len()];
    for (mesh, end) in cuts.par_windows(2).map(slab).reduce(BTreeSet::new, united) {
        shared[mesh].push(ends[mesh][end]);
    }
    shared
}

fn distinct(points: &[Vec3]) -> Vec<Vec3> {
    let mut seen = FxHashSet::default();
    points.iter().copied().filter(|point| seen.insert(point.to_array().map(f32::to_bits))).collect()
}

/// Returns the mesh and the number of each point that is within about `reach` of another rim's,
/// among those in a `span` along an `axis`.
fn meeting(
    rims: &[&Rim],
    axis: usize,
    span: &RangeInclusive<f64>,
    reach: f64,
) -> BTreeSet<(usize, usize)> {
    if rims.len() < 2 {
        return BTreeSet::new();
    }
    let mut points = Vec::new();
    for (index, rim) in rims.iter().enumerate() {
        let inside = rim.in_world().enumerate().filter(|(_, world)| span.contains(&world[axis]));
        points.extend(inside.map(|(end, world)| (index, end, world)));
    }
    let mut firsts = FxHashMap::with_capacity_and_hasher(points.len(), Default::default());
    let mut is_met = vec![false; points.len()];
    // Two points that one grid parts by chance share a cell of another, shifted one.
    for shift in [0.125, 0.375, 0.625, 0.875] {
        firsts.clear();
        let first = |(own, point): (usize, &(_, _, DVec3))| {
            *firsts.entry((point.2 / reach + shift).floor().as_i64vec3()).or_insert(own)
        };
        let cells: Vec<usize> = points.iter().enumerate().map(first).collect();
        let mut is_mixed = vec![false; points.len()];
        for (point, &first) in points.iter().zip(&cells) {
            is_mixed[first] |= point.0 != points[first].0;
        }
        is_met.iter_mut().zip(cells).for_each(|(own, first)| *own |= is_mixed[first]);
    }
    let found = points.iter().zip(is_met).filter(|(_, is_met)| *is_met);
    found.map(|(&(rim, end, _), _)| (rims[rim].mesh, end)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mesh::{Placement, Pose, Stance};

    #[test]
    fn no_shared_point_is_lost_between_slabs() {
        let side = SLAB.isqrt();
        let lattice =
            (0..side * side).map(|own| Vec3::new((own % side) as f32, (own / side) as f32, 0.0));
        let borders: Vec<[Vec3; 2]> = lattice.clone().map(|point| [point; 2]).collect();
        // Rounding noise puts the two points of a pair on either side of a cut.
        let placements = [0.0, 100.0 - 1e-4].map(|x| Placement {
            matrices: vec![DAffine3::from_translation(DVec3::X * x)],
            weights: Vec::new(),
        });
        let poses = vec![Pose { stance: Stance::Rest, placements: placements.into() }];
        let scene = Scene { meshes: Vec::new(), instances: vec![0, 1], poses };
        let shared = shared_points(&scene, &[borders.clone(), borders]);
        assert!(shared[0].iter().copied().eq(lattice.clone().filter(|point| point.x >= 100.0)));
        assert!(shared[1].iter().copied().eq(lattice.filter(|own| own.x + 100.0 < side as f32)));
    }
}
