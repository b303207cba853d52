//! How much one model may hold. Each limit is checked before the memory is reserved.

use super::FormatError;

/// The largest file that is read, and the most data that one may expand to.
pub const MAX_BYTES: usize = 2_000_000_000;
/// The most triangles in the meshes of one file.
pub const MAX_TRIANGLES: usize = 50_000_000;
/// The most rows of one element of a PLY or XYZ file, and the most points or triangles that are
/// read as a [`Shape`](super::Shape).
pub const MAX_ELEMENTS: usize = 20_000_000;
/// The most ancestors that a node may have.
pub const MAX_DEPTH: usize = 4096;

/// The most instances of `EXT_mesh_gpu_instancing` in one file.
pub const MAX_GPU_INSTANCES: usize = 2_000_000;
/// The most morph targets of a primitive, and the most material variants. Each is a pose to render.
pub const MAX_MORPH_TARGETS: usize = 1024;
pub const MAX_VARIANTS: usize = 1024;
/// The most objects in the JSON of a file that is not baked. Each takes about a kilobyte in memory.
pub const MAX_JSON_OBJECTS: usize = 2_000_000;
/// The most vertices and indices of a file's primitives whose accessors have no data.
pub const MAX_IMPLICIT_ELEMENTS: usize = 1_000_000;

/// Refuses a `count` of `what` that is past `limit`.
pub fn check(count: usize, what: &str, limit: usize) -> Result<(), FormatError> {
    if count > limit {
        return Err(FormatError::TooLarge { what: format!("its count of {count} {what}"), limit });
    }
    Ok(())
}

pub fn check_elements(count: usize, what: &str) -> Result<(), FormatError> {
    check(count, what, MAX_ELEMENTS)
}

pub fn check_triangles(count: usize) -> Result<(), FormatError> {
    check(count, "triangles", MAX_TRIANGLES)
}
