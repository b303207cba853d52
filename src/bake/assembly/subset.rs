//! Which instances of a scene are rendered together, so that the check of a whole model takes time
//! for each different arrangement of meshes, and not for each copy of one.

use glam::DAffine3;
use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{AABB, RTree};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::mesh::{Aabb, Scene};

/// How far a level may reach past its source, as a fraction of its size: 1.6 px at 16 px.
const MARGIN_FRACTION: f64 = 0.1;
/// How many copies of a cluster are rendered. With two, their silhouettes overlap in some views.
const RENDERED_COPY_COUNT: usize = 2;
/// Relative transforms are equal if they agree to about the reciprocal of this.
const TRANSFORM_RESOLUTION: f64 = 16_384.0;
const SCALE_STEPS_PER_OCTAVE: f64 = 4.0;

/// Returns for each instance a box that holds it in every pose and at every level.
pub fn compute_swept_boxes(scene: &Scene) -> Vec<Aabb> {
    let mut swept = vec![Aabb::EMPTY; scene.instances.len()];
    for pose in 0..scene.poses.len() {
        for (swept, aabb) in swept.iter_mut().zip(scene.compute_instance_boxes(pose)) {
            let margin = aabb.size().max_element() * MARGIN_FRACTION;
            // A box with an infinite side could not be indexed.
            if !aabb.is_empty() && margin.is_finite() && aabb.center().is_finite() {
                *swept = swept.union(Aabb { min: aabb.min - margin, max: aabb.max + margin });
            }
        }
    }
    swept
}

/// Returns the instances to render, in order: all but exact duplicates, and further copies of a
/// cluster of instances whose `boxes` touch no others.
pub fn select_representatives(scene: &Scene, boxes: &[Aabb]) -> Vec<usize> {
    let mut seen = FxHashSet::default();
    let is_distinct = |&instance: &usize| {
        let mut key = vec![scene.instances[instance] as u64];
        for placement in scene.poses.iter().map(|pose| &pose.placements[instance]) {
            key.extend(
                placement.matrices.iter().flat_map(DAffine3::to_cols_array).map(f64::to_bits),
            );
            key.extend(placement.weights.iter().map(|weight| u64::from(weight.to_bits())));
        }
        !boxes[instance].is_empty() && seen.insert(blake3::hash(bytemuck::cast_slice(&key)))
    };
    let distinct: Vec<usize> = (0..boxes.len()).filter(is_distinct).collect();

    let (mut copy_counts, mut selected) = (FxHashMap::default(), Vec::new());
    for cluster in find_clusters(&distinct, boxes) {
        let copy_count: &mut usize =
            copy_counts.entry(hash_cluster(scene, boxes, &cluster)).or_default();
        *copy_count += 1;
        if *copy_count <= RENDERED_COPY_COUNT {
            selected.extend(cluster);
        }
    }
    selected.sort_unstable();
    selected
}

/// Returns the connected components of `instances` under the intersection of their `boxes`.
fn find_clusters(instances: &[usize], boxes: &[Aabb]) -> Vec<Vec<usize>> {
    let get_envelope = |instance: usize| {
        AABB::from_corners(boxes[instance].min.to_array(), boxes[instance].max.to_array())
    };
    let create_entry =
        |&instance: &usize| GeomWithData::new(Rectangle::from(get_envelope(instance)), instance);
    let mut unvisited = RTree::bulk_load(instances.iter().map(create_entry).collect());
    let (mut is_visited, mut clusters) = (vec![false; boxes.len()], Vec::new());
    for &seed in instances {
        let mut cluster = Vec::new();
        let mut pending = Vec::from_iter((!is_visited[seed]).then_some(seed));
        while let Some(instance) = pending.pop() {
            for entry in unvisited.drain_in_envelope_intersecting(get_envelope(instance)) {
                is_visited[entry.data] = true;
                cluster.push(entry.data);
                pending.push(entry.data);
            }
        }
        cluster.sort_unstable();
        clusters.extend((!cluster.is_empty()).then_some(cluster));
    }
    clusters
}

/// Hashes the meshes of `cluster`, their transforms relative to the first, and its approximate scale.
fn hash_cluster(scene: &Scene, boxes: &[Aabb], cluster: &[usize]) -> blake3::Hash {
    let mut key: Vec<i64> =
        cluster.iter().map(|&instance| scene.instances[instance] as i64).collect();
    for pose in &scene.poses {
        let lead = &pose.placements[cluster[0]];
        let (axes, to_lead) = (lead.matrices[0].matrix3, lead.matrices[0].inverse());
        let scales = [axes.x_axis, axes.y_axis, axes.z_axis].map(|axis| axis.length().log2());
        key.extend(scales.map(|scale| (scale * SCALE_STEPS_PER_OCTAVE).round() as i64));
        // A singular transform has no relative ones, so its cluster equals no other.
        key.push(if to_lead.is_finite() { -1 } else { cluster[0] as i64 });
        // A power of two is the same unit for copies whose boxes differ by their rotation, mostly.
        let unit = (boxes[cluster[0]].size().max_element() / lead.scale(0)).log2().round().exp2();
        for placement in cluster.iter().map(|&instance| &pose.placements[instance]) {
            for mut relative in placement.matrices.iter().map(|&matrix| to_lead * matrix) {
                relative.translation /= unit;
                key.extend(
                    relative
                        .to_cols_array()
                        .map(|value| (value * TRANSFORM_RESOLUTION).round() as i64),
                );
            }
            key.extend(placement.weights.iter().map(|weight| i64::from(weight.to_bits())));
        }
    }
    blake3::hash(bytemuck::cast_slice(&key))
}

