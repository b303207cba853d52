//! The one path by which commands write files, and what several of them do with their results.

use std::path::Path;
use std::{fs, io};

use bevy_polybake::bake::Settings;
use bevy_polybake::format::{Drawing, Folder, Source, WriteGuard, write_atomically};

use crate::arguments::has_ending;
use crate::{About, Failure, console};

pub fn warn(path: &Path, source: &Source) {
    source.warnings().iter().for_each(|warning| console::warn(path, warning));
}

/// Returns the guard of a command that reads `models`, each a path under its asset root.
pub fn create_guard<'a>(models: impl IntoIterator<Item = (&'a Folder, &'a Path)>) -> WriteGuard {
    let mut guard = WriteGuard::default();
    for (root, path) in models {
        guard.protect_model(root, path);
        Settings::read(root).unwrap_or_default().rooted(&root.0).protect_files(root, &mut guard);
    }
    guard
}

/// A path that a [`WriteGuard`] has allowed. Create it before the work, so that a refusal comes at once.
pub struct Destination<'a>(&'a Path);

impl<'a> Destination<'a> {
    pub fn new(path: &'a Path, guard: &WriteGuard) -> Result<Self, Failure> {
        guard.check(path).map_err(|error| Failure(error.to_string()))?;
        Ok(Self(path))
    }

    pub fn path(&self) -> &'a Path {
        self.0
    }

    /// Returns the number of bytes written.
    pub fn write(&self, bytes: io::Result<Vec<u8>>) -> Result<u64, Failure> {
        let bytes = bytes.about(self.0)?;
        write_atomically(self.0, &bytes).about(self.0)?;
        console::detail(format!("Wrote {}", self.0.display()));
        Ok(bytes.len() as u64)
    }

    /// Leaves a file that already has these `bytes` untouched, so that no watcher is triggered.
    pub fn update(&self, bytes: Vec<u8>) -> Result<(), Failure> {
        if !fs::read(self.0).is_ok_and(|old| old == bytes) {
            self.write(Ok(bytes))?;
        }
        Ok(())
    }

    /// Writes OBJ or GLB, by the file's extension. Returns the number of bytes written.
    pub fn write_drawing(&self, drawing: &Drawing) -> Result<u64, Failure> {
        self.write(if has_ending(self.0, "obj") {
            Ok(drawing.to_obj().into())
        } else {
            drawing.to_glb()
        })
    }
}
