//! The two errors, between two pictures.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64, u32x16};

use glam::{U8Vec4, Vec2};

use super::Query;
use super::canvas::Frame;
use super::lanes::LANES;
use super::raster::NONE;

/// The side of the blocks that the patch error is averaged over.
pub const PATCH: usize = 4;
/// The square of a full channel.
const UNIT: f32 = 255.0 * 255.0;

/// The side of a block with the pixels around it.
const AROUND: usize = PATCH + 2;
/// How many times over a mark counts where nothing else is near it.
const PROMINENCE: f32 = 24.0;

/// The triangles at or near a pixel that differs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    /// A triangle that the source shows there.
    pub source: Option<u32>,
    /// A triangle that the other scene shows there.
    pub other: Option<u32>,
    pub mark: Mark,
    /// Tells its block from the others of its picture.
    pub block: u32,
}

/// Why a block is named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    /// Its patch error is past the alarm level.
    Stark,
    /// One picture has a mark where the other is plain. That may be a lost decal, or just a lost dent.
    Faint,
    /// It is past [`Query::murmur`], among detail.
    Masked,
}

#[derive(Default)]
pub struct Difference {
    /// The sum of squared differences, in steps of 8-bit channels.
    pub squared: u64,
    /// The sum of the source's squares, likewise.
    pub source_squared: u64,
    pub patch: f32,
    pub faults: Vec<Fault>,
}

/// The sums over each patch of one picture.
pub struct Page {
    columns: usize,
    /// The squared differences, and those that no shift by a pixel explains.
    sums: Vec<[u32; 2]>,
    /// Whether a patch has to be judged again: it has changed, or has had a fault.
    pub stale: Vec<bool>,
    /// See [`Difference::source_squared`].
    source_squared: Option<u64>,
}

impl Page {
    /// Returns the page of a picture of this size that has not been judged.
    pub fn new(width: usize, height: usize) -> Self {
        let (columns, count) = (width / PATCH, width * height / (PATCH * PATCH));
        Self { columns, sums: vec![[0; 2]; count], stale: vec![true; count], source_squared: None }
    }

    /// Marks the patches whose errors depend on the pixels of a triangle.
    pub fn spoil(&mut self, mut corners: [Vec2; 3]) {
        corners.sort_unstable_by(|a, b| a.y.total_cmp(&b.y));
        let patches = |low: f32, high: f32, count: usize| {
            let [first, last] = [low - 1.0, high + 1.0].map(|own| (own / PATCH as f32) as usize);
            first.min(count)..last.saturating_add(1).min(count)
        };
        for row in patches(corners[0].y, corners[2].y, self.stale.len() / self.columns) {
            let top = (row * PATCH) as f32 - 1.0;
            let (left, right) = span(corners, [top, top + AROUND as f32]);
            self.stale[row * self.columns..][patches(left, right, self.columns)].fill(true);
        }
    }

    /// Compares the stale patches of two frames, and returns the difference over all patches.
    /// The outermost pixels serve only as neighbours.
    pub fn judge(&mut self, source: &Frame, other: &Frame, query: Query) -> Difference {
        let mut difference = Difference::default();
        let energy = dispatch!(Level::new(), simd => self.measure(simd, [source, other], query, &mut difference));
        difference.source_squared = *self.source_squared.get_or_insert(energy);
        difference.squared = self.sums.iter().map(|sums| u64::from(sums[0])).sum();
        difference.patch = mean(self.sums.iter().map(|sums| sums[1]).max().unwrap_or(0));
        difference
    }

