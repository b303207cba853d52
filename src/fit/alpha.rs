//! Alpha shapes (Edelsbrunner and Mücke, 1994): what a ball of radius α cannot carve out of a cloud.

use glam::{DVec3, Vec3};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use simple_delaunay_lib::delaunay_3d::delaunay_struct_3d::DelaunayStructure3D;
use simple_delaunay_lib::delaunay_3d::simplicial_struct_3d::{IterHalfTriangle, Node};

use super::FitError;
use super::shell::Shell;
use crate::mesh::DisjointSets;

/// The smallest ball that does not slip between the points, in their reach.
pub const RADIUS: f32 = 1.3;
/// Points are shaken by this much, since those of a plane or a lattice have no one triangulation.
const JITTER: f64 = 1e-6;

/// The Delaunay tetrahedra, whose faces are numbered `4 * tetrahedron + corner`, once for each side.
pub struct Complex<'a> {
    points: &'a [Vec3],
    delaunay: DelaunayStructure3D,
    /// Whether each face has an empty circumsphere of radius α or less.
    is_solid: Vec<bool>,
}

impl<'a> Complex<'a> {
    pub fn new(points: &'a [Vec3], alpha: f32) -> Result<Self, FitError> {
        let mut random = fastrand::Rng::with_seed(0);
        let mut shaken: Vec<[f64; 3]> = (points.iter())
            .map(|point| point.to_array().map(|along| f64::from(along) + JITTER * random.f64()))
            .collect();
        // Three points need a fourth, which is too far away to be part of the shape.
        shaken.extend((points.len() == 3).then_some([3e12, 5e12, 7e12]));
        let mut delaunay = DelaunayStructure3D::new();
        delaunay
            .insert_vertices(&shaken, true)
            .map_err(|cause| FitError::Delaunay(cause.to_string()))?;
        let mut complex = Self { points, delaunay, is_solid: Vec::new() };
        let faces = 0..4 * complex.delaunay.get_simplicial().get_nb_tetrahedra();
        complex.is_solid =
            faces.into_par_iter().map(|face| complex.radius(face) <= f64::from(alpha)).collect();
        Ok(complex)
    }

    /// Returns every triangle of the shape, those inside it too.
    pub fn triangles(&self) -> Vec<[u32; 3]> {
        let once = |&face: &usize| self.is_solid[face] && face < self.face(face).opposite().ind();
        (0..self.is_solid.len()).filter(once).filter_map(|face| self.corners(face)).collect()
    }

    /// Returns the faces that can be reached from far away. A sheet gives both its sides, and a
    /// point at which the shape pinches gives a vertex for each side of the pinch.
    pub fn boundary(&self) -> Shell {
        let faces = self.exposed_faces();
        let numbers: FxHashMap<usize, u32> = faces.iter().copied().zip(0..).collect();
        let corners: Vec<[u32; 3]> = faces.iter().filter_map(|&face| self.corners(face)).collect();
        let mut vertices = DisjointSets::new(3 * faces.len());
        for (&face, number) in faces.iter().zip(0..) {
            for (edge, corner) in self.face(face).halfedges().into_iter().zip(0..) {
                // Swing around the edge, through the outside, to the next face.
                let mut across = edge.neighbor();
                while !self.is_solid[across.triangle().ind()] {
                    across = across.opposite().neighbor();
                }
                let other = numbers[&across.triangle().ind()];
                vertices
                    .join(3 * number + corner, 3 * other + across.next().triangle_subind() as u32);
            }
        }
        let positions: Vec<Vec3> =
            corners.as_flattened().iter().map(|&point| self.points[point as usize]).collect();
        let triangle = |number: u32| [0, 2, 1].map(|corner| vertices.find(3 * number + corner));
        Shell::new(&positions, (0..faces.len() as u32).map(triangle))
    }

    /// Floods the tetrahedra from infinity, and returns the solid faces that it runs into.
    fn exposed_faces(&self) -> Vec<usize> {
        let is_infinite = |cell: usize| self.face(4 * cell).tetrahedron().contains_infinity();
        let mut is_outside: Vec<bool> = (0..self.is_solid.len() / 4).map(is_infinite).collect();
        let mut open: Vec<usize> = (0..is_outside.len()).filter(|&cell| is_outside[cell]).collect();
        let mut exposed = Vec::new();
        while let Some(cell) = open.pop() {
            for face in 4 * cell..4 * cell + 4 {
                let behind = self.face(face).opposite().ind() / 4;
                if self.is_solid[face] {
                    exposed.push(face);
                } else if !std::mem::replace(&mut is_outside[behind], true) {
                    open.push(behind);
                }
            }
        }
        exposed
    }

    fn face(&self, face: usize) -> IterHalfTriangle<'_> {
        self.delaunay.get_simplicial().get_halftriangle(face).expect("the face exists")
    }

    fn point(&self, node: Node) -> Option<u32> {
        match node {
            Node::Value(point) if point < self.points.len() => Some(point as u32),
            _ => None,
        }
    }

    fn corners(&self, face: usize) -> Option<[u32; 3]> {
        let [a, b, c] = self.face(face).nodes().map(|node| self.point(node));
        Some([a?, b?, c?])
    }

    /// Returns the radius of the smallest empty sphere through a face's corners.
    fn radius(&self, face: usize) -> f64 {
        // Both sides must come to the same answer.
        let face = self.face(face.min(self.face(face).opposite().ind()));
        let place = |point: u32| DVec3::from(self.delaunay.get_vertices()[point as usize]);
        let Some([a, b, c]) = self.corners(face.ind()).map(|corners| corners.map(place)) else {
            return f64::INFINITY;
        };
        let (u, v, normal) = (b - a, c - a, (b - a).cross(c - a));
        let center = (v * u.length_squared() - u * v.length_squared()).cross(normal)
            / (2.0 * normal.length_squared());
        // An apex inside the circle's own sphere pushes the centre off the plane, away from itself.
        let push = |side: IterHalfTriangle| {
            let apex = place(self.point(side.opposite_node())?) - a - center;
            Some(
                (center.length_squared() - apex.length_squared())
                    / (2.0 * apex.dot(normal.normalize()).abs()),
            )
        };
        let height = [face, face.opposite()].into_iter().filter_map(push).fold(0.0, f64::max);
        center.length().hypot(height)
    }
}
