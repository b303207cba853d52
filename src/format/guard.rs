//! The check in front of every write: no input is replaced, nor any file that an input refers to.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::{fmt, fs};

use file_id::{FileId, get_file_id};

use super::{Folder, list_references};

/// The files that a command must not replace.
#[derive(Debug, Default)]
pub struct WriteGuard {
    protected: HashMap<FileIdentity, Protection>,
}

/// A path finds a file that is missing or was saved again since. An ID finds a hard link, a bind
/// mount, and another letter case on a file system that ignores it.
#[derive(Debug, PartialEq, Eq, Hash)]
enum FileIdentity {
    Path(PathBuf),
    Id(FileId),
}

/// A write that was refused.
#[derive(Clone, Debug, thiserror::Error)]
#[error("writing {} would overwrite a source: {protection}; choose another output", target.display())]
pub struct OverwriteError {
    /// The path that was to be written.
    pub target: PathBuf,
    /// Why the file there must stay.
    pub protection: Protection,
}

/// Why a file must not be replaced.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Protection {
    /// It is the input at this path.
    Input(PathBuf),
    /// The model at this path refers to it.
    ReferencedBy(PathBuf),
    /// It lies among the sources under this asset root.
    UnderRoot(PathBuf),
    /// No bake wrote it, and this file's output would replace it.
    NotBakedFrom(PathBuf),
    /// It is not the kind of file that would be written, which this names.
    OtherKind(&'static str),
}

impl WriteGuard {
    /// Protects an input that refers to no other file.
    pub fn protect_file(&mut self, path: &Path) {
        self.insert(path, &Protection::Input(path.into()));
    }

    /// Protects the model at `path` under `root`, and every file that it refers to.
    pub fn protect_model(&mut self, root: &Folder, path: &Path) {
        let full_path = root.0.join(path);
        self.protect_file(&full_path);
        let protection = Protection::ReferencedBy(full_path);
        for reference in list_references(path, root) {
            self.insert(&root.0.join(reference), &protection);
        }
    }

    /// Returns an error if `target` is a protected file, however either path is spelled.
    pub fn check(&self, target: &Path) -> Result<(), OverwriteError> {
        match identify_file(target).find_map(|identity| self.protected.get(&identity)) {
            Some(protection) => Err(protection.clone().refuse(target)),
            None => Ok(()),
        }
    }

    fn insert(&mut self, path: &Path, protection: &Protection) {
        for identity in identify_file(path) {
            self.protected.entry(identity).or_insert_with(|| protection.clone());
        }
    }
}

impl Protection {
    /// Returns the error for a write to `target`.
    pub fn refuse(self, target: &Path) -> OverwriteError {
        OverwriteError { target: target.into(), protection: self }
    }
}

impl fmt::Display for Protection {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Input(path) => write!(formatter, "it is the input {}", path.display()),
            Self::ReferencedBy(path) => write!(formatter, "{} refers to it", path.display()),
            Self::UnderRoot(path) => {
                write!(formatter, "it is under the asset root {}", path.display())
            }
            Self::NotBakedFrom(path) => {
                write!(
                    formatter,
                    "no bake wrote it, and it differs from the output for {}",
                    path.display()
                )
            }
            Self::OtherKind(kind) => write!(formatter, "it exists, and is not {kind}"),
        }
    }
}

fn identify_file(path: &Path) -> impl Iterator<Item = FileIdentity> {
    let path = resolve_path(path);
    let id = get_file_id(&path).ok();
    [FileIdentity::Path(path)].into_iter().chain(id.map(FileIdentity::Id))
}

/// Returns the canonical path that `path` has once its missing directories have been created.
pub fn resolve_path(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| {
        let mut resolved = fs::canonicalize(".").unwrap_or_default();
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => _ = resolved.pop(),
                Component::Normal(name) => {
                    resolved.push(name);
                    resolved = fs::canonicalize(&resolved).unwrap_or(resolved);
                }
                Component::Prefix(_) | Component::RootDir => resolved.push(component),
            }
        }
        resolved
    })
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_protected_path_is_refused() {
        let directory = tempfile::tempdir().unwrap();
        let join = |name: &str| directory.path().join(name);
        fs::create_dir_all(join("assets/props")).unwrap();
        fs::write(join("assets/a.glb"), "").unwrap();
        fs::hard_link(join("assets/a.glb"), join("hard.glb")).unwrap();
        std::os::unix::fs::symlink(join("assets/props"), join("link")).unwrap();
        let mut guard = WriteGuard::default();
        guard.protect_file(&join("assets/a.glb"));
        guard.protect_file(&join("assets/missing.png"));
        for name in
            ["assets/new/../a.glb", "new/../link/../a.glb", "hard.glb", "link/../missing.png"]
        {
            assert!(guard.check(&join(name)).is_err(), "{name}");
        }
        assert!(guard.check(&join("link/a.glb")).is_ok());
    }
}
