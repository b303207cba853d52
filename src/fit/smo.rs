//! The smallest sphere around points in a Gaussian kernel's feature space.
//!
//! Its dual is to minimise `βᵀKβ` over bounded multipliers of a fixed sum. Sequential minimal
//! optimisation (Platt, 1998) does that by moving weight between two points at a time. A place is
//! in the sphere where the field `Σ βᵢ K(xᵢ, x)` is at least what it is at the free support vectors.

use glam::Vec3;
use rayon::prelude::*;

use super::index::Index;
use super::points::thin;

/// The kernel is taken as zero beyond this many widths, which makes its matrix sparse.
pub const CUTOFF: f32 = 3.5;
/// The solver stops once no point's field is on the wrong side of the level by this share of it.
pub const TOLERANCE: f32 = 0.003;
const MOST_SWEEPS: usize = 200;

/// A sum of Gaussians on the support vectors, which is 1 on the sphere and more inside it.
pub struct Field {
    pub centers: Vec<Vec3>,
    pub weights: Vec<f32>,
    /// The standard deviation, σ. The paper's `q` is `1 / 2σ²`.
    pub width: f32,
}

fn kernel(offset: Vec3, width: f32) -> f32 {
    let squared = offset.length_squared() / (width * width);
    if squared <= CUTOFF * CUTOFF { (-0.5 * squared).exp() } else { 0.0 }
}

struct Solver<'a> {
    points: &'a [Vec3],
    bounds: &'a [f32],
    width: f32,
    /// The kernel matrix.
    rows: Vec<Vec<(u32, f32)>>,
    multipliers: Vec<f32>,
    /// At each point.
    field: Vec<f32>,
}

/// Encloses `points`, but for those that would need a weight above their bound.
pub fn enclose(points: &[Vec3], index: &Index, bounds: &[f32], width: f32) -> Field {
    let row = |&point: &Vec3| {
        let entry = |other: u32| (other, kernel(points[other as usize] - point, width));
        index.within(point, CUTOFF * width).map(entry).collect()
    };
    let (rows, zeros) = (points.par_iter().map(row).collect(), vec![0.0; points.len()]);
    let mut solver =
        Solver { points, bounds, width, rows, multipliers: zeros.clone(), field: zeros };
    solver.start(index);
    for _ in 0..MOST_SWEEPS {
        if !solver.sweep() {
            break;
        }
    }
    let level = solver.level();
    let support = points.iter().zip(&solver.multipliers).filter(|(_, own)| **own > 0.0);
    let (centers, weights) =
        support.map(|(&point, multiplier)| (point, multiplier / level)).unzip();
    Field { centers, weights, width }
}

