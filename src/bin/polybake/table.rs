//! Reports as text.

use std::path::Path;

use bevy_polybake::bake::{FileReport, GroupReport, LevelReport, MeshReport};
use comfy_table::{CellAlignment, Table, presets};
use indicatif::HumanBytes;
use serde_json::Value;

use crate::console::plain;

/// Returns a number with its noun.
pub fn count(number: usize, noun: &str) -> String {
    let ending = if noun.ends_with("sh") { "es" } else { "s" };
    format!("{number} {noun}{}", if number == 1 { "" } else { ending })
}

pub fn file(source: &Path, report: &FileReport) -> String {
    let state =
        if report.up_to_date { "up to date".into() } else { format!("{:.2} s", report.seconds) };
    let (source, output, bytes) =
        (source.display(), report.output.display(), HumanBytes(report.bytes));
    let heading = plain(format!("{source} -> {output} ({bytes}, {state})"));
    format!("{heading}\n{}", meshes(&report.meshes, &report.groups))
}

pub fn meshes(meshes: &[MeshReport], groups: &[GroupReport]) -> String {
    if meshes.is_empty() {
        return " It has no meshes, so there is nothing to bake.".into();
    }
    let mut table = Table::new();
    table.set_header(["mesh", "up to", "triangles", "share", "NMSE", "patch", "bytes", ""]);
    for mesh in meshes {
        let name = format!("{} {}", mesh.index, plain(&mesh.name));
        let note = plain(mesh.unreduced.as_deref().unwrap_or_default());
        table.add_row([&name, "source", &mesh.triangles.to_string(), "", "", "", "", &note]);
        table.add_rows(
            mesh.levels.iter().map(|level| format_level(level, mesh.triangles, "draft", None)),
        );
        table.add_rows(mesh.cull_pixels.map(format_culling));
        table.add_rows(mesh.proxy.map(|count| [String::new(), "proxy".into(), count.to_string()]));
    }
    for group in groups {
        let name = format!(
            "{} {}",
            count(group.nodes.len(), "node"),
            if group.authored { "authored" } else { "merged" }
        );
        table.add_row([
            &name,
            "source",
            &group.triangles.to_string(),
            "",
            "",
            "",
            "",
            &count(group.draws, "draw"),
        ]);
        let format_row = |level: &LevelReport| {
            format_level(level, group.triangles, "", Some(count(level.draws, "draw")))
        };
        table.add_rows(group.levels.iter().map(format_row));
        table.add_rows(group.cull_pixels.map(format_culling));
    }
    aligned(table, 6)
}

fn format_culling(max_pixels: u32) -> [String; 8] {
    ["", &format!("{max_pixels} px"), "0", "", "", "", "", "not drawn"].map(String::from)
}

/// `unmeasured` stands for an error that is not known, and a `note` for the topology.
fn format_level(
    level: &LevelReport,
    source_triangles: usize,
    unmeasured: &str,
    note: Option<String>,
) -> [String; 8] {
    let topology = if level.strips > 0 { "strips" } else { "lists" };
    [
        String::new(),
        format!("{} px", level.max_pixels),
        level.triangles.to_string(),
        format!("{:.1}%", 100.0 * level.triangles as f32 / source_triangles as f32),
        level.errors.map_or(unmeasured.into(), |error| format!("{:.4}", error.nmse)),
        level.errors.map_or(unmeasured.into(), |error| format!("{:.3}", error.patch)),
        level.bytes.to_string(),
        note.unwrap_or(topology.into()),
    ]
}

/// Lists the files of a split model.
pub fn manifest(path: &Path) -> Option<String> {
    let manifest: Value = serde_json::from_slice(&std::fs::read(path).ok()?).ok()?;
    let mut table = Table::new();
    table.set_header(["file", "up to", "triangles", "bytes"]);
    for level in manifest["levels"].as_array()? {
        table.add_row([
            plain(level["file"].as_str()?),
            level["maxPixels"].as_u64().map_or("source".into(), |pixels| format!("{pixels} px")),
            level["triangles"].to_string(),
            level["bytes"].to_string(),
        ]);
    }
    Some(aligned(table, 3))
}

/// Prints a table without rules, in which so many columns after the first hold `numbers`.
pub fn aligned(mut table: Table, numbers: usize) -> String {
    table.load_style(presets::NOTHING);
    let columns = table.column_iter_mut().skip(1).take(numbers);
    columns.for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table.trim_fmt()
}
