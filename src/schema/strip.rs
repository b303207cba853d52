//! Indices as a GPU reads them.

/// Returns the triangles of a strip with their winding, leaving out the degenerate ones.
pub fn strip_triangles(strip: &[u32]) -> impl Iterator<Item = [u32; 3]> {
    let triangles = strip
        .windows(3)
        .enumerate()
        .map(|(index, window)| [window[index % 2], window[1 - index % 2], window[2]]);
    triangles.filter(|&[a, b, c]| a != b && b != c && c != a)
}
