//! The components through which a spawned scene finds the members of its node groups.

use bevy::ecs::lifecycle::HookContext;
use bevy::ecs::world::DeferredWorld;
use bevy::math::Affine3A;
use bevy::prelude::*;

use crate::plugin::apply::LevelBounds;
use crate::plugin::asset::LodChain;
use crate::plugin::drawn::DrawnLevel;

/// On the root entity of a scene.
#[derive(Component, Reflect, Clone, Debug, Default)]
#[reflect(Component, Default)]
pub struct ModelInstance {
    /// Has the node groups of the file.
    pub chain: Handle<LodChain>,
    /// Each [`ModelPart`] of the scene.
    #[entities]
    pub parts: Vec<Entity>,
}

/// On each entity below the one with the [`ModelInstance`], which it refers to.
///
/// Parts move against each other only if the [`Transform`] or the parent of one of these changes.
#[derive(Component, Reflect, Clone, Copy, Debug)]
#[reflect(Component)]
pub struct ModelNode(#[entities] pub Entity);

/// A primitive of a scene, with the state that the loader gave it.
#[derive(Component, Reflect, Clone, Debug)]
#[reflect(Component)]
#[require(DrawnLevel, LevelBounds)]
#[component(on_remove = record_removal)]
pub struct ModelPart {
    /// The entity with the [`ModelInstance`].
    #[entities]
    pub model: Entity,
    /// The index of its node in the file.
    pub node: usize,
    /// Its index in that node's mesh.
    pub primitive: usize,
    pub mesh: Handle<Mesh>,
    pub material: Option<Handle<StandardMaterial>>,
    pub scene_from_part: Affine3A,
    /// The nearest joint above it.
    #[entities]
    pub joint: Option<Entity>,
    pub joint_from_part: Affine3A,
}

/// The models that have lost a part, or in which a control has changed, since their groups were last selected.
#[derive(Resource, Default)]
pub struct ChangedModels(pub Vec<Entity>);

fn record_removal(mut world: DeferredWorld, context: HookContext) {
    let model = world.get::<ModelPart>(context.entity).map(|part| part.model);
    if let Some(mut changed) = world.get_resource_mut::<ChangedModels>() {
        changed.0.extend(model);
    }
}
