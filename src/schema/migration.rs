//! Version 1 of the extension, which has a chain on each mesh and authored chains at the root.

use serde::Deserialize;
use serde_json::{Error, Value};

use super::error::ImageError;
use super::group::{Bounds, Draw, FileLayout, GroupLevel, LodGroup};

#[derive(Deserialize)]
struct MeshChain {
    bounds: Bounds,
    levels: Vec<MeshLevel>,
    #[serde(default)]
    draft: bool,
    note: Option<String>,
    proxy: Option<usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct MeshLevel {
    mesh: usize,
    max_pixels: u32,
    /// The source primitive that each primitive of `mesh` replaces.
    primitives: Vec<usize>,
    nmse: Option<f32>,
    patch_error: Option<f32>,
}

#[derive(Deserialize)]
struct AuthoredChain {
    nodes: Vec<usize>,
    bounds: Bounds,
    levels: Vec<AuthoredLevel>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AuthoredLevel {
    nodes: Vec<usize>,
    max_pixels: u32,
}

/// Returns the group for the `json` on `mesh`, unless that has no primitives.
pub fn migrate_mesh_chain(
    json: &Value,
    mesh: usize,
    layout: &FileLayout,
) -> Result<Option<LodGroup>, Error> {
    let MeshChain { bounds, levels, draft, note, proxy } = MeshChain::deserialize(json)?;
    let migrate_level = |level: MeshLevel| GroupLevel {
        max_pixels: level.max_pixels,
        error: level.nmse.zip(level.patch_error).map(|(nmse, patch)| ImageError { nmse, patch }),
        draws: (level.primitives.iter().enumerate())
            .map(|(primitive, &host)| Draw { mesh: level.mesh, primitive, host })
            .collect(),
    };
    let (members, levels) =
        (layout.list_mesh_draws(mesh), levels.into_iter().map(migrate_level).collect());
    let group = LodGroup { members, finest_member_count: None, bounds, levels, draft, note, proxy };
    Ok(Some(group).filter(|group| !group.members.is_empty()))
}

/// Returns the groups for the `json` at the root.
pub fn migrate_authored_chains(json: &Value, layout: &FileLayout) -> Result<Vec<LodGroup>, Error> {
    let list_draws =
        |nodes: &[usize]| nodes.iter().flat_map(|&node| layout.list_node_draws(node)).collect();
    let migrate_chain = |chain: AuthoredChain| {
        let coarser = chain.levels.iter().map(|level| (level.max_pixels, list_draws(&level.nodes)));
        LodGroup::from_authored_levels(chain.bounds, list_draws(&chain.nodes), coarser)
    };
    Ok(Vec::deserialize(&json["handMade"])?.into_iter().map(migrate_chain).collect())
}
