//! The models that the benchmarks run on.

use std::path::{Path, PathBuf};

use bevy_polybake::format::{Folder, Kind, Source};
use walkdir::WalkDir;

use crate::{Fallible, picks};

/// Returns a `part` of `$POLYBAKE_CORPUS`.
pub fn folder(part: &str) -> Fallible<PathBuf> {
    let corpus = std::env::var_os("POLYBAKE_CORPUS").ok_or("POLYBAKE_CORPUS is not set")?;
    Ok(Path::new(&corpus).join(part))
}

/// Returns the corpus's `bench`, or else `assets`.
pub fn bench() -> PathBuf {
    folder("bench").unwrap_or("assets".into())
}

/// Returns the picked models of [`bench`].
pub fn models() -> Vec<PathBuf> {
    picked_in(vec![bench()])
}

/// Returns the picked models in `places`. Words that are paths take their place.
pub fn picked_in(places: Vec<PathBuf>) -> Vec<PathBuf> {
    let named: Vec<PathBuf> =
        picks::words().map(PathBuf::from).filter(|own| own.exists()).collect();
    let places = if named.is_empty() { places } else { named };
    picks::among(places.iter().flat_map(|place| models_in(place)), |path| name(path))
}

pub fn models_in(place: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    files_in(place).filter(|path| Kind::of(path).is_some())
}

pub fn files_in(place: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = WalkDir::new(place).sort_by_file_name().into_iter().flatten();
    entries.map(|entry| entry.into_path()).filter(|path| path.is_file())
}

pub fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// Returns a file's path in its asset root, and that root, which is its folder.
pub fn locate(path: &Path) -> (PathBuf, Folder) {
    (name(path).into(), Folder(path.with_file_name("")))
}

pub fn read(path: &Path) -> Fallible<Source> {
    let (name, root) = locate(path);
    Ok(Source::read(&name, &root)?)
}
