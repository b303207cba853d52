//! The meter's pictures, for people to look at.

use glam::Vec3;
use image::{Rgb, RgbImage};

use super::camera::Camera;
use super::canvas::{Canvas, Frame, Purpose};
use super::plan::View;
use super::posed::Posed;
use super::sample::Filtering;
use super::{Meter, Pictures, Query};
use crate::mesh::Scene;

const BACKGROUND: [u8; 3] = [38, 42, 50];
/// The difference is brightened by this factor.
const GAIN: u8 = 4;
/// A portrait is taken from one of these directions: the front unless another shows much more.
const EYES: [[f32; 3]; 4] =
    [[0.6, 0.5, 1.0], [-1.0, 0.5, -0.6], [0.3, 1.0, 0.4], [-0.3, -1.0, 0.4]];
/// The side of the blocks among which a portrait's window seeks the largest difference.
const BLOCK: usize = 16;

impl Meter<'_> {
    /// Returns the source, `other` and their difference side by side, in three rows: the view in
    /// which the source is fullest, the one with most squared error, and the one with the worst patch.
    pub fn picture(&self, other: &Scene) -> RgbImage {
        let scores = self
            .draw_each(other, Query::ERRORS, None, |source, drawn, _, page| {
                let difference = page.judge(source, drawn, Query::ERRORS);
                [difference.source_squared as f32, difference.squared as f32, difference.patch]
            })
            .concat();
        let mut chosen: Vec<usize> = Vec::new();
        for score in [2, 1, 0] {
            let others = (0..scores.len()).filter(|view| !chosen.contains(view));
            chosen.extend(others.max_by(|&a, &b| scores[a][score].total_cmp(&scores[b][score])));
        }
        let draw = |&first: &usize| {
            let query = Query { pictures: Pictures { first, step: scores.len() }, ..Query::ERRORS };
            self.draw_each(other, query, None, |source, drawn, _, _| {
                [source.clone(), drawn.clone()]
            })
            .concat()
        };
        let rows: Vec<[Frame; 2]> = chosen.iter().rev().flat_map(draw).collect();

        let width = rows.iter().map(|[source, _]| source.width).max().unwrap_or(0);
        let total_height: usize = rows.iter().map(|[source, _]| height(source)).sum();
        let mut picture =
            RgbImage::from_pixel(3 * width as u32, total_height as u32, Rgb(BACKGROUND));
        let mut top = 0;
        for [source, drawn] in &rows {
            for (at, (&a, &b)) in source.pixels.iter().zip(&drawn.pixels).enumerate() {
                let (x, y) =
                    (at % source.width + (width - source.width) / 2, top + at / source.width);
                for (column, color) in colors(a, b).into_iter().enumerate() {
                    picture.put_pixel((column * width + x) as u32, y as u32, Rgb(color));
                }
            }
            top += height(source);
        }
        picture
    }
}

/// One telling view of a scene at rest, which costs far less than a [`Meter`]'s many.
pub(crate) struct Portrait<'a> {
    source: &'a Scene,
    view: View,
}

impl Meter<'_> {
    /// Picks the view for pictures of `source`, unless it has no size.
    pub(crate) fn portrait(source: &Scene) -> Option<Portrait<'_>> {
        source.sphere(0).has_size().then_some(())?;
        let views = EYES.map(|eye| View {
            eye: Vec3::from(eye).normalize(),
            light_angle: 2.2,
            light_spread: 0.7,
        });
        let coverage = frames(source, [source], &views, 24)
            .map(|[frame]| frame.pixels.iter().map(|pixel| pixel >> 24).sum::<u32>());
        let enough = coverage.iter().max()? / 2;
        let view = views[coverage.iter().position(|&own| own >= enough)?];
        Some(Portrait { source, view })
    }
}

