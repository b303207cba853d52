//! The order of a batch. Each file is first surveyed, which ends it if it needs no search and
//! forecasts it otherwise. The rest are baked longest first, within a cap on memory.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use super::{Forecast, Progress, workers};
use crate::meter::Usage;
use crate::workload::Outlook;

/// Reading and drafting a file take about this many times its size.
const READING: u64 = 15;
/// Forecasts of memory are raised by this, which covers nine in ten.
const HEADROOM: f64 = 1.35;

/// What a turn is for.
#[derive(Clone, Copy)]
pub enum Turn<'a> {
    /// To do what needs no search, or else to forecast.
    Survey,
    /// To do it all.
    Bake(&'a dyn Progress),
}

/// Follows one file, for the `Progress` of all.
struct Follower<'a> {
    job: usize,
    batch: &'a (Mutex<Outlook>, Instant),
    progress: &'a dyn Progress,
    planned: AtomicU64,
    done: AtomicU64,
}

/// Returns what `work` makes of each of some files of these `sizes`. It may put off a survey with a forecast.
pub fn run<T: Send>(
    sizes: &[u64],
    cap: u64,
    are_searched: bool,
    progress: &dyn Progress,
    work: impl Fn(usize, Turn) -> Result<T, Forecast> + Sync,
) -> Vec<T> {
    let files: Vec<usize> = (0..sizes.len()).collect();
    let reading = |&file: &usize| (sizes[file], sizes[file].saturating_mul(READING));
    // A survey reads a file once more, which is worth it only beside a search, and if there is an order to find.
    let surveys = match are_searched && files.len() > 1 {
        true => workers::longest_first(&files, cap, reading, |&file| {
            work(file, Turn::Survey).map_err(Some)
        }),
        false => files.iter().map(|_| Err(None)).collect(),
    };
    let needs = |file: &usize| match surveys[*file] {
        Err(Some(Forecast { time, bytes })) => {
            (time.as_micros() as u64, (bytes as f64 * HEADROOM) as u64)
        }
        Err(None) => reading(file),
        Ok(_) => (0, 0),
    };
    let lengths = files.iter().map(|file| needs(file).0 as f64 / 1e6).collect();
    let is_forecast = surveys.iter().any(|own| matches!(own, Err(Some(_))));
    let pace = is_forecast.then(|| (rayon::current_num_threads() as f64).recip());
    let batch = (Mutex::new(Outlook::new(lengths, pace)), Instant::now());

    let waiting: Vec<usize> = files.into_iter().filter(|&file| surveys[file].is_err()).collect();
    let baked = workers::longest_first(&waiting, cap, needs, |&job| {
        let follower = Follower { job, batch: &batch, progress, planned: 0.into(), done: 0.into() };
        follower.note(|_| ());
        let result = work(job, Turn::Bake(&follower));
        follower.note(|outlook| outlook.finish(job));
        result.expect("only a survey is put off")
    });
    let mut baked = baked.into_iter();
    surveys.into_iter().filter_map(|survey| survey.ok().or_else(|| baked.next())).collect()
}

impl Follower<'_> {
    fn note(&self, change: impl FnOnce(&mut Outlook)) {
        let mut outlook = self.batch.0.lock().expect("sums cannot panic");
        change(&mut outlook);
        let remaining = outlook.remaining(self.batch.1.elapsed());
        drop(outlook);
        remaining.into_iter().for_each(|time| self.progress.remaining(time));
    }
}

impl Progress for Follower<'_> {
    fn planned(&self, work: u64) {
        self.planned.fetch_add(work, Ordering::Relaxed);
        self.progress.planned(work);
    }

    fn advanced(&self, work: u64) {
        let done = self.done.fetch_add(work, Ordering::Relaxed) + work;
        let share = done as f64 / self.planned.load(Ordering::Relaxed).max(1) as f64;
        self.note(|outlook| outlook.advance(self.job, share));
        self.progress.advanced(work);
    }

    fn measured(&self, usage: Usage) {
        self.progress.measured(usage);
    }

    fn is_cancelled(&self) -> bool {
        self.progress.is_cancelled()
    }
}
