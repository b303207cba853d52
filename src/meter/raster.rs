//! Which triangle is nearest at each sample of one tile.
//!
//! A cell has four samples on a rotated grid, and a block of 2×2 cells fills the sixteen lanes.
//! Blocks are numbered row by row, and cells block by block.
//!
//! The work is done in stages, each a short loop over many triangles: set up, list the blocks that
//! are touched, fill them. That keeps the processor from waiting on branches it cannot foresee.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, mask32x16, u32x16};
use glam::{Mat3A, Vec2, Vec3A, Vec3Swizzles, Vec4};

use super::canvas::View;
use super::lanes::{LANES, Stream, per_lane};

/// Cells along a tile's side.
pub const TILE: usize = 32;
/// Blocks along a tile's side.
pub const BLOCKS: usize = TILE / 2;
/// Stands for no triangle.
pub const NONE: u32 = u32::MAX;
/// Where the samples lie in a cell, in eighths.
pub const SAMPLES: [[u8; 2]; 4] = [[3, 1], [7, 3], [1, 5], [5, 7]];
/// How many triangles go through each stage together.
const BATCH: usize = 256;
/// Blocks are tested in squares of this side.
const STAMP: usize = 4;
/// A back is drawn nearer by this share of the scene's radius. Where a thin plate has become two faces in
/// one plane, a GPU may show either, so the worse is judged, and not the one that rounding picks.
const TIE: f32 = 2e-5;

/// Where each lane's sample lies in its block.
const ACROSS: [f32; LANES] =
    per_lane!(|lane| (lane / 4 % 2) as f32 + SAMPLES[lane % 4][0] as f32 / 8.0);
const DOWN: [f32; LANES] = per_lane!(|lane| (lane / 8) as f32 + SAMPLES[lane % 4][1] as f32 / 8.0);

/// Where a tile lies, and what of it is to be drawn.
#[derive(Clone, Copy)]
pub struct Window {
    /// In cells.
    pub origin: Vec2,
    /// A bit for each block of each row.
    pub wanted: [u16; BLOCKS],
}

/// The nearest triangle at each sample of a block.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Block {
    /// Larger is nearer.
    pub depths: [f32; LANES],
    pub triangles: [u32; LANES],
}

impl Block {
    pub const EMPTY: Self = Self { depths: [f32::MIN; LANES], triangles: [NONE; LANES] };
}

/// What is done with the samples of a triangle that are nearer than those in their block.
pub trait Sink {
    fn accept<S: Simd>(
        &mut self,
        triangle: u32,
        block: (usize, &mut Block),
        nearer: mask32x16<S>,
        depths: f32x16<S>,
    );
}

/// Records each triangle as the nearest.
pub struct Occlude;

impl Sink for Occlude {
    #[inline(always)]
    fn accept<S: Simd>(
        &mut self,
        triangle: u32,
        (_, block): (usize, &mut Block),
        nearer: mask32x16<S>,
        depths: f32x16<S>,
    ) {
        let simd = depths.simd;
        let old = f32x16::load_array_ref(simd, &block.depths);
        // A plain select would compile to a masked store, which stalls AMD's processors up to Zen 3.
        nearer
            .select(depths, f32x16::splat(simd, f32::MIN))
            .max(old)
            .store_array(&mut block.depths);
        let old = u32x16::load_array_ref(simd, &block.triangles);
        nearer.select(u32x16::splat(simd, triangle), old).store_array(&mut block.triangles);
    }
}

/// Returns twice a triangle's area on screen, which is positive if its front is seen.
#[inline(always)]
pub fn signed_area([a, b, c]: [Vec3A; 3]) -> f32 {
    (c - a).truncate().perp_dot((b - a).truncate())
}

/// A triangle as four linear functions over a tile: its sides, each positive inside, and its depth.
#[derive(Clone, Copy, Default)]
struct Setup {
    along_x: Vec4,
    along_y: Vec4,
    at_origin: Vec4,
    /// Its box in blocks: the first column and row, and those past the last.
    bounds: [i32; 4],
    /// Where its blocks end among those touched.
    end: usize,
}

impl Setup {
    /// The two triangles at an edge get exactly opposite numbers, so no sample falls between them.
    #[inline(always)]
    fn new(corners: [Vec3A; 3], origin: Vec2, tie: f32) -> Self {
        let [a, b, c] = corners.map(|corner| corner - Vec3A::from(origin.extend(0.0)));
        let Mat3A { x_axis: x, y_axis: y, z_axis: z } = Mat3A::from_cols(a, b, c).transpose();
        let area = signed_area(corners);
        let (along_x, along_y) = (y.zxy() - y.yzx(), x.yzx() - x.zxy());
        let at_origin = x.zxy() * y.yzx() - x.yzx() * y.zxy();
        let rise = (z - a.z) / area;
        let slope = Vec2::new(along_x.dot(rise), along_y.dot(rise));

        let (low, high) = (a.min(b).min(c) * 0.5, a.max(b).max(c) * 0.5 + 1.0);
        let bounds = Vec4::new(low.x, low.y, high.x, high.y);
        let sign = 1f32.copysign(area);
        let depth = a.z - slope.dot(a.truncate()) + (-sign * tie).max(0.0);
        Self {
            along_x: (along_x * sign).extend(slope.x),
            along_y: (along_y * sign).extend(slope.y),
            at_origin: (at_origin * sign).extend(depth),
            bounds: whole(bounds.max(Vec4::ZERO).min(Vec4::splat(BLOCKS as f32))),
            end: 0,
        }
    }

    #[inline(always)]
    fn at<S: Simd>(&self, function: usize, x: f32x16<S>, y: f32x16<S>) -> f32x16<S> {
        x * self.along_x[function] + y * self.along_y[function] + self.at_origin[function]
    }

