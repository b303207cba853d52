//! glTF materials as the meter draws them. A value of the wrong type counts as absent.

use glam::{Affine2, Vec2, Vec3, Vec4};
use serde::Deserialize;
use serde_json::Value;

use super::{Document, Image, as_index, items, schema};
use crate::format::FormatError;
use crate::format::error::lookup;
use crate::mesh::{Alpha, Map, Material, Texture, Wrap};

/// The share of a fully transmissive surface that the meter lets through.
const CLARITY: f32 = 0.7;

impl Document {
    /// Returns each image, with a name for messages unless it has been reported as missing.
    pub(in crate::format) fn textures(&self) -> Vec<(Option<String>, Texture)> {
        let texture = |(index, image): (usize, &Image)| {
            let view = as_index(&self.json["images"][index]["bufferView"]);
            let bytes = match image {
                Image::Inline(bytes) | Image::External(_, bytes) => Some(bytes),
                Image::Stored | Image::Missing => view.and_then(|view| self.views.get(view)),
            };
            let name = match image {
                Image::External(path, _) => Some(path.display().to_string()),
                Image::Missing => None,
                _ => Some(format!("image {index}")),
            };
            (name, Texture::new(bytes.cloned().unwrap_or_default()))
        };
        self.images.iter().enumerate().map(texture).collect()
    }

    /// Returns every material. One whose opacity is animated counts as half transparent, so that it
    /// neither occludes anything nor is invisible itself.
    pub(super) fn read_materials(
        &self,
        images: &[(Option<String>, Texture)],
        animations: &[schema::Animation],
    ) -> Result<Vec<Material>, FormatError> {
        let materials =
            items(&self.json["materials"]).iter().map(|json| self.material(json, images));
        let mut materials = materials.collect::<Result<Vec<_>, _>>()?;
        let channels = animations.iter().flat_map(|animation| &animation.channels);
        for (index, property) in channels.filter_map(|channel| channel.target.resolve("materials"))
        {
            let is_alpha =
                ["baseColorFactor", "alphaCutoff"].iter().any(|name| property.ends_with(name));
            if let Some(material) = materials.get_mut(index)
                && (is_alpha && material.alpha != Alpha::Opaque
                    || property.ends_with("transmissionFactor"))
            {
                (material.alpha, material.base_color.w) = (Alpha::Blend, 0.5);
            }
        }
        Ok(materials)
    }

    fn material(
        &self,
        json: &Value,
        images: &[(Option<String>, Texture)],
    ) -> Result<Material, FormatError> {
        let extension = |name: &str| &json["extensions"][format!("KHR_materials_{name}")];
        let (pbr, legacy) = (&json["pbrMetallicRoughness"], extension("pbrSpecularGlossiness"));
        let map = |json| self.map(json, images);
        let mut material = Material {
            base_color: get(&pbr["baseColorFactor"], Vec4::ONE),
            base_color_map: map(&pbr["baseColorTexture"])?,
            metallic: get(&pbr["metallicFactor"], 1.0),
            roughness: get(&pbr["roughnessFactor"], 1.0),
            metallic_roughness_map: map(&pbr["metallicRoughnessTexture"])?,
            normal_map: map(&json["normalTexture"])?,
            normal_scale: get(&json["normalTexture"]["scale"], 1.0),
            occlusion_map: map(&json["occlusionTexture"])?,
            occlusion_strength: get(&json["occlusionTexture"]["strength"], 1.0),
            emissive: get(&json["emissiveFactor"], Vec3::ZERO)
                * get(&extension("emissive_strength")["emissiveStrength"], 1.0f32),
            emissive_map: map(&json["emissiveTexture"])?,
            alpha: match json["alphaMode"].as_str() {
                Some("MASK") => Alpha::Mask(get(&json["alphaCutoff"], 0.5)),
                Some("BLEND") => Alpha::Blend,
                _ => Alpha::Opaque,
            },
            double_sided: get(&json["doubleSided"], false),
            unlit: extension("unlit").is_object(),
        };
        if pbr.is_null() && legacy.is_object() {
            material.base_color = get(&legacy["diffuseFactor"], Vec4::ONE);
            material.base_color_map = map(&legacy["diffuseTexture"])?;
            material.roughness = 1.0 - get(&legacy["glossinessFactor"], 1.0);
            material.metallic = 0.0;
        }
        let transmission: f32 = get(&extension("transmission")["transmissionFactor"], 0.0);
        if transmission > 0.0 {
            material.base_color.w *= 1.0 - CLARITY * transmission.min(1.0);
            material.alpha = Alpha::Blend;
        }
        Ok(material)
    }

    fn map(
        &self,
        json: &Value,
        images: &[(Option<String>, Texture)],
    ) -> Result<Option<Map>, FormatError> {
        let Some(index) = as_index(&json["index"]) else { return Ok(None) };
        let texture = lookup(items(&self.json["textures"]), index, "texture")?;
        // WebP and KTX2 images hang on extensions, beside or instead of the plain source.
        let extensions = texture["extensions"].as_object().into_iter().flat_map(|all| all.values());
        let image =
            [texture].into_iter().chain(extensions).find_map(|owner| as_index(&owner["source"]));
        let Some(image) = image else { return Ok(None) };

        let sampler = as_index(&texture["sampler"])
            .map_or(&Value::Null, |index| &self.json["samplers"][index]);
        let wrap = ["wrapS", "wrapT"].map(|axis| match sampler[axis].as_u64() {
            Some(33071) => Wrap::Clamp,
            Some(33648) => Wrap::Mirror,
            _ => Wrap::Repeat,
        });
        let transform = &json["extensions"]["KHR_texture_transform"];
        Ok(Some(Map {
            texture: lookup(images, image, "image")?.1.clone(),
            uv_set: get(&transform["texCoord"], get(&json["texCoord"], 0)),
            transform: Affine2::from_scale_angle_translation(
                get(&transform["scale"], Vec2::ONE),
                -get(&transform["rotation"], 0.0f32),
                get(&transform["offset"], Vec2::ZERO),
            ),
            wrap,
        }))
    }
}

fn get<'a, T: Deserialize<'a>>(json: &'a Value, default: T) -> T {
    Option::deserialize(json).ok().flatten().unwrap_or(default)
}
