//! Shades what shows in a tile.
//!
//! A fragment is the samples of one cell that one triangle shows in. It is shaded once, at their centre.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, mask32x16, u8x16, u8x64, u32x16};
use glam::{Vec2, Vec3, Vec4};

use super::canvas::View;
use super::lanes::{LANES, Stream, per_lane};
use super::raster::{NONE, SAMPLES, signed_area};
use super::shade::{GROUPS, NORMAL, PACKET, Packet, Surface};

/// A full channel of a shaded colour. Sixteen of them fit in 16 bits.
pub const FULL: f32 = 255.0 * 16.0;
/// The centre of any set of samples is a whole number of these parts of a cell.
const PARTS: u8 = 48;
/// That centre for each set, along X and along Y.
const CENTERS: [[u8; LANES]; 2] =
    [per_lane!(|samples| center(samples, 0)), per_lane!(|samples| center(samples, 1))];

const fn center(samples: usize, axis: usize) -> u8 {
    let (mut sum, mut sample) = (0, 0);
    while sample < 4 {
        sum += (samples >> sample & 1) as u8 * SAMPLES[sample][axis] * (PARTS / 8);
        sample += 1;
    }
    if samples == 0 { 0 } else { sum / samples.count_ones() as u8 }
}

#[derive(Default)]
pub struct Fragments {
    pub triangles: Stream,
    /// The cell times 16, and a bit for each sample.
    pub places: Stream,
}

impl Fragments {
    pub fn clear(&mut self) {
        self.triangles.clear();
        self.places.clear();
    }

    #[inline(always)]
    pub fn push<S: Simd>(&mut self, triangles: u32x16<S>, places: u32x16<S>, chosen: mask32x16<S>) {
        self.triangles.push(triangles, chosen);
        self.places.push(places, chosen);
    }
}

/// Scratch memory for shading.
#[derive(Default)]
pub struct Shader {
    /// For each posed triangle that shows: where its planes are.
    slots: Vec<u32>,
    /// For each group of varyings: its value at the tile's origin, and its slopes along X and Y.
    planes: [Vec<[Vec4; 3]>; GROUPS],
    /// Surfaces, each with a range of triangles that have it.
    runs: Vec<(u32, Range<u32>)>,
    sorted: Fragments,
    packet: Box<Packet>,
    /// For each fragment: RGBA from 0 to [`FULL`], not premultiplied, with red in the lowest 16 bits.
    pub colors: Vec<u64>,
}

impl Shader {
    /// Sorts `fragments` by surface, keeping their order otherwise, and works out their colours.
    /// `triangles` has all of theirs, in rising order.
    #[inline(always)]
    pub fn shade<S: Simd>(
        &mut self,
        simd: S,
        view: View,
        origin: Vec2,
        triangles: &[u32],
        fragments: &mut Fragments,
    ) {
        self.prepare(view, origin, triangles, fragments);
        let count = fragments.triangles.as_slice().len();
        self.colors.resize(self.colors.len().max(count + LANES), 0);
        self.sorted.clear();
        let is_mixed = self.runs.len() > 1;
        let mut start = 0;
        for run in 0..self.runs.len() {
            let (surface, own) = self.runs[run].clone();
            let surface = &view.posed.surfaces[surface as usize];
            if is_mixed {
                for at in (0..count).step_by(LANES) {
                    let triangles = fragments.triangles.load(simd, at);
                    let exists = u32x16::load_array(simd, per_lane!(|lane| lane as u32))
                        .simd_lt((count - at) as u32);
                    let chosen = (triangles - own.start).simd_lt(own.end - own.start) & exists;
                    self.sorted.push(triangles, fragments.places.load(simd, at), chosen);
                }
            }
            let queue = if is_mixed { &self.sorted } else { &*fragments };
            let end = queue.triangles.as_slice().len();
            for first in (start..end).step_by(PACKET) {
                let range = first..end.min(first + PACKET);
                let planes = (&self.slots[..], &self.planes);
                interpolate(simd, surface, planes, queue, range, &mut self.packet);
                surface.fetch(simd, &mut self.packet);
                for batch in 0..self.packet.batches() {
                    let color = surface.shade(simd, &self.packet, batch, Vec3::ZERO, view.camera);
                    store(color, &mut self.colors[first + batch * LANES..][..LANES]);
                }
            }
            start = end;
        }
        if is_mixed {
            std::mem::swap(fragments, &mut self.sorted);
        }
    }

