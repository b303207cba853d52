//! Wavefront MTL, converted to glTF materials.

mod convert;
mod images;
mod parse;

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use self::convert::{MaterialConverter, TextureCache};
use self::parse::{MaterialDefinition, TextureMap, parse_materials};
use super::files::{require, resolve};
use super::{Document, Files, FormatError, decode_text};

/// The materials that an imported model can use.
pub struct Library<'a> {
    model_path: &'a Path,
    files: &'a dyn Files,
    /// Each with the path of the file that defines it.
    definitions: FxHashMap<String, (MaterialDefinition, PathBuf)>,
    /// Each material in the document: its index, and whether it has a texture.
    converted: FxHashMap<String, (usize, bool)>,
    textures: TextureCache,
}

impl<'a> Library<'a> {
    /// Returns a library for the model at `model_path`, in which every material is plain white.
    pub fn new(model_path: &'a Path, files: &'a dyn Files) -> Self {
        let (definitions, converted, textures) = Default::default();
        Self { model_path, files, definitions, converted, textures }
    }

    /// Reads the files of a `mtllib` statement. One that is missing is only a warning.
    pub fn read(&mut self, statement: &str, document: &mut Document) -> Result<(), FormatError> {
        for name in split_library_names(statement) {
            document.check_spelling(name);
            match find_file(self.model_path, name, self.files) {
                Ok((path, bytes)) => {
                    let materials =
                        parse_materials(&decode_text(&bytes)).map_err(|(line, message)| {
                            FormatError::invalid(
                                format!("{}, line {line}", path.display()),
                                message,
                            )
                        })?;
                    if materials.is_empty() {
                        document.warn(format!("{} has no `newmtl` statement", path.display()));
                    }
                    let with_path = |(name, definition)| (name, (definition, path.clone()));
                    self.definitions.extend(materials.into_iter().map(with_path));
                }
                Err(error) => document.warn(format!("{error}; its materials are plain white")),
            }
        }
        Ok(())
    }

    /// Defines a material whose base colour is the image `file`, and returns its name.
    pub fn define_textured_material<'f>(&mut self, file: &'f str) -> &'f str {
        let maps = [("map_kd".into(), TextureMap::from_file(file))].into();
        let definition = MaterialDefinition { maps, ..MaterialDefinition::default() };
        self.definitions.insert(file.into(), (definition, self.model_path.into()));
        file
    }

    /// Returns the index in `document` of the material called `name`, and whether it has a texture.
    pub fn convert_material(&mut self, name: &str, document: &mut Document) -> (usize, bool) {
        if let Some(&converted) = self.converted.get(name) {
            return converted;
        }
        document.check_spelling(name);
        let (definition, library_path) = self.definitions.get(name).cloned().unwrap_or_else(|| {
            if !self.definitions.is_empty() && !name.is_empty() {
                document
                    .warn(format!("no library defines material `{name}`, so it is plain white"));
            }
            Default::default()
        });
        let converted = MaterialConverter {
            name,
            definition: &definition,
            library_path: &library_path,
            model_path: self.model_path,
            files: self.files,
            textures: &mut self.textures,
            document,
        }
        .convert();
        self.converted.insert(name.into(), converted);
        converted
    }
}

/// Splits a `mtllib` statement, which is one name that may contain spaces, or several names.
pub fn split_library_names(statement: &str) -> impl Iterator<Item = &str> {
    let has_several =
        statement.split_whitespace().all(|name| name.to_lowercase().ends_with(".mtl"));
    let names = statement.split(move |letter: char| has_several && letter.is_whitespace());
    names.filter(|name| !name.is_empty())
}

/// Returns the file name in every map statement of a library, converted or not.
pub fn list_texture_names(text: &str) -> Vec<String> {
    let definitions = parse_materials(text).unwrap_or_default().into_iter();
    definitions
        .flat_map(|(_, definition)| definition.maps.into_values())
        .map(|map| map.file)
        .collect()
}

/// Returns `name` and each of its suffixes, longest first. Exporters write paths on the artist's
/// machine, so of `C:\kit\maps\a.png` only `maps\a.png` or `a.png` may exist.
pub fn list_path_suffixes(name: &str) -> impl Iterator<Item = &str> {
    let name = name.trim_matches('"');
    let suffixes = name.match_indices(['/', '\\']).map(|(offset, _)| &name[offset + 1..]);
    [name].into_iter().chain(suffixes)
}

/// Reads the first of the [suffixes](list_path_suffixes) of `name` that exists beside `referrer`.
fn find_file(
    referrer: &Path,
    name: &str,
    files: &dyn Files,
) -> Result<(PathBuf, Vec<u8>), FormatError> {
    let mut results = list_path_suffixes(name).map(|suffix| {
        let path = resolve(files, referrer, suffix)?;
        require(files, &path).map(|bytes| (path, bytes))
    });
    let first = results.next().expect("the whole name is a suffix");
    first.or_else(|error| results.find_map(Result::ok).ok_or(error))
}
