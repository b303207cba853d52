//! The paper's own network, neuron by neuron, to judge our states by.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;

use super::super::cycles::Cycles;
use super::super::network::{End, around};
use super::super::shapes::{small_surfaces, tube};
use super::super::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Neuron {
    /// ℓ or r of an inner edge, which is named by the lower of its twins. With `true`, the strip
    /// turns about the edge's start on both sides.
    Crossing(u32, bool),
    /// d of a cycle: some strip crosses its boundary.
    Disjunction(usize),
    /// a of a cycle, which balances d.
    Auxiliary(usize),
}

#[derive(Default)]
struct Paper {
    thresholds: BTreeMap<Neuron, i32>,
    /// Each pair is in here both ways round.
    weights: BTreeMap<(Neuron, Neuron), i32>,
    /// j of each cycle: the crossing that only its d lets through.
    representatives: Vec<Neuron>,
}

fn crossing(network: &Network, edge: u32, at_start: bool) -> Option<Neuron> {
    Some(Neuron::Crossing(edge.min(network.twin(edge)?), at_start))
}

impl Paper {
    fn new(network: &Network, cycles: &Cycles) -> Self {
        let mut paper = Self::default();
        let edges = 0..3 * network.triangles.len() as u32;
        let both =
            |edge| [true, false].into_iter().filter_map(move |own| crossing(network, edge, own));
        for (edge, at_start) in edges.clone().flat_map(|edge| [(edge, true), (edge, false)]) {
            let Some(own) = crossing(network, edge, at_start) else { continue };
            paper.thresholds.insert(own, -5);
            // In each triangle, one other crossing goes on from this one. The rest exclude it.
            let onward = crossing(network, around(edge, if at_start { 2 } else { 1 }), !at_start);
            let rivals = (0..3).flat_map(|steps| both(around(edge, steps)));
            for rival in rivals.filter(|&rival| rival != own && Some(rival) != onward) {
                paper.connect(own, rival, -7);
            }
        }
        for cycle in 0.. {
            // A pivot has the number of the edge that starts at it. The edge after is a boundary.
            let is_member =
                |&pivot: &u32| cycles.through(pivot / 3, (pivot % 3) as u8) == Some(cycle);
            let pivots: Vec<u32> = edges.clone().filter(is_member).collect();
            let Some(&first) = pivots.first() else { break };
            let sides = [first, network.twin(first).unwrap()];
            let near: BTreeSet<_> = sides
                .iter()
                .flat_map(|&side| (0..3).flat_map(move |by| both(around(side, by))))
                .collect();
            let boundary: BTreeSet<_> =
                pivots.iter().flat_map(|&own| both(around(own, 1))).collect();

            let (d, a) = (Neuron::Disjunction(cycle), Neuron::Auxiliary(cycle));
            let j = crossing(network, first, true).unwrap();
            paper.thresholds.extend([(d, 1), (a, 1)]);
            *paper.thresholds.get_mut(&j).unwrap() += 6;
            paper.connect(d, j, 7);
            paper.connect(d, a, 2);
            paper.connect(a, j, -2);
            for &input in boundary.difference(&near) {
                paper.connect(d, input, 2);
                *paper.thresholds.get_mut(&input).unwrap() += 2;
            }
            paper.representatives.push(j);
        }
        paper
    }

    fn connect(&mut self, a: Neuron, b: Neuron, weight: i32) {
        self.weights.extend([((a, b), weight), ((b, a), weight)]);
    }

    fn input(&self, active: &BTreeSet<Neuron>, neuron: Neuron) -> i32 {
        active.iter().filter_map(|&other| self.weights.get(&(neuron, other))).sum()
    }

    fn fires(&self, active: &BTreeSet<Neuron>, neuron: Neuron) -> bool {
        self.input(active, neuron) >= self.thresholds[&neuron]
    }

    fn energy(&self, active: &BTreeSet<Neuron>) -> i32 {
        active.iter().map(|&own| 2 * self.thresholds[&own] - self.input(active, own)).sum::<i32>()
            / 2
    }

    /// Returns the neurons that are active in our state. A closed cycle is cut at its
    /// representative.
    fn state(&self, network: &Network, cycles: &Cycles, pivots: &[u8]) -> BTreeSet<Neuron> {
        let end = |edge: u32| End::of(pivots[edge as usize / 3], edge);
        let is_link = |&edge: &u32| {
            end(edge) != End::Neither
                && network.twin(edge).is_some_and(|twin| end(twin) == end(edge))
        };
        let links = (0..3 * pivots.len() as u32).filter(is_link);
        let mut active: BTreeSet<_> =
            links.filter_map(|edge| crossing(network, edge, end(edge) == End::Start)).collect();
        for (representative, gaps) in self.representatives.iter().zip(cycles.gaps(pivots)) {
            if gaps == 0 {
                active.remove(representative);
            }
        }
        for cycle in 0..self.representatives.len() {
            for unit in [Neuron::Disjunction(cycle), Neuron::Auxiliary(cycle)] {
                if self.fires(&active, unit) {
                    active.insert(unit);
                }
            }
        }
        active
    }
}

/// Checks our state against the paper's network, and returns how many cycles are closed in it.
fn assert_stable_with_the_papers_energy(triangles: &[[u32; 3]]) -> usize {
    let (network, mode) = (Network::new(triangles), Mode::Sequential);
    let (cycles, schedule) = (Cycles::new(&network), Schedule::new(mode, Effort::Normal));
    let pivots = settle::settle(&network, vec![0; triangles.len()], mode, &schedule);
    let paper = Paper::new(&network, &cycles);
    let active = paper.state(&network, &cycles, &pivots);
    for &neuron in paper.thresholds.keys() {
        assert_eq!(paper.fires(&active, neuron), active.contains(&neuron), "{neuron:?}");
    }
    let strips =
        Paths::of(&Links { network: &network, mode, state: |own| pivots[own as usize] }).len();
    assert_eq!(paper.energy(&active), -5 * (triangles.len() - strips) as i32);
    cycles.gaps(&pivots).into_iter().filter(|&gaps| gaps == 0).count()
}

#[test]
fn closed_rings_and_crossed_ones_have_the_papers_energy() {
    assert_eq!(assert_stable_with_the_papers_energy(&tube(12, 2)), 2);
    assert_eq!(assert_stable_with_the_papers_energy(&tube(3, 9)), 0);
}

proptest! {
    #![proptest_config(crate::quick_cases())]

    #[test]
    fn our_states_are_stable_and_have_the_papers_energy(triangles in small_surfaces()) {
        assert_stable_with_the_papers_energy(&triangles);
    }
}
