//! Which instances of a model can be merged: those that never move against each other, or share a skin.

use std::collections::{BTreeMap, BTreeSet};

use crate::bake::settings::MeshSettings;
use crate::mesh::{Aabb, Geometry, Instance, Model, Role, Stance};

/// Merging copies a mesh for each instance. A cluster may grow by this factor,
const MAX_EXPANSION_FACTOR: usize = 4;
/// or to this many triangles. Beyond both, instancing is cheaper.
const MAX_EXPANDED_TRIANGLES: usize = 200_000;
/// Instancing is also cheaper where the average mesh has more instances than this.
const MAX_COPIES_PER_MESH: usize = 64;
/// A larger cluster is a scene, which is seldom small on screen.
const MAX_CLUSTER_TRIANGLES: usize = 4_000_000;

/// Instances that can be drawn as one mesh.
#[derive(Debug)]
pub struct Cluster {
    /// Indices into [`Model::instances`]. Any skinned ones come first, and then the largest, which
    /// so become the hosts.
    pub instances: Vec<usize>,
    pub motion: Motion,
    pub settings: MeshSettings,
}

/// What moves all instances of a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Motion {
    /// The nearest animated node or joint at or above them, if there is one.
    Rigid(Option<usize>),
    /// A skin. An instance without a skin is attached to one of its joints.
    Skinned(usize),
}

/// Equal for primitives that can share a draw.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DrawKey<'a> {
    materials: &'a [Option<usize>],
    /// The name and the width of each attribute that affects the image, apart from the first joints.
    attributes: BTreeSet<(&'a str, usize)>,
}

impl<'a> DrawKey<'a> {
    /// Returns the key of each primitive of `mesh`.
    pub fn list(model: &'a Model, mesh: usize) -> impl Iterator<Item = Self> {
        model.meshes[mesh].primitives.iter().zip(&model.material_indices[mesh]).map(
            |(primitive, indices)| {
                let is_relevant = |role: Role| match role {
                    Role::Position | Role::Normal | Role::Color(0) => true,
                    Role::Tangent => {
                        primitive.materials.iter().any(|material| material.normal_map.is_some())
                    }
                    // Extensions of the material may use further sets.
                    Role::Uv(set) => {
                        set == 0
                            && indices[0].is_some()
                            && primitive.materials[0].maps().next().is_some()
                            || primitive
                                .materials
                                .iter()
                                .flat_map(|material| material.maps())
                                .any(|map| map.uv_set == set)
                    }
                    Role::Joints(set) | Role::Weights(set) => set > 0,
                    Role::Color(_) | Role::Custom => false,
                };
                let attributes = primitive
                    .geometry
                    .attributes()
                    .iter()
                    .filter(|attribute| is_relevant(attribute.role()));
                Self {
                    materials: indices,
                    attributes: attributes
                        .map(|attribute| (attribute.name.as_str(), attribute.width))
                        .collect(),
                }
            },
        )
    }
}

