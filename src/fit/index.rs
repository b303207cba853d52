//! Nearest points.

use glam::Vec3;
use rstar::RTree;
use rstar::primitives::GeomWithData;

/// Finds finite positions by place, and answers with their indices.
pub struct Index(RTree<GeomWithData<[f32; 3], u32>>);

impl Index {
    pub fn new(positions: &[Vec3]) -> Self {
        let entries =
            positions.iter().zip(0..).map(|(own, index)| GeomWithData::new(own.to_array(), index));
        Self(RTree::bulk_load(entries.collect()))
    }

    pub fn nearest(&self, place: Vec3) -> u32 {
        self.0.nearest_neighbor(place.into()).map_or(0, |entry| entry.data)
    }

    /// Returns all points from the nearest on, each with its squared distance.
    pub fn by_distance(&self, place: Vec3) -> impl Iterator<Item = (u32, f32)> {
        self.0
            .nearest_neighbor_iter_with_distance_2(place.into())
            .map(|(entry, squared)| (entry.data, squared))
    }

    pub fn within(&self, place: Vec3, radius: f32) -> impl Iterator<Item = u32> {
        self.0.locate_within_distance(place.into(), radius * radius).map(|entry| entry.data)
    }
}
