//! Keeps the surface close to the source wherever it can be an outline, from whatever direction.
//!
//! Each place is on the outline from few directions, and no set of views finds them all. So faces
//! are measured against the source itself.

use glam::{Vec3, Vec3A, Vec4};
use rayon::iter::Either;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Decimator;
use super::anchor::{Anchor, blend};
use super::hierarchy::{Face, Point, normal};
use super::surface::Group;

/// How many pixels a bare face may stray. A sliver this thick has about half the patch limit.
const BARE: f32 = 0.25;
/// The patch error ignores one pixel, and stays well within its limit if a black outline strays this many more.
const BLACK: f32 = 0.5;
/// Up to a size of 128 px the meter looks from more directions, and finds most of that itself.
const BLACK_WHEN_SMALL: f32 = 0.8;
/// A place that shows less than this lies in a hollow, and is on no outline.
const OPEN: f32 = 0.5;
/// Below this size a stray stretch is too short to fill a patch.
const SMALLEST: f32 = 64.0;
/// The shares of a face's corners in the places where it is measured.
const PLACES: [Vec3; 7] = [
    Vec3::X,
    Vec3::Y,
    Vec3::Z,
    Vec3::new(0.5, 0.5, 0.0),
    Vec3::new(0.0, 0.5, 0.5),
    Vec3::new(0.5, 0.0, 0.5),
    Vec3::splat(1.0 / 3.0),
];

/// The faces that were found close enough: their points, and where those were.
pub type Sound = FxHashMap<[u32; 3], [Vec3A; 3]>;

impl Decimator<'_> {
    /// Takes collapses back until no face strays, or more than `most` triangles are drawn.
    pub(crate) fn mend_outlines(&mut self, most: usize) {
        while 2.0 * self.scale >= SMALLEST {
            let lifts = self.lifts();
            let judge = |(index, face): (usize, &Face)| {
                let points = face.points.map(|point| &self.mesh.points[point as usize]);
                if !face.alive || points.iter().all(|own| own.drift == 0.0 && !own.is_bare) {
                    return None;
                }
                let lift = |corner: usize| lifts.get(&face.points[corner]).unwrap_or(&Vec3A::ZERO);
                let corners = [0, 1, 2].map(|corner| points[corner].position + lift(corner));
                if self.sound.get(&face.points) == Some(&corners) {
                    None
                } else if self.strays(points, corners) {
                    Some(Either::Left(self.surface.face_points[index]))
                } else {
                    Some(Either::Right((face.points, corners)))
                }
            };
            let faces = self.mesh.faces.par_iter().enumerate().with_min_len(256);
            let (suspects, sound): (Vec<_>, Vec<_>) = faces.filter_map(judge).collect();
            self.sound.extend(sound);
            let suspects: Vec<&[u32]> = suspects.iter().map(|points| &points[..]).collect();
            if !self.mesh.split_at(&self.surface, &suspects, most) {
                return;
            }
        }
    }

    /// Returns whether a face of `points`, drawn at `corners`, is too far off the source in some pose.
    fn strays(&self, points: [&Point; 3], corners: [Vec3A; 3]) -> bool {
        let Self { surface, mesh, .. } = self;
        let anchor = |corner: usize, place: Vec3A| {
            let start = points[corner].origin;
            surface.anchor(start, place, |_| true).expect("a living point has a face in the source")
        };
        let motion = |slot: usize, Anchor { face, shares }: Anchor| {
            let own = |wedge: u32| surface.values[wedge as usize * surface.groups.len() + slot];
            blend(surface.faces[face as usize].map(own), shares)
        };
        // A vertex moves as the place that it is anchored to does.
        let motions: Option<(usize, [Vec4; 3])> = (surface.slot(Group::Motion))
            .map(|slot| (slot, [0, 1, 2].map(|own| motion(slot, anchor(own, corners[own])))));
        PLACES.into_iter().any(|shares| {
            let place = blend(corners, shares);
            let anchor =
                anchor(surface.pick_corner(points.map(|point| point.origin), shares), place);
            let beside = surface.face_points[anchor.face as usize];
            let free =
                Vec3::from(beside.map(|point| freedom(&mesh.points[point as usize], self.scale)));
            let under = surface.corners(anchor.face);
            let lag = motions
                .map_or(0.0, |(slot, own)| motion(slot, anchor).distance(blend(own, shares)));
            let distance = normal(under).normalize_or_zero().dot(place - under[0]).abs() + lag;
            distance * self.scale > free.min_element() + surface.leeway - 1.0
        })
    }
}

/// Returns how many pixels the surface may stray from a source `point` at the default tolerance.
fn freedom(point: &Point, scale: f32) -> f32 {
    let black = if 2.0 * scale <= 128.0 { BLACK_WHEN_SMALL } else { BLACK };
    let visibility = point.importance.visibility();
    if point.is_bare {
        BARE
    } else if visibility > OPEN {
        1.0 + black / (1.0 + point.importance.brightness() / visibility).sqrt()
    } else {
        f32::INFINITY
    }
}
