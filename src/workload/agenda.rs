//! The queue of bakes: earliest deadline first, within a cap on memory.

use std::collections::BTreeMap;

/// Tasks that wait, and the memory of those that have been taken.
#[derive(Debug)]
pub struct Agenda<D, T> {
    /// By deadline, and then by arrival. Each with its bytes.
    waiting: BTreeMap<(D, u64), (u64, T)>,
    arrivals: u64,
    cap: u64,
    in_use: u64,
}

impl<D: Ord + Copy, T> Agenda<D, T> {
    /// Returns an empty one, whose running tasks may need `cap` bytes together.
    pub fn new(cap: u64) -> Self {
        Self { waiting: BTreeMap::new(), arrivals: 0, cap, in_use: 0 }
    }

    /// Adds a task that needs `bytes` while it runs.
    pub fn push(&mut self, deadline: D, bytes: u64, task: T) {
        self.arrivals += 1;
        self.waiting.insert((deadline, self.arrivals), (bytes, task));
    }

    /// Takes the most urgent task that fits, with the bytes to [`Self::release`] after it. One that
    /// is over the cap by itself runs alone.
    pub fn pop(&mut self) -> Option<(u64, T)> {
        let fits = |bytes: u64| self.in_use == 0 || self.in_use.saturating_add(bytes) <= self.cap;
        let (_, task) = self.waiting.extract_if(.., |_, task| fits(task.0)).next()?;
        self.in_use += task.0;
        Some(task)
    }

    /// Takes note that a task has ended.
    pub fn release(&mut self, bytes: u64) {
        self.in_use -= bytes;
    }

    /// Gives each waiting task a new deadline.
    #[cfg(any(feature = "plugin", test))]
    pub fn revise(&mut self, deadline: impl Fn(&T) -> D) {
        let waiting = std::mem::take(&mut self.waiting).into_iter();
        self.waiting = waiting.map(|(key, task)| ((deadline(&task.1), key.1), task)).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drain(agenda: &mut Agenda<i32, char>) -> String {
        std::iter::from_fn(|| agenda.pop()).map(|task| task.1).collect()
    }

    #[test]
    fn deadlines_go_before_arrival_and_may_change() {
        let mut agenda = Agenda::new(0);
        [(3, 'a'), (1, 'b'), (3, 'c'), (2, 'd')]
            .into_iter()
            .for_each(|own| agenda.push(own.0, 0, own.1));
        assert_eq!(agenda.pop(), Some((0, 'b')));
        agenda.revise(|&task| i32::from(task != 'c'));
        assert_eq!(drain(&mut agenda), "cad");
    }

    #[test]
    fn small_tasks_fill_the_room_that_a_large_one_leaves() {
        let mut agenda = Agenda::new(100);
        for (deadline, (bytes, task)) in (0..).zip([(70, 'a'), (500, 'b'), (60, 'c'), (30, 'd')]) {
            agenda.push(deadline, bytes, task);
        }
        assert_eq!(drain(&mut agenda), "ad");
        agenda.release(100);
        assert_eq!(drain(&mut agenda), "b");
        agenda.release(500);
        assert_eq!(drain(&mut agenda), "c");
    }
}
