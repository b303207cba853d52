//! Draws another scene as the source was drawn, and adds up how the pictures differ.

use std::cell::LazyCell;
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;

use super::advice::{self, Advice};
use super::canvas::{Canvas, Frame, Purpose, View};
use super::difference::{Difference, Fault, Page};
use super::ledger::{Account, Ledger};
use super::posed::{Posed, stored_triangles};
use super::region::Region;
use super::{Meter, Series, Shot};
use crate::mesh::{ImageError, Scene};

/// A ledger holds this many poses at most, since each takes memory for every triangle and block.
const MAX_LEDGER_POSES: usize = 128;

/// What to look for besides the errors.
#[derive(Clone, Copy, Debug)]
pub struct Query {
    /// Blocks with a patch error above this are faults.
    pub alarm: f32,
    /// Blocks above this lower error are named too, if it is finite, and each pixel is then a fault of its own.
    pub murmur: f32,
    /// Whether to work out how each vertex should change.
    pub advice: bool,
    /// A fault also names the triangles this many pixels around it.
    pub reach: u32,
    /// Which pictures to look at.
    pub pictures: Pictures,
}

impl Query {
    /// Nothing but the errors.
    pub const ERRORS: Self = Self {
        alarm: f32::INFINITY,
        murmur: f32::INFINITY,
        advice: false,
        reach: 0,
        pictures: Pictures::ALL,
    };
}

/// Every `step`th picture, from the `first` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pictures {
    pub first: usize,
    pub step: usize,
}

impl Pictures {
    /// Every picture.
    pub const ALL: Self = Self { first: 0, step: 1 };
}

/// What the meter found.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// The worst of each error. NMSE is taken apart for the rest pose, for all moving poses
    /// together, and for each morph target and material variant.
    pub errors: ImageError,
    /// Where the patch error passed the alarm level.
    pub faults: Vec<Fault>,
    /// One for each vertex, if it was asked for.
    pub advice: Vec<Advice>,
}

impl Meter<'_> {
    /// Returns both errors of `other`, which must have the source's stances.
    pub fn errors(&self, other: &Scene) -> ImageError {
        self.read(other, Query::ERRORS, None).errors
    }

    /// Returns both errors of `other`, and whatever else `query` asks for.
    ///
    /// With a `ledger`, it draws only where `other` differs from the scenes read before, which must
    /// have had its materials, and been read with the same alarm.
    pub(crate) fn read(&self, other: &Scene, query: Query, ledger: Option<&mut Ledger>) -> Reading {
        let pictures = self.draw_each(other, query, ledger, |source, canvas, view, page| {
            let advice = query.advice.then(|| advice::of_picture(source, canvas, view));
            (page.judge(source, canvas, query), advice)
        });
        let mut reading = Reading::default();
        let mut sums = vec![(0, 0); self.series.len()];
        let numbers = [self.source, other].map(|scene| LazyCell::new(|| stored_triangles(scene)));
        let count = pictures.iter().map(Vec::len).sum();
        for (pose, (series, pictures)) in self.series.iter().zip(pictures).enumerate() {
            let (differences, advice): (Vec<Difference>, Vec<_>) = pictures.into_iter().unzip();
            for difference in differences {
                sums[series.group].0 += difference.squared;
                sums[series.group].1 += difference.source_squared;
                reading.errors.patch = reading.errors.patch.max(difference.patch);
                reading.faults.extend(difference.faults.into_iter().map(|fault| Fault {
                    source: fault.source.map(|posed| numbers[0][posed as usize]),
                    other: fault.other.map(|posed| numbers[1][posed as usize]),
                    ..fault
                }));
            }
            if advice.iter().any(Option::is_some) {
                let advice = advice.into_iter().flatten();
                advice::gather(&mut reading.advice, advice, count, other, pose, series.sphere);
            }
        }
        let nmse = |&(error, energy): &(u64, u64)| error as f32 / energy.max(1) as f32;
        reading.errors.nmse = sums.iter().map(nmse).fold(0.0, f32::max);
        reading
    }

    /// Draws the pictures of `other` that `query` asks for, as far as their pages are stale. Returns
    /// for each pose what `judge` makes of the source's frame, the other's, its geometry, and the page.
    pub(super) fn draw_each<T: Send>(
        &self,
        other: &Scene,
        query: Query,
        ledger: Option<&mut Ledger>,
        judge: impl Fn(&Frame, &Frame, View, &mut Page) -> T + Sync,
    ) -> Vec<Vec<T>> {
        let (has_ledger, mut scrap) = (ledger.is_some(), Ledger::default());
        let accounts = &mut ledger.unwrap_or(&mut scrap).0;
        accounts.resize_with(self.series.len(), Account::default);
        let is_wanted = |shot: &Shot| shot.number % query.pictures.step == query.pictures.first;
        let series = |(pose, (series, account)): (usize, (&Series, &mut Account))| {
            // The other poses are drawn in full each time, which gives the same readings.
            let (is_kept, mut temporary) =
                (has_ledger && pose < MAX_LEDGER_POSES, Account::default());
            let account = if is_kept { account } else { &mut temporary };
            let wanted = || series.shots.iter().filter(|shot| is_wanted(shot));
            if wanted().next().is_none() {
                return Vec::new();
            }
            let pose = |scene| Posed::new(scene, pose, series.sphere, &self.filtering);
            let (posed, source) = rayon::join(
                || pose(other),
                || wanted().any(|shot| shot.frame.is_none()).then(|| pose(self.source)),
            );
            account.pages.resize_with(series.shots.len(), || None);
            if is_kept {
                account.update(&posed, series.shots.iter().map(|shot| &shot.camera));
            }
            let picture = |(shot, page): (&Shot, &mut Option<Page>)| {
                let camera = &shot.camera;
                let known = page.take().filter(|_| !query.advice);
                let apron = query.reach.max(1) as usize;
                let region = known.as_ref().map(|page| Region::new(camera, &page.stale, apron));
                let page =
                    page.insert(known.unwrap_or_else(|| Page::new(camera.width, camera.height)));
                let draw = |canvas: &mut Canvas, posed: &Posed, counter: &AtomicU64| {
                    let samples = region.as_ref().map_or(camera.samples(), Region::samples);
                    canvas.draw(posed, camera, region.as_ref(), Purpose::Picture);
                    counter.fetch_add(samples, Ordering::Relaxed);
                };
                self.canvases[1].with(|canvas| {
                    draw(canvas, &posed, &self.samples[1]);
                    let view = canvas.view(&posed, camera);
                    match (&shot.frame, &source) {
                        (Some(frame), _) => judge(frame, &canvas.frame, view, page),
                        (None, source) => self.canvases[0].with(|second| {
                            draw(second, source.as_ref().expect("it was posed"), &self.samples[0]);
                            judge(&second.frame, &canvas.frame, view, page)
                        }),
                    }
                })
            };
            let shots = series.shots.par_iter().zip(&mut account.pages);
            shots.filter(|(shot, _)| is_wanted(shot)).map(picture).collect()
        };
        self.series.par_iter().zip(accounts).enumerate().map(series).collect()
    }
}
