//! A file read for its shape alone: as points, or as triangles.

use std::path::Path;

use glam::DVec3;

use super::files::require;
use super::limits::check_elements;
use super::obj::Obj;
use super::ply::Ply;
use super::{Files, FormatError, Kind, Source, xyz};
use crate::mesh::{
    Attribute, Cloud, Geometry, Material, Mesh, Model, Primitive, Scene, Stance, local_origin,
};

/// What a scan or a model shows.
#[derive(Clone, Debug)]
pub enum Shape {
    /// From a file with more points than triangles.
    Points(Cloud),
    /// The scene that a viewer opens, at rest.
    Surface(Scene),
}

impl Shape {
    /// Reads an XYZ file (`.xyz`, `.pts`, `.csv`, `.tsv`, `.txt`, `.asc`) or a model of any [`Kind`].
    pub fn read(path: &Path, files: &dyn Files) -> Result<Self, FormatError> {
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let shape = match (&*ending, Kind::of(path)) {
            ("ply", _) => Self::of_ply(&Ply::parse(&require(files, path)?)?)?,
            ("xyz" | "pts" | "csv" | "tsv" | "txt" | "asc", _) => {
                Self::Points(xyz::parse(&require(files, path)?)?)
            }
            (_, None) => return Err(FormatError::UnknownShape),
            (_, Some(Kind::Obj))
                if let Some(cloud) = Obj::parse(&require(files, path)?)?.loose_vertices() =>
            {
                Self::Points(cloud)
            }
            _ => {
                let Source { document, model, .. } = Source::read_unbaked(path, files)?;
                let (cloud, scene) = (document.points(&model)?, model.scene(&[Stance::Rest]));
                if cloud.positions.len() >= scene.triangle_count() {
                    Self::Points(cloud)
                } else {
                    Self::Surface(scene)
                }
            }
        };
        if let Self::Surface(scene) = &shape {
            check_elements(scene.triangle_count(), "triangles")?;
        }
        Ok(shape)
    }

    fn of_ply(ply: &Ply) -> Result<Self, FormatError> {
        let cloud = ply.cloud()?;
        let triangles = ply.triangles(&cloud)?;
        let Some(&[first, ..]) = triangles.first() else { return Ok(Self::Points(cloud)) };
        let origin = local_origin(&cloud.positions);
        // No triangle uses a vertex that is not finite, so any other can stand in for it.
        let finite = |position: &DVec3| {
            if position.is_finite() { *position } else { cloud.positions[first as usize] }
        };
        let positions =
            cloud.positions.iter().map(|position| (finite(position) - origin).as_vec3().into());
        let mut attributes = vec![Attribute::new("POSITION", positions)];
        if !cloud.colors.is_empty() {
            attributes
                .push(Attribute::new("COLOR_0", cloud.colors.iter().map(|color| color.to_array())));
        }
        let geometry = Geometry::new(attributes, triangles)
            .map_err(|cause| FormatError::invalid("the mesh", cause))?;
        let mut model = Model::from(Mesh::from(Primitive::new(geometry, Material::default())));
        model.nodes[0].rest.translation = origin;
        Ok(Self::Surface(model.scene(&[Stance::Rest])))
    }
}
