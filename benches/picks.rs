//! What the command line asks for.

use crate::{Fallible, Section};

/// Cargo adds `--bench`.
fn arguments() -> impl Iterator<Item = String> {
    std::env::args().skip(1).filter(|own| own != "--bench")
}

/// Returns the sections that the first argument names, or else `all`.
pub fn sections(all: &[Section]) -> Fallible<Vec<Section>> {
    let find = |name: &str| {
        all.iter().copied().find(|section| section.0 == name).ok_or_else(|| {
            let names: Vec<&str> = all.iter().map(|section| section.0).collect();
            format!("with these features, the sections are {}", names.join(", ")).into()
        })
    };
    arguments().next().map_or(Ok(all.into()), |names| names.split(',').map(find).collect())
}

/// Returns the arguments after the sections.
pub fn words() -> impl Iterator<Item = String> {
    arguments().skip(1)
}

/// Returns the items whose names contain a word, or all if none does.
pub fn among<T, N: AsRef<str>>(all: impl IntoIterator<Item = T>, name: impl Fn(&T) -> N) -> Vec<T> {
    let is_picked = |item: &T| words().any(|word| name(item).as_ref().contains(&word));
    let (picked, others): (Vec<T>, Vec<T>) = all.into_iter().partition(is_picked);
    if picked.is_empty() { others } else { picked }
}

/// Runs the `parts` of a section that are picked.
pub fn run(parts: &[Section]) -> Fallible {
    among(parts, |part| part.0).into_iter().try_for_each(|part| part.1())
}
