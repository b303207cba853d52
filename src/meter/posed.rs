//! A scene in one pose, flattened into the arrays that the rasteriser walks.

use glam::{DAffine3, DMat3, Mat3A, Vec3A, Vec4};

use super::sample::Filtering;
use super::shade::{COLOR, GROUPS, NORMAL, Surface, TANGENT, UVS};
use crate::mesh::{Attribute, Geometry, Placement, Role, Scene, Sphere};

/// Every instance's triangles, in a space where the scene's sphere is the unit sphere.
#[derive(Default)]
pub struct Posed<'a> {
    pub positions: Vec<Vec3A>,
    /// For each group of varyings: one for each vertex, if some surface needs that group.
    pub varyings: [Vec<Vec4>; GROUPS],
    pub triangles: Vec<Triangle>,
    /// One for each primitive of each mesh.
    pub surfaces: Vec<Surface<'a>>,
}

#[derive(Clone, Copy)]
pub struct Triangle {
    pub vertices: [u32; 3],
    pub surface: u32,
}

impl<'a> Posed<'a> {
    pub fn new(scene: &'a Scene, pose: usize, sphere: Sphere, filtering: &Filtering) -> Self {
        let pose = &scene.poses[pose];
        let mut posed = Self::default();
        let mut first_surfaces = Vec::new();
        for mesh in &scene.meshes {
            first_surfaces.push(posed.surfaces.len() as u32);
            let surface = |primitive| Surface::new(primitive, pose.variant(), filtering);
            posed.surfaces.extend(mesh.primitives.iter().map(surface));
        }
        let mut needs = [false; GROUPS];
        posed.surfaces.iter().flat_map(|own| &own.groups).for_each(|&group| needs[group] = true);
        for (&mesh, placement) in scene.instances.iter().zip(&pose.placements) {
            let mirrored = placement.matrices[0].matrix3.determinant() < 0.0;
            for (geometry, surface) in scene.meshes[mesh].geometries().zip(first_surfaces[mesh]..) {
                let base = posed.positions.len() as u32;
                posed.add_vertices(geometry, placement, sphere, needs);
                posed.triangles.extend(geometry.triangles().iter().map(|&[a, b, c]| {
                    let vertices = if mirrored { [a, c, b] } else { [a, b, c] };
                    Triangle { vertices: vertices.map(|vertex| base + vertex), surface }
                }));
            }
        }
        posed
    }

    fn add_vertices(
        &mut self,
        geometry: &Geometry,
        placement: &Placement,
        sphere: Sphere,
        needs: [bool; GROUPS],
    ) {
        let transform = placement.transforms(geometry);
        let [position, normal, tangent] = [Role::Position, Role::Normal, Role::Tangent]
            .map(|role| placement.morphed(geometry, role));
        let [tangents, uv0, uv1, colors] =
            [Role::Tangent, Role::Uv(0), Role::Uv(1), Role::Color(0)]
                .map(|role| geometry.attribute(role));
        let rigid = (placement.matrices.len() == 1).then(|| Turn::of(&placement.matrices[0]));
        for vertex in 0..geometry.vertex_count() {
            let transform = transform(vertex);
            let world = transform.transform_point3(position(vertex).as_dvec3());
            self.positions.push(((world - sphere.center) / sphere.radius).as_vec3().into());

            let turn = rigid.unwrap_or_else(|| Turn::of(&transform));
            let value = |attribute: Option<&Attribute>, absent| {
                attribute.map_or(absent, |attribute| attribute.vec4(vertex, absent))
            };
            let normal = (turn.normals * Vec3A::from(normal(vertex))).normalize_or_zero();
            self.varyings[NORMAL].push(normal.extend(0.0));
            if needs[UVS] {
                let (first, second) = (value(uv0, Vec4::ZERO), value(uv1, Vec4::ZERO));
                self.varyings[UVS].push(Vec4::new(first.x, first.y, second.x, second.y));
            }
            if needs[TANGENT] {
                let along = (turn.tangents * Vec3A::from(tangent(vertex))).normalize_or_zero();
                self.varyings[TANGENT]
                    .push(along.extend(value(tangents, Vec4::ONE).w * turn.mirror));
            }
            if needs[COLOR] {
                self.varyings[COLOR].push(value(colors, Vec4::ONE));
            }
        }
    }
}

/// What a transform does to directions, their length aside.
#[derive(Clone, Copy)]
struct Turn {
    tangents: Mat3A,
    normals: Mat3A,
    /// -1 if it mirrors, and otherwise 1.
    mirror: f32,
}

impl Turn {
    fn of(transform: &DAffine3) -> Self {
        let DMat3 { x_axis, y_axis, z_axis } = transform.matrix3;
        let largest = x_axis.abs().max(y_axis.abs()).max(z_axis.abs()).max_element();
        let tangents = Mat3A::from((transform.matrix3 * largest.recip()).as_mat3());
        let (x, y, z) = (tangents.x_axis, tangents.y_axis, tangents.z_axis);
        let mirror = tangents.determinant().signum();
        Self {
            tangents,
            normals: Mat3A::from_cols(y.cross(z), z.cross(x), x.cross(y)) * mirror,
            mirror,
        }
    }
}

/// Numbers the items that `count` counts through all meshes and primitives of `scene`. Returns those
/// numbers in the order in which a [`Posed`] holds the items, once for each instance.
pub fn stored_numbers(scene: &Scene, count: impl Fn(&Geometry) -> usize) -> Vec<u32> {
    let mut starts = vec![0];
    for mesh in &scene.meshes {
        starts.push(starts[starts.len() - 1] + mesh.geometries().map(&count).sum::<usize>() as u32);
    }
    scene.instances.iter().flat_map(|&mesh| starts[mesh]..starts[mesh + 1]).collect()
}

/// Returns the number of each posed triangle through all meshes and primitives.
pub fn stored_triangles(scene: &Scene) -> Vec<u32> {
    stored_numbers(scene, |geometry| geometry.triangles().len())
}
