//! The unit of switching: source draws, and the levels that replace all of them together.

use serde::{Deserialize, Serialize};

use super::error::ImageError;
use super::selection::level_at;

/// Source draws that switch level together.
///
/// A *mesh group* has the primitives of one mesh, and applies to each node that draws the mesh.
/// A *node group* has those of certain nodes, and takes precedence over their mesh groups.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LodGroup {
    /// Never empty.
    pub members: Vec<SourceDraw>,
    /// For an authored chain, how many of the first members form its finest level. The others are
    /// drawn only where a level lists them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finest_member_count: Option<usize>,
    /// The sphere whose diameter on screen selects the level, in the space of the first member.
    pub bounds: Bounds,
    /// Finest first. Empty if a mesh was baked and gained none.
    pub levels: Vec<GroupLevel>,
    /// Whether the levels were only predicted, and never rendered.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub draft: bool,
    /// Why there are no levels, in words for a person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The index of the mesh that holds a small closed hull for collision, as one triangle list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proxy: Option<usize>,
}

/// A primitive of the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SourceDraw {
    /// The index of the node that draws it, in a node group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<usize>,
    /// The index of its mesh.
    pub mesh: usize,
    /// Its index in that mesh.
    pub primitive: usize,
}

/// What a [`LodGroup`] draws up to some screen size.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GroupLevel {
    /// The largest screen size that it may be drawn at.
    pub max_pixels: u32,
    /// What was measured at `max_pixels` or above. A draft has none, nor has an authored level.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<ImageError>,
    /// At most one for each member. A level without any is too small to see.
    pub draws: Vec<Draw>,
}

/// A primitive of a level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Draw {
    /// The index of the mesh that holds it.
    pub mesh: usize,
    /// Its index in that mesh.
    pub primitive: usize,
    /// The index of the member whose transform, skin, morph weights and material it is drawn with.
    pub host: usize,
}

/// A bounding sphere in a mesh's own space.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bounds {
    /// The centre.
    pub center: [f32; 3],
    /// The radius.
    pub radius: f32,
    /// For a skinned mesh, the joint whose skinning matrix takes the sphere into the world.
    #[serde(default)]
    pub joint: usize,
}

/// What the indices of a [`LodGroup`] refer to.
#[derive(Clone, Debug, Default)]
pub struct FileLayout {
    /// The number of primitives in each mesh.
    pub primitive_counts: Vec<usize>,
    /// The mesh of each node, if it has one.
    pub node_meshes: Vec<Option<usize>>,
}

impl FileLayout {
    /// Returns the members of the group of `mesh`.
    pub fn list_mesh_draws(&self, mesh: usize) -> Vec<SourceDraw> {
        let count = self.primitive_counts.get(mesh).copied().unwrap_or(0);
        (0..count).map(|primitive| SourceDraw { node: None, mesh, primitive }).collect()
    }

    /// Returns the primitives that `node` draws.
    pub fn list_node_draws(&self, node: usize) -> Vec<SourceDraw> {
        let mesh = self.node_meshes.get(node).copied().flatten();
        let draws = mesh.into_iter().flat_map(|mesh| self.list_mesh_draws(mesh));
        draws.map(|draw| SourceDraw { node: Some(node), ..draw }).collect()
    }
}

impl Draw {
    /// Returns whether it is the unchanged primitive of `member`.
    pub fn is_source_of(&self, member: &SourceDraw) -> bool {
        (self.mesh, self.primitive) == (member.mesh, member.primitive)
    }
}

impl LodGroup {
    /// Returns the group of an authored chain, from its finest level and the size of each other.
    pub fn from_authored_levels(
        bounds: Bounds,
        finest: Vec<SourceDraw>,
        coarser: impl IntoIterator<Item = (u32, Vec<SourceDraw>)>,
    ) -> Self {
        let (finest_member_count, mut members) = (Some(finest.len()), finest);
        let create_level = |(max_pixels, sources): (u32, Vec<SourceDraw>)| {
            let draws = (sources.iter().zip(members.len()..))
                .map(|(&SourceDraw { mesh, primitive, .. }, host)| Draw { mesh, primitive, host })
                .collect();
            members.extend(sources);
            GroupLevel { max_pixels, error: None, draws }
        };
        let levels = coarser.into_iter().map(create_level).collect();
        Self { members, finest_member_count, bounds, levels, ..Self::default() }
    }

