//! The section of one model: its meshes, and a row for each of their levels.

use bevy_polybake::bake::{Comparison, LevelReport, MeshPreview, MeshReport};
use bevy_polybake::mesh::ImageError;
use indicatif::HumanBytes;
use maud::{Html, html};

use super::{Baked, UNFOLDED, image, number, plot};
use crate::table::count;

/// The pictures of smaller levels are enlarged to this size.
const SMALLEST_SHOWN: u32 = 128;

pub fn section(baked: &Baked, is_open: bool) -> Html {
    let Baked { id, name, report, preview } = baked;
    let (reduced, unreduced): (Vec<_>, Vec<_>) =
        report.meshes.iter().zip(&preview.meshes).partition(|(mesh, _)| !mesh.levels.is_empty());
    html! {
        details.model id=(id) open[is_open] {
            summary {
                b { (name) }
                span.faint { (number(preview.triangles)) " triangles, " (count(report.meshes.len(), "mesh")) }
            }
            p.faint { "Baked to " (report.output.display()) ", " (HumanBytes(report.bytes)) }
            @for warning in &report.warnings { p.warning { (warning) } }
            div.overview {
                @if let Some(picture) = &preview.thumbnail { (image(picture, "The whole model", 1)) }
                @if !preview.steps.is_empty() { (plot::plot(std::slice::from_ref(baked))) }
            }
            @if report.meshes.is_empty() { p { "It has no meshes, so there is nothing to bake." } }
            @for (mesh, preview) in &reduced { (levels(mesh, preview, reduced.len() <= UNFOLDED)) }
            @if !unreduced.is_empty() {
                details.mesh open[unreduced.len() <= UNFOLDED] {
                    summary { b { "Not reduced" } span.faint { (count(unreduced.len(), "mesh")) } }
                    table.unreduced { @for (mesh, _) in unreduced { tr {
                        td { (title(mesh)) }
                        td { (counts(mesh)) }
                        td { (mesh.unreduced.as_deref().unwrap_or_default()) }
                    } } }
                }
            }
        }
    }
}

fn title(mesh: &MeshReport) -> String {
    if mesh.name.is_empty() { format!("Mesh {}", mesh.index) } else { mesh.name.clone() }
}

fn counts(mesh: &MeshReport) -> Html {
    html! {
        (number(mesh.triangles)) " triangles"
        @if let Some(proxy) = mesh.proxy { ", a proxy of " (number(proxy)) }
    }
}

fn levels(mesh: &MeshReport, preview: &MeshPreview, is_open: bool) -> Html {
    html! {
        details.mesh open[is_open] {
            summary {
                b { (title(mesh)) }
                span.faint { (counts(mesh)) ", " (count(mesh.levels.len(), "level")) }
            }
            @if preview.levels.is_empty() {
                p.faint { "Larger meshes took the room for pictures. A report of fewer models has more." }
            }
            div.scrolling { table.levels {
                thead { tr {
                    th { "Level" }
                    th { "Errors" }
                    @if !preview.levels.is_empty() { th { "Source" } th { "Level" } th { "Difference" } }
                } }
                tbody { @for (index, level) in mesh.levels.iter().enumerate() { tr {
                    (row(mesh, level, preview.tolerance, preview.levels.get(index)))
                } } }
            } }
        }
    }
}

fn row(mesh: &MeshReport, level: &LevelReport, tolerance: f32, shown: Option<&Comparison>) -> Html {
    let limits = ImageError::limits(tolerance, level.max_pixels as f32);
    let share = 100.0 * level.triangles as f32 / mesh.triangles as f32;
    let zoom = (SMALLEST_SHOWN / level.max_pixels.max(1)).max(1);
    html! {
        td {
            b { "Up to " (level.max_pixels) " px" } br;
            (number(level.triangles)) " triangles" br;
            span.faint {
                (format!("{share:.1}% of the source")) br;
                (HumanBytes(level.bytes as u64))
                @if shown.is_some_and(|own| own.is_detail) { br; "A detail, at true size" }
                @else if shown.is_some() && zoom > 1 { br; "Enlarged " (zoom) " times" }
            }
        }
        td {
            @if let Some(errors) = level.errors {
                (gauge("Overall", errors.nmse, limits.nmse))
                (gauge("Worst spot", errors.patch, limits.patch))
            } @else {
                span.faint { "Draft: not measured" }
            }
        }
        @if let Some(shown) = shown {
            @for (picture, role) in shown.pictures.iter().zip(["source", "level", "difference"]) {
                td class=(role) { (image(picture, role, zoom)) }
            }
        }
    }
}

fn gauge(name: &str, error: f32, limit: f32) -> Html {
    // Two digits of the limit, however small a tolerance makes it.
    let digits = (1.0 - limit.log10()).ceil().clamp(3.0, 9.0) as usize;
    html! {
        div.gauge {
            (name) " " (format!("{error:.digits$}"))
            span.faint { ", limit " (format!("{limit:.digits$}")) }
            meter value=(format!("{:.2}", error / limit)) {}
        }
    }
}
