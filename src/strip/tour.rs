//! The order and direction of a whole mesh's paths that makes their joins shortest.

use std::ops::Range;

use super::energy::STRIP;
use super::path::{Course, Paths};
use crate::mesh::Incidence;

/// No more paths than this are tried at one vertex, which keeps the hub of a large fan linear.
const CANDIDATES: usize = 32;

/// Returns a course for each path, in drawing order.
pub fn tour(paths: &Paths, vertex_count: usize) -> Vec<Course> {
    let (mut courses, mut chains) = chains(paths, vertex_count);
    // A plain join is one index shorter if it goes from an even window to an odd one, or back. A
    // chain with like ends fits either way, drawn in the right direction, and changes what fits
    // next. So one of those leads from the chains that must start even to those that must start
    // odd.
    let ends =
        |chain: &Range<usize>| (courses[chain.start].head.odd, courses[chain.end - 1].tail.odd);
    let turning = chains.iter().find(|chain| ends(chain).0 == ends(chain).1).cloned();
    chains.sort_by_key(|chain| match ends(chain) {
        (false, true) => 0,
        _ if Some(chain) == turning.as_ref() => 1,
        (true, false) => 2,
        _ => 3,
    });
    let mut tour: Vec<Course> = Vec::with_capacity(courses.len());
    for chain in chains {
        let chain = &mut courses[chain];
        if chain[0].head.odd == tour.last().is_none_or(|last| last.tail.odd) {
            reverse(chain);
        }
        tour.extend_from_slice(chain);
    }
    tour
}

/// Strings paths into chains whose joins all pass through a shared vertex.
fn chains(paths: &Paths, vertex_count: usize) -> (Vec<Course>, Vec<Range<usize>>) {
    let first = |path: u32| paths.courses(path).min_by_key(|course| course.head.odd);
    let firsts = || (0..paths.len() as u32).filter_map(first);
    // Each path has six corners here: those of its first and its last triangle.
    let ends: Vec<u32> =
        firsts().flat_map(|own| [own.head.vertices, own.tail.vertices]).flatten().collect();
    let at_vertex = Incidence::new(&ends, vertex_count);
    let mut taken = vec![false; paths.len()];
    let (mut courses, mut chains) = (Vec::with_capacity(paths.len()), Vec::new());
    for first in firsts() {
        if std::mem::replace(&mut taken[first.path as usize], true) {
            continue;
        }
        let start = courses.len();
        courses.push(first);
        // Grow one end, turn the chain round, and grow the other.
        for _ in 0..2 {
            loop {
                let tail = courses[courses.len() - 1].tail;
                let near = tail.vertices[1..]
                    .iter()
                    .flat_map(|&vertex| at_vertex.corners(vertex).iter().take(CANDIDATES));
                let free = near.map(|corner| corner / 6).filter(|&path| !taken[path as usize]);
                let best = free
                    .flat_map(|path| paths.courses(path))
                    .min_by_key(|next| tail.gap(next.head));
                let Some(next) = best.filter(|next| tail.gap(next.head) < STRIP) else { break };
                taken[next.path as usize] = true;
                courses.push(next);
            }
            reverse(&mut courses[start..]);
        }
        chains.push(start..courses.len());
    }
    (courses, chains)
}

fn reverse(chain: &mut [Course]) {
    chain.reverse();
    chain.iter_mut().for_each(|course| *course = course.reversed());
}
