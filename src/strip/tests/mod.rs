//! What must hold of the strips as a whole.

mod optimum;
mod paper;

use proptest::prelude::*;

use super::shapes::{roughened, tube};
use super::*;
use crate::mesh::strip_triangles;

const MODES: [Mode; 3] = [Mode::Cache, Mode::Shortest, Mode::Sequential];

/// Sorts triangles, each turned to start at its lowest vertex, which keeps its winding.
fn canonical(triangles: impl Iterator<Item = [u32; 3]>) -> Vec<[u32; 3]> {
    let turn = |[a, b, c]: [u32; 3]| [a, b, c].min([b, c, a]).min([c, a, b]);
    let mut turned: Vec<_> = triangles.filter(is_proper).map(turn).collect();
    turned.sort_unstable();
    turned
}

fn assert_decodes(triangles: &[[u32; 3]], mode: Mode, schedule: &Schedule) {
    let mut strips = strips_with(triangles, mode, schedule);
    let expected = canonical(triangles.iter().copied());
    assert_eq!(canonical(strips.iter().flat_map(|strip| strip_triangles(strip))), expected);
    let decoded = meshopt::unstripify(&join(&strips), 0).unwrap();
    assert_eq!(canonical(decoded.as_chunks().0.iter().copied()), expected);
    if mode == Mode::Sequential {
        strips.iter_mut().for_each(unpad);
        assert_eq!(strips.concat().len(), expected.len() + 2 * strips.len());
    }
}

fn assert_all_decode(triangles: &[[u32; 3]]) {
    for mode in MODES {
        for effort in [Effort::Fast, Effort::Normal] {
            assert_decodes(triangles, mode, &Schedule::new(mode, effort));
        }
    }
}

/// Returns the shaded vertices and the indices of a joined strip.
fn cost(strip: &[u32]) -> (f32, f32) {
    (shaded_vertices(&Vec::from_iter(strip_triangles(strip))) as f32, strip.len() as f32)
}

/// Returns the costs of meshopt's strips, in its order for lists and in its order for strips.
fn meshopt_costs(triangles: &[[u32; 3]]) -> [(f32, f32); 2] {
    let (indices, count) = (triangles.as_flattened(), vertex_count(triangles));
    [meshopt::optimize_vertex_cache, meshopt::optimize_vertex_cache_strip]
        .map(|order| cost(&meshopt::stripify(&order(indices, count), count, 0).unwrap()))
}

/// Returns our indices for the cache, as a share of meshopt's at the same shading.
fn share_of_meshopt(triangles: &[[u32; 3]], effort: Effort) -> f32 {
    let (shaded, indices) = cost(&join(&strips(triangles, Mode::Cache, effort)));
    let [a, b] = meshopt_costs(triangles);
    let along = if a.0 == b.0 { 0.0 } else { ((shaded - a.0) / (b.0 - a.0)).clamp(0.0, 1.0) };
    indices / (a.1 + along * (b.1 - a.1))
}

proptest! {
    #![proptest_config(crate::quick_cases())]

    /// So few vertices make most edges non-manifold, and many triangles repeated or degenerate.
    #[test]
    fn any_soup_decodes_to_its_triangles(triangles in prop::collection::vec([0..9u32, 0..9u32, 0..9u32], 0..80)) {
        assert_all_decode(&triangles);
    }

    #[test]
    fn a_tube_of_mixed_winding_decodes_to_its_triangles(around in 3..12u32, along in 1..9u32, flipped in prop::collection::vec(any::<prop::sample::Index>(), 0..6)) {
        let mut triangles = tube(around, along);
        flipped.iter().for_each(|index| index.get_mut(&mut triangles).swap(0, 1));
        assert_all_decode(&triangles);
    }

    #[test]
    fn strips_for_the_cache_are_never_longer_than_meshopts(around in 3..14u32, along in 2..9u32, holes in 0..12usize, seed: u64) {
        let triangles = roughened(tube(around, along), 20, holes, seed);
        for effort in [Effort::Fast, Effort::Normal] {
            prop_assert!(share_of_meshopt(&triangles, effort) <= 1.0);
        }
    }
}

#[test]
fn loose_triangles_a_fan_and_a_sheet_with_a_back_decode() {
    let loose: Vec<_> = (0..1500).map(|face| [0, 1, 2].map(|own| 3 * face + own)).collect();
    let fan: Vec<_> = (1..1500).map(|rim| [0, rim, rim + 1]).collect();
    let both_sides =
        tube(30, 20).into_iter().flat_map(|[a, b, c]| [[a, b, c], [a, c, b]]).collect();
    [loose, fan, both_sides].iter().for_each(|triangles| assert_all_decode(triangles));
}

#[test]
fn settings_out_of_range_still_give_strips() {
    for mode in MODES {
        for temperature in [f32::NAN, f32::INFINITY, -1.0, 0.0] {
            for sweeps in [0, 3] {
                let schedule = Schedule { temperature, sweeps, rounds: 0, unstable: f32::NAN };
                assert_decodes(&tube(9, 7), mode, &schedule);
            }
        }
    }
}

#[test]
fn rounds_help_until_the_stopping_criterion_ends_them() {
    let triangles = roughened(tube(40, 30), 600, 0, 1);
    let count = |rounds, unstable| {
        let schedule = Schedule { temperature: 0.35, sweeps: 30, rounds, unstable };
        strips_with(&triangles, Mode::Sequential, &schedule).len()
    };
    let (stopped, whole) = (count(30, 0.5), count(30, 0.0));
    assert!(count(1, 0.0) > stopped && stopped > whole, "{stopped} and {whole}");
}

#[test]
fn a_long_tube_is_covered_lengthwise_and_a_ring_by_one_strip() {
    assert_eq!(strips(&tube(4, 40), Mode::Sequential, Effort::Normal).len(), 4);
    assert_eq!(strips(&tube(20, 1), Mode::Sequential, Effort::Normal).len(), 1);
}

/// Returns the indices beyond one a triangle of our shortest strip, as a share of meshopt's.
fn spare_share(triangles: &[[u32; 3]]) -> f32 {
    let own = join(&strips(triangles, Mode::Shortest, Effort::Normal)).len();
    (own - triangles.len()) as f32 / (meshopt_costs(triangles)[1].1 - triangles.len() as f32)
}

#[test]
fn the_network_is_far_ahead_of_meshopt_on_a_rough_mesh() {
    let triangles = roughened(tube(40, 30), 600, 0, 1);
    assert!(share_of_meshopt(&triangles, Effort::Normal) <= 0.92);
    assert!(spare_share(&triangles) <= 0.5);
}

/// From a cold start, strips set off in all three directions and end where they meet.
#[test]
fn the_warm_start_keeps_the_long_rows_of_a_perfect_grid() {
    assert!(spare_share(&tube(60, 40)) <= 1.0);
    assert_eq!(strips(&tube(60, 40), Mode::Sequential, Effort::Normal).len(), 40);
}

#[test]
fn any_number_of_threads_gives_the_same_strips() {
    let triangles = roughened(tube(90, 70), 100, 50, 1);
    for mode in MODES {
        let [one, three] = [1, 3].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| strips(&triangles, mode, Effort::Normal))
        });
        assert!(one == three, "{mode:?}");
    }
}
