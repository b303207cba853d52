//! The greedy loop: always make the cheapest collapse that turns no face over.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use glam::{Vec3A, Vec4};
use rayon::prelude::*;

use super::drift;
use super::hierarchy::{Bill, Hierarchy};
use super::price::{Pricer, Quote, Stiffness};
use super::surface::{Freedom, Group, Surface};
use crate::mesh::MAX_REGULAR_VALENCE;

/// An offer stands if its price has risen by no more than this factor.
const LENIENCY: f32 = 1.1;

/// An edge's price when it was last worked out, as bits, and its ends.
type Offer = Reverse<(u32, [u32; 2])>;

struct Run<'a> {
    surface: &'a Surface<'a>,
    mesh: &'a mut Hierarchy,
    pricer: Pricer<'a>,
    scale: f32,
    /// For each point. It is worked out again only when an edge of it comes up.
    stiffness: Vec<Stiffness>,
    stale: Vec<bool>,
    offers: BinaryHeap<Offer>,
}

/// Collapses edges for as long as `budget` lasts, or down to `triangles`.
pub fn run(surface: &Surface, mesh: &mut Hierarchy, scale: f32, budget: f64, triangles: usize) {
    let mut stiffness = vec![Stiffness::default(); mesh.points.len()];
    stiffness.par_iter_mut().enumerate().with_min_len(1024).for_each_init(
        || Pricer::new(surface, scale),
        |pricer, (point, stiffness)| {
            if !mesh.points[point].fan.is_empty() {
                pricer.measure(mesh, point as u32, stiffness);
            }
        },
    );
    let (pricer, stale) = (Pricer::new(surface, scale), vec![false; stiffness.len()]);
    let mut run = Run { surface, mesh, pricer, scale, stiffness, stale, offers: BinaryHeap::new() };
    let living: Vec<u32> = run.mesh.living_points().collect();
    let offers: Vec<Offer> =
        living.par_iter().with_min_len(1024).flat_map_iter(|&point| run.offers_at(point)).collect();
    run.offers = offers.into();

    while run.mesh.drawn > triangles
        && let Some(Reverse((offered, ends))) = run.offers.pop()
        && run.mesh.spent + f64::from(f32::from_bits(offered)) / 2.0 <= budget
    {
        run.consider(ends, f32::from_bits(offered));
    }
}