impl Portrait<'_> {
    /// Returns the source with its bounding sphere `pixels` across.
    pub fn alone(&self, pixels: u32) -> RgbImage {
        let [[frame]] = frames(self.source, [self.source], &[self.view], pixels);
        let (width, height) = (frame.width as u32, height(&frame) as u32);
        RgbImage::from_fn(width, height, |x, y| {
            Rgb(over_background(frame.pixels[(y * width + x) as usize]))
        })
    }

    /// Returns the source, `other` and their difference at a size of `pixels`, cut down to a square
    /// `window`. Where that cannot hold the whole, it lies around the largest difference.
    pub fn beside(&self, other: &Scene, pixels: u32, window: u32) -> [RgbImage; 3] {
        let [[source, drawn]] = frames(self.source, [self.source, other], &[self.view], pixels);
        let size = [source.width, height(&source)];
        let center = match pixels <= window {
            true => middle_of_outline(&source),
            false => largest_difference(&source, &drawn),
        };
        // A small picture keeps a rim, in which a level's overhang shows.
        let extent = size.map(|own| own.min(window.min(pixels + 4) as usize));
        let [left, top] = [0, 1].map(|axis| {
            center[axis].saturating_sub(extent[axis] / 2).min(size[axis] - extent[axis])
        });
        [0, 1, 2].map(|column| {
            RgbImage::from_fn(extent[0] as u32, extent[1] as u32, |x, y| {
                let at = (top + y as usize) * source.width + left + x as usize;
                Rgb(colors(source.pixels[at], drawn.pixels[at])[column])
            })
        })
    }
}

/// Draws `scenes` at rest from each of `views`, in one frame and at the scale of `source`.
fn frames<const SCENES: usize, const VIEWS: usize>(
    source: &Scene,
    scenes: [&Scene; SCENES],
    views: &[View; VIEWS],
    pixels: u32,
) -> [[Frame; SCENES]; VIEWS] {
    let (sphere, mut canvas) = (source.sphere(0), Canvas::default());
    let filtering = Filtering::new(source, sphere, Camera::cells_across(pixels));
    let posed = scenes.map(|scene| Posed::new(scene, 0, sphere, &filtering));
    views.map(|view| {
        let camera = Camera::new(view, pixels, posed.iter().flat_map(|own| &own.positions));
        posed.each_ref().map(|posed| {
            canvas.draw(posed, &camera, None, Purpose::Picture);
            std::mem::take(&mut canvas.frame)
        })
    })
}

fn height(frame: &Frame) -> usize {
    frame.pixels.len() / frame.width
}

/// Returns the middle of the box around what a frame shows.
fn middle_of_outline(frame: &Frame) -> [usize; 2] {
    let shown = || (0..frame.pixels.len()).filter(|&at| frame.pixels[at] != 0);
    [0, 1].map(|axis| {
        let places = || shown().map(|at| [at % frame.width, at / frame.width][axis]);
        (places().min().unwrap_or(0) + places().max().unwrap_or(0)).div_ceil(2)
    })
}

/// Returns the middle of the block in which two frames differ most, or else that is covered most.
fn largest_difference(a: &Frame, b: &Frame) -> [usize; 2] {
    let columns = a.width.div_ceil(BLOCK);
    let mut sums = vec![(0, 0); columns * height(a).div_ceil(BLOCK)];
    for (at, (&own, &other)) in a.pixels.iter().zip(&b.pixels).enumerate() {
        let sum = &mut sums[at / a.width / BLOCK * columns + at % a.width / BLOCK];
        *sum = (sum.0 + u32::from(distance(own, other)).pow(2), sum.1 + (own >> 24));
    }
    let block = (0..sums.len()).max_by_key(|&block| sums[block]).unwrap_or(0);
    [block % columns, block / columns].map(|place| place * BLOCK + BLOCK / 2)
}

/// Returns how a pixel shows in the source's picture, the other's and that of their difference.
fn colors(source: u32, other: u32) -> [[u8; 3]; 3] {
    [over_background(source), over_background(other), heat(source, other)]
}

fn over_background(pixel: u32) -> [u8; 3] {
    let channels = pixel.to_le_bytes();
    let behind =
        |index: usize| (u32::from(BACKGROUND[index]) * u32::from(255 - channels[3]) / 255) as u8;
    [0, 1, 2].map(|index| channels[index].saturating_add(behind(index)))
}

/// Returns the largest difference in any channel.
fn distance(a: u32, b: u32) -> u8 {
    a.to_le_bytes().into_iter().zip(b.to_le_bytes()).map(|(a, b)| a.abs_diff(b)).fold(0, u8::max)
}

fn heat(a: u32, b: u32) -> [u8; 3] {
    let heat = distance(a, b);
    if a | b == 0 {
        BACKGROUND
    } else {
        [heat.saturating_mul(GAIN), heat.saturating_mul(GAIN / 2), heat]
    }
}