    /// Goes through the frames four patches at a time. Returns the sum of the source's squares there.
    #[inline(always)]
    fn measure<S: Simd>(
        &mut self,
        simd: S,
        frames @ [source, other]: [&Frame; 2],
        query: Query,
        difference: &mut Difference,
    ) -> u64 {
        let (width, zero, mut energy) = (source.width, u32x16::splat(simd, 0), 0);
        let bands = (0..source.pixels.len()).step_by(PATCH * width);
        let starts = bands.flat_map(|band| (band..band + width).step_by(LANES));
        let strips =
            self.stale.as_chunks_mut::<4>().0.iter_mut().zip(self.sums.as_chunks_mut::<4>().0);
        for (start, (stale, sums)) in starts.zip(strips).filter(|(_, strip)| *strip.0 != [false; 4])
        {
            let (mut ours, mut theirs, mut any) = ([zero; PATCH], [zero; PATCH], zero);
            for row in 0..PATCH {
                ours[row] = load(simd, source, start + row * width).bitcast();
                theirs[row] = load(simd, other, start + row * width).bitcast();
                any |= ours[row] | theirs[row];
            }
            let (mut squared, mut outside) = (zero, [zero; PATCH]);
            if any.simd_ne(0).any_true() {
                let (our_range, their_range) =
                    (ranges(simd, source, start), ranges(simd, other, start));
                let mut own_energy = zero;
                for row in 0..PATCH {
                    let (a, b): (u8x64<S>, u8x64<S>) = (ours[row].bitcast(), theirs[row].bitcast());
                    own_energy += length_squared(a);
                    squared += length_squared(a.max(b) - a.min(b));
                    outside[row] = beyond(a, their_range[row]).max(beyond(b, our_range[row]));
                }
                energy += u64::from(own_energy.reduce_sum());
            }
            let (squared, total) =
                (fours(squared), fours(outside[0] + outside[1] + outside[2] + outside[3]));
            for patch in 0..4 {
                if !std::mem::take(&mut stale[patch]) {
                    continue;
                }
                sums[patch] = [squared[patch * PATCH], total[patch * PATCH]];
                let error = mean(sums[patch][1]);
                if error * PROMINENCE > query.alarm {
                    let mut errors = [[0; PATCH]; PATCH];
                    for (errors, row) in errors.iter_mut().zip(outside) {
                        errors.copy_from_slice(&row.to_array()[patch * PATCH..][..PATCH]);
                    }
                    stale[patch] =
                        difference.blame(frames, start + patch * PATCH, errors, error, query);
                }
            }
        }
        energy
    }
}

/// Returns how far left and right a triangle reaches in a `band` of rows. Its corners go downward.
fn span([a, b, c]: [Vec2; 3], band: [f32; 2]) -> (f32, f32) {
    let mut span = (f32::MAX, f32::MIN);
    let mut reach = |x: f32| span = (span.0.min(x), span.1.max(x));
    let [top, bottom] = band.map(|y| y.max(a.y).min(c.y));
    for (from, to) in [(a, c), (a, b), (b, c)] {
        if from.y <= bottom && to.y >= top {
            // For a level edge both shares are undefined, and its ends are taken.
            let [first, last] = [top, bottom].map(|y| (y - from.y) / (to.y - from.y));
            reach(from.x + (to.x - from.x) * first.max(0.0));
            reach(from.x + (to.x - from.x) * last.min(1.0));
        }
    }
    (span.0.min(span.1), span.1)
}

/// Returns the patch error of a sum over a patch.
#[inline(always)]
fn mean(sum: u32) -> f32 {
    sum as f32 / (UNIT * (PATCH * PATCH) as f32)
}

/// Returns the sum of every four lanes, in the first of them.
#[inline(always)]
fn fours<S: Simd>(values: u32x16<S>) -> [u32; LANES] {
    let pairs = values + values.slide_within_blocks::<2>(values);
    (pairs + pairs.slide_within_blocks::<1>(pairs)).to_array()
}

