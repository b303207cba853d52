//! From OBJ to glTF: a mesh for each object or group, a primitive for each batch.

use std::f32::consts::PI;
use std::path::Path;

use glam::Vec3;
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::{Batch, Corner, Obj, Object, Shading};
use crate::format::gltf::mode;
use crate::format::import::{CREASE, Import};
use crate::format::{Document, Files, FormatError};
use crate::mesh::{Attribute, Geometry};

pub fn convert(obj: &Obj, path: &Path, files: &dyn Files) -> Result<Document, FormatError> {
    obj.require_elements()?;
    let mut import = Import::new(path, files, &obj.positions);
    if let Some((line, fault)) = obj.unreadable.values().min() {
        let count = obj.unreadable.len();
        import.document.warn(format!(
            "line {line}: {fault}; the model does without such lines, of which it has {count}"
        ));
    }
    obj.describe_unread_statements().for_each(|warning| import.document.warn(warning));
    for statement in &obj.libraries {
        import.library.read(statement, &mut import.document)?;
    }
    let mut latest = Latest(vec![0; obj.positions.len()]);
    for objects in obj.objects.chunk_by(|a, b| a.is_group && b.is_group) {
        let normals = obj.corner_normals(objects, &import, &mut latest);
        let mut remaining_normals = &normals[..];
        for object in objects {
            let convert_batch = |batch: &Batch| {
                let count = if batch.arity == 3 { batch.corners.len() } else { 0 };
                let normals =
                    remaining_normals.split_off(..count).expect("each corner has a normal");
                obj.primitive(batch, normals, &mut import, &mut latest)
            };
            let primitives = object.batches.iter().map(convert_batch).collect();
            import.add_mesh(&object.name, primitives);
        }
    }
    Ok(import.finish())
}

impl Obj {
    /// Returns a normal for each corner of the triangles of `objects`, batch after batch.
    fn corner_normals(
        &self,
        objects: &[Object],
        import: &Import,
        latest: &mut Latest,
    ) -> Vec<Vec3> {
        let stated = |corner: Corner| match corner.shading {
            Shading::Normal(normal) => self.normals[normal as usize],
            _ => Vec3::ZERO,
        };
        let batches =
            objects.iter().flat_map(|object| &object.batches).filter(|batch| batch.arity == 3);
        let mut normals: Vec<[Vec3; 3]> = Vec::new();
        // The faces that lack a normal, each with its number and its positions.
        let mut groups: FxHashMap<Shading, Vec<(u32, [u32; 3])>> = FxHashMap::default();
        for (face, corners) in (0..).zip(batches.flat_map(|batch| batch.corners.as_chunks().0)) {
            normals.push(corners.map(stated));
            if normals[face as usize].contains(&Vec3::ZERO) {
                let grouped = matches!(corners[0].shading, Shading::Group(_));
                let group = if grouped { corners[0].shading } else { Shading::Unstated };
                groups.entry(group).or_default().push((face, corners.map(|own| own.position)));
            }
        }
        for (group, faces) in groups {
            let (used, indices) =
                latest.share(faces.iter().flat_map(|face| face.1).map(|own| (own as usize, ())));
            let positions = import.positions(used.iter().map(|v| self.positions[v.0]));
            let patch = Geometry::derived(vec![positions], bytemuck::cast_vec(indices));
            let crease = if group == Shading::Unstated { CREASE } else { PI };
            for (face, made) in faces.iter().zip(patch.smooth_corner_normals(crease).as_chunks().0)
            {
                normals[face.0 as usize] = *made;
            }
        }
        normals.into_flattened()
    }

    fn primitive(
        &self,
        batch: &Batch,
        normals: &[Vec3],
        import: &mut Import,
        latest: &mut Latest,
    ) -> Value {
        let (_, textured) = import.library.convert_material(&batch.material, &mut import.document);
        let vertex = |(index, corner): (usize, &Corner)| {
            let normal = normals.get(index).unwrap_or(&Vec3::ZERO);
            (corner.position as usize, (corner.uv, *normal))
        };
        let (vertices, mut indices) = latest.share(batch.corners.iter().enumerate().map(vertex));
        let uvs = vertices.iter().map(|vertex| self.uvs.get(vertex.1.0 as usize));

        let mut attributes = vec![import.positions(vertices.iter().map(|v| self.positions[v.0]))];
        if !normals.is_empty() {
            let normals = vertices.iter().map(|vertex| vertex.1.1.to_array());
            attributes.push(Attribute::new("NORMAL", normals));
        }
        if textured || uvs.clone().any(|uv| uv.is_some()) {
            attributes.push(Attribute::new("TEXCOORD_0", uvs.map(|uv| *uv.unwrap_or(&[0.0; 2]))));
        }
        if !self.colors.is_empty() {
            attributes.push(Attribute::new("COLOR_0", vertices.iter().map(|v| self.colors[v.0])));
        }
        let (attributes, merged) = Attribute::indexed(&attributes);
        indices.iter_mut().for_each(|index| *index = merged[*index as usize]);
        let mode = [mode::POINTS, mode::LINES, mode::TRIANGLES][batch.arity - 1];
        import.primitive(mode, &batch.material, &attributes, &indices)
    }
}

/// For each position, the vertex that was last made there.
struct Latest(Vec<u32>);

impl Latest {
    /// Returns vertices for `corners`, each a position with more to it, and the index of each corner.
    ///
    /// Nearly every corner repeats the last at its position, which takes no hashing to find out.
    /// That leaves few equal vertices for a thorough merge.
    fn share<T: PartialEq>(
        &mut self,
        corners: impl Iterator<Item = (usize, T)>,
    ) -> (Vec<(usize, T)>, Vec<u32>) {
        let mut vertices = Vec::new();
        let index = |corner: (usize, T)| {
            let latest = &mut self.0[corner.0];
            if vertices.get(*latest as usize) != Some(&corner) {
                *latest = vertices.len() as u32;
                vertices.push(corner);
            }
            *latest
        };
        let indices = corners.map(index).collect();
        (vertices, indices)
    }
}
