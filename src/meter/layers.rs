//! The see-through surfaces of one tile, composited from front to back.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16};
use glam::{BVec4A, U16Vec4, Vec4};

use super::fragments::{FULL, Fragments};
use super::raster::{Block, Sink, TILE};

/// The see-through fragments that are in front of everything opaque.
pub struct Layers {
    pub fragments: Fragments,
    depths: Vec<f32>,
    /// How much of each sample the layers let through.
    clarity: [Vec4; TILE * TILE],
    /// What each fragment adds, nearest first.
    pub deposits: Vec<Deposit>,
}

/// What a fragment adds to its cell.
#[derive(Clone, Copy)]
pub struct Deposit {
    pub triangle: u32,
    pub place: u32,
    pub color: u64,
    /// How many samples it is worth.
    pub weight: f32,
    depth: f32,
}

impl Default for Layers {
    fn default() -> Self {
        Self {
            fragments: Fragments::default(),
            depths: Vec::new(),
            clarity: [Vec4::ONE; TILE * TILE],
            deposits: Vec::new(),
        }
    }
}

/// Queues the fragments of a triangle, and leaves the depths as they are.
impl Sink for Layers {
    #[inline(always)]
    fn accept<S: Simd>(
        &mut self,
        triangle: u32,
        (block, _): (usize, &mut Block),
        nearer: mask32x16<S>,
        depths: f32x16<S>,
    ) {
        let bits = nearer.to_bitmask() as u32;
        for quarter in 0..if bits == 0 { 0 } else { 4 } {
            let samples = bits >> (4 * quarter) & 15;
            if samples != 0 {
                self.fragments.triangles.push_if(triangle, true);
                self.fragments.places.push_if((4 * block + quarter) as u32 * 16 + samples, true);
                self.depths.push(depths[4 * quarter + samples.trailing_zeros() as usize]);
            }
        }
    }
}

impl Layers {
    pub fn clear(&mut self) {
        self.fragments.clear();
        self.depths.clear();
        self.deposits.clear();
    }

    /// Works out the deposits of the fragments, which have these `colors`.
    pub fn composite(&mut self, colors: &[u64]) {
        let Fragments { triangles, places } = &self.fragments;
        let all = triangles.as_slice().iter().zip(places.as_slice()).zip(colors).zip(&self.depths);
        let all = all.map(|(((&triangle, &place), &color), &depth)| Deposit {
            triangle,
            place,
            color: color & u64::MAX >> 16 | (FULL as u64) << 48,
            weight: (color >> 48) as f32 / FULL,
            depth,
        });
        self.deposits.extend(all.filter(|deposit| deposit.weight > 0.0));
        self.deposits
            .sort_unstable_by(|a, b| b.depth.total_cmp(&a.depth).then(a.triangle.cmp(&b.triangle)));
        self.clarity.fill(Vec4::ONE);
        for deposit in &mut self.deposits {
            let clarity = &mut self.clarity[deposit.place as usize / 16];
            let taken = of_samples(*clarity, deposit.place) * deposit.weight;
            *clarity -= taken;
            deposit.weight = taken.element_sum();
        }
    }

    /// Returns what an opaque fragment adds through the layers.
    pub fn under(&self, triangle: u32, place: u32, color: u64) -> Deposit {
        let weight = of_samples(self.clarity[place as usize / 16], place).element_sum();
        Deposit { triangle, place, color, weight, depth: f32::MIN }
    }
}

impl Deposit {
    /// Returns the colour times the weight, rounded down so that no sum of them overflows.
    pub fn premultiplied(self) -> u64 {
        let channels = U16Vec4::from_array(bytemuck::cast(self.color)).as_vec4() * self.weight;
        bytemuck::cast(channels.as_u16vec4().to_array())
    }
}

/// Keeps the values of the samples that a fragment at `place` has.
fn of_samples(values: Vec4, place: u32) -> Vec4 {
    Vec4::select(BVec4A::from_array([1, 2, 4, 8].map(|bit| place & bit != 0)), values, Vec4::ZERO)
}
