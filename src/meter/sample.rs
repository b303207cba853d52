//! Texture filtering.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, u32x16};
use glam::Vec4;
use rustc_hash::FxHashMap;

use super::lanes::{LANES, channels, saturate};
use super::shade::PACKET;
use crate::mesh::{Map, Mip, Role, Scene, Sphere, Wrap};

/// The mip level that each texture is drawn from.
///
/// It is chosen once, on the source. A choice for each triangle would flip between a source and
/// its level wherever it is close, and be read as an error.
pub struct Filtering(FxHashMap<blake3::Hash, usize>);

impl Filtering {
    /// Picks the levels at which a texel is about a cell, when `sphere` is `cells` across.
    pub fn new(scene: &Scene, sphere: Sphere, cells: u32) -> Self {
        // For each texture: the area that it covers, and the sum over it of log2(texels per cell).
        let mut sums: FxHashMap<blake3::Hash, (f64, f64)> = FxHashMap::default();
        let cells_per_unit = f64::from(cells) / (2.0 * sphere.radius);
        for (&mesh, placement) in scene.instances.iter().zip(&scene.poses[0].placements) {
            for primitive in &scene.meshes[mesh].primitives {
                let (geometry, mut positions) = (&primitive.geometry, Vec::new());
                for map in primitive.materials.iter().flat_map(|material| material.maps()) {
                    let Some(uvs) = geometry.attribute(Role::Uv(usize::from(map.uv_set == 1)))
                    else {
                        continue;
                    };
                    if positions.is_empty() {
                        positions.extend(placement.positions(geometry));
                    }
                    let [width, height] = map.texture.get_size();
                    let texels = (width * height) as f32 * map.transform.matrix2.determinant();
                    let sum = sums.entry(map.texture.digest()).or_default();
                    // A few hundred triangles tell the density well enough.
                    let stride = geometry.triangles().len() / 256 + 1;
                    for triangle in geometry.triangles().iter().step_by(stride) {
                        let [a, b, c] =
                            triangle.map(|vertex| positions[vertex as usize] * cells_per_unit);
                        let [p, q, r] =
                            triangle.map(|vertex| uvs.vec4(vertex as usize, Vec4::ZERO).truncate());
                        let area = (b - a).cross(c - a).length();
                        let density = f64::from((q - p).cross(r - p).z * texels).abs() / area;
                        if density.is_finite() {
                            sum.0 += area * stride as f64;
                            sum.1 += area * stride as f64 * density.max(1.0).log2() / 2.0;
                        }
                    }
                }
            }
        }
        Self(
            sums.into_iter()
                .map(|(key, (area, sum))| (key, (sum / area).round() as usize))
                .collect(),
        )
    }

    pub fn sampler<'a>(&self, map: &'a Map) -> Sampler<'a> {
        // A texture that the source lacks is taken to be about as dense as its others.
        let level = self.0.get(&map.texture.digest()).or(self.0.values().min()).copied();
        Sampler { map, mip: map.texture.get_mip(level.unwrap_or(0)) }
    }
}

/// A map at its chosen mip level.
#[derive(Clone, Copy)]
pub struct Sampler<'a> {
    map: &'a Map,
    mip: &'a Mip,
}

/// Scratch memory for filtering. Each array is for the upper and the lower row of a footprint.
#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(C)]
pub struct Taps {
    offsets: [[i32; PACKET]; 2],
    pairs: [[[u32; 2]; PACKET]; 2],
    /// The share out of 256 of the right texels, and of the lower ones.
    shares: [[i32; PACKET]; 2],
}

