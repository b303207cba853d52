//! The state of each group of each scene instance, and the system that updates it.

use std::sync::Arc;

use bevy::camera::primitives::Aabb;
use bevy::ecs::entity::{EntityHashMap, EntityHashSet};
use bevy::ecs::entity_disabling::Disabled;
use bevy::ecs::system::SystemParam;
use bevy::math::Affine3A;
use bevy::platform::collections::HashMap;
use bevy::prelude::*;

use super::part::{ModelInstance, ModelPart};
use super::validate::{Member, MemberChanges, MemberItem};
use crate::plugin::apply::LevelBounds;
use crate::plugin::asset::{LodChain, LodDraw, NodeGroup};
use crate::plugin::budget::BudgetStatus;
use crate::plugin::control::{LodControl, LodSettings};
use crate::plugin::drawn::{Basis, DrawnLevel};
use crate::plugin::edits::EditedMeshes;
use crate::plugin::glance::Open;
use crate::plugin::notes::Notes;
use crate::plugin::size::Ruler;
use crate::plugin::warm::{Look, MaterialKey, Pipelines, Shape};
use crate::schema::Bounds;

/// The sphere of a skinned group follows one joint. Any pose stays within this many times its radius.
const SKINNED_RADIUS_FACTOR: f32 = 3.0;
/// A level may reach this much further than its source.
const RIGID_RADIUS_FACTOR: f32 = 1.25;

/// By the entity with the [`ModelInstance`].
#[derive(Resource, Default)]
pub struct GroupStates(EntityHashMap<ModelState>);

struct ModelState {
    groups: Arc<[NodeGroup]>,
    /// For each group, unless the scene lacks some of its members.
    states: Vec<Option<GroupState>>,
}

struct GroupState {
    members: Vec<Entity>,
    /// `None` while each member is left to its own chain.
    level: Option<usize>,
    /// Whether the levels may be drawn, if that is known since the last change to a member.
    is_valid: Option<bool>,
}

#[derive(SystemParam)]
pub struct GroupSelector<'w, 's> {
    parts: Query<'w, 's, &'static ModelPart, Allow<Disabled>>,
    members: Query<'w, 's, Member>,
    outputs: Query<
        'w,
        's,
        (&'static mut DrawnLevel, &'static mut Basis, &'static mut LevelBounds),
        Allow<Disabled>,
    >,
    joints: Query<'w, 's, &'static GlobalTransform>,
    ruler: Ruler<'w, 's>,
    settings: Res<'w, LodSettings>,
    budget: Res<'w, BudgetStatus>,
    edited: Res<'w, EditedMeshes>,
    materials: Option<Res<'w, Assets<StandardMaterial>>>,
    shapes: Res<'w, Notes<Shape>>,
    pipelines: ResMut<'w, Pipelines>,
    open: ResMut<'w, Open>,
}

pub fn select_group_levels(
    models: Query<(Entity, &ModelInstance)>,
    mut removed_models: RemovedComponents<ModelInstance>,
    chains: Res<Assets<LodChain>>,
    mut states: ResMut<GroupStates>,
    mut reparented: Local<EntityHashSet>,
    mut changes: MemberChanges,
    mut selector: GroupSelector,
) {
    for model in removed_models.read().filter_map(|entity| states.0.remove(&entity)) {
        selector.release_model(model);
    }
    // A node with a parent outside its model can move at any time without a change to the model.
    reparented.extend(changes.take_reparented_models());
    reparented.retain(|&entity| models.contains(entity));
    for entity in changes.take_changed_models().into_iter().chain(reparented.iter().copied()) {
        states.0.get_mut(&entity).into_iter().for_each(ModelState::invalidate);
    }
    if selector.edited.is_changed() || selector.settings.is_changed() {
        states.0.values_mut().for_each(ModelState::invalidate);
    }
    for (entity, instance) in &models {
        let Some(LodChain { node_groups, .. }) = chains.get(&instance.chain) else { continue };
        let model = match states.0.get_mut(&entity) {
            Some(model) if Arc::ptr_eq(&model.groups, node_groups) => model,
            _ => {
                states
                    .0
                    .remove(&entity)
                    .into_iter()
                    .for_each(|model| selector.release_model(model));
                states.0.entry(entity).or_insert(selector.bind_model(instance, node_groups))
            }
        };
        for (group, state) in model.groups.iter().zip(&mut model.states) {
            state.iter_mut().for_each(|state| selector.update_group(group, state));
        }
    }
}

impl ModelState {
    fn invalidate(&mut self) {
        self.states.iter_mut().flatten().for_each(|state| state.is_valid = None);
    }
}

impl GroupSelector<'_, '_> {
    fn bind_model(&self, instance: &ModelInstance, groups: &Arc<[NodeGroup]>) -> ModelState {
        let locate = |&entity: &Entity| {
            let part = self.parts.get(entity).ok()?;
            Some(((Some(part.node), part.primitive), entity))
        };
        let parts = if groups.is_empty() { &[] } else { &instance.parts[..] };
        let entities: HashMap<_, Entity> = parts.iter().filter_map(locate).collect();
        let bind_group = |group: &NodeGroup| {
            let members = group
                .members
                .iter()
                .map(|member| entities.get(&(member.node, member.primitive)).copied());
            Some(GroupState {
                members: members.collect::<Option<_>>()?,
                level: None,
                is_valid: None,
            })
        };
        ModelState { groups: groups.clone(), states: groups.iter().map(bind_group).collect() }
    }