impl Run<'_> {
    /// Returns the offers for the edges from `point` to its older neighbours.
    fn offers_at(&self, point: u32) -> impl Iterator<Item = Offer> {
        let mut neighbours: Vec<u32> =
            self.neighbours(point).filter(|&other| other < point).collect();
        neighbours.sort_unstable();
        neighbours.dedup();
        neighbours.into_iter().filter_map(move |other| {
            let ends = [other, point];
            let quote = self.quote(ends)?;
            let price = self.choices(ends, &quote)[0].0;
            price.is_finite().then_some(Reverse((price.to_bits(), ends)))
        })
    }

    fn neighbours(&self, point: u32) -> impl Iterator<Item = u32> {
        let faces = self.mesh.points[point as usize].fan.iter();
        faces
            .flat_map(|&face| self.mesh.faces[face as usize].points)
            .filter(move |&other| other != point)
    }

    fn quote(&self, ends: [u32; 2]) -> Option<Quote> {
        // A collapse takes time for each face at its ends, so a hub waits until its rim has been reduced.
        if ends.iter().any(|&end| self.mesh.points[end as usize].fan.len() > MAX_REGULAR_VALENCE) {
            return None;
        }
        self.pricer.quote(self.mesh, ends, ends.map(|end| &self.stiffness[end as usize]))
    }

    /// Returns where the new point may go with the price of each place, cheapest first.
    fn choices(&self, ends: [u32; 2], quote: &Quote) -> [(f32, Vec3A); 3] {
        let [from, to] = ends.map(|end| &self.mesh.points[end as usize]);
        let offer = |allowed: bool, offset: Vec3A, position| {
            (if allowed { quote.price(offset) * from.cost_scale } else { f32::INFINITY }, position)
        };
        let best = quote.best_offset();
        let mut choices = [
            offer(to.freedom != Freedom::Locked, Vec3A::ZERO, from.position),
            offer(from.freedom != Freedom::Locked, quote.span, to.position),
            offer(
                from.freedom.max(to.freedom) == Freedom::Free,
                best,
                from.position + best / self.scale,
            ),
        ];
        choices.sort_by(|a, b| a.0.total_cmp(&b.0));
        choices
    }

    /// Collapses an edge, or offers it again if it has become dearer.
    fn consider(&mut self, ends: [u32; 2], offered: f32) {
        if ends.iter().any(|&end| self.mesh.points[end as usize].fan.is_empty()) {
            return;
        }
        for end in ends {
            if std::mem::take(&mut self.stale[end as usize]) {
                self.pricer.measure(self.mesh, end, &mut self.stiffness[end as usize]);
            }
        }
        let Some(quote) = self.quote(ends).filter(|quote| !self.removes_required_mesh(ends, quote))
        else {
            return;
        };
        let mut affordable =
            self.choices(ends, &quote).into_iter().filter(|choice| choice.0.is_finite());
        let choice =
            affordable.find(|&(_, position)| self.mesh.stays_upright(ends, position, self.scale));
        let choice = choice.map(|(error, position)| {
            let (drift, toll) =
                drift::of_collapse(self.surface, self.mesh, self.scale, ends, position);
            (Bill { price: error + toll, error, drift }, position)
        });
        match choice {
            Some((bill, position)) if bill.price <= offered * LENIENCY => {
                self.collapse(ends, &quote, position, bill);
            }
            Some((bill, _)) => self.offers.push(Reverse((bill.price.to_bits(), ends))),
            // Its neighbours may have made room by the time that prices have risen.
            None if offered < 1e9 => {
                self.offers.push(Reverse(((offered * 4.0).max(1e-6).to_bits(), ends)))
            }
            None => {}
        }
    }

    fn removes_required_mesh(&self, ends: [u32; 2], quote: &Quote) -> bool {
        let part = self.surface.part_of_face(self.mesh.points[ends[0] as usize].fan[0]);
        self.surface.is_mesh_required[part.mesh]
            && self.mesh.mesh_triangle_counts[part.mesh] <= quote.removed as usize * part.instances
    }

    fn collapse(&mut self, ends: [u32; 2], quote: &Quote, position: Vec3A, bill: Bill) {
        for end in ends {
            for &face in &self.mesh.points[end as usize].fan {
                self.mesh.faces[face as usize]
                    .points
                    .iter()
                    .for_each(|&point| self.stale[point as usize] = true);
            }
        }
        let old = ends.map(|end| std::mem::take(&mut self.stiffness[end as usize]));
        let offsets =
            ends.map(|end| (position - self.mesh.points[end as usize].position) * self.scale);
        let groups = self.surface.groups.len();
        for side in 0..2 {
            for wedge in old[side].trends.iter().step_by(groups).map(|trend| trend.wedge) {
                match quote.pairs.iter().find(|pair| pair[side] == wedge) {
                    Some(_) if side == 1 => {}
                    Some(&pair) => self
                        .merge_wedges([0, 1].map(|side| (pair[side], &old[side], offsets[side]))),
                    None => self.merge_wedges([(wedge, &old[side], offsets[side]); 2]),
                }
            }
        }

        let merged = self.mesh.collapse(self.surface, ends, position, bill);
        let [mut stiffness, _] = old;
        self.pricer.measure(self.mesh, merged, &mut stiffness);
        self.stiffness.push(stiffness);
        self.stale.push(false);
        let mut offers = std::mem::take(&mut self.offers);
        offers.extend(self.offers_at(merged));
        self.offers = offers;
    }

    /// Adds the wedge whose values best fit two wedges, each moved by its offset.
    fn merge_wedges(&mut self, sides: [(u32, &Stiffness, Vec3A); 2]) {
        let chart = self.mesh.origin(self.surface, sides[0].0).chart;
        let [low, high] = self.surface.charts[chart as usize];
        let trends = sides.map(|(wedge, stiffness, _)| stiffness.of(wedge));
        let mut values = [Vec4::ZERO; 5];
        for (slot, (group, value)) in self.surface.groups.iter().zip(&mut values).enumerate() {
            let moved = |side: usize| {
                self.mesh.values(sides[side].0)[slot] + trends[side][slot].slope.over(sides[side].2)
            };
            let share = trends[1][slot].weight
                / (trends[0][slot].weight + trends[1][slot].weight).max(1e-30);
            let fitted = moved(0) + (moved(1) - moved(0)) * share;
            let own = self.mesh.values(sides[0].0)[slot];
            *value = match group {
                _ if !fitted.is_finite() => own,
                Group::Normal => fitted.normalize_or(own),
                Group::Uv => fitted.clamp(low, high),
                Group::Color => fitted.clamp(Vec4::ZERO, own.max(Vec4::ONE)),
                Group::Motion => fitted,
                Group::Tangent => fitted.truncate().normalize_or(own.truncate()).extend(own.w),
            };
        }
        self.mesh.merge_wedges(
            sides.map(|side| side.0),
            values.into_iter().take(self.surface.groups.len()),
        );
    }
}
