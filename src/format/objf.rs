//! OBJF, the OBJ dialect in which each `t` line is a triangle strip.

use std::fmt::Write;
use std::path::Path;

use glam::{DVec3, Vec3};

use super::files::require;
use super::obj::Obj;
use super::{Files, FormatError, Kind, Source};
use crate::mesh::{Role, Rows};

/// A file's triangles over its positions alone.
#[derive(Clone, Debug, Default)]
pub struct Connectivity {
    /// For an OBJ file, its `v` lines in order.
    pub positions: Vec<Vec3>,
    /// The triangles of all meshes.
    pub triangles: Vec<[u32; 3]>,
}

impl Connectivity {
    /// Reads an OBJ file's own vertex numbers, or joins each glTF primitive by position.
    pub fn read(path: &Path, files: &dyn Files) -> Result<Self, FormatError> {
        if Kind::of(path) == Some(Kind::Obj) {
            let obj = Obj::parse(&require(files, path)?)?;
            obj.require_elements()?;
            let batches = obj.objects.iter().flat_map(|object| &object.batches);
            let faces =
                batches.filter(|batch| batch.arity == 3).flat_map(|b| b.corners.as_chunks().0);
            let triangles = faces.map(|face| face.map(|corner| corner.position)).collect();
            // A vertex that could not be read is in no triangle, and only holds its number.
            let position = |own: &DVec3| if own.is_nan() { Vec3::ZERO } else { own.as_vec3() };
            return Ok(Self { positions: obj.positions.iter().map(position).collect(), triangles });
        }
        let mut all = Self::default();
        for geometry in Source::read(path, files)?.model.meshes.iter().flat_map(|m| m.geometries())
        {
            let rows = Rows::of(geometry.attribute(Role::Position), geometry.vertex_count());
            let ((classes, firsts), base) = (rows.classes(), all.positions.len() as u32);
            all.positions.extend(firsts.iter().map(|&first| geometry.positions()[first as usize]));
            let renumber =
                |triangle: &[u32; 3]| triangle.map(|vertex| base + classes[vertex as usize]);
            all.triangles.extend(geometry.triangles().iter().map(renumber));
        }
        Ok(all)
    }
}

/// Returns the text of an OBJF file, whose vertex numbers count from 1.
pub fn objf(positions: &[Vec3], strips: &[Vec<u32>]) -> String {
    let mut text = String::new();
    for Vec3 { x, y, z } in positions {
        _ = writeln!(text, "v {x} {y} {z}");
    }
    for strip in strips {
        text.push('t');
        strip.iter().for_each(|vertex| _ = write!(text, " {}", vertex + 1));
        text.push('\n');
    }
    text
}