    /// Returns the mesh of a mesh group, or `None` for a node group.
    pub fn get_mesh(&self) -> Option<usize> {
        self.members.first().filter(|first| first.node.is_none()).map(|first| first.mesh)
    }

    /// Returns whether its levels are nodes that an artist has made.
    pub fn is_authored(&self) -> bool {
        self.finest_member_count.is_some()
    }

    /// Returns the coarsest level that may be drawn at a screen size of `pixels`.
    pub fn level_at(&self, pixels: f32) -> Option<&GroupLevel> {
        self.levels.get(level_at(self.levels.iter().map(|level| level.max_pixels), pixels)?)
    }

    /// Returns the levels before any that draws nothing.
    pub fn list_drawn_levels(&self) -> impl Iterator<Item = &GroupLevel> {
        self.levels.iter().take_while(|level| !level.draws.is_empty())
    }

    /// Returns the screen size up to which nothing is drawn, if there is one.
    pub fn get_cull_pixels(&self) -> Option<u32> {
        self.levels.iter().find(|level| level.draws.is_empty()).map(|level| level.max_pixels)
    }

    /// Returns what each member draws in `level`, or in the source.
    pub fn assign_draws(&self, level: Option<&GroupLevel>) -> Vec<Option<Draw>> {
        let mut draws = vec![None; self.members.len()];
        match level {
            Some(level) => level.draws.iter().for_each(|draw| draws[draw.host] = Some(*draw)),
            None => {
                let finest =
                    self.members.iter().take(self.finest_member_count.unwrap_or(usize::MAX));
                for (host, &SourceDraw { mesh, primitive, .. }) in finest.enumerate() {
                    draws[host] = Some(Draw { mesh, primitive, host });
                }
            }
        }
        draws
    }

    /// Returns the meshes that the bake added, with repeats: those of the levels, and any proxy.
    pub fn list_added_meshes(&self) -> impl Iterator<Item = usize> {
        let draws = self.levels.iter().flat_map(|level| &level.draws);
        let added = draws.filter(|draw| !draw.is_source_of(&self.members[draw.host]));
        added.map(|draw| draw.mesh).chain(self.proxy)
    }

    /// Returns a message unless every index is in range, and the members are whole meshes or nodes.
    pub(super) fn validate(&self, layout: &FileLayout) -> Result<(), String> {
        if self.members.is_empty() {
            return Err("it has no members".into());
        }
        let is_mesh_group = self.get_mesh().is_some();
        for sources in self.members.chunk_by(|a, b| a.node == b.node) {
            let expected = match sources[0].node {
                Some(node) => layout.list_node_draws(node),
                None => layout.list_mesh_draws(sources[0].mesh),
            };
            if sources != expected || sources[0].node.is_none() != is_mesh_group {
                return Err(format!(
                    "its members from mesh {} do not match the file",
                    sources[0].mesh
                ));
            }
        }
        let draws = || self.levels.iter().flat_map(|level| &level.draws);
        if let Some(Draw { host, .. }) = draws().find(|draw| draw.host >= self.members.len()) {
            return Err(format!("it has no member {host}"));
        }
        let primitives = draws().map(|draw| (draw.mesh, draw.primitive));
        let is_missing = |&(mesh, primitive): &(usize, usize)| {
            layout.primitive_counts.get(mesh).is_none_or(|&count| primitive >= count)
        };
        match primitives.chain(self.proxy.map(|mesh| (mesh, 0))).find(is_missing) {
            Some((mesh, primitive)) => Err(format!(
                "it refers to primitive {primitive} of mesh {mesh}, which does not exist"
            )),
            None => Ok(()),
        }
    }
}
