//! Which triangles can show as a sliver against nothing.
//!
//! Seen from behind, an open sheet with one side is culled but for the slopes that face the eye.
//! Where such a slope ends there is no outline for a stray one to hide beside, so a fraction of a
//! pixel makes a mark. Each place does so from few directions, and no set of views finds them all.

use std::sync::atomic::{AtomicU32, Ordering};

use glam::Vec3A;
use rayon::prelude::*;

use super::camera::Camera;
use super::canvas::{Frame, Purpose};
use super::posed::{Posed, stored_triangles};
use super::{Meter, plan};

/// The views, besides those along the axes, and their size.
const VIEWS: usize = 26;
const PIXELS: u32 = 192;
/// The largest sine of the angle at which a view grazes a triangle.
const GRAZING: f32 = 0.35;
/// A triangle is bare if it is so in this share of the views that graze its back, and in more than one.
/// A few show through any hole in a solid.
const OFTEN: f32 = 0.4;

impl Meter<'_> {
    /// Returns for each triangle of the source whether views that graze its back often show nothing there.
    pub(crate) fn bare(&self) -> Vec<bool> {
        // How many views graze each triangle, and how many of them show nothing.
        let counts: Vec<[AtomicU32; 2]> =
            self.exposure.iter().map(|_| Default::default()).collect();
        let posed = Posed::new(self.source, 0, self.series[0].sphere, &self.filtering);
        let triangles = stored_triangles(self.source);
        plan::all_around(VIEWS, 1 << 33).into_par_iter().for_each(|view| {
            let camera = Camera::new(view, PIXELS, posed.positions.iter());
            self.canvases[0].with(|canvas| {
                canvas.draw(&posed, &camera, None, Purpose::Picture);
                let view = canvas.view(&posed, &camera);
                for ((triangle, &stored), index) in posed.triangles.iter().zip(&triangles).zip(0..)
                {
                    let surface = &posed.surfaces[triangle.surface as usize];
                    let [a, b, c] = view.corners(index);
                    let normal = (c - a).cross(b - a);
                    if !(surface.double_sided || surface.see_through)
                        && (-GRAZING * normal.length()..0.0).contains(&normal.z)
                    {
                        let [grazed, empty] = &counts[stored as usize];
                        grazed.fetch_add(1, Ordering::Relaxed);
                        let is_empty = is_empty_around(&canvas.frame, (a + b + c) / 3.0);
                        empty.fetch_add(is_empty.into(), Ordering::Relaxed);
                    }
                }
            });
        });
        let counts = counts.into_iter().map(|own| own.map(AtomicU32::into_inner));
        counts.map(|[grazed, empty]| empty > 1 && empty as f32 > OFTEN * grazed as f32).collect()
    }
}

/// A place on the outline of a solid may be in an empty pixel too, but is beside a full one.
fn is_empty_around(frame: &Frame, place: Vec3A) -> bool {
    let at = (place.y as usize).wrapping_mul(frame.width).wrapping_add(place.x as usize);
    let steps = [0, 1, -1, frame.width as isize, -(frame.width as isize)];
    steps.into_iter().all(|step| frame.pixels.get(at.wrapping_add_signed(step)) == Some(&0))
}
