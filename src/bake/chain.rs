//! A mesh's chain: one level after another, each from the one before.

use rayon::prelude::*;
use serde::Serialize;

use super::level::{FEWEST, Passed, Search, start, with_margin};
use super::{BakeError, MeshSettings, Progress};
use crate::decimate::{Decimator, Locks};
use crate::mesh::{Chain, Geometry, ImageError, Level, LevelPrimitive, Mesh, Scene, Unreduced};
use crate::meter::Meter;
use crate::predict::{Network, Profile};
use crate::strip::{self, Effort};

/// The sizes that levels are sought at, in pixels, each with the fewest triangles that a source
/// must have for a level to be likely there.
const SIZES: [(u32, usize); 8] = [
    (2048, 250_000),
    (1024, 4000),
    (512, 1500),
    (256, 600),
    (128, 250),
    (64, 100),
    (32, 0),
    (SMALLEST, 0),
];
/// A level is measured at each halving of its size down to this.
pub const SMALLEST: u32 = 16;
/// The smaller sizes, which are tried only while the last level has triangles to spare.
const TINY_SIZES: [u32; 2] = [8, 4];
/// A level has at most this share of the triangles of the one before,
const WORTHWHILE_SHARE: f32 = 0.62;
/// or this fraction if it is verified at up to this screen size, where levels take little memory,
const SMALL_LEVEL_RULE: (f32, u32) = (0.85, 512);
/// and at least this many fewer.
const WORTHWHILE_SAVING: usize = 24;
/// While one thread decimates a source with this many triangles, others draw its pictures up to this size.
/// A dense source has fewer drawn ahead, since each size holds memory for every triangle.
const AHEAD: [(usize, u32); 2] = [(250_000, 64), (20_000, 256)];

/// All that a chain depends on, the network aside.
#[derive(Serialize)]
pub struct Job {
    /// Has one mesh, drawn once.
    pub scene: Scene,
    pub locks: Locks,
    pub settings: MeshSettings,
    /// The triangles of the source, including any redundant ones that `scene` is without.
    pub source_triangle_count: usize,
    /// The largest screen size to find a level for.
    max_pixels: u32,
}

/// A level before it is ordered for drawing: its size, its mesh, and what the meter has read.
type Found = (u32, Mesh, Option<ImageError>);

/// Returns the most triangles that a level may have after one with `before`.
pub fn ceiling(before: usize) -> usize {
    ((before as f32 * WORTHWHILE_SHARE) as usize).min(before.saturating_sub(WORTHWHILE_SAVING))
}

/// Like [`ceiling`], for a level that is verified at a screen size of `pixels`.
fn compute_max_triangles(previous_count: usize, pixels: u32) -> usize {
    let (fraction, max_pixels) = SMALL_LEVEL_RULE;
    let relaxed = ((previous_count as f32 * fraction) as usize)
        .min(previous_count.saturating_sub(WORTHWHILE_SAVING));
    if pixels <= max_pixels { relaxed } else { ceiling(previous_count) }
}

/// Returns the checked chain of a scene with one mesh, drawn once.
pub fn chain(
    scene: &Scene,
    locks: &Locks,
    settings: &MeshSettings,
    progress: &dyn Progress,
) -> Result<Chain, BakeError> {
    let job = Job::new(scene, locks.clone(), *settings);
    job.checked(Some(Network::shipped()), progress)
}

impl Job {
    pub fn new(scene: &Scene, locks: Locks, settings: MeshSettings) -> Self {
        let source_triangle_count = scene.triangle_count();
        let scene = scene.remove_redundant_triangles();
        Self { scene, locks, settings, source_triangle_count, max_pixels: u32::MAX }
    }

    /// Returns the job without the screen sizes above `max_pixels`.
    pub fn up_to(self, max_pixels: u32) -> Self {
        Self { max_pixels, ..self }
    }

