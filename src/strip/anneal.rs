//! The annealer: it cools one tile, with an independent replica in each SIMD lane.
//!
//! Whatever handles lanes is `inline(always)`, so that it compiles into its caller's SIMD level.
//! All of it is integer arithmetic, so every level gives the same result.

use fastrand::Rng;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, i8x16, i8x64, i16x32};

use super::cooling::{Cooling, FULL, NOISE_PLACES, Noise, Stage};
use super::energy::EdgeEnergies;
use super::network::{ABSENT, End};
use super::tile::{Input, Tile};

pub const REPLICAS: usize = 64;

/// The states that the replicas came to rest in.
#[derive(Debug, PartialEq)]
pub struct Replicas {
    states: Vec<[i8; REPLICAS]>,
    energies: [i16; REPLICAS],
}

impl Replicas {
    /// Returns the state of each cell in each replica, from the lowest energy of pairs up.
    pub fn ranked(&self) -> impl Iterator<Item = impl Iterator<Item = u8>> {
        let mut ranks: [i32; REPLICAS] =
            std::array::from_fn(|lane| i32::from(self.energies[lane]) << 8 | lane as i32);
        ranks.sort_unstable();
        let replica = |lane: usize| self.states.iter().map(move |cell| cell[lane] as u8);
        ranks.into_iter().map(move |rank| replica(rank as usize % REPLICAS))
    }
}

/// Which of a tile's cells end up present.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    All,
    /// As many as at the start, but the network picks which.
    AsMany,
}

/// Takes `tile` through one cooling.
pub fn anneal(tile: &Tile, presence: Presence, cooling: &Cooling, seed: u64) -> Replicas {
    dispatch!(Level::new(), simd => anneal_with(simd, tile, presence, cooling, seed))
}

#[inline(always)]
fn anneal_with<S: Simd>(
    simd: S,
    tile: &Tile,
    presence: Presence,
    cooling: &Cooling,
    seed: u64,
) -> Replicas {
    let mut lanes = Lanes::new(simd, tile, seed);
    for stage in &cooling.stages {
        match presence {
            Presence::All => lanes.sweep::<false>(stage),
            Presence::AsMany => lanes.sweep::<true>(stage),
        }
    }
    let energies = lanes.energies(&cooling.energies);
    let cells = &lanes.states[..tile.inputs.len()];
    Replicas { states: cells.iter().map(|state| state.to_array()).collect(), energies }
}

/// The replicas while they are annealed.
struct Lanes<'a, S: Simd> {
    simd: S,
    tile: &'a Tile,
    /// One for each cell, and the spare.
    states: Vec<i8x64<S>>,
    /// The cycle units: how many cells keep each cycle open. A count that wraps round to 0 only
    /// misleads one update.
    gaps: Vec<i8x64<S>>,
    /// The number of cells that are present, shifted so that it starts at [`FULL`].
    crowd: i8x64<S>,
    random: Rng,
}

impl<'a, S: Simd> Lanes<'a, S> {
    #[inline(always)]
    fn new(simd: S, tile: &'a Tile, seed: u64) -> Self {
        let mut states = Vec::with_capacity(tile.start.len() + 1);
        for &state in tile.start.iter().chain(&[0]) {
            states.push(i8x64::splat(simd, state as i8));
        }
        let gaps = tile.gaps.iter().map(|&gaps| i8x64::splat(simd, gaps as i8)).collect();
        let (crowd, random) = (i8x64::splat(simd, FULL), Rng::with_seed(seed));
        Self { simd, tile, states, gaps, crowd, random }
    }

