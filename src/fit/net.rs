//! What the Kohonen map and the growing grid share: a spherical net of units, and how it learns.

use std::f32::consts::PI;

use glam::{DVec2, Vec3};
use rayon::prelude::*;

use super::alpha::Complex;
use super::index::Index;
use super::points::Points;
use super::shell::Shell;

const GOLDEN_ANGLE: f64 = 2.399_963_229_728_653;
/// Rounds of [`Net::settle`].
const SETTLING_ROUNDS: usize = 30;
/// The most points for each unit that a round looks at.
const SETTLING_POINTS: usize = 16;
/// A wider spread moves the net as a whole, and not one of its sides.
const LOCAL_SPREAD: f32 = 1.5;
/// A unit is in a fold if the cosine between its normal and one of its triangles' is under this.
const FOLDED: f32 = 0.2;

/// Kohonen's learning rule at one moment.
#[derive(Clone, Copy)]
pub struct Rule {
    /// The share of the way to a point that the nearest unit moves: ε.
    pub rate: f32,
    /// The edges away at which a unit moves `1 / e` as far: σ.
    pub spread: f32,
    /// Whether points inside the net are passed over, so that it swells like a balloon.
    pub only_outside: bool,
}

pub struct Net<'a> {
    pub shell: Shell,
    points: &'a [Vec3],
    random: fastrand::Rng,
}

/// Returns an even mesh of the unit sphere with `units` vertices, which must be at least 4.
pub fn sphere(units: usize) -> Shell {
    let on_spiral = |unit: usize| {
        let height = (2 * unit + 1) as f64 / units as f64 - 1.0;
        let around = DVec2::from_angle(unit as f64 * GOLDEN_ANGLE) * (1.0 - height * height).sqrt();
        around.extend(height).as_vec3()
    };
    let spiral: Vec<Vec3> = (0..units).map(on_spiral).collect();
    Complex::new(&spiral, f32::MAX).expect("a spiral has a convex hull").boundary()
}

/// Flips each edge whose opposite angles sum to more than a half turn, unless that folds the surface.
pub fn flip_to_delaunay(shell: &mut Shell) {
    for edge @ [a, b] in shell.edges().collect::<Vec<_>>() {
        let Some([left, right]) = shell.wings(edge) else { continue };
        let angle =
            |wing| (shell.at(a) - shell.at(wing)).angle_between(shell.at(b) - shell.at(wing));
        let stays_flat =
            shell.face_normal([a, right, left]).dot(shell.face_normal([b, left, right])) > 0.0;
        if angle(left) + angle(right) > PI && stays_flat {
            shell.flip(edge);
        }
    }
}

impl<'a> Net<'a> {
    /// Starts as a small sphere in the middle of the points.
    pub fn new(points: &'a Points, units: usize) -> Self {
        let middle = points.positions.iter().sum::<Vec3>() / points.positions.len() as f32;
        let mut shell = sphere(units);
        shell.positions.iter_mut().for_each(|unit| *unit = middle + *unit * 0.1 * points.diagonal);
        Self { shell, points: &points.positions, random: fastrand::Rng::with_seed(0) }
    }

    pub fn units(&self) -> usize {
        self.shell.positions.len()
    }

