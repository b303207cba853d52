//! Writing files so that nobody ever sees a part of one, whenever the writer dies.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;
use tempfile::NamedTempFile;

/// How the name of a file starts and ends until it is complete.
const UNFINISHED: (&str, &str) = (".polybake-", ".part");
const LOCK_SUFFIX: &str = ".lock";

/// A file's whole content, beside the place that it is about to take. Dropping it deletes it.
pub struct Staged {
    /// Locked, which tells [`sweep`] that its writer is alive.
    file: NamedTempFile,
    path: PathBuf,
}

impl Staged {
    /// Writes the content for `path`, and makes any folders above it.
    pub fn new(path: &Path, bytes: &[u8]) -> io::Result<Self> {
        let folder = Path::new(".").join(path.parent().unwrap_or(Path::new("")));
        fs::create_dir_all(&folder)?;
        let mut builder = tempfile::Builder::new();
        builder.prefix(UNFINISHED.0).suffix(UNFINISHED.1);
        loop {
            // A plain `File` gets the user's usual permissions, where a temporary one is private.
            let mut file = builder.make_in(&folder, |path| File::create_new(path))?;
            // Where there are no locks, nothing is swept either.
            _ = file.as_file().lock();
            // A sweep may have come before the lock.
            if file.path().try_exists()? {
                file.as_file_mut().write_all(bytes)?;
                return Ok(Self { file, path: path.into() });
            }
        }
    }

    /// Waits for the disk, which may only now turn out to be full.
    pub fn synced(self) -> io::Result<Self> {
        self.file.as_file().sync_data().map(|()| self)
    }

    /// Puts it in its place, in one step.
    pub fn commit(self) -> io::Result<()> {
        self.file.persist(self.path)?;
        Ok(())
    }
}

/// An exclusive lock on a path, across processes. Dropping it deletes its lock file.
pub struct PathLock {
    path: PathBuf,
    _file: Handle,
}

impl PathLock {
    /// Waits for the lock on `target`, and creates any directories above it.
    pub fn acquire(target: &Path) -> io::Result<Self> {
        let hash = blake3::hash(target.file_name().unwrap_or_default().as_encoded_bytes());
        let path = target.with_file_name(format!(
            "{}{:.16}{LOCK_SUFFIX}",
            UNFINISHED.0,
            hash.to_hex().as_str()
        ));
        fs::create_dir_all(Path::new(".").join(path.parent().unwrap_or(Path::new(""))))?;
        loop {
            let file = File::options().append(true).create(true).open(&path)?;
            // A file system without locks still gets each file whole.
            _ = file.lock();
            if let Some(lock) = Self::from_locked_file(file, &path) {
                return Ok(lock);
            }
        }
    }

    /// Returns `None` if the previous holder has deleted `file` from `path`.
    fn from_locked_file(file: File, path: &Path) -> Option<Self> {
        let file = Handle::from_file(file).ok()?;
        (Handle::from_path(path).ok()? == file).then(|| Self { path: path.into(), _file: file })
    }
}

impl Drop for PathLock {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

/// Writes a file, and any folders above it, so that no reader ever sees a part of it.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    Staged::new(path, bytes)?.synced()?.commit()
}

/// Deletes the unfinished files and the lock files in `folder` whose writers have died.
pub fn sweep(folder: &Path) {
    for entry in fs::read_dir(Path::new(".").join(folder)).into_iter().flatten().flatten() {
        if let Some(name) = entry.file_name().to_str()
            && name.starts_with(UNFINISHED.0)
            && (name.ends_with(UNFINISHED.1) || name.ends_with(LOCK_SUFFIX))
            && let Ok(file) = File::open(entry.path())
            && file.try_lock().is_ok()
        {
            drop(PathLock::from_locked_file(file, &entry.path()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_takes_only_what_a_dead_writer_left() {
        let folder = tempfile::tempdir().unwrap();
        let [dead, other, target] =
            [".polybake-x.part", "film.part", "a.glb"].map(|name| folder.path().join(name));
        [&dead, &other].iter().for_each(|path| fs::write(path, "half").unwrap());
        let alive = Staged::new(&target, b"whole").unwrap();
        sweep(folder.path());
        alive.commit().unwrap();
        assert!(!dead.exists() && other.exists());
        assert_eq!(fs::read(target).unwrap(), b"whole");
    }
}