impl Solver<'_> {
    /// Spreads weight over a few points so that the field is about 1, which sets the multipliers' sum.
    fn start(&mut self, index: &Index) {
        let mut is_seed = vec![false; self.points.len()];
        thin(self.points, index, 1.2 * self.width)
            .iter()
            .for_each(|&(seed, _)| is_seed[seed as usize] = true);
        for seed in (0..is_seed.len()).filter(|&point| is_seed[point]) {
            let crowding: f32 =
                self.rows[seed].iter().filter(|own| is_seed[own.0 as usize]).map(|own| own.1).sum();
            self.add(seed, crowding.recip());
        }
    }

    /// Returns the field's average over the support vectors that are under their bounds, or over all.
    fn level(&self) -> f32 {
        let average = |only_free: bool| {
            let counted =
                (0..self.points.len()).filter(|&point| !only_free || self.room(point) > 0.0);
            let (sum, total) = counted.fold((0.0, 0.0), |(sum, total), point| {
                let multiplier = f64::from(self.multipliers[point]);
                (sum + multiplier * f64::from(self.field[point]), total + multiplier)
            });
            (total > 0.0).then(|| (sum / total) as f32)
        };
        average(true).or_else(|| average(false)).unwrap_or(1.0)
    }

    fn room(&self, point: usize) -> f32 {
        self.bounds[point] - self.multipliers[point]
    }

    /// Returns how much higher than `level` the field is at a point that could do something about it.
    fn violation(&self, point: usize, level: f32) -> f32 {
        let excess = self.field[point] - level;
        let can_move = if excess > 0.0 { self.multipliers[point] } else { self.room(point) } > 0.0;
        if can_move { excess } else { 0.0 }
    }

    /// Takes a step at each point that breaks the optimality conditions. Returns whether any did.
    fn sweep(&mut self) -> bool {
        let level = self.level();
        let violations = (0..self.points.len()).map(|point| (self.violation(point, level), point));
        let (mut high, mut low): (Vec<_>, Vec<_>) =
            violations.filter(|own| own.0 != 0.0).partition(|own| own.0 > 0.0);
        high.sort_by(|a, b| b.0.total_cmp(&a.0));
        low.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut moved = false;
        for (own, others) in [(&low, &high), (&high, &low)] {
            // Neighbours settle a region's detail; a partner from afar settles its total.
            let mut partners = others.iter().cycle();
            for &(_, point) in own {
                if self.violation(point, level).abs() > TOLERANCE * level {
                    self.step(point, partners.next().map_or(point, |far| far.1));
                    moved = true;
                }
            }
        }
        moved
    }

    /// Solves for `point` and the partner that gains most: one of its neighbours, or `far`.
    fn step(&mut self, point: usize, far: usize) {
        let afar = (far as u32, kernel(self.points[far] - self.points[point], self.width));
        let (mut best, field) = ((0.0, point, 0.0), self.field[point]);
        let (most_given, most_taken) = (self.multipliers[point], self.room(point));
        for &(other, likeness) in self.rows[point].iter().chain([&afar]) {
            let other = other as usize;
            let (slope, curvature) = (self.field[other] - field, (2.0 - 2.0 * likeness).max(1e-6));
            let taken = (slope / curvature)
                .min(most_taken.min(self.multipliers[other]))
                .max(-most_given.min(self.room(other)));
            let gain = taken * (2.0 * slope - taken * curvature);
            if gain > best.0 {
                best = (gain, other, taken);
            }
        }
        let (_, partner, taken) = best;
        self.add(point, taken);
        self.add(partner, -taken);
    }

    fn add(&mut self, point: usize, weight: f32) {
        // Rounding must not leave a crumb of room under the bound.
        let fills = weight >= self.room(point);
        let new = if fills { self.bounds[point] } else { self.multipliers[point] + weight };
        let weight = new - std::mem::replace(&mut self.multipliers[point], new);
        for &(other, likeness) in &self.rows[point] {
            self.field[other as usize] += weight * likeness;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn value(field: &Field, place: Vec3) -> f32 {
        let terms = field.centers.iter().zip(&field.weights);
        terms.map(|(&center, weight)| weight * kernel(center - place, field.width)).sum()
    }

    proptest! {
        #![proptest_config(crate::quick_cases())]

        #[test]
        fn every_point_is_in_the_sphere_and_the_support_vectors_on_it(
            points in prop::collection::vec(prop::array::uniform3(-1f32..1.0), 1..80),
            width in 0.1f32..1.5,
        ) {
            let points: Vec<Vec3> = points.into_iter().map(Vec3::from).collect();
            let field = enclose(&points, &Index::new(&points), &vec![f32::INFINITY; points.len()], width);
            prop_assert!(points.iter().all(|&point| value(&field, point) > 1.0 - 1.1 * TOLERANCE));
            prop_assert!(field.centers.iter().all(|&center| value(&field, center) < 1.0 + 1.1 * TOLERANCE));
        }
    }

    #[test]
    fn a_bound_leaves_a_lone_point_outside() {
        let mut points: Vec<Vec3> = (0..50).map(|step| Vec3::X * step as f32 * 0.2).collect();
        points.push(Vec3::Y * 9.0);
        let field = enclose(&points, &Index::new(&points), &[0.5; 51], 1.0);
        assert!(value(&field, points[25]) > 0.99 && value(&field, points[50]) < 0.6);
    }
}
