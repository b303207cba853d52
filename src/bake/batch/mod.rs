//! Bakes files into an output folder, and skips those whose output is already right.

mod destination;
mod overwrite;
mod provenance;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use self::provenance::ReferenceIndex;
use super::cache::Key;
use super::outputs::{Output, Outputs};
use super::receipt::{Receipt, Recorder};
use super::schedule::{self, Turn};
use super::{
    BakeError, Baker, FileReport, Forecast, FromCache, Gallery, GroupReport, Manner, Preview,
    Progress, preview, split,
};
use crate::format::{Folder, Source, WriteGuard, resolve_path, sweep};

/// A model to bake.
#[derive(Clone, Debug)]
pub struct Input<'a> {
    /// Its asset root, outside which nothing is read.
    pub root: &'a Folder,
    /// Its path under the root, and under the output folder.
    pub path: PathBuf,
    /// Holds the root's settings.
    pub baker: &'a Baker,
}

/// One run over some inputs.
pub struct Batch<'a> {
    inputs: &'a [Input<'a>],
    output: &'a Path,
    check_only: bool,
    split: bool,
    memory: u64,
    outputs: Option<&'a Outputs>,
    gallery: Option<&'a Gallery>,
    /// The content of each file written so far, and the input that it is for.
    claims: Mutex<BTreeMap<PathBuf, (Key, PathBuf)>>,
    /// Both are built only when an existing file is about to be replaced.
    guard: OnceLock<WriteGuard>,
    output_references: OnceLock<ReferenceIndex>,
}

/// Why a file's turn has ended without a report.
enum Stop {
    Failed(BakeError),
    /// A survey has found that it needs a search.
    PutOff(Forecast),
}

impl<E: Into<BakeError>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl Input<'_> {
    /// Returns its path as the user would write it.
    pub fn full_path(&self) -> PathBuf {
        self.root.0.join(&self.path)
    }

    fn resolve_root(&self) -> PathBuf {
        resolve_path(&self.root.0)
    }
}

