//! Why a bake failed.

use std::io;
use std::path::PathBuf;

use crate::format::{FormatError, OverwriteError};

/// Why a model could not be baked, simplified or compared.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum BakeError {
    #[error(transparent)]
    Format(#[from] FormatError),
    #[error("{}, line {line}: {fault}", path.display())]
    Settings { path: PathBuf, line: usize, fault: String },
    #[error("`tolerance` is {0}; use a number above 0 and up to 0.1, such as 0.001")]
    Tolerance(f32),
    #[error("`proxy` is {0}; use 4 to {max} triangles, or 0 for none", max = crate::fit::MAX_TRIANGLES)]
    Proxy(u32),
    #[error("an override's pattern is invalid: {0}")]
    Pattern(#[from] globset::Error),
    #[error("`network` is {}, but {cause}", path.display())]
    Network { path: PathBuf, cause: crate::predict::NetworkError },
    #[error("the size is {0} pixels; use 1 to {max}", max = crate::meter::MAX_PIXELS)]
    Pixels(u32),
    #[error("its scene shows no triangles")]
    NothingToDraw,
    #[error("its scene draws {found} triangles, which is past the limit of {limit}")]
    TooManyTriangles { found: usize, limit: usize },
    #[error(
        "{found} triangles of its instances overlap, which is past the limit of {limit} for checking them together"
    )]
    TooManyOverlapping { found: usize, limit: usize },
    #[error("mesh {0}: {reason}", reason = crate::mesh::Unreduced::ValenceTooHigh)]
    ValenceTooHigh(usize),
    #[error("it cannot be reduced below {triangles} triangles: {cause}")]
    Unreachable { triangles: usize, cause: String },
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    OverwritesSource(#[from] OverwriteError),
    #[error(
        "it was not baked, since the output directory holds sources that the bake would overwrite"
    )]
    OutputHoldsSources,
    #[error("{} would be written for {} too, with other content; rename one", output.display(), other.display())]
    Collision { output: PathBuf, other: PathBuf },
    #[error("{} is missing or out of date", .0.display())]
    Stale(PathBuf),
    #[error("Polybake failed on it, which is a bug to report with this file: {0}")]
    Panicked(String),
    #[error("the bake was cancelled")]
    Cancelled,
}
