//! The files in an output folder: replaced so that they always fit together, and deleted only if
//! a bake wrote them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::cache::Key;
use super::receipt::Receipt;
use super::{BakeError, Input};
use crate::format::{OutputFile, Staged, write_atomically};

/// One of the files that a model bakes to.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Output {
    /// Under the output folder.
    pub path: PathBuf,
    pub content: Key,
    /// Whether a bake put it there, and did not just find it right.
    pub is_own: bool,
}

/// What one [`Batch`](super::Batch) after another has written, for deleting it once no source needs it.
#[derive(Debug, Default)]
pub struct Outputs(Mutex<Known>);

#[derive(Debug, Default)]
struct Known {
    /// The files of each source's last bake that succeeded.
    needed: BTreeMap<PathBuf, Dependencies>,
    own: BTreeMap<PathBuf, Key>,
}

/// The files that one model's bake has touched, its settings aside.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dependencies {
    /// The model, and its buffers, textures and materials.
    pub read: BTreeSet<PathBuf>,
    /// The files that it sought in vain, and would use if they turned up.
    pub missing: BTreeSet<PathBuf>,
    /// What it bakes to, whether or not that had to be written. The model or its manifest is last.
    pub written: Vec<PathBuf>,
    /// The indices of the overrides in its settings that apply to some mesh.
    pub matched_overrides: Vec<usize>,
    asset_root: PathBuf,
}

impl Outputs {
    pub(super) fn note(&self, input: &Input, folder: &Path, receipt: &Receipt) {
        let sought = |found: bool| {
            let files = receipt.read.iter().filter(|(_, content)| content.is_some() == found);
            files.map(|(path, _)| input.root.0.join(path)).collect()
        };
        let written = receipt.written.iter().map(|own| folder.join(&own.path)).collect();
        let mut known = self.known();
        let files = Dependencies {
            read: sought(true),
            missing: sought(false),
            written,
            matched_overrides: receipt.matched_overrides.clone(),
            asset_root: Path::new(".").join(&input.root.0),
        };
        known.needed.insert(input.full_path(), files);
        let own = receipt.written.iter().filter(|output| output.is_own);
        known.own.extend(own.map(|output| (folder.join(&output.path), output.content)));
    }

    /// Returns the files of the last bake that succeeded of the model at this [full path](Input::full_path).
    pub fn dependencies(&self, source: &Path) -> Option<Dependencies> {
        self.known().needed.get(source).cloned()
    }

    /// Deletes the files that only sources needed which have since gone or changed, and returns them.
    ///
    /// A file stays unless a bake wrote it and it still has that content.
    pub fn delete_orphans(&self) -> Vec<PathBuf> {
        let Known { needed, own } = &mut *self.known();
        // An asset root that is missing as a whole is being replaced, or is on a disconnected drive.
        needed.retain(|source, files| {
            source.try_exists().unwrap_or(true) || !files.asset_root.is_dir()
        });
        let needed: BTreeSet<&PathBuf> = needed.values().flat_map(|own| &own.written).collect();
        let delete = |(path, content): &(PathBuf, Key)| {
            fs::read(path).is_ok_and(|bytes| Key::of_bytes(&bytes) == *content)
                && fs::remove_file(path).is_ok()
        };
        let orphans = own.extract_if(.., |path, _| !needed.contains(path));
        orphans.filter(delete).map(|(path, _)| path).collect()
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().expect("inserting and removing cannot panic")
    }
}

/// Writes some of the `files` of the model at `path` under `folder`, in the order given.
///
/// The model, if it is among them, comes last. It is never found beside another bake's file that
/// `is_part` of it, such as its buffer.
pub fn publish(
    folder: &Path,
    path: &Path,
    files: &[&OutputFile],
    is_part: impl Fn(&Path) -> bool,
) -> Result<(), BakeError> {
    let failed = |file: &OutputFile| {
        let path = folder.join(&file.path);
        move |cause| BakeError::Write { path, cause }
    };
    let parts = match files {
        [rest @ .., model] if model.path == path => {
            rest.iter().rev().take_while(|file| is_part(&file.path)).count()
        }
        _ => 0,
    };
    let (singles, bound) = files.split_at(files.len() - if parts > 0 { parts + 1 } else { 0 });
    for file in singles {
        write_atomically(&folder.join(&file.path), &file.bytes).map_err(failed(file))?;
    }
    let Some(model) = bound.last() else { return Ok(()) };
    let stage = |file: &&OutputFile| {
        Staged::new(&folder.join(&file.path), &file.bytes)
            .and_then(Staged::synced)
            .map_err(failed(file))
    };
    // An old `.gltf` over a new buffer would draw garbage, so for a moment there is none.
    let staged: Vec<Staged> = bound.iter().map(stage).collect::<Result<_, _>>()?;
    match fs::remove_file(folder.join(path)) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(failed(model)(cause)),
        _ => staged
            .into_iter()
            .zip(bound)
            .try_for_each(|(new, file)| new.commit().map_err(failed(file))),
    }
}
