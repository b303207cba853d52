//! Lighting, after Bevy's standard material: Lambert and GGX under two lights and a sky.
//!
//! Colours are encoded for display with a square root, which is within 0.04 of sRGB.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u32x16};
use glam::{Vec3, Vec4};

use super::camera::Camera;
use super::lanes::{LANES, Vec3s, byte, channels, saturate};
use super::sample::{Filtering, Sampler, Taps};
use crate::mesh::{Alpha, Material, Primitive, Role};

/// How bright the key and the fill light make a white surface that faces them.
const LIGHTS: [f32; 2] = [0.68, 0.2];
/// The sky's mean brightness, and how much brighter it is straight up.
const SKY: (f32, f32) = (0.12, 0.05);
/// Lights have some extent, so no highlight is sharper than at this roughness.
const MIN_ROUGHNESS: f32 = 0.35;
/// What a surface that is not metal reflects head on.
const DIELECTRIC: f32 = 0.04;

/// What is interpolated across a triangle, in groups of four numbers.
pub const GROUPS: usize = 4;
/// The normal, and the side that is seen: 1 for the front and -1 for the back.
pub const NORMAL: usize = 0;
/// Two sets.
pub const UVS: usize = 1;
pub const TANGENT: usize = 2;
pub const COLOR: usize = 3;

/// How many fragments go through each stage of shading together.
pub const PACKET: usize = 8 * LANES;

/// Fragments of one surface on their way through shading.
#[repr(C, align(64))]
pub struct Packet {
    pub varyings: [[Vec4; PACKET]; GROUPS],
    /// X and Y, for whoever fills in the varyings.
    pub places: [[f32; PACKET]; 2],
    /// One for each map.
    texels: [[u32; PACKET]; 5],
    taps: Taps,
    pub count: usize,
}

impl Default for Packet {
    fn default() -> Self {
        Self {
            varyings: [[Vec4::ZERO; PACKET]; GROUPS],
            places: [[0.0; PACKET]; 2],
            texels: [[0; PACKET]; 5],
            taps: bytemuck::Zeroable::zeroed(),
            count: 0,
        }
    }
}

impl Packet {
    /// Returns how many times its fragments fill the lanes.
    pub fn batches(&self) -> usize {
        self.count.div_ceil(LANES).min(PACKET / LANES)
    }

    /// Returns RGBA in 0..1, as stored.
    #[inline(always)]
    fn texel<S: Simd>(&self, simd: S, map: Slot, batch: usize) -> [f32x16<S>; 4] {
        let texels = u32x16::from_slice(simd, &self.texels[map as usize][batch * LANES..][..LANES]);
        let unit = 1.0 / 255.0;
        [
            byte(texels, 0) * unit,
            byte(texels, 1) * unit,
            byte(texels, 2) * unit,
            byte(texels, 3) * unit,
        ]
    }
}

/// The maps of a material.
#[derive(Clone, Copy)]
enum Slot {
    BaseColor,
    MetallicRoughness,
    Normal,
    Occlusion,
    Emissive,
}

/// A material that is ready to shade with.
pub struct Surface<'a> {
    material: &'a Material,
    pub double_sided: bool,
    /// Whether what lies behind it can show.
    pub see_through: bool,
    /// The groups of varyings that it needs.
    pub groups: Vec<usize>,
    colored: bool,
    /// One for each [`Slot`].
    samplers: [Option<Sampler<'a>>; 5],
}

impl<'a> Surface<'a> {
    pub fn new(primitive: &'a Primitive, variant: usize, filtering: &Filtering) -> Self {
        let material = primitive.material(variant);
        let colors = primitive.geometry.attribute(Role::Color(0));
        let sampler = |map: &'a Option<_>| map.as_ref().map(|map| filtering.sampler(map));
        let solid = || {
            // A cutoff above 1 discards everything.
            material.base_color.w >= 1.0
                && !matches!(material.alpha, Alpha::Mask(cutoff) if cutoff > 1.0)
                && material.base_color_map.as_ref().is_none_or(|map| map.texture.is_opaque())
                && colors.is_none_or(|all| {
                    all.width == 3 || all.values.chunks(4).all(|color| color[3] >= 1.0)
                })
        };
        let samplers = [
            &material.base_color_map,
            &material.metallic_roughness_map,
            &material.normal_map,
            &material.occlusion_map,
            &material.emissive_map,
        ]
        .map(sampler);
        let mut needs = [true; GROUPS];
        needs[UVS] = samplers.iter().any(Option::is_some);
        needs[TANGENT] = material.normal_map.is_some();
        needs[COLOR] = colors.is_some();
        Self {
            material,
            double_sided: material.double_sided,
            see_through: material.alpha != Alpha::Opaque && !solid(),
            groups: (0..GROUPS).filter(|&group| needs[group]).collect(),
            colored: needs[COLOR],
            samplers,
        }
    }

    fn has(&self, map: Slot) -> bool {
        self.samplers[map as usize].is_some()
    }

