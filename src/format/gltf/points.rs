//! The primitives of a document that are drawn as points.

use glam::{Vec3, Vec4};

use super::accessor::Accessors;
use super::schema::{self, mode};
use super::{Document, as_index};
use crate::format::FormatError;
use crate::format::limits::check_elements;
use crate::mesh::{Cloud, Model, Stance};

impl Document {
    /// Returns the points in the scene of `model`, which was read from this document.
    pub(in crate::format) fn points(&self, model: &Model) -> Result<Cloud, FormatError> {
        let accessors = Accessors::new(self)?;
        let meshes: Vec<schema::Mesh> = self.typed("meshes")?;
        let world = model.world_transforms(Stance::Rest);
        let (mut cloud, mut is_colored) = (Cloud::default(), false);
        for instance in model.instances.iter().filter(|instance| instance.shown) {
            let primitives = meshes[instance.mesh].primitives.iter();
            for json in primitives.filter(|json| json.mode == Some(mode::POINTS)) {
                let accessor = |name| {
                    json.attributes.get(name).and_then(as_index).map(|index| accessors.get(index))
                };
                let Some(positions) = accessor("POSITION").transpose()? else { continue };
                let colors = accessor("COLOR_0")
                    .transpose()?
                    .filter(|colors| colors.count == positions.count);
                // The model has checked the indices against the positions.
                let rows = json.indices.map(|index| accessors.get(index)?.indices()).transpose()?;
                let count = rows.as_ref().map_or(positions.count, Vec::len);
                check_elements(cloud.positions.len().saturating_add(count), "points")?;

                let positions = positions.attribute("POSITION", None, rows.as_deref())?;
                let colors = colors
                    .map(|own| own.attribute("COLOR_0", None, rows.as_deref()))
                    .transpose()?;
                is_colored |= colors.is_some();
                for point in 0..count {
                    let position = positions.vec4(point, Vec4::ZERO).truncate().as_dvec3();
                    cloud.positions.push(world[instance.node].transform_point3(position));
                    cloud.colors.push(
                        colors
                            .as_ref()
                            .map_or(Vec3::ONE, |own| own.vec4(point, Vec4::ONE).truncate()),
                    );
                }
            }
        }
        Ok(if is_colored { cloud } else { cloud.positions.into() })
    }
}
