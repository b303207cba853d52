//! The statements of a Wavefront MTL file.

use std::collections::BTreeMap;

use glam::{Mat3, Vec2, Vec3};

use crate::format::text::{number, numbers, quoted, statements, words};

/// Converts CIE XYZ to linear sRGB, with a D65 white point.
const SRGB_FROM_XYZ: Mat3 = Mat3::from_cols_array(&[
    3.2406, -0.9689, 0.0557, -1.5372, 1.8758, -0.2040, -0.4986, 0.0415, 1.0570,
]);
/// Phong terms that exporters write for every material, and that glTF has no counterpart for.
const IGNORED_KEYWORDS: [&str; 7] = ["ka", "ks", "tf", "ni", "illum", "sharpness", "map_aat"];

/// One `newmtl` block.
#[derive(Clone, Debug, Default)]
pub struct MaterialDefinition {
    pub diffuse: Option<Vec3>,
    pub emissive: Option<Vec3>,
    /// From `d`, or else from `Tr`.
    pub opacity: Option<f32>,
    pub roughness: Option<f32>,
    pub metallic: f32,
    /// Every map statement, converted or not, by its keyword in lower case.
    pub maps: BTreeMap<String, TextureMap>,
    /// The other statements that are not read.
    pub unread_keywords: Vec<String>,
}

/// A map statement.
#[derive(Clone, Debug, PartialEq)]
pub struct TextureMap {
    pub file: String,
    pub scale: Vec2,
    pub offset: Vec2,
    pub is_clamped: bool,
    pub bump_multiplier: f32,
    /// The RGBA channel that `-imfchan` selects for a scalar map.
    pub channel: Option<usize>,
}

/// Returns each material of `text` with its name, or the line number and message of the first error.
pub fn parse_materials(text: &str) -> Result<Vec<(String, MaterialDefinition)>, (usize, String)> {
    let mut materials: Vec<(String, MaterialDefinition)> = Vec::new();
    statements(text, |_, keyword, arguments| match (keyword, materials.last_mut()) {
        ("newmtl", _) => {
            if arguments.contains(char::REPLACEMENT_CHARACTER)
                && materials.iter().any(|(name, _)| name == arguments)
            {
                return Err("two names differ only in letters that are not UTF-8; save this file and its model as UTF-8".into());
            }
            materials.push((arguments.into(), MaterialDefinition::default()));
            Ok(())
        }
        (_, Some((_, material))) => material.apply_statement(keyword, arguments),
        (_, None) => Ok(()),
    })?;
    Ok(materials)
}

impl MaterialDefinition {
    fn apply_statement(&mut self, keyword: &str, arguments: &str) -> Result<(), String> {
        let parse_scalar = || {
            let values = words(arguments).filter(|word| !word.eq_ignore_ascii_case("-halo"));
            numbers(values, 1).map(|([value], _)| value as f32)
        };
        let parse_fraction = || parse_scalar().map(|value| value.clamp(0.0, 1.0));
        match keyword {
            "kd" | "ke" if arguments.to_ascii_lowercase().starts_with("spectral") => {
                self.unread_keywords.push(format!("{keyword} spectral"));
            }
            "kd" => self.diffuse = Some(parse_color(arguments)?),
            "ke" => self.emissive = Some(parse_color(arguments)?),
            "d" => self.opacity = Some(parse_fraction()?),
            // Some exporters write `Tr` with the meaning of `d`, and none exports an invisible material.
            "tr" => {
                let opacity = Some(1.0 - parse_fraction()?).filter(|&opacity| opacity > 0.0);
                self.opacity = self.opacity.or(opacity);
            }
            "pm" => self.metallic = parse_fraction()?,
            "pr" => self.roughness = Some(parse_fraction()?),
            // The Phong exponent's GGX equivalent, unless a roughness is stated.
            "ns" => {
                let roughness = (2.0 / (parse_scalar()?.max(0.0) + 2.0)).sqrt().sqrt();
                self.roughness = self.roughness.or(Some(roughness));
            }
            _ if IGNORED_KEYWORDS.contains(&keyword) => {}
            _ if keyword.starts_with("map_")
                || matches!(keyword, "bump" | "norm" | "disp" | "decal" | "refl") =>
            {
                let map = TextureMap::parse(arguments)?;
                if !map.file.is_empty() {
                    self.maps.insert(keyword.into(), map);
                }
            }
            // A PBR term of zero, as Blender writes for clearcoat and sheen, has no effect.
            _ if words(arguments).next().is_some_and(|word| number(word) == Ok(0.0)) => {}
            _ => self.unread_keywords.push(keyword.into()),
        }
        Ok(())
    }
}

