//! From triangles in drawing order to indices, with the shortest bridge between each and the next.

/// A triangle as three indices in a row of a strip.
///
/// The strip comes in over the first two and goes on over the last two, so the middle one is the
/// pivot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub vertices: [u32; 3],
    /// Whether they are against the triangle's winding, and so must start at an odd place.
    pub odd: bool,
}

impl Window {
    /// Returns the window of a strip that runs the other way.
    pub fn reversed(self) -> Self {
        self.exchanged(0, 2)
    }

    /// Returns the window that leaves by the same edge, and comes in over the other.
    pub fn other_entry(self) -> Self {
        self.exchanged(1, 2)
    }

    /// Returns the window that comes in over the same edge, and leaves by the other.
    pub fn other_exit(self) -> Self {
        self.exchanged(0, 1)
    }

    fn exchanged(mut self, first: usize, second: usize) -> Self {
        self.vertices.swap(first, second);
        Self { odd: !self.odd, ..self }
    }

    /// Returns how many indices beyond one it takes to draw `next` after this, in its winding.
    ///
    /// A plain step takes 0 and a swap 1. A join takes 4 or 5, and 2 fewer through a shared vertex.
    pub fn gap(self, next: Self) -> usize {
        let ([_, b, c], [d, e, _]) = (self.vertices, next.vertices);
        match self.odd != next.odd {
            true if (b, c) == (d, e) => 0,
            false if (b, c) == (e, d) => 1,
            true if c == d => 2,
            false if c == d || c == e || b == d => 3,
            true => 4,
            false => 5,
        }
    }
}

/// Returns whether a triangle has three different vertices.
pub fn is_proper([a, b, c]: &[u32; 3]) -> bool {
    a != b && b != c && c != a
}

/// Returns the triangles of a strip, leaving out the degenerate ones.
pub fn decode(strip: &[u32]) -> impl Iterator<Item = Window> {
    let windows = strip.array_windows().enumerate();
    let proper = windows.filter(|(_, vertices)| is_proper(vertices));
    proper.map(|(place, &vertices)| Window { vertices, odd: place % 2 == 1 })
}

/// Returns one strip that draws `windows` in order. All that lies between them is degenerate.
pub fn encode(windows: impl IntoIterator<Item = Window>) -> Vec<u32> {
    let mut windows = windows.into_iter();
    let Some(mut last) = windows.next() else { return Vec::new() };
    let mut strip = Vec::with_capacity(windows.size_hint().1.unwrap_or(0) + 4);
    strip.extend(last.odd.then_some(last.vertices[0]));
    strip.extend(last.vertices);
    for next in windows {
        let ([_, b, c], [d, e, f]) = (last.vertices, next.vertices);
        match last.gap(next) {
            0 => strip.push(f),
            1 => strip.extend([e, f]),
            2 => strip.extend([d, e, f]),
            3 => strip.extend([if b == d { b } else { c }, d, e, f]),
            4 => strip.extend([c, d, d, e, f]),
            _ => strip.extend([c, d, d, d, e, f]),
        }
        last = next;
    }
    strip
}

/// Joins strips into one with degenerate triangles, since glTF forbids restart indices.
///
/// Each keeps its winding. A join is shorter where one strip ends near the next one's start.
pub fn join(strips: &[Vec<u32>]) -> Vec<u32> {
    encode(strips.iter().flat_map(|strip| decode(strip)))
}

/// Takes a joined strip apart wherever more than `widest` indices lie between two triangles.
pub fn split(joined: &[u32], widest: usize) -> Vec<Vec<u32>> {
    let windows: Vec<Window> = decode(joined).collect();
    let strips = windows.chunk_by(|last, next| last.gap(*next) <= widest);
    strips.map(|strip| encode(strip.iter().copied())).collect()
}

/// Drops the repeated vertex that a strip starts with if its first turn is the wrong way.
///
/// This is how the paper writes strips. Where the number of triangles is odd, the strip is turned
/// round and keeps its winding. Where it is even, the triangles end up facing the other way.
pub fn unpad(strip: &mut Vec<u32>) {
    if matches!(strip[..], [first, second, ..] if first == second) {
        strip.remove(0);
        strip.reverse();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mesh::strip_triangles;

    /// Every triangle over six vertices, at either parity, covers each way that two can touch.
    #[test]
    fn every_bridge_is_as_long_as_its_gap_and_draws_nothing() {
        let triples = (0..216).map(|number| [number % 6, number / 6 % 6, number / 36]);
        let windows = |vertices| [false, true].map(|odd| Window { vertices, odd });
        for first in windows([0, 1, 2]) {
            for second in triples.clone().filter(is_proper).flat_map(windows) {
                let strip = encode([first, second]);
                assert_eq!(decode(&strip).collect::<Vec<_>>(), [first, second]);
                assert_eq!(strip.len(), usize::from(first.odd) + 4 + first.gap(second));
            }
        }
    }

    #[test]
    fn unpadding_keeps_the_winding_of_an_odd_number_of_triangles() {
        let mut strip = vec![0, 0, 1, 2, 3, 4];
        assert_eq!(strip_triangles(&strip).next(), Some([1, 0, 2]));
        unpad(&mut strip);
        assert_eq!((strip.len(), strip_triangles(&strip).last()), (5, Some([2, 1, 0])));
    }
}
