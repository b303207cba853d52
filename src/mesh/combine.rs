//! Transforming geometry into a common space, and concatenating it.

use glam::{DAffine3, Vec3};

use super::attribute::{Attribute, Role, Storage};
use super::chain::LevelPrimitive;
use super::geometry::Geometry;

impl Geometry {
    /// Returns the geometry in another space, where the same side of each triangle is its front.
    ///
    /// `matrix` must be invertible, and the geometry must have no morph targets.
    pub(crate) fn transform_by(&self, matrix: DAffine3) -> Self {
        if matrix == DAffine3::IDENTITY {
            return self.clone();
        }
        let (normal_matrix, is_mirrored) =
            (matrix.matrix3.inverse().transpose(), is_mirrored(matrix));
        let transform_attribute = |source: &Attribute| {
            let (role, mut attribute) = (source.role(), source.clone());
            if !matches!(role, Role::Position | Role::Normal | Role::Tangent) {
                return attribute;
            }
            attribute.storage = Storage::F32;
            for row in attribute.values.chunks_exact_mut(source.width) {
                let vector = Vec3::from_slice(row).as_dvec3();
                let transformed = match role {
                    Role::Position => {
                        matrix.transform_point3(vector).as_vec3().clamp(Vec3::MIN, Vec3::MAX)
                    }
                    Role::Normal => (normal_matrix * vector).normalize_or(vector).as_vec3(),
                    _ => (matrix.matrix3 * vector).normalize_or(vector).as_vec3(),
                };
                transformed.write_to_slice(row);
                row[3..]
                    .iter_mut()
                    .filter(|_| is_mirrored)
                    .for_each(|handedness| *handedness = -*handedness);
            }
            attribute
        };
        let orient = |&[a, b, c]: &[u32; 3]| if is_mirrored { [b, a, c] } else { [a, b, c] };
        Self::derived(
            self.attributes().iter().map(transform_attribute).collect(),
            self.triangles().iter().map(orient).collect(),
        )
    }

    /// Returns the geometry with all its weight on the skin's joint at index `joint`.
    pub(crate) fn bind_to_joint(&self, joint: usize) -> Self {
        let create_attribute = |name, first: f32| {
            Attribute::new(name, std::iter::repeat_n([first, 0.0, 0.0, 0.0], self.vertex_count()))
        };
        let mut attributes = self.attributes().to_vec();
        attributes
            .retain(|attribute| !matches!(attribute.role(), Role::Joints(_) | Role::Weights(_)));
        let storage = Storage::U16 { normalized: false };
        attributes.push(Attribute { storage, ..create_attribute("JOINTS_0", joint as f32) });
        attributes.push(create_attribute("WEIGHTS_0", 1.0));
        Self::derived(attributes, self.triangles().to_vec())
    }

    /// Returns the triangles of all `parts`, with the attributes that all of them have.
    pub(crate) fn concatenate(parts: &[Self]) -> Self {
        let concatenate_attribute = |first: &Attribute| {
            let is_same =
                |other: &&Attribute| other.name == first.name && other.width == first.width;
            let sources: Vec<&Attribute> = parts
                .iter()
                .map(|part| part.attributes().iter().find(is_same))
                .collect::<Option<_>>()?;
            let storage = match first.role() {
                _ if sources.iter().all(|source| source.storage == first.storage) => first.storage,
                Role::Joints(_) => Storage::U16 { normalized: false },
                _ => Storage::F32,
            };
            let values = sources.iter().flat_map(|source| &source.values).copied().collect();
            Some(Attribute { storage, ..first.with_values(values) })
        };
        let (mut triangles, mut first_vertex) = (Vec::new(), 0);
        for part in parts {
            triangles.extend(
                part.triangles()
                    .iter()
                    .map(|triangle| triangle.map(|vertex| vertex + first_vertex)),
            );
            first_vertex += part.vertex_count() as u32;
        }
        let attributes = parts.first().map_or(&[][..], Self::attributes);
        Self::derived(attributes.iter().filter_map(concatenate_attribute).collect(), triangles)
    }
}

impl LevelPrimitive {
    /// Like [`Geometry::transform_by`], and keeps any strip.
    pub(crate) fn transform_by(self, matrix: DAffine3) -> Self {
        let mut strip = self.strip;
        // One more index at its start reverses every triangle of a strip.
        if let Some(strip) = strip.as_mut().filter(|strip| !strip.is_empty() && is_mirrored(matrix))
        {
            strip.insert(0, strip[0]);
        }
        Self { geometry: self.geometry.transform_by(matrix), strip }
    }
}

fn is_mirrored(matrix: DAffine3) -> bool {
    matrix.matrix3.determinant() < 0.0
}

#[cfg(test)]
mod tests {
    use glam::DVec3;

    use super::*;
    use crate::schema::strip_triangles;

    #[test]
    fn a_mirrored_list_or_strip_faces_along_its_normals() {
        let sheet = Geometry::grid(1, 1, |uv| uv.extend(uv.x)).with_smooth_normals(1.0);
        let matrix = DAffine3::from_scale(DVec3::new(-3.0, 1.0, 0.5));
        let level = LevelPrimitive::from_strip(&sheet, vec![0, 1, 2, 3]).transform_by(matrix);
        let (positions, normals) =
            (level.geometry.positions(), level.geometry.attribute(Role::Normal).unwrap());
        let triangles: Vec<_> = strip_triangles(level.indices())
            .chain(level.geometry.triangles().iter().copied())
            .collect();
        assert_eq!(triangles.len(), 4);
        for triangle in triangles {
            let [a, b, c] = triangle.map(|vertex| positions[vertex as usize]);
            assert!(
                (b - a)
                    .cross(c - a)
                    .normalize()
                    .abs_diff_eq(normals.vec3(triangle[0] as usize), 1e-5)
            );
        }
    }

    #[test]
    fn concatenation_keeps_the_common_attributes() {
        let sheet = Geometry::grid(1, 1, |uv| uv.extend(0.0));
        let joined = Geometry::concatenate(&[sheet.bind_to_joint(3), sheet]);
        let names: Vec<_> =
            joined.attributes().iter().map(|attribute| attribute.name.as_str()).collect();
        assert_eq!((names, joined.vertex_count()), (vec!["POSITION", "TEXCOORD_0"], 8));
        assert_eq!(joined.triangles()[2], [4, 5, 6]);
    }
}
