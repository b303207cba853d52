//! The part of a glTF material that decides what a surface looks like from a distance.

use glam::{Affine2, Vec3, Vec4};
use serde::Serialize;

use super::Texture;

/// A metallic-roughness material. Colours are linear, and each map multiplies its factor.
#[derive(Clone, Debug, Serialize)]
#[expect(missing_docs, reason = "the fields are those of a glTF material")]
pub struct Material {
    pub base_color: Vec4,
    pub base_color_map: Option<Map>,
    pub metallic: f32,
    pub roughness: f32,
    pub metallic_roughness_map: Option<Map>,
    pub normal_map: Option<Map>,
    pub normal_scale: f32,
    pub occlusion_map: Option<Map>,
    pub occlusion_strength: f32,
    pub emissive: Vec3,
    pub emissive_map: Option<Map>,
    pub alpha: Alpha,
    pub double_sided: bool,
    pub unlit: bool,
}

/// What the base colour's alpha does.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Alpha {
    /// Nothing.
    Opaque,
    /// The surface is absent where alpha is under this cutoff.
    Mask(f32),
    /// What lies behind shows through.
    Blend,
}

/// A texture as one material slot uses it.
#[derive(Clone, Debug, Serialize)]
pub struct Map {
    /// The image.
    pub texture: Texture,
    /// Which `TEXCOORD` attribute addresses it.
    pub uv_set: usize,
    /// Applied to the coordinates first.
    pub transform: Affine2,
    /// What lies outside 0..1, along U and along V.
    pub wrap: [Wrap; 2],
}

/// How a texture continues past its edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[expect(missing_docs, reason = "the variants are glTF's wrapping modes")]
pub enum Wrap {
    Repeat,
    Mirror,
    Clamp,
}

/// White and matte.
impl Default for Material {
    fn default() -> Self {
        Self {
            base_color: Vec4::ONE,
            base_color_map: None,
            metallic: 0.0,
            roughness: 1.0,
            metallic_roughness_map: None,
            normal_map: None,
            normal_scale: 1.0,
            occlusion_map: None,
            occlusion_strength: 1.0,
            emissive: Vec3::ZERO,
            emissive_map: None,
            alpha: Alpha::Opaque,
            double_sided: false,
            unlit: false,
        }
    }
}

impl Material {
    /// Returns about how bright its brightest highlights are, where 0.04 is a matte dielectric's.
    pub(crate) fn gloss(&self) -> f32 {
        let gloss = |texel: &u32| {
            let [_, rough, metal, _] = texel.to_le_bytes().map(|byte| f32::from(byte) / 255.0);
            let reflectance = 0.04 + 0.3 * (self.metallic * metal).clamp(0.0, 1.0);
            (reflectance / (self.roughness * rough).clamp(0.1, 1.0).powi(4)).min(3.0)
        };
        let coarse = self.metallic_roughness_map.as_ref().map(|map| map.texture.get_mip_within(64));
        coarse.map_or(&[u32::MAX][..], |mip| &mip.texels).iter().map(gloss).fold(0.0, f32::max)
    }

    /// Returns the maps in use.
    pub fn maps(&self) -> impl Iterator<Item = &Map> {
        [
            &self.base_color_map,
            &self.metallic_roughness_map,
            &self.normal_map,
            &self.occlusion_map,
            &self.emissive_map,
        ]
        .into_iter()
        .flatten()
    }
}

impl From<Texture> for Map {
    fn from(texture: Texture) -> Self {
        Self { texture, uv_set: 0, transform: Affine2::IDENTITY, wrap: [Wrap::Repeat; 2] }
    }
}
