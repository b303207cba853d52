//! From a [`Document`] to files.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Document, Image, items_mut, remove};
use crate::schema::EXTENSION;

/// The key of the hashes of copied files in the root extension.
const COPIES: &str = "copies";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// A file to write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OutputFile {
    /// Where it goes, under the output's root.
    pub path: PathBuf,
    /// Its content.
    pub bytes: Vec<u8>,
}

impl Document {
    /// Returns the files that make up the model at `path`, with that file last.
    ///
    /// A `.gltf` file gets one buffer, named after it with `.bin` added; any other name gets GLB.
    /// External images, and the files that extensions name, keep their paths under the root.
    pub fn into_files(mut self, path: &Path) -> io::Result<Vec<OutputFile>> {
        let mut files = self.take_copies();
        let buffer = self.pack_views();
        let bytes = if path.extension().is_some_and(|found| found.eq_ignore_ascii_case("gltf")) {
            if !buffer.is_empty() {
                require_utf8_name(path)?;
                let buffer_path = path.with_added_extension("bin");
                self.json["buffers"][0]["uri"] = uri_of(path, &buffer_path).into();
                files.push(OutputFile { path: buffer_path, bytes: buffer });
            }
            serde_json::to_vec_pretty(&self.json)?
        } else {
            glb(&self.json, &buffer)?
        };
        files.push(OutputFile { path: path.into(), bytes });
        Ok(files)
    }

    /// Removes and returns the external images and the files that extensions name, each once.
    pub(crate) fn take_copies(&mut self) -> Vec<OutputFile> {
        let images = std::mem::take(&mut self.images).into_iter().filter_map(|image| match image {
            Image::External(path, bytes) => Some(OutputFile { path, bytes }),
            _ => None,
        });
        let (mut files, mut seen) = (std::mem::take(&mut self.attachments), BTreeSet::new());
        files.extend(images);
        files.retain(|file| seen.insert(file.path.clone()));
        files
    }

    /// Records the hash of each file that [`Self::into_files`] copies, by which a later bake
    /// recognizes the copies as its own.
    pub(crate) fn record_copy_hashes(&mut self) {
        let images = self.images.iter().filter_map(|image| match image {
            Image::External(_, bytes) => Some(bytes),
            _ => None,
        });
        let copies = images.chain(self.attachments.iter().map(|file| &file.bytes));
        let hashes: BTreeSet<String> =
            copies.map(|bytes| blake3::hash(bytes).to_string()).collect();
        // A file with a missing image gets an empty list, so that it vouches for no file there.
        if !hashes.is_empty() || self.images.iter().any(|image| matches!(image, Image::Missing)) {
            self.get_root_extension_mut()[COPIES] = json!(hashes);
        }
    }

    /// Returns one GLB file that holds the images too.
    pub fn into_glb(mut self) -> io::Result<Vec<u8>> {
        for (index, image) in self.images.clone().into_iter().enumerate() {
            if let Image::External(_, bytes) = image {
                self.store_image(index, bytes);
            }
        }
        let buffer = self.pack_views();
        glb(&self.json, &buffer)
    }

    /// Returns the files that extensions name, which [`Self::into_glb`] cannot take in.
    pub(crate) fn attachments(&self) -> impl Iterator<Item = &Path> {
        self.attachments.iter().map(|file| file.path.as_path())
    }

    /// Names the program that has written it.
    pub(crate) fn set_generator(&mut self, name: &str) {
        self.json["asset"]["generator"] = name.into();
    }

    /// Lays all views end to end in one buffer, which keeps the first buffer's name and extras.
    fn pack_views(&mut self) -> Vec<u8> {
        let mut buffer = Vec::with_capacity(self.views.iter().map(|view| view.len() + 3).sum());
        for (json, bytes) in items_mut(&mut self.json, "bufferViews").iter_mut().zip(&self.views) {
            json["buffer"] = 0.into();
            json["byteOffset"] = buffer.len().into();
            json["byteLength"] = bytes.len().into();
            buffer.extend_from_slice(bytes);
            buffer.resize(buffer.len().next_multiple_of(4), 0);
        }
        let mut first =
            items_mut(&mut self.json, "buffers").first_mut().map_or(json!({}), Value::take);
        remove(&mut first, "uri");
        first["byteLength"] = buffer.len().into();
        // Putting it last makes a second bake's JSON the same as the first's.
        remove(&mut self.json, "buffers");
        if !buffer.is_empty() {
            self.push("buffers", first);
        }
        buffer
    }
}

/// Returns what [`Document::record_copy_hashes`] has recorded in `json`, if anything.
pub fn read_copy_hashes(json: &Value) -> Option<Vec<blake3::Hash>> {
    let hashes = json["extensions"][EXTENSION][COPIES].as_array()?;
    Some(hashes.iter().filter_map(|hash| hash.as_str()?.parse().ok()).collect())
}

/// Refuses a `path` whose file name no URI or JSON string can hold.
pub fn require_utf8_name(path: &Path) -> io::Result<()> {
    match path.file_name().unwrap_or_default().to_str() {
        Some(_) => Ok(()),
        None => Err(io::Error::other(
            "its name is not UTF-8, so it cannot refer to its other files; rename the source",
        )),
    }
}

fn glb(json: &Value, buffer: &[u8]) -> io::Result<Vec<u8>> {
    let mut text = serde_json::to_vec(json)?;
    text.resize(text.len().next_multiple_of(4), b' ');
    let word = |length: usize| match u32::try_from(length) {
        Ok(length) => Ok(length.to_le_bytes()),
        Err(_) => Err(io::Error::other("a GLB file cannot hold more than 4 GiB")),
    };
    let length = 20 + text.len() + if buffer.is_empty() { 0 } else { 8 + buffer.len() };
    let (version, length) = (word(2)?, word(length)?);
    let (text_length, buffer_length) = (word(text.len())?, word(buffer.len())?);
    let mut parts: Vec<&[u8]> = vec![b"glTF", &version, &length, &text_length, b"JSON", &text];
    if !buffer.is_empty() {
        parts.extend([&buffer_length, b"BIN\0", buffer]);
    }
    Ok(parts.concat())
}

/// Returns the URI by which the file at `from` names the one at `to`. Both lie under one root.
pub fn uri_of(from: &Path, to: &Path) -> String {
    let folder = from.parent().unwrap_or(Path::new(""));
    let shared = folder.iter().zip(to).take_while(|(a, b)| a == b).count();
    let up = folder.iter().skip(shared).map(|_| "..".to_owned());
    let escape =
        |name: &std::ffi::OsStr| utf8_percent_encode(&name.to_string_lossy(), ESCAPED).to_string();
    up.chain(to.iter().skip(shared).map(escape)).collect::<Vec<_>>().join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uris_are_relative_and_escaped() {
        let uri = uri_of(Path::new("kit/props/a.glb"), Path::new("kit/maps/old wood#1.png"));
        assert_eq!(uri, "../maps/old%20wood%231.png");
    }
}