    /// Works out the planes and the runs of the triangles that have fragments.
    #[inline(always)]
    fn prepare(&mut self, view: View, origin: Vec2, triangles: &[u32], fragments: &Fragments) {
        self.slots.resize(self.slots.len().max(view.posed.triangles.len()), 0);
        self.runs.clear();
        let slots = &mut self.slots[..];
        fragments.triangles.as_slice().iter().for_each(|&own| slots[own as usize] = NONE);
        // The sorted fragments are not needed yet, and lend their memory.
        let shown = &mut self.sorted.triangles;
        shown.clear();
        triangles.iter().for_each(|&own| shown.push_if(own, slots[own as usize] == NONE));
        for planes in &mut self.planes {
            planes.resize(planes.len().max(shown.as_slice().len()), [Vec4::ZERO; 3]);
        }

        for (slot, &index) in shown.as_slice().iter().enumerate() {
            slots[index as usize] = slot as u32;
            let triangle = view.posed.triangles[index as usize];
            match self.runs.last_mut() {
                Some((surface, own)) if *surface == triangle.surface => own.end = index + 1,
                _ => self.runs.push((triangle.surface, index..index + 1)),
            }
            let corners @ [a, b, c] = view.corners(index);
            let area = signed_area(corners);
            let [of_b, of_c] = [c - a, a - b].map(|side| side.truncate().perp() * area.recip());
            let offset = origin - a.truncate();
            for &group in &view.posed.surfaces[triangle.surface as usize].groups {
                let [at, b, c] =
                    triangle.vertices.map(|vertex| view.posed.varyings[group][vertex as usize]);
                let (along_x, along_y) =
                    ((b - at) * of_b.x + (c - at) * of_c.x, (b - at) * of_b.y + (c - at) * of_c.y);
                let at = if group == NORMAL { at.with_w(1f32.copysign(area)) } else { at };
                self.planes[group][slot] =
                    [at + along_x * offset.x + along_y * offset.y, along_x, along_y];
            }
        }
    }
}

/// Fills `packet` with the varyings of some fragments of one surface.
#[inline(always)]
fn interpolate<S: Simd>(
    simd: S,
    surface: &Surface,
    (slots, planes): (&[u32], &[Vec<[Vec4; 3]>; GROUPS]),
    fragments: &Fragments,
    range: Range<usize>,
    packet: &mut Packet,
) {
    packet.count = range.len();
    for batch in 0..packet.batches() {
        let places = fragments.places.load(simd, range.start + batch * LANES);
        let cells =
            [(places >> 5) & 30 | (places >> 4) & 1, (places >> 9) & 30 | (places >> 5) & 1];
        for axis in 0..2 {
            let centers = u8x64::block_splat(u8x16::load_array(simd, CENTERS[axis]));
            let within = centers.swizzle_dyn_within_blocks((places & 15).bitcast::<u8x64<S>>());
            let [cell, within]: [f32x16<S>; 2] =
                [cells[axis].cast_signed().to_float(), within.bitcast::<i32x16<S>>().to_float()];
            (cell + within * f32::from(PARTS).recip())
                .store_slice(&mut packet.places[axis][batch * LANES..][..LANES]);
        }
    }
    let [xs, ys] = &packet.places;
    for &group in &surface.groups {
        let (planes, triangles) =
            (&planes[group][..], &fragments.triangles.as_slice()[range.clone()]);
        for (((value, &triangle), &x), &y) in
            packet.varyings[group].iter_mut().zip(triangles).zip(xs).zip(ys)
        {
            let [at, along_x, along_y] = planes[slots[triangle as usize] as usize];
            *value = at + along_x * x + along_y * y;
        }
    }
}

#[inline(always)]
fn store<S: Simd>([red, green, blue, alpha]: [f32x16<S>; 4], colors: &mut [u64]) {
    let (first, second) =
        (steps(red) | steps(green) << 16).interleave(steps(blue) | steps(alpha) << 16);
    let halves: &mut [i32] = bytemuck::cast_slice_mut(colors);
    first.store_slice(&mut halves[..LANES]);
    second.store_slice(&mut halves[LANES..]);
}

#[inline(always)]
fn steps<S: Simd>(channel: f32x16<S>) -> i32x16<S> {
    (channel * FULL + 0.5).to_int()
}
