//! What a collapse would cost, as an estimate of squared error in an average picture.
//!
//! Lengths here are in pixels, and offsets are from the point in question. Every face around a
//! point passes through it, so a point's error is a pure quadratic form of its offset.

use glam::Vec3A;

use super::NONE;
use super::hierarchy::{Hierarchy, normal};
use super::slope::Slope;
use super::surface::{Freedom, Group, Surface};
use crate::mesh::Symmetric;

/// What each kind of error costs. An outline's squared shift, times its length and its turn, costs 1.
/// The values follow from the meter's lighting, and results change little within a factor of three.
mod weight {
    /// For a unit of area: a squared change of normal, on a bright surface, and on a glossy one.
    pub const SHADING: f32 = 0.06;
    pub const GLOSS: f32 = 0.08;
    /// The brightness that even a black surface counts as having.
    pub const DARKEST: f32 = 0.2;
    /// A squared shift in depth, where the picture has contrast, and anywhere.
    pub const PARALLAX: f32 = 0.08;
    pub const DEPTH: f32 = 0.001;
    /// A squared slide of UVs in pixels, where the picture has contrast, and anywhere, since games assign textures later.
    pub const TEXTURE: f32 = 0.3;
    pub const UNUSED_UV: f32 = 0.0002;
    pub const COLOR: f32 = 0.6;
    /// A squared shift in some pose.
    pub const MOTION: f32 = 0.05;
    /// The mean swelling, as against the same shift of one point.
    pub const VOLUME: f32 = 2.0;
    /// For a unit of length: the squared shift of a seam in each attribute, and between materials.
    pub const CREASE: f32 = 2.0;
    pub const TEXTURE_SEAM: f32 = 0.08;
    pub const UNUSED_SEAM: f32 = 0.003;
    pub const MATERIAL_SEAM: f32 = 0.05;
    pub const MATERIAL_COLOR: f32 = 0.5;
}

/// What moving one point costs.
#[derive(Clone, Default)]
pub struct Stiffness {
    /// With each wedge's attributes following as well as they can.
    form: Symmetric,
    /// The sum of its faces' normals times their areas.
    bulge: Vec3A,
    /// The price of a unit of squared volume.
    volume_weight: f32,
    /// For each wedge, one for each group.
    pub trends: Vec<Trend>,
}

/// How one group of one wedge varies over the wedge's faces.
#[derive(Clone, Copy, Default)]
pub struct Trend {
    pub wedge: u32,
    pub slope: Slope,
    /// The price of a unit of squared difference from the slope.
    pub weight: f32,
    /// The area-weighted sum of its faces' squared slopes.
    squares: Symmetric,
}

/// A face as seen from one of its corners.
#[derive(Clone, Copy)]
struct Blade {
    wedge: u32,
    normal: Vec3A,
}

/// One side of an edge that leaves a point.
#[derive(Clone, Copy)]
struct Spoke {
    to: u32,
    blade: u32,
    /// Whether the face runs along the edge away from the point.
    outward: bool,
}

pub struct Pricer<'a> {
    surface: &'a Surface<'a>,
    scale: f32,
    blades: Vec<Blade>,
    spokes: Vec<Spoke>,
}

/// The best way to collapse one edge.
pub struct Quote {
    form: Symmetric,
    pull: Vec3A,
    constant: f32,
    /// From the first point to the second.
    pub span: Vec3A,
    /// The wedges of the first and the second point that merge. Unused pairs are [`NONE`].
    pub pairs: [[u32; 2]; 4],
    /// The faces that go.
    pub removed: u32,
}

impl<'a> Pricer<'a> {
    pub fn new(surface: &'a Surface<'a>, scale: f32) -> Self {
        Self { surface, scale, blades: Vec::new(), spokes: Vec::new() }
    }

