//! A cluster as one mesh with a primitive for each material, and its levels back in their hosts' spaces.

use std::collections::BTreeMap;

use glam::DAffine3;

use super::cluster::{Cluster, DrawKey, Motion};
use crate::mesh::{Chain, Geometry, Instance, Level, LevelPrimitive, Mesh, Model, Node, Primitive};
use crate::schema::{Bounds, SourceDraw};

/// The instances of a cluster in one space: the bind space of their skin, or else the world's, moved to the first.
pub struct MergedMesh {
    pub mesh: Mesh,
    members: Vec<SourceDraw>,
    /// For each primitive, the index of the first member that it holds, and the transform into that member's space.
    hosts: Vec<(usize, DAffine3)>,
    world_from_merged: DAffine3,
}

/// The levels of a cluster.
#[derive(Clone, Debug)]
pub struct MergedChain {
    /// The primitives of its nodes.
    pub members: Vec<SourceDraw>,
    /// For each primitive of a level, the index of the member that draws it.
    pub hosts: Vec<usize>,
    /// Each primitive is in the space of its host, and the bounds are in that of the first member.
    pub chain: Chain,
}

impl MergedMesh {
    /// `world` has each node's transform at rest, and `anchors` its [motion anchor](Model::find_motion_anchors).
    pub fn new(
        model: &Model,
        cluster: &Cluster,
        world: &[DAffine3],
        anchors: &[Option<usize>],
    ) -> Self {
        let origin = world[model.instances[cluster.instances[0]].node].translation;
        let world_from_merged = DAffine3::from_translation(origin);
        let mut members = Vec::new();
        let (mut draw_indices, mut draws) = (BTreeMap::new(), Vec::new());
        for instance in cluster.instances.iter().map(|&index| &model.instances[index]) {
            let (merged_from_member, joint) = match (cluster.motion, instance.skin) {
                (Motion::Rigid(_), _) => (world_from_merged.inverse() * world[instance.node], None),
                (Motion::Skinned(_), Some(_)) => (DAffine3::IDENTITY, None),
                (Motion::Skinned(skin), None) => {
                    let joints = &model.skins[skin].joints;
                    let slot =
                        joints.iter().position(|&(node, _)| Some(node) == anchors[instance.node]);
                    let (node, inverse_bind) = joints[slot.expect("it is attached to a joint")];
                    ((world[node] * inverse_bind).inverse() * world[instance.node], slot)
                }
            };
            let primitives = model.meshes[instance.mesh].primitives.iter();
            for (index, (primitive, key)) in
                primitives.zip(DrawKey::list(model, instance.mesh)).enumerate()
            {
                let draw = *draw_indices.entry(key).or_insert_with(|| {
                    draws.push((
                        (members.len(), merged_from_member.inverse()),
                        &primitive.materials,
                        Vec::new(),
                    ));
                    draws.len() - 1
                });
                let geometry = primitive.geometry.transform_by(merged_from_member);
                draws[draw]
                    .2
                    .push(joint.map_or(geometry.clone(), |joint| geometry.bind_to_joint(joint)));
                let node = Some(model.nodes[instance.node].index);
                members.push(SourceDraw { node, mesh: instance.mesh, primitive: index });
            }
        }
        let (hosts, primitives) = (draws.into_iter())
            .map(|(host, materials, parts)| {
                (
                    host,
                    Primitive {
                        geometry: Geometry::concatenate(&parts),
                        materials: materials.clone(),
                    },
                )
            })
            .unzip();
        Self { mesh: Mesh { primitives }, members, hosts, world_from_merged }
    }

    /// Adds the mesh to `model`, with an instance that moves like `cluster`. Returns the index of the mesh.
    pub fn add_to(&self, model: &mut Model, cluster: &Cluster, world: &[DAffine3]) -> usize {
        let (parent, skin) = match cluster.motion {
            Motion::Rigid(anchor) => (anchor, None),
            Motion::Skinned(skin) => (None, Some(skin)),
        };
        let rest = parent.map_or(DAffine3::IDENTITY, |anchor| world[anchor].inverse())
            * self.world_from_merged;
        let (mesh, node) = (model.meshes.len(), model.nodes.len());
        model.meshes.push(self.mesh.clone());
        model.mesh_names.push(String::new());
        model.nodes.push(Node { parent, rest, ..Node::default() });
        model.instances.push(Instance { mesh, node, skin, weights: Vec::new(), shown: true });
        mesh
    }

    /// Returns the number of draws that the source has.
    pub fn count_members(&self) -> usize {
        self.members.len()
    }

    /// Transforms `chain`, which is of this mesh, into the spaces of the members that draw it.
    pub fn distribute(&self, chain: Chain) -> MergedChain {
        let transform_primitive =
            |(primitive, &(_, host_from_merged)): (LevelPrimitive, &(usize, DAffine3))| {
                primitive.transform_by(host_from_merged)
            };
        let transform_level = |level: Level| Level {
            primitives: level
                .primitives
                .into_iter()
                .zip(&self.hosts)
                .map(transform_primitive)
                .collect(),
            ..level
        };
        // A reader multiplies the radius by the first member's largest scale.
        let first_from_merged = self.hosts[0].1;
        let axes = first_from_merged.inverse().matrix3;
        let scale = axes.x_axis.length().max(axes.y_axis.length()).max(axes.z_axis.length());
        let bounds = Bounds {
            center: first_from_merged
                .transform_point3(glam::Vec3::from(chain.bounds.center).as_dvec3())
                .as_vec3()
                .into(),
            radius: chain.bounds.radius / scale as f32,
            ..chain.bounds
        };
        MergedChain {
            chain: Chain {
                bounds,
                levels: chain.levels.into_iter().map(transform_level).collect(),
                ..chain
            },
            hosts: self.hosts.iter().map(|&(host, _)| host).collect(),
            members: self.members.clone(),
        }
    }
}