impl Difference {
    /// Records the pixels that have more than half their share of the error in the block at `corner`.
    /// Returns whether it is a fault.
    #[cold]
    fn blame(
        &mut self,
        frames: [&Frame; 2],
        corner: usize,
        errors: [[u32; PATCH]; PATCH],
        patch: f32,
        query: Query,
    ) -> bool {
        let mark = if patch > query.alarm {
            Mark::Stark
        } else if patch * prominence(frames, corner) > query.alarm {
            Mark::Faint
        } else if patch > query.murmur {
            Mark::Masked
        } else {
            return false;
        };
        let (faint, width) = (mark != Mark::Stark, frames[0].width);
        for (pixel, _) in errors
            .as_flattened()
            .iter()
            .enumerate()
            .filter(|(_, error)| **error as f32 > patch * UNIT / 2.0)
        {
            let center = corner + pixel / PATCH * width + pixel % PATCH;
            // Background that shows through a surface is a crack, however thin.
            let is_crack =
                frames[0].pixels[center] >> 24 == 255 && frames[1].pixels[center] >> 24 < 250;
            let reach = if faint { 0 } else { query.reach as isize };
            for offset in
                (-reach..=reach).flat_map(|y| (-reach..=reach).map(move |x| y * width as isize + x))
            {
                let at = center.wrapping_add_signed(offset);
                let [source, other] =
                    frames.map(|frame| frame.triangles.get(at).copied().filter(|&id| id != NONE));
                let other = other.filter(|_| !(faint && is_crack));
                let fault = Fault { source, other, mark, block: corner as u32 };
                if query.murmur.is_finite() || self.faults.last() != Some(&fault) {
                    self.faults.push(fault);
                }
            }
        }
        true
    }
}

/// Returns how many times over the error of the block at `corner` counts: once among detail, and
/// more where one picture is plain, so that the other's mark stands out.
fn prominence(frames: [&Frame; 2], corner: usize) -> f32 {
    let [a, b] = frames.map(|frame| {
        let row = |y: usize| {
            frame
                .pixels
                .get((corner + y * frame.width).checked_sub(frame.width + 1)?..)?
                .get(..AROUND)
        };
        let pixels = (0..AROUND)
            .filter_map(row)
            .flatten()
            .map(|pixel| U8Vec4::from_array(pixel.to_le_bytes()));
        let (low, high) = pixels.fold((U8Vec4::MAX, U8Vec4::ZERO), |(low, high), pixel| {
            (low.min(pixel), high.max(pixel))
        });
        high.saturating_sub(low).as_vec4().length_squared() / UNIT
    });
    // Within a large mark both pictures are plain, but far apart.
    let apart =
        [0, 1].map(|side| U8Vec4::from_array(frames[side].pixels[corner].to_le_bytes()).as_vec4());
    let mark = a.max(b).max(apart[0].distance_squared(apart[1]) / UNIT);
    (mark / (a.min(b) * 2.0 + 1e-4)).clamp(1.0, PROMINENCE)
}

#[inline(always)]
fn load<S: Simd>(simd: S, frame: &Frame, at: usize) -> u8x64<S> {
    u32x16::from_slice(simd, &frame.pixels[at..at + LANES]).bitcast()
}

/// Returns each pixel's sum of squared channels.
#[inline(always)]
fn length_squared<S: Simd>(pixels: u8x64<S>) -> u32x16<S> {
    let packed: u32x16<S> = pixels.bitcast();
    let (red, green, blue, alpha) =
        (packed & 255, (packed >> 8) & 255, (packed >> 16) & 255, packed >> 24);
    red * red + green * green + blue * blue + alpha * alpha
}

/// Returns the lowest and the highest channels around each pixel of four rows from `start` on.
/// The first and the last row of the frame are their own neighbours.
#[inline(always)]
fn ranges<S: Simd>(simd: S, frame: &Frame, start: usize) -> [[u8x64<S>; 2]; PATCH] {
    let last = frame.pixels.len() - LANES;
    let mut across = [[u8x64::splat(simd, 0); 2]; AROUND];
    for (row, range) in across.iter_mut().enumerate() {
        let at = (start + row * frame.width).checked_sub(frame.width).unwrap_or(start);
        let at = if at > last { at - frame.width } else { at };
        let (left, right) = (load(simd, frame, at.max(1) - 1), load(simd, frame, last.min(at + 1)));
        let middle = load(simd, frame, at);
        *range = [left.min(middle).min(right), left.max(middle).max(right)];
    }
    let mut ranges = [across[0]; PATCH];
    for (range, [above, own, below]) in ranges.iter_mut().zip(across.array_windows()) {
        *range = [above[0].min(own[0]).min(below[0]), above[1].max(own[1]).max(below[1])];
    }
    ranges
}

