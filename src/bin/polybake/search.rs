//! Finds the models that the arguments name.

use std::fs;
use std::path::{Path, PathBuf};

use bevy_polybake::format::{Folder, Kind, resolve_path};
use walkdir::WalkDir;

use crate::arguments::Bake;
use crate::{About, Failure, console};

/// Returns the paths to bake, without the output folder if `assets/*` has brought it along.
pub fn named_paths(arguments: &Bake) -> impl Iterator<Item = &PathBuf> {
    let output = resolve_path(&arguments.output);
    let is_output = move |path: &Path| fs::canonicalize(path).is_ok_and(|path| path == output);
    let is_beside_a_file = |path: &Path| {
        arguments.paths.iter().any(|own| own.parent() == path.parent() && own.is_file())
    };
    arguments.paths.iter().filter(move |path| !(is_output(path) && is_beside_a_file(path)))
}

/// Returns the paths under `root` of the file `under` it, or of the models in that folder.
///
/// Hidden files are left out, and so is the output folder.
pub fn models(root: &Folder, under: &Path, output: &Path) -> Result<Vec<PathBuf>, Failure> {
    let start = root.0.join(under);
    if !start.is_dir() {
        return Ok(vec![under.into()]);
    }
    let output = Some(resolve_path(output));
    let is_skipped = |entry: &walkdir::DirEntry| {
        entry.file_name().as_encoded_bytes().starts_with(b".")
            || entry.file_type().is_dir() && fs::canonicalize(entry.path()).ok() == output
    };
    let mut models = Vec::new();
    for entry in WalkDir::new(&start)
        .follow_links(true)
        .into_iter()
        .filter_entry(|entry| entry.depth() == 0 || !is_skipped(entry))
    {
        match entry {
            Ok(entry) if entry.file_type().is_file() && Kind::of(entry.path()).is_some() => {
                models.push(entry.path().strip_prefix(&root.0).about(entry.path())?.into());
            }
            Ok(_) => {}
            Err(error) => console::warn(&start, error),
        }
    }
    if models.is_empty() {
        console::warn(&start, format!("it holds no {} files", Kind::ENDINGS));
    }
    Ok(models)
}
