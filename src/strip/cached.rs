//! The strip for the vertex cache: meshopt's as a start, and the network's where that is better.

use super::batch::batches;
use super::encode::{decode, encode};
use super::energy::MISS;
use super::network::Network;
use super::shading::Shading;
use super::{Schedule, proper, vertex_count, warm};

/// A mesh's triangles in the order that is best for a list.
pub struct CacheOrder {
    indices: Vec<u32>,
    vertex_count: usize,
}

impl CacheOrder {
    pub fn new(triangles: &[[u32; 3]]) -> Self {
        Self { indices: warm::list_order(triangles), vertex_count: vertex_count(triangles) }
    }

    pub fn triangles(&self) -> &[[u32; 3]] {
        self.indices.as_chunks().0
    }

    /// Returns the vertices that are shaded for a strip of these triangles.
    pub fn shaded_for(&self, strip: &[u32]) -> usize {
        Shading::total(self.vertex_count, decode(strip).map(|window| window.vertices))
    }

    /// Returns meshopt's strip in this order.
    pub fn draft(&self) -> Vec<u32> {
        warm::stripify(&self.indices)
    }

    /// Returns the strip of lowest energy among the `draft`, the network's, and meshopt's in its
    /// order for strips. It is never longer than the one of meshopt's two that shades less.
    pub fn improve(&self, draft: Vec<u32>, source: &[[u32; 3]], schedule: &Schedule) -> Vec<u32> {
        if schedule.sweeps == 0 {
            return draft;
        }
        let rivals = [draft, warm::stripify(&warm::strip_order(source))];
        let [first, second] = rivals.map(|strip| (self.shaded_for(&strip), strip));
        let longest = (first.0, first.1.len()).min((second.0, second.1.len())).1;

        let windows = batches(&Network::new(&proper(self.triangles())), schedule);
        let own = encode(windows);
        let all = [(self.shaded_for(&own), own), first, second];
        let allowed = all.into_iter().filter(|(_, strip)| strip.len() <= longest);
        allowed.min_by_key(|(shaded, strip)| strip.len() + MISS * shaded).unwrap_or_default().1
    }
}