    /// Shows the net `steps` random points. Returns each unit's squared distances to those it won.
    pub fn learn(&mut self, steps: usize, rule: Rule) -> Vec<f32> {
        let index = Index::new(&self.shell.positions);
        let (mut errors, mut reached_in) =
            (vec![0.0; self.units()], vec![usize::MAX; self.units()]);
        let pulls = (0..=(2.0 * rule.spread).ceil() as u32)
            .map(|hops| (-(hops as f32 / rule.spread).powi(2)).exp());
        let pulls: Vec<f32> = pulls.map(|share| rule.rate * share).collect();
        let mut queue = Vec::new();
        // Normals are renewed once each unit has been pulled a few times.
        let (mut normals, period) =
            (Vec::<Vec3>::new(), (self.units() as f32 / rule.spread.powi(2)).ceil() as usize);
        for step in 0..steps {
            if step % period == 0 {
                normals = self.shell.vertices().map(|unit| self.shell.normal(unit)).collect();
            }
            let point = self.points[self.random.usize(..self.points.len())];
            let winner = self.descend(index.nearest(point), point);
            let offset = point - self.shell.at(winner);
            errors[winner as usize] += offset.length_squared();
            if rule.only_outside && offset.dot(normals[winner as usize]) < 0.0 {
                continue;
            }
            queue.clear();
            queue.push((winner, 0));
            reached_in[winner as usize] = step;
            let mut next = 0;
            while let Some(&(unit, hops)) = queue.get(next) {
                let (pull, normal) =
                    ((point - self.shell.at(unit)) * pulls[hops], normals[unit as usize]);
                // A neighbour on the far side of a limb would be dragged through it, and flatten it.
                let inward = if hops > 0 && rule.spread <= LOCAL_SPREAD {
                    pull.dot(normal).min(0.0)
                } else {
                    0.0
                };
                self.shell.positions[unit as usize] += pull - normal * inward;
                if hops + 1 < pulls.len() {
                    let is_new = |&other: &u32| {
                        std::mem::replace(&mut reached_in[other as usize], step) != step
                    };
                    queue.extend(
                        self.shell.neighbors(unit).filter(is_new).map(|other| (other, hops + 1)),
                    );
                }
                next += 1;
            }
        }
        errors
    }

    /// Walks from `unit` to ever nearer neighbours, since units have moved since they were indexed.
    fn descend(&self, mut unit: u32, point: Vec3) -> u32 {
        let distance = |unit| self.shell.at(unit).distance_squared(point);
        while let Some(nearer) =
            self.shell.neighbors(unit).find(|&other| distance(other) < distance(unit))
        {
            unit = nearer;
        }
        unit
    }

    /// Undoes folds, and fits the triangles to the points. Learning leaves a unit at the mean of its points, which is
    /// under a curved surface, and the triangles between units lie deeper still.
    pub fn settle(mut self) -> Shell {
        let points = &self.points[..self.points.len().min(SETTLING_POINTS * self.units())];
        for round in 0..SETTLING_ROUNDS {
            flip_to_delaunay(&mut self.shell);
            let (shell, index) = (&self.shell, Index::new(&self.shell.positions));
            let feet: Vec<_> =
                points.par_iter().map(|&point| foot(shell, index.nearest(point), point)).collect();
            let mut pulls = vec![(Vec3::ZERO, 0.0); self.units()];
            for (corners, offset) in feet {
                for (unit, share) in corners {
                    let (pull, total) = &mut pulls[unit as usize];
                    (*pull, *total) = (*pull + offset * share, *total + share);
                }
            }
            // Smoothing is all that moves a unit without points. It fades out.
            let smoothing = 0.5 * (1.0 - round as f32 / SETTLING_ROUNDS as f32);
            let moved = |(unit, (pull, total)): (u32, (Vec3, f32))| {
                let normal = shell.normal(unit);
                if shell
                    .fan(unit)
                    .any(|own| shell.face_normal(own).normalize_or_zero().dot(normal) < FOLDED)
                {
                    return shell.middle(unit);
                }
                let inward = (shell.middle(unit) - shell.at(unit)) * smoothing;
                let along = inward.reject_from_normalized(normal);
                shell.at(unit) + (pull + along * total + inward * smoothing) / (total + smoothing)
            };
            self.shell.positions = shell.vertices().zip(pulls).map(moved).collect();
        }
        self.shell
    }
}

/// Returns about the nearest place to `point` on the triangles at `unit`, as its corners' shares,
/// and the way from there to `point`.
fn foot(shell: &Shell, unit: u32, point: Vec3) -> ([(u32, f32); 3], Vec3) {
    let on = |triangle: [u32; 3]| {
        let ([a, b, c], normal) =
            (triangle.map(|own| shell.at(own) - point), shell.face_normal(triangle));
        let areas = [b.cross(c), c.cross(a), a.cross(b)].map(|area| area.dot(normal).max(1e-30));
        let shares = Vec3::from(areas) / areas.iter().sum::<f32>();
        (
            [0, 1, 2].map(|corner| (triangle[corner], shares[corner])),
            -(a * shares.x + b * shares.y + c * shares.z),
        )
    };
    let nearest = shell
        .fan(unit)
        .map(on)
        .min_by(|a, b| a.1.length_squared().total_cmp(&b.1.length_squared()));
    nearest.expect("every unit has triangles")
}
