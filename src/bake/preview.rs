//! Pictures of a baked model and of its levels, for a person to judge them by.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use image::RgbImage;
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use serde::{Deserialize, Serialize};

use super::lod_table::ModelLodTable;
use super::{MeshReport, MeshSettings, workers};
use crate::format::Source;
use crate::mesh::Stance;
use crate::meter::Meter;
use crate::schema::GroupLevel;

/// The pixels that the pictures of all levels in one batch share.
const BATCH_PIXELS: usize = 1 << 27;
/// The sides that a model's pictures may be cut down to. It gets the first at which all fit.
const WINDOWS: [u32; 5] = [256, 192, 128, 96, 64];
/// The size of the picture of a whole model.
const THUMBNAIL: u32 = 128;
/// Pictures up to this size are looked at enlarged, where JPEG's losses would show.
const LOSSLESS: u32 = 64;
const JPEG_QUALITY: u8 = 90;

/// Collects the previews of a [`Batch`](super::Batch).
#[derive(Debug, Default)]
pub struct Gallery(Mutex<BTreeMap<PathBuf, Preview>>);

/// What a [`FileReport`](super::FileReport) leaves to be shown.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Preview {
    /// The scene that a viewer opens, if it shows anything.
    pub thumbnail: Option<Picture>,
    /// The triangles that the scene draws without levels.
    pub triangles: usize,
    /// Each size of the scene, largest first, from which on it draws fewer, and how many.
    pub steps: Vec<(u32, usize)>,
    /// One for each mesh of the report.
    pub meshes: Vec<MeshPreview>,
}

/// One mesh of a [`Preview`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MeshPreview {
    /// What sets its [limits](crate::mesh::ImageError::limits).
    pub tolerance: f32,
    /// One for each level, or none if larger meshes have taken all the room for pictures.
    pub levels: Vec<Comparison>,
}

/// A level beside its source, at rest and at the largest size that it is drawn at.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The source, the level, and their difference, brightened four times.
    pub pictures: [Picture; 3],
    /// Whether they show only the part that differs most.
    pub is_detail: bool,
}

/// An image file.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Picture {
    /// Such as `image/png`.
    pub media_type: String,
    /// The width and the height.
    pub size: [u32; 2],
    /// The file's content.
    pub bytes: Vec<u8>,
}

impl Gallery {
    pub(super) fn hang(&self, source: PathBuf, preview: Preview) {
        self.previews().insert(source, preview);
    }

    /// Takes out the preview of the model at this [full path](super::Input::full_path).
    pub fn take(&self, source: &Path) -> Option<Preview> {
        self.previews().remove(source)
    }

    fn previews(&self) -> MutexGuard<'_, BTreeMap<PathBuf, Preview>> {
        self.0.lock().expect("inserting and removing cannot panic")
    }
}

/// Returns the pixels that each of so many models may fill. It seldom changes as models come and
/// go, so that their cached previews stay of use.
pub fn allowance(models: usize) -> usize {
    BATCH_PIXELS / models.next_power_of_two()
}

impl Preview {
    pub(super) fn new(
        baked: &Source,
        reports: &[MeshReport],
        settings: &[MeshSettings],
        allowance: usize,
    ) -> Self {
        let (window, is_shown) = plan(reports, allowance);
        let preview = |&(report, is_shown): &(&MeshReport, bool)| MeshPreview {
            tolerance: settings[report.index].tolerance,
            levels: if is_shown { comparisons(baked, report.index, window) } else { Vec::new() },
        };
        let jobs: Vec<(&MeshReport, bool)> = reports.iter().zip(is_shown).collect();
        let meshes = workers::largest_first(&jobs, |job| job.0.triangles, preview);

        let rows = ModelLodTable::new(baked).rows;
        let scene = baked.create_model_at(f32::INFINITY).scene(&[Stance::Rest]);
        Self {
            // A scene that is too large to draw still has its meshes.
            thumbnail: (scene.triangle_count() <= crate::format::MAX_TRIANGLES)
                .then(|| Meter::portrait(&scene))
                .flatten()
                .map(|own| Picture::new(&own.alone(THUMBNAIL), false)),
            triangles: rows[0].triangle_count,
            steps: rows
                .iter()
                .filter_map(|row| Some((row.max_pixels?, row.triangle_count)))
                .collect(),
            meshes,
        }
    }
}

