//! Known surfaces to fit, and ways to judge a fit. The benchmark shares them.

#![allow(dead_code, reason = "the tests and the benchmark each use a part")]

use std::collections::HashMap;

use bevy_polybake::mesh::{Cloud, Geometry, Material, Mesh, Primitive, Scene};
use glam::DVec3;
use rstar::primitives::GeomWithData;
use rstar::{AABB, RTree};

/// The places whose distances to the foci have `radius` as their geometric mean.
pub struct Lemniscate {
    pub foci: Vec<DVec3>,
    pub radius: f64,
}

impl Lemniscate {
    /// Returns two lobes on a narrow neck for 4 foci, and a bent star for 5 or 6.
    pub fn with_foci(count: usize) -> Self {
        let around = |focus: usize| {
            let turn = std::f64::consts::TAU * focus as f64 / count as f64;
            DVec3::new(turn.cos(), 0.3 * (2.0 * turn + 0.5).sin(), turn.sin())
        };
        let pairs = [[-1.0, 0.3, 0.0], [-1.0, -0.3, 0.0], [1.0, 0.0, 0.3], [1.0, 0.0, -0.3]];
        match count {
            4 => Self { foci: pairs.map(DVec3::from).into(), radius: 1.06 },
            _ => Self { foci: (0..count).map(around).collect(), radius: 1.1 },
        }
    }

    /// Returns Newton's step from `place` towards the surface.
    fn step(&self, place: DVec3) -> DVec3 {
        let offsets = || self.foci.iter().map(|&focus| place - focus);
        let height: f64 = offsets().map(|offset| (offset.length() / self.radius).ln()).sum();
        let slope: DVec3 = offsets().map(|offset| offset / offset.length_squared()).sum();
        slope * (-height / slope.length_squared())
    }

    /// Returns a place on the surface near `place`, which is never nearer than the nearest.
    fn project(&self, place: DVec3) -> DVec3 {
        (0..40).fold(place, |place, _| place + self.step(place).clamp_length_max(0.05))
    }

    /// Returns random points, spread evenly by area.
    pub fn cloud(&self, count: usize, seed: u64) -> Cloud {
        let mut random = fastrand::Rng::with_seed(seed);
        let reach = self.foci.iter().map(|focus| focus.length()).fold(0.0, f64::max) + self.radius;
        let places = std::iter::repeat_with(|| {
            DVec3::from([(); 3].map(|()| random.f64() * 2.0 - 1.0)) * reach
        });
        let near = places.filter(|&place| self.step(place).length() < 0.02);
        Vec::from_iter(near.take(count).map(|place| self.project(place))).into()
    }

    /// Returns the mean distance from all over `geometry` to the surface.
    pub fn distance(&self, geometry: &Geometry) -> f64 {
        mean(samples(geometry).iter().map(|&place| place.distance(self.project(place))))
    }
}

pub fn diagonal(points: &[DVec3]) -> f64 {
    let corner = |pick: fn(DVec3, DVec3) -> DVec3| points.iter().copied().reduce(pick).unwrap();
    corner(DVec3::min).distance(corner(DVec3::max))
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

fn samples(geometry: &Geometry) -> Vec<DVec3> {
    Scene::from(Mesh::from(Primitive::new(geometry.clone(), Material::default())))
        .sample(20_000)
        .positions
}

fn corners(geometry: &Geometry) -> impl Iterator<Item = [DVec3; 3]> {
    let positions = geometry.positions();
    geometry
        .triangles()
        .iter()
        .map(|triangle| triangle.map(|vertex| positions[vertex as usize].as_dvec3()))
}

/// Returns the mean distance from all over `geometry` to the nearest of `points`.
pub fn distance_to_points(geometry: &Geometry, points: &[DVec3]) -> f64 {
    let tree = RTree::bulk_load(points.iter().map(DVec3::to_array).collect());
    mean(
        samples(geometry).iter().map(|&place| {
            place.distance(DVec3::from(*tree.nearest_neighbor(place.into()).unwrap()))
        }),
    )
}

/// Returns the mean distance from `points` to `geometry`.
pub fn distance_from_points(geometry: &Geometry, points: &[DVec3]) -> f64 {
    let boxed = |own: [DVec3; 3]| {
        GeomWithData::new(AABB::from_points(&own.map(<[f64; 3]>::from)).into(), own)
    };
    let tree: RTree<GeomWithData<rstar::primitives::Rectangle<[f64; 3]>, _>> =
        RTree::bulk_load(corners(geometry).map(boxed).collect());
    mean(points.iter().map(|&point| {
        let mut least = f64::INFINITY;
        for (entry, to_box) in tree.nearest_neighbor_iter_with_distance_2(point.into()) {
            if to_box >= least * least {
                break;
            }
            least = least.min(distance_to_origin(entry.data.map(|corner| corner - point)));
        }
        least
    }))
}

fn distance_to_origin([a, b, c]: [DVec3; 3]) -> f64 {
    let (edges, normal) = ([(a, b), (b, c), (c, a)], (b - a).cross(c - a));
    if edges.iter().all(|(from, to)| from.cross(*to).dot(normal) > 0.0) {
        return a.dot(normal.normalize()).abs();
    }
    let to_edge = |(from, to): (DVec3, DVec3)| {
        from.lerp(to, (from.dot(from - to) / from.distance_squared(to)).clamp(0.0, 1.0)).length()
    };
    edges.map(to_edge).into_iter().fold(f64::INFINITY, f64::min)
}

/// Returns the volume inside, which is negative if the triangles face inward.
pub fn volume(geometry: &Geometry) -> f64 {
    corners(geometry).map(|[a, b, c]| a.dot(b.cross(c)) / 6.0).sum()
}

/// Returns whether each edge runs once in each direction, and each vertex has one ring of triangles.
pub fn is_closed_manifold(geometry: &Geometry) -> bool {
    let mut rings = vec![HashMap::new(); geometry.vertex_count()];
    let mut turns =
        geometry.triangles().iter().flat_map(|&[a, b, c]| [[a, b, c], [b, c, a], [c, a, b]]);
    let is_one_ring = |ring: &HashMap<u32, u32>| {
        let Some(&first) = ring.keys().next() else { return false };
        let mut walk =
            std::iter::successors(ring.get(&first), |next| ring.get(next)).take(ring.len());
        ring.len() >= 3 && walk.position(|&vertex| vertex == first) == Some(ring.len() - 1)
    };
    turns.all(|[a, b, c]| rings[a as usize].insert(b, c).is_none()) && rings.iter().all(is_one_ring)
}

/// Returns how many edges have triangles that lie nearly back to back.
pub fn folds(geometry: &Geometry) -> usize {
    let mut normals = HashMap::new();
    for (&[a, b, c], [p, q, r]) in geometry.triangles().iter().zip(corners(geometry)) {
        normals
            .extend([(a, b), (b, c), (c, a)].map(|edge| (edge, (q - p).cross(r - p).normalize())));
    }
    normals.iter().filter(|&(&(a, b), normal)| a < b && normal.dot(normals[&(b, a)]) < -0.7).count()
}
