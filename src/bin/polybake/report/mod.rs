//! `bake --report`: one page that needs no other file.
//!
//! It holds no times, so the same bake gives the same page. Whatever comes from a file is escaped.

mod model;
mod plot;
mod totals;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bevy_polybake::bake::{FileReport, Picture, Preview};
use indicatif::HumanCount;
use maud::{Html, html};

use crate::table::count;

/// How every report starts, which tells it from any other page.
const START: &str = "<!DOCTYPE html><!-- Polybake report -->";
/// The page loads nothing from anywhere.
const POLICY: &str =
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
/// Up to this many models, or meshes of a model, start unfolded.
const UNFOLDED: usize = 4;

/// One file that was to be baked, with its result or its error.
pub struct Entry {
    pub source: PathBuf,
    pub result: Result<(FileReport, Option<Preview>), String>,
}

/// One file that was baked.
struct Baked<'a> {
    /// The id of its section.
    id: String,
    name: String,
    report: &'a FileReport,
    preview: &'a Preview,
}

/// Returns whether the file at `path` is a page that [`page`] has made.
pub fn is_report(path: &Path) -> bool {
    let mut start = [0; START.len()];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == START.as_bytes()
}

pub fn page(entries: &[Entry]) -> Vec<u8> {
    let (mut models, mut failures) = (Vec::new(), Vec::new());
    for (index, Entry { source, result }) in entries.iter().enumerate() {
        let (id, name) = (format!("model-{index}"), source.display().to_string());
        match result {
            Ok((report, preview)) => {
                models.extend(preview.as_ref().map(|preview| Baked { id, name, report, preview }));
            }
            Err(error) => failures.push((name, error)),
        }
    }
    let page = html! {
        (Html::from_already_escaped_const(START))
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Levels of detail" }
                style { (Html::from_already_escaped_const(include_str!("page.css"))) }
            }
            body {
                h1 { "Levels of detail" }
                p.faint {
                    (count(models.len(), "model")) " baked by Polybake " (env!("CARGO_PKG_VERSION"))
                    @if !failures.is_empty() { ", and " (failures.len()) " failed" }
                }
                @if models.iter().any(Baked::is_draft) {
                    p.warning { "These levels are drafts: they were predicted, and not checked against the limits." }
                }
                @if !failures.is_empty() {
                    h2 { "Failed" }
                    ul #failures { @for (name, error) in &failures { li { b { (name) } br; (error) } } }
                }
                @if !models.is_empty() {
                    div.overview { (plot::plot(&models)) (legend()) }
                    h2 { "Totals" }
                    (totals::table(&models))
                    h2 { "Models" }
                    @for baked in &models { (model::section(baked, models.len() <= UNFOLDED)) }
                }
                script { (Html::from_already_escaped_const(include_str!("page.js"))) }
            }
        }
    };
    page.into_string().into()
}

fn legend() -> Html {
    html! {
        dl {
            dt { "Size" }
            dd { "How many pixels a model or a mesh is across on screen. Each level is drawn up to its size." }
            dt { "Overall error (NMSE)" }
            dd { "How much all pixels differ from the source's, from every side and in every pose." }
            dt { "Worst spot (patch error)" }
            dd { "The most that any small patch differs. A crack or a lost detail makes it high." }
            dt { "Share of limit" }
            dd { "How near a model's largest error comes to its limit. Up to 100% is a pass." }
            dt { "Pictures" }
            dd {
                "One view at the level's size, with the difference brightened four times. A large "
                "level shows only the part that differs most. Point at a level to flip to its source."
            }
        }
    }
}

impl Baked<'_> {
    fn is_draft(&self) -> bool {
        self.report.meshes.iter().flat_map(|mesh| &mesh.levels).any(|level| level.errors.is_none())
    }

    /// Returns the triangles that its scene draws at a size of `pixels`.
    fn triangles_at(&self, pixels: u32) -> usize {
        let step = self.preview.steps.iter().rfind(|step| pixels <= step.0);
        step.map_or(self.preview.triangles, |step| step.1)
    }
}

fn number(value: usize) -> HumanCount {
    HumanCount(value as u64)
}

/// Shows a picture with each pixel `zoom` pixels across.
fn image(picture: &Picture, description: &str, zoom: u32) -> Html {
    let [width, height] = picture.size.map(|own| own * zoom);
    let data = format!("data:{};base64,{}", picture.media_type, STANDARD.encode(&picture.bytes));
    html! { img.enlarged[zoom > 1] src=(data) alt=(description) width=(width) height=(height) loading="lazy"; }
}
