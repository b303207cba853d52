//! Fewer triangles with the same topology, by quadric errors (Garland and Heckbert, 1997).
//!
//! The `decimate` module minds only what pictures show; a solid must also stay closed and manifold.

use glam::{Vec3, Vec3A};
use rayon::prelude::*;

use super::shell::Shell;
use crate::mesh::Symmetric;

/// What a move along the surface costs against one off it. It spreads vertices over flat parts.
const SLIDE: f32 = 1e-3;
/// The cosine of the furthest that a collapse may turn a triangle.
const LEAST_COSINE: f32 = 0.2;

/// A squared distance, as a function of the offset from a vertex. Floats are too short for one
/// that counts from the origin.
#[derive(Clone, Copy, Default)]
struct Quadric {
    matrix: Symmetric,
    slope: Vec3A,
    error: f32,
}

impl Quadric {
    fn of(shell: &Shell, vertex: u32) -> Self {
        let slide = Symmetric { diagonal: Vec3A::splat(SLIDE), beside: Vec3A::ZERO };
        let mut matrix = Symmetric::default();
        for triangle in shell.fan(vertex) {
            let (normal, area) = shell.face_normal(triangle).normalize_and_length();
            matrix += (Symmetric::along(normal.into()) + slide) * area;
        }
        Self { matrix, ..Self::default() }
    }

    /// Returns the same function, counting from a place `offset` away.
    fn moved(self, offset: Vec3A) -> Self {
        let slope = self.slope + self.matrix.apply(offset);
        Self { matrix: self.matrix, slope, error: self.error + offset.dot(self.slope + slope) }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            matrix: self.matrix + other.matrix,
            slope: self.slope + other.slope,
            error: self.error + other.error,
        }
    }
}

/// Collapses the cheapest edges until at most `triangles` are left, or no edge can go.
/// One that folds a triangle over goes only when no other can.
pub fn reduce(mut shell: Shell, triangles: usize) -> Shell {
    let mut quadrics: Vec<Quadric> =
        shell.vertices().map(|vertex| Quadric::of(&shell, vertex)).collect();
    let mut may_fold = false;
    while shell.triangle_count() > triangles {
        let before = shell.triangle_count();
        let edges: Vec<[u32; 2]> = shell.edges().collect();
        let price = |edge| (merged(&shell, &quadrics, edge).1.error.max(0.0).to_bits(), edge);
        let mut priced: Vec<_> = edges.into_par_iter().map(price).collect();
        priced.par_sort_unstable();

        // A pass stops early, so that an edge whose price went stale gets its turn before dear ones.
        let (mut is_stale, mut turns) = (vec![false; quadrics.len()], before / 4);
        for (_, edge @ [a, b]) in priced {
            if turns == 0 || shell.triangle_count() <= triangles {
                break;
            } else if !is_stale[a as usize] && !is_stale[b as usize] {
                let (position, quadric) = merged(&shell, &quadrics, edge);
                if !shell.can_collapse(edge) || !may_fold && folds(&shell, edge, position) {
                    continue;
                }
                shell.collapse(edge);
                (shell.positions[a as usize], quadrics[a as usize]) = (position, quadric);
                (is_stale[a as usize], is_stale[b as usize]) = (true, true);
            }
            turns -= 1;
        }
        let is_stuck = shell.triangle_count() == before;
        if std::mem::replace(&mut may_fold, is_stuck) && is_stuck {
            break;
        }
    }
    Shell::new(&shell.positions, shell.triangles())
}

/// Returns where the ends of an edge would best meet, and their quadric there.
fn merged(shell: &Shell, quadrics: &[Quadric], [a, b]: [u32; 2]) -> (Vec3, Quadric) {
    let half = Vec3A::from(shell.at(b) - shell.at(a)) / 2.0;
    let both = quadrics[a as usize].moved(half).plus(quadrics[b as usize].moved(-half));
    let offset = both.matrix.solve(-both.slope, 0.0);
    (shell.at(a) + Vec3::from(half + offset), both.moved(offset))
}

fn folds(shell: &Shell, edge: [u32; 2], position: Vec3) -> bool {
    let around = edge.into_iter().flat_map(|end| shell.fan(end));
    around.filter(|[_, b, c]| !edge.contains(b) && !edge.contains(c)).any(|[a, b, c]| {
        let (old, new) =
            (shell.face_normal([a, b, c]), (shell.at(b) - position).cross(shell.at(c) - position));
        // A sliver's own normal means little, so one that agrees with its corner's is upright too.
        let agrees = |normal: Vec3| new.normalize_or_zero().dot(normal) > LEAST_COSINE;
        let is_sliver = old.length() < 0.02 * shell.at(b).distance_squared(shell.at(c));
        !(agrees(old.normalize_or_zero()) || is_sliver && agrees(shell.normal(a)))
    })
}
