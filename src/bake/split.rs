//! A baked model as one plain file for each level, for engines that do not read the extension.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::lod_table::{ModelLod, ModelLodTable};
use super::{BakeError, MeshReport, MeshSettings};
use crate::format::{
    Document, FormatError, OutputFile, Replacement, Source, parse_json, require_utf8_name,
};
use crate::mesh::LevelPrimitive;
use crate::strip::{self, Effort, Topology};

/// The version of the manifest.
const VERSION: u32 = 1;
/// Tells a level's file from a source of the same name.
const GENERATOR: &str = "Polybake, one level of a split model";
/// Among several meshes some level switches at nearly every size. As each file repeats the textures,
/// it must have at most this share of the triangles of the one before.
const WORTHWHILE_SHARE: f32 = 0.75;

/// Returns the path of the manifest for the source at `path`.
pub fn manifest_path(path: &Path) -> PathBuf {
    path.with_extension("lod.json")
}

fn level_path(manifest: &Path, index: usize) -> PathBuf {
    manifest.with_extension("").with_extension(format!("lod{index}.glb"))
}

/// Returns the files under `folder` that are left from when a model had more than `count` levels.
pub fn spare_levels(folder: &Path, manifest: &Path, count: usize) -> Vec<PathBuf> {
    let is_left = |path: &PathBuf| {
        fs::read(folder.join(path))
            .is_ok_and(|bytes| parse_json(&bytes).is_ok_and(|json| is_level(&json)))
    };
    (count..).map(|index| level_path(manifest, index)).take_while(is_left).collect()
}

/// Returns whether [`files`] has made the glTF file that has this `json`.
pub fn is_level(json: &Value) -> bool {
    json["asset"]["generator"] == GENERATOR
}

/// Returns whether [`files`] has made a manifest with these `bytes`.
pub fn is_manifest(bytes: &[u8]) -> bool {
    parse_json(bytes).is_ok_and(|json| json["levels"][0]["blake3"].is_string())
}

/// Returns a file for each level of `baked`, the source first, and then the `manifest` that lists them.
pub fn files(
    baked: &Source,
    settings: &[MeshSettings],
    manifest: &Path,
    warnings: &mut Vec<String>,
) -> Result<Vec<OutputFile>, BakeError> {
    require_utf8_name(manifest)
        .map_err(|cause| BakeError::Write { path: manifest.into(), cause })?;
    let ModelLodTable { sphere, mut rows } = ModelLodTable::new(baked);
    if baked.model.instances.iter().filter(|instance| instance.shown).count() > 1 {
        rows.dedup_by(|next, before| {
            next.triangle_count as f32 > before.triangle_count as f32 * WORTHWHILE_SHARE
        });
    }
    let mut plain = baked.document.clone();
    plain.remove_groups()?;
    plain.set_generator(GENERATOR);
    // Each file draws one level of a chain whose switch sizes are known.
    let measured: BTreeSet<usize> = baked
        .list_node_groups()
        .filter(|group| group.is_authored())
        .flat_map(|group| group.members[0].node)
        .collect();
    let mut has_measured = vec![false; baked.model.nodes.len()];
    for (rank, node) in baked.model.nodes.iter().enumerate().rev() {
        has_measured[rank] |= measured.contains(&node.index);
        node.parent.inspect(|&parent| has_measured[parent] |= has_measured[rank]);
    }
    let roots =
        baked.model.msft_lod_chains.iter().map(|chain| chain[0]).filter(|&root| has_measured[root]);
    plain.attach_msft_levels(&roots.map(|root| baked.model.nodes[root].index).collect());
    warnings.extend(plain.attachments().map(|path| {
        format!("an extension names {}, which split files go without", path.display())
    }));

    let (mut files, mut levels) = (Vec::new(), Vec::new());
    for (index, row) in rows.iter().enumerate() {
        let mut document = level(plain.clone(), baked, settings, row, warnings)?;
        if index == 0 {
            add_proxies(&mut document, baked);
        }
        let path = level_path(manifest, index);
        let bytes =
            document.into_glb().map_err(|cause| BakeError::Write { path: path.clone(), cause })?;
        levels.push(json!({
            "file": path.file_name().unwrap_or_default().to_string_lossy(),
            "maxPixels": row.max_pixels,
            "triangles": row.triangle_count,
            "bytes": bytes.len(),
            "blake3": blake3::hash(&bytes).to_hex().as_str(),
        }));
        files.push(OutputFile { path, bytes });
    }
    let json = json!({
        "version": VERSION,
        "draft": baked.groups.iter().any(|group| group.draft),
        "bounds": { "center": sphere.center, "radius": sphere.radius },
        "levels": levels,
    });
    files.push(OutputFile { path: manifest.into(), bytes: format!("{json:#}\n").into() });
    Ok(files)
}

