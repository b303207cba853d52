//! Annealing a whole mesh, in rounds.
//!
//! Each round cuts the mesh into tiles afresh. The tiles of one colour are annealed on all threads,
//! and each adopts whatever its replicas did better. They read only what stands still meanwhile, so
//! the number of threads makes no difference.

use fastrand::Rng;
use rayon::prelude::*;

use super::adopt::Incumbent;
use super::anneal::{Presence, anneal};
use super::cooling::Cooling;
use super::cycles::Cycles;
use super::network::Network;
use super::tile::{Neighbour, Tile};
use super::tiling::Tiling;
use super::{Mode, Schedule};

/// The triangles in a tile, round after round. Only a large tile can change the direction of a wide
/// field of strips, and only for a small one do the replicas cover most of the good states.
const TILE_SIZES: [usize; 2] = [2048, 1024];
/// How many replicas a tile looks through, from the best down. The rest add next to nothing.
const DONORS: usize = 16;

/// Takes each triangle's pivot to a state of low energy.
pub fn settle(network: &Network, mut pivots: Vec<u8>, mode: Mode, schedule: &Schedule) -> Vec<u8> {
    let (cycles, cooling) = (Cycles::new(network), Cooling::new(mode, schedule));
    let mut random = Rng::with_seed(0);
    schedule.repeat(|round| {
        let size = TILE_SIZES[round % TILE_SIZES.len()];
        let tiling = Tiling::new(network, size, random.u32(..pivots.len().max(1) as u32));
        let mut improved = 0;
        for class in tiling.colour_classes(network) {
            let gaps = cycles.gaps(&pivots);
            let improve = |(number, seed): (usize, u64)| {
                let triangles = tiling.triangles(number);
                let find = |triangle: u32| match tiling.cell(number, triangle) {
                    Some(cell) => Neighbour::Cell(cell),
                    None => Neighbour::Still(pivots[triangle as usize]),
                };
                let start = triangles.iter().map(|&triangle| pivots[triangle as usize]).collect();
                let mut tile = Tile::new(network, triangles, start, |twin| find(twin / 3));
                tile.add_cycle_units(triangles, &cycles, &gaps);
                let mut incumbent = Incumbent::new(network, mode, triangles, &tile, find);
                let replicas = anneal(&tile, Presence::All, &cooling, seed);
                let improved: usize =
                    replicas.ranked().take(DONORS).map(|replica| incumbent.adopt(replica)).sum();
                (triangles, incumbent.into_states(), improved)
            };
            let jobs: Vec<_> = class.into_iter().map(|number| (number, random.u64(..))).collect();
            let results: Vec<_> = jobs.into_par_iter().map(improve).collect();
            for (triangles, states, count) in results {
                triangles.iter().zip(states).for_each(|(&own, state)| pivots[own as usize] = state);
                improved += count;
            }
        }
        improved as f32 / pivots.len() as f32
    });
    pivots
}
