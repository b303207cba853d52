//! Runs long jobs side by side.

use std::cmp::Reverse;
use std::sync::Mutex;

use crate::workload::Agenda;

/// Returns `work`'s result for each job, in the order of `jobs`. The largest start first, so that
/// none is left running alone at the end.
pub fn largest_first<J: Sync, T: Send>(
    jobs: &[J],
    size: impl Fn(&J) -> usize,
    work: impl Fn(&J) -> T + Sync,
) -> Vec<T> {
    longest_first(jobs, u64::MAX, |job| (size(job), 0), work)
}

/// The same by the length and the bytes that each job `needs`, with at most `cap` bytes at a time.
///
/// There is at most one job for each thread: with a task for each, a thread that waits inside one
/// would start the next, and hold the pictures of them all at once. No thread waits for memory,
/// since it can help with the jobs that have it.
pub fn longest_first<J: Sync, L: Ord + Copy + Send, T: Send>(
    jobs: &[J],
    cap: u64,
    needs: impl Fn(&J) -> (L, u64),
    work: impl Fn(&J) -> T + Sync,
) -> Vec<T> {
    let mut agenda = Agenda::new(cap);
    for (job, (length, bytes)) in jobs.iter().map(needs).enumerate() {
        // All should end together, so the longer a job is, the sooner it must start.
        agenda.push(Reverse(length), bytes, job);
    }
    let mut board = Board { agenda, idle: rayon::current_num_threads(), results: Vec::new() };
    let first = board.assign();
    let crew = Crew { board: board.into(), work: |job: usize| work(&jobs[job]) };
    rayon::scope(|scope| crew.run(scope, first));
    let mut results = crew.board.into_inner().expect("no job runs under the lock").results;
    results.sort_by_key(|result| result.0);
    results.into_iter().map(|result| result.1).collect()
}

struct Crew<L, T, W> {
    board: Mutex<Board<L, T>>,
    work: W,
}

struct Board<L, T> {
    agenda: Agenda<Reverse<L>, usize>,
    /// The threads without a job.
    idle: usize,
    results: Vec<(usize, T)>,
}

impl<L: Ord + Copy, T> Board<L, T> {
    /// Takes all the jobs that can start, each with its bytes.
    fn assign(&mut self) -> Vec<(u64, usize)> {
        let jobs: Vec<_> = std::iter::from_fn(|| self.agenda.pop()).take(self.idle).collect();
        self.idle -= jobs.len();
        jobs
    }
}

impl<L: Ord + Copy + Send, T: Send, W: Fn(usize) -> T + Sync> Crew<L, T, W> {
    /// Does the first of `jobs` and hands on the others, and so on with those that then can start.
    fn run<'a>(&'a self, scope: &rayon::Scope<'a>, mut jobs: Vec<(u64, usize)>) {
        while let Some((&(bytes, job), others)) = jobs.split_first() {
            others.iter().for_each(|&other| scope.spawn(move |scope| self.run(scope, vec![other])));
            let result = (self.work)(job);
            let mut board = self.board.lock().expect("no job runs under the lock");
            board.results.push((job, result));
            board.agenda.release(bytes);
            board.idle += 1;
            jobs = board.assign();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

    use super::*;

    #[test]
    fn a_job_over_the_cap_runs_alone_and_then_the_others_run_together() {
        let (in_use, started, together) =
            (AtomicU64::new(0), Mutex::new(Vec::new()), Barrier::new(3));
        let work = |&bytes: &u64| {
            started.lock().unwrap().push(bytes);
            let with_it = in_use.fetch_add(bytes, SeqCst) + bytes;
            if bytes < 50 {
                together.wait();
            }
            in_use.fetch_sub(bytes, SeqCst);
            with_it
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
        let peaks =
            pool.install(|| longest_first(&[30, 90, 31, 500, 32], 100, |&own| (own, own), work));
        assert_eq!((peaks[3], peaks[1], peaks[0].max(peaks[2]).max(peaks[4])), (500, 90, 93));
        assert_eq!(started.into_inner().unwrap()[..2], [500, 90]);
    }
}
