//! The cluster move: a tile takes over those parts of a replica that are better than its own.
//!
//! Two good states differ in clusters that do not affect each other. Each is judged on its own and
//! by the whole energy, cycles with swaps included, so the result is no worse than either state.

use super::Mode;
use super::energy::EdgeEnergies;
use super::network::{ABSENT, End, Network};
use super::path::Links;
use super::tile::{Input, Neighbour, Tile};

/// A strip that runs this far is taken to be open, which keeps the time linear.
const LONGEST_CYCLE: usize = 1024;
/// A cluster that is worse in its pairs is hoped to open a cycle for every so many of its cells.
const CELLS_PER_CYCLE: usize = 8;

/// The best state of a tile so far.
pub struct Incumbent<'a, F> {
    network: &'a Network<'a>,
    mode: Mode,
    triangles: &'a [u32],
    inputs: &'a [[Input; 3]],
    /// Tells where any triangle of the network is.
    find: F,
    energies: EdgeEnergies,
    /// The state of each cell and of the spare,
    own: Vec<u8>,
    /// and the same for the replica at hand.
    other: Vec<u8>,
    /// The last count of cycles that passed each cell,
    passed: Vec<u32>,
    /// and the number of such counts.
    counts: u32,
}

impl<'a, F: Fn(u32) -> Neighbour> Incumbent<'a, F> {
    pub fn new(
        network: &'a Network,
        mode: Mode,
        triangles: &'a [u32],
        tile: &'a Tile,
        find: F,
    ) -> Self {
        Self {
            network,
            mode,
            triangles,
            inputs: &tile.inputs,
            find,
            energies: mode.edge_energies(),
            own: [&tile.start[..], &[0]].concat(),
            other: Vec::new(),
            passed: vec![0; triangles.len()],
            counts: 0,
        }
    }

    pub fn into_states(mut self) -> Vec<u8> {
        self.own.pop();
        self.own
    }

    /// Takes each cluster of `replica` that is no worse. Returns the cells in those that are
    /// better.
    pub fn adopt(&mut self, replica: impl Iterator<Item = u8>) -> usize {
        self.other.clear();
        self.other.extend(replica.chain([0]));
        let mut differs: Vec<bool> =
            self.own.iter().zip(&self.other).map(|(a, b)| a != b).collect();
        let (mut cluster, mut improved) = (Vec::new(), 0);
        for first in 0..self.triangles.len() {
            if !differs[first] {
                continue;
            }
            let pairs = self.exchange_cluster(first, &mut differs, &mut cluster);
            let price = self.mode.cycle_price() as i32;
            let is_hopeful = pairs < price * (1 + cluster.len() / CELLS_PER_CYCLE) as i32;
            let after = is_hopeful.then(|| pairs + price * self.cycles_through(&cluster));
            cluster.iter().for_each(|&cell| self.exchange(cell));
            let change = after.map(|after| after - price * self.cycles_through(&cluster));
            if let Some(change @ ..=0) = change {
                cluster.iter().for_each(|&cell| self.own[cell] = self.other[cell]);
                improved += if change < 0 { cluster.len() } else { 0 };
            }
        }
        improved
    }

    fn exchange(&mut self, cell: usize) {
        std::mem::swap(&mut self.own[cell], &mut self.other[cell]);
    }

    /// Gathers the cluster of `first`, and exchanges its states. Returns the change in its pairs.
    fn exchange_cluster(
        &mut self,
        first: usize,
        differs: &mut [bool],
        cluster: &mut Vec<usize>,
    ) -> i32 {
        differs[first] = false;
        cluster.clear();
        cluster.push(first);
        let (mut next, mut total) = (0, 0);
        while let Some(&cell) = cluster.get(next) {
            for (edge, input) in (0..3).zip(self.inputs[cell]) {
                let [before, after] = [self.own[cell], self.other[cell]]
                    .map(|state| &self.energies[End::of(state, edge) as usize]);
                let change = |across: u8| {
                    let value = usize::from(across + input.offset) % 16;
                    after[value] - before[value]
                };
                // A neighbour belongs to the cluster only if its own change would alter this one.
                let neighbour = usize::from(input.cell);
                if differs[neighbour]
                    && change(self.own[neighbour]) != change(self.other[neighbour])
                {
                    differs[neighbour] = false;
                    cluster.push(neighbour);
                }
                total += i32::from(change(self.own[neighbour]));
            }
            self.exchange(cell);
            next += 1;
        }
        total
    }

    /// Returns the number of closed strips that pass through any of `cells`.
    fn cycles_through(&mut self, cells: &[usize]) -> i32 {
        let state = |triangle: u32| match (self.find)(triangle) {
            Neighbour::Cell(cell) => self.own[cell],
            Neighbour::Still(state) => state,
            Neighbour::Gone => ABSENT,
        };
        let links = Links { network: self.network, mode: self.mode, state };
        self.counts += 1;
        let mut is_new = |triangle: u32| match (self.find)(triangle) {
            Neighbour::Cell(cell) => {
                std::mem::replace(&mut self.passed[cell], self.counts) != self.counts
            }
            _ => true,
        };
        let mut closes = |triangle: u32| {
            let entry = links.entry(triangle);
            is_new(triangle)
                && links.walk(entry).take(LONGEST_CYCLE).find(|next| !is_new(next / 3))
                    == Some(entry)
        };
        cells.iter().filter(|&&cell| closes(self.triangles[cell])).count() as i32
    }
}