/// Splits `instances` into batches of about `max_cost`, such that any two whose `boxes` intersect
/// share a batch. Instances that all overlap stay one batch, whatever it costs.
pub fn partition_instances(
    instances: Vec<usize>,
    boxes: &[Aabb],
    get_cost: &impl Fn(usize) -> usize,
    max_cost: usize,
) -> Vec<Vec<usize>> {
    let sum_costs = |instances: &[usize]| instances.iter().copied().map(get_cost).sum::<usize>();
    let cost = sum_costs(&instances);
    if cost <= max_cost {
        return vec![instances];
    }
    // Two boxes that intersect both reach into the half-space that holds a point of their intersection.
    let split = |axis: usize| {
        let mut centers: Vec<f64> =
            instances.iter().map(|&instance| boxes[instance].center()[axis]).collect();
        let (_, &mut median, _) =
            centers.select_nth_unstable_by(instances.len() / 2, f64::total_cmp);
        let select = |reaches: &dyn Fn(Aabb) -> bool| {
            instances
                .iter()
                .copied()
                .filter(|&instance| reaches(boxes[instance]))
                .collect::<Vec<_>>()
        };
        [select(&|aabb| aabb.min[axis] <= median), select(&|aabb| aabb.max[axis] > median)]
    };
    let get_larger_cost =
        |halves: &[Vec<usize>; 2]| sum_costs(&halves[0]).max(sum_costs(&halves[1]));
    let halves = (0..3).map(split).min_by_key(get_larger_cost).expect("there are three axes");
    if get_larger_cost(&halves) > cost / 4 * 3 {
        return vec![instances];
    }
    halves
        .into_iter()
        .flat_map(|half| partition_instances(half, boxes, get_cost, max_cost))
        .collect()
}

#[cfg(test)]
mod tests {
    use glam::{DQuat, DVec3};

    use super::*;
    use crate::mesh::{Geometry, Material, Mesh, Placement, Pose, Primitive, Stance};

    fn create_scene(transforms: impl IntoIterator<Item = DAffine3>) -> Scene {
        let quad = Geometry::grid(1, 1, |uv| (uv - 0.5).extend(0.0));
        let place = |matrix| Placement { matrices: vec![matrix], weights: Vec::new() };
        let placements: Vec<Placement> = transforms.into_iter().map(place).collect();
        Scene {
            meshes: vec![Mesh::from(Primitive::new(quad, Material::default()))],
            instances: vec![0; placements.len()],
            poses: vec![Pose { stance: Stance::Rest, placements }],
        }
    }

    #[test]
    fn only_copies_of_a_cluster_are_left_out() {
        let create_pair = |index: usize, gap: f64| {
            let rotation = DQuat::from_rotation_y(0.1 * index as f64);
            let lead =
                DAffine3::from_rotation_translation(rotation, DVec3::X * 10.0 * index as f64);
            [lead, lead * DAffine3::from_translation(DVec3::Z * gap)]
        };
        let gaps = [0.01, 0.01, 0.01, 0.01, 0.002, 0.0];
        let scene = create_scene(
            gaps.into_iter().enumerate().flat_map(|(index, gap)| create_pair(index, gap)),
        );
        assert_eq!(
            select_representatives(&scene, &compute_swept_boxes(&scene)),
            [0, 1, 2, 3, 8, 9, 10]
        );
    }

    #[test]
    fn batches_are_within_their_cost_and_keep_neighbours_together() {
        let mut random = fastrand::Rng::with_seed(1);
        let positions = (0..400).map(|_| DVec3::new(random.f64(), random.f64(), 0.0) * 20.0);
        let boxes = compute_swept_boxes(&create_scene(positions.map(DAffine3::from_translation)));
        let batches = partition_instances((0..400).collect(), &boxes, &|_| 1, 60);
        assert!(batches.iter().all(|batch| batch.len() <= 60));
        for (a, b) in (0..400).flat_map(|a| (0..=a).map(move |b| (a, b))) {
            let touches =
                (boxes[a].min.cmple(boxes[b].max) & boxes[b].min.cmple(boxes[a].max)).all();
            assert!(
                !touches || batches.iter().any(|batch| batch.contains(&a) && batch.contains(&b))
            );
        }
    }
}
