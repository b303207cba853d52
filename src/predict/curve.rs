//! meshopt's error curve: what is left of a surface as the error that it may have doubles.

use glam::{Vec3, Vec3A};

use super::voxels::Outside;
use crate::decimate::Rough;

/// The binary logarithm of the smallest error, in radii: half a pixel at a size of 1024.
const FINEST: i32 = -10;
/// The errors that are tried.
const STEPS: usize = 10;
/// The source itself is taken to have an error this many doublings below the smallest.
const SOURCE: f32 = -3.0;
/// A denser surface is first brought down to half of this by a much faster method.
const DENSE: usize = 500_000;

/// A surface on the curve. Each face counts as far as it is in plain sight.
#[derive(Clone, Copy)]
pub struct Traits {
    /// The logarithm of its faces.
    pub count: f32,
    /// The logarithms of its area, its volume, and the lengths of its edges and of its outlines.
    pub measures: [f32; 4],
    /// The logarithm of how far its faces have turned from the source's normals.
    pub turn: f32,
    /// How much of it can be seen at all and from each side, and how curved, sharp and thin its faces are.
    pub shares: [f32; 5],
}

/// The source, and what is left of it at each error.
pub struct Curve(Vec<Traits>);

/// Returns what is left of `faces` at each error.
pub fn reduce(rough: &Rough, faces: &[[u32; 3]]) -> Vec<Vec<[u32; 3]>> {
    let clustered = (faces.len() > DENSE).then(|| rough.clustered(faces, DENSE / 2));
    let mut steps: Vec<Vec<[u32; 3]>> = Vec::new();
    for step in 0..STEPS as i32 {
        let before = steps.last().or(clustered.as_ref()).map_or(faces, Vec::as_slice);
        steps.push(rough.outline(before, 2f32.powi(FINEST + step)));
    }
    steps
}

impl Curve {
    /// Takes the source's traits, and describes the `steps` that [`reduce`] has left.
    pub fn new(source: Traits, steps: &[Vec<[u32; 3]>], surveyor: &mut Surveyor) -> Self {
        Self([source].into_iter().chain(steps.iter().map(|faces| surveyor.traits(faces))).collect())
    }

    pub fn source(&self) -> Traits {
        self.0[0]
    }

    /// Returns the traits at an error of `2 ^ exponent` radii.
    pub fn at(&self, exponent: f32) -> Traits {
        let step = exponent - FINEST as f32;
        let place =
            if step < 0.0 { 1.0 - step / SOURCE } else { 1.0 + step }.clamp(0.0, STEPS as f32);
        let [from, to] = [place.floor(), place.ceil()].map(|index| self.0[index as usize]);
        let blend = |from: f32, to: f32| from + (to - from) * place.fract();
        Traits {
            count: blend(from.count, to.count),
            measures: std::array::from_fn(|own| blend(from.measures[own], to.measures[own])),
            turn: blend(from.turn, to.turn),
            shares: std::array::from_fn(|own| blend(from.shares[own], to.shares[own])),
        }
    }

    /// Returns [`Traits::count`] where `harm`, which gets the traits and the error, first reaches 1.
    pub fn count_where(&self, harm: impl Fn(Traits, f32) -> f32) -> f32 {
        let (mut before, mut count) = (0.0, self.source().count);
        for (&traits, exponent) in self.0[1..].iter().zip(FINEST..) {
            let own = harm(traits, 2f32.powi(exponent)).max(before);
            if own >= 1.0 {
                return count + (traits.count - count) * (1.0 - before) / (own - before);
            }
            (before, count) = (own, traits.count);
        }
        count
    }
}

/// Works out the traits of surfaces over the points of one [`Rough`].
pub struct Surveyor<'a> {
    rough: &'a Rough<'a>,
    /// For each point: from how many sides it is seen,
    sides: Vec<u8>,
    /// and the sums of the normals and areas around it, which are zero between surfaces.
    sums: Vec<(Vec3, f32)>,
}

impl<'a> Surveyor<'a> {
    pub fn new(rough: &'a Rough, outside: &Outside) -> Self {
        let sides: Vec<u8> = rough.positions.iter().map(|&point| outside.sides(point)).collect();
        Self { rough, sums: vec![(Vec3::ZERO, 0.0); sides.len()], sides }
    }

    pub fn traits(&mut self, faces: &[[u32; 3]]) -> Traits {
        let [mut seen, mut openness, mut area, mut volume, mut length, mut turn, mut plumpness] =
            [0.0; 7];
        for face in faces {
            let [a, b, c] = face.map(|point| Vec3A::from(self.rough.positions[point as usize]));
            let open =
                f32::from(face.iter().map(|&point| self.sides[point as usize]).sum::<u8>()) / 18.0;
            let (normal, side) =
                ((b - a).cross(c - a), a.distance_squared(b).max(a.distance_squared(c)));
            let smooth: Vec3 =
                face.iter().map(|&point| self.rough.shading[point as usize][0]).sum();
            let (shown, own_area) = (Vec3::from(normal * open), normal.length());
            seen += f32::from(open > 0.0);
            openness += open;
            area += own_area * open;
            volume += normal.dot(a);
            length += side.sqrt() * open;
            turn += own_area * open - smooth.normalize_or_zero().dot(shown);
            plumpness += (own_area / (side + 1e-12)).sqrt();
            for &point in face {
                let sum = &mut self.sums[point as usize];
                *sum = (sum.0 + shown, sum.1 + own_area * open);
            }
        }
        // The normals around a point cancel in part where the surface is curved.
        let [mut curvature, mut outlines, mut sharpness, mut points] = [0.0f32; 4];
        for &point in faces.as_flattened() {
            let (normal, area) = std::mem::take(&mut self.sums[point as usize]);
            if area > 0.0 {
                let spread = (area - normal.length()).max(0.0);
                (curvature, outlines) = (curvature + spread, outlines + spread.sqrt());
                (sharpness, points) = (sharpness + (spread / area).sqrt(), points + 1.0);
            }
        }
        let (count, area) = (faces.len() as f32 + 2.0, area + 1e-5);
        let curvature = (curvature / (3.0 * area) + 1e-3).ln();
        Traits {
            count: count.ln(),
            measures: [area, volume.abs() + 1e-6, length + 0.1, outlines + 0.01].map(f32::ln),
            turn: (turn.max(0.0) / area + 1e-4).ln(),
            shares: [
                seen / count,
                openness / count,
                curvature,
                sharpness / (points + 1.0),
                plumpness / count,
            ],
        }
    }
}
