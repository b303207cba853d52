//! Why a file could not be read.

use std::io;
use std::path::PathBuf;

use crate::mesh::GeometryError;

/// A fault in a model file, or in a file that it names.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum FormatError {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("this is not a model that Polybake reads; use {}", super::Kind::ENDINGS)]
    UnknownKind,
    #[error("this is not a scan or model that Polybake reads; use .xyz, {}", super::Kind::ENDINGS)]
    UnknownShape,
    #[error(
        "the URI `{0}` leads outside the asset root; move the file, or name a root with --root"
    )]
    OutsideRoot(String),
    #[error("{} is hidden, and hidden files are neither read nor copied", .0.display())]
    Hidden(PathBuf),
    #[error("the file is shorter than its header says ({found} of {declared} bytes)")]
    Truncated { found: usize, declared: usize },
    #[error("invalid JSON: {0}")]
    Json(#[from] serde_json::Error),
    #[error("it needs {0}, which Polybake cannot read; export it without that")]
    Unsupported(String),
    #[error("{what} is past the limit of {limit}")]
    TooLarge { what: String, limit: usize },
    #[error("{kind} {index} is used but does not exist")]
    Dangling { kind: &'static str, index: usize },
    #[error("{place}: {fault}")]
    Invalid { place: String, fault: String },
    #[error("mesh {mesh}, primitive {primitive}: {cause}")]
    Geometry { mesh: usize, primitive: usize, cause: GeometryError },
}

impl FormatError {
    pub(super) fn invalid(place: impl ToString, fault: impl ToString) -> Self {
        Self::Invalid { place: place.to_string(), fault: fault.to_string() }
    }
}

/// Returns `items[index]`, or an error that names the `kind` of item.
pub(super) fn lookup<'a, T>(
    items: &'a [T],
    index: usize,
    kind: &'static str,
) -> Result<&'a T, FormatError> {
    items.get(index).ok_or(FormatError::Dangling { kind, index })
}
