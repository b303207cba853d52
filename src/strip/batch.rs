//! Strips for the vertex cache, one of the GPU's batches after another.
//!
//! The network is given the triangles around the end of the strip so far, about twice as many as
//! the batch has room for. It picks those of the batch and their pivots in one cooling. Its best
//! replicas are then priced in full: swaps, joins in the best order and direction, and misses.

use fastrand::Rng;

use super::anneal::{Presence, anneal};
use super::cooling::Cooling;
use super::encode::Window;
use super::energy::{MISS, STRIP};
use super::network::{ABSENT, NONE, Network, around};
use super::path::{Course, Links, Paths};
use super::route::{bridge, route};
use super::shading::Shading;
use super::tile::{Neighbour, Tile, grow};
use super::{Mode, Schedule, vertex_count};

/// The triangles that the network is offered beyond those that it must pick.
const CHOICE: usize = 40;
/// A path is priced in full for every so many sweeps, which keeps the two times in proportion.
const SWEEPS_PER_PATH: usize = 4;
/// The place of a triangle that has been drawn.
const DRAWN: u32 = NONE - 1;

/// Returns all triangles in drawing order. Where no strip leads on, their own order is followed.
pub fn batches(network: &Network, schedule: &Schedule) -> Vec<Window> {
    let cooling = Cooling::new(Mode::Cache, schedule);
    let (mut drawing, mut random) = (Drawing::new(network), Rng::with_seed(0));
    let (mut best, mut paths) = (Batch::default(), Paths::default());
    while drawing.drawn.len() < network.triangles.len() {
        let (tile, presence) = drawing.offer();
        best.price = usize::MAX;
        schedule.repeat(|_| {
            let (before, mut priced) = (best.price, 0);
            let mut tried: Vec<Vec<u8>> = Vec::new();
            for replica in anneal(&tile, presence, &cooling, random.u64(..)).ranked() {
                let states: Vec<u8> = replica.collect();
                if !tried.contains(&states) {
                    drawing.trace(&states, &mut paths);
                    priced += paths.len();
                    if let Some((price, route)) = drawing.price(&states, &paths, best.price) {
                        (best.price, best.route) = (price, route);
                        std::mem::swap(&mut best.paths, &mut paths);
                    }
                    tried.push(states);
                }
                if priced * SWEEPS_PER_PATH >= schedule.sweeps as usize {
                    break;
                }
            }
            f32::from(best.price < before)
        });
        drawing.draw(&best);
    }
    drawing.drawn
}

/// A way to fill a batch.
#[derive(Default)]
struct Batch {
    paths: Paths,
    route: Vec<Course>,
    price: usize,
}

/// A mesh that is partly drawn.
struct Drawing<'a> {
    network: &'a Network<'a>,
    drawn: Vec<Window>,
    /// The triangle that was drawn last.
    last: u32,
    shading: Shading,
    /// The triangles on offer for the next batch.
    offered: Vec<u32>,
    /// Each triangle's place among those, or [`DRAWN`], or [`NONE`].
    places: Vec<u32>,
    /// The triangles to go on from, last first. Some have been drawn since.
    seeds: Vec<u32>,
    /// How many triangles at each vertex are still to be drawn.
    waiting: Vec<u32>,
    /// How many triangles at each vertex are in the batch that is being priced. Otherwise 0.
    used: Vec<u8>,
}

impl<'a> Drawing<'a> {
    fn new(network: &'a Network) -> Self {
        let (count, vertices) = (network.triangles.len(), vertex_count(network.triangles));
        let mut waiting = vec![0; vertices];
        network.triangles.as_flattened().iter().for_each(|&vertex| waiting[vertex as usize] += 1);
        Self {
            network,
            drawn: Vec::with_capacity(count),
            last: NONE,
            shading: Shading::new(vertices),
            offered: Vec::new(),
            places: vec![NONE; count],
            seeds: (0..count as u32).rev().collect(),
            waiting,
            used: vec![0; vertices],
        }
    }

