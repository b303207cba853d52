//! What OBJ, STL and PLY share on their way into glTF.

use std::path::Path;

use glam::{DVec3, Vec3};
use serde_json::{Value, json};

use super::mtl::Library;
use super::{Document, Files};
use crate::mesh::{Attribute, local_origin};

/// Faces that come without normals are smooth across edges under this angle.
pub const CREASE: f32 = 60f32.to_radians();

/// A document in the making, with a root node for each mesh.
pub struct Import<'a> {
    pub document: Document,
    pub library: Library<'a>,
    path: &'a Path,
    /// Where the nodes stand: far from zero only if floats could not hold the positions otherwise.
    origin: DVec3,
    nodes: Vec<usize>,
}

impl<'a> Import<'a> {
    /// Starts on the model at `path`, which has these `positions`.
    pub fn new(path: &'a Path, files: &'a dyn Files, positions: &[DVec3]) -> Self {
        let (library, origin) = (Library::new(path, files), local_origin(positions));
        Self { document: Document::new(), library, path, origin, nodes: Vec::new() }
    }

    /// Returns the attribute for positions as the file states them.
    pub fn positions(&self, stated: impl Iterator<Item = DVec3>) -> Attribute {
        Attribute::new("POSITION", stated.map(|position| (position - self.origin).as_vec3().into()))
    }

    /// Stores a primitive with the library's material of that name, and returns its JSON.
    pub fn primitive(
        &mut self,
        mode: u32,
        material: &str,
        attributes: &[Attribute],
        indices: &[u32],
    ) -> Value {
        let mut primitive = json!({ "mode": mode });
        self.document.fill_primitive(&mut primitive, attributes, indices);
        primitive["material"] =
            self.library.convert_material(material, &mut self.document).0.into();
        primitive
    }

    /// Adds a mesh and its node. Without a name, they take the file's.
    pub fn add_mesh(&mut self, name: &str, primitives: Vec<Value>) {
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy();
        let name = if name.is_empty() { &*stem } else { name };
        self.document.check_spelling(name);
        let mesh = self.document.push("meshes", json!({ "name": name, "primitives": primitives }));
        let mut node = json!({ "name": name, "mesh": mesh });
        if self.origin != DVec3::ZERO {
            node["translation"] = json!(self.origin);
        }
        self.nodes.push(self.document.push("nodes", node));
    }

    pub fn finish(mut self) -> Document {
        self.document.set_scene(&self.nodes);
        self.document
    }
}

/// Splits a polygon, convex or not, into triangles with its winding.
pub fn triangulate(outline: &[DVec3]) -> Vec<usize> {
    let spokes =
        || outline.windows(2).map(|edge| (edge[0] - outline[0]).cross(edge[1] - outline[0]));
    let normal: DVec3 = spokes().sum();
    let fan_fits = spokes().all(|area| area.dot(normal) >= 0.0);
    let Some(normal) = normal.try_normalize().filter(|_| !fan_fits) else {
        return (2..outline.len()).flat_map(|corner| [0, corner - 1, corner]).collect();
    };
    let (x, y) = normal.any_orthonormal_pair();
    let flat = outline.iter().map(|&corner| [x, y].map(|axis| (corner - outline[0]).dot(axis)));
    let mut corners: Vec<usize> = Vec::new();
    earcut::Earcut::new().earcut(flat, &[], &mut corners);
    for [a, b, c] in corners.as_chunks_mut().0 {
        if (outline[*b] - outline[*a]).cross(outline[*c] - outline[*a]).dot(normal) < 0.0 {
            std::mem::swap(b, c);
        }
    }
    corners
}

/// Returns a stated normal at length 1, unless it has no direction.
pub fn direction(stated: DVec3) -> Option<Vec3> {
    stated.as_vec3().try_normalize().filter(|normal| normal.is_normalized())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_concave_polygon_keeps_its_area_and_winding() {
        let dart = [[0., 0., 0.], [2., 1., 0.], [4., 0., 0.], [2., 4., 0.]].map(DVec3::from);
        let area = |t: &[usize]| (dart[t[1]] - dart[t[0]]).cross(dart[t[2]] - dart[t[0]]).z / 2.0;
        assert_eq!(triangulate(&dart).chunks(3).map(area).collect::<Vec<_>>(), [3.0, 3.0]);
    }
}