/// Makes `reports` tell of each level with strips as [`files`] stores it, which is mostly as lists.
pub fn restate(reports: &mut [MeshReport], baked: &Source, settings: &[MeshSettings]) {
    for &mut MeshReport { index: mesh, ref mut levels, .. } in reports {
        let Some(group) = baked.get_mesh_group(mesh) else { continue };
        for (report, level) in
            levels.iter_mut().zip(&group.levels).filter(|(report, _)| report.strips > 0)
        {
            let draws = level.draws.iter().map(|draw| Some((draw.mesh, draw.primitive))).collect();
            let mut document = Document::new();
            let store = |primitive: &LevelPrimitive| {
                let mut json = json!({});
                document.fill_primitive(
                    &mut json,
                    primitive.geometry.attributes(),
                    primitive.indices(),
                );
                json
            };
            let primitives = arrange_primitives(baked, &draws, settings[mesh].topology);
            let stored: Vec<_> = primitives.iter().map(store).collect();
            let holder = document.push("meshes", json!({ "primitives": stored }));
            report.bytes = document
                .measure_primitives((0..stored.len()).map(|index| (holder, index)))
                .byte_count;
            report.strips = primitives.iter().filter(|primitive| primitive.strip.is_some()).count();
        }
    }
}

/// Turns `document`, which is `baked` without its levels, into what `row` draws.
fn level(
    mut document: Document,
    baked: &Source,
    settings: &[MeshSettings],
    row: &ModelLod,
    warnings: &mut Vec<String>,
) -> Result<Document, FormatError> {
    // For each mesh of the source: what is drawn instead, and by which nodes.
    let mut uses: BTreeMap<usize, BTreeMap<&Option<Replacement>, Vec<usize>>> = BTreeMap::new();
    let mesh_count = document.json()["meshes"].as_array().map_or(0, Vec::len);
    for (instance, replacement) in baked.model.instances.iter().zip(&row.replacements) {
        let node = baked.model.nodes[instance.node].index;
        if instance.mesh < mesh_count {
            uses.entry(instance.mesh).or_default().entry(replacement).or_default().push(node);
        }
    }
    let mut meshes = vec![None; mesh_count];
    for (mesh, mut choices) in uses {
        let arrange = |replacement: &Option<Replacement>| {
            replacement
                .as_ref()
                .map(|draws| arrange_primitives(baked, draws, settings[mesh].topology))
        };
        meshes[mesh] = choices.pop_first().and_then(|(replacement, _)| arrange(replacement));
        // Copies of different sizes take different levels.
        for (replacement, nodes) in choices {
            document.fork_mesh(mesh, &nodes);
            meshes.push(arrange(replacement));
        }
    }
    if meshes.iter().any(Option::is_some) {
        document.replace_meshes(&meshes)?;
    }
    let new = document.warnings().iter().filter(|warning| !warnings.contains(warning));
    warnings.extend(new.cloned().collect::<Vec<_>>());
    Ok(document)
}

/// Returns one primitive for each of `draws`, or none at all if nothing is drawn.
fn arrange_primitives(
    baked: &Source,
    draws: &Replacement,
    topology: Topology,
) -> Vec<LevelPrimitive> {
    // Not every importer reads strips.
    let topology = if topology == Topology::Auto { Topology::Lists } else { topology };
    let arrange = |(mesh, primitive): (usize, usize)| {
        let geometry = &baked.model.meshes[mesh].primitives[primitive].geometry;
        strip::arrange(&[geometry], topology, Effort::Normal).remove(0)
    };
    let is_drawn = draws.iter().any(Option::is_some);
    draws.iter().filter(|_| is_drawn).map(|draw| draw.map(arrange).unwrap_or_default()).collect()
}

/// Appends each hull for collision, named after its mesh in `baked`.
fn add_proxies(document: &mut Document, baked: &Source) {
    for holder in baked.groups.iter().filter_map(|group| group.proxy) {
        for proxy in baked.model.meshes[holder].geometries() {
            document.push_proxy(&baked.model.mesh_names[holder], proxy);
        }
    }
}
