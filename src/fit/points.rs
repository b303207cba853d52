//! A cloud made fit to work on: finite, distinct, about 1 in size, and without strays.

use std::f32::consts::PI;

use glam::{DVec3, Vec3};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::index::Index;
use super::{Census, FitError};
use crate::mesh::Cloud;

/// A larger cloud is cut down to this many points, picked at random.
const MOST_POINTS: usize = 250_000;
/// A point's reach is the distance to this many neighbours.
const NEIGHBORS: usize = 8;
/// A point is a stray if its reach is this many times the cloud's.
const STRAY_REACH: f32 = 2.0;
/// The points whose neighbours tell whether a cloud is made of lines.
const LINE_TESTS: usize = 200;
/// Floats cannot tell points apart that lie this many times the cloud's size away.
const TOO_FAR: f32 = 1e4;
/// A cloud is flat, or a line, if it is no thicker than this share of its length.
const THIN: f32 = 1e-4;

pub struct Points {
    pub positions: Vec<Vec3>,
    pub index: Index,
    /// The reach of the sparser points: gaps in the sampling are about this wide in radius.
    pub reach: f32,
    /// An estimate of the area that was sampled.
    pub area: f32,
    /// Of the box around them.
    pub diagonal: f32,
    pub is_flat: bool,
    pub census: Census,
    /// The length in the world of one unit.
    pub scale: f64,
    center: DVec3,
    colors: Vec<Vec3>,
}

impl Points {
    /// Leaves out the loneliest share `outliers` of the points, or else those that seem to be strays.
    pub fn new(cloud: &Cloud, outliers: Option<f32>) -> Result<Self, FitError> {
        let world = &cloud.positions;
        let mut kept: Vec<usize> =
            (0..world.len()).filter(|&point| world[point].is_finite()).collect();
        let not_finite = world.len() - kept.len();
        let mut seen = FxHashSet::default();
        kept.retain(|&point| seen.insert((world[point] + 0.0).to_array().map(f64::to_bits)));
        let duplicates = world.len() - not_finite - kept.len();
        // Every later step that takes points in order then takes them evenly.
        fastrand::Rng::with_seed(0).shuffle(&mut kept);
        kept.truncate(MOST_POINTS);
        let sampled = kept.len();
        if sampled < 3 {
            return Err(FitError::TooFewPoints { usable: sampled, given: world.len() });
        }

        // Quantiles, since one wild point would spoil a bounding box.
        let along = |axis: usize| quantile(kept.iter().map(|&point| world[point][axis]), 0.5);
        let center = DVec3::from([0, 1, 2].map(along));
        let scale =
            quantile(kept.iter().map(|&point| (world[point] - center).abs().max_element()), 0.9);
        if !(1e-30..1e30).contains(&scale) {
            return Err(FitError::OutOfRange);
        }
        let local = |&point: &usize| ((world[point] - center) / scale).as_vec3();
        let mut seen = FxHashSet::default();
        kept.retain(|point| {
            local(point).length() < TOO_FAR
                && seen.insert(local(point).to_array().map(f32::to_bits))
        });
        if kept.len() < 3 {
            return Err(FitError::TooFewPoints { usable: kept.len(), given: world.len() });
        }

        let too_far = sampled - kept.len();
        let indexed = |kept: &[usize]| {
            let positions: Vec<Vec3> = kept.iter().map(local).collect();
            (Index::new(&positions), positions)
        };
        let (mut index, mut positions) = indexed(&kept);
        while let Some(fewer) = evened(&positions, &index) {
            kept = fewer.into_iter().map(|(point, _)| kept[point as usize]).collect();
            (index, positions) = indexed(&kept);
        }
        let with_strays = kept.len() + too_far;

        let reaches = reaches(&positions, &index);
        let reach_at = |share: f32| quantile(reaches.iter().map(|&own| own.into()), share) as f32;
        let longest =
            outliers.map_or_else(|| STRAY_REACH * reach_at(0.9), |share| reach_at(1.0 - share));
        let (kept, reaches): (Vec<usize>, Vec<f32>) =
            kept.into_iter().zip(reaches).filter(|&(_, reach)| reach <= longest).unzip();
        if kept.len() < positions.len() {
            (index, positions) = indexed(&kept);
        }
        let [length, width, thickness] = extents(&positions);
        if width <= THIN * length {
            return Err(FitError::Collinear);
        }
        let corner = |pick| positions.iter().copied().reduce(pick).unwrap_or_default();
        let finite = |color: &Vec3| {
            if color.is_finite() { color.clamp(Vec3::ZERO, Vec3::ONE) } else { Vec3::ZERO }
        };
        Ok(Self {
            index,
            reach: quantile(reaches.iter().map(|&own| own.into()), 0.9) as f32,
            area: reaches.iter().map(|reach| PI * reach * reach / NEIGHBORS as f32).sum(),
            diagonal: corner(Vec3::max as fn(_, _) -> _).distance(corner(Vec3::min)),
            is_flat: thickness <= THIN * length,
            census: Census {
                used: kept.len(),
                not_finite,
                duplicates,
                outliers: with_strays - kept.len(),
            },
            colors: kept
                .iter()
                .map(|&point| cloud.colors.get(point).map(finite))
                .collect::<Option<_>>()
                .unwrap_or_default(),
            positions,
            center,
            scale,
        })
    }