    fn release_model(&mut self, model: ModelState) {
        for entity in model.states.into_iter().flatten().flat_map(|state| state.members) {
            self.assign_draw(entity, 0, &LodDraw::Source);
        }
    }

    fn update_group(&mut self, group: &NodeGroup, state: &mut GroupState) {
        let level = self.select_level(group, state);
        let has_switched = std::mem::replace(&mut state.level, level) != level;
        if has_switched {
            for (index, &entity) in state.members.iter().enumerate() {
                let draw = level.map_or(&LodDraw::Source, |level| group.get_draw(level, index));
                self.assign_draw(entity, level.unwrap_or(0), draw);
            }
        }
        if let Some(level) = level.filter(|_| !group.is_authored()) {
            self.update_host_bounds(group, &state.members, level, has_switched);
        }
    }

    /// Returns the level for the group's screen size, or `None` to leave every member to its own chain.
    fn select_level(&mut self, group: &NodeGroup, state: &mut GroupState) -> Option<usize> {
        let (first, chain) = (self.members.get(state.members[0]).ok()?, &group.chain);
        let control = self.outputs.get(state.members[0]).ok()?.1.control;
        if !self.settings.applies(chain, control) {
            return None;
        }
        let (pixels, current) = (self.ruler.size(&first.body, chain), state.level.unwrap_or(0));
        let requested = self.settings.level(chain, control, current, pixels * self.budget.bias());
        if requested == 0 && !group.is_authored() {
            return None;
        }
        if !*state
            .is_valid
            .get_or_insert_with(|| self.validate_members(group, &state.members, &first))
        {
            return None;
        }
        if group.is_authored() {
            // No mesh chain reports a size for these entities.
            for &entity in &state.members {
                self.outputs.get_mut(entity).ok()?.0.bypass_change_detection().pixels = pixels;
            }
            return Some(requested);
        }
        // While a level's pipelines compile, the nearest finer one that is ready stands in.
        (1..=requested)
            .rfind(|&level| level == current || self.prepare_level(group, &state.members, level))
    }

