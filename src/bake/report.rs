//! What a bake made, for tables and for `--json`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::format::Source;
use crate::schema::{GroupLevel, ImageError, LodGroup};

/// One baked file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileReport {
    /// Where it was written.
    pub output: PathBuf,
    /// The size of the output with its buffer and textures.
    pub bytes: u64,
    /// The time taken.
    pub seconds: f32,
    /// Whether the output was already as it should be, so that the model was not even parsed.
    pub up_to_date: bool,
    /// Each mesh of the source.
    pub meshes: Vec<MeshReport>,
    /// The merged and the authored groups.
    pub groups: Vec<GroupReport>,
    /// Faults that did not stop the bake.
    pub warnings: Vec<String>,
}

/// One mesh and its levels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MeshReport {
    /// Its index in the file.
    pub index: usize,
    /// Its name, or an empty string.
    pub name: String,
    /// The source's triangles.
    pub triangles: usize,
    /// Finest first.
    pub levels: Vec<LevelReport>,
    /// The screen size up to which it is not drawn at all.
    pub cull_pixels: Option<u32>,
    /// The triangles of its hull for collision.
    pub proxy: Option<usize>,
    /// Why it has no levels.
    pub unreduced: Option<String>,
    /// Whether the level search ran for it this time.
    pub searched: bool,
}

/// Nodes that switch level together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GroupReport {
    /// The indices of the nodes.
    pub nodes: Vec<usize>,
    /// Whether the levels are nodes that an artist has made.
    pub authored: bool,
    /// The source's triangles.
    pub triangles: usize,
    /// The source's draws.
    pub draws: usize,
    /// Finest first.
    pub levels: Vec<LevelReport>,
    /// The screen size up to which it is not drawn at all.
    pub cull_pixels: Option<u32>,
}

/// One level.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LevelReport {
    /// The largest size that it may be drawn at.
    pub max_pixels: u32,
    /// Its triangles.
    pub triangles: usize,
    /// Its primitives.
    pub draws: usize,
    /// What the meter read at that size, unless it is a draft or authored.
    pub errors: Option<ImageError>,
    /// The size of its vertices and indices.
    pub bytes: usize,
    /// How many of its primitives are strips.
    pub strips: usize,
}

impl MeshReport {
    /// Describes the meshes of a file, baked or not. The meshes that hold levels are not listed apart.
    pub fn of_file(source: &Source) -> Vec<Self> {
        let added: BTreeSet<usize> =
            source.groups.iter().flat_map(LodGroup::list_added_meshes).collect();
        let create_report = |index: usize| {
            let group = source.get_mesh_group(index);
            Self {
                index,
                name: source.model.mesh_names[index].clone(),
                triangles: source.model.meshes[index].triangle_count(),
                levels: group.map_or(Vec::new(), |group| LevelReport::list(source, group)),
                cull_pixels: group.and_then(LodGroup::get_cull_pixels),
                proxy: group
                    .and_then(|group| group.proxy)
                    .map(|mesh| source.model.meshes[mesh].triangle_count()),
                unreduced: group.map_or(Some("not baked".into()), |group| group.note.clone()),
                searched: false,
            }
        };
        (0..source.model.meshes.len())
            .filter(|index| !added.contains(index))
            .map(create_report)
            .collect()
    }
}

impl GroupReport {
    /// Describes the node groups of a file.
    pub fn of_file(source: &Source) -> Vec<Self> {
        let create_report = |group: &LodGroup| {
            let finest: Vec<_> = group.assign_draws(None).into_iter().flatten().collect();
            let mut nodes: Vec<usize> =
                group.members.iter().filter_map(|member| member.node).collect();
            nodes.dedup();
            let primitives = finest
                .iter()
                .map(|draw| &source.model.meshes[draw.mesh].primitives[draw.primitive]);
            Self {
                nodes,
                authored: group.is_authored(),
                triangles: primitives.map(|primitive| primitive.geometry.triangles().len()).sum(),
                draws: finest.len(),
                levels: LevelReport::list(source, group),
                cull_pixels: group.get_cull_pixels(),
            }
        };
        source.list_node_groups().map(create_report).collect()
    }
}

impl LevelReport {
    fn list(source: &Source, group: &LodGroup) -> Vec<Self> {
        group.list_drawn_levels().map(|level| Self::new(source, level)).collect()
    }

    fn new(source: &Source, level: &GroupLevel) -> Self {
        let stored = source
            .document
            .measure_primitives(level.draws.iter().map(|draw| (draw.mesh, draw.primitive)));
        Self {
            max_pixels: level.max_pixels,
            triangles: source.collect_level(level).triangle_count(),
            draws: level.draws.len(),
            errors: level.error,
            bytes: stored.byte_count,
            strips: stored.strip_count,
        }
    }
}
