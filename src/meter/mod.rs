//! Judges a reduced scene by rendering it beside its source, on the CPU.
//!
//! The renderer is an orthographic, tiled rasteriser with a visibility buffer. It finds the nearest
//! triangle at every sample first, and then shades each visible triangle once for each cell of four
//! samples, sixteen cells at a time. It uses no fused or approximate operations, so every SIMD
//! level and thread count gives the same pictures.

mod advice;
mod bare;
mod camera;
mod canvas;
mod difference;
mod exposure;
mod fragments;
mod lanes;
mod layers;
mod ledger;
mod picture;
mod plan;
mod posed;
mod raster;
mod reading;
mod region;
mod sample;
mod shade;
mod survey;
mod tile;

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;

pub(crate) use self::advice::{Advice, Equations};
use self::camera::Camera;
use self::canvas::{Canvas, Frame, Purpose};
pub(crate) use self::difference::{Fault, Mark};
pub(crate) use self::exposure::Exposure;
use self::exposure::Tally;
pub(crate) use self::ledger::Ledger;
use self::posed::{Posed, stored_triangles};
pub(crate) use self::reading::{Pictures, Query, Reading};
use self::sample::Filtering;
use crate::mesh::{Scene, Sphere};

/// The largest size that the meter renders at.
pub const MAX_PIXELS: u32 = 4096;
/// A pose that outgrows the rest pose by more than this is drawn smaller, to bound its pictures.
const MAX_GROWTH: f64 = 1.5;
/// The source's pictures are kept up to this many pixels in all. The others are drawn again as needed.
const KEPT_PIXELS: usize = 7 << 20;
/// None is kept at a size above this, where so few would fit that they save nothing.
const LARGEST_KEPT: u32 = 1448;

/// A source's pictures at one size, ready to judge any number of candidates against.
///
/// Wherever it names a triangle or a vertex, it counts through all meshes and primitives of a scene.
pub struct Meter<'a> {
    source: &'a Scene,
    pixels: u32,
    series: Vec<Series>,
    filtering: Filtering,
    exposure: Vec<Exposure>,
    /// The number of each mesh's first triangle, and then the total.
    first_triangles: Vec<usize>,
    /// For the source, and for other scenes, which are mostly much smaller.
    canvases: [Canvases; 2],
    /// The samples drawn so far, of the source and of other scenes.
    samples: [AtomicU64; 2],
}

/// All pictures of one pose.
struct Series {
    /// Scaled to radius 1 for rendering.
    sphere: Sphere,
    /// Poses whose NMSE is summed together share this.
    group: usize,
    shots: Vec<Shot>,
}

/// One picture of the source.
struct Shot {
    camera: Camera,
    /// If it is kept.
    frame: Option<Frame>,
    /// Its place among the pictures of all poses.
    number: usize,
}

/// How much a meter has drawn, in samples.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// Of the source.
    pub source: u64,
    /// Of other scenes.
    pub others: u64,
    /// What all pictures of a scene have together.
    pub reading: u64,
}

/// Scratch memory, one for each thread at work, so that no view allocates.
#[derive(Default)]
struct Canvases(Mutex<Vec<Canvas>>);

impl Canvases {
    fn with<T>(&self, work: impl FnOnce(&mut Canvas) -> T) -> T {
        let pool = || self.0.lock().expect("pushing and popping cannot panic");
        let spare = pool().pop();
        let mut canvas = spare.unwrap_or_default();
        let result = work(&mut canvas);
        pool().push(canvas);
        result
    }
}

impl<'a> Meter<'a> {
    /// Renders `source` with its bounding sphere `pixels` across.
    ///
    /// `seed` picks the directions and the lights. The bake uses 0.
    ///
    /// # Panics
    /// If the source has no size, or `pixels` is not between 1 and [`MAX_PIXELS`].
    pub fn new(source: &'a Scene, pixels: u32, seed: u64) -> Self {
        Self::render(source, None, pixels, seed, Purpose::Exposure)
    }

    /// Like [`Self::new`], without noting how much each triangle shows, and with room in the pictures for
    /// what `other` has outside the source's outline.
    pub fn framing(source: &'a Scene, other: Option<&Scene>, pixels: u32, seed: u64) -> Self {
        Self::render(source, other, pixels, seed, Purpose::Picture)
    }

