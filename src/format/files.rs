//! Access to the files under an asset root, and to nothing else.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{FormatError, MAX_BYTES};

/// The files under an asset root.
pub trait Files: Sync {
    /// Returns the content at `path`, which is relative to the root and stays under it.
    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;

    /// Returns whether a link takes `path`, which the file at `from` names, outside the root.
    fn strays(&self, _from: &Path, _path: &Path) -> bool {
        false
    }

    /// Returns `path` in the letter case that it has on disk, as a Windows program would find it.
    /// A path that matches no file is returned unchanged, and one that matches several is an error.
    fn match_case(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(path.into())
    }
}

/// An asset root without files, against which a reference resolves as it is spelled.
pub(super) struct Unreadable;

impl Files for Unreadable {
    fn read(&self, _: &Path) -> io::Result<Vec<u8>> {
        Err(io::ErrorKind::NotFound.into())
    }
}

/// An asset root on disk.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Folder(pub PathBuf);

impl Files for Folder {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let path = self.0.join(path);
        match fs::metadata(&path)? {
            found if !found.is_file() => Err(io::Error::other("it is not a regular file")),
            found if found.len() > MAX_BYTES as u64 => {
                Err(io::Error::other(format!("it is past the limit of {MAX_BYTES} bytes")))
            }
            _ => fs::read(path),
        }
    }

    /// A link on the way to a model brings in all that it leads to, as a linked kit needs.
    fn strays(&self, from: &Path, path: &Path) -> bool {
        let real = |path: &Path| fs::canonicalize(Path::new(".").join(&self.0).join(path));
        let beside = real(from).ok().and_then(|model| Some(model.parent()?.to_owned()));
        let mut folders = from.ancestors().skip(1).flat_map(real).chain(beside);
        real(path).is_ok_and(|path| !folders.any(|folder| path.starts_with(folder)))
    }

    fn match_case(&self, path: &Path) -> io::Result<PathBuf> {
        let (mut matched, root) = (PathBuf::new(), Path::new(".").join(&self.0));
        for name in path {
            if root.join(&matched).join(name).symlink_metadata().is_ok() {
                matched.push(name);
                continue;
            }
            let fold_case = |name: &OsStr| name.to_str().map(str::to_lowercase);
            let expected = fold_case(name);
            let entries = fs::read_dir(root.join(&matched)).into_iter().flatten().flatten();
            let names = entries.map(|entry| entry.file_name());
            let mut names: Vec<_> =
                names.filter(|name| expected.is_some() && fold_case(name) == expected).collect();
            names.sort();
            match &names[..] {
                [] => return Ok(path.into()),
                [name] => matched.push(name),
                [first, second, ..] => {
                    let (first, second) = (first.display(), second.display());
                    return Err(io::Error::other(format!(
                        "both {first} and {second} match it but for letter case"
                    )));
                }
            }
        }
        Ok(matched)
    }
}

/// Reads a file that a model cannot do without.
pub(super) fn require(files: &dyn Files, path: &Path) -> Result<Vec<u8>, FormatError> {
    files.read(path).map_err(|cause| FormatError::Read { path: path.into(), cause })
}

/// Returns the path under the root that `reference` names in the file at `from`.
pub(super) fn resolve(
    files: &dyn Files,
    from: &Path,
    reference: &str,
) -> Result<PathBuf, FormatError> {
    let outside = || FormatError::OutsideRoot(reference.into());
    // A colon starts a URL's scheme or a drive.
    if reference.starts_with(['/', '\\']) || reference.contains(':') {
        return Err(outside());
    }
    let mut path = from.parent().unwrap_or(Path::new("")).to_owned();
    for part in reference.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." => path.pop().then_some(()).ok_or_else(outside)?,
            name => path.push(name),
        }
    }
    let path = files.match_case(&path).map_err(|cause| FormatError::Read { path, cause })?;
    // What a model names ends up in its output, which is published.
    let is_hidden = |name: &OsStr| name.as_encoded_bytes().starts_with(b".");
    let shared_count = from.iter().zip(&path).take_while(|(a, b)| a == b).count();
    if files.strays(from, &path) {
        Err(outside())
    } else if path.iter().skip(shared_count).any(is_hidden) {
        Err(FormatError::Hidden(path))
    } else {
        Ok(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_stay_under_the_root() {
        let root = Folder("absent".into());
        let resolved = |reference| resolve(&root, Path::new("kit/a.gltf"), reference).ok();
        assert_eq!(resolved("./maps\\b.png"), Some("kit/maps/b.png".into()));
        assert_eq!(resolved("../b.png"), Some("b.png".into()));
        for outside in ["../../b.png", "x/../../../b.png", "/b.png", "C:\\b.png", "https://a/b"] {
            assert_eq!(resolved(outside), None, "{outside}");
        }
    }

    #[test]
    #[cfg(unix)]
    fn a_link_leads_outside_only_on_the_way_to_the_model() {
        let disk = tempfile::tempdir().unwrap();
        for file in ["root/a.gltf", "kit/props/b.gltf", "kit/atlas.png", "private.png"] {
            crate::format::write_atomically(&disk.path().join(file), b"").unwrap();
        }
        for (link, target) in [("root/kit", "kit"), ("root/map.png", "private.png")] {
            std::os::unix::fs::symlink(disk.path().join(target), disk.path().join(link)).unwrap();
        }
        let root = Folder(disk.path().join("root"));
        let reaches = |from, reference| resolve(&root, Path::new(from), reference).is_ok();
        assert!(reaches("kit/props/b.gltf", "../atlas.png"));
        assert!(!reaches("a.gltf", "map.png") && !reaches("kit/props/b.gltf", "../../map.png"));
    }
}
