//! The source as one connected surface: points joined by position, and wedges that carry attributes.
//!
//! A *point* is a place on the surface. A *wedge* is a vertex of one primitive at a point; a point
//! on a seam has several. A *chart* is a region over which nothing but the normal jumps.

use std::hash::BuildHasher;

use glam::{DAffine3, DMat3, Vec3, Vec3A, Vec4};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::borders::Grid;
use super::hierarchy::normal;
use super::motion::{bindings, deforms, signatures};
use super::{Locks, NONE};
use crate::mesh::{
    Alpha, Attribute, DisjointSets, Geometry, Incidence, Primitive, Role, Rows, Scene,
};

/// Four numbers that each wedge carries through collapses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Normal,
    /// The first two sets.
    Uv,
    Color,
    /// A signature of how the poses move the point.
    Motion,
    /// Carried along, but not priced.
    Tangent,
}

pub struct Surface<'a> {
    pub scene: &'a Scene,
    /// For each mesh, from its own space to the surface's, in which the scene has radius 1.
    pub frames: Vec<DAffine3>,
    pub parts: Vec<Part<'a>>,
    pub points: Vec<SourcePoint>,
    pub wedges: Vec<SourceWedge>,
    /// The groups that some primitive has.
    pub groups: Vec<Group>,
    /// One for each wedge and group.
    pub values: Vec<Vec4>,
    /// Each face's wedges, and its points.
    pub faces: Vec<[u32; 3]>,
    pub face_points: Vec<[u32; 3]>,
    pub incidence: Incidence,
    /// Each triangle of the scene, unless it is degenerate, a repeat, or hidden.
    pub triangles: Vec<Option<Triangle>>,
    /// The lowest and the highest UVs of each chart.
    pub charts: Vec<[Vec4; 2]>,
    /// Multiplies how far it may [drift](super::drift) for free.
    pub leeway: f32,
    /// For each mesh, whether it must keep a face.
    pub is_mesh_required: Vec<bool>,
    /// The triangles that [cards](Self::lock_cards) draw.
    pub card_triangle_count: usize,
}

/// What stands for a triangle of the scene.
#[derive(Clone, Copy)]
pub struct Triangle {
    /// The points at or near its corners.
    pub points: [u32; 3],
    /// One of its wedges.
    pub wedge: u32,
    pub area: f32,
}

/// A primitive of the source.
pub struct Part<'a> {
    pub mesh: usize,
    pub primitive: &'a Primitive,
    /// How often its mesh is drawn.
    pub instances: usize,
    /// Whether a texture uses its UVs.
    pub textured: bool,
    /// See [`Material::gloss`](crate::mesh::Material::gloss).
    pub gloss: f32,
    /// Its material's colour as displayed, textures aside.
    pub color: Vec4,
}

pub struct SourcePoint {
    pub position: Vec3A,
    /// One of its wedges.
    pub wedge: u32,
    pub freedom: Freedom,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Freedom {
    Free,
    /// Goes only to where a source point is. Custom attributes may be ids, which cannot be blended.
    Pinned,
    Locked,
}

#[derive(Clone, Copy)]
pub struct SourceWedge {
    pub point: u32,
    pub part: u32,
    pub vertex: u32,
    pub chart: u32,
}

impl<'a> Surface<'a> {
    /// Welds the scene. Once its faces are final, it must be [connected](Self::connect).
    pub fn new(scene: &'a Scene, locks: &Locks) -> Self {
        let has = |wanted: fn(&Attribute) -> bool| {
            scene
                .meshes
                .iter()
                .flat_map(|mesh| mesh.geometries())
                .flat_map(Geometry::attributes)
                .any(wanted)
        };
        let groups = [
            (Group::Normal, true),
            (Group::Uv, has(|found| matches!(found.role(), Role::Uv(0 | 1)))),
            (Group::Color, has(|found| found.role() == Role::Color(0))),
            (Group::Motion, scene.poses.len() > 1 && has(deforms)),
            (Group::Tangent, has(|found| found.role() == Role::Tangent)),
        ];
        let mut surface = Self {
            scene,
            frames: Vec::new(),
            parts: Vec::new(),
            points: Vec::new(),
            wedges: Vec::new(),
            groups: groups.into_iter().filter(|group| group.1).map(|group| group.0).collect(),
            values: Vec::new(),
            faces: Vec::new(),
            face_points: Vec::new(),
            incidence: Incidence::new(&[], 0),
            triangles: Vec::new(),
            charts: Vec::new(),
            leeway: 1.0,
            is_mesh_required: vec![false; scene.meshes.len()],
            card_triangle_count: 0,
        };
        let radius = scene.sphere(0).radius;
        for (mesh, instances) in scene.instances_by_mesh().iter().enumerate() {
            let locks = locks.0.get(mesh).map_or(&[][..], Vec::as_slice);
            surface.add_mesh(mesh, instances, radius, locks);
        }
        surface
    }