/// Returns the window at which the meshes fit the `allowance`, and for each whether it is shown.
/// Where not all fit, those with most triangles come first, and the very first is always shown.
fn plan(meshes: &[MeshReport], allowance: usize) -> (u32, Vec<bool>) {
    let cost = |mesh: &MeshReport, window: u32| -> usize {
        // A tiny picture costs as much in headers and markup as one of 32 px does in pixels.
        mesh.levels.iter().map(|own| 3 * own.max_pixels.clamp(32, window).pow(2) as usize).sum()
    };
    let fits =
        |&window: &u32| meshes.iter().map(|own| cost(own, window)).sum::<usize>() <= allowance;
    let window = WINDOWS.into_iter().find(fits).unwrap_or(WINDOWS[WINDOWS.len() - 1]);
    let mut order: Vec<usize> =
        (0..meshes.len()).filter(|&own| cost(&meshes[own], window) > 0).collect();
    order.sort_by_key(|&own| Reverse(meshes[own].triangles));
    let (mut is_shown, mut spent) = (vec![false; meshes.len()], 0);
    for (rank, mesh) in order.into_iter().enumerate() {
        spent += cost(&meshes[mesh], window);
        is_shown[mesh] = rank == 0 || spent <= allowance;
    }
    (window, is_shown)
}

fn comparisons(baked: &Source, mesh: usize, window: u32) -> Vec<Comparison> {
    let scene = baked.model.mesh_scene(mesh, 0);
    let Some((portrait, group)) = Meter::portrait(&scene).zip(baked.get_mesh_group(mesh)) else {
        return Vec::new();
    };
    let compare = |level: &GroupLevel| {
        let drawn = scene.with_meshes(vec![baked.collect_level(level)]);
        let images = portrait.beside(&drawn, level.max_pixels, window);
        let is_lossless = level.max_pixels <= LOSSLESS;
        Comparison {
            pictures: images.map(|image| Picture::new(&image, is_lossless)),
            is_detail: level.max_pixels > window,
        }
    };
    group.list_drawn_levels().map(compare).collect()
}

impl Picture {
    fn new(image: &RgbImage, is_lossless: bool) -> Self {
        let mut bytes = Vec::new();
        let (media_type, written) = if is_lossless {
            ("image/png", image.write_with_encoder(PngEncoder::new(&mut bytes)))
        } else {
            let encoder = JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY);
            ("image/jpeg", image.write_with_encoder(encoder))
        };
        written.expect("both formats hold a small RGB picture");
        Self { media_type: media_type.into(), size: image.dimensions().into(), bytes }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bake::LevelReport;

    fn mesh(triangles: usize) -> MeshReport {
        let level = |max_pixels| LevelReport {
            max_pixels,
            triangles: 9,
            draws: 1,
            errors: None,
            bytes: 0,
            strips: 0,
        };
        MeshReport {
            index: 0,
            name: String::new(),
            triangles,
            levels: [512, 64].map(level).into(),
            cull_pixels: None,
            proxy: None,
            unreduced: None,
            searched: false,
        }
    }

    #[test]
    fn pictures_shrink_before_the_smallest_meshes_lose_theirs() {
        let meshes = [100, 300, 200].map(mesh);
        assert_eq!(plan(&meshes, allowance(1)), (256, vec![true; 3]));
        assert_eq!(plan(&meshes, allowance(500)), (128, vec![true; 3]));
        assert_eq!(plan(&meshes, allowance(2000)), (64, vec![false, true, true]));
        assert_eq!(plan(&meshes, 0), (64, vec![false, true, false]));
    }
}