    fn validate_members(&self, group: &NodeGroup, members: &[Entity], first: &MemberItem) -> bool {
        let bounds = group.chain.bounds;
        let transform = self.ruler.place(&first.body, bounds.joint).unwrap_or_default();
        let radius = transform_sphere(bounds, transform).1;
        members.iter().all(|&entity| {
            let (Ok(member), Ok((_, basis, _))) =
                (self.members.get(entity), self.outputs.get(entity))
            else {
                return false;
            };
            match basis.control {
                _ if group.is_authored() => member.is_shown_with(first),
                // A forced level is a level of each mesh.
                LodControl::Force(_) | LodControl::Off => false,
                _ => member.is_unchanged(first, radius, &self.edited, &self.joints),
            }
        })
    }

    /// Returns whether each mesh of `level` can be drawn, and requests the pipelines of those that cannot.
    fn prepare_level(&mut self, group: &NodeGroup, members: &[Entity], level: usize) -> bool {
        let mut is_ready = true;
        for (index, &entity) in members.iter().enumerate() {
            let Some(mesh) = group.get_draw(level, index).get_mesh() else { continue };
            let Ok(host) = self.members.get(entity) else { return false };
            let material =
                host.material.and_then(|material| self.materials.as_ref()?.get(material));
            let look = Look { archetype: host.archetype.id(), material: MaterialKey::of(material) };
            if !self.pipelines.are_ready(mesh, look, &self.shapes) {
                self.pipelines.prepare(mesh, look, entity);
                is_ready = false;
            }
        }
        is_ready
    }

    fn assign_draw(&mut self, entity: Entity, level: usize, draw: &LodDraw) {
        let Ok((mut drawn, mut basis, _)) = self.outputs.get_mut(entity) else { return };
        let is_grouped = *draw != LodDraw::Source;
        let was_grouped = std::mem::replace(&mut basis.is_grouped, is_grouped);
        if let Ok(member) = self.members.get(entity) {
            basis.source = member.mesh.id();
        }
        DrawnLevel::set_group_level(&mut drawn, level);
        if is_grouped || was_grouped {
            DrawnLevel::set_draw(&mut drawn, draw);
        }
        if was_grouped && !is_grouped {
            self.open.0.push(entity);
        }
    }

    /// Gives each host a box around the whole group, in its own space. Only a skin moves against that.
    fn update_host_bounds(
        &mut self,
        group: &NodeGroup,
        members: &[Entity],
        level: usize,
        has_switched: bool,
    ) {
        let Ok(first) = self.members.get(members[0]) else { return };
        let (bounds, is_skinned) = (group.chain.bounds, first.body.skin.is_some());
        let (transform, factor) = match is_skinned {
            true => (
                self.ruler.place(&first.body, bounds.joint).unwrap_or_default(),
                SKINNED_RADIUS_FACTOR,
            ),
            false if has_switched => (first.part.scene_from_part, RIGID_RADIUS_FACTOR),
            false => return,
        };
        let (center, radius) = transform_sphere(bounds, transform);
        let hosts = members
            .iter()
            .enumerate()
            .filter(|&(index, _)| group.get_draw(level, index).get_mesh().is_some());
        for (_, &entity) in hosts {
            if let (Ok(host), Ok((.., mut output))) =
                (self.members.get(entity), self.outputs.get_mut(entity))
            {
                let to_host = if is_skinned {
                    host.body.transform.affine()
                } else {
                    host.part.scene_from_part
                }
                .inverse();
                let row_lengths =
                    Vec3A::from_array([0, 1, 2].map(|row| to_host.matrix3.row(row).length()));
                output.level = Aabb {
                    center: to_host.transform_point3a(center),
                    half_extents: row_lengths * radius * factor,
                };
            }
        }
    }
}

/// Returns the centre and the radius of `bounds` under `transform`.
fn transform_sphere(bounds: Bounds, transform: Affine3A) -> (Vec3A, f32) {
    let scale = (0..3).map(|axis| transform.matrix3.col(axis).length()).fold(0.0, f32::max);
    (transform.transform_point3a(bounds.center.into()), bounds.radius * scale)
}