/// Parses `r g b` or `xyz x y z`. A single value stands for all three.
fn parse_color(arguments: &str) -> Result<Vec3, String> {
    let mut values = words(arguments).peekable();
    let is_xyz = values.next_if(|word| word.eq_ignore_ascii_case("xyz")).is_some();
    let (components, count) = numbers::<3>(values, 1)?;
    let components = if count < 3 { [components[0]; 3] } else { components };
    let color = Vec3::from(components.map(|component| component as f32));
    Ok(if is_xyz { SRGB_FROM_XYZ * color } else { color }.clamp(Vec3::ZERO, Vec3::ONE))
}

impl TextureMap {
    pub fn from_file(file: &str) -> Self {
        Self {
            file: file.into(),
            scale: Vec2::ONE,
            offset: Vec2::ZERO,
            is_clamped: false,
            bump_multiplier: 1.0,
            channel: None,
        }
    }

    /// Parses the options, such as `-s 2 2 1`, and the file name, which may contain spaces.
    /// 3ds Max and SketchUp write `-bm` after the name.
    fn parse(arguments: &str) -> Result<Self, String> {
        let mut map = Self::from_file("");
        let mut remainder = arguments.split(" # ").next().unwrap_or_default().trim();
        if let Some((before, multiplier)) = remainder.rsplit_once(" -bm ")
            && let Ok(([multiplier], _)) = numbers([multiplier.trim()].into_iter(), 1)
        {
            (map.bump_multiplier, remainder) = (multiplier as f32, before.trim_end());
        }
        while remainder.starts_with('-')
            && let Some(option) = take_word(&mut remainder, |_| true)
        {
            let first = take_word(&mut remainder, |_| true).unwrap_or_default();
            let is_numeric = |word: &str| word.replace(',', ".").parse::<f64>().is_ok();
            let further = std::iter::from_fn(|| take_word(&mut remainder, is_numeric));
            let parse_vector = |default: f32| {
                let values = [first].into_iter().chain(further.take(2));
                let ([u, v, _], count) = numbers(values, 1)?;
                Ok::<_, String>(Vec2::new(u as f32, if count > 1 { v as f32 } else { default }))
            };
            match &*option.to_ascii_lowercase() {
                "-s" => map.scale = parse_vector(1.0)?,
                "-o" => map.offset = parse_vector(0.0)?,
                "-t" | "-mm" => _ = parse_vector(0.0)?,
                "-bm" => map.bump_multiplier = numbers::<1>([first].into_iter(), 1)?.0[0] as f32,
                "-clamp" => map.is_clamped = first.eq_ignore_ascii_case("on") || first == "1",
                "-imfchan" => {
                    let mut names = ["r", "g", "b", "m"].into_iter();
                    map.channel = names.position(|name| first.eq_ignore_ascii_case(name));
                }
                _ if first.is_empty() => {
                    return Err(format!("option {} has no value", quoted(option)));
                }
                _ => {}
            }
        }
        map.file = remainder.into();
        Ok(map)
    }
}

/// Removes the first word of `text` if it satisfies `predicate`. The last word is never removed,
/// since it belongs to the file name.
fn take_word<'a>(text: &mut &'a str, predicate: impl Fn(&str) -> bool) -> Option<&'a str> {
    let (word, remainder) =
        text.split_once(char::is_whitespace).filter(|(word, _)| predicate(word))?;
    *text = remainder.trim_start();
    Some(word)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::decode_text;

    #[test]
    fn options_are_not_part_of_a_file_name() {
        let map = TextureMap::parse("-s 2 3 1 -clamp on -o -0.5 -imfchan r old wood.png -bm 2");
        let expected = TextureMap {
            file: "old wood.png".into(),
            scale: Vec2::new(2.0, 3.0),
            offset: Vec2::new(-0.5, 0.0),
            is_clamped: true,
            bump_multiplier: 2.0,
            channel: Some(0),
        };
        assert_eq!(map, Ok(expected));
        assert_eq!(TextureMap::parse("2 k.png # oak").unwrap().file, "2 k.png");
        assert!(TextureMap::parse("-s 2 1,5 a.png").is_err_and(|error| error.contains("`1,5`")));
    }

    #[test]
    fn dissolve_wins_over_transparency_in_either_order() {
        let get_opacity =
            |text| parse_materials(&format!("newmtl a\n{text}")).unwrap()[0].1.opacity;
        let opacities = ["Tr 0.75", "Tr 1", "d 0.5\nTr 0.75", "Tr 0.75\nd 0.5"].map(get_opacity);
        assert_eq!(opacities, [Some(0.25), None, Some(0.5), Some(0.5)]);
    }

    #[test]
    fn names_that_another_encoding_made_equal_are_refused() {
        let text = decode_text(b"newmtl caf\xe9\nnewmtl caf\xe8\n");
        let result = parse_materials(&text);
        assert!(result.is_err_and(|(line, message)| line == 2 && message.contains("as UTF-8")));
    }
}
