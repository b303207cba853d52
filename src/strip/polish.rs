//! The last few indices of a small mesh.
//!
//! Pairs of neighbours cannot tell a short join from a long one, nor see what winding costs at the
//! start. On a few triangles that matters, so their drawing order is shaken under the exact count.

use fastrand::Rng;

use super::Schedule;
use super::encode::Window;

/// The most triangles for which random moves find anything in good time.
pub const SMALL: usize = 32;
/// The chance that a move is kept, for each index that it adds.
const LENIENCE: f32 = 0.2;
/// Each triangle gets a move for every so many sweeps, since a move costs far more than an update.
const SWEEPS_PER_MOVE: usize = 2;

/// Makes Metropolis moves that each turn a stretch round. Returns the shortest order on the way.
pub fn polish(mut best: Vec<Window>, schedule: &Schedule) -> Vec<Window> {
    let (mut random, count) = (Rng::with_seed(0), best.len());
    let (mut own, mut trial) = (best.clone(), best.clone());
    let (mut least, mut length) = (spare_indices(&best), spare_indices(&best));
    let moves = count * schedule.sweeps as usize / SWEEPS_PER_MOVE;
    schedule.repeat(|_| {
        let before = least;
        for _ in 0..moves {
            let (a, b) = (random.usize(..count), random.usize(..count));
            let (start, end) = (a.min(b), a.max(b) + 1);
            trial.copy_from_slice(&own);
            trial[start..end].reverse();
            trial[start..end].iter_mut().for_each(|window| *window = window.reversed());
            mend(&mut trial, start, &mut random);
            mend(&mut trial, end, &mut random);
            let tried = spare_indices(&trial);
            if (length..tried).all(|_| random.f32() < LENIENCE) {
                std::mem::swap(&mut own, &mut trial);
                length = tried;
            }
            if length < least {
                best.copy_from_slice(&own);
                least = length;
            }
        }
        f32::from(least < before)
    });
    best
}

/// Lets the triangles on either side of a cut face it with whichever edges cost least, ties by lot.
fn mend(windows: &mut [Window], cut: usize, random: &mut Rng) {
    let near = cut.saturating_sub(2)..windows.len().min(cut + 2);
    let (is_start, cut, windows) = (near.start == 0, cut - near.start, &mut windows[near]);
    // Changing one side and then the other passes through all four ways, and back to the first.
    let turn = |windows: &mut [Window], step: usize| match step % 2 {
        0 if cut > 0 => windows[cut - 1] = windows[cut - 1].other_exit(),
        1 if cut < windows.len() => windows[cut] = windows[cut].other_entry(),
        _ => {}
    };
    let price = |&step: &usize| {
        turn(windows, step);
        (spare_indices(windows) - usize::from(!is_start && windows[0].odd), random.u8(..))
    };
    let steps = (0..4).min_by_key(price).unwrap_or(0);
    (0..=steps).for_each(|step| turn(windows, step));
}

fn spare_indices(windows: &[Window]) -> usize {
    let pad = windows.first().is_some_and(|first| first.odd);
    usize::from(pad) + windows.array_windows().map(|[from, to]| from.gap(*to)).sum::<usize>()
}
