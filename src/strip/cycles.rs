//! The sequential cycles: closed strips that turn left and right in turn.
//!
//! One has a link for each triangle, where an open strip has one fewer, so pairs alone would price
//! it as free. A triangle and a pivot decide a whole sequential strip, so each such pair is on one
//! cycle at most.

use super::network::{NONE, Network, around, exit};

pub struct Cycles {
    /// The cycle through each pivot, numbered `3 × triangle + pivot`, or [`NONE`].
    through: Vec<u32>,
    /// The number of triangles in each cycle.
    lengths: Vec<u32>,
}

impl Cycles {
    /// Follows each sequential strip once, and keeps those that close without crossing themselves.
    pub fn new(network: &Network) -> Self {
        let pivots = 3 * network.triangles.len();
        let mut cycles = Self { through: vec![NONE; pivots], lengths: Vec::new() };
        let (mut seen, mut members) = (vec![false; pivots], Vec::new());
        for first in 0..pivots as u32 {
            members.clear();
            // A pivot has the number of the edge that starts at it.
            let mut next = Some((first, first));
            while let Some((pivot, entry)) = next.filter(|&(pivot, _)| !seen[pivot as usize]) {
                seen[pivot as usize] = true;
                members.push(pivot);
                let leaving = exit(entry, (pivot % 3) as u8);
                let same_end = |twin| if leaving == pivot { twin } else { around(twin, 1) };
                next = network.twin(leaving).map(|twin| (same_end(twin), twin));
            }
            if !members.is_empty() && next == Some((first, first)) {
                cycles.add(&mut members);
            }
        }
        cycles
    }

    fn add(&mut self, members: &mut [u32]) {
        members.sort_unstable();
        if members.array_windows().all(|[a, b]| a / 3 != b / 3) {
            let cycle = self.lengths.len() as u32;
            members.iter().for_each(|&pivot| self.through[pivot as usize] = cycle);
            self.lengths.push(members.len() as u32);
        }
    }

    /// Returns the cycle that `triangle` is part of when it has this pivot.
    pub fn through(&self, triangle: u32, pivot: u8) -> Option<usize> {
        let cycle = self.through[3 * triangle as usize + usize::from(pivot)];
        (cycle != NONE).then_some(cycle as usize)
    }

    /// Returns for each cycle how many of its triangles have another pivot. At 0 it is closed.
    pub fn gaps(&self, pivots: &[u8]) -> Vec<u32> {
        let mut gaps = self.lengths.clone();
        let cycles = (0..).zip(pivots).filter_map(|(triangle, &own)| self.through(triangle, own));
        cycles.for_each(|cycle| gaps[cycle] -= 1);
        gaps
    }
}

#[cfg(test)]
mod tests {
    use super::super::shapes::tube;
    use super::*;

    #[test]
    fn an_open_tube_has_one_cycle_for_each_ring() {
        assert_eq!(Cycles::new(&Network::new(&tube(7, 3))).lengths, [14; 3]);
    }
}