    /// Works out the stiffness of a living point from the faces around it.
    pub fn measure(&mut self, mesh: &Hierarchy, index: u32, stiffness: &mut Stiffness) {
        let (point, groups) = (&mesh.points[index as usize], &self.surface.groups);
        let (mut planes, mut bulge, mut total_area) = (Symmetric::default(), Vec3A::ZERO, 0.0);
        stiffness.trends.clear();
        self.blades.clear();
        self.spokes.clear();
        for (&face, blade) in point.fan.iter().zip(0..) {
            let face = &mesh.faces[face as usize];
            let own = face.corner(index);
            let (next, last) = ((own + 1) % 3, (own + 2) % 3);
            let reach = |corner: usize| {
                (mesh.points[face.points[corner] as usize].position - point.position) * self.scale
            };
            let (to_next, to_last) = (reach(next), reach(last));
            let cross = to_next.cross(to_last);
            let doubled = cross.length().max(1e-12);
            let (unit, area) = (cross / doubled, doubled / 2.0);
            planes += Symmetric::along(unit) * area;
            (bulge, total_area) = (bulge + cross / 2.0, total_area + area);

            let wedge = face.wedges[own];
            self.blades.push(Blade { wedge, normal: unit });
            self.spokes.push(Spoke { to: face.points[next], blade, outward: true });
            self.spokes.push(Spoke { to: face.points[last], blade, outward: false });

            let trends = &mut stiffness.trends;
            let first = trends.iter().step_by(groups.len()).position(|trend| trend.wedge == wedge);
            let first = first.map_or(trends.len(), |place| place * groups.len());
            trends.reserve_exact((first + groups.len()).saturating_sub(trends.len()));
            trends.resize(
                trends.len().max(first + groups.len()),
                Trend { wedge, ..Trend::default() },
            );
            let gradients = [to_last.cross(unit) / doubled, unit.cross(to_next) / doubled];
            let [here, at_next, at_last] =
                [own, next, last].map(|corner| mesh.values(face.wedges[corner]));
            for (slot, trend) in trends[first..first + groups.len()].iter_mut().enumerate() {
                let slope = Slope::new(gradients[0], at_next[slot] - here[slot])
                    + Slope::new(gradients[1], at_last[slot] - here[slot]);
                let squared = slope.squared();
                // A pixel averages whatever changes faster than from one pixel to the next.
                let calm = (1.0 / squared.trace()).min(1.0);
                trend.slope = trend.slope + slope * (area * calm.sqrt());
                trend.squares += squared * (area * calm);
                trend.weight += area;
            }
        }

        let importance = point.importance;
        let (visibility, contrast) = (importance.visibility(), importance.contrast());
        let shading = weight::SHADING * (importance.brightness() + weight::DARKEST * visibility);
        let depth = weight::PARALLAX * contrast + weight::DEPTH * visibility;
        let mut form =
            planes * depth + self.outlines(mesh, index, shading / visibility) * visibility;
        for (trend, group) in stiffness.trends.iter_mut().zip(groups.iter().cycle()) {
            let area = trend.weight;
            trend.slope = trend.slope * area.recip();
            let weight = match group {
                Group::Normal => {
                    shading
                        + weight::GLOSS * visibility * mesh.part(self.surface, trend.wedge).gloss
                }
                Group::Color => weight::COLOR * visibility,
                Group::Motion => weight::MOTION * visibility * self.scale * self.scale,
                Group::Tangent => 1e-9,
                Group::Uv => {
                    let detail = if mesh.part(self.surface, trend.wedge).textured {
                        weight::TEXTURE * contrast
                    } else {
                        0.0
                    };
                    let uv_per_pixel_squared =
                        (trend.squares.trace() / area).max(1e-4 / (self.scale * self.scale));
                    (detail + weight::UNUSED_UV * visibility) / uv_per_pixel_squared
                }
            };
            form += (trend.squares + trend.slope.squared() * -area) * weight;
            trend.weight = weight * area * point.caution;
        }
        stiffness.form = form * point.caution;
        stiffness.bulge = bulge;
        let direction = bulge / total_area;
        stiffness.volume_weight = weight::VOLUME
            * direction.dot(stiffness.form.apply(direction)).max(0.0)
            / (total_area * total_area);
    }

    /// Prices the edges at a point: as outlines, from the share of directions in which they are
    /// one, and as seams, from the contrast across them.
    fn outlines(&mut self, mesh: &Hierarchy, index: u32, shading: f32) -> Symmetric {
        let mut form = Symmetric::default();
        let mut spokes = std::mem::take(&mut self.spokes);
        spokes.sort_unstable_by_key(|spoke| spoke.to);
        for mut edge in spokes.chunk_by_mut(|a, b| a.to == b.to) {
            let span = (mesh.points[edge[0].to as usize].position
                - mesh.points[index as usize].position)
                * self.scale;
            let length = span.length().max(1e-12);
            while let Some((first, others)) = edge.split_first_mut() {
                let blade = self.blades[first.blade as usize];
                let flat = Symmetric::along(blade.normal);
                let sideways = Symmetric::along(blade.normal.cross(span) / length);
                // A face that is wound the other way continues the surface with its normal reversed.
                let facing = |other: &Spoke| {
                    self.blades[other.blade as usize].normal
                        * if other.outward == first.outward { -1.0 } else { 1.0 }
                };
                let fit = |other: &Spoke| {
                    facing(other).dot(blade.normal) + f32::from(other.outward != first.outward)
                };
                let Some(best) =
                    (0..others.len()).max_by(|&a, &b| fit(&others[a]).total_cmp(&fit(&others[b])))
                else {
                    form += (flat + sideways) * length;
                    break;
                };
                others.swap(0, best);
                let (other, other_wedge) =
                    (facing(&others[0]), self.blades[others[0].blade as usize].wedge);
                let cosine = blade.normal.dot(other);
                let turn = (0.5 - 0.5 * cosine).max(0.0).sqrt();
                form += (flat + Symmetric::along(other)) * (length * turn)
                    + sideways * (length * (-cosine).max(0.0));
                if other_wedge != blade.wedge {
                    let contrast = self.seam_contrast(mesh, [blade.wedge, other_wedge], shading);
                    form += (sideways + Symmetric::along(other.cross(span) / length) + flat)
                        * (length * contrast / 2.0);
                }
                edge = &mut others[1..];
            }
        }
        self.spokes = spokes;
        form
    }

