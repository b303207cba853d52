//! Tasks that run one at a time, earliest deadline first, on threads that are not Bevy's.

use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Instant;

use crate::workload::Agenda;

struct Task {
    /// Asked whenever the next task is picked, since a model may have come into view.
    deadline: Box<dyn Fn() -> Instant + Send>,
    work: Box<dyn FnOnce() + Send>,
}

/// Its threads end after it is dropped.
pub(super) struct Lane(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    agenda: Agenda<Instant, Task>,
    /// Those that wait, and the one that runs.
    tasks: usize,
    is_closed: bool,
}

impl Lane {
    /// Starts a lane whose tasks each have all cores but `spared`, and at least one.
    pub fn new(name: &'static str, spared: usize) -> Self {
        let state = State { agenda: Agenda::new(u64::MAX), tasks: 0, is_closed: false };
        let shared = Arc::new(Shared { state: state.into(), changed: Condvar::new() });
        let lane = Self(shared.clone());
        std::thread::spawn(move || {
            let pool = std::cell::LazyCell::new(|| {
                let cores = std::thread::available_parallelism().map_or(1, usize::from);
                rayon::ThreadPoolBuilder::new()
                    .num_threads(cores.saturating_sub(spared).max(1))
                    .thread_name(move |index| format!("{name} {index}"))
                    .build()
                    .expect("the system has threads to give")
            });
            while let Some(task) = shared.next() {
                pool.install(task.work);
                shared.change(|state| state.tasks -= 1);
            }
        });
        lane
    }

    pub fn push(
        &self,
        deadline: impl Fn() -> Instant + Send + 'static,
        work: impl FnOnce() + Send + 'static,
    ) {
        self.0.change(|state| {
            state.tasks += 1;
            state.agenda.push(
                deadline(),
                0,
                Task { deadline: Box::new(deadline), work: Box::new(work) },
            );
        });
    }

    /// Returns once it has nothing to do.
    pub fn wait(&self) {
        drop(self.0.wait_until(|state| state.tasks == 0));
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        self.0.change(|state| state.is_closed = true);
    }
}

impl Shared {
    fn next(&self) -> Option<Task> {
        let mut state = self.wait_until(|state| state.tasks > 0 || state.is_closed);
        state.agenda.revise(|task| (task.deadline)());
        state.agenda.pop().map(|task| task.1)
    }

    fn wait_until(&self, is_met: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let state = self.state.lock().expect("no task runs under the lock");
        self.changed.wait_while(state, |state| !is_met(state)).expect("no task runs under the lock")
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.wait_until(|_| true));
        self.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering};
    use std::sync::mpsc;
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_deadline_that_counts_is_the_one_at_the_time_of_picking() {
        let (lane, (open, gate), (report, done)) =
            (Lane::new("test", 1), mpsc::channel(), mpsc::channel());
        let (started, now) = (report.clone(), Instant::now());
        lane.push(
            move || now,
            move || started.send(9).ok().and_then(|()| gate.recv().ok()).unwrap(),
        );
        assert_eq!(done.recv(), Ok(9));
        let seconds = Arc::new([30, 10, 40, 20].map(AtomicU64::new));
        for task in 0..4 {
            let (report, seconds) = (report.clone(), seconds.clone());
            let deadline = move || now + Duration::from_secs(seconds[task].load(Ordering::Relaxed));
            lane.push(deadline, move || report.send(task).unwrap());
        }
        seconds[2].store(0, Ordering::Relaxed);
        open.send(()).unwrap();
        lane.wait();
        assert!(done.try_iter().eq([2, 1, 3, 0]));
    }
}
