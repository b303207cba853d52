//! Finished work, stored under a hash of everything that it depends on.
//!
//! The cache only saves time, so an entry that cannot be read or written is no error.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use postcard::ser_flavors::Flavor;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::CacheSettings;
use crate::format::{Staged, sweep};

/// Part of every key. Raise it whenever the same input would bake to other bytes.
const REVISION: u32 = 9;
/// Only files with this ending are ever deleted.
const ENDING: &str = "polybake";

/// A hash of content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key([u8; 32]);

impl Key {
    /// Returns the key of the `kind` of work that has these `inputs`.
    pub fn of(kind: &str, inputs: &impl Serialize) -> Self {
        let everything = (env!("CARGO_PKG_VERSION"), REVISION, kind, inputs);
        let hasher = KeyHasher(BufWriter::with_capacity(1 << 16, blake3::Hasher::new()));
        postcard::serialize_with_flavor(&everything, hasher).expect("inputs are plain data")
    }

    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self(*blake3::hash(bytes).as_bytes())
    }
}

/// Hashes postcard's output as it is produced.
struct KeyHasher(BufWriter<blake3::Hasher>);

impl Flavor for KeyHasher {
    type Output = Key;
    type PushError = io::Error;
    type FinalizeError = io::Error;

    fn try_extend(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes)
    }

    fn try_push(&mut self, byte: u8) -> io::Result<()> {
        self.0.write_all(&[byte])
    }

    fn finalize(self) -> io::Result<Key> {
        Ok(Key(*self.0.into_inner()?.finalize().as_bytes()))
    }
}

/// Trims itself when dropped, if it has grown.
#[derive(Debug)]
pub struct Cache {
    folder: Option<PathBuf>,
    max_bytes: u64,
    grown: AtomicBool,
}

impl Cache {
    pub fn new(settings: &CacheSettings) -> Self {
        let folder = (settings.folder.clone())
            .or_else(|| std::env::var_os("POLYBAKE_CACHE").map(PathBuf::from))
            .or_else(|| Some(dirs::cache_dir()?.join("polybake")));
        let max_bytes = settings.megabytes.saturating_mul(1 << 20);
        Self { folder: folder.filter(|_| max_bytes > 0), max_bytes, grown: AtomicBool::new(false) }
    }

    pub fn get<T: DeserializeOwned>(&self, key: Key) -> Option<T> {
        let path = self.path(key)?;
        let bytes = fs::read(&path).ok()?;
        let (checksum, content) = bytes.split_first_chunk()?;
        if blake3::keyed_hash(&key.0, content) != *checksum {
            return None;
        }
        _ = File::options()
            .append(true)
            .open(path)
            .and_then(|file| file.set_modified(SystemTime::now()));
        postcard::from_bytes(content).ok()
    }

    pub fn put(&self, key: Key, value: &impl Serialize) {
        if let Some(path) = self.path(key)
            && let Ok(content) = postcard::to_vec(value)
        {
            // The checksum finds an entry that never reached the disk, so none is waited for.
            let bytes = [blake3::keyed_hash(&key.0, &content).as_bytes(), &content[..]].concat();
            _ = Staged::new(&path, &bytes).and_then(Staged::commit);
            self.grown.store(true, Ordering::Relaxed);
        }
    }

    fn path(&self, key: Key) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(format!("{}.{ENDING}", blake3::Hash::from(key.0))))
    }

    fn trim(&self) -> Option<()> {
        let entry = |path: PathBuf| {
            let metadata = fs::metadata(&path)
                .ok()
                .filter(|_| path.extension().is_some_and(|found| found == ENDING))?;
            Some((metadata.modified().ok()?, metadata.len(), path))
        };
        sweep(self.folder.as_ref()?);
        let paths = fs::read_dir(self.folder.as_ref()?).ok()?.flatten().map(|found| found.path());
        let mut entries: Vec<_> = paths.filter_map(entry).collect();
        entries.sort();
        let mut total = 0;
        for (_, size, path) in entries.into_iter().rev() {
            total += size;
            if total > self.max_bytes {
                _ = fs::remove_file(path);
            }
        }
        Some(())
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        if *self.grown.get_mut() {
            self.trim();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn cache(folder: &tempfile::TempDir) -> Cache {
        Cache::new(&CacheSettings { folder: Some(folder.path().into()), megabytes: 1 })
    }

    #[test]
    fn a_damaged_entry_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, key) = (cache(&folder), Key::of("test", &1));
        cache.put(key, &[1u8, 2, 3]);
        assert_eq!(cache.get(key), Some([1u8, 2, 3]));
        let mut bytes = fs::read(cache.path(key).unwrap()).unwrap();
        *bytes.last_mut().unwrap() = 4;
        fs::write(cache.path(key).unwrap(), bytes).unwrap();
        assert_eq!(cache.get::<[u8; 3]>(key), None);
    }

    #[test]
    fn the_entry_used_longest_ago_goes_and_other_files_stay() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("notes.txt"), vec![0; 2 << 20]).unwrap();
        let (full, keys) = (cache(&folder), [0, 1, 2].map(|index| Key::of("test", &index)));
        for (age, key) in [3, 2, 1].into_iter().zip(keys) {
            full.put(key, &vec![0u8; 400_000]);
            let file = File::options().append(true).open(full.path(key).unwrap()).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(60 * age)).unwrap();
        }
        full.get::<Vec<u8>>(keys[0]).unwrap();
        drop(full);
        assert_eq!(
            keys.map(|key| cache(&folder).get::<Vec<u8>>(key).is_some()),
            [true, false, true]
        );
        assert!(folder.path().join("notes.txt").exists());
    }
}
