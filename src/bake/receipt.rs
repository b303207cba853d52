//! The record of a file's bake, by which the next one knows that it has nothing to do.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::FileReport;
use super::cache::Key;
use super::outputs::Output;
use crate::format::{Files, Folder};

/// Paths under the asset root, each with its content. A file that could not be read counts too,
/// since it may turn up.
type Record = Vec<(PathBuf, Option<Key>)>;

/// What a bake read and wrote. While all of that is unchanged, so is its result.
#[derive(Serialize, Deserialize)]
pub struct Receipt {
    pub read: Record,
    pub written: Vec<Output>,
    pub report: FileReport,
    /// The indices of the overrides that apply to some mesh.
    pub matched_overrides: Vec<usize>,
}

impl Receipt {
    pub fn still_holds(&self, root: &Folder, output: &Path) -> bool {
        let read = |path| root.match_case(path).and_then(|path| root.read(&path));
        self.read.iter().all(|(path, old)| content(&read(path)) == *old)
            && (self.written.iter())
                .all(|old| content(&fs::read(output.join(&old.path))) == Some(old.content))
    }
}

/// An asset root that remembers what is read from it.
pub struct Recorder<'a> {
    root: &'a Folder,
    read: Mutex<Record>,
}

impl<'a> Recorder<'a> {
    pub fn new(root: &'a Folder) -> Self {
        Self { root, read: Mutex::default() }
    }

    pub fn into_record(self) -> Record {
        self.read.into_inner().expect("pushing cannot panic")
    }
}

impl Files for Recorder<'_> {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let bytes = self.root.read(path);
        let entry = (path.into(), content(&bytes));
        self.read.lock().expect("pushing cannot panic").push(entry);
        bytes
    }

    fn strays(&self, from: &Path, path: &Path) -> bool {
        self.root.strays(from, path)
    }

    fn match_case(&self, path: &Path) -> io::Result<PathBuf> {
        // Reading records the ambiguous path as missing, so that resolving it causes a new bake.
        self.root.match_case(path).inspect_err(|_| _ = self.read(path))
    }
}

fn content(bytes: &io::Result<Vec<u8>>) -> Option<Key> {
    bytes.as_deref().ok().map(Key::of_bytes)
}
