//! From the hierarchy's roots back to meshes, with every attribute of the source.

use glam::{Vec3, Vec3A, Vec4};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Candidate;
use super::anchor::Anchor;
use super::hierarchy::Hierarchy;
use super::motion::deforms;
use super::surface::{Group, Part, Surface};
use crate::mesh::{Attribute, Geometry, Role, Storage};

/// Returns the living faces as meshes, with some points lifted.
pub fn candidate(surface: &Surface, mesh: &Hierarchy, lifts: &FxHashMap<u32, Vec3A>) -> Candidate {
    let mut faces = vec![Vec::new(); surface.parts.len()];
    for (face, index) in mesh.faces.iter().zip(0..).filter(|(face, _)| face.alive) {
        faces[mesh.origin(surface, face.wedges[0]).part as usize].push(index);
    }
    let geometry = |(part, faces): (&Part, &Vec<u32>)| {
        let extraction = Extraction::new(surface, mesh, part, faces);
        (
            if faces.is_empty() { Geometry::default() } else { extraction.geometry(lifts) },
            extraction.wedges,
        )
    };
    let (geometries, wedges): (Vec<Geometry>, Vec<Vec<u32>>) =
        surface.parts.par_iter().zip(&faces).map(geometry).unzip();
    let mut geometries = geometries.into_iter();
    let meshes =
        surface.scene.meshes.iter().map(|source| {
            source.with_geometries(geometries.by_ref().take(source.primitives.len()))
        });
    Candidate { meshes: meshes.collect(), faces: faces.concat(), wedges: wedges.concat() }
}

/// The living faces of one primitive.
struct Extraction<'a> {
    surface: &'a Surface<'a>,
    mesh: &'a Hierarchy,
    part: &'a Part<'a>,
    /// The wedge that each vertex is.
    wedges: Vec<u32>,
    triangles: Vec<[u32; 3]>,
}

/// Vertices of one source geometry, and the share of each.
type Blend<'a> = (&'a Geometry, [usize; 3], Vec3);

impl<'a> Extraction<'a> {
    fn new(
        surface: &'a Surface<'a>,
        mesh: &'a Hierarchy,
        part: &'a Part<'a>,
        faces: &[u32],
    ) -> Self {
        let (wedges, triangles) =
            numbered(faces.iter().map(|&face| mesh.faces[face as usize].wedges));
        Self { surface, mesh, part, wedges, triangles }
    }

    fn geometry(&self, lifts: &FxHashMap<u32, Vec3A>) -> Geometry {
        let source = &self.part.primitive.geometry;
        let (mut in_chart, mut anywhere) = (None, None);
        let skins = source.joint_sets().len();
        let mut influences = Vec::new();
        let mut attribute = |source: &Attribute| {
            let mut attribute = source.with_values(match (source.role(), source.target) {
                (Role::Position, None) => self.positions(lifts),
                (Role::Normal, None) => self.carried(Group::Normal, 0..3),
                (Role::Tangent, None) => self.carried(Group::Tangent, 0..4),
                (Role::Uv(set @ (0 | 1)), None) => self.carried(Group::Uv, 2 * set..2 * set + 2),
                (Role::Color(0), None) => self.carried(Group::Color, 0..source.width),
                (role @ (Role::Joints(set) | Role::Weights(set)), None) if set < skins => {
                    if influences.is_empty() {
                        let blends: &Vec<Blend> =
                            anywhere.get_or_insert_with(|| self.blends(false));
                        influences =
                            blends.iter().map(|blend| strongest_joints(blend, 4 * skins)).collect();
                    }
                    let pick = |&(joint, weight): &(f32, f32)| {
                        if role == Role::Joints(set) { joint } else { weight }
                    };
                    influences
                        .iter()
                        .flat_map(|all: &Vec<_>| all[4 * set..][..4].iter().map(pick))
                        .collect()
                }
                _ if deforms(source) => {
                    resampled(source, anywhere.get_or_insert_with(|| self.blends(false)))
                }
                _ => resampled(source, in_chart.get_or_insert_with(|| self.blends(true))),
            });
            match attribute.role() {
                Role::Joints(_) => attribute.storage = Storage::U16 { normalized: false },
                Role::Color(_) | Role::Custom => {}
                _ => attribute.storage = Storage::F32,
            }
            attribute.normalize_directions();
            attribute
        };
        let attributes = source.attributes().iter().map(&mut attribute).collect();
        Geometry::derived(attributes, self.triangles.clone())
    }

