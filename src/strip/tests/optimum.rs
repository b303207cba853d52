//! Max effort against exhaustive search, which knows only how a strip is drawn.

use proptest::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::super::shapes::small_surfaces;
use super::super::*;

/// Returns the bit of each triangle, by its vertices in each order that `orders` gives.
fn bits<const N: usize>(
    triangles: &[[u32; 3]],
    orders: impl Fn([u32; 3]) -> [[u32; 3]; N],
) -> FxHashMap<[u32; 3], u32> {
    let keyed = |(number, &own)| orders(own).map(|vertices| (vertices, 1u32 << number));
    triangles.iter().enumerate().flat_map(keyed).collect()
}

/// Returns the fewest sequential strips, of either winding, that cover `triangles`.
fn fewest_strips(triangles: &[[u32; 3]]) -> usize {
    let bits = bits(triangles, |[a, b, c]| {
        [[a, b, c], [b, c, a], [c, a, b], [a, c, b], [c, b, a], [b, a, c]]
    });
    let mut strips = FxHashSet::default();
    for (&[_, mut b, mut c], &(mut covered)) in &bits {
        strips.insert(covered);
        while let Some((&[.., d], bit)) =
            bits.iter().find(|(own, bit)| own[..2] == [b, c] && covered & **bit == 0)
        {
            (b, c, covered) = (c, d, covered | bit);
            strips.insert(covered);
        }
    }
    // Each step covers the first triangle that is still bare, in every way.
    let (mut covers, mut count) = (FxHashSet::from_iter([0u32]), 0);
    while !covers.contains(&((1 << triangles.len()) - 1)) {
        let extend = |&cover: &u32| {
            let fits =
                move |strip: &&u32| *strip & cover == 0 && *strip >> cover.trailing_ones() & 1 == 1;
            strips.iter().filter(fits).map(move |strip| cover | strip)
        };
        (covers, count) = (covers.iter().flat_map(extend).collect(), count + 1);
    }
    count
}

/// Returns the fewest indices that draw `triangles` once each, in their winding.
fn fewest_indices(triangles: &[[u32; 3]]) -> usize {
    let bits = bits(triangles, |[a, b, c]| [[a, b, c], [b, c, a], [c, a, b]]);
    let vertices = 0..vertex_count(triangles) as u32;
    // A buffer is known by what it has drawn, its last two indices, and its parity.
    let pairs = vertices.clone().flat_map(|a| vertices.clone().map(move |b| (0u32, a, b, false)));
    let (mut buffers, mut seen): (Vec<_>, _) = (pairs.collect(), FxHashSet::default());
    for spare in 2.. {
        let mut longer = Vec::new();
        while let Some(buffer @ (drawn, a, b, odd)) = buffers.pop() {
            if drawn.count_ones() as usize == triangles.len() {
                return triangles.len() + spare;
            } else if !seen.insert(buffer) {
                continue;
            }
            for c in vertices.clone() {
                let triangle = if odd { [b, a, c] } else { [a, b, c] };
                if !is_proper(&triangle) {
                    longer.push((drawn, b, c, !odd));
                } else if let Some(bit) = bits.get(&triangle).filter(|&bit| drawn & bit == 0) {
                    buffers.push((drawn | bit, b, c, !odd));
                }
            }
        }
        buffers = longer;
    }
    unreachable!("any triangles can be joined")
}

proptest! {
    #![proptest_config(crate::quick_cases())]

    #[test]
    fn max_effort_finds_the_fewest_strips(triangles in small_surfaces()) {
        let found = strips(&triangles, Mode::Sequential, Effort::Max);
        prop_assert_eq!(found.len(), fewest_strips(&triangles));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 50, ..crate::quick_cases() })]

    #[test]
    fn max_effort_finds_the_fewest_indices(triangles in small_surfaces()) {
        let found = join(&strips(&triangles, Mode::Shortest, Effort::Max));
        prop_assert_eq!(found.len(), fewest_indices(&triangles));
    }
}