    /// Runs the sweeps of a stage: each cell in turn draws its state, given those of all others.
    #[inline(always)]
    fn sweep<const MAY_LEAVE: bool>(&mut self, stage: &Stage) {
        let (simd, states, gaps) = (self.simd, &mut self.states[..], &mut self.gaps[..]);
        let (mut crowd, mut random) = (self.crowd, self.random.fork());
        let (start, finish) = (Table::new(simd, stage.start), Table::new(simd, stage.finish));
        let (absent, crowding) = (Table::new(simd, stage.absent), Table::new(simd, stage.crowding));
        for _ in 0..stage.sweeps {
            for (cell, &[a, b, c]) in self.tile.inputs.iter().enumerate() {
                let (a, b, c) = (read(states, a), read(states, b), read(states, c));
                let draw = random.u64(..);
                let mut scores = [
                    start.at(a) + finish.at(c) + noise(simd, stage.noise, draw),
                    start.at(b) + finish.at(a) + noise(simd, stage.noise, draw >> 16),
                    start.at(c) + finish.at(b) + noise(simd, stage.noise, draw >> 32),
                ];
                let units = if MAY_LEAVE { None } else { self.tile.units.get(cell) };
                if let Some(units) = units {
                    count_gaps(gaps, units, states[cell], -1);
                    for (score, &unit) in scores.iter_mut().zip(units) {
                        if let Some(others) = gaps.get(unit as usize) {
                            *score = others.simd_eq(0).select(*score - stage.cycle, *score);
                        }
                    }
                }
                let (mut state, best) = highest(simd, scores);
                if let Some(units) = units {
                    count_gaps(gaps, units, state, 1);
                }
                if MAY_LEAVE {
                    let others = states[cell].simd_eq(ABSENT as i8).select(crowd, crowd - 1);
                    let score = (absent.at(a) + absent.at(b) + absent.at(c)).saturating_add(noise(
                        simd,
                        stage.noise,
                        draw >> 48,
                    ));
                    let pressure = crowding.at(others.max(0).min(15));
                    let leaves = pressure.simd_gt(best.saturating_sub(score));
                    state = leaves.select(i8x64::splat(simd, ABSENT as i8), state);
                    crowd = leaves.select(others, others + 1);
                }
                states[cell] = state;
            }
        }
        self.crowd = crowd;
    }

    /// Returns each replica's energy of pairs.
    #[inline(always)]
    fn energies(&self, energies: &EdgeEnergies) -> [i16; REPLICAS] {
        let (mut low, mut high) = (i16x32::splat(self.simd, 0), i16x32::splat(self.simd, 0));
        for (cell, inputs) in self.tile.inputs.iter().enumerate() {
            // Each edge is counted from its lower cell.
            for (edge, &input) in (0..).zip(inputs).filter(|(_, own)| usize::from(own.cell) > cell)
            {
                let mut energy = i8x64::splat(self.simd, 0);
                for state in 0..=ABSENT {
                    let table = Table::new(self.simd, energies[End::of(state, edge) as usize]);
                    let is_own = self.states[cell].simd_eq(state as i8);
                    energy = is_own.select(table.at(read(&self.states, input)), energy);
                }
                let wide = energy.widen();
                (low, high) = (low + wide.0, high + wide.1);
            }
        }
        bytemuck::cast([low.to_array(), high.to_array()])
    }
}

/// Sixteen bytes that each lane can pick from.
#[derive(Clone, Copy)]
struct Table<S: Simd>(i8x64<S>);

impl<S: Simd> Table<S> {
    #[inline(always)]
    fn new(simd: S, entries: [i8; 16]) -> Self {
        Self(i8x64::block_splat(i8x16::load_array(simd, entries)))
    }

    #[inline(always)]
    fn at(self, index: i8x64<S>) -> i8x64<S> {
        self.0.swizzle_dyn_within_blocks(index.cast_unsigned())
    }
}

#[inline(always)]
fn read<S: Simd>(states: &[i8x64<S>], input: Input) -> i8x64<S> {
    states[usize::from(input.cell)] + input.offset as i8
}

#[inline(always)]
fn noise<S: Simd>(simd: S, noise: &Noise, draw: u64) -> i8x64<S> {
    i8x64::from_slice(simd, &noise[draw as usize % NOISE_PLACES..][..REPLICAS])
}

