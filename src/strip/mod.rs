//! Triangle strips from a Hopfield network, after Šíma and Lněnička, *Sequential Triangle Strip
//! Generator Based on Hopfield Networks* (2009).
//!
//! The paper has two neurons for each inner edge, one for each way that a strip can cross it, with
//! weights that forbid all but a few of their joint states. Those that remain amount to one choice
//! for each triangle: its *pivot*, the corner between the edges by which a strip enters and leaves.
//! Updating a triangle's neurons as one block therefore never visits a forbidden state.
//!
//! ```
//! use bevy_polybake::strip::{self, Effort, Mode};
//!
//! let quads = [[0, 1, 2], [2, 1, 3], [2, 3, 4], [4, 3, 5]];
//! let strips = strip::strips(&quads, Mode::Shortest, Effort::Normal);
//! assert_eq!(strip::join(&strips).len(), 6);
//! ```

// The network, and its annealer.
mod anneal;
mod cooling;
mod cycles;
mod energy;
mod network;
mod schedule;
mod tile;
mod warm;

// A whole mesh at once, for the fewest strips or indices.
mod adopt;
mod polish;
mod settle;
mod tiling;
mod tour;

// One batch at a time, for the vertex cache.
mod arrange;
mod batch;
mod cached;
mod route;
mod shading;

// From states to indices.
mod encode;
mod path;

#[cfg(test)]
mod shapes;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

pub use self::arrange::arrange;
use self::cached::CacheOrder;
use self::encode::{encode, is_proper};
pub use self::encode::{join, unpad};
use self::network::Network;
use self::path::{Links, Paths};
pub use self::schedule::Schedule;
pub use self::shading::shaded_vertices;

/// What the network's energy counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Mode {
    /// Indices and vertex-cache misses together.
    #[default]
    Cache,
    /// Indices, with swaps, joins and winding priced.
    Shortest,
    /// Strips, with no swaps in them: the paper's problem.
    Sequential,
}

/// How long the network is annealed. Each stands for a [`Schedule`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Effort {
    /// For drafts.
    Fast,
    /// What a checked bake uses.
    #[default]
    Normal,
    /// Seconds for a large mesh.
    Max,
}

/// Whether levels are drawn as strips or as lists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Topology {
    /// Strips where they save a quarter of the indices for at most 10% more vertex shading.
    #[default]
    Auto,
    /// Always strips.
    Strips,
    /// Always lists, ordered for the vertex cache.
    Lists,
}

/// Covers `triangles` with strips, in the order and direction to [`join`] them in.
///
/// Each keeps the winding of its triangles, so one whose first turn is the wrong way starts with a
/// vertex twice. Triangles that repeat a vertex are left out, since a strip cannot tell them from
/// its joins. The result is the same on any number of threads.
pub fn strips(triangles: &[[u32; 3]], mode: Mode, effort: Effort) -> Vec<Vec<u32>> {
    strips_with(triangles, mode, &Schedule::new(mode, effort))
}

/// Like [`strips`], with the annealer's settings spelt out.
pub fn strips_with(triangles: &[[u32; 3]], mode: Mode, schedule: &Schedule) -> Vec<Vec<u32>> {
    let joined = match mode {
        Mode::Cache => {
            let order = CacheOrder::new(triangles);
            order.improve(order.draft(), triangles, schedule)
        }
        _ => whole(triangles, mode, schedule),
    };
    encode::split(&joined, mode.widest_gap())
}

/// Returns one joined strip that takes no account of the vertex cache.
fn whole(triangles: &[[u32; 3]], mode: Mode, schedule: &Schedule) -> Vec<u32> {
    let paths = {
        let triangles = warm::triangles_along(&warm::stripify(&warm::strip_order(triangles)));
        let network = &Network::new(&triangles);
        let pivots = settle::settle(network, vec![warm::PIVOT; triangles.len()], mode, schedule);
        Paths::of(&Links { network, mode, state: |own| pivots[own as usize] })
    };
    let tour = tour::tour(&paths, vertex_count(triangles));
    let windows =
        tour.into_iter().flat_map(|course| paths.follow(course)).map(|(_, window)| window);
    if mode == Mode::Shortest && paths.triangles().len() <= polish::SMALL {
        return encode(polish::polish(windows.collect(), schedule));
    }
    encode(windows)
}

/// Returns the triangles that repeat no vertex.
fn proper(triangles: &[[u32; 3]]) -> Cow<'_, [[u32; 3]]> {
    match triangles.iter().all(is_proper) {
        true => triangles.into(),
        false => triangles.iter().copied().filter(is_proper).collect(),
    }
}

fn vertex_count(triangles: &[[u32; 3]]) -> usize {
    triangles.as_flattened().iter().max().map_or(0, |&highest| highest as usize + 1)
}
