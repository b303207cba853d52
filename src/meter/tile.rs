//! Draws one tile: rasterises, gathers fragments, shades them, and resolves them into pixels.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u16x32, u32x16, u64x8};

use super::canvas::{Bin, Frame, View};
use super::fragments::{Fragments, Shader};
use super::lanes::{LANES, columns, per_lane};
use super::layers::Layers;
use super::raster::{BLOCKS, Block, NONE, Occlude, Raster, TILE, Window};

/// Coverage is counted in these parts of a sample.
pub const COVERAGE_PARTS: u32 = 16;
/// A see-through fragment can name its pixel's triangle if it is worth this many samples.
const NOTICEABLE: f32 = 0.4;

/// Scratch memory for one tile at a time.
///
/// Its pixels are numbered as cells are, or as blocks are where a pixel has four cells.
pub struct Tile {
    raster: Raster,
    fragments: Fragments,
    layers: Layers,
    shader: Shader,
    /// For each pixel: the sum of its samples' colours, and its triangle in [`Frame::triangles`].
    colors: [u64; TILE * TILE],
    names: [u32; TILE * TILE],
}

impl Default for Tile {
    fn default() -> Self {
        Self {
            raster: Raster::default(),
            fragments: Fragments::default(),
            layers: Layers::default(),
            shader: Shader::default(),
            colors: [0; TILE * TILE],
            names: [NONE; TILE * TILE],
        }
    }
}

impl Tile {
    /// Finds the fragments of a tile, and returns their triangles, each perhaps many times.
    #[inline(always)]
    pub fn sight<S: Simd>(
        &mut self,
        simd: S,
        view: View,
        window: &Window,
        bin: &Bin,
    ) -> [&[u32]; 2] {
        self.layers.clear();
        self.raster.draw(simd, view, window, &bin.opaque, &mut Occlude);
        self.raster.draw(simd, view, window, &bin.see_through, &mut self.layers);
        self.gather(simd, view.camera.cell_shift);
        [self.fragments.triangles.as_slice(), self.layers.fragments.triangles.as_slice()]
    }

    /// Turns the visibility buffer into fragments and names, and leaves it empty.
    #[inline(always)]
    fn gather<S: Simd>(&mut self, simd: S, cell_shift: usize) {
        let (none, far) = (u32x16::splat(simd, NONE), f32x16::splat(simd, f32::MIN));
        let cells = u32x16::load_array(simd, per_lane!(|lane| lane as u32));
        self.fragments.clear();
        for (row, blocks) in self.raster.blocks.as_chunks_mut::<BLOCKS>().0.iter_mut().enumerate() {
            let (mut names, mut ranks) = ([none; 4], [far; 4]);
            for (group, blocks) in blocks.as_chunks_mut::<4>().0.iter_mut().enumerate() {
                let (mut triangles, mut depths) = ([none; 4], [far; 4]);
                for (index, block) in blocks.iter().enumerate() {
                    triangles[index] = u32x16::load_array_ref(simd, &block.triangles);
                    depths[index] = f32x16::load_array_ref(simd, &block.depths);
                }
                if (triangles[0] & triangles[1] & triangles[2] & triangles[3])
                    .simd_eq(NONE)
                    .all_true()
                {
                    continue;
                }
                *blocks = [Block::EMPTY; 4];
                let (triangles, mut depths) = (columns(triangles), columns(depths));
                let cells = cells + (4 * (BLOCKS * row + 4 * group)) as u32;
                queue(&mut self.fragments, cells, triangles);

                let flip = names_farthest(cells >> (2 * cell_shift as u32), cell_shift) << 31;
                for (depth, triangle) in depths.iter_mut().zip(triangles) {
                    let rank = (depth.bitcast::<u32x16<S>>() ^ flip).bitcast();
                    *depth = triangle.simd_eq(NONE).select(far, rank);
                }
                (names[group], ranks[group]) = highest(triangles, depths);
            }
            if cell_shift == 0 {
                for (group, names) in names.into_iter().enumerate() {
                    names.store_slice(&mut self.names[(4 * row + group) * LANES..][..LANES]);
                }
            } else {
                let (names, _) = highest(columns(names), columns(ranks));
                names.store_slice(&mut self.names[row * LANES..][..LANES]);
            }
        }
    }

    /// Shades the fragments that [`Self::sight`] has found, and adds up each pixel's.
    /// Adds what each triangle fills to `coverage`, unless that is empty.
    #[inline(always)]
    pub fn shade<S: Simd>(
        &mut self,
        simd: S,
        view: View,
        window: &Window,
        bin: &Bin,
        coverage: &mut [u32],
    ) {
        // The layers go first, since they decide how much of each opaque fragment shows.
        for is_layered in [true, false].into_iter().skip(usize::from(bin.see_through.is_empty())) {
            let (triangles, fragments) = match is_layered {
                true => (&bin.see_through, &mut self.layers.fragments),
                false => (&bin.opaque, &mut self.fragments),
            };
            self.shader.shade(simd, view, window.origin, triangles, fragments);
            if is_layered {
                self.layers.composite(&self.shader.colors);
            }
        }
        if !self.layers.deposits.is_empty() {
            return self.add_with_layers(view.camera.cell_shift, coverage);
        }
        let (places, to_pixel) = (self.fragments.places.as_slice(), 4 + 2 * view.camera.cell_shift);
        for (&place, &color) in places.iter().zip(&self.shader.colors) {
            let pixel = (place >> to_pixel) as usize % (TILE * TILE);
            self.colors[pixel] += color * u64::from((place & 15).count_ones());
        }
        if !coverage.is_empty() {
            for (&place, &triangle) in places.iter().zip(self.fragments.triangles.as_slice()) {
                coverage[triangle as usize] += (place & 15).count_ones() * COVERAGE_PARTS;
            }
        }
    }