/// Returns the squared distance of `pixels` from a range.
#[inline(always)]
fn beyond<S: Simd>(pixels: u8x64<S>, [low, high]: [u8x64<S>; 2]) -> u32x16<S> {
    length_squared(low.saturating_sub(pixels) | pixels.saturating_sub(high))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const WIDTH: usize = 32;

    fn frame(pixel: impl Fn(usize, usize) -> u32) -> Frame {
        let inside = |x: usize, y: usize| (4..WIDTH - 4).contains(&x) && (4..12).contains(&y);
        let pixels = (0..WIDTH * 16).map(|at| (at % WIDTH, at / WIDTH));
        let pixels = pixels.map(|(x, y)| if inside(x, y) { pixel(x, y) } else { 0 }).collect();
        Frame { width: WIDTH, pixels, triangles: vec![7; WIDTH * 16] }
    }

    #[test]
    fn an_edge_may_move_one_pixel_but_not_two() {
        let white_until = |edge: usize| frame(move |x, _| if x < edge { u32::MAX } else { 0 });
        let moved = |by: usize| {
            Page::new(WIDTH, 16).judge(
                &white_until(16),
                &white_until(16 + by),
                Query { alarm: 0.5, ..Query::ERRORS },
            )
        };
        assert_eq!((moved(1).patch, moved(1).faults.len()), (0.0, 0));
        assert_eq!(moved(1).squared * 12, moved(1).source_squared);
        // Two columns are off by 1 in four channels, but for the pixel beside the background.
        // They cross two blocks.
        assert_eq!((moved(2).patch, moved(2).faults.len()), (1.75, 2));
    }

    /// The patch error as it is defined, one pixel and one channel at a time.
    fn plain_patch(a: &Frame, b: &Frame) -> f32 {
        let outside = |at: usize, own: &Frame, other: &Frame| -> u32 {
            let channel = |index: usize| {
                let around =
                    [at - WIDTH, at, at + WIDTH].into_iter().flat_map(|row| row - 1..=row + 1);
                let values: Vec<u8> =
                    around.map(|at| other.pixels[at].to_le_bytes()[index]).collect();
                let value = own.pixels[at].to_le_bytes()[index];
                let nearest =
                    value.clamp(*values.iter().min().unwrap(), *values.iter().max().unwrap());
                u32::from(value.abs_diff(nearest)).pow(2)
            };
            (0..4).map(channel).sum()
        };
        let block = |corner: usize| {
            let pixels = (0..16).map(|pixel| corner + pixel / 4 * WIDTH + pixel % 4);
            pixels.map(|at| outside(at, a, b).max(outside(at, b, a))).sum::<u32>() as f32
                / (UNIT * 16.0)
        };
        let corners =
            [4, 8].into_iter().flat_map(|y| (4..WIDTH - 4).step_by(4).map(move |x| y * WIDTH + x));
        corners.map(block).fold(0.0, f32::max)
    }

    proptest! {
        #![proptest_config(crate::quick_cases())]
        #[test]
        fn the_patch_error_follows_its_definition(pixels in prop::collection::vec(any::<(u32, u32)>(), WIDTH * 16)) {
            let a = frame(|x, y| pixels[y * WIDTH + x].0);
            let b = frame(|x, y| pixels[y * WIDTH + x].1);
            prop_assert_eq!(Page::new(WIDTH, 16).judge(&a, &b, Query::ERRORS).patch, plain_patch(&a, &b));
        }
    }
}