/// Returns the clusters of `model` that have several instances, or primitives to merge.
///
/// `settings` and `is_authored` have an entry for each mesh.
pub fn find_clusters(
    model: &Model,
    settings: &[MeshSettings],
    is_authored: &[bool],
) -> Vec<Cluster> {
    if model.has_visibility_extension || model.material_indices.len() != model.meshes.len() {
        return Vec::new();
    }
    let (anchors, world) = (model.find_motion_anchors(), model.world_transforms(Stance::Rest));
    let msft_lod_nodes: BTreeSet<usize> =
        model.list_msft_lod_nodes().concat().concat().into_iter().collect();
    let is_mergeable = |instance: &Instance| {
        let is_plain = |geometry: &Geometry| {
            !geometry.triangles().is_empty()
                && geometry.target_count() == 0
                && (instance.skin.is_none() || !geometry.joint_sets().is_empty())
        };
        let mesh = &model.meshes[instance.mesh];
        instance.shown
            && !model.nodes[instance.node].is_in_other_scene
            && !(settings[instance.mesh].skip
                || is_authored[instance.mesh]
                || msft_lod_nodes.contains(&instance.node))
            && (instance.skin.is_some() || world[instance.node].matrix3.determinant().is_normal())
            && !mesh.primitives.is_empty()
            && mesh.geometries().all(is_plain)
    };
    // Exporters repeat one skin for each mesh.
    let find_equal_skin = |skin: usize| {
        (0..skin)
            .find(|&other| model.skins[other].joints == model.skins[skin].joints)
            .unwrap_or(skin)
    };
    let first_skins: Vec<usize> = (0..model.skins.len()).map(find_equal_skin).collect();

    let mut distinct_settings: Vec<MeshSettings> = Vec::new();
    let mut partition: BTreeMap<(Motion, usize), Vec<usize>> = BTreeMap::new();
    for (index, instance) in
        model.instances.iter().enumerate().filter(|(_, instance)| is_mergeable(instance))
    {
        let settings = MeshSettings { proxy: 0, ..settings[instance.mesh] };
        let settings_index =
            distinct_settings.iter().position(|other| *other == settings).unwrap_or_else(|| {
                distinct_settings.push(settings);
                distinct_settings.len() - 1
            });
        let motion = instance.skin.map_or(Motion::Rigid(anchors[instance.node]), |skin| {
            Motion::Skinned(first_skins[skin])
        });
        partition.entry((motion, settings_index)).or_default().push(index);
    }
    let boxes: Vec<Aabb> = model.meshes.iter().map(Aabb::from_mesh).collect();
    let get_extent = |index: usize| {
        let instance = &model.instances[index];
        boxes[instance.mesh].transform_by(world[instance.node]).size().length()
    };
    for instances in partition.values_mut() {
        instances.sort_by(|&a, &b| get_extent(b).total_cmp(&get_extent(a)));
    }
    attach_to_skins(model, &mut partition);

    let create_cluster = |((motion, settings_index), instances): ((Motion, usize), _)| Cluster {
        instances,
        motion,
        settings: distinct_settings[settings_index],
    };
    partition
        .into_iter()
        .map(create_cluster)
        .filter(|cluster| cluster.is_worth_merging(model))
        .collect()
}

/// Moves each rigid instance on a joint into the cluster of that skin, if that has a draw for each of its primitives.
fn attach_to_skins(model: &Model, partition: &mut BTreeMap<(Motion, usize), Vec<usize>>) {
    let (world, keys): (_, Vec<_>) =
        (model.world_transforms(Stance::Rest), partition.keys().copied().collect());
    let list_keys = |instance: usize| DrawKey::list(model, model.instances[instance].mesh);
    for key @ (motion, settings_index) in keys {
        let Motion::Skinned(skin) = motion else { continue };
        let draws: BTreeSet<DrawKey> =
            partition[&key].iter().copied().flat_map(list_keys).collect();
        let mut attached = Vec::new();
        for &(joint, inverse_bind) in &model.skins[skin].joints {
            let is_invertible = (world[joint] * inverse_bind).matrix3.determinant().is_normal();
            if let Some(rigid) = partition.get_mut(&(Motion::Rigid(Some(joint)), settings_index)) {
                attached.extend(rigid.extract_if(.., |&mut instance| {
                    is_invertible && list_keys(instance).all(|key| draws.contains(&key))
                }));
            }
        }
        partition.entry(key).or_default().extend(attached);
    }
}

impl Cluster {
    fn is_worth_merging(&self, model: &Model) -> bool {
        let meshes = || self.instances.iter().map(|&instance| model.instances[instance].mesh);
        let count_triangles = |mesh: usize| model.meshes[mesh].triangle_count();
        let drawn_count: usize = meshes().map(count_triangles).sum();
        let distinct: BTreeSet<usize> = meshes().collect();
        let stored_count: usize = distinct.iter().copied().map(count_triangles).sum();
        let max_count = MAX_EXPANDED_TRIANGLES
            .max(MAX_EXPANSION_FACTOR * stored_count)
            .min(MAX_CLUSTER_TRIANGLES);
        let has_equal_keys = |mesh: usize| {
            DrawKey::list(model, mesh).collect::<BTreeSet<_>>().len()
                < model.meshes[mesh].primitives.len()
        };
        drawn_count <= max_count
            && self.instances.len() <= MAX_COPIES_PER_MESH * distinct.len()
            && (self.instances.len() > 1 || meshes().any(has_equal_keys))
    }
}
