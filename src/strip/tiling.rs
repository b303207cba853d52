//! A whole mesh cut into tiles, and the tiles coloured so that no two of one colour touch.

use std::collections::VecDeque;

use super::network::{NONE, Network};
use super::tile::grow;

/// All triangles, in an order in which each run of `size` is a compact patch.
pub struct Tiling {
    size: usize,
    order: Vec<u32>,
    /// Each triangle's place in the order.
    places: Vec<u32>,
}

impl Tiling {
    /// Grows one tile of `size` triangles after another, starting at the triangle `first`.
    pub fn new(network: &Network, size: usize, first: u32) -> Self {
        let count = network.triangles.len();
        let (mut order, mut places) = (Vec::with_capacity(count), vec![NONE; count]);
        let mut anywhere = (first..count as u32).chain(0..first);
        // Each tile starts beside the oldest one that has a free side, which leaves few slivers.
        let mut beside = VecDeque::new();
        while order.len() < count {
            let start = order.len();
            let seeds = std::iter::from_fn(|| beside.pop_front()).chain(&mut anywhere);
            grow(network, &mut order, &mut places, size, seeds);
            let around = order[start..].iter().flat_map(|&triangle| network.neighbours(triangle));
            beside.extend(around.filter(|&triangle| places[triangle as usize] == NONE));
        }
        Self { size, order, places }
    }

    pub fn triangles(&self, tile: usize) -> &[u32] {
        &self.order[tile * self.size..self.order.len().min((tile + 1) * self.size)]
    }

    /// Returns which cell of `tile` a triangle is, if any.
    pub fn cell(&self, tile: usize, triangle: u32) -> Option<usize> {
        let place = self.places[triangle as usize] as usize;
        (place / self.size == tile).then_some(place % self.size)
    }

    /// Returns the tiles of each colour.
    pub fn colour_classes(&self, network: &Network) -> Vec<Vec<usize>> {
        let (mut colours, mut classes) = (Vec::<usize>::new(), Vec::<Vec<usize>>::new());
        for (tile, triangles) in self.order.chunks(self.size).enumerate() {
            let mut taken = vec![false; classes.len()];
            for other in triangles.iter().flat_map(|&triangle| network.neighbours(triangle)) {
                if let Some(&colour) = colours.get(self.places[other as usize] as usize / self.size)
                {
                    taken[colour] = true;
                }
            }
            let colour = taken.iter().position(|taken| !taken).unwrap_or(classes.len());
            classes.resize(classes.len().max(colour + 1), Vec::new());
            classes[colour].push(tile);
            colours.push(colour);
        }
        classes
    }
}

#[cfg(test)]
mod tests {
    use super::super::shapes::tube;
    use super::*;

    #[test]
    fn tiles_cover_the_mesh_and_those_of_one_colour_do_not_touch() {
        let triangles = tube(90, 70);
        let network = Network::new(&triangles);
        let tiling = Tiling::new(&network, 1024, 5000);
        let mut owners = vec![None; triangles.len()];
        let classes = tiling.colour_classes(&network);
        for (colour, class) in classes.iter().enumerate() {
            for &tile in class {
                for &triangle in tiling.triangles(tile) {
                    assert_eq!(owners[triangle as usize].replace((colour, tile)), None);
                }
            }
        }
        assert!(classes.iter().any(|class| class.len() > 1));
        for (triangle, owner) in (0..).zip(&owners) {
            let (colour, tile) = owner.unwrap();
            let mut others = network.neighbours(triangle).filter_map(|own| owners[own as usize]);
            assert!(others.all(|other| other.0 != colour || other.1 == tile));
        }
    }
}
