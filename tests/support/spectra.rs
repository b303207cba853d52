//! Small graphs, and dense linear algebra to judge their sparsifiers. The benchmark shares them.

#![allow(dead_code, reason = "the tests and the benchmark each use a part")]

use bevy_polybake::sparsify::{Graph, Ranking};
use faer::{Mat, Side};
use glam::DVec3;

pub fn graph(vertices: u32, edges: impl IntoIterator<Item = [u32; 2]>) -> Graph {
    Graph::new(&Vec::from_iter((0..vertices).map(|vertex| DVec3::X * f64::from(vertex))), edges)
}

/// Returns a triangulated torus of `side` by `side` vertices.
pub fn torus(side: u32) -> Graph {
    let at = |x: u32, y: u32| x % side + y % side * side;
    let places = (0..side).flat_map(|y| (0..side).map(move |x| (x, y)));
    graph(
        side * side,
        places.flat_map(|(x, y)| {
            [at(x + 1, y), at(x, y + 1), at(x + 1, y + 1)].map(|to| [at(x, y), to])
        }),
    )
}

/// Returns two complete graphs of `each` vertices, joined by one edge.
pub fn barbell(each: u32) -> Graph {
    let pairs = (0..each).flat_map(|a| (0..a).map(move |b| [a, b]));
    graph(2 * each, pairs.flat_map(|[a, b]| [[a, b], [each + a, each + b]]).chain([[0, each]]))
}

fn laplacian(vertices: usize, edges: impl Iterator<Item = ([u32; 2], f64)>) -> Mat<f64> {
    let mut matrix = Mat::zeros(vertices, vertices);
    for (ends, weight) in edges {
        let [a, b] = ends.map(|end| end as usize);
        for (entry, sign) in [((a, a), 1.0), ((b, b), 1.0), ((a, b), -1.0), ((b, a), -1.0)] {
            matrix[entry] += sign * weight;
        }
    }
    matrix
}

/// Returns `W` such that `W Wᵀ` is the Laplacian's pseudo-inverse, with a column for each non-zero eigenvalue.
fn whitening(graph: &Graph) -> Mat<f64> {
    let vertices = graph.positions().len();
    let eigen = laplacian(vertices, graph.edges().iter().map(|&ends| (ends, 1.0)))
        .self_adjoint_eigen(Side::Lower)
        .unwrap();
    let used: Vec<usize> = (0..vertices).filter(|&index| eigen.S()[index] > 1e-9).collect();
    Mat::from_fn(vertices, used.len(), |row, column| {
        eigen.U()[(row, used[column])] / eigen.S()[used[column]].sqrt()
    })
}

pub fn exact_resistances(graph: &Graph) -> Vec<f64> {
    let whitening = whitening(graph);
    let between = |&[a, b]: &[u32; 2]| {
        (whitening.row(a as usize) - whitening.row(b as usize)).squared_norm_l2()
    };
    graph.edges().iter().map(between).collect()
}

/// Returns the most by which the sparse graph's quadratic form differs from the graph's, for any vector, as a share.
pub fn spectral_error(graph: &Graph, ranking: &Ranking, epsilon: f64) -> f64 {
    let kept = ranking.kept(epsilon).iter().map(|edge| (edge.ends, edge.weight(epsilon)));
    let whitening = whitening(graph);
    let relative = whitening.transpose() * laplacian(graph.positions().len(), kept) * &whitening;
    relative
        .self_adjoint_eigenvalues(Side::Lower)
        .unwrap()
        .iter()
        .map(|value| (value - 1.0).abs())
        .fold(0.0, f64::max)
}

/// Returns the share δ that all of `edges` estimates are within, but for a chance of 1 in 20.
pub fn projection_bound(edges: usize, projections: usize) -> f64 {
    let chance = |share: f64| {
        2.0 * edges as f64
            * (-(projections as f64) * (share.powi(2) / 4.0 - share.powi(3) / 6.0)).exp()
    };
    (1..=100)
        .map(|percent| f64::from(percent) / 100.0)
        .find(|&share| chance(share) < 0.05)
        .expect("too few projections for a bound")
}
