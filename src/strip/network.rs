//! The network's connections: which triangles a strip may step between.
//!
//! Edge `e` of a triangle runs from its corner `e` to the next, and is numbered `3 × triangle + e`.

use super::vertex_count;
use crate::mesh::Incidence;

/// Stands for no edge, no triangle and no cycle.
pub const NONE: u32 = u32::MAX;

/// A triangle's state is its pivot, 0 to 2, or this: it is no part of the strips as yet.
pub const ABSENT: u8 = 3;

pub struct Network<'a> {
    pub triangles: &'a [[u32; 3]],
    /// For each edge, the neighbour's edge that runs the other way, or [`NONE`].
    twins: Vec<u32>,
}

/// Where a triangle's pivot lies on one of its edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Start,
    Finish,
    /// At the third corner, so that no strip crosses the edge.
    Neither,
    /// The triangle is [`ABSENT`].
    Absent,
}

impl End {
    pub const ALL: [Self; 4] = [Self::Start, Self::Finish, Self::Neither, Self::Absent];

    /// Returns where a triangle in this state has its pivot on `edge`.
    pub fn of(state: u8, edge: u32) -> Self {
        use End::*;
        const ENDS: [[End; 4]; 3] = [
            [Start, Finish, Neither, Absent],
            [Neither, Start, Finish, Absent],
            [Finish, Neither, Start, Absent],
        ];
        ENDS[edge as usize % 3][usize::from(state) % 4]
    }
}

/// Returns the edge that comes `steps` after `edge` in its triangle.
pub fn around(edge: u32, steps: u32) -> u32 {
    edge - edge % 3 + (edge + steps) % 3
}

/// Returns the edge that a strip leaves a triangle by, if it enters by `entry` and turns about
/// `pivot`.
pub fn exit(entry: u32, pivot: u8) -> u32 {
    around(entry, if End::of(pivot, entry) == End::Start { 2 } else { 1 })
}

impl<'a> Network<'a> {
    /// Pairs each edge with at most one that runs the other way, so a strip never changes winding.
    /// No triangle may repeat a vertex.
    pub fn new(triangles: &'a [[u32; 3]]) -> Self {
        let indices = triangles.as_flattened();
        let incidence = Incidence::new(indices, vertex_count(triangles));
        let corner = |edge: u32, steps: u32| indices[around(edge, steps) as usize];
        let mut twins = vec![NONE; indices.len()];
        for edge in 0..indices.len() as u32 {
            if twins[edge as usize] != NONE {
                continue;
            }
            // A strip that turned onto a triangle's own back would be trapped there.
            let is_open =
                |&other: &u32| twins[other as usize] == NONE && corner(other, 2) != corner(edge, 2);
            if let Some(other) =
                incidence.edges(indices, corner(edge, 1), corner(edge, 0)).find(is_open)
            {
                (twins[edge as usize], twins[other as usize]) = (other, edge);
            }
        }
        Self { triangles, twins }
    }

    pub fn twin(&self, edge: u32) -> Option<u32> {
        Some(self.twins[edge as usize]).filter(|&twin| twin != NONE)
    }

    pub fn neighbours(&self, triangle: u32) -> impl Iterator<Item = u32> {
        (0..3).filter_map(move |edge| Some(self.twin(3 * triangle + edge)? / 3))
    }
}