    fn render(
        source: &'a Scene,
        other: Option<&Scene>,
        pixels: u32,
        seed: u64,
        purpose: Purpose,
    ) -> Self {
        let rest = source.sphere(0);
        assert!(rest.has_size() && (1..=MAX_PIXELS).contains(&pixels));
        let filtering = Filtering::new(source, rest, Camera::cells_across(pixels));
        let (canvases, triangles) = (Canvases::default(), stored_triangles(source));
        let tally = (purpose == Purpose::Exposure).then(|| Tally::new(source, &triangles));
        let plans = plan::views(source, pixels, seed);
        let count: usize = plans.iter().map(|plan| plan.1.len()).sum();
        let samples = AtomicU64::new(0);
        let series = |(pose, (group, views)): (usize, (usize, Vec<plan::View>))| {
            let mut sphere = if pose == 0 { rest } else { source.sphere(pose) };
            sphere.radius = rest.radius.max(sphere.radius / MAX_GROWTH);
            let posed = Posed::new(source, pose, sphere, &filtering);
            let other = other.map(|other| Posed::new(other, pose, sphere, &filtering));
            let frame = |view| {
                let others = other.iter().flat_map(|other| &other.positions);
                Camera::new(view, pixels, posed.positions.iter().chain(others))
            };
            let cameras: Vec<Camera> = views.into_par_iter().map(frame).collect();
            let mut room =
                if pixels > LARGEST_KEPT { 0 } else { KEPT_PIXELS * cameras.len() / count };
            let mut fits = |camera: &Camera| {
                room.checked_sub(camera.width * camera.height).map(|rest| room = rest)
            };
            let kept: Vec<bool> = cameras.iter().map(|camera| fits(camera).is_some()).collect();
            let shot = |(camera, is_kept): (Camera, bool)| {
                let draw = |canvas: &mut Canvas| {
                    canvas.draw(&posed, &camera, None, purpose);
                    samples.fetch_add(camera.samples(), Ordering::Relaxed);
                    tally.iter().for_each(|tally| tally.add(canvas, &camera));
                    is_kept.then(|| canvas.frame.clone())
                };
                let frame = if is_kept || tally.is_some() { canvases.with(draw) } else { None };
                Shot { camera, frame, number: 0 }
            };
            Series { sphere, group, shots: cameras.into_par_iter().zip(kept).map(shot).collect() }
        };
        let mut series: Vec<Series> = plans.into_par_iter().enumerate().map(series).collect();
        for (number, shot) in series.iter_mut().flat_map(|series| &mut series.shots).enumerate() {
            shot.number = number;
        }
        let exposure = tally.map_or(Vec::new(), |tally| tally.means(count));
        // A meter may wait long for its first reading, so it holds no canvases until then.
        let (canvases, samples) = (Default::default(), [samples, AtomicU64::new(0)]);
        let mut first_triangles = vec![0];
        for mesh in &source.meshes {
            first_triangles
                .push(first_triangles[first_triangles.len() - 1] + mesh.triangle_count());
        }
        Self { source, pixels, series, filtering, exposure, first_triangles, canvases, samples }
    }

    /// Returns the size that it renders at.
    pub fn pixels(&self) -> u32 {
        self.pixels
    }

    /// Returns how each triangle of the source shows.
    pub(crate) fn exposure(&self) -> &[Exposure] {
        &self.exposure
    }

    /// Returns the part of [`Self::exposure`] that belongs to one mesh.
    pub(crate) fn get_mesh_exposure(&self, mesh: usize) -> &[Exposure] {
        &self.exposure[self.first_triangles[mesh]..self.first_triangles[mesh + 1]]
    }

    /// Makes each triangle of `mesh` count as showing at least as much as in `minimum`.
    pub(crate) fn raise_mesh_exposure(&mut self, mesh: usize, minimum: &[Exposure]) {
        for (exposure, minimum) in
            self.exposure[self.first_triangles[mesh]..].iter_mut().zip(minimum)
        {
            if minimum.pixels > exposure.pixels {
                *exposure = *minimum;
            }
        }
    }

    /// Returns how much it has drawn so far.
    pub fn usage(&self) -> Usage {
        let [source, others] = self.samples.each_ref().map(|own| own.load(Ordering::Relaxed));
        let shots = self.series.iter().flat_map(|series| &series.shots);
        Usage { source, others, reading: shots.map(|shot| shot.camera.samples()).sum() }
    }
}
