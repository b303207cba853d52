//! The place on the source that a moved point takes its attributes from.

use std::ops::{Add, Mul};

use glam::{Vec3, Vec3A};

use super::surface::Surface;
use crate::mesh::MAX_REGULAR_VALENCE;

/// A place on a face of the source.
#[derive(Clone, Copy)]
pub struct Anchor {
    pub face: u32,
    /// The share of each corner.
    pub shares: Vec3,
}

impl Surface<'_> {
    /// Walks from the source point `start` over the faces that are `allowed`, for as long as that
    /// comes closer to `target`. Staying connected keeps it from jumping to a nearby limb.
    pub fn anchor(
        &self,
        start: u32,
        target: Vec3A,
        allowed: impl Fn(u32) -> bool,
    ) -> Option<Anchor> {
        let mut best: Option<(f32, Anchor)> = None;
        let mut point = start;
        loop {
            let before = best.map(|(_, anchor)| anchor.face);
            let around = self.incidence.corners(point).iter().map(|corner| corner / 3);
            for face in around.filter(|&face| Some(face) != before && allowed(face)) {
                let (distance, shares) = closest(self.corners(face), target);
                if best.is_none_or(|(least, _)| distance < least) {
                    best = Some((distance, Anchor { face, shares }));
                }
            }
            // Every face that touches the nearest place has the corner with most share in it.
            let (_, anchor) = best?;
            let points = self.face_points[anchor.face as usize];
            let next = points[self.pick_corner(points, anchor.shares)];
            if std::mem::replace(&mut point, next) == next {
                return Some(anchor);
            }
        }
    }

    /// Returns which of three source `points` to walk on from: the one with the largest of the
    /// `barycentrics`, except that a walk goes along the rim of a large fan and not through its hub.
    pub fn pick_corner(&self, points: [u32; 3], barycentrics: Vec3) -> usize {
        let is_hub =
            |corner: usize| self.incidence.corners(points[corner]).len() > MAX_REGULAR_VALENCE;
        match barycentrics.max_position() {
            largest if !is_hub(largest) => largest,
            _ => (barycentrics
                - 2.0 * Vec3::from([0, 1, 2].map(|corner| f32::from(is_hub(corner)))))
            .max_position(),
        }
    }
}

/// Interpolates the values at the corners of a triangle.
pub fn blend<T: Add<Output = T> + Mul<f32, Output = T>>([a, b, c]: [T; 3], shares: Vec3) -> T {
    a * shares.x + b * shares.y + c * shares.z
}

/// Returns the squared distance from `target` to a triangle, and the corners' shares in the nearest place.
pub fn closest(corners: [Vec3A; 3], target: Vec3A) -> (f32, Vec3) {
    let [a, b, c] = corners.map(|corner| corner - target);
    let normal = (b - a).cross(c - a);
    let areas = Vec3::new(b.cross(c).dot(normal), c.cross(a).dot(normal), a.cross(b).dot(normal));
    if areas.min_element() > 0.0 {
        let shares = areas / areas.element_sum();
        return (blend([a, b, c], shares).length_squared(), shares);
    }
    let on_edge = |from: Vec3A, to: Vec3A, axes: [Vec3; 2]| {
        let share = (from.dot(from - to) / from.distance_squared(to).max(1e-30)).clamp(0.0, 1.0);
        (from.lerp(to, share).length_squared(), axes[0].lerp(axes[1], share))
    };
    let nearer = |a: (f32, Vec3), b: (f32, Vec3)| if b.0 < a.0 { b } else { a };
    nearer(
        nearer(on_edge(a, b, [Vec3::X, Vec3::Y]), on_edge(b, c, [Vec3::Y, Vec3::Z])),
        on_edge(c, a, [Vec3::Z, Vec3::X]),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_place_is_inside_on_an_edge_or_at_a_corner() {
        let nearest = |x, y, z| closest([Vec3A::ZERO, Vec3A::X, Vec3A::Y], Vec3A::new(x, y, z));
        assert_eq!(nearest(0.25, 0.5, 2.0), (4.0, Vec3::new(0.25, 0.25, 0.5)));
        assert_eq!(nearest(0.5, -1.0, 0.0), (1.0, Vec3::new(0.5, 0.5, 0.0)));
        assert_eq!(nearest(3.0, 0.0, 0.0), (4.0, Vec3::Y));
    }
}
