//! How long the last frame took, and how much of that no level could have saved.

use std::time::Duration;

use bevy::ecs::system::SystemParam;
use bevy::platform::time::Instant;
use bevy::prelude::*;
use bevy::window::{Monitor, OnMonitor, PresentMode};

use crate::workload::Frame;

/// The time from [`First`] to [`Last`].
#[derive(Resource, Default)]
pub(super) struct OwnWork {
    start: Option<Instant>,
    took: Duration,
}

pub(super) fn start_work(mut work: ResMut<OwnWork>) {
    work.start = Some(Instant::now());
}

pub(super) fn end_work(mut work: ResMut<OwnWork>) {
    work.took = work.start.take().map_or(Duration::ZERO, |start| start.elapsed());
}

#[derive(SystemParam)]
pub(super) struct Clock<'w, 's> {
    time: Res<'w, Time<Real>>,
    work: Res<'w, OwnWork>,
    windows: Query<'w, 's, (&'static Window, Option<&'static OnMonitor>)>,
    monitors: Query<'w, 's, (Entity, &'static Monitor)>,
}

impl Clock<'_, '_> {
    pub fn last_frame(&self) -> Frame {
        let periods =
            self.windows.iter().filter_map(|(window, on)| self.refresh_period(window, on));
        Frame {
            took: self.time.delta_secs_f64() * 1e3,
            floor: periods.fold(self.work.took.as_secs_f64() * 1e3, f64::max),
        }
    }

    /// Returns the milliseconds between refreshes, if `window` waits for them.
    fn refresh_period(&self, window: &Window, on: Option<&OnMonitor>) -> Option<f64> {
        use PresentMode::*;
        let monitors = self.monitors.iter().filter(|own| on.is_none_or(|on| on.0 == own.0));
        let millihertz = monitors.filter_map(|own| own.1.refresh_rate_millihertz).max()?;
        let waits = matches!(window.present_mode, AutoVsync | Fifo | FifoRelaxed);
        (waits && millihertz > 0).then(|| 1e6 / f64::from(millihertz))
    }
}