    fn seam_contrast(&self, mesh: &Hierarchy, wedges: [u32; 2], shading: f32) -> f32 {
        let [a, b] = wedges.map(|wedge| mesh.origin(self.surface, wedge));
        let [first, second] = wedges.map(|wedge| mesh.part(self.surface, wedge));
        let mut contrast = 0.0;
        for ((group, own), other) in
            self.surface.groups.iter().zip(mesh.values(wedges[0])).zip(mesh.values(wedges[1]))
        {
            contrast += match group {
                Group::Normal => weight::CREASE * shading * own.distance_squared(*other),
                Group::Color => own.distance_squared(*other),
                Group::Uv if own != other => {
                    if first.textured || second.textured {
                        weight::TEXTURE_SEAM
                    } else {
                        weight::UNUSED_SEAM
                    }
                }
                _ => 0.0,
            };
        }
        if a.part != b.part {
            contrast += weight::MATERIAL_SEAM
                + weight::MATERIAL_COLOR * first.color.distance_squared(second.color);
        }
        contrast
    }

    /// Prices the edge between two points with these stiffnesses, unless it cannot collapse.
    pub fn quote(
        &self,
        mesh: &Hierarchy,
        ends: [u32; 2],
        [first, second]: [&Stiffness; 2],
    ) -> Option<Quote> {
        let [from, to] = ends.map(|end| &mesh.points[end as usize]);
        if from.freedom.min(to.freedom) == Freedom::Locked || from.veto == ends[1] {
            return None;
        }
        let span = (to.position - from.position) * self.scale;
        let pull = second.form.apply(span);
        let mut quote = Quote {
            form: first.form + second.form,
            pull,
            constant: pull.dot(span),
            span,
            pairs: [[NONE; 2]; 4],
            removed: 0,
        };

        let (mut bulge, mut paired) = (first.bulge + second.bulge, 0);
        let fan = if from.fan.len() <= to.fan.len() { &from.fan } else { &to.fan };
        for face in fan.iter().map(|&face| &mesh.faces[face as usize]) {
            if !(face.points.contains(&ends[0]) && face.points.contains(&ends[1])) {
                continue;
            }
            quote.removed += 1;
            bulge -= normal(mesh.corners(face)) * (self.scale * self.scale / 2.0);
            // Where a seam ends, only one side merges, or the seam's two sides would be blended.
            let pair = ends.map(|end| face.wedges[face.corner(end)]);
            if paired < quote.pairs.len()
                && quote.pairs.iter().all(|taken| taken[0] != pair[0] && taken[1] != pair[1])
            {
                quote.pairs[paired] = pair;
                paired += 1;
                let values = mesh.values(pair[0]).iter().zip(mesh.values(pair[1]));
                for ((own, other), (&here, &there)) in
                    first.of(pair[0]).iter().zip(second.of(pair[1])).zip(values)
                {
                    // The two wedges disagree by `gap + slope × offset`, and meet where it costs least.
                    let weight = own.weight * other.weight / (own.weight + other.weight).max(1e-30);
                    let (gap, slope) =
                        (here - there + other.slope.over(span), own.slope + other.slope * -1.0);
                    quote.form += slope.squared() * weight;
                    quote.pull -= slope.towards(gap) * weight;
                    quote.constant += gap.length_squared() * weight;
                }
            }
        }

        // Keeping the enclosed volume stops round things from shrinking or swelling step by step.
        let (weight, volume) =
            (first.volume_weight.min(second.volume_weight), second.bulge.dot(span));
        quote.form += Symmetric::along(bulge) * weight;
        quote.pull += bulge * (volume * weight);
        quote.constant += volume * volume * weight;
        (quote.removed > 0).then_some(quote)
    }
}

impl Stiffness {
    /// Returns the trends from those of `wedge` on.
    pub fn of(&self, wedge: u32) -> &[Trend] {
        &self.trends[self
            .trends
            .iter()
            .position(|trend| trend.wedge == wedge)
            .unwrap_or(self.trends.len())..]
    }
}

impl Quote {
    /// Returns the offset from the first point at which the collapse is cheapest.
    pub fn best_offset(&self) -> Vec3A {
        let middle = self.span / 2.0;
        middle + self.form.solve(self.pull - self.form.apply(middle), 1e-4)
    }

    /// Returns the price, for every two triangles saved, of putting the new point at `offset`.
    pub fn price(&self, offset: Vec3A) -> f32 {
        let error = offset.dot(self.form.apply(offset) - 2.0 * self.pull) + self.constant;
        // Among free collapses the short ones go first, which keeps triangles well shaped.
        (error.max(0.0) + 1e-7 * self.span.length_squared()) * 2.0 / self.removed as f32
    }
}