impl<'a> Batch<'a> {
    /// Prepares to write each input to its own path under `output`.
    pub fn new(inputs: &'a [Input<'a>], output: &'a Path) -> Self {
        Self {
            inputs,
            output,
            check_only: false,
            split: false,
            memory: u64::MAX,
            outputs: None,
            gallery: None,
            claims: Mutex::default(),
            guard: OnceLock::new(),
            output_references: OnceLock::new(),
        }
    }

    /// Writes nothing, and fails with [`BakeError::Stale`] wherever it would have.
    pub fn check_only(self, check_only: bool) -> Self {
        Self { check_only, ..self }
    }

    /// Writes each model as one plain `.glb` for each level, and a manifest that lists them.
    pub fn split(self, split: bool) -> Self {
        Self { split, ..self }
    }

    /// Bakes files side by side only while they are forecast to need no more than `bytes` together.
    pub fn within_memory(self, bytes: u64) -> Self {
        Self { memory: bytes, ..self }
    }

    /// Gives `gallery` a [`Preview`] of each input that succeeds, up to date or not.
    pub fn showing(self, gallery: Option<&'a Gallery>) -> Self {
        Self { gallery, ..self }
    }

    /// Tells `outputs` which files each input needs.
    pub fn noting(self, outputs: &'a Outputs) -> Self {
        Self { outputs: Some(outputs), ..self }
    }

    /// Bakes all inputs, and calls `finished` as each one ends. One that fails does not stop the others,
    /// unless it would overwrite a source in an output directory under an asset root.
    pub fn run(
        &self,
        progress: &dyn Progress,
        finished: impl Fn(&Input, &Result<FileReport, BakeError>) + Sync,
    ) -> Vec<Result<FileReport, BakeError>> {
        // Letter case is ignored, as the file systems of most players ignore it.
        let name = |input: &Input| {
            self.output_path(input).unwrap_or_default().to_string_lossy().to_lowercase()
        };
        let mut namesakes: BTreeMap<String, Vec<PathBuf>> = BTreeMap::new();
        self.inputs
            .iter()
            .for_each(|input| namesakes.entry(name(input)).or_default().push(input.full_path()));

        let conflicts = self.find_source_conflicts();
        let has_conflict = conflicts.iter().any(Option::is_some);

        let size = |input: &Input| fs::metadata(input.full_path()).map_or(0, |found| found.len());
        let sizes: Vec<u64> = self.inputs.iter().map(size).collect();
        let are_searched = self.inputs.iter().any(|input| input.baker.manner != Manner::Draft);
        let results = schedule::run(&sizes, self.memory, are_searched, progress, |file, turn| {
            let input = &self.inputs[file];
            let rival = namesakes[&name(input)].iter().find(|other| **other != input.full_path());
            let attempt = || {
                let path = self.output_path(input)?;
                if let Some(other) = rival.cloned() {
                    return Err(
                        BakeError::Collision { output: self.output.join(path), other }.into()
                    );
                } else if has_conflict {
                    return Err(conflicts[file]
                        .clone()
                        .map_or(BakeError::OutputHoldsSources, BakeError::from)
                        .into());
                } else if progress.is_cancelled() {
                    return Err(BakeError::Cancelled.into());
                }
                self.bake(input, &path, turn)
            };
            let result = match contain(attempt) {
                Ok(report) => Ok(report),
                Err(Stop::Failed(error)) => Err(error),
                Err(Stop::PutOff(forecast)) => return Err(forecast),
            };
            finished(input, &result);
            Ok(result)
        });
        if !self.check_only {
            let claims = self.claims.lock().expect("inserting cannot panic");
            let folders: BTreeSet<&Path> = claims.keys().filter_map(|path| path.parent()).collect();
            folders.into_iter().for_each(|folder| sweep(&self.output.join(folder)));
        }
        results
    }

    fn bake(&self, input: &Input, path: &Path, turn: Turn) -> Result<FileReport, Stop> {
        let (start, baker) = (Instant::now(), input.baker);
        self.check_outside_roots(path)?;
        if self.check_only && !self.output.join(path).exists() {
            return Err(BakeError::Stale(self.output.join(path)).into());
        }
        let place = input.resolve_root();
        let output = std::path::absolute(self.output).unwrap_or_default();
        let paths = [&place, &input.path, &output].map(|path| path.as_os_str());
        let key = Key::of("file", &(paths, &baker.settings, baker.signature, self.split));
        let allowance = preview::allowance(self.inputs.len());
        let preview_key = |receipt: &Receipt| {
            let contents: Vec<_> = receipt.read.iter().map(|(_, content)| content).collect();
            Key::of("preview", &(key, contents, allowance))
        };

        let old = baker.cache.get::<Receipt>(key);
        let up_to_date = old.as_ref().is_some_and(|old| old.still_holds(input.root, self.output));
        let kept: Option<Preview> = (old.as_ref())
            .filter(|_| up_to_date && self.gallery.is_some())
            .and_then(|old| baker.cache.get(preview_key(old)));
        let (receipt, preview) = match old {
            Some(mut receipt) if up_to_date && (self.gallery.is_none() || kept.is_some()) => {
                receipt.written.iter().try_for_each(|output| self.claim(input, output))?;
                receipt.report.meshes.iter_mut().for_each(|mesh| mesh.searched = false);
                (receipt, kept)
            }
            old => {
                let earlier = old.map_or(Vec::new(), |old| old.written);
                let (receipt, preview) = self.bake_anew(input, path, &earlier, turn)?;
                baker.cache.put(key, &receipt);
                preview.iter().for_each(|own| baker.cache.put(preview_key(&receipt), own));
                (receipt, preview)
            }
        };
        if let Some(outputs) = self.outputs {
            outputs.note(input, self.output, &receipt);
        }
        if let Some((gallery, preview)) = self.gallery.zip(preview) {
            gallery.hang(input.full_path(), preview);
        }
        Ok(FileReport {
            output: self.output.join(path),
            seconds: start.elapsed().as_secs_f32(),
            up_to_date,
            ..receipt.report
        })
    }

    fn bake_anew(
        &self,
        input: &Input,
        path: &Path,
        earlier: &[Output],
        turn: Turn,
    ) -> Result<(Receipt, Option<Preview>), Stop> {
        let recorder = Recorder::new(input.root);
        let mut source = Source::read_unbaked(&input.path, &recorder)?;
        let matched_overrides =
            input.baker.settings.find_matching_overrides(&input.path, Some(&source.model))?;
        let progress = if let Turn::Bake(progress) = turn { progress } else { &FromCache };
        let meshes = input.baker.add_levels(&mut source, &input.path, progress);
        if let (Turn::Survey, Err(BakeError::Cancelled)) = (turn, &meshes) {
            return Err(Stop::PutOff(input.baker.forecast(&source.model, &input.path)?));
        }
        let mut meshes = meshes?;
        let mut warnings = source.warnings();
        let groups = GroupReport::of_file(&source);
        let (mut preview, mut levels) = (None, None);
        if self.split || self.gallery.is_some() {
            let settings = input.baker.settings.for_meshes(&input.path, &source.model)?;
            if self.gallery.is_some() {
                let allowance = preview::allowance(self.inputs.len());
                preview = Some(Preview::new(&source, &meshes, &settings, allowance));
            }
            if self.split {
                split::restate(&mut meshes, &source, &settings);
                levels = Some(split::files(&source, &settings, path, &mut warnings)?);
            }
        }
        let mut document = source.document;
        document.record_copy_hashes();
        let files = levels.map_or_else(|| document.into_files(path), Ok);
        let files =
            files.map_err(|cause| BakeError::Write { path: self.output.join(path), cause })?;
        let written = self.write(input, path, &files, earlier)?;
        let report = FileReport {
            output: PathBuf::new(),
            bytes: files.iter().map(|file| file.bytes.len() as u64).sum(),
            seconds: 0.0,
            up_to_date: false,
            meshes,
            groups,
            warnings,
        };
        Ok((Receipt { read: recorder.into_record(), written, report, matched_overrides }, preview))
    }
}

/// Turns a panic, here or in a decoder, into one file's error.
pub(crate) fn contain<T, E: From<BakeError>>(work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str);
        let message = message.or(panic.downcast_ref().copied()).unwrap_or("");
        Err(BakeError::Panicked(message.into()).into())
    })
}
