//! Which existing files a bake may replace: only those that a bake wrote, and that no input needs.

use std::fs;
use std::path::Path;

use super::provenance::{ReferenceIndex, is_bake_output};
use super::{Batch, Input};
use crate::bake::cache::Key;
use crate::bake::outputs::Output;
use crate::format::{
    Document, Folder, OutputFile, OverwriteError, Protection, WriteGuard, parse_json, resolve_path,
};

impl<'a> Batch<'a> {
    /// Returns the guard of all inputs, with their references and settings. The first call reads them.
    pub fn get_guard(&self) -> &WriteGuard {
        self.guard.get_or_init(|| {
            let mut guard = WriteGuard::default();
            self.inputs.iter().for_each(|input| guard.protect_model(input.root, &input.path));
            for input in self.list_one_input_per_root() {
                input.baker.settings.protect_files(input.root, &mut guard);
            }
            guard
        })
    }

    /// Refuses to replace a file under an asset root, unless the output directory is a subdirectory of that.
    pub(super) fn check_outside_roots(&self, path: &Path) -> Result<(), OverwriteError> {
        let resolved = resolve_path(&self.output.join(path));
        if !resolved.exists() {
            return Ok(());
        }
        let output = resolve_path(self.output);
        let contains_target = |input: &&Input| {
            let root = input.resolve_root();
            let is_in_subdirectory =
                output != root && output.starts_with(&root) && resolved.starts_with(&output);
            resolved.starts_with(&root) && !is_in_subdirectory
        };
        match self.list_one_input_per_root().find(contains_target) {
            Some(input) => {
                Err(Protection::UnderRoot(input.root.0.join(".").components().collect())
                    .refuse(&self.output.join(path)))
            }
            None => Ok(()),
        }
    }

    /// Refuses to replace a file by `file`, an output of the model at `model_path`, unless a bake wrote it.
    pub(super) fn check_replaceable(
        &self,
        input: &Input,
        model_path: &Path,
        file: &OutputFile,
        earlier: &[Output],
    ) -> Result<(), OverwriteError> {
        let (target, directory) = (self.output.join(&file.path), Folder(resolve_path(self.output)));
        // A file that cannot be read cannot be identified, and another process may just have written this one.
        let existing = match fs::read(directory.0.join(&file.path)) {
            Ok(existing) if existing != file.bytes => existing,
            Err(_) if directory.0.join(&file.path).is_file() => {
                return Err(Protection::NotBakedFrom(input.full_path()).refuse(&target));
            }
            _ => return Ok(()),
        };
        self.get_guard().check(&target)?;
        if self.split || file.path == model_path {
            let is_damaged = || {
                earlier.iter().any(|output| output.path == file.path)
                    && parse_json(&existing).is_err()
            };
            return match existing.is_empty()
                || is_bake_output(&directory, &file.path, &existing)
                || is_damaged()
            {
                true => Ok(()),
                false => Err(Protection::NotBakedFrom(input.full_path()).refuse(&target)),
            };
        }
        let is_buffer = self.is_model_part(model_path, &file.path);
        if is_buffer && self.has_bake_output(model_path) {
            return Ok(());
        }
        let references = self.output_references.get_or_init(|| ReferenceIndex::scan(&directory));
        if let Some(model) = references.find_unbaked_referrer(&file.path) {
            let model = self.output.join(model.strip_prefix(&directory.0).unwrap_or(model));
            return Err(Protection::ReferencedBy(model).refuse(&target));
        }
        // A kill can leave a buffer without its model. The cache also knows copies that no model needs any more.
        let is_replaceable = is_buffer
            || existing.is_empty()
            || references.is_copy(&file.path, blake3::hash(&existing))
            || input.baker.cache.get::<()>(self.create_copy_key(&file.path, &existing)).is_some();
        match is_replaceable {
            true => Ok(()),
            false => Err(Protection::NotBakedFrom(input.root.0.join(&file.path)).refuse(&target)),
        }
    }

    fn has_bake_output(&self, path: &Path) -> bool {
        let directory = Folder(resolve_path(self.output));
        fs::read(directory.0.join(path)).is_ok_and(|bytes| is_bake_output(&directory, path, &bytes))
    }

    /// Returns the cache key which records that a bake has copied `bytes` to `path`.
    pub(super) fn create_copy_key(&self, path: &Path, bytes: &[u8]) -> Key {
        Key::of("copy", &(resolve_path(&self.output.join(path)).as_os_str(), Key::of_bytes(bytes)))
    }

    /// Returns for each input the source that it would replace in an output directory under an asset root.
    ///
    /// Such a directory is one of the sources, and was named by mistake, so no input is written there.
    pub(super) fn find_source_conflicts(&self) -> Vec<Option<OverwriteError>> {
        let output = resolve_path(self.output);
        let is_under_root =
            self.list_one_input_per_root().any(|input| output.starts_with(input.resolve_root()));
        let is_checked =
            is_under_root && output.is_dir() && !self.check_only && self.inputs.len() > 1;
        let find_conflict = |input: &Input| {
            let path = self.output_path(input).ok().filter(|_| is_checked)?;
            if self.has_bake_output(&path) {
                return None;
            }
            let copies = match self.split {
                true => Vec::new(),
                false => Document::read(&input.path, input.root).ok()?.take_copies(),
            };
            let check = |file: &OutputFile| self.check_replaceable(input, &path, file, &[]).err();
            let replaces_model =
                fs::read(output.join(&path)).is_ok_and(|bytes| parse_json(&bytes).is_ok());
            let model =
                replaces_model.then(|| OutputFile { path: path.clone(), bytes: Vec::new() });
            copies.iter().chain(&model).find_map(check)
        };
        self.inputs.iter().map(find_conflict).collect()
    }

    /// Only roots differ much, so looking at the first input of each keeps a large batch linear.
    fn list_one_input_per_root(&self) -> impl Iterator<Item = &Input<'a>> {
        self.inputs.chunk_by(|a, b| a.root == b.root).map(|same| &same[0])
    }
}