    #[inline(always)]
    fn covers<S: Simd>(&self, x: f32x16<S>, y: f32x16<S>) -> mask32x16<S> {
        self.at(0, x, y).min(self.at(1, x, y)).min(self.at(2, x, y)).simd_ge(0.0)
    }

    /// Returns the sides on a grid of this `step`, each taken where it is farthest inside of a
    /// square that has its `center` and its `reach` from each place.
    #[inline(always)]
    fn grown(&self, step: f32, center: f32, reach: f32) -> Self {
        let Self { along_x, along_y, .. } = *self;
        let gain = (along_x + along_y) * center + (along_x.abs() + along_y.abs()) * reach;
        let at_origin = self.at_origin + gain;
        Self { along_x: along_x * step, along_y: along_y * step, at_origin, ..*self }
    }

    /// Returns which blocks are covered, and do not lie past its box.
    #[inline(always)]
    fn reaches<S: Simd>(&self, column: i32x16<S>, row: i32x16<S>) -> mask32x16<S> {
        self.covers(column.to_float(), row.to_float())
            & column.simd_lt(self.bounds[2])
            & row.simd_lt(self.bounds[3])
    }
}

/// Rounds small numbers that are not negative down, or up from within a thousandth of the next.
#[inline(always)]
pub fn whole(numbers: Vec4) -> [i32; 4] {
    // Adding a number this large leaves the whole part in the lowest bits.
    const SHIFT: f32 = (3 << 22) as f32;
    bytemuck::cast::<_, [i32; 4]>(numbers - 0.499 + SHIFT).map(|bits| bits & 0xf_ffff)
}

/// The visibility buffer of one tile at a time.
pub struct Raster {
    pub blocks: [Block; BLOCKS * BLOCKS],
    setups: [Setup; BATCH],
    touched: Stream,
}

impl Default for Raster {
    fn default() -> Self {
        Self {
            blocks: [Block::EMPTY; BLOCKS * BLOCKS],
            setups: [Setup::default(); BATCH],
            touched: Stream::default(),
        }
    }
}

impl Raster {
    /// Passes each wanted block that one of `triangles` may touch to `sink`.
    #[inline(always)]
    pub fn draw<S: Simd>(
        &mut self,
        simd: S,
        view: View,
        window: &Window,
        triangles: &[u32],
        sink: &mut impl Sink,
    ) {
        let (across, down) = (f32x16::load_array(simd, ACROSS), f32x16::load_array(simd, DOWN));
        let tie = TIE * view.camera.radius;
        for triangles in triangles.chunks(BATCH) {
            for (setup, &triangle) in self.setups.iter_mut().zip(triangles) {
                *setup = Setup::new(view.corners(triangle), window.origin, tie);
            }
            self.list_blocks(simd, window, triangles.len());

            let mut start = 0;
            for (&setup, &triangle) in self.setups.iter().zip(triangles) {
                for &index in &self.touched.as_slice()[start..setup.end] {
                    let index = index as usize % (BLOCKS * BLOCKS);
                    let (x, y) = (across + STEPS[index % BLOCKS], down + STEPS[index / BLOCKS]);
                    let (block, depths) = (&mut self.blocks[index], setup.at(3, x, y));
                    let nearer = depths.simd_gt(f32x16::load_array_ref(simd, &block.depths));
                    sink.accept(triangle, (index, block), nearer & setup.covers(x, y), depths);
                }
                start = setup.end;
            }
        }
    }

    /// Lists for each of `count` triangles the wanted blocks that are not wholly outside a side.
    /// A large triangle is first tested against whole stamps, since a sliver misses most of them.
    #[inline(always)]
    fn list_blocks<S: Simd>(&mut self, simd: S, window: &Window, count: usize) {
        let columns = i32x16::load_array(simd, per_lane!(|lane| (lane % STAMP) as i32));
        let rows = i32x16::load_array(simd, per_lane!(|lane| (lane / STAMP) as i32));
        let is_whole = window.wanted == [u16::MAX; BLOCKS];
        self.touched.clear();
        for setup in &mut self.setups[..count] {
            let [left, top, right, bottom] = setup.bounds;
            let blocks = setup.grown(2.0, 1.0, 0.9);
            let mut stamps = u64::from(left < right && top < bottom);
            if (right - left).max(bottom - top) > STAMP as i32 {
                let (column, row) = (columns * STAMP as i32 + left, rows * STAMP as i32 + top);
                stamps = blocks.grown(1.0, 1.5, 1.6).reaches(column, row).to_bitmask();
            }
            while stamps != 0 {
                let stamp = stamps.trailing_zeros() as usize;
                stamps &= stamps - 1;
                let left = left + (stamp % STAMP * STAMP) as i32;
                let top = top + (stamp / STAMP * STAMP) as i32;
                let (column, row) = (columns + left, rows + top);
                let mut touched = blocks.reaches(column, row);
                if !is_whole {
                    touched &= mask32x16::from_bitmask(simd, window.stamp(left, top));
                }
                self.touched.push(((row << BLOCKS.ilog2()) + column).cast_unsigned(), touched);
            }
            setup.end = self.touched.as_slice().len();
        }
    }
}

/// Where each column and each row of blocks starts.
const STEPS: [f32; BLOCKS] = per_lane!(|lane| 2.0 * lane as f32);

impl Window {
    /// Returns a bit for each wanted block of a stamp.
    #[inline(always)]
    fn stamp(&self, left: i32, top: i32) -> u64 {
        let row = |row: usize| u64::from(self.wanted[(top as usize + row) % BLOCKS]) >> left & 15;
        row(0) | row(1) << 4 | row(2) << 8 | row(3) << 12
    }
}
