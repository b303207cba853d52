//! Axis-aligned bounding boxes.

use glam::{BVec3, DAffine3, DVec3};

use super::Mesh;

/// An axis-aligned box. An empty one has `min` above `max`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Aabb {
    pub min: DVec3,
    pub max: DVec3,
}

impl Aabb {
    pub const EMPTY: Self = Self { min: DVec3::MAX, max: DVec3::MIN };

    pub fn from_points(points: impl IntoIterator<Item = DVec3>) -> Self {
        let extend = |aabb: Self, point| aabb.union(Self { min: point, max: point });
        points.into_iter().fold(Self::EMPTY, extend)
    }

    /// Returns the box around the stored positions of `mesh`.
    pub fn from_mesh(mesh: &Mesh) -> Self {
        let positions = mesh.geometries().flat_map(|geometry| geometry.positions());
        Self::from_points(positions.map(|position| position.as_dvec3()))
    }

    pub fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    pub fn is_empty(self) -> bool {
        self.min.cmpgt(self.max).any()
    }

    pub fn size(self) -> DVec3 {
        self.max - self.min
    }

    pub fn center(self) -> DVec3 {
        self.min.midpoint(self.max)
    }

    /// Returns its corners, of which an empty box has none.
    pub fn corners(self) -> impl Iterator<Item = DVec3> {
        let select = move |bits: u8| {
            DVec3::select(BVec3::from([1, 2, 4].map(|bit| bits & bit != 0)), self.max, self.min)
        };
        (0..if self.is_empty() { 0 } else { 8 }).map(select)
    }

    pub fn transform_by(self, transform: DAffine3) -> Self {
        Self::from_points(self.corners().map(|corner| transform.transform_point3(corner)))
    }
}
