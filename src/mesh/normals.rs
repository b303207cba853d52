//! Normals and tangents for geometry that comes without them.

use glam::Vec3;

use super::{Attribute, Geometry, Incidence, Role, Rows};

/// A normal at a crease is averaged from this many triangles at most, or a large fan would take hours.
const MOST_NEIGHBOURS: usize = 1024;

impl Geometry {
    /// Gives each triangle its own normal, which is how glTF draws a mesh that has none.
    pub fn with_flat_normals(&self) -> Self {
        let normals = self.face_normals().into_iter().map(|normal| normal.to_array());
        self.with_corner_attribute(Attribute::new("NORMAL", normals.flat_map(|normal| [normal; 3])))
    }

    /// Averages the normals of triangles that meet at less than `crease` radians, by their angles.
    pub fn with_smooth_normals(&self, crease: f32) -> Self {
        let normals = self.smooth_corner_normals(crease).into_iter().map(Into::into);
        self.with_corner_attribute(Attribute::new("NORMAL", normals))
    }

    pub(crate) fn smooth_corner_normals(&self, crease: f32) -> Vec<Vec3> {
        let (positions, faces) = (self.positions(), self.face_normals());
        let first = Rows::of(self.attribute(Role::Position), positions.len()).first_equal();
        let points: Vec<u32> = self.indices().iter().map(|&v| first[v as usize]).collect();
        let incidence = Incidence::new(&points, positions.len());
        let angles: Vec<f32> = (self.triangles().iter())
            .flat_map(|triangle| {
                let [a, b, c] = triangle.map(|vertex| positions[vertex as usize]);
                [(b - a, c - a), (c - b, a - b), (a - c, b - c)]
            })
            .map(
                |(u, v)| {
                    if u.cross(v).try_normalize().is_some() { u.angle_between(v) } else { 0.0 }
                },
            )
            .collect();
        let face = |corner: &u32| faces[*corner as usize / 3];
        let weighted = |corner: &u32| face(corner) * angles[*corner as usize];
        let (least_cosine, half_cosine) = (crease.cos(), (crease / 2.0).cos());
        let mut normals = vec![Vec3::ZERO; points.len()];
        for around in (0..positions.len() as u32).map(|point| incidence.corners(point)) {
            // Faces within half the angle of their mean have no crease among them, as most do.
            let mean = around.iter().map(weighted).sum::<Vec3>().try_normalize();
            let mean =
                mean.filter(|mean| around.iter().all(|own| face(own).dot(*mean) > half_cosine));
            for corner in around {
                normals[*corner as usize] = mean.unwrap_or_else(|| {
                    let others = around.iter().step_by(around.len().div_ceil(MOST_NEIGHBOURS));
                    let near = others.filter(|other| face(other).dot(face(corner)) >= least_cosine);
                    near.map(weighted).sum::<Vec3>().normalize_or(face(corner))
                });
            }
        }
        normals
    }

    /// Adds the MikkTSpace tangents that a glTF viewer would compute, given normals and `uv_set`.
    pub fn with_tangents(&self, uv_set: usize) -> Option<Self> {
        let (normals, uvs) = (self.attribute(Role::Normal)?, self.attribute(Role::Uv(uv_set))?);
        let tangents = meshopt::generate_tangents(
            Some(self.indices()),
            bytemuck::cast_slice(self.positions()),
            normals.values.as_chunks().0,
            uvs.values.as_chunks().0,
            meshopt::TangentOptions::Compatible,
        );
        // glTF's V axis points down the image, and its bitangent up.
        let tangents = tangents.into_iter().map(|[x, y, z, sign]| {
            Vec3::new(x, y, z).normalize_or(Vec3::X).extend(-sign).to_array()
        });
        Some(self.with_corner_attribute(Attribute::new("TANGENT", tangents)))
    }

    fn face_normals(&self) -> Vec<Vec3> {
        let positions = self.positions();
        let normal = |triangle: &[u32; 3]| {
            let [a, b, c] = triangle.map(|vertex| positions[vertex as usize].as_dvec3());
            (b - a).cross(c - a).try_normalize().map_or(Vec3::Y, |normal| normal.as_vec3())
        };
        self.triangles().iter().map(normal).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two triangles that meet at a right angle along the X axis.
    fn hinge() -> Geometry {
        let positions = [[0., 0., 0.], [1., 0., 0.], [0., 1., 0.], [0., 0., -1.]];
        let uvs = [[0., 1.], [1., 1.], [0., 0.], [0., 0.]];
        let attributes =
            vec![Attribute::new("POSITION", positions), Attribute::new("TEXCOORD_0", uvs)];
        Geometry::new(attributes, vec![[0, 1, 2], [1, 0, 3]]).unwrap()
    }

    #[test]
    fn only_edges_under_the_crease_angle_are_smoothed() {
        assert_eq!(hinge().with_smooth_normals(1.0).vertex_count(), 6);
        let smooth = hinge().with_smooth_normals(2.0);
        assert_eq!(smooth.vertex_count(), 4);
        let normal = smooth.attribute(Role::Normal).unwrap().vec3(0);
        assert!(normal.abs_diff_eq(Vec3::new(0.0, -1.0, 1.0).normalize(), 1e-6));
    }

    #[test]
    fn an_upright_image_has_its_bitangent_up() {
        let geometry = hinge().with_flat_normals().with_tangents(0).unwrap();
        assert_eq!(geometry.attribute(Role::Tangent).unwrap().row(0), [1.0, 0.0, 0.0, 1.0]);
    }
}
