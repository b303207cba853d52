//! Effective resistances by random projection.
//!
//! With `B` the incidence matrix and `L` the Laplacian, an edge's resistance is the squared
//! distance between its ends' columns of `B L⁺`. Random signs shorten those columns from one number
//! for each edge to a few, and keep their distances (Achlioptas, 2001).

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::linalg::cholesky::{SymmetricOrdering, factorize_symbolic_cholesky};
use faer::sparse::{SparseColMat, Triplet};
use faer::{Conj, Mat, Par, Side};
use rayon::prelude::*;

use super::{Graph, SparsifyError};

/// Projections that are solved together.
const BATCH: usize = 16;
/// The most entries of the Cholesky factor, at 8 bytes each.
const MAX_FILL: usize = 500_000_000;

/// Returns each edge's effective resistance, estimated from `projections` solves.
///
/// An estimate is within a factor `1 ± δ` but for a chance of `2 exp(-projections (δ²/4 - δ³/6))`.
/// A bridge's is exact, and so are all if there are no more edges than projections.
pub fn resistances(
    graph: &Graph,
    projections: usize,
    seed: u64,
) -> Result<Vec<f32>, SparsifyError> {
    let (vertices, edges) = (graph.positions().len(), graph.edges());
    if edges.is_empty() {
        return Err(SparsifyError::NoEdges);
    } else if projections == 0 {
        return Err(SparsifyError::NotPositive { name: "projections", value: 0.0 });
    }
    let laplacian = grounded_laplacian(graph)?;
    let symbolic = factorize_symbolic_cholesky(
        laplacian.symbolic(),
        Side::Lower,
        SymmetricOrdering::Amd,
        Default::default(),
    );
    let symbolic =
        symbolic.ok().filter(|own| own.len_val() <= MAX_FILL).ok_or(SparsifyError::TooLarge)?;
    let mut values = vec![0.0; symbolic.len_val()];
    let mut scratch =
        MemBuffer::new(symbolic.factorize_numeric_llt_scratch::<f64>(Par::Seq, Default::default()));
    let (stack, matrix) = (MemStack::new(&mut scratch), laplacian.as_ref());
    let factor = symbolic
        .factorize_numeric_llt(
            &mut values,
            matrix,
            Side::Lower,
            Default::default(),
            Par::Seq,
            stack,
            Default::default(),
        )
        .expect("a grounded Laplacian is positive definite");

    let (is_exact, projections) = (edges.len() <= projections, projections.min(edges.len()));
    let unit = (projections as f64).sqrt().recip();
    // Generators seeded with neighbouring numbers give signs that are far from independent.
    let mut seeds = fastrand::Rng::with_seed(seed);
    let generators: Vec<fastrand::Rng> = (0..projections).map(|_| seeds.fork()).collect();
    let solve = |first: usize| -> Vec<f32> {
        let mut voltages = Mat::<f64>::zeros(vertices, BATCH.min(projections - first));
        for (projection, mut currents) in (first..).zip(voltages.col_iter_mut()) {
            let mut random = generators[projection].clone();
            for (edge, &[a, b]) in edges.iter().enumerate() {
                let current = match is_exact {
                    true => f64::from(edge == projection),
                    false => unit * f64::from(random.i8(0..2) * 2 - 1),
                };
                currents[a as usize] += current;
                currents[b as usize] -= current;
            }
        }
        let mut scratch =
            MemBuffer::new(symbolic.solve_in_place_scratch::<f64>(voltages.ncols(), Par::Seq));
        factor.solve_in_place_with_conj(
            Conj::No,
            voltages.as_mut(),
            Par::Seq,
            MemStack::new(&mut scratch),
        );
        let squared_drop = |&[a, b]: &[u32; 2]| {
            voltages.col_iter().map(|own| (own[a as usize] - own[b as usize]).powi(2)).sum::<f64>()
                as f32
        };
        edges.iter().map(squared_drop).collect()
    };
    let batches: Vec<Vec<f32>> =
        (0..projections).into_par_iter().step_by(BATCH).map(solve).collect();
    Ok((0..edges.len()).map(|edge| batches.iter().map(|batch| batch[edge]).sum()).collect())
}

/// Returns the lower half of the Laplacian, with one vertex of each component wired to the ground.
/// No current takes that wire, since each component's currents sum to zero.
fn grounded_laplacian(graph: &Graph) -> Result<SparseColMat<usize, f64>, SparsifyError> {
    let roots = (0..).zip(graph.components());
    let mut diagonal: Vec<f64> = roots.map(|(vertex, root)| f64::from(vertex == root)).collect();
    graph.edges().as_flattened().iter().for_each(|&end| diagonal[end as usize] += 1.0);
    let below = graph.edges().iter().map(|&[a, b]| Triplet::new(b as usize, a as usize, -1.0));
    let on =
        diagonal.iter().enumerate().map(|(vertex, &degree)| Triplet::new(vertex, vertex, degree));
    let entries: Vec<_> = on.chain(below).collect();
    SparseColMat::try_new_from_triplets(diagonal.len(), diagonal.len(), &entries)
        .map_err(|_| SparsifyError::TooLarge)
}
