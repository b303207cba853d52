//! What a bake delivers to a chain, before its meshes are assets.

use bevy::prelude::*;

use crate::plugin::asset::{LodChain, LodDraw, LodLevel, NodeGroup};
use crate::schema::{Bounds, SourceDraw};

/// The content of a [`LodChain`].
#[derive(Default)]
pub struct BakeOutput {
    pub bounds: Bounds,
    /// Each with its screen size.
    pub levels: Vec<(u32, Vec<OutputDraw>)>,
    pub proxy: Option<Mesh>,
    pub draft: bool,
    pub node_groups: Vec<OutputGroup>,
}

/// The content of a [`LodDraw`].
#[derive(Clone)]
pub enum OutputDraw {
    Source,
    Mesh(Box<Mesh>),
    Hidden,
}

/// The content of a [`NodeGroup`].
pub struct OutputGroup {
    pub members: Vec<SourceDraw>,
    pub finest_member_count: Option<usize>,
    pub joints: Vec<u16>,
    pub output: BakeOutput,
}

impl BakeOutput {
    /// Replaces the content of `chain`, and adds the meshes to `meshes`.
    pub fn fill_chain(self, chain: &mut LodChain, meshes: &mut Assets<Mesh>) {
        (chain.bounds, chain.draft) = (self.bounds, self.draft);
        chain.proxy = self.proxy.map(|proxy| meshes.add(proxy));
        let mut add_draw = |draw| match draw {
            OutputDraw::Source => LodDraw::Source,
            OutputDraw::Mesh(mesh) => LodDraw::Mesh(meshes.add(*mesh)),
            OutputDraw::Hidden => LodDraw::Hidden,
        };
        let add_level = |(max_pixels, draws): (u32, Vec<OutputDraw>)| LodLevel {
            max_pixels,
            draws: draws.into_iter().map(&mut add_draw).collect(),
        };
        chain.levels = self.levels.into_iter().map(add_level).collect();
        let add_group = |OutputGroup { members, finest_member_count, joints, output }| {
            let mut chain = LodChain { joints, ..default() };
            output.fill_chain(&mut chain, meshes);
            NodeGroup { members, finest_member_count, chain }
        };
        chain.node_groups = self.node_groups.into_iter().map(add_group).collect();
    }
}
