//! `bake --depfile`: rules in the part of Make's syntax that Ninja reads too.

use std::collections::BTreeSet;
use std::fs;
use std::path::{MAIN_SEPARATOR, Path};

use bevy_polybake::bake::Dependencies;

use crate::{About, Failure, console};

/// Make gives each of these a meaning, and has no escape for it that Ninja reads too.
const MAKE_METACHARACTERS: &str = ";=|%*?[";
/// A name that ends in one of these is an archive member, a grouped target or a continued line to Make.
const MAKE_SUFFIXES: [char; 3] = [')', '&', '\\'];
/// Make reads these correctly. Some releases of Ninja end a name there, and then rebuild too often.
const NINJA_METACHARACTERS: &str = "<>^`\"'&";

/// Returns whether the file at `path` starts like the rules that [`rules`] returns.
pub fn is_depfile(path: &Path) -> bool {
    fs::read(path).is_ok_and(|bytes| {
        let first_line = bytes.split(|&byte| byte == b'\n').next().unwrap_or_default();
        !bytes.contains(&0) && first_line.contains(&b':') && !first_line.contains(&b'{')
    })
}

/// Returns the content of the depfile at `path`.
///
/// A rule names only the model or its manifest, as Ninja refuses targets that its build does not declare.
pub fn rules(path: &Path, models: &[Dependencies]) -> Result<Vec<u8>, Failure> {
    let (mut text, mut all) = (Vec::new(), BTreeSet::new());
    for model in models {
        let Some(target) = model.written.last() else { continue };
        // A missing file would make the target stale for ever. Its folder changes when it turns up,
        // but is of no use if the build itself writes there.
        let real = |file: &Path| fs::canonicalize(folder_of(file)).ok();
        let busy = [real(path), real(target)];
        let folders = model.missing.iter().filter(|file| !busy.contains(&real(file)));
        let sources: BTreeSet<&Path> =
            model.read.iter().map(AsRef::as_ref).chain(folders.map(|own| folder_of(own))).collect();
        text.extend(escape(target)?);
        text.push(b':');
        for source in sources {
            let name = escape(source)?;
            text.extend([b" \\\n  ", &name[..]].concat());
            all.insert(name);
        }
        text.push(b'\n');
    }
    // With a rule of its own, a source that has been deleted does not stop Make.
    text.extend(all.into_iter().flat_map(|name| [b"\n", &name[..], b":\n"].concat()));
    Ok(text)
}

/// Returns the nearest folder above `file` that exists.
fn folder_of(file: &Path) -> &Path {
    file.ancestors().skip(1).find(|folder| folder.is_dir()).unwrap_or(Path::new("."))
}

fn escape(path: &Path) -> Result<Vec<u8>, Failure> {
    let lossy = path.to_string_lossy();
    if lossy.contains(char::is_control) {
        return Err("a depfile cannot hold a name with a line break or a tab; rename it")
            .about(path);
    } else if lossy.ends_with(MAKE_SUFFIXES) && path.is_dir() {
        return escape(&path.join("."));
    }
    let metacharacter = (lossy.chars().find(|&sign| MAKE_METACHARACTERS.contains(sign)))
        .or(lossy.chars().last().filter(|sign| MAKE_SUFFIXES.contains(sign)))
        .or(lossy.trim_start_matches("./").starts_with('~').then_some('~'));
    if let Some(sign) = metacharacter {
        return Err(format!(
            "a depfile cannot hold this name, since Make would misread its `{sign}`; rename it"
        ))
        .about(path);
    } else if let Some(sign) = lossy.chars().find(|&sign| NINJA_METACHARACTERS.contains(sign)) {
        console::warn(path, format!("Ninja may misread the {sign} in its name"));
    }
    let mut name = Vec::new();
    for &byte in path.as_os_str().as_encoded_bytes() {
        match byte {
            b' ' | b'#' | b':' => {
                // Only backslashes before an escape are escaped themselves.
                let before = name.iter().rev().take_while(|&&own| own == b'\\').count();
                name.extend(std::iter::repeat_n(b'\\', before + 1).chain([byte]));
            }
            b'$' => name.extend(b"$$"),
            _ => name.push(if char::from(byte) == MAIN_SEPARATOR { b'/' } else { byte }),
        }
    }
    Ok(name)
}
