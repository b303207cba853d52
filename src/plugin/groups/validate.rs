//! Whether the members of a node group are still as its levels assume.

use bevy::camera::visibility::{RenderLayers, VisibilityRange};
use bevy::ecs::archetype::Archetype;
use bevy::ecs::entity_disabling::Disabled;
use bevy::ecs::query::QueryData;
use bevy::ecs::system::SystemParam;
use bevy::light::{NotShadowCaster, NotShadowReceiver};
use bevy::math::Affine3A;
use bevy::mesh::skinning::SkinnedMesh;
use bevy::pbr::Lightmap;
use bevy::prelude::*;

use super::part::{ChangedModels, ModelNode, ModelPart};
use crate::plugin::drawn::Lod;
use crate::plugin::edits::EditedMeshes;
use crate::plugin::size::Body;

/// A member may differ from its loaded transform by this fraction of an axis, or of the group's radius.
const TRANSFORM_TOLERANCE: f32 = 5e-4;
/// The rounding error of a propagated translation, relative to its distance from the origin.
const ROUNDING_TOLERANCE: f32 = 16.0 * f32::EPSILON;

type Material = MeshMaterial3d<StandardMaterial>;

/// The components of a member that the game may change.
#[derive(QueryData)]
pub struct Member {
    pub part: &'static ModelPart,
    pub archetype: &'static Archetype,
    pub body: Body,
    pub mesh: &'static Mesh3d,
    pub material: Option<&'static Material>,
    visibility: &'static InheritedVisibility,
    has_chain: Has<Lod>,
    has_range: Has<VisibilityRange>,
    has_lightmap: Has<Lightmap>,
    ignores_shadows: Has<NotShadowReceiver>,
}

impl MemberItem<'_, '_> {
    /// Returns whether the game shows it together with `first`, which is all that an authored chain needs.
    pub fn is_shown_with(&self, first: &MemberItem) -> bool {
        self.visibility == first.visibility && !self.has_range
    }

    /// Returns whether a merged level would draw it as it is now. `radius` is the group's, in the world.
    pub fn is_unchanged(
        &self,
        first: &MemberItem,
        radius: f32,
        edited: &EditedMeshes,
        joints: &Query<&GlobalTransform>,
    ) -> bool {
        let Self { part, body, .. } = self;
        let has_loaded_assets = self.mesh.0 == part.mesh
            && !edited.0.contains(&part.mesh.id())
            && self.material.is_some_and(|material| Some(&material.0) == part.material.as_ref());
        let has_same_passes = body.layers == first.body.layers
            && body.shadowless == first.body.shadowless
            && self.ignores_shadows == first.ignores_shadows;
        let is_at =
            |expected: Affine3A| is_transform_close(body.transform.affine(), expected, radius);
        let is_in_position = match (first.body.skin, body.skin) {
            (Some(first_skin), Some(skin)) => skin.joints == first_skin.joints,
            (Some(_), None) => (part.joint.and_then(|joint| joints.get(joint).ok()))
                .is_some_and(|joint| is_at(joint.affine() * part.joint_from_part)),
            (None, Some(_)) => false,
            (None, None) => is_at(
                first.body.transform.affine()
                    * (first.part.scene_from_part.inverse() * part.scene_from_part),
            ),
        };
        self.is_shown_with(first)
            && self.has_chain
            && !self.has_lightmap
            && has_loaded_assets
            && has_same_passes
            && is_in_position
    }
}

fn is_transform_close(actual: Affine3A, expected: Affine3A, radius: f32) -> bool {
    let is_axis_close = |axis: usize| {
        let expected = expected.matrix3.col(axis);
        actual.matrix3.col(axis).distance(expected) <= TRANSFORM_TOLERANCE * expected.length()
    };
    let max_distance =
        TRANSFORM_TOLERANCE * radius + ROUNDING_TOLERANCE * expected.translation.length();
    (0..3).all(is_axis_close) && actual.translation.distance(expected.translation) <= max_distance
}

type HasChangedMember = Or<(Changed<InheritedVisibility>, Changed<Mesh3d>, Changed<Material>)>;
/// Few entities have any of these components, so most tables are not visited.
type HasChangedFeature = Or<(
    Changed<RenderLayers>,
    Changed<SkinnedMesh>,
    Added<NotShadowCaster>,
    Added<NotShadowReceiver>,
    Added<VisibilityRange>,
    Added<Lightmap>,
    Added<Disabled>,
)>;

/// Everything that can change the result of [`MemberItem::is_unchanged`], apart from an edit of a mesh.
#[derive(SystemParam)]
pub struct MemberChanges<'w, 's> {
    moved: Query<'w, 's, &'static ModelNode, Changed<Transform>>,
    reparented: Query<'w, 's, Ref<'static, ModelNode>, Changed<ChildOf>>,
    orphaned: RemovedComponents<'w, 's, ChildOf>,
    changed: Query<'w, 's, &'static ModelNode, (With<ModelPart>, HasChangedMember)>,
    featured: Query<'w, 's, &'static ModelNode, HasChangedFeature>,
    nodes: Query<'w, 's, &'static ModelNode>,
    reported: ResMut<'w, ChangedModels>,
    meshes: RemovedComponents<'w, 's, Mesh3d>,
    materials: RemovedComponents<'w, 's, Material>,
    chains: RemovedComponents<'w, 's, Lod>,
    layers: RemovedComponents<'w, 's, RenderLayers>,
    skins: RemovedComponents<'w, 's, SkinnedMesh>,
    casters: RemovedComponents<'w, 's, NotShadowCaster>,
    receivers: RemovedComponents<'w, 's, NotShadowReceiver>,
    ranges: RemovedComponents<'w, 's, VisibilityRange>,
    lightmaps: RemovedComponents<'w, 's, Lightmap>,
    enabled: RemovedComponents<'w, 's, Disabled>,
}

impl MemberChanges<'_, '_> {
    /// Returns the models in which the game has given a node another parent since the last call.
    pub fn take_reparented_models(&mut self) -> Vec<Entity> {
        let mut models = Vec::new();
        self.reparented.iter().filter(|node| !node.is_added()).for_each(|node| models.push(node.0));
        models
            .extend(self.orphaned.read().filter_map(|entity| Some(self.nodes.get(entity).ok()?.0)));
        models
    }

    /// Returns the models in which a part has changed since the last call. One may be listed twice.
    pub fn take_changed_models(&mut self) -> Vec<Entity> {
        let mut models = std::mem::take(&mut self.reported.0);
        let mut add = |&ModelNode(model): &ModelNode| {
            if models.last() != Some(&model) {
                models.push(model);
            }
        };
        self.moved.iter().for_each(&mut add);
        self.changed.iter().for_each(&mut add);
        self.featured.iter().for_each(&mut add);
        let removals = (self.meshes.read().chain(self.materials.read()).chain(self.chains.read()))
            .chain(self.layers.read().chain(self.skins.read()))
            .chain(self.casters.read().chain(self.receivers.read()))
            .chain(self.ranges.read().chain(self.lightmaps.read()).chain(self.enabled.read()));
        removals.filter_map(|entity| self.nodes.get(entity).ok()).for_each(add);
        models
    }
}
