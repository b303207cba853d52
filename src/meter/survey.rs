//! Which triangles can be seen from outside at all.

use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;

use super::camera::Camera;
use super::canvas::Purpose;
use super::posed::{Posed, stored_triangles};
use super::{Meter, plan};

/// A survey is made only if the meter's own pictures miss at least this share of the triangles.
const WORTHWHILE: f32 = 0.04;
/// Its views, besides those along the axes.
const VIEWS: usize = 144;

impl Meter<'_> {
    /// Returns for each triangle of the source whether some sample hits it, in any of a great many views.
    ///
    /// Glass, blended and masked surfaces hide nothing. Nor does anything in a scene that can move:
    /// a clip from another file may bare what every pose here covers.
    pub(crate) fn survey(&self) -> Option<Vec<bool>> {
        let source = self.source;
        let unseen = self.exposure.iter().filter(|exposure| exposure.pixels == 0.0).count();
        if source.poses.len() > 1 || (unseen as f32) < WORTHWHILE * self.exposure.len() as f32 {
            return None;
        }
        let seen: Vec<AtomicBool> =
            self.exposure.iter().map(|exposure| AtomicBool::new(exposure.pixels > 0.0)).collect();
        let posed = Posed::new(source, 0, self.series[0].sphere, &self.filtering);
        let triangles = stored_triangles(source);
        plan::all_around(VIEWS, 1 << 32).into_par_iter().for_each(|view| {
            let camera = Camera::new(view, self.pixels.clamp(160, 384), posed.positions.iter());
            self.canvases[0].with(|canvas| {
                canvas.draw(&posed, &camera, None, Purpose::Sight);
                let shown = triangles.iter().zip(&canvas.coverage).filter(|(_, parts)| **parts > 0);
                shown.for_each(|(&triangle, _)| {
                    seen[triangle as usize].store(true, Ordering::Relaxed)
                });
            });
        });
        Some(seen.into_iter().map(AtomicBool::into_inner).collect())
    }
}