impl Sampler<'_> {
    /// Filters bilinearly, at the map's own set among `uvs`, whose number fills the lanes.
    ///
    /// All texels are looked up in a loop of their own, so that their cache misses overlap.
    #[inline(always)]
    pub fn sample<S: Simd>(
        &self,
        simd: S,
        uvs: &[Vec4],
        taps: &mut Taps,
        texels: &mut [u32; PACKET],
    ) {
        let [a, b, c, d, x, y] = self.map.transform.to_cols_array();
        let (mip, batches) = (self.mip, 0..uvs.len() / LANES);
        let lanes = |batch: usize| batch * LANES..(batch + 1) * LANES;
        for batch in batches.clone() {
            // Like Bevy, this knows two sets, and takes the first for any other.
            let [u0, v0, u1, v1] = channels(simd, uvs, batch);
            let (u, v) = if self.map.uv_set == 1 { (u1, v1) } else { (u0, v0) };
            let (left, across) = before(u * a + v * c + x, mip.width, self.map.wrap[0]);
            let (top, down) = before(u * b + v * d + y, mip.height, self.map.wrap[1]);
            let bottom = top.simd_lt(mip.height as i32 - 1).select(top + 1, i32x16::splat(simd, 0));
            (top * mip.stride() as i32 + left).store_slice(&mut taps.offsets[0][lanes(batch)]);
            (bottom * mip.stride() as i32 + left).store_slice(&mut taps.offsets[1][lanes(batch)]);
            across.store_slice(&mut taps.shares[0][lanes(batch)]);
            down.store_slice(&mut taps.shares[1][lanes(batch)]);
        }
        for (pairs, offsets) in taps.pairs.iter_mut().zip(&taps.offsets) {
            for (pair, &offset) in pairs.iter_mut().zip(&offsets[..uvs.len()]) {
                let offset = offset as u32 as usize;
                pair.copy_from_slice(&mip.texels[offset..offset + 2]);
            }
        }
        for batch in batches {
            let across = i32x16::from_slice(simd, &taps.shares[0][lanes(batch)]).cast_unsigned();
            let down = i32x16::from_slice(simd, &taps.shares[1][lanes(batch)]).cast_unsigned();
            let upper = mix_pairs(&taps.pairs[0][lanes(batch)], across);
            let lower = mix_pairs(&taps.pairs[1][lanes(batch)], across);
            mix(upper, lower, down).store_slice(&mut texels[lanes(batch)]);
        }
    }
}

/// Returns the texel before a coordinate, and the next one's share out of 256. The last texel's
/// next is the first, which has a share only in a texture that repeats.
#[inline(always)]
fn before<S: Simd>(coordinate: f32x16<S>, size: usize, wrap: Wrap) -> (i32x16<S>, i32x16<S>) {
    let inside = match wrap {
        Wrap::Repeat => coordinate - coordinate.floor(),
        Wrap::Mirror => (coordinate - (coordinate * 0.5).round_ties_even() * 2.0).abs(),
        Wrap::Clamp => coordinate,
    };
    let mut position = saturate(inside) * size as f32 - 0.5;
    if wrap != Wrap::Repeat {
        position = position.max(0.0).min(size as f32 - 1.0);
    }
    let first: i32x16<S> = position.floor().to_int();
    let share = ((position - position.floor()) * 256.0).to_int();
    (first.simd_lt(0).select(first + size as i32, first), share)
}

#[inline(always)]
fn mix_pairs<S: Simd>(pairs: &[[u32; 2]], share: u32x16<S>) -> u32x16<S> {
    let (simd, texels) = (share.simd, pairs.as_flattened());
    let (left, right) = u32x16::from_slice(simd, &texels[..LANES])
        .deinterleave(u32x16::from_slice(simd, &texels[LANES..]));
    mix(left, right, share)
}

/// Interpolates packed texels, two channels at a time.
#[inline(always)]
fn mix<S: Simd>(from: u32x16<S>, to: u32x16<S>, share: u32x16<S>) -> u32x16<S> {
    const EVEN: u32 = 0x00ff_00ff;
    const HALF: u32 = 0x0080_0080;
    let rest = 256 - share;
    let even = (from & EVEN) * rest + (to & EVEN) * share + HALF;
    let odd = ((from >> 8) & EVEN) * rest + ((to >> 8) & EVEN) * share + HALF;
    ((even >> 8) & EVEN) | (odd & !EVEN)
}
