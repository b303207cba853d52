//! A tile: a patch of the network that is annealed while the rest stands still.

use rustc_hash::FxHashMap;

use super::cycles::Cycles;
use super::network::{End, NONE, Network};

/// The side of an [`Input`] that has no neighbour behind it.
const OPEN: u8 = 3;

/// What a cell sees across one of its edges.
///
/// Its value is the state of `cell` plus `offset`, which makes `4 × side + state`, where `side` is
/// the neighbour's own number for the edge. So it can pick from a table of 16 bytes.
#[derive(Clone, Copy)]
pub struct Input {
    /// Whatever is outside the tile is the spare cell after the last, whose state is always 0.
    pub cell: u16,
    pub offset: u8,
}

impl Input {
    /// Returns where an input of this value has the neighbour's pivot, if there is a neighbour.
    pub fn end(value: u8) -> Option<End> {
        (value / 4 != OPEN).then(|| End::of(value % 4, u32::from(value / 4)))
    }
}

/// Where a cell finds a neighbour.
pub enum Neighbour {
    Cell(usize),
    /// Outside the tile, in this state.
    Still(u8),
    /// Out of reach, as if the edge were a border.
    Gone,
}

/// The triangles of a tile are its cells, and are numbered from 0.
pub struct Tile {
    /// The state that each cell starts in.
    pub start: Vec<u8>,
    pub inputs: Vec<[Input; 3]>,
    /// For each cell and pivot, the cycle unit that it feeds, or [`NONE`]. Empty without units.
    pub units: Vec<[u32; 3]>,
    /// For each cycle unit, how many of its cells start with another pivot.
    pub gaps: Vec<u32>,
}

impl Tile {
    /// Wires `triangles` up. `find` is given the neighbour's own edge.
    pub fn new(
        network: &Network,
        triangles: &[u32],
        start: Vec<u8>,
        find: impl Fn(u32) -> Neighbour,
    ) -> Self {
        let spare = triangles.len() as u16;
        let input = |edge: u32| {
            let twin = network.twin(edge);
            let side = twin.map_or(OPEN, |twin| (twin % 3) as u8);
            match twin.map_or(Neighbour::Gone, &find) {
                Neighbour::Cell(cell) => Input { cell: cell as u16, offset: 4 * side },
                Neighbour::Still(state) => Input { cell: spare, offset: 4 * side + state },
                Neighbour::Gone => Input { cell: spare, offset: 4 * OPEN },
            }
        };
        let inputs = |triangle: &u32| [0, 1, 2].map(|edge| input(3 * triangle + edge));
        let inputs = triangles.iter().map(inputs).collect();
        Self { start, inputs, units: Vec::new(), gaps: Vec::new() }
    }

    /// Adds a unit for each cycle that the tile could close, because all its `gaps` lie inside.
    pub fn add_cycle_units(&mut self, triangles: &[u32], cycles: &Cycles, gaps: &[u32]) {
        let mut inside = FxHashMap::<usize, u32>::default();
        for (&triangle, &state) in triangles.iter().zip(&self.start) {
            for pivot in 0..3 {
                if let Some(cycle) = cycles.through(triangle, pivot) {
                    *inside.entry(cycle).or_default() += u32::from(pivot != state);
                }
            }
        }
        inside.retain(|&cycle, inside| *inside == gaps[cycle]);
        if inside.is_empty() {
            return;
        }
        let mut closable: Vec<usize> = inside.into_keys().collect();
        closable.sort_unstable();
        let unit = |triangle, pivot| closable.binary_search(&cycles.through(triangle, pivot)?).ok();
        let units = |&own: &u32| [0, 1, 2].map(|pivot| unit(own, pivot).map_or(NONE, |u| u as u32));
        self.units = triangles.iter().map(units).collect();
        self.gaps = closable.iter().map(|&cycle| gaps[cycle]).collect();
    }
}

/// Adds up to `size` triangles to `members`, breadth first, and notes the place of each. Only those
/// whose place is [`NONE`] are taken. At a dead end it goes on from the next of `seeds`.
pub fn grow(
    network: &Network,
    members: &mut Vec<u32>,
    places: &mut [u32],
    size: usize,
    mut seeds: impl Iterator<Item = u32>,
) {
    let (mut next, full) = (members.len(), members.len() + size);
    while members.len() < full {
        let from = members.get(next).copied();
        let mut add = |triangle: u32| {
            if places[triangle as usize] == NONE && members.len() < full {
                places[triangle as usize] = members.len() as u32;
                members.push(triangle);
            }
        };
        if let Some(from) = from {
            network.neighbours(from).for_each(add);
            next += 1;
        } else if let Some(seed) = seeds.next() {
            add(seed);
        } else {
            break;
        }
    }
}
