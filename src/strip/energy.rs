//! The three energies, as prices on pairs of neighbours. All prices are in indices.

use super::Mode;
use super::network::End;
use super::tile::Input;

/// A further strip: two indices to start it, and two to join it on.
pub const STRIP: usize = 4;
/// A vertex that is shaded once more. At this price strips shade about as much as the best lists.
pub const MISS: usize = 3;

/// The energy of an edge, by the [`End`] of a cell's own pivot and then by the [`Input`] across it.
pub type EdgeEnergies = [[i8; 16]; 4];

impl Mode {
    /// Returns the most indices that may lie between two triangles of one strip: 1 allows swaps.
    pub(super) fn widest_gap(self) -> usize {
        usize::from(self != Self::Sequential)
    }

    /// Returns what a step of a strip across an edge saves, or 0 if these pivots allow none.
    ///
    /// An edge and its twin run opposite ways, so equal ends are different vertices, and the strip
    /// turns left and right in turn. One vertex as both pivots needs a swap, which is one index.
    pub(super) fn saving(self, own: End, other: End) -> usize {
        use End::{Finish, Start};
        match (own, other) {
            (Start, Start) | (Finish, Finish) => STRIP,
            (Start, Finish) | (Finish, Start) if self != Self::Sequential => STRIP - 1,
            _ => 0,
        }
    }

    /// Returns what it costs to cut a closed strip open. A well-placed cut also removes a swap.
    pub(super) fn cycle_price(self) -> usize {
        STRIP - self.widest_gap()
    }

    /// Returns the energy of an edge in every state of its two triangles.
    pub(super) fn edge_energies(self) -> EdgeEnergies {
        End::ALL.map(|own| {
            std::array::from_fn(|input| {
                let Some(other) = Input::end(input as u8) else { return 0 };
                // A batch's outline has a vertex for each edge, which a later batch shades again.
                let is_outline = (own == End::Absent) != (other == End::Absent);
                let misses = usize::from(self == Self::Cache && is_outline);
                (MISS * misses) as i8 - self.saving(own, other) as i8
            })
        })
    }
}
