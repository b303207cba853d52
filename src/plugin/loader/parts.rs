//! Marks the primitives of a loaded scene, so that node groups can find them in each instance.

use bevy::math::Affine3A;
use bevy::mesh::skinning::SkinnedMesh;
use bevy::platform::collections::{HashMap, HashSet};
use bevy::prelude::*;

use crate::plugin::asset::LodChain;
use crate::plugin::groups::{ModelInstance, ModelNode, ModelPart};

/// Adds a [`ModelInstance`] to `root`, a [`ModelNode`] to its descendants, and a [`ModelPart`] to each primitive of the `nodes`.
pub fn mark_parts(
    scene: &mut World,
    root: Entity,
    nodes: &HashMap<usize, Entity>,
    chain: Handle<LodChain>,
) {
    let mut skins = scene.query::<&SkinnedMesh>();
    let joints: HashSet<Entity> = skins.iter(scene).flat_map(|skin| skin.joints.clone()).collect();
    let indices: HashMap<Entity, usize> =
        nodes.iter().map(|(&index, &entity)| (entity, index)).collect();

    let (mut descendants, mut parts) = (Vec::new(), Vec::new());
    // Each entry has an entity with its transform in the scene, and its nearest joint with its transform in that.
    let mut stack = vec![(root, Affine3A::IDENTITY, None, Affine3A::IDENTITY)];
    while let Some((parent, scene_from_parent, joint, joint_from_parent)) = stack.pop() {
        let (joint, joint_from_parent) = if joints.contains(&parent) {
            (Some(parent), Affine3A::IDENTITY)
        } else {
            (joint, joint_from_parent)
        };
        let mut primitive = 0;
        for child in
            scene.get::<Children>(parent).into_iter().flatten().map(|&child| scene.entity(child))
        {
            let local =
                child.get::<Transform>().map_or(Affine3A::IDENTITY, Transform::compute_affine);
            let (scene_from_part, joint_from_part) =
                (scene_from_parent * local, joint_from_parent * local);
            descendants.push((child.id(), ModelNode(root)));
            stack.push((child.id(), scene_from_part, joint, joint_from_part));
            if let Some((&node, mesh)) = indices.get(&parent).zip(child.get::<Mesh3d>()) {
                let material = child
                    .get::<MeshMaterial3d<StandardMaterial>>()
                    .map(|material| material.0.clone());
                let mesh = mesh.0.clone();
                let part = ModelPart {
                    model: root,
                    node,
                    primitive,
                    mesh,
                    material,
                    scene_from_part,
                    joint,
                    joint_from_part,
                };
                parts.push((child.id(), part));
                primitive += 1;
            }
        }
    }
    scene
        .entity_mut(root)
        .insert(ModelInstance { chain, parts: parts.iter().map(|(entity, _)| *entity).collect() });
    // An insertion moves an entity to another table. This keeps the rows in the order of transform propagation.
    descendants.sort_unstable_by_key(|(entity, _)| entity.index());
    parts.sort_unstable_by_key(|(entity, _)| entity.index());
    scene.insert_batch(descendants);
    scene.insert_batch(parts);
}
