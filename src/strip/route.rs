//! The order and direction of one batch's few paths, by branch and bound.

use super::encode::Window;
use super::path::{Course, Paths};

/// The paths that are tried as the next one.
const CHOICES: usize = 4;
/// The search backs up no more once it has undone this many steps, each counted by the paths left.
const PATIENCE: usize = 64;
/// The shortest join, unless two paths meet edge to edge.
const SHORTEST_JOIN: usize = 2;

/// Returns the indices beyond one that it takes to draw `head` next, and the `tail` before it,
/// which for one index can be made to leave by its other edge.
pub fn bridge(tail: Option<Window>, head: Window) -> (usize, Option<Window>) {
    let Some(tail) = tail else { return (usize::from(head.odd), None) };
    let (straight, turned) = (tail.gap(head), 1 + tail.other_exit().gap(head));
    if straight <= turned { (straight, Some(tail)) } else { (turned, Some(tail.other_exit())) }
}

/// Returns the cheapest way that it finds to draw all `paths` after `tail`, with its price, if that
/// is under `bound`. `ending` prices the last course.
pub fn route(
    paths: &Paths,
    tail: Option<Window>,
    ending: impl Fn(Course) -> usize,
    bound: usize,
) -> Option<(usize, Vec<Course>)> {
    let (route, options) = (Vec::with_capacity(paths.len()), Vec::with_capacity(32));
    let mut search = Search { paths, ending, route, options, best: None, bound, undone: 0 };
    search.extend(tail, (1 << paths.len()) - 1, 0);
    search.best.map(|best| (search.bound, best))
}

struct Search<'a, F> {
    paths: &'a Paths,
    ending: F,
    route: Vec<Course>,
    /// What could come next at each step of the route, with the price of getting there.
    options: Vec<(usize, Course)>,
    best: Option<Vec<Course>>,
    bound: usize,
    undone: usize,
}

impl<F: Fn(Course) -> usize> Search<'_, F> {
    /// Goes on from a route that has cost `spent`. `left` has a bit for each path that it lacks.
    fn extend(&mut self, tail: Option<Window>, left: u128, spent: usize) {
        let Some(later) = (left.count_ones() as usize).checked_sub(1) else {
            let price = spent + self.route.last().map_or(0, |&last| (self.ending)(last));
            if price < self.bound {
                (self.bound, self.best) = (price, Some(self.route.clone()));
            }
            return;
        };
        let first = self.options.len();
        let paths =
            (left.trailing_zeros()..self.paths.len() as u32).filter(|own| left >> own & 1 == 1);
        for course in paths.take(CHOICES).flat_map(|path| self.paths.courses(path)) {
            self.options.push((spent + bridge(tail, course.head).0, course));
        }
        self.options[first..].sort_by_key(|&(price, _)| price);
        for option in first..self.options.len() {
            let (price, course) = self.options[option];
            if price + SHORTEST_JOIN * later >= self.bound || self.undone > PATIENCE {
                break;
            }
            self.route.push(course);
            self.extend(Some(course.tail), left & !(1 << course.path), price);
            self.route.pop();
            self.undone += later + 1;
        }
        self.options.truncate(first);
    }
}