    fn positions(&self, lifts: &FxHashMap<u32, Vec3A>) -> Vec<f32> {
        let to_mesh = self.surface.frames[self.part.mesh].inverse();
        let position = |&wedge: &u32| {
            let index = self.mesh.wedges[wedge as usize].point;
            let (point, lift) =
                (&self.mesh.points[index as usize], lifts.get(&index).unwrap_or(&Vec3A::ZERO));
            let origin = &self.surface.points[point.origin as usize];
            // Going from the source's own numbers keeps a point that has not moved exact.
            let source = self.surface.wedges[origin.wedge as usize];
            let exact = self.surface.parts[source.part as usize].primitive.geometry.positions()
                [source.vertex as usize];
            let moved = exact
                + to_mesh
                    .transform_vector3((point.position - origin.position + lift).as_dvec3())
                    .as_vec3();
            if moved.is_finite() { moved } else { exact }.to_array()
        };
        self.wedges.iter().flat_map(position).collect()
    }

    /// Returns some channels of a group that the wedges carried through their collapses.
    fn carried(&self, group: Group, channels: std::ops::Range<usize>) -> Vec<f32> {
        let slot = self.surface.slot(group).expect("a group is carried if any primitive has it");
        let values = self.wedges.iter().map(|&wedge| -> &Vec4 { &self.mesh.values(wedge)[slot] });
        values.flat_map(|value| &value.as_ref()[channels.clone()]).copied().collect()
    }

    /// Finds each vertex's place on the source: within its chart, or else the same for its whole point.
    fn blends(&self, in_chart: bool) -> Vec<Blend<'a>> {
        let surface = self.surface;
        let blend = |&wedge: &u32| {
            let point = &self.mesh.points[self.mesh.wedges[wedge as usize].point as usize];
            let origin = self.mesh.origin(surface, wedge);
            let allowed = |face: u32| {
                !in_chart
                    || surface.wedges[surface.faces[face as usize][0] as usize].chart
                        == origin.chart
            };
            let anchor = [point.origin, origin.point]
                .into_iter()
                .find_map(|start| surface.anchor(start, point.position, allowed));
            let Anchor { face, shares } = anchor.expect("a living wedge has a face in the source");
            let vertices = surface.faces[face as usize]
                .map(|wedge| surface.wedges[wedge as usize].vertex as usize);
            (&surface.part_of_face(face).primitive.geometry, vertices, shares)
        };
        self.wedges.par_iter().with_min_len(256).map(blend).collect()
    }
}

/// Returns the wedges of `faces` in the order of their first use, and the faces over that list.
pub fn numbered(faces: impl Iterator<Item = [u32; 3]>) -> (Vec<u32>, Vec<[u32; 3]>) {
    let (mut numbers, mut wedges) = (FxHashMap::default(), Vec::new());
    let mut number = |wedge: u32| {
        *numbers.entry(wedge).or_insert_with(|| {
            wedges.push(wedge);
            wedges.len() as u32 - 1
        })
    };
    let triangles = faces.map(|face| face.map(&mut number)).collect();
    (wedges, triangles)
}

fn resampled(attribute: &Attribute, blends: &[Blend]) -> Vec<f32> {
    let mut values = vec![0.0; blends.len() * attribute.width];
    // Nearly all blends are of one geometry, which may have a thousand morph targets to search.
    let mut cached: Option<(&Geometry, Option<&Attribute>)> = None;
    for (row, &(geometry, vertices, shares)) in values.chunks_exact_mut(attribute.width).zip(blends)
    {
        let is_same =
            |found: &&Attribute| found.target == attribute.target && found.name == attribute.name;
        cached.take_if(|(previous, _)| !std::ptr::eq(*previous, geometry));
        let find_source = || (geometry, geometry.attributes().iter().find(is_same));
        let (_, Some(source)) = *cached.get_or_insert_with(find_source) else { continue };
        if attribute.role() == Role::Custom {
            row.copy_from_slice(source.row(vertices[shares.max_position()]));
            continue;
        }
        for (channel, value) in row.iter_mut().enumerate() {
            let corners = Vec3::from(vertices.map(|vertex| source.row(vertex)[channel]));
            *value = corners.dot(shares).clamp(corners.min_element(), corners.max_element());
        }
    }
    values
}

/// Returns the `count` joints with most weight in a blend, with weights that sum to 1.
fn strongest_joints(&(geometry, vertices, shares): &Blend, count: usize) -> Vec<(f32, f32)> {
    let mut joints: Vec<(f32, f32)> = Vec::with_capacity(3 * count);
    for (indices, weights) in geometry.joint_sets() {
        for (vertex, share) in vertices.into_iter().zip(shares.to_array()) {
            for (&joint, weight) in indices.row(vertex).iter().zip(weights.row(vertex)) {
                match joints.iter_mut().find(|known| known.0 == joint) {
                    Some(known) => known.1 += weight * share,
                    None => joints.push((joint, weight * share)),
                }
            }
        }
    }
    joints.retain(|joint| joint.1 > 1e-4 && joint.1.is_finite());
    joints.sort_by(|a, b| b.1.total_cmp(&a.1));
    joints.extend(joints.is_empty().then_some((0.0, 1.0)));
    joints.resize(count, (0.0, 0.0));
    let total: f32 = joints.iter().map(|joint| joint.1).sum();
    joints.into_iter().map(|(joint, weight)| (joint, weight / total)).collect()
}