    fn add_with_layers(&mut self, cell_shift: usize, coverage: &mut [u32]) {
        let pixel = |place: u32| place as usize >> (4 + 2 * cell_shift);
        let Fragments { triangles, places } = &self.fragments;
        let opaque = triangles.as_slice().iter().zip(places.as_slice()).zip(&self.shader.colors);
        let opaque =
            opaque.map(|((&triangle, &place), &color)| self.layers.under(triangle, place, color));
        for deposit in self.layers.deposits.iter().copied().chain(opaque) {
            self.colors[pixel(deposit.place)] += deposit.premultiplied();
            if let Some(sum) = coverage.get_mut(deposit.triangle as usize) {
                *sum += (deposit.weight * COVERAGE_PARTS as f32).round() as u32;
            }
        }
        for deposit in self.layers.deposits.iter().rev().filter(|own| own.weight > NOTICEABLE) {
            let pixel = pixel(deposit.place);
            if self.names[pixel] == NONE || names_farthest(pixel as u32, cell_shift) == 0 {
                self.names[pixel] = deposit.triangle;
            }
        }
    }

    /// Moves the tile's pixels to their place in `frame`, from `left` and `top` on.
    #[inline(always)]
    pub fn resolve<S: Simd>(
        &mut self,
        simd: S,
        frame: &mut Frame,
        [left, top]: [usize; 2],
        cell_shift: usize,
    ) {
        // A sum is of `4 << 2 × cell_shift` samples, each 16 times too large.
        let shift = 6 + 2 * cell_shift as u32;
        for row in 0..BLOCKS {
            if cell_shift == 0 {
                for half in 0..2 {
                    let first = (2 * row + half) * 2 * LANES;
                    let (a, b) =
                        (self.take(simd, first, shift), self.take(simd, first + LANES, shift));
                    let (colors, names) = (rows_of(a.0, b.0), rows_of(a.1, b.1));
                    frame.store([left + half * LANES, top + 2 * row], colors.0, names.0);
                    frame.store([left + half * LANES, top + 2 * row + 1], colors.1, names.1);
                }
            } else {
                let (colors, names) = self.take(simd, row * LANES, shift);
                frame.store([left, top + row], colors, names);
            }
        }
    }

    /// Returns the colours and the names of sixteen pixels, and clears their sums.
    #[inline(always)]
    fn take<S: Simd>(&mut self, simd: S, first: usize, shift: u32) -> (u32x16<S>, u32x16<S>) {
        let sums: &mut [u16] = bytemuck::cast_slice_mut(&mut self.colors[first..first + LANES]);
        let half = 1 << (shift - 1);
        let low = (u16x32::from_slice(simd, &sums[..32]) + half) >> shift;
        let high = (u16x32::from_slice(simd, &sums[32..]) + half) >> shift;
        sums.fill(0);
        (
            low.relaxed_narrow(high).bitcast(),
            u32x16::from_slice(simd, &self.names[first..first + LANES]),
        )
    }
}

/// Queues a fragment for each triangle of each of sixteen cells, given the triangle at each sample.
#[inline(always)]
fn queue<S: Simd>(fragments: &mut Fragments, cells: u32x16<S>, triangles: [u32x16<S>; 4]) {
    for first in 0..4 {
        let (own, mut places) = (triangles[first], cells << 4 | 1 << first);
        let mut is_first = own.simd_ne(NONE);
        for (sample, &other) in triangles.iter().enumerate() {
            if sample < first {
                is_first &= own.simd_ne(other);
            } else if sample > first {
                places = own.simd_eq(other).select(places | 1 << sample, places);
            }
        }
        fragments.push(own, places, is_first);
    }
}

/// Returns in each lane the one of four names that ranks highest, and its rank.
#[inline(always)]
fn highest<S: Simd>(names: [u32x16<S>; 4], ranks: [f32x16<S>; 4]) -> (u32x16<S>, f32x16<S>) {
    let (mut name, mut rank) = (names[0], ranks[0]);
    for other in 1..4 {
        let wins = ranks[other].simd_gt(rank);
        (name, rank) = (wins.select(names[other], name), wins.select(ranks[other], rank));
    }
    (name, rank)
}

/// Returns 1 for the pixels that name their farthest triangle, as on a chessboard, and 0 for the others.
#[inline(always)]
fn names_farthest<T>(pixel: T, cell_shift: usize) -> T
where
    T: Copy
        + std::ops::Shr<u32, Output = T>
        + std::ops::BitXor<Output = T>
        + std::ops::BitAnd<u32, Output = T>,
{
    (pixel ^ (pixel >> if cell_shift == 0 { 1 } else { BLOCKS.ilog2() })) & 1
}

/// Returns the upper and the lower cells of eight blocks.
#[inline(always)]
fn rows_of<S: Simd>(first: u32x16<S>, second: u32x16<S>) -> (u32x16<S>, u32x16<S>) {
    let (upper, lower) = first.bitcast::<u64x8<S>>().deinterleave(second.bitcast::<u64x8<S>>());
    (upper.bitcast(), lower.bitcast())
}
