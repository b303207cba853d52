//! How a game steers the choice of levels.

use bevy::ecs::system::SystemParam;
use bevy::prelude::*;

use super::drawn::{Basis, Verdict};
use super::groups::{ChangedModels, ModelPart};
use super::{DrawnLevel, LodChain};

/// How levels are chosen, for the whole app.
#[derive(Resource, Reflect, Clone, Debug, PartialEq)]
#[reflect(Resource, Default)]
pub struct LodSettings {
    /// Whether levels are drawn at all. Default `true`.
    pub enabled: bool,
    /// Multiplies every size on screen. Default 1; under 1, coarser levels come sooner than was checked.
    pub bias: f32,
    /// Whether entities without a [`StandardMaterial`] draw levels. Default `false`, since a custom
    /// material may move vertices, or have no pipeline for strips.
    pub custom_materials: bool,
}

/// Overrides the choice of level for an entity and its descendants. The nearest one counts.
#[derive(Component, Reflect, Clone, Copy, Debug, Default, PartialEq, Eq)]
#[reflect(Component, Default)]
pub enum LodControl {
    /// By size on screen, as without this component.
    #[default]
    Auto,
    /// By size on screen, whatever the material.
    AnyMaterial,
    /// Always this level, or the coarsest that draws anything. Level 0 is the source.
    Force(usize),
    /// As without the plugin: the source, and every level of an authored chain.
    Off,
}

impl Default for LodSettings {
    fn default() -> Self {
        Self { enabled: true, bias: 1.0, custom_materials: false }
    }
}

impl LodSettings {
    /// Returns the level for an entity that is `pixels` across, and has drawn level `current`.
    pub(super) fn level(
        &self,
        chain: &LodChain,
        control: LodControl,
        current: usize,
        pixels: f32,
    ) -> usize {
        match control {
            LodControl::Force(level) => level.min(chain.count_drawn_levels()),
            _ => chain.level_for(pixels * self.bias, current),
        }
    }

    pub(super) fn applies(&self, chain: &LodChain, control: LodControl) -> bool {
        self.enabled && control != LodControl::Off && !chain.levels.is_empty()
    }
}

/// The entities under which the nearest control may have changed.
#[derive(SystemParam)]
pub(super) struct Upheavals<'w, 's> {
    controlled: Query<'w, 's, Entity, Changed<LodControl>>,
    moved: Query<'w, 's, (Entity, &'static ChildOf), Changed<ChildOf>>,
    new: Query<'w, 's, Entity, Added<DrawnLevel>>,
    removed: RemovedComponents<'w, 's, LodControl>,
    orphaned: RemovedComponents<'w, 's, ChildOf>,
}

/// Copies the nearest [`LodControl`] to each entity for which that may have changed.
pub(super) fn inherit_controls(
    mut heirs: Query<(&mut Basis, &mut Verdict, Option<&ModelPart>)>,
    mut changed_models: ResMut<ChangedModels>,
    mut upheavals: Upheavals,
    controls: Query<&LodControl>,
    parents: Query<&ChildOf>,
    children: Query<&Children>,
) {
    let mut roots: Vec<Entity> = upheavals.removed.read().collect();
    if !controls.is_empty() || !roots.is_empty() {
        let Upheavals { controlled, moved, new, orphaned, .. } = &mut upheavals;
        let topmost = moved.iter().filter(|(_, child)| !moved.contains(child.parent()));
        roots.extend(topmost.map(|own| own.0).chain(&*controlled).chain(orphaned.read()));
        roots.extend(&*new);
    }
    upheavals.orphaned.clear();
    for root in roots {
        for entity in [root].into_iter().chain(children.iter_descendants(root)) {
            if let Ok((mut basis, mut verdict, part)) = heirs.get_mut(entity) {
                let mut line = [entity].into_iter().chain(parents.iter_ancestors(entity));
                let control = line.find_map(|own| controls.get(own).ok().copied());
                (basis.control, *verdict) = (control.unwrap_or_default(), Verdict::OPEN);
                changed_models.0.extend(part.map(|part| part.model));
            }
        }
    }
}
