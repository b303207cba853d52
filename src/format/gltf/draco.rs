//! `KHR_draco_mesh_compression`, undone on reading: Bevy does not load it.

use std::collections::BTreeMap;

use draco_core::{DataType, DecodeLimits, DecoderBuffer, Mesh, MeshDecoder};
use serde_json::Value;

use super::accessor::Accessors;
use super::schema::{self, mode};
use super::{Document, as_index, remove_extension};
use crate::format::error::lookup;
use crate::format::{FormatError, MAX_BYTES, MAX_TRIANGLES};
use crate::mesh::{Attribute, Storage};

pub const DRACO: &str = "KHR_draco_mesh_compression";

/// What one compressed primitive holds.
#[derive(Default)]
struct Decoded {
    /// Each with its accessor.
    attributes: Vec<(usize, Attribute)>,
    /// Empty for points.
    indices: Vec<u32>,
}

impl Document {
    /// Gives the accessors of compressed primitives their data, each at the index that it had.
    pub(super) fn decode_draco(&mut self) -> Result<(), FormatError> {
        let (accessors, mut all) = (Accessors::new(self)?, Vec::new());
        for (place, primitive) in self.primitives()? {
            if let Some(draco) = &primitive.extensions.draco {
                let positions = primitive.attributes.get("POSITION").and_then(as_index);
                let plain = positions.and_then(|own| self.json["accessors"][own].get("bufferView"));
                // A file may carry plain data too, which has not been rounded.
                let decoded = if plain.is_some() && !self.requires(DRACO) {
                    Decoded::default()
                } else {
                    let bytes = lookup(&self.views, draco.buffer_view, "buffer view")?;
                    let name = format!("mesh {}, primitive {}", place[0], place[1]);
                    decode(bytes, draco, &primitive, &accessors)
                        .map_err(|fault| FormatError::invalid(name, fault))?
                };
                all.push((place, draco.buffer_view, primitive.indices, decoded));
            }
        }
        self.forget_extension(DRACO);
        if all.is_empty() {
            return Ok(());
        }
        self.recycling_views(|document| {
            // Primitives share accessors where they share data, and sometimes where they do not.
            let mut filled = BTreeMap::new();
            for (place, view, indices, decoded) in all {
                for (old, attribute) in &decoded.attributes {
                    let encode = |own: &mut Self| own.encode(attribute, true);
                    let index = document.fill(Some(*old), view, &mut filled, encode);
                    document.primitive_mut(place)["attributes"][&attribute.name] = index.into();
                }
                if !decoded.indices.is_empty() {
                    let encode = |own: &mut Self| own.encode_indices(&decoded.indices);
                    let index = document.fill(indices, view, &mut filled, encode);
                    document.primitive_mut(place)["indices"] = index.into();
                    document.primitive_mut(place)["mode"] = mode::TRIANGLES.into();
                }
                remove_extension(document.primitive_mut(place), DRACO);
            }
        });
        Ok(())
    }

    /// Returns an accessor with data from `view`: the `old` one, unless it is `filled` from another.
    fn fill(
        &mut self,
        old: Option<usize>,
        view: usize,
        filled: &mut BTreeMap<usize, usize>,
        encode: impl FnOnce(&mut Self) -> Value,
    ) -> usize {
        if let Some(old) = old.filter(|old| filled.get(old) == Some(&view)) {
            return old;
        }
        let new = encode(self);
        let Some(old) = old.filter(|old| !filled.contains_key(old)) else {
            return self.push("accessors", new);
        };
        filled.insert(old, view);
        self.replace_accessor(old, new);
        old
    }
}

fn decode(
    bytes: &[u8],
    draco: &schema::Draco,
    primitive: &schema::Primitive,
    accessors: &Accessors,
) -> Result<Decoded, Box<dyn std::error::Error>> {
    let limits = DecodeLimits::default()
        .with_max_faces(MAX_TRIANGLES as u64)
        .with_max_points(3 * MAX_TRIANGLES as u64)
        .with_max_decoded_bytes(MAX_BYTES as u64);
    let mut mesh = Mesh::new();
    MeshDecoder::new()
        .decode(&mut DecoderBuffer::new(bytes).with_limits(limits), &mut mesh)
        .map_err(|error| format!("its Draco data cannot be decoded: {error}"))?;
    if mesh.num_points() == 0 {
        return Err("its Draco data has no vertices".into());
    }
    primitive.indices.map(|index| accessors.get(index)).transpose()?;

    let mut attributes = Vec::new();
    for (name, json) in &primitive.attributes {
        let Some((index, &id)) = as_index(json).zip(draco.attributes.get(name)) else { continue };
        let (accessor, stored) = (accessors.get(index)?, mesh.attribute_by_unique_id(id));
        let stored = stored.ok_or_else(|| format!("its Draco data has no {name} attribute"))?;
        let (width, storage) = (accessor.width, accessor.storage);
        accessors.reserve(mesh.num_points().saturating_mul(width))?;
        let mut values = stored.read_f32s(mesh.num_points(), width);
        if let Some(unit) = storage.unit().filter(|_| stored.data_type() != DataType::Float32) {
            values.iter_mut().for_each(|value| *value = (*value / unit).max(-1.0));
        }
        let mut attribute = Attribute { name: name.clone(), target: None, width, storage, values };
        // Draco rounds each component on its own.
        if storage == Storage::F32 {
            attribute.normalize_directions();
        }
        attributes.push((index, attribute));
    }
    accessors.reserve(3 * mesh.num_faces())?;
    let indices = mesh.faces().as_flattened().iter().map(|point| point.0).collect();
    Ok(Decoded { attributes, indices })
}
