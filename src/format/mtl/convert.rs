//! From one MTL material to a glTF material and its textures.

use std::path::{Path, PathBuf};

use glam::{Vec2, Vec3};
use image::RgbaImage;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::parse::{MaterialDefinition, TextureMap};
use super::{find_file, images};
use crate::format::gltf::{decode_image, encode_png};
use crate::format::text::quoted;
use crate::format::{Document, Files, FormatError};

/// The map statements that are converted.
const CONVERTED_MAPS: [&str; 8] =
    ["map_kd", "map_d", "map_ke", "map_pr", "map_pm", "norm", "map_bump", "bump"];
const CLAMP_TO_EDGE: u32 = 33071;
const GREEN: usize = 1;
const BLUE: usize = 2;
const ALPHA: usize = 3;

/// What the document already holds, so that materials share it.
#[derive(Default)]
pub struct TextureCache {
    images_by_path: FxHashMap<PathBuf, usize>,
    images_by_content: FxHashMap<blake3::Hash, usize>,
    /// By image, and whether it is clamped.
    textures: FxHashMap<(usize, bool), usize>,
    clamping_sampler: Option<usize>,
}

pub struct MaterialConverter<'a> {
    pub name: &'a str,
    pub definition: &'a MaterialDefinition,
    pub library_path: &'a Path,
    pub model_path: &'a Path,
    pub files: &'a dyn Files,
    pub textures: &'a mut TextureCache,
    pub document: &'a mut Document,
}

/// A map statement with its decoded image.
type DecodedMap<'a> = (&'a TextureMap, RgbaImage);

impl<'a> MaterialConverter<'a> {
    /// Adds the material to the document. Returns its index, and whether it has a texture.
    pub fn convert(mut self) -> (usize, bool) {
        self.warn_of_unread_statements();
        let definition = self.definition;
        let has_map = |keyword| definition.maps.contains_key(keyword);
        // Maya and 3ds Max write a black factor beside a map, which glTF would multiply it by.
        let get_factor = |color: Option<Vec3>, keyword, default| match color {
            Some(Vec3::ZERO) | None if has_map(keyword) => Vec3::ONE,
            color => color.unwrap_or(default),
        };
        let (base_color, alpha_mode) = self.convert_base_color();
        let emissive = self.link_map("map_ke");
        let (metallic_roughness, [has_roughness_map, has_metallic_map]) =
            self.convert_metallic_roughness();
        let normal = self.link_map("norm").or_else(|| self.convert_bump());

        let opacity = definition.opacity.unwrap_or(1.0);
        let emissive_factor = match emissive {
            Some(_) => get_factor(definition.emissive, "map_ke", Vec3::ZERO),
            None => definition.emissive.unwrap_or_default(),
        };
        let mut material = json!({
            "name": self.name,
            "pbrMetallicRoughness": {
                "baseColorFactor": get_factor(definition.diffuse, "map_kd", Vec3::ONE).extend(opacity),
                "metallicFactor": if has_metallic_map { 1.0 } else { definition.metallic },
                "roughnessFactor": definition.roughness.filter(|_| !has_roughness_map).unwrap_or(1.0),
            },
            "emissiveFactor": emissive_factor,
            "alphaMode": if opacity < 1.0 { "BLEND" } else { alpha_mode },
        });
        let slots: [(&[&str], _); 4] = [
            (&["pbrMetallicRoughness", "baseColorTexture"], base_color),
            (&["pbrMetallicRoughness", "metallicRoughnessTexture"], metallic_roughness),
            (&["emissiveTexture"], emissive),
            (&["normalTexture"], normal),
        ];
        let has_texture = slots.iter().any(|(_, texture)| texture.is_some());
        for (keys, texture) in slots {
            if let Some(texture) = texture {
                *keys.iter().fold(&mut material, |json, key| &mut json[key]) = texture;
            }
        }
        (self.document.push("materials", material), has_texture)
    }

    fn warn_of_unread_statements(&mut self) {
        let MaterialDefinition { maps, unread_keywords, .. } = self.definition;
        // An ambient map mostly repeats the diffuse one.
        let is_unread = |(keyword, map): &(&String, &TextureMap)| {
            !CONVERTED_MAPS.contains(&keyword.as_str())
                && maps.get("map_kd").is_none_or(|diffuse| diffuse.file != map.file)
        };
        for keyword in
            maps.iter().filter(is_unread).map(|(keyword, _)| keyword).chain(unread_keywords)
        {
            let path = self.library_path.display();
            self.document.warn(format!("{path}: its {} statements are not read", quoted(keyword)));
        }
    }

    /// Returns the base colour texture, with `map_d` in its alpha, and the alpha mode for it.
    fn convert_base_color(&mut self) -> (Option<Value>, &'static str) {
        let Some((mask, mask_image)) = self.decode_map("map_d") else {
            return (self.link_map("map_kd"), "OPAQUE");
        };
        let is_diffuse_map =
            self.definition.maps.get("map_kd").is_some_and(|map| map.file == mask.file);
        let has_alpha = is_diffuse_map || images::has_transparency(&mask_image);
        let channel = mask.channel.or(has_alpha.then_some(ALPHA));
        let opacity = images::extract_channel(&mask_image, channel);
        let alpha_mode = if images::is_binary_mask(&opacity) { "MASK" } else { "BLEND" };
        if is_diffuse_map && channel == Some(ALPHA) {
            return (self.link_map("map_kd"), alpha_mode);
        }
        let diffuse = self.decode_map("map_kd");
        let packed =
            images::pack_channels(diffuse.as_ref().map(|(_, image)| image), &[(ALPHA, opacity)]);
        let maps = diffuse.iter().map(|(map, _)| *map).chain([mask]);
        (self.embed_image(&packed, maps), alpha_mode)
    }

