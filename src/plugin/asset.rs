//! Levels as an asset.

use std::ops::RangeInclusive;
use std::sync::Arc;

use bevy::mesh::VertexAttributeValues;
use bevy::prelude::*;

use super::compression::decode_attribute;
use crate::schema::{Bounds, HYSTERESIS, SourceDraw, level_for};

/// The levels of one mesh. It is empty until its bake is done.
///
/// Those of a glTF file are labelled `Mesh0/Lod` and so on. The one labelled `Lod` has no levels of
/// its own, and holds those of the nodes that switch together.
#[derive(Asset, TypePath, Clone, Debug, Default)]
pub struct LodChain {
    /// The sphere whose diameter on screen picks the level.
    pub bounds: Bounds,
    /// A closed triangle list around all primitives, in their own space, for a physics crate to
    /// collide with. It is there if the bake's `proxy` setting asked for it.
    pub proxy: Option<Handle<Mesh>>,
    /// Finest first.
    pub levels: Vec<LodLevel>,
    /// Whether the levels were only predicted: after a save, until the checked ones arrive.
    pub draft: bool,
    pub(super) node_groups: Arc<[NodeGroup]>,
    /// The mesh of each primitive of the source.
    pub(super) sources: Vec<AssetId<Mesh>>,
    /// The joints that move any of its vertices.
    pub(super) joints: Vec<u16>,
    /// Whether it has come from the loader, with its sources, since the last frame.
    pub(super) just_loaded: bool,
    /// Whether it is emptied and baked again when its source is edited, and so is never stale.
    pub(super) follows_edits: bool,
    /// What to bake for it, unless it came with its levels.
    #[cfg(feature = "baker")]
    pub(super) order: Option<Arc<super::runtime_bake::Order>>,
}

/// One level of a [`LodChain`].
#[derive(Clone, Debug)]
pub struct LodLevel {
    /// The largest size on screen that it is drawn at, in physical pixels.
    pub max_pixels: u32,
    /// One for each primitive of the source.
    pub draws: Vec<LodDraw>,
}

/// What a level draws for one primitive.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum LodDraw {
    /// The primitive itself.
    #[default]
    Source,
    /// Another mesh.
    Mesh(Handle<Mesh>),
    /// Nothing: it is too small, occluded, or part of another primitive's mesh.
    Hidden,
}

/// The primitives of certain nodes, which switch level together.
#[derive(Clone, Debug)]
pub(super) struct NodeGroup {
    pub members: Vec<SourceDraw>,
    /// See [`LodGroup::finest_member_count`](crate::schema::LodGroup::finest_member_count).
    pub finest_member_count: Option<usize>,
    /// Its levels have a draw for each member.
    pub chain: LodChain,
}

impl LodDraw {
    /// Returns the mesh that is drawn instead of the source.
    pub fn get_mesh(&self) -> Option<&Handle<Mesh>> {
        if let Self::Mesh(mesh) = self { Some(mesh) } else { None }
    }
}

impl NodeGroup {
    pub fn is_authored(&self) -> bool {
        self.finest_member_count.is_some()
    }

    /// Returns what the member at `index` draws in `level`.
    pub fn get_draw(&self, level: usize, index: usize) -> &LodDraw {
        match self.finest_member_count {
            Some(count) if level == 0 && index >= count => &LodDraw::Hidden,
            _ => self.chain.get_draw(level, index),
        }
    }
}

impl LodChain {
    /// Returns what `level` draws for `primitive`. Level 0 is the source.
    pub fn get_draw(&self, level: usize, primitive: usize) -> &LodDraw {
        let level = level.checked_sub(1).and_then(|index| self.levels.get(index));
        level.and_then(|level| level.draws.get(primitive)).unwrap_or(&LodDraw::Source)
    }

    /// Returns the number of levels before any that draws nothing.
    pub(super) fn count_drawn_levels(&self) -> usize {
        let is_drawn = |level: &&LodLevel| level.draws.iter().any(|draw| *draw != LodDraw::Hidden);
        self.levels.iter().take_while(is_drawn).count()
    }

    /// Returns the level to draw at a size of `pixels` after drawing `current`. Level 0 is the source.
    pub(super) fn level_for(&self, pixels: f32, current: usize) -> usize {
        level_for(self.levels.iter().map(|level| level.max_pixels), pixels, current)
    }

    /// Returns the sizes at which `level`, once drawn, stays.
    pub(super) fn sizes_of(&self, level: usize) -> RangeInclusive<f32> {
        let limit = |index: usize| Some(self.levels.get(index)?.max_pixels as f32);
        let least = limit(level).map_or(0.0, |next| (next * HYSTERESIS).next_up());
        least..=level.checked_sub(1).and_then(limit).unwrap_or(f32::INFINITY)
    }
}

/// Returns the joints that have weight in any of `meshes`.
pub(super) fn weighted_joints<'a>(meshes: impl IntoIterator<Item = &'a Mesh>) -> Vec<u16> {
    let mut used = Vec::new();
    for mesh in meshes {
        if let Ok(VertexAttributeValues::Uint16x4(joints)) =
            mesh.try_attribute(Mesh::ATTRIBUTE_JOINT_INDEX)
            && let Some(weights) = decode_attribute(mesh, &Mesh::ATTRIBUTE_JOINT_WEIGHT)
        {
            let weights = weights.iter().flat_map(Vec4::to_array);
            for (&joint, weight) in joints.as_flattened().iter().zip(weights) {
                used.resize(used.len().max(usize::from(joint) + 1), false);
                used[usize::from(joint)] |= weight > 0.0;
            }
        }
    }
    (0..=u16::MAX).zip(used).filter_map(|(joint, is_used)| is_used.then_some(joint)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_level_comes_late_and_goes_at_its_limit() {
        let levels = [256, 64].map(|max_pixels| LodLevel { max_pixels, draws: Vec::new() }).into();
        let chain = LodChain { levels, ..default() };
        let mut level = 0;
        let levels = [300.0, 250.0, 230.0, 255.0, 257.0, 10.0, 63.0, 65.0].map(|pixels| {
            let next = chain.level_for(pixels, level);
            assert_eq!(chain.sizes_of(level).contains(&pixels), next == level);
            level = next;
            level
        });
        assert_eq!(levels, [0, 0, 1, 1, 0, 2, 2, 1]);
    }
}
