//! From bytes to a [`Document`]: the GLB container, buffers, views and images.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::draco::DRACO;
use super::prune::visit_named;
use super::write::uri_of;
use super::{
    Document, Image, OutputFile, compression, integers, items, items_mut, remove_extension, schema,
};
use crate::format::error::lookup;
use crate::format::files::{Unreadable, require, resolve};
use crate::format::limits::{MAX_JSON_OBJECTS, check};
use crate::format::{Files, FormatError, MAX_BYTES, decode_text};
use crate::schema::EXTENSION;

const MESHOPT: [&str; 2] = ["EXT_meshopt_compression", "KHR_meshopt_compression"];

impl Document {
    /// Parses the `bytes` of the glTF or GLB file at `path`, and reads the files that it names.
    pub fn parse(bytes: &[u8], path: &Path, files: &dyn Files) -> Result<Self, FormatError> {
        let (text, binary) = split_container(bytes)?;
        let mut json: Value = serde_json::from_str(&text)?;
        if !json["asset"]["version"].as_str().is_some_and(|version| version.starts_with("2.")) {
            return Err(FormatError::invalid("asset.version", "only glTF 2 is read"));
        }
        integers::respell(&mut json, false);
        let mut document = Self { json, ..Self::new() };
        if let Some((before, after)) = text.split_once(char::REPLACEMENT_CHARACTER) {
            let [start, end] = [before.rsplit('"').next(), after.split('"').next()];
            document.check_spelling(&[start, end].map(Option::unwrap_or_default).join("\u{fffd}"));
        }
        let is_compressed = MESHOPT.iter().chain([&DRACO]).any(|name| document.uses(name));
        document.require_objects()?;
        document.read_views(binary, path, files)?;
        document.read_images(path, files)?;
        document.read_attachments(path, files);
        document.check_triangles()?;
        document.decode_draco()?;
        document.dequantize()?;
        if is_compressed {
            document.normalize_weights()?;
        }
        document.unfold_fans_and_loops()?;
        Ok(document)
    }

    /// Serde also fills a struct from an array, which editing the JSON later would trip over.
    fn require_objects(&self) -> Result<(), FormatError> {
        let primitives = items(&self.json["meshes"]).iter().map(|mesh| ("primitives", mesh));
        let arrays = ["accessors", "buffers", "bufferViews", "images", "meshes", "nodes"];
        for (key, owner) in arrays.map(|key| (key, &self.json)).into_iter().chain(primitives) {
            if !items(&owner[key]).iter().all(Value::is_object) {
                return Err(FormatError::invalid(key, "every item must be an object"));
            }
        }
        Ok(())
    }

    fn read_views(
        &mut self,
        binary: Option<&[u8]>,
        path: &Path,
        files: &dyn Files,
    ) -> Result<(), FormatError> {
        let (mut buffers, mut total) = (Vec::new(), 0);
        for (index, buffer) in self.typed::<Vec<schema::Buffer>>("buffers")?.iter().enumerate() {
            let bytes = match &buffer.uri {
                Some(uri) => Cow::Owned(match data_uri(uri)? {
                    Some(bytes) => bytes,
                    None => require(files, &resolve_uri(files, path, uri)?)?,
                }),
                // Any other buffer without a URI is a placeholder for compressed views.
                None => Cow::Borrowed(binary.filter(|_| index == 0).unwrap_or_default()),
            };
            if buffer.uri.is_some() && bytes.len() < buffer.byte_length {
                let fault = format!("it has {} of its {} bytes", bytes.len(), buffer.byte_length);
                return Err(FormatError::invalid(format!("buffer {index}"), fault));
            }
            total += bytes.len();
            check(total, "bytes in buffers", MAX_BYTES)?;
            buffers.push(bytes);
        }

        let views: Vec<schema::View> = self.typed("bufferViews")?;
        let total = views.iter().fold(0, |total, view| view.byte_length.saturating_add(total));
        check(total, "bytes in buffer views", MAX_BYTES)?;
        for (index, view) in views.iter().enumerate() {
            let invalid = |fault| FormatError::invalid(format!("buffer view {index}"), fault);
            let stored =
                view.extensions.meshopt.as_ref().map_or(view, |compressed| &compressed.view);
            let bytes = lookup(&buffers, stored.buffer, "buffer")?.get(stored.byte_offset..);
            let bytes = bytes.and_then(|bytes| bytes.get(..stored.byte_length));
            let bytes = bytes.ok_or_else(|| invalid("it passes the end of its buffer"))?;
            self.views.push(match &view.extensions.meshopt {
                Some(how) => compression::decode(bytes, how, view.byte_length).map_err(invalid)?,
                None => bytes.to_vec(),
            });
        }

        for name in MESHOPT {
            self.forget_extension(name);
            for array in ["buffers", "bufferViews"] {
                for item in items_mut(&mut self.json, array) {
                    remove_extension(item, name);
                }
            }
        }
        Ok(())
    }

    fn read_images(&mut self, path: &Path, files: &dyn Files) -> Result<(), FormatError> {
        for (index, image) in self.typed::<Vec<schema::Image>>("images")?.into_iter().enumerate() {
            let read = match (image.view, image.uri) {
                (Some(view), _) => {
                    Ok(lookup(&self.views, view, "buffer view").map(|_| Image::Stored)?)
                }
                (None, None) => {
                    Err(FormatError::invalid(format!("image {index}"), "it has no data"))
                }
                (None, Some(uri)) => match data_uri(&uri).transpose() {
                    Some(bytes) => bytes.map(Image::Inline),
                    None => match self.resolve_image(index, &uri, path, files) {
                        Err(error @ FormatError::OutsideRoot(_)) => return Err(error),
                        resolved => resolved.and_then(|path| {
                            require(files, &path).map(|bytes| Image::External(path, bytes))
                        }),
                    },
                },
            };
            let image = read.unwrap_or_else(|error| {
                self.warn(format!("{error}; the meter draws noise in its place"));
                Image::Missing
            });
            self.images.push(image);
        }
        Ok(())
    }