/// Returns the pivot with the highest score, and that score.
#[inline(always)]
fn highest<S: Simd>(simd: S, [a, b, c]: [i8x64<S>; 3]) -> (i8x64<S>, i8x64<S>) {
    let pivot = b.simd_gt(a).select(i8x64::splat(simd, 1), i8x64::splat(simd, 0));
    (c.simd_gt(a.max(b)).select(i8x64::splat(simd, 2), pivot), a.max(b).max(c))
}

/// Adds `change` to each of a cell's cycle units that it keeps open when it is in `state`.
#[inline(always)]
fn count_gaps<S: Simd>(gaps: &mut [i8x64<S>], units: &[u32; 3], state: i8x64<S>, change: i8) {
    for (pivot, &unit) in (0..3).zip(units) {
        if let Some(gaps) = gaps.get_mut(unit as usize) {
            *gaps = state.simd_eq(pivot).select(*gaps, *gaps + change);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::cycles::Cycles;
    use super::super::network::Network;
    use super::super::shapes::tube;
    use super::super::tile::Neighbour;
    use super::super::{Effort, Mode, Schedule};
    use super::*;

    /// Returns a whole tube as one tile, with its first `present` triangles present.
    fn tile(around: u32, along: u32, present: u32, with_units: bool) -> Tile {
        let triangles = tube(around, along);
        let (network, cells) = (Network::new(&triangles), Vec::from_iter(0..2 * around * along));
        let start = cells.iter().map(|&cell| if cell < present { 0 } else { ABSENT }).collect();
        let mut tile =
            Tile::new(&network, &cells, start, |twin| Neighbour::Cell(twin as usize / 3));
        if with_units {
            let cycles = Cycles::new(&network);
            tile.add_cycle_units(&cells, &cycles, &cycles.gaps(&tile.start));
        }
        tile
    }

    fn cooling(mode: Mode) -> Cooling {
        Cooling::new(mode, &Schedule::new(mode, Effort::Normal))
    }

    #[test]
    fn every_simd_level_gives_the_same_replicas() {
        let mut levels = vec![Level::baseline()];
        #[cfg(target_arch = "x86_64")]
        levels.extend(Level::new().as_sse4_2().map(Level::Sse4_2));
        #[cfg(target_arch = "x86_64")]
        levels.extend(Level::new().as_avx2().map(Level::Avx2));
        for (mode, presence, present) in
            [(Mode::Sequential, Presence::All, 72), (Mode::Cache, Presence::AsMany, 32)]
        {
            let (tile, cooling) = (tile(6, 6, present, presence == Presence::All), cooling(mode));
            for &level in &levels {
                let found =
                    dispatch!(level, simd => anneal_with(simd, &tile, presence, &cooling, 1));
                assert_eq!(found, anneal(&tile, presence, &cooling, 1), "{level:?}");
            }
        }
    }

    #[test]
    fn every_replica_fills_its_batch() {
        for present in [1, 7, 32] {
            let replicas =
                anneal(&tile(6, 6, present, false), Presence::AsMany, &cooling(Mode::Cache), 1);
            for replica in replicas.ranked() {
                assert_eq!(replica.filter(|&state| state != ABSENT).count(), present as usize);
            }
        }
    }

    /// To pairs alone, the 12 rings of this tube are free, and the 3 strips along it are not.
    #[test]
    fn cycle_units_keep_replicas_out_of_rings() {
        let cycles = Cycles::new(&Network::new(&tube(3, 12)));
        let rings = |with_units| -> usize {
            let tile = tile(3, 12, 72, with_units);
            let replicas = anneal(&tile, Presence::All, &cooling(Mode::Sequential), 1);
            let gaps = replicas.ranked().flat_map(|states| cycles.gaps(&Vec::from_iter(states)));
            gaps.filter(|&gaps| gaps == 0).count()
        };
        assert!(4 * rings(true) < rings(false), "{} and {}", rings(true), rings(false));
    }
}