    /// Returns points at least `gap` apart, and how many of all points each stands for.
    pub fn thinned(&self, gap: f32) -> (Vec<Vec3>, Vec<u32>) {
        let (kept, counts): (Vec<u32>, _) =
            thin(&self.positions, &self.index, gap).into_iter().unzip();
        (kept.into_iter().map(|point| self.positions[point as usize]).collect(), counts)
    }

    pub fn to_world(&self, position: Vec3) -> DVec3 {
        self.center + position.as_dvec3() * self.scale
    }

    pub fn has_colors(&self) -> bool {
        !self.colors.is_empty()
    }

    /// Returns the average colour of the points that are within about `radius` of the nearest to `place`.
    pub fn color(&self, place: Vec3, radius: f32) -> Vec3 {
        let (mut sum, mut total, mut least) = (Vec3::ZERO, 0.0, None);
        for (point, squared) in self.index.by_distance(place).take(256) {
            let beyond = (squared - *least.get_or_insert(squared))
                / (radius * radius).max(f32::MIN_POSITIVE);
            if beyond >= 1.0 {
                break;
            }
            sum += self.colors[point as usize] * (1.0 - beyond);
            total += 1.0 - beyond;
        }
        (sum / total).min(Vec3::ONE)
    }
}

/// Picks points at least `gap` apart. Returns each with the number of points that it stands for.
pub fn thin(positions: &[Vec3], index: &Index, gap: f32) -> Vec<(u32, u32)> {
    let (mut covered, mut kept) = (vec![false; positions.len()], Vec::new());
    for (point, &position) in positions.iter().enumerate() {
        if !covered[point] {
            let cover = |&other: &u32| !std::mem::replace(&mut covered[other as usize], true);
            kept.push((point as u32, index.within(position, gap).filter(cover).count() as u32));
        }
    }
    kept
}

/// Thins points that mostly have neighbours only along a line, as those of a spinning scanner do.
/// Their reach would tell nothing of the gaps between the lines.
fn evened(positions: &[Vec3], index: &Index) -> Option<Vec<(u32, u32)>> {
    let some = positions.get(..LINE_TESTS)?;
    let length_of_line = |&position: &Vec3| {
        let near = index.by_distance(position).take(3 * NEIGHBORS / 2 + 1);
        let [length, width, _] =
            extents(&Vec::from_iter(near.map(|(other, _)| positions[other as usize])));
        (width < 0.3 * length).then_some(f64::from(length))
    };
    let lengths: Vec<f64> = some.iter().filter_map(length_of_line).collect();
    let gap = (2 * lengths.len() > some.len()).then(|| quantile(lengths.into_iter(), 0.5) / 3.0)?;
    Some(thin(positions, index, gap as f32))
        .filter(|fewer| (4..positions.len()).contains(&fewer.len()))
}

fn reaches(positions: &[Vec3], index: &Index) -> Vec<f32> {
    let reach = |&position: &Vec3| {
        index
            .by_distance(position)
            .take(NEIGHBORS + 1)
            .last()
            .map_or(0.0, |(_, squared)| squared.sqrt())
    };
    positions.par_iter().map(reach).collect()
}

/// Returns the value that `share` of `values` are at or under.
fn quantile(values: impl Iterator<Item = f64>, share: f32) -> f64 {
    let mut values: Vec<f64> = values.collect();
    let rank = ((values.len() - 1) as f32 * share).round() as usize;
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}

/// Returns how far the points stray from the first, from a line through it, and from a plane.
fn extents(positions: &[Vec3]) -> [f32; 3] {
    let mut offsets: Vec<Vec3> = positions.iter().map(|&own| own - positions[0]).collect();
    [(); 3].map(|()| {
        let longer = |a: Vec3, b: Vec3| if b.length_squared() > a.length_squared() { b } else { a };
        let (axis, extent) =
            offsets.iter().copied().fold(Vec3::ZERO, longer).normalize_and_length();
        offsets.iter_mut().for_each(|offset| *offset = offset.reject_from_normalized(axis));
        extent
    })
}
