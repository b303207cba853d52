//! Which open borders must stay where they are, so that neighbours still meet.

use std::hash::BuildHasher;

use glam::{DVec3, Vec3};
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};

use super::joins::shared_points;
use crate::mesh::{Aabb, Incidence, Mesh, Scene};

/// Points are the same if they are closer than about this share of a model's radius.
pub const TOLERANCE: f64 = 1e-5;

/// What may happen to the open borders of a mesh.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Borders {
    /// Locked where another mesh shares them, or where they lie in a face of the bounding box, as a
    /// tile's do. Leaves and the edges of cloth stay free.
    #[default]
    Auto,
    /// All locked.
    Locked,
    /// All free.
    Free,
}

/// For each mesh of a scene, the positions that stay, in the mesh's own space.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Locks(pub Vec<Vec<Vec3>>);

impl Locks {
    /// Finds the locks of a scene whose meshes each take their own level.
    pub fn for_each_mesh(scene: &Scene, policies: &[Borders]) -> Self {
        let borders: Vec<Vec<[Vec3; 2]>> = scene.meshes.par_iter().map(open_edges).collect();
        let locks = |(mesh, shared): (usize, Vec<Vec3>)| {
            let bounds = Aabb::from_mesh(&scene.meshes[mesh]);
            let mut locks = policies[mesh]
                .pick(&borders[mesh], |edge| bounds.has_in_a_face(edge.map(|end| end.as_dvec3())));
            locks.extend(shared.into_iter().filter(|_| policies[mesh] == Borders::Auto));
            locks
        };
        Self(shared_points(scene, &borders).into_iter().enumerate().map(locks).collect())
    }

    /// Finds the locks of a scene that stays whole. The meter sees any crack between its meshes,
    /// so only the box around all of them counts.
    pub fn for_scene(scene: &Scene, policies: &[Borders]) -> Self {
        let (bounds, instances) =
            (Aabb::from_points(scene.positions(0)), scene.instances_by_mesh());
        let locks = |(index, mesh): (usize, &Mesh)| {
            policies[index].pick(&open_edges(mesh), |edge| {
                let in_face = |&instance: &usize| {
                    let to_world = scene.poses[0].placements[instance].matrices[0];
                    bounds.has_in_a_face(edge.map(|end| to_world.transform_point3(end.as_dvec3())))
                };
                instances[index].iter().any(in_face)
            })
        };
        Self(scene.meshes.par_iter().enumerate().map(locks).collect())
    }
}

impl Borders {
    fn pick(self, edges: &[[Vec3; 2]], in_box_face: impl Fn([Vec3; 2]) -> bool) -> Vec<Vec3> {
        let is_locked =
            |edge: &[Vec3; 2]| self == Self::Locked || self == Self::Auto && in_box_face(*edge);
        edges.iter().copied().filter(is_locked).flatten().collect()
    }
}

/// Snaps a mesh's positions to a grid so fine that only rounding noise is lost.
#[derive(Clone, Copy)]
pub struct Grid(f32);

impl Grid {
    pub fn of(mesh: &Mesh) -> Self {
        let bounds = Aabb::from_mesh(mesh);
        // A power of two puts round numbers, where seams tend to lie, in the middle of a cell.
        let extent = (bounds.size().max_element() as f32).clamp(1e-30, 1e38);
        Self((1 << 20) as f32 / f32::from_bits(extent.to_bits() & 0x7f80_0000))
    }

    pub fn cell(self, position: Vec3) -> [u32; 3] {
        ((position * self.0 + 0.5).floor() + 0.0).to_array().map(f32::to_bits)
    }
}

/// Returns the edges that only one triangle has, with the primitives joined by position.
fn open_edges(mesh: &Mesh) -> Vec<[Vec3; 2]> {
    let grid = Grid::of(mesh);
    let (mut numbers, mut points, mut indices) = (FxHashMap::default(), Vec::new(), Vec::new());
    for geometry in mesh.geometries() {
        let number = |&position: &Vec3| {
            *numbers.entry(grid.cell(position)).or_insert_with(|| {
                points.push(position);
                points.len() as u32 - 1
            })
        };
        let own: Vec<u32> = geometry.positions().iter().map(number).collect();
        let triangles =
            geometry.triangles().iter().map(|triangle| triangle.map(|v| own[v as usize]));
        indices.extend(triangles.filter(|[a, b, c]| a != b && b != c && c != a).flatten());
    }
    // Around most points each edge that leaves also comes back, and then these sums are zero.
    let mut balance = vec![0u64; points.len()];
    for &[a, b, c] in indices.as_chunks().0 {
        for [own, next, last] in [[a, b, c], [b, c, a], [c, a, b]] {
            let [next, last] =
                [next, last].map(|point| FxBuildHasher.hash_one(point).wrapping_pow(3));
            balance[own as usize] = balance[own as usize].wrapping_add(next).wrapping_sub(last);
        }
    }
    let near_border =
        indices.chunks(3).filter(|own| own.iter().any(|&point| balance[point as usize] != 0));
    let indices: Vec<u32> = near_border.flatten().copied().collect();
    let incidence = Incidence::new(&indices, points.len());
    let edges = indices.as_chunks().0.iter().flat_map(|&[a, b, c]| [[a, b], [b, c], [c, a]]);
    let is_open = |&[a, b]: &[u32; 2]| {
        balance[a as usize] != 0
            && incidence.edges(&indices, a, b).nth(1).is_none()
            && incidence.edges(&indices, b, a).next().is_none()
    };
    edges.filter(is_open).map(|edge| edge.map(|end| points[end as usize])).collect()
}

impl Aabb {
    /// All of a flat sheet lies in the two faces across its thin axis, so those do not count.
    fn has_in_a_face(&self, [a, b]: [DVec3; 2]) -> bool {
        let size = self.size();
        let reach = DVec3::splat(size.max_element() * TOLERANCE);
        let in_face = |face: DVec3| (a - face).abs().cmple(reach) & (b - face).abs().cmple(reach);
        ((in_face(self.min) | in_face(self.max)) & size.cmpgt(reach * 2.0)).any()
    }
}
