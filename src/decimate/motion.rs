//! How skins and morph targets move the vertices of the source.

use std::hash::{Hash, Hasher};

use glam::{DAffine3, Vec4};
use rustc_hash::FxHasher;

use crate::mesh::{Attribute, Geometry, Role, Scene};

/// Returns whether an attribute moves vertices, and so must agree among the wedges of a point.
pub fn deforms(attribute: &Attribute) -> bool {
    match attribute.role() {
        Role::Joints(_) | Role::Weights(_) => true,
        role => role == Role::Position && attribute.target.is_some(),
    }
}

/// Returns a hash of what moves each vertex, whatever order its joints are in.
pub fn bindings(geometry: &Geometry) -> Vec<u64> {
    let mut hashes = vec![0u64; geometry.vertex_count()];
    let mut add = |vertex: usize, term: (usize, [u32; 3])| {
        let mut hasher = FxHasher::default();
        term.hash(&mut hasher);
        hashes[vertex] = hashes[vertex].wrapping_add(hasher.finish().wrapping_pow(3));
    };
    for (joints, weights) in geometry.joint_sets() {
        for (slot, (&joint, weight)) in joints.values.iter().zip(&weights.values).enumerate() {
            let steps = (weight * 51.0 + 0.5) as u32;
            if steps > 0 {
                add(slot / 4, (joint as usize, [steps, 0, 1]));
            }
        }
    }
    for attribute in geometry.attributes().iter().filter(|found| found.role() == Role::Position) {
        let Some(target) = attribute.target else { continue };
        let largest =
            attribute.values.iter().fold(0.0f32, |largest, value| largest.max(value.abs()));
        for (vertex, delta) in attribute.values.as_chunks::<3>().0.iter().enumerate() {
            if delta.iter().any(|value| value.abs() > largest * 1e-5) {
                add(vertex, (!target, delta.map(|value| (value + 0.0).to_bits())));
            }
        }
    }
    hashes
}

/// Projects how all poses displace each vertex, as seen from an instance's joint, onto four random axes.
///
/// Where the displacements are linear across a region, so is this, and collapses there cost no more.
pub fn signatures(
    scene: &Scene,
    (instance, joint): (usize, usize),
    geometry: &Geometry,
    frame: DAffine3,
) -> Vec<Vec4> {
    let mut signatures = vec![Vec4::ZERO; geometry.vertex_count()];
    let mut random = fastrand::Rng::with_seed(0);
    // Morph targets mostly move a region each, where every pose of a skin moves all of it. For
    // those this takes a good twice the mean, which is about what the farthest bend does.
    let skinned = scene.poses[0].placements[instance].matrices.len() > 1;
    let share = if skinned { 2.2 / (scene.poses.len() as f32).sqrt() } else { 1.0 };
    for placement in scene.poses.iter().map(|pose| &pose.placements[instance]) {
        let axes = [(); 3].map(|()| {
            Vec4::from_array([(); 4].map(|()| if random.bool() { 0.5 } else { -0.5 })) * share
        });
        let to_mesh = placement.matrices[joint].inverse();
        for ((signature, posed), rest) in
            signatures.iter_mut().zip(placement.positions(geometry)).zip(geometry.positions())
        {
            let moved = frame
                .transform_vector3(to_mesh.transform_point3(posed) - rest.as_dvec3())
                .as_vec3();
            if moved.is_finite() {
                *signature += axes[0] * moved.x + axes[1] * moved.y + axes[2] * moved.z;
            }
        }
    }
    signatures
}
