//! Writes files into the output directory, never over a source or over another input's output.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Batch, Input};
use crate::bake::cache::Key;
use crate::bake::outputs::{Output, publish};
use crate::bake::{BakeError, split};
use crate::format::{FormatError, Kind, OutputFile, PathLock};

impl Batch<'_> {
    /// Makes the output directory hold the `files` of the model at `path`, in place of the `earlier` ones.
    pub(super) fn write(
        &self,
        input: &Input,
        path: &Path,
        files: &[OutputFile],
        earlier: &[Output],
    ) -> Result<Vec<Output>, BakeError> {
        let (mut written, stale) = (Vec::new(), self.find_stale_files(files));
        for file in files {
            let (path, content) = (file.path.clone(), Key::of_bytes(&file.bytes));
            let mut output = Output { path, content, is_own: true };
            self.check_outside_roots(&file.path)?;
            self.claim(input, &output)?;
            output.is_own =
                stale.iter().any(|stale| stale.path == file.path) || earlier.contains(&output);
            written.push(output);
        }
        if self.check_only {
            let first_error =
                stale.last().map(|file| BakeError::Stale(self.output.join(&file.path)));
            return first_error.map_or(Ok(written), Err);
        }
        stale.iter().try_for_each(|file| self.check_replaceable(input, path, file, earlier))?;
        for copy in stale.iter().filter(|file| !self.is_model_part(path, &file.path)) {
            input.baker.cache.put(self.create_copy_key(&copy.path, &copy.bytes), &());
        }

        // The parts of a model must all come from one bake, so another process waits for these.
        let has_parts =
            files.iter().filter(|file| self.is_model_part(path, &file.path)).count() > 1;
        let target = self.output.join(path);
        let lock = (has_parts && !stale.is_empty()).then(|| PathLock::acquire(&target)).transpose();
        let lock = lock.map_err(|cause| BakeError::Write { path: target, cause })?;
        let stale = if lock.is_some() { self.find_stale_files(files) } else { stale };
        publish(self.output, path, &stale, |part| self.is_model_part(path, part))?;
        if self.split {
            for level in split::spare_levels(self.output, path, files.len() - 1).iter().rev() {
                let target = self.output.join(level);
                if self.check_outside_roots(level).and(self.get_guard().check(&target)).is_ok() {
                    _ = fs::remove_file(target);
                }
            }
        }
        Ok(written)
    }

    /// A file that is already right is not written again, so that a running game does not reload it.
    fn find_stale_files<'f>(&self, files: &'f [OutputFile]) -> Vec<&'f OutputFile> {
        let is_current = |file: &OutputFile| {
            fs::read(self.output.join(&file.path)).is_ok_and(|old| old == file.bytes)
        };
        files.iter().filter(|file| !is_current(file)).collect()
    }

    /// Returns whether the file at `path` is generated for the output at `model_path`, and not copied.
    pub(super) fn is_model_part(&self, model_path: &Path, path: &Path) -> bool {
        self.split || path == model_path || path == model_path.with_added_extension("bin")
    }

    /// Returns the path of an input's model or manifest under the output directory.
    pub(super) fn output_path(&self, input: &Input) -> Result<PathBuf, FormatError> {
        let kind = Kind::of(&input.path).ok_or(FormatError::UnknownKind)?;
        Ok(if self.split {
            split::manifest_path(&input.path)
        } else {
            kind.baked_path(&input.path)
        })
    }

    pub(super) fn claim(
        &self,
        input: &Input,
        Output { path, content, .. }: &Output,
    ) -> Result<(), BakeError> {
        let mut claims = self.claims.lock().expect("inserting cannot panic");
        match claims.entry(path.into()).or_insert_with(|| (*content, input.full_path())) {
            (claimed, _) if claimed == content => Ok(()),
            (_, other) => {
                Err(BakeError::Collision { output: self.output.join(path), other: other.clone() })
            }
        }
    }
}