    /// Returns the texture that packs `map_Pr` and `map_Pm`, and whether it holds each of them.
    fn convert_metallic_roughness(&mut self) -> (Option<Value>, [bool; 2]) {
        let decoded = ["map_pr", "map_pm"].map(|keyword| self.decode_map(keyword));
        let extract = |(channel, decoded): (usize, &Option<DecodedMap>)| {
            let (map, image) = decoded.as_ref()?;
            Some((channel, images::extract_channel(image, map.channel)))
        };
        let channels: Vec<_> =
            [GREEN, BLUE].into_iter().zip(&decoded).filter_map(extract).collect();
        let maps = decoded.iter().flatten().map(|(map, _)| *map);
        let texture = self.embed_image(&images::pack_channels(None, &channels), maps);
        (texture, decoded.map(|map| map.is_some()))
    }

    /// Blender writes a normal map as a bump map. Any other image there holds heights.
    fn convert_bump(&mut self) -> Option<Value> {
        let keyword =
            if self.definition.maps.contains_key("map_bump") { "map_bump" } else { "bump" };
        let (map, image) = self.decode_map(keyword)?;
        if !images::is_normal_map(&image) {
            let heights = images::extract_channel(&image, map.channel);
            let normals = images::convert_heights_to_normals(&heights, map.bump_multiplier);
            return self.embed_image(&normals, [map].into_iter());
        }
        let mut texture = self.link_map(keyword)?;
        if map.bump_multiplier != 1.0 {
            texture["scale"] = map.bump_multiplier.into();
        }
        Some(texture)
    }

    /// Reads the file of a map statement and applies `convert`. An error becomes a warning.
    fn load_map<T>(
        &mut self,
        keyword: &str,
        convert: impl FnOnce(&mut Self, PathBuf, Vec<u8>) -> Result<T, FormatError>,
    ) -> Option<(&'a TextureMap, T)> {
        let map = self.definition.maps.get(keyword)?;
        self.document.check_spelling(&map.file);
        let file = find_file(self.library_path, &map.file, self.files);
        let result = file.and_then(|(path, bytes)| convert(self, path, bytes));
        let warn = |error| {
            self.document.warn(format!("{error}; material `{}` goes without it", self.name))
        };
        Some((map, result.map_err(warn).ok()?))
    }

    fn decode_map(&mut self, keyword: &str) -> Option<DecodedMap<'a>> {
        self.load_map(keyword, |_, path, bytes| Ok(decode_image(&path, &bytes)?.into_rgba8()))
    }

    /// Returns a texture reference to the unchanged file of a map statement.
    fn link_map(&mut self, keyword: &str) -> Option<Value> {
        let (map, image) = self.load_map(keyword, |converter, path, bytes| {
            if let Some(&image) = converter.textures.images_by_path.get(&path) {
                return Ok(image);
            }
            let image =
                converter.document.add_external_image(converter.model_path, &path, bytes)?;
            converter.textures.images_by_path.insert(path, image);
            Ok(image)
        })?;
        Some(self.create_texture_reference(image, map))
    }

    /// Stores an `image` derived from `maps`, if there are any, and returns a texture reference
    /// with the options of the first.
    fn embed_image(
        &mut self,
        image: &RgbaImage,
        mut maps: impl Iterator<Item = &'a TextureMap>,
    ) -> Option<Value> {
        let first = maps.next()?;
        for map in maps.filter(|map| (map.scale, map.offset) != (first.scale, first.offset)) {
            self.document.warn(format!(
                "material `{}`: {} shares a texture with {}, and so takes its scale and offset",
                self.name, map.file, first.file
            ));
        }
        let png = encode_png(&image.clone().into()).expect("PNG holds any RGBA image");
        let entry = self.textures.images_by_content.entry(blake3::hash(&png));
        let image = *entry.or_insert_with(|| self.document.add_image(png));
        Some(self.create_texture_reference(image, first))
    }

    fn create_texture_reference(&mut self, image: usize, map: &TextureMap) -> Value {
        let (document, cache) = (&mut *self.document, &mut *self.textures);
        let texture = *cache.textures.entry((image, map.is_clamped)).or_insert_with(|| {
            let mut texture = json!({ "source": image });
            if map.is_clamped {
                let sampler = json!({ "wrapS": CLAMP_TO_EDGE, "wrapT": CLAMP_TO_EDGE });
                let add_sampler = || document.push("samplers", sampler);
                texture["sampler"] =
                    (*cache.clamping_sampler.get_or_insert_with(add_sampler)).into();
            }
            document.push("textures", texture)
        });
        let (mut reference, scale, offset) = (json!({ "index": texture }), map.scale, map.offset);
        if (scale, offset) != (Vec2::ONE, Vec2::ZERO) {
            // glTF's V axis runs from the other edge.
            let offset = [f64::from(offset.x), 1.0 - f64::from(scale.y) - f64::from(offset.y)];
            reference["extensions"]["KHR_texture_transform"] =
                json!({ "scale": scale, "offset": offset });
            document.use_extension("KHR_texture_transform");
        }
        reference
    }
}
