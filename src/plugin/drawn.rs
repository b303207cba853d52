//! What an entity remembers of its level. It is several components, so that the passes over all
//! entities, which are bound by memory, each read little. A clone of the entity starts without it.

use std::ops::RangeInclusive;

use bevy::ecs::lifecycle::HookContext;
use bevy::ecs::world::DeferredWorld;
use bevy::prelude::*;

use super::LodControl;
use super::asset::{LodChain, LodDraw};
use super::warm::MaterialKey;
use crate::schema::Bounds;

/// Marks an entity that draws one primitive of a mesh with levels. The glTF loader adds it.
#[derive(Component, Reflect, Clone, Debug, Default)]
#[reflect(Component, Default)]
#[require(DrawnLevel)]
#[component(on_remove = draw_source)]
pub struct Lod {
    /// The levels.
    pub chain: Handle<LodChain>,
    /// Which primitive of the mesh the entity draws.
    pub primitive: usize,
}

fn draw_source(mut world: DeferredWorld, context: HookContext) {
    if world.get::<Basis>(context.entity).is_none_or(|basis| !basis.is_grouped)
        && let Some(mut drawn) = world.get_mut::<DrawnLevel>(context.entity)
        && std::mem::take(&mut *drawn).draw != LodDraw::Source
        && let Some(mut mesh) = world.get_mut::<Mesh3d>(context.entity)
    {
        mesh.set_changed();
    }
}

/// The level that an entity draws. It counts as changed when that does.
#[derive(Component, Reflect, Clone, Debug, Default)]
#[reflect(Component, Default)]
#[require(Verdict, Basis, CullingOverride)]
#[component(clone_behavior = Ignore)]
pub struct DrawnLevel {
    level: u32,
    group_level: u32,
    pub(super) pixels: f32,
    /// What the renderer sees.
    #[reflect(ignore)]
    pub(super) draw: LodDraw,
}

/// The level stays while the size of a sphere is within a range, unless its [`Basis`] changes.
#[derive(Component, Reflect, Clone, Copy, Debug)]
#[reflect(Component, Default)]
#[component(clone_behavior = Ignore)]
pub(super) struct Verdict {
    /// Its centre and its radius, which is 0 for an entity that has no levels.
    pub sphere: [f32; 4],
    pub sizes: [f32; 2],
}

/// What a level was chosen for.
#[derive(Component, Reflect, Clone, Debug, Default)]
#[reflect(Component, Default)]
#[component(clone_behavior = Ignore)]
pub(super) struct Basis {
    pub control: LodControl,
    #[reflect(ignore)]
    pub source: AssetId<Mesh>,
    #[reflect(ignore)]
    pub material: MaterialKey,
    /// Whether a node group decides what it draws.
    #[reflect(ignore)]
    pub is_grouped: bool,
}

/// How an entity is culled differently from its source.
#[derive(Component, Reflect, Clone, Copy, Debug, Default)]
#[reflect(Component, Default)]
#[component(clone_behavior = Ignore)]
pub(super) struct CullingOverride {
    #[reflect(ignore)]
    pub is_hidden: bool,
    /// Whether it was hidden when Bevy last culled.
    #[reflect(ignore)]
    pub was_hidden: bool,
    /// The game's [`InheritedVisibility`] at that time.
    #[reflect(ignore)]
    pub is_visible_in_hierarchy: bool,
    /// Whether it draws a merged level.
    #[reflect(ignore)]
    pub is_host: bool,
}

impl DrawnLevel {
    /// Returns 0 for the source, 1 for the first of [`LodChain::levels`](super::LodChain::levels), and so on.
    /// Where its own chain selects the source, it is [`Self::group_level`].
    pub fn level(&self) -> usize {
        if self.level > 0 { self.level as usize } else { self.group_level() }
    }

    /// Returns the level of the merged or authored group that it is a member of, or 0.
    pub fn group_level(&self) -> usize {
        self.group_level as usize
    }

    /// Returns the diameter of its mesh's bounding sphere in the largest picture of it, if it has levels.
    pub fn pixels(&self) -> f32 {
        self.pixels
    }

    /// Returns the mesh drawn in the place of the source.
    pub fn mesh(&self) -> Option<&Handle<Mesh>> {
        self.draw.get_mesh()
    }

    /// Returns whether its level draws nothing for it.
    pub fn is_hidden(&self) -> bool {
        self.draw == LodDraw::Hidden
    }

    /// Returns the level of its own chain.
    pub(super) fn get_chain_level(&self) -> usize {
        self.level as usize
    }

    pub(super) fn set_chain_level(this: &mut Mut<Self>, level: usize, pixels: f32) {
        this.bypass_change_detection().pixels = pixels;
        this.reborrow().map_unchanged(|drawn| &mut drawn.level).set_if_neq(level as u32);
    }

    pub(super) fn set_group_level(this: &mut Mut<Self>, level: usize) {
        this.reborrow().map_unchanged(|drawn| &mut drawn.group_level).set_if_neq(level as u32);
    }

    pub(super) fn set_draw(this: &mut Mut<Self>, draw: &LodDraw) {
        if this.draw != *draw {
            this.draw = draw.clone();
        }
    }
}

impl CullingOverride {
    /// Returns whether it hides an entity that the game shows.
    pub fn is_masking(&self) -> bool {
        self.was_hidden && self.is_visible_in_hierarchy
    }
}

impl Verdict {
    /// Holds at no size.
    pub const OPEN: Self = Self { sphere: [0.0; 4], sizes: [1.0, 0.0] };
    pub const NO_LEVELS: Self = Self { sizes: [0.0, f32::INFINITY], ..Self::OPEN };

    pub fn new(bounds: Bounds, sizes: RangeInclusive<f32>) -> Self {
        let sphere = Vec3::from(bounds.center).extend(bounds.radius).into();
        Self { sphere, sizes: sizes.into_inner().into() }
    }
}

impl Default for Verdict {
    fn default() -> Self {
        Self::OPEN
    }
}
