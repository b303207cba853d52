//! The table with a row for each model, which the page's script sorts.

use bevy_polybake::bake::{MeshPreview, MeshReport};
use bevy_polybake::mesh::ImageError;
use indicatif::HumanBytes;
use maud::{Html, html};

use super::{Baked, number};

type Column = (&'static str, fn(&Baked) -> usize);

/// The columns that add up.
const COUNTS: [Column; 7] = [
    ("Meshes", |baked| baked.report.meshes.len()),
    ("Not reduced", |baked| baked.report.meshes.iter().filter(|own| own.levels.is_empty()).count()),
    ("Levels", |baked| baked.report.meshes.iter().map(|own| own.levels.len()).sum()),
    ("Triangles", |baked| baked.preview.triangles),
    ("At 512\u{a0}px", |baked| baked.triangles_at(512)),
    ("At 128\u{a0}px", |baked| baked.triangles_at(128)),
    ("At 32\u{a0}px", |baked| baked.triangles_at(32)),
];

pub fn table(models: &[Baked]) -> Html {
    let names = COUNTS.iter().map(|column| column.0);
    let names = ["Model"].into_iter().chain(names).chain(["Share of limit", "Warnings", "Bytes"]);
    let warnings = |baked: &Baked| baked.report.warnings.len();
    let percent =
        |share: Option<f32>| share.map_or("–".into(), |own| format!("{:.0}%", 100.0 * own));
    html! {
        div.scrolling { table #totals {
            thead { tr { @for name in names { th scope="col" { button { (name) } } } } }
            tbody {
                @for baked in models {
                    @let error = largest_error(baked);
                    tr {
                        td { a href={ "#" (baked.id) } { (baked.name) } }
                        @for (_, count) in COUNTS { td data-value=(count(baked)) { (number(count(baked))) } }
                        td data-value=(error.unwrap_or(-1.0)) { (percent(error)) }
                        td data-value=(warnings(baked)) { (warnings(baked)) }
                        td data-value=(baked.report.bytes) { (HumanBytes(baked.report.bytes)) }
                    }
                }
            }
            tfoot { tr {
                td { "All" }
                @for (_, count) in COUNTS { td { (number(models.iter().map(count).sum())) } }
                td { (percent(models.iter().filter_map(largest_error).reduce(f32::max))) }
                td { (models.iter().map(warnings).sum::<usize>()) }
                td { (HumanBytes(models.iter().map(|baked| baked.report.bytes).sum())) }
            } }
        } }
    }
}

/// Returns the largest share of its limit that an error of any level has.
fn largest_error(baked: &Baked) -> Option<f32> {
    let of_mesh = |(mesh, preview): (&MeshReport, &MeshPreview)| {
        let shares = mesh.levels.iter().filter_map(|level| {
            let limits = ImageError::limits(preview.tolerance, level.max_pixels as f32);
            level.errors.map(|own| (own.nmse / limits.nmse).max(own.patch / limits.patch))
        });
        shares.reduce(f32::max)
    };
    baked.report.meshes.iter().zip(&baked.preview.meshes).filter_map(of_mesh).reduce(f32::max)
}