    /// Returns levels that the meter has passed. The search for each starts where `network` says.
    pub fn checked(
        &self,
        network: Option<&Network>,
        progress: &dyn Progress,
    ) -> Result<Chain, BakeError> {
        let Self { scene, locks, settings, .. } = self;
        let mut work = scene.triangle_count() as u64;
        let sizes = match self.sizes() {
            Ok(sizes) => sizes,
            Err(reason) => {
                progress.advanced(work);
                return Ok(Chain::unreduced(reason));
            }
        };
        let meter = |pixels: u32| Meter::new(scene, pixels, 0);
        let (first, profile) =
            rayon::join(|| meter(sizes[0]), || network.map(|_| Profile::new(scene, locks)));
        let prediction =
            network.zip(profile.as_ref()).map(|(network, profile)| network.predict(profile));

        let (mut decimator, mut found) = (None, Vec::new());
        let mut descend = |found: &mut Vec<_>, meter: Meter| {
            let decimator =
                decimator.get_or_insert_with(|| start(scene, locks, &meter, settings.tolerance));
            let guess =
                prediction.as_ref().map(|own| own.triangles(meter.pixels(), settings.tolerance));
            self.descend(decimator, &meter, guess, found, progress);
            progress.measured(meter.usage());
            progress.advanced(work / 2);
            work -= work / 2;
        };
        let largest =
            AHEAD.iter().find(|own| scene.triangle_count() >= own.0).map_or(0, |own| own.1);
        let is_ahead = |pixels: &&u32| **pixels <= largest;
        let draw_ahead =
            || sizes[1..].iter().filter(is_ahead).map(|&pixels| meter(pixels)).collect();
        let ((), mut ahead): (_, Vec<Meter>) =
            rayon::join(|| descend(&mut found, first), draw_ahead);
        for &pixels in &sizes[1..] {
            if progress.is_cancelled() {
                break;
            }
            let drawn = ahead.extract_if(.., |meter| meter.pixels() == pixels).next();
            descend(&mut found, drawn.unwrap_or_else(|| meter(pixels)));
        }
        for pixels in TINY_SIZES {
            let count =
                found.last().map_or(self.source_triangle_count, |(_, passed)| passed.triangles);
            if count > 2 * WORTHWHILE_SAVING && !progress.is_cancelled() {
                descend(&mut found, meter(pixels));
            }
        }
        if progress.is_cancelled() {
            return Err(BakeError::Cancelled);
        }
        progress.advanced(work);
        let level = |(pixels, mut passed): (u32, Passed)| {
            (pixels, passed.meshes.remove(0), Some(passed.errors))
        };
        let Some(mut chain) = self.arranged(found.into_iter().map(level).collect(), Effort::Normal)
        else {
            return Ok(Chain::unreduced(Unreduced::NeedsItsTriangles));
        };
        chain.levels.extend(chain.levels.last().and_then(|last| self.find_empty_level(last)));
        Ok(chain)
    }

    /// Returns a level without triangles to follow `last`, if it is within the limits at any size.
    fn find_empty_level(&self, last: &Level) -> Option<Level> {
        let (source, tolerance) = (&self.scene.meshes[0], self.settings.tolerance);
        // Lines and points are not measured, so they stay at every size.
        if source.geometries().any(|geometry| geometry.triangles().is_empty()) {
            return None;
        }
        let primitives = vec![LevelPrimitive::default(); last.primitives.len()];
        let mut level = Level { max_pixels: last.max_pixels, errors: None, primitives };
        let empty = self.scene.with_meshes(vec![level.mesh(source)]);
        while level.max_pixels > 1 {
            level.max_pixels /= 2;
            // An empty image has an NMSE of 1 from every view, so that needs no margin.
            let limits = ImageError::limits(tolerance, level.max_pixels as f32);
            if limits.nmse >= 1.0 {
                let error = Meter::framing(&self.scene, None, level.max_pixels, 0).errors(&empty);
                if error.within(ImageError { nmse: limits.nmse, ..with_margin(limits) }) {
                    return Some(Level { errors: Some(error), ..level });
                }
            }
        }
        None
    }

    /// Adds the level for the size of `meter` to those `found`, if there is one worth having.
    fn descend(
        &self,
        decimator: &mut Decimator,
        meter: &Meter,
        guess: Option<usize>,
        found: &mut Vec<(u32, Passed)>,
        progress: &dyn Progress,
    ) {
        let (scene, tolerance) = (&self.scene, self.settings.tolerance);
        let source_count = self.source_triangle_count;
        let Some(mut search) = Search::new(decimator, scene, meter, tolerance, guess, progress)
        else {
            return;
        };
        let before = found.last().map_or(source_count, |(_, passed)| passed.triangles);
        let mut passed = search.run(compute_max_triangles(before, meter.pixels()));
        // The level before is drawn at this size too, and these views may show what its own did not.
        if passed.is_none()
            && let Some((_, before)) = found.last()
            && !search.accepts(before)
        {
            passed = search.run(before.triangles - 1);
            if passed.is_none() {
                found.clear();
                passed = search.run(compute_max_triangles(source_count, meter.pixels()));
            }
        }
        found.extend(passed.map(|passed| (meter.pixels(), passed)));
    }