    pub fn connect(&mut self) {
        self.incidence = Incidence::new(self.face_points.as_flattened(), self.points.len());
        self.lock_cards();
    }

    /// Returns the place of `group` among each wedge's values.
    pub fn slot(&self, group: Group) -> Option<usize> {
        self.groups.iter().position(|&own| own == group)
    }

    pub fn part_of_face(&self, face: u32) -> &Part<'a> {
        &self.parts[self.wedges[self.faces[face as usize][0] as usize].part as usize]
    }

    pub fn corners(&self, face: u32) -> [Vec3A; 3] {
        self.face_points[face as usize].map(|point| self.points[point as usize].position)
    }

    /// Returns whether the faces that have only one side fail to enclose a volume.
    pub fn has_open_backs(&self) -> bool {
        let is_culled = |&face: &u32| !self.part_of_face(face).primitive.material(0).double_sided;
        let faces = (0..self.faces.len() as u32).filter(is_culled);
        let edges = faces.flat_map(|face| {
            let [a, b, c] = self.face_points[face as usize];
            [[a, b], [b, c], [c, a]]
        });
        // On a closed surface each edge also runs back, and the two cancel.
        let hash = |edge: [u32; 2]| FxBuildHasher.hash_one(edge).wrapping_pow(3);
        edges.fold(0, |sum: u64, [a, b]| sum.wrapping_add(hash([a, b])).wrapping_sub(hash([b, a])))
            != 0
    }

    fn add_mesh(&mut self, index: usize, instances: &[usize], radius: f64, locks: &[Vec3]) {
        let (scene, mesh) = (self.scene, &self.scene.meshes[index]);
        let anchor = |instance: usize| (instance, scene.main_joint(instance));
        let linear = |(instance, joint): (usize, usize)| {
            scene.poses[0].placements[instance].matrices[joint].matrix3
        };
        let volume = |anchor| linear(anchor).determinant().abs();
        let largest =
            instances.iter().map(|&i| anchor(i)).max_by(|&a, &b| volume(a).total_cmp(&volume(b)));
        let to_world =
            largest.filter(|&anchor| volume(anchor).is_normal()).map_or(DMat3::IDENTITY, linear);
        let origin = mesh.geometries().find_map(|geometry| geometry.positions().first());
        let frame = DAffine3::from_mat3(to_world / radius)
            * DAffine3::from_translation(-origin.unwrap_or(&Vec3::ZERO).as_dvec3());
        self.frames.push(frame);

        let grid = Grid::of(mesh);
        let locked: FxHashSet<[u32; 3]> =
            locks.iter().map(|&position| grid.cell(position)).collect();
        let custom = mesh
            .geometries()
            .flat_map(Geometry::attributes)
            .any(|found| found.role() == Role::Custom);
        let mut numbers = FxHashMap::default();
        for primitive in &mesh.primitives {
            let (geometry, part) = (&primitive.geometry, self.parts.len() as u32);
            let textured =
                primitive.materials.iter().any(|material| material.maps().next().is_some());
            let material = primitive.material(0);
            let color = (material.base_color + material.emissive.extend(0.0))
                .clamp(Vec4::ZERO, Vec4::ONE)
                .map(f32::sqrt);
            self.parts.push(Part {
                mesh: index,
                primitive,
                instances: instances.len(),
                textured,
                gloss: material.gloss(),
                color,
            });
            if instances.is_empty() {
                self.triangles.extend(geometry.triangles().iter().map(|_| None));
                continue;
            }

            let (classes, vertices) =
                Rows::of(geometry.attributes(), geometry.vertex_count()).classes();
            let (base, positions, bindings) =
                (self.wedges.len() as u32, geometry.positions(), bindings(geometry));
            for &vertex in &vertices {
                let (position, wedge) = (positions[vertex as usize], self.wedges.len() as u32);
                let cell = grid.cell(position);
                // Points that touch but move apart, such as lips, stay apart.
                let point =
                    *numbers.entry((cell, bindings[vertex as usize])).or_insert_with(|| {
                        let free = if custom { Freedom::Pinned } else { Freedom::Free };
                        let freedom = if locked.contains(&cell) { Freedom::Locked } else { free };
                        let position = frame.transform_point3(position.as_dvec3()).as_vec3().into();
                        self.points.push(SourcePoint { position, wedge, freedom });
                        self.points.len() as u32 - 1
                    });
                self.wedges.push(SourceWedge { point, part, vertex, chart: NONE });
            }
            let moving = largest.filter(|_| self.groups.contains(&Group::Motion));
            let motion =
                moving.map_or(Vec::new(), |anchor| signatures(scene, anchor, geometry, frame));
            self.add_values(geometry, &vertices, &motion);

            let first_face = self.faces.len();
            self.add_faces(
                geometry
                    .triangles()
                    .iter()
                    .map(|triangle| triangle.map(|v| base + classes[v as usize])),
            );
            self.add_charts(geometry, &vertices, base, first_face);
        }
    }