    /// Gathers the triangles that the next batch is picked from.
    fn offer(&mut self) -> (Tile, Presence) {
        let (room, mut taken) = (self.shading.room(), Vec::new());
        let seeds = std::iter::from_fn(|| self.seeds.pop().inspect(|&seed| taken.push(seed)));
        grow(self.network, &mut self.offered, &mut self.places, room + CHOICE, seeds);
        self.seeds.extend(taken.iter().rev().filter(|&&seed| self.places[seed as usize] != DRAWN));

        let find = |twin: u32| match self.places[twin as usize / 3] {
            DRAWN if twin / 3 == self.last => {
                // The strip can go on over either edge at its newest vertex, about the other end.
                let from = self.network.triangles.as_flattened()[twin as usize];
                let is_newest = self.drawn.last().is_some_and(|tail| tail.vertices[2] == from);
                Neighbour::Still((around(twin, u32::from(is_newest)) % 3) as u8)
            }
            DRAWN => Neighbour::Gone,
            NONE => Neighbour::Still(ABSENT),
            cell => Neighbour::Cell(cell as usize),
        };
        let start = (0..self.offered.len()).map(|cell| if cell < room { 0 } else { ABSENT });
        let presence = if self.offered.len() > room { Presence::AsMany } else { Presence::All };
        (Tile::new(self.network, &self.offered, start.collect(), find), presence)
    }

    /// Returns the state of any triangle, given the `states` of those on offer.
    fn state(&self, states: &[u8], triangle: u32) -> u8 {
        states.get(self.places[triangle as usize] as usize).copied().unwrap_or(ABSENT)
    }

    /// Sets `paths` to those that a replica makes.
    fn trace(&self, states: &[u8], paths: &mut Paths) {
        let state = |triangle| self.state(states, triangle);
        let links = Links { network: self.network, mode: Mode::Cache, state };
        let mut traced = 0u128;
        paths.clear();
        for (cell, &first) in self.offered.iter().enumerate() {
            if states[cell] != ABSENT && traced >> cell & 1 == 0 {
                let triangles = paths.trace(&links, first);
                triangles
                    .iter()
                    .for_each(|&triangle| traced |= 1 << self.places[triangle as usize]);
            }
        }
    }

    /// Returns the price of drawing `paths` next and the route that has it, if it is under `bound`.
    fn price(
        &mut self,
        states: &[u8],
        paths: &Paths,
        bound: usize,
    ) -> Option<(usize, Vec<Course>)> {
        let fixed = paths.swaps() + MISS * self.misses(paths.triangles());
        let is_left =
            |own: u32| self.places[own as usize] != DRAWN && self.state(states, own) == ABSENT;
        let ending = |course: Course| {
            if self.network.neighbours(paths.last(course)).any(is_left) { 0 } else { STRIP }
        };
        let tail = self.drawn.last().copied();
        let (joins, route) = route(paths, tail, ending, bound.checked_sub(fixed)?)?;
        Some((fixed + joins, route))
    }

    /// Returns how many vertices of a batch a later one would have to shade again.
    fn misses(&mut self, triangles: &[u32]) -> usize {
        let corners = || triangles.iter().flat_map(|&own| &self.network.triangles[own as usize]);
        corners().for_each(|&vertex| self.used[vertex as usize] += 1);
        let is_missed = |&&vertex: &&u32| {
            let used = u32::from(std::mem::take(&mut self.used[vertex as usize]));
            (used > 0) & (used < self.waiting[vertex as usize])
        };
        corners().filter(is_missed).count()
    }

    fn draw(&mut self, batch: &Batch) {
        self.offered.drain(..).for_each(|triangle| self.places[triangle as usize] = NONE);
        batch.paths.triangles().iter().for_each(|&own| self.places[own as usize] = DRAWN);
        for &course in &batch.route {
            let (_, tail) = bridge(self.drawn.pop(), course.head);
            self.drawn.extend(tail);
            for (triangle, window) in batch.paths.follow(course) {
                self.drawn.push(window);
                self.last = triangle;
                self.shading.draw(window.vertices);
                window.vertices.iter().for_each(|&vertex| self.waiting[vertex as usize] -= 1);
                let neighbours = self.network.neighbours(triangle);
                self.seeds.extend(neighbours.filter(|&own| self.places[own as usize] != DRAWN));
            }
        }
    }
}
