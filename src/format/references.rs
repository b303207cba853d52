//! The files that a model refers to, whether or not they are read, exist or lie under its root.

use std::path::{Path, PathBuf};

use super::files::resolve;
use super::gltf::{list_uris, parse_json};
use super::mtl::{self, list_path_suffixes, split_library_names};
use super::text::statements;
use super::{Files, Kind, decode_text, ply};

/// Returns every path that the model at `path` may refer to, relative to the root of `files`.
///
/// A model that cannot be read or parsed has no references. No geometry is decoded.
pub fn list_references(path: &Path, files: &dyn Files) -> Vec<PathBuf> {
    let Some((kind, Ok(bytes))) = Kind::of(path).map(|kind| (kind, files.read(path))) else {
        return Vec::new();
    };
    match kind {
        Kind::Gltf => {
            let uris = parse_json(&bytes).map(|mut json| list_uris(&mut json)).unwrap_or_default();
            uris.iter().map(|uri| join_reference(path, uri, files)).collect()
        }
        Kind::Obj => list_obj_references(path, &decode_text(&bytes), files),
        Kind::Ply => join_suffixes(path, &ply::list_texture_names(&decode_text(&bytes)), files),
        Kind::Stl => Vec::new(),
    }
}

fn list_obj_references(path: &Path, text: &str, files: &dyn Files) -> Vec<PathBuf> {
    let mut libraries: Vec<String> = Vec::new();
    _ = statements(text, |_, keyword, arguments| {
        if keyword == "mtllib" {
            libraries.extend(split_library_names(arguments).map(String::from));
        }
        Ok(())
    });
    let mut references = join_suffixes(path, &libraries, files);
    for name in libraries.iter().flat_map(|name| list_path_suffixes(name)) {
        if let Ok(library) = resolve(files, path, name)
            && let Ok(bytes) = files.read(&library)
        {
            let textures = mtl::list_texture_names(&decode_text(&bytes));
            references.extend(join_suffixes(&library, &textures, files));
        }
    }
    references
}

fn join_suffixes(referrer: &Path, names: &[String], files: &dyn Files) -> Vec<PathBuf> {
    let suffixes = names.iter().flat_map(|name| list_path_suffixes(name));
    suffixes.map(|suffix| join_reference(referrer, suffix, files)).collect()
}

fn join_reference(referrer: &Path, reference: &str, files: &dyn Files) -> PathBuf {
    resolve(files, referrer, reference)
        .unwrap_or_else(|_| referrer.with_file_name(reference.replace('\\', "/")))
}