    /// Returns the path of an external image, and corrects the letter case of its URI to that path's.
    fn resolve_image(
        &mut self,
        index: usize,
        uri: &str,
        model_path: &Path,
        files: &dyn Files,
    ) -> Result<PathBuf, FormatError> {
        let path = resolve_uri(files, model_path, uri)?;
        if resolve_uri(&Unreadable, model_path, uri)? != path {
            self.json["images"][index]["uri"] = uri_of(model_path, &path).into();
        }
        Ok(path)
    }

    /// Reads the files that the extensions of the whole document name, so that they are copied too.
    fn read_attachments(&mut self, path: &Path, files: &dyn Files) {
        let Some(extensions) = self.json.get_mut("extensions") else { return };
        // A URL may be an author's page or a licence, and stays as it is.
        for uri in list_uris(extensions).iter().filter(|uri| !uri.contains(':')) {
            // The copy takes the URI's letter case, since the extension's JSON stays as it is.
            let read = |found: PathBuf| {
                Ok(OutputFile {
                    bytes: require(files, &found)?,
                    path: resolve(&Unreadable, path, uri)?,
                })
            };
            match resolve(files, path, uri).and_then(read) {
                Ok(file) => self.attachments.push(file),
                Err(error) => self.warn(format!("{error}; an extension names it")),
            }
        }
    }
}

/// Returns the JSON of a glTF or GLB file, without validating it or reading any other file.
pub fn parse_json(bytes: &[u8]) -> Result<Value, FormatError> {
    Ok(serde_json::from_str(&split_container(bytes)?.0)?)
}

/// Returns every URI under `json` that is not a data URI, percent-decoded.
pub fn list_uris(json: &mut Value) -> BTreeSet<String> {
    let mut uris = BTreeSet::new();
    for name in ["uri", "schemaUri"] {
        visit_named(json, name, &mut |uri| {
            let uri = uri.as_str().filter(|uri| !uri.starts_with("data:"));
            uris.extend(uri.map(|uri| percent_decode_str(uri).decode_utf8_lossy().into_owned()));
        });
    }
    uris
}

/// Returns the JSON text of a glTF or GLB file, and the binary chunk of the latter.
fn split_container(bytes: &[u8]) -> Result<(Cow<'_, str>, Option<&[u8]>), FormatError> {
    let (text, binary) = if bytes.starts_with(b"glTF") { chunks(bytes)? } else { (bytes, None) };
    // Some exporters pad the JSON chunk with zeros instead of spaces.
    const PADDING: [char; 2] = ['\0', '\x1a'];
    let text: Cow<str> = match decode_text(text) {
        Cow::Borrowed(text) => text.trim_end_matches(PADDING).into(),
        Cow::Owned(text) => text.trim_end_matches(PADDING).to_owned().into(),
    };
    // A bake multiplies the objects, and its output must stay readable.
    let object_count = memchr::memchr_iter(b'{', text.as_bytes()).count();
    if object_count > MAX_JSON_OBJECTS && !text.contains(EXTENSION) {
        check(object_count, "JSON objects", MAX_JSON_OBJECTS)?;
    }
    Ok((text, binary))
}

/// Splits a GLB file into its JSON and its binary chunk.
fn chunks(bytes: &[u8]) -> Result<(&[u8], Option<&[u8]>), FormatError> {
    let truncated = |declared| FormatError::Truncated { found: bytes.len(), declared };
    let word = |at: usize| {
        let word = bytes.get(at..).and_then(|rest| rest.first_chunk()).ok_or(truncated(at + 4))?;
        Ok::<_, FormatError>(u32::from_le_bytes(*word) as usize)
    };
    if word(4)? != 2 {
        return Err(FormatError::invalid("the GLB header", "only version 2 is read"));
    }
    let length = word(8)?;
    if length > bytes.len() {
        return Err(truncated(length));
    }
    let (mut at, mut json, mut binary) = (12, None, None);
    while at + 8 <= length {
        let end = (at + 8).saturating_add(word(at)?);
        let content = bytes.get(at + 8..end).ok_or(truncated(end))?;
        match &bytes[at + 4..at + 8] {
            b"JSON" => json = json.or(Some(content)),
            b"BIN\0" => binary = binary.or(Some(content)),
            _ => {}
        }
        at = end;
    }
    Ok((json.ok_or_else(|| FormatError::invalid("the GLB file", "it has no JSON chunk"))?, binary))
}

/// Returns the content of `uri`, if it is a data URI.
fn data_uri(uri: &str) -> Result<Option<Vec<u8>>, FormatError> {
    let Some((header, data)) = uri.strip_prefix("data:").and_then(|rest| rest.split_once(','))
    else {
        return Ok(None);
    };
    if !header.ends_with(";base64") {
        return Ok(Some(percent_decode_str(data).collect()));
    }
    STANDARD_NO_PAD
        .decode(data.trim_end_matches('='))
        .map(Some)
        .map_err(|error| FormatError::invalid("a data URI", error))
}

fn resolve_uri(files: &dyn Files, from: &Path, uri: &str) -> Result<PathBuf, FormatError> {
    resolve(files, from, &percent_decode_str(uri).decode_utf8_lossy())
}
