//! Whether a bake wrote a file in an output directory, as far as the files there tell.
//!
//! The cache may be empty or another machine's, so the evidence is in the outputs themselves.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use walkdir::WalkDir;

use crate::bake::split;
use crate::format::{Document, Folder, Kind, list_references, parse_json, read_copy_hashes};
use crate::schema::EXTENSION;

/// The models in an output directory that refer to each file there.
pub struct ReferenceIndex(BTreeMap<PathBuf, Vec<Referrer>>);

#[derive(Clone)]
enum Referrer {
    /// With the hashes of the files that its bake copied. Release 0.1 recorded none.
    Baked(Option<Vec<blake3::Hash>>),
    Unbaked(PathBuf),
}

impl ReferenceIndex {
    /// Reads every model under `directory` that is not hidden.
    pub fn scan(directory: &Folder) -> Self {
        let mut referrers: BTreeMap<PathBuf, Vec<Referrer>> = BTreeMap::new();
        let entries =
            WalkDir::new(&directory.0).follow_links(true).into_iter().filter_entry(|entry| {
                entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
            });
        for entry in entries.flatten() {
            let Ok(path) = entry.path().strip_prefix(&directory.0) else { continue };
            let references = list_references(path, directory);
            if references.is_empty() {
                continue;
            }
            let referrer = match fs::read(entry.path())
                .ok()
                .and_then(|bytes| parse_baked_json(directory, path, &bytes))
            {
                Some(json) => Referrer::Baked(read_copy_hashes(&json)),
                None => Referrer::Unbaked(entry.path().into()),
            };
            for reference in references {
                referrers.entry(reference).or_default().push(referrer.clone());
            }
        }
        Self(referrers)
    }

    /// Returns a model that refers to the file at `path` and that no bake wrote.
    pub fn find_unbaked_referrer(&self, path: &Path) -> Option<&Path> {
        self.0.get(path)?.iter().find_map(|referrer| match referrer {
            Referrer::Unbaked(model) => Some(model.as_path()),
            Referrer::Baked(_) => None,
        })
    }

    /// Returns whether the file at `path`, whose content has `hash`, was copied for a baked model.
    pub fn is_copy(&self, path: &Path, hash: blake3::Hash) -> bool {
        self.0.get(path).into_iter().flatten().any(|referrer| match referrer {
            Referrer::Baked(hashes) => hashes.as_ref().is_none_or(|hashes| hashes.contains(&hash)),
            Referrer::Unbaked(_) => false,
        })
    }
}

/// Returns whether a bake wrote the model, split level or manifest at `path` under `directory`,
/// which has these `bytes`.
pub fn is_bake_output(directory: &Folder, path: &Path, bytes: &[u8]) -> bool {
    match Kind::of(path) {
        Some(_) => parse_baked_json(directory, path, bytes).is_some(),
        None => split::is_manifest(bytes),
    }
}

fn parse_baked_json(directory: &Folder, path: &Path, bytes: &[u8]) -> Option<Value> {
    let json = parse_json(bytes).ok()?;
    let has_extension = json["extensionsUsed"]
        .as_array()
        .is_some_and(|names| names.iter().any(|name| name == EXTENSION));
    // A bake adds nothing to a file without meshes, but no other writer lays it out byte for byte alike.
    let is_rewritten_unchanged = || {
        let files = Document::parse(bytes, path, directory).ok()?.into_files(path).ok()?;
        Some(files.last()?.bytes == bytes)
    };
    let is_baked = has_extension
        || split::is_level(&json)
        || json.get("meshes").is_none() && is_rewritten_unchanged() == Some(true);
    is_baked.then_some(json)
}
