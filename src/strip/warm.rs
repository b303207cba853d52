//! The warm start: meshopt's orders and strips, which the network has to beat.

use super::encode::{decode, encode};
use super::vertex_count;

/// The pivot of every triangle that [`triangles_along`] returns.
pub const PIVOT: u8 = 1;

/// Returns `triangles` in the order that shades the fewest vertices as a list.
pub fn list_order(triangles: &[[u32; 3]]) -> Vec<u32> {
    meshopt::optimize_vertex_cache(triangles.as_flattened(), vertex_count(triangles))
}

/// Returns `triangles` in the order that gives meshopt its shortest strip.
pub fn strip_order(triangles: &[[u32; 3]]) -> Vec<u32> {
    meshopt::optimize_vertex_cache_strip(triangles.as_flattened(), vertex_count(triangles))
}

/// Returns meshopt's strip for a list, with its joins made as short as they can be.
pub fn stripify(list: &[u32]) -> Vec<u32> {
    // Two empty buffers have one address, which aborts meshopt where its assertions are on.
    if list.is_empty() {
        return Vec::new();
    }
    let strip = meshopt::stripify(list, vertex_count(list.as_chunks().0), 0);
    encode(decode(&strip.expect("meshopt keeps to its own bound on a strip's length")))
}

/// Returns the triangles of a strip in their own winding, each with its pivot at [`PIVOT`].
pub fn triangles_along(strip: &[u32]) -> Vec<[u32; 3]> {
    decode(strip).map(|own| if own.odd { own.reversed() } else { own }.vertices).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_primitive_that_a_level_leaves_out_has_an_empty_strip() {
        assert_eq!(super::stripify(&[]), [0; 0]);
    }
}
