//! Files: glTF in and out without loss; OBJ, STL, PLY and XYZ in; and OBJ and OBJF out.

mod atomic;
mod columns;
mod drawing;
mod error;
mod files;
mod gltf;
mod guard;
mod import;
mod limits;
mod mtl;
mod obj;
mod objf;
mod ply;
mod references;
mod selection;
mod shape;
mod source;
mod stl;
mod text;
mod xyz;

pub use atomic::write_atomically;
pub(crate) use atomic::{PathLock, Staged, sweep};
pub use drawing::{Drawing, Elements};
pub use error::FormatError;
pub use files::{Files, Folder};
pub use gltf::{Document, OutputFile};
pub(crate) use gltf::{parse_json, read_copy_hashes, require_utf8_name};
pub use guard::{OverwriteError, Protection, WriteGuard, resolve_path};
pub use limits::{MAX_BYTES, MAX_DEPTH, MAX_ELEMENTS, MAX_TRIANGLES};
pub use objf::{Connectivity, objf};
pub(crate) use references::list_references;
pub use selection::{Replacement, Selection};
pub use shape::Shape;
pub use source::{Kind, Source};
pub(crate) use text::decode_text;
