//! From the network's state to paths of linked triangles.

use std::ops::Range;

use super::Mode;
use super::encode::Window;
use super::network::{End, Network, exit};

/// The links that a state of the network makes.
pub struct Links<'a, F> {
    pub network: &'a Network<'a>,
    pub mode: Mode,
    /// Gives each triangle's state.
    pub state: F,
}

impl<F: Fn(u32) -> u8> Links<'_, F> {
    /// Returns the edges by which a strip enters its further triangles, having entered one by
    /// `entry`. Those of a cycle end with `entry` itself.
    pub fn walk(&self, entry: u32) -> impl Iterator<Item = u32> {
        let onward = move |&last: &u32| if last == entry { None } else { self.next(last) };
        std::iter::successors(self.next(entry), onward)
    }

    fn next(&self, entry: u32) -> Option<u32> {
        let pivot = (self.state)(entry / 3);
        let leaving = exit(entry, pivot);
        let twin = self.network.twin(leaving)?;
        let ends = (End::of(pivot, leaving), End::of((self.state)(twin / 3), twin));
        (self.mode.saving(ends.0, ends.1) > 0).then_some(twin)
    }

    /// Returns one of the two edges that `triangle` can be entered by.
    pub fn entry(&self, triangle: u32) -> u32 {
        3 * triangle + u32::from((self.state)(triangle))
    }

    /// Returns the triangle that is entered by `entry`, as a strip has it.
    fn window(&self, entry: u32) -> Window {
        let pivot = (self.state)(entry / 3);
        let corners = self.network.triangles[entry as usize / 3];
        let vertices = [2, 0, 1].map(|step| corners[(usize::from(pivot) + step) % 3]);
        let window = Window { vertices, odd: false };
        if End::of(pivot, entry) == End::Start { window.reversed() } else { window }
    }
}

/// Paths, one after another.
#[derive(Clone, Default)]
pub struct Paths {
    windows: Vec<Window>,
    /// The triangle of each window.
    triangles: Vec<u32>,
    spans: Vec<Range<u32>>,
}

/// One way to draw a path.
#[derive(Clone, Copy, Debug)]
pub struct Course {
    pub path: u32,
    backwards: bool,
    pub head: Window,
    pub tail: Window,
}

impl Course {
    pub fn reversed(self) -> Self {
        let (head, tail) = (self.tail.reversed(), self.head.reversed());
        Self { head, tail, backwards: !self.backwards, ..self }
    }
}

impl Paths {
    /// Returns the paths of a whole network.
    pub fn of(links: &Links<impl Fn(u32) -> u8>) -> Self {
        let count = links.network.triangles.len();
        let (windows, triangles) = (Vec::with_capacity(count), Vec::with_capacity(count));
        let mut paths = Self { windows, triangles, spans: Vec::new() };
        let mut traced = vec![false; count];
        for first in 0..count {
            if !traced[first] {
                let triangles = paths.trace(links, first as u32);
                triangles.iter().for_each(|&triangle| traced[triangle as usize] = true);
            }
        }
        paths
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    pub fn clear(&mut self) {
        self.windows.clear();
        self.triangles.clear();
        self.spans.clear();
    }

    /// Adds the path through `triangle`, and returns its triangles.
    pub fn trace(&mut self, links: &Links<impl Fn(u32) -> u8>, triangle: u32) -> &[u32] {
        let (start, entry) = (self.windows.len(), links.entry(triangle));
        // Walk to one end, so that the path can be written from there.
        let (mut farthest, mut closed) = (entry, false);
        for next in links.walk(entry) {
            (farthest, closed) = (next, next == entry);
        }
        let entry = exit(farthest, (links.state)(farthest / 3));
        for entry in std::iter::once(entry).chain(links.walk(entry).filter(|&next| next != entry)) {
            self.windows.push(links.window(entry));
            self.triangles.push(entry / 3);
        }

        let path = &mut self.windows[start..];
        let count = path.len();
        if closed {
            // A cut removes the swap where it is made, and those next to it.
            let gap = |place: usize| path[place % count].gap(path[(place + 1) % count]);
            let swaps = |&cut: &usize| gap(cut + count - 2) + gap(cut + count - 1) + gap(cut);
            let cut = (0..count).max_by_key(swaps).unwrap_or(0);
            path.rotate_left(cut);
            self.triangles[start..].rotate_left(cut);
        }
        // The pivot of a triangle at an end is free, so it needs no swap.
        if count > 1 && path[0].gap(path[1]) > 0 {
            path[0] = path[0].other_entry();
        }
        if count > 1 && path[count - 2].gap(path[count - 1]) > 0 {
            path[count - 1] = path[count - 1].other_exit();
        }
        self.spans.push(start as u32..self.windows.len() as u32);
        &self.triangles[start..]
    }

    /// Returns the triangles of all paths.
    pub fn triangles(&self) -> &[u32] {
        &self.triangles
    }

    /// Returns the number of swaps in all paths.
    pub fn swaps(&self) -> usize {
        let paths = (0..self.len() as u32).map(|path| &self.windows[self.span(path)]);
        paths.flat_map(|path| path.array_windows()).map(|[from, to]| from.gap(*to)).sum()
    }

    /// Returns the ways to draw `path`: in both directions, and with any pivots that are free.
    pub fn courses(&self, path: u32) -> impl Iterator<Item = Course> + use<> {
        let windows = &self.windows[self.span(path)];
        let (head, tail) = (windows[0], windows[windows.len() - 1]);
        let alone = |window: Window| (window, window);
        let (ends, count) = match windows.len() {
            1 => ([head, head.other_exit(), head.other_entry()].map(alone), 3),
            2 => ([(head, tail), (head.other_entry(), tail.other_exit()), (head, tail)], 2),
            _ => ([(head, tail); 3], 1),
        };
        ends.into_iter().take(count).flat_map(move |(head, tail)| {
            let course = Course { path, backwards: false, head, tail };
            [course, course.reversed()]
        })
    }

    /// Returns the triangles of a course in order, each with its window.
    pub fn follow(&self, course: Course) -> impl Iterator<Item = (u32, Window)> {
        let span = self.span(course.path);
        (0..span.len()).map(move |step| {
            let place = if course.backwards { span.end - 1 - step } else { span.start + step };
            let window = match step {
                0 => course.head,
                _ if step + 1 == span.len() => course.tail,
                _ if course.backwards => self.windows[place].reversed(),
                _ => self.windows[place],
            };
            (self.triangles[place], window)
        })
    }

    /// Returns the triangle that a course ends in.
    pub fn last(&self, course: Course) -> u32 {
        let span = self.span(course.path);
        self.triangles[if course.backwards { span.start } else { span.end - 1 }]
    }

    fn span(&self, path: u32) -> Range<usize> {
        let Range { start, end } = self.spans[path as usize];
        start as usize..end as usize
    }
}
