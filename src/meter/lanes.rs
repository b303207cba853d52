//! Sixteen of everything: numbers, vectors and colours, one in each SIMD lane.
//!
//! Whatever handles lanes is `inline(always)`, so that it compiles into its caller's SIMD level.

use std::ops::{Add, Mul};

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16, u32x16};
use glam::{Vec3, Vec4};

pub const LANES: usize = 16;

/// A vector or a colour in each lane.
#[derive(Clone, Copy)]
pub struct Vec3s<S: Simd>(pub f32x16<S>, pub f32x16<S>, pub f32x16<S>);

impl<S: Simd> Vec3s<S> {
    #[inline(always)]
    pub fn splat(simd: S, value: Vec3) -> Self {
        Self(
            f32x16::splat(simd, value.x),
            f32x16::splat(simd, value.y),
            f32x16::splat(simd, value.z),
        )
    }

    #[inline(always)]
    pub fn dot(self, other: Self) -> f32x16<S> {
        self.0 * other.0 + self.1 * other.1 + self.2 * other.2
    }

    #[inline(always)]
    pub fn along(self, direction: Vec3) -> f32x16<S> {
        self.0 * direction.x + self.1 * direction.y + self.2 * direction.z
    }

    #[inline(always)]
    pub fn cross(self, other: Self) -> Self {
        Self(
            self.1 * other.2 - self.2 * other.1,
            self.2 * other.0 - self.0 * other.2,
            self.0 * other.1 - self.1 * other.0,
        )
    }

    /// Leaves a zero vector at zero.
    #[inline(always)]
    pub fn normalize(self) -> Self {
        self * (1.0 / (self.dot(self) + 1e-20).sqrt())
    }
}

impl<S: Simd> Add for Vec3s<S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1, self.2 + other.2)
    }
}

impl<S: Simd> Mul for Vec3s<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self(self.0 * other.0, self.1 * other.1, self.2 * other.2)
    }
}

impl<S: Simd> Mul<f32x16<S>> for Vec3s<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f32x16<S>) -> Self {
        Self(self.0 * factor, self.1 * factor, self.2 * factor)
    }
}

/// Clamps to 0..1, and takes NaN to 0.
#[inline(always)]
pub fn saturate<S: Simd>(value: f32x16<S>) -> f32x16<S> {
    value.max_precise(0.0).min(1.0)
}

/// Returns byte `index` of each lane as a number from 0 to 255.
#[inline(always)]
pub fn byte<S: Simd>(packed: u32x16<S>, index: u32) -> f32x16<S> {
    ((packed >> (8 * index)) & 0xff).cast_signed().to_float()
}

/// Returns the first, second, third and fourth of every four numbers.
#[inline(always)]
pub fn columns<S: Simd, V: SimdBase<S>>([a, b, c, d]: [V; 4]) -> [V; 4] {
    let ((even, odd), (more_even, more_odd)) = (a.deinterleave(b), c.deinterleave(d));
    let ((first, third), (second, fourth)) =
        (even.deinterleave(more_even), odd.deinterleave(more_odd));
    [first, second, third, fourth]
}

/// Returns the four channels of the sixteen `rows` of a `batch`.
#[inline(always)]
pub fn channels<S: Simd>(simd: S, rows: &[Vec4], batch: usize) -> [f32x16<S>; 4] {
    let numbers: &[f32] = bytemuck::cast_slice(&rows[batch * LANES..][..LANES]);
    columns([
        f32x16::from_slice(simd, &numbers[..16]),
        f32x16::from_slice(simd, &numbers[16..32]),
        f32x16::from_slice(simd, &numbers[32..48]),
        f32x16::from_slice(simd, &numbers[48..]),
    ])
}

/// Returns a constant array with the value of an expression for each lane.
macro_rules! per_lane {
    (|$lane:ident| $value:expr) => {
        const {
            let (mut values, mut $lane) = ([0 as _; $crate::meter::lanes::LANES], 0usize);
            while $lane < values.len() {
                values[$lane] = $value;
                $lane += 1;
            }
            values
        }
    };
}
pub(super) use per_lane;

/// A list that takes or leaves numbers without a branch. It has room for sixteen more at all times.
pub struct Stream {
    room: Vec<u32>,
    len: usize,
}

impl Default for Stream {
    fn default() -> Self {
        Self { room: vec![0; 4 * LANES], len: 0 }
    }
}

impl Stream {
    pub fn clear(&mut self) {
        self.len = 0;
    }

    #[inline(always)]
    pub fn as_slice(&self) -> &[u32] {
        &self.room[..self.len]
    }

    /// Returns sixteen numbers. Those past the end mean nothing.
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, at: usize) -> u32x16<S> {
        u32x16::from_slice(simd, &self.room[at..at + LANES])
    }

    #[inline(always)]
    pub fn push<S: Simd>(&mut self, values: u32x16<S>, chosen: mask32x16<S>) {
        values.compress(chosen).store_slice(&mut self.room[self.len..self.len + LANES]);
        self.advance(chosen.to_bitmask().count_ones() as usize);
    }

    #[inline(always)]
    pub fn push_if(&mut self, value: u32, chosen: bool) {
        self.room[self.len] = value;
        self.advance(usize::from(chosen));
    }

    #[inline(always)]
    fn advance(&mut self, count: usize) {
        self.len += count;
        if self.len + LANES > self.room.len() {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        self.room.resize(2 * self.room.len(), 0);
    }
}
