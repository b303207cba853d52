//! glTF and GLB, kept as JSON so that whatever this crate does not understand survives.

mod accessor;
mod compression;
mod draco;
mod encode;
mod extensions;
mod groups;
mod instances;
mod integers;
mod material;
mod model;
mod modes;
mod msft_lod;
mod parse;
mod points;
mod prune;
mod schema;
mod tree;
mod weights;
mod write;

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::FormatError;
pub(super) use encode::{decode_image, encode_png};
pub(super) use model::AttributeSet;
pub(super) use parse::list_uris;
pub use parse::parse_json;
pub(super) use schema::mode;
pub use write::{OutputFile, read_copy_hashes, require_utf8_name};

/// A file with more faults than this has one cause for them all.
pub(super) const MOST_WARNINGS: usize = 100;

/// A whole glTF file, with its buffer views decompressed and its images loaded.
#[derive(Clone, Debug)]
pub struct Document {
    /// Always an object. Its buffers, and where its views lie in them, are settled on writing.
    json: Value,
    /// The bytes of each buffer view.
    views: Vec<Vec<u8>>,
    /// One for each image.
    images: Vec<Image>,
    /// The files that extensions name, such as sounds and light profiles.
    attachments: Vec<OutputFile>,
    warnings: Vec<String>,
}

#[derive(Clone, Debug)]
enum Image {
    /// In a buffer view.
    Stored,
    /// In a data URI.
    Inline(Vec<u8>),
    /// In a file at this path under the asset root.
    External(PathBuf, Vec<u8>),
    /// In a file that could not be read.
    Missing,
}

impl Default for Document {
    fn default() -> Self {
        Self::new()
    }
}

impl Document {
    /// Returns a document with nothing in it.
    pub fn new() -> Self {
        let json = json!({ "asset": { "version": "2.0", "generator": "Polybake" } });
        let (views, images, attachments, warnings) = Default::default();
        Self { json, views, images, attachments, warnings }
    }

    /// Returns the JSON.
    pub fn json(&self) -> &Value {
        &self.json
    }

    /// Appends `item` to a top-level array such as `nodes`, and returns its index.
    ///
    /// Accessors, buffer views and images have methods of their own, which also take their data.
    pub fn push(&mut self, array: &str, item: Value) -> usize {
        let items = &mut self.json[array];
        if !items.is_array() {
            *items = json!([]);
        }
        let items = items.as_array_mut().expect("it was made an array");
        items.push(item);
        items.len() - 1
    }

    /// Adds a scene of root `nodes`, and makes it the one that viewers open.
    pub fn set_scene(&mut self, nodes: &[usize]) {
        self.json["scene"] = self.push("scenes", json!({ "nodes": nodes })).into();
    }

    /// Lists an extension among those that the file uses.
    pub fn use_extension(&mut self, name: &str) {
        if !self.uses(name) {
            self.push("extensionsUsed", name.into());
        }
    }

    pub(super) fn warn(&mut self, warning: String) {
        match self.warnings.len() {
            _ if self.warnings.contains(&warning) => {}
            ..MOST_WARNINGS => self.warnings.push(warning),
            MOST_WARNINGS => self.warnings.push("further warnings are not listed".into()),
            _ => {}
        }
    }

    /// Warns about a name with letters that were lost in decoding.
    pub(super) fn check_spelling(&mut self, name: &str) {
        if name.contains(char::REPLACEMENT_CHARACTER) {
            self.warn(format!("`{name}` has letters that are not UTF-8; save its file as UTF-8"));
        }
    }

    pub(crate) fn warnings(&self) -> &[String] {
        &self.warnings
    }

    fn uses(&self, extension: &str) -> bool {
        items(&self.json["extensionsUsed"]).iter().any(|name| name == extension)
    }

    fn requires(&self, extension: &str) -> bool {
        items(&self.json["extensionsRequired"]).iter().any(|name| name == extension)
    }

    /// Returns every primitive, with the index of its mesh and its own index there.
    fn primitives(&self) -> Result<Vec<([usize; 2], schema::Primitive)>, FormatError> {
        let of_mesh = |(mesh, json): (usize, schema::Mesh)| {
            json.primitives.into_iter().enumerate().map(move |(index, own)| ([mesh, index], own))
        };
        Ok(self.typed::<Vec<_>>("meshes")?.into_iter().enumerate().flat_map(of_mesh).collect())
    }

    fn primitive_mut(&mut self, [mesh, primitive]: [usize; 2]) -> &mut Value {
        &mut self.json["meshes"][mesh]["primitives"][primitive]
    }

    fn forget_extension(&mut self, name: &str) {
        for list in ["extensionsUsed", "extensionsRequired"] {
            retain(&mut self.json, list, |_, used| used != name);
        }
    }

    /// Returns a typed copy of a top-level property, or its default if there is none.
    fn typed<T: DeserializeOwned + Default>(&self, key: &str) -> Result<T, FormatError> {
        let Some(json) = self.json.get(key) else { return Ok(T::default()) };
        serde_path_to_error::deserialize(json).map_err(|error| {
            let place = format!("{key}{}", error.path());
            FormatError::invalid(place.trim_end_matches('.'), error.into_inner())
        })
    }
}

/// Returns an array's items, or none for anything else.
fn items(json: &Value) -> &[Value] {
    json.as_array().map_or(&[], Vec::as_slice)
}

/// Returns the items of `parent[key]`, without creating it.
fn items_mut<'a>(parent: &'a mut Value, key: &str) -> &'a mut [Value] {
    parent.get_mut(key).and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
}

fn as_index(json: &Value) -> Option<usize> {
    json.as_u64()?.try_into().ok()
}

fn remove(parent: &mut Value, key: &str) -> Option<Value> {
    parent.as_object_mut()?.shift_remove(key)
}

/// Filters the array `parent[key]`, and removes it once empty, as glTF demands.
fn retain(parent: &mut Value, key: &str, mut keep: impl FnMut(usize, &mut Value) -> bool) {
    let Some(items) = parent.get_mut(key).and_then(Value::as_array_mut) else { return };
    let mut indices = 0..;
    items.retain_mut(|item| indices.next().is_some_and(|index| keep(index, item)));
    if items.is_empty() {
        remove(parent, key);
    }
}

/// Removes an extension from an object, and its `extensions` once empty.
fn remove_extension(owner: &mut Value, name: &str) -> Option<Value> {
    let extensions = owner.get_mut("extensions")?;
    let removed = remove(extensions, name)?;
    if extensions.as_object().is_some_and(|others| others.is_empty()) {
        remove(owner, "extensions");
    }
    Some(removed)
}