    /// Looks up the texels of a packet whose varyings are filled in.
    #[inline(always)]
    pub fn fetch<S: Simd>(&self, simd: S, packet: &mut Packet) {
        let uvs = &packet.varyings[UVS][..packet.batches() * LANES];
        for (sampler, texels) in self.samplers.iter().zip(&mut packet.texels) {
            if let Some(sampler) = sampler {
                sampler.sample(simd, uvs, &mut packet.taps, texels);
            }
        }
    }

    /// Shades sixteen fragments of a packet, with `tilt` added to their normals. Returns encoded
    /// RGBA, not premultiplied.
    #[inline(always)]
    pub fn shade<S: Simd>(
        &self,
        simd: S,
        packet: &Packet,
        batch: usize,
        tilt: Vec3,
        camera: &Camera,
    ) -> [f32x16<S>; 4] {
        let material = self.material;
        let mut base = Vec3s::splat(simd, material.base_color.truncate());
        let mut alpha = f32x16::splat(simd, material.base_color.w);
        if self.colored {
            let [red, green, blue, opacity] = channels(simd, &packet.varyings[COLOR], batch);
            (base, alpha) = (base * Vec3s(red, green, blue), alpha * opacity);
        }
        if self.has(Slot::BaseColor) {
            let [red, green, blue, opacity] = packet.texel(simd, Slot::BaseColor, batch);
            (base, alpha) = (base * Vec3s(red * red, green * green, blue * blue), alpha * opacity);
        }
        let one = f32x16::splat(simd, 1.0);
        let alpha = match material.alpha {
            Alpha::Mask(cutoff) if self.see_through => alpha.simd_ge(cutoff).select(one, one * 0.0),
            Alpha::Blend if self.see_through => saturate(alpha),
            _ => one,
        };

        let mut color = base;
        if !material.unlit {
            let [x, y, z, side] = channels(simd, &packet.varyings[NORMAL], batch);
            let mut normal = (Vec3s(x, y, z) + Vec3s::splat(simd, tilt)).normalize();
            if self.has(Slot::Normal) {
                let [x, y, z, _] = packet.texel(simd, Slot::Normal, batch);
                let [tx, ty, tz, handedness] = channels(simd, &packet.varyings[TANGENT], batch);
                let tangent = Vec3s(tx, ty, tz).normalize();
                let bitangent = normal.cross(tangent) * one.copysign(handedness);
                let sideways = tangent * (x * 2.0 - 1.0) + bitangent * (y * 2.0 - 1.0);
                normal = (sideways * (one * material.normal_scale) + normal * (z * 2.0 - 1.0))
                    .normalize();
            }
            color = self.light(simd, base, normal * side, (packet, batch), camera);
        }
        [saturate(color.0).sqrt(), saturate(color.1).sqrt(), saturate(color.2).sqrt(), alpha]
    }

    #[inline(always)]
    fn light<S: Simd>(
        &self,
        simd: S,
        base: Vec3s<S>,
        normal: Vec3s<S>,
        (packet, batch): (&Packet, usize),
        camera: &Camera,
    ) -> Vec3s<S> {
        let material = self.material;
        let mut metallic = f32x16::splat(simd, material.metallic);
        let mut roughness = f32x16::splat(simd, material.roughness);
        if self.has(Slot::MetallicRoughness) {
            let [_, rough, metal, _] = packet.texel(simd, Slot::MetallicRoughness, batch);
            (metallic, roughness) = (metallic * metal, roughness * rough);
        }
        let roughness = saturate(roughness).max(MIN_ROUGHNESS);
        let spread = roughness * roughness;

        let facing = normal.along(camera.eye).max(1e-3);
        let mirrored_up = normal.1 * facing * 2.0 - camera.eye.y;
        let mut diffuse = normal.1 * SKY.1 + SKY.0;
        let mut specular = mirrored_up * (1.0 - roughness) * SKY.1 * 2.0 + SKY.0;
        if self.has(Slot::Occlusion) {
            let open = (packet.texel(simd, Slot::Occlusion, batch)[0] - 1.0)
                * material.occlusion_strength
                + 1.0;
            (diffuse, specular) = (diffuse * open, specular * open);
        }
        for (light, strength) in LIGHTS.into_iter().enumerate() {
            let lit = normal.along(camera.lights[light]).max(0.0);
            let half = normal.along(camera.halfways[light]);
            let peak = half * half * (spread * spread - 1.0) + 1.0;
            // Hammon's approximation of the height-correlated Smith term.
            let masking = (lit + facing) * spread + lit * facing * 2.0 * (1.0 - spread);
            diffuse += lit * strength;
            specular += lit * strength * spread * spread * 0.5 / (peak * peak * masking);
        }

        let sheen = (1.0 - metallic) * DIELECTRIC * specular;
        let mut glow = Vec3s::splat(simd, material.emissive);
        if self.has(Slot::Emissive) {
            let [red, green, blue, _] = packet.texel(simd, Slot::Emissive, batch);
            glow = glow * Vec3s(red * red, green * green, blue * blue);
        }
        base * (diffuse + (specular - diffuse) * metallic) + Vec3s(sheen, sheen, sheen) + glow
    }
}