    fn add_values(&mut self, geometry: &Geometry, vertices: &[u32], motion: &[Vec4]) {
        let [normals, uv0, uv1, colors, tangents] =
            [Role::Normal, Role::Uv(0), Role::Uv(1), Role::Color(0), Role::Tangent]
                .map(|role| geometry.attribute(role));
        for vertex in vertices.iter().map(|&vertex| vertex as usize) {
            let read = |found: Option<&Attribute>, absent| {
                found.map_or(absent, |found| found.vec4(vertex, absent))
            };
            self.values.extend(self.groups.iter().map(|group| match group {
                Group::Normal => read(normals, Vec4::ZERO),
                Group::Uv => {
                    let (first, second) = (read(uv0, Vec4::ZERO), read(uv1, Vec4::ZERO));
                    Vec4::new(first.x, first.y, second.x, second.y)
                }
                Group::Color => read(colors, Vec4::ONE),
                Group::Motion => motion[vertex],
                Group::Tangent => read(tangents, Vec4::ZERO),
            }));
        }
    }

    fn add_faces(&mut self, triangles: impl ExactSizeIterator<Item = [u32; 3]>) {
        let mut seen = FxHashSet::with_capacity_and_hasher(triangles.len(), Default::default());
        for wedges in triangles {
            let points @ [a, b, c] = wedges.map(|wedge| self.wedges[wedge as usize].point);
            let [x, y, z] = wedges;
            if a != b && b != c && c != a && seen.insert([x, y, z].min([y, z, x]).min([z, x, y])) {
                let corners = points.map(|point| self.points[point as usize].position);
                self.triangles.push(Some(Triangle {
                    points,
                    wedge: x,
                    area: normal(corners).length() / 2.0,
                }));
                self.faces.push(wedges);
                self.face_points.push(points);
            } else {
                self.triangles.push(None);
            }
        }
    }

    /// Numbers the charts of the primitive whose wedges start at `base`.
    fn add_charts(&mut self, geometry: &Geometry, vertices: &[u32], base: u32, first_face: usize) {
        let continuous = |found: &&Attribute| {
            !matches!(found.role(), Role::Position | Role::Normal | Role::Tangent)
                && !deforms(found)
        };
        let attributes: Vec<_> = geometry
            .attributes()
            .iter()
            .filter(continuous)
            .map(|found| found.gather(vertices))
            .collect();
        let mut rows = Rows::of(&attributes, vertices.len());
        rows.add_column(
            &self.wedges[base as usize..].iter().map(|wedge| wedge.point).collect::<Vec<_>>(),
        );
        let mut sets = DisjointSets::new(vertices.len());
        for (wedge, first) in rows.first_equal().into_iter().enumerate() {
            sets.join(wedge as u32, first);
        }
        for &[a, b, c] in &self.faces[first_face..] {
            sets.join(a - base, b - base);
            sets.join(a - base, c - base);
        }
        let slot = self.slot(Group::Uv);
        for wedge in base as usize..self.wedges.len() {
            let uv = slot.map_or(Vec4::ZERO, |slot| self.values[wedge * self.groups.len() + slot]);
            let first = (base + sets.find(wedge as u32 - base)) as usize;
            if first == wedge {
                self.wedges[wedge].chart = self.charts.len() as u32;
                self.charts.push([uv; 2]);
            }
            self.wedges[wedge].chart = self.wedges[first].chart;
            let [low, high] = &mut self.charts[self.wedges[wedge].chart as usize];
            (*low, *high) = (low.min(uv), high.max(uv));
        }
    }

    /// Locks cut-out quads that stand alone: any collapse would tear the picture on them in half.
    fn lock_cards(&mut self) {
        for face in 0..self.faces.len() {
            let material = self.part_of_face(face as u32).primitive.material(0);
            let points = self.face_points[face];
            let valence = |point: &u32| self.incidence.corners(*point).len();
            if material.alpha != Alpha::Opaque
                && material.base_color_map.is_some()
                && points.iter().map(valence).sum::<usize>() <= 5
            {
                self.card_triangle_count += self.part_of_face(face as u32).instances;
                points
                    .iter()
                    .for_each(|&point| self.points[point as usize].freedom = Freedom::Locked);
            }
        }
    }
}