    /// Returns the sizes to seek levels at, or why there are none.
    pub fn sizes(&self) -> Result<Vec<u32>, Unreduced> {
        let source = self.source_triangle_count;
        if !self.scene.sphere(0).has_size() {
            Err(Unreduced::NoSurface)
        } else if ceiling(source) < FEWEST {
            Err(Unreduced::TooFewTriangles)
        } else if self.scene.meshes[0].exceeds_valence_limit() {
            Err(Unreduced::ValenceTooHigh)
        } else {
            Ok(SIZES
                .into_iter()
                .filter(|size| source >= size.1 && size.0 <= self.max_pixels)
                .map(|size| size.0)
                .collect())
        }
    }

    /// Orders the levels of each primitive for drawing, if any were found.
    pub fn arranged(&self, found: Vec<Found>, effort: Effort) -> Option<Chain> {
        if found.is_empty() {
            return None;
        }
        let arrange = |primitive: usize| {
            let geometries: Vec<&Geometry> =
                found.iter().map(|(_, mesh, _)| &mesh.primitives[primitive].geometry).collect();
            strip::arrange(&geometries, self.settings.topology, effort).into_iter()
        };
        let primitives = (0..self.scene.meshes[0].primitives.len()).into_par_iter();
        let mut primitives: Vec<_> = primitives.map(arrange).collect();
        let level = |&(max_pixels, _, errors): &Found| Level {
            max_pixels,
            errors,
            primitives: primitives.iter_mut().filter_map(Iterator::next).collect(),
        };
        Some(Chain {
            bounds: self.scene.bounds(),
            levels: found.iter().map(level).collect(),
            unreduced: None,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::f32::consts::TAU;

    use glam::Vec3;

    use super::*;
    use crate::mesh::{Material, Primitive};

    /// Returns the mean logarithm of a ring's triangles, with a network that is off by `error` in it.
    fn mean_logarithm(girth: f32, error: f32) -> f32 {
        let ring = Geometry::grid(70, 20, |uv| {
            let [(sin, cos), (up, out)] = [uv.x, uv.y].map(|turn| (turn.fract() * TAU).sin_cos());
            Vec3::new(sin, 0.0, cos) * (1.0 + girth * out) + Vec3::Y * up * (girth + 0.1 * sin)
        });
        let mesh = Mesh::from(Primitive::new(ring.with_smooth_normals(1.0), Material::default()));
        let job = Job::new(&mesh.into(), Locks::default(), MeshSettings::default());
        let mut network = Network::shipped().clone();
        network.merging.last_mut().unwrap().biases[0] += error;
        let levels = job.checked(Some(&network), &()).unwrap().levels;
        for level in &levels {
            let drawn = job.scene.with_meshes(vec![level.mesh(&job.scene.meshes[0])]);
            let errors = Meter::new(&job.scene, level.max_pixels, 0).errors(&drawn);
            assert!(errors.within(ImageError::limits(0.001, level.max_pixels as f32)));
        }
        let at =
            |pixels| levels.iter().rfind(|own| own.max_pixels >= pixels).unwrap().triangle_count();
        // Below these sizes a few triangles decide whether a level is worth keeping.
        [512, 256, 128, 64].map(|pixels| (at(pixels) as f32).ln()).iter().sum::<f32>() / 4.0
    }

    #[test]
    fn a_wrong_prediction_costs_no_quality() {
        // One ring's counts scatter by several percent wherever the search starts.
        let girths = [0.25, 0.3, 0.35, 0.4];
        let mean =
            |error| girths.map(|girth| mean_logarithm(girth, error)).iter().sum::<f32>() / 4.0;
        let (right, wrong) = (mean(0.0), [-8.0, 8.0].map(mean));
        assert!(wrong.iter().all(|wrong| *wrong < right + 0.05), "{wrong:?} and {right}");
    }
}
