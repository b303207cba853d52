//! From the baker's levels to Bevy's meshes.

use bevy::mesh::morph::MorphAttributes;
use bevy::mesh::{Indices, MeshCompressionArgs, MeshVertexAttribute, PrimitiveTopology};
use bevy::platform::collections::HashMap;
use bevy::prelude::*;

use super::layout::Layout;
use crate::mesh::{Geometry, LevelPrimitive, Role};

/// Bevy's attributes, by their glTF names.
const STANDARD: [(&str, MeshVertexAttribute); 8] = [
    ("POSITION", Mesh::ATTRIBUTE_POSITION),
    ("NORMAL", Mesh::ATTRIBUTE_NORMAL),
    ("TANGENT", Mesh::ATTRIBUTE_TANGENT),
    ("TEXCOORD_0", Mesh::ATTRIBUTE_UV_0),
    ("TEXCOORD_1", Mesh::ATTRIBUTE_UV_1),
    ("COLOR_0", Mesh::ATTRIBUTE_COLOR),
    ("JOINTS_0", Mesh::ATTRIBUTE_JOINT_INDEX),
    ("WEIGHTS_0", Mesh::ATTRIBUTE_JOINT_WEIGHT),
];

/// The attributes that the game has told the glTF loader of, by their names without the underscore.
pub(super) type CustomAttributes = HashMap<Box<str>, MeshVertexAttribute>;

pub(super) fn gltf_name(attribute: &MeshVertexAttribute, custom: &CustomAttributes) -> String {
    let standard = STANDARD.iter().find(|known| known.1.id == attribute.id);
    let custom = custom.iter().find(|known| known.1.id == attribute.id);
    standard.map_or_else(
        || format!("_{}", custom.map_or(attribute.name, |known| known.0)),
        |known| known.0.into(),
    )
}

impl Layout {
    pub fn of_proxy() -> Self {
        let attributes = vec![Mesh::ATTRIBUTE_POSITION, Mesh::ATTRIBUTE_NORMAL];
        Self {
            attributes,
            compression: MeshCompressionArgs::none(),
            morph_targets: 0,
            usage: default(),
        }
    }

    /// Returns the layout without the attributes that `geometry` lacks, as a merged level may.
    pub fn restrict_to(&self, geometry: &Geometry, custom: &CustomAttributes) -> Self {
        let mut layout = self.clone();
        layout.attributes.retain(|attribute| {
            let name = gltf_name(attribute, custom);
            attribute.id == Mesh::ATTRIBUTE_TANGENT.id
                || geometry.attributes().iter().any(|found| found.name == name)
        });
        let quantized = self.compression.quantize_attributes.iter().copied();
        let is_present =
            |(id, _): &(_, _)| layout.attributes.iter().any(|attribute| attribute.id == *id);
        layout.compression.quantize_attributes = quantized.filter(is_present).collect();
        layout
    }

    /// Returns what Bevy's loader would make of `level`, given the game's `custom` attributes.
    pub fn level(
        &self,
        level: &LevelPrimitive,
        turn: Vec3,
        custom: &CustomAttributes,
    ) -> Option<Mesh> {
        let geometry = &level.geometry;
        let find = |name: &str, target| {
            geometry.attributes().iter().find(|found| found.name == name && found.target == target)
        };
        let column = |wanted: &MeshVertexAttribute| {
            let attribute = find(&gltf_name(wanted, custom), None)?;
            let spatial = matches!(attribute.role(), Role::Position | Role::Normal | Role::Tangent);
            Some((attribute, if spatial { turn.extend(1.0) } else { Vec4::ONE }))
        };
        let columns: Vec<_> = self.attributes.iter().map(column).collect();
        let value = |index: usize, vertex| match columns[index] {
            Some((attribute, factor)) => Some(attribute.vec4(vertex, Vec4::W) * factor),
            // Bevy makes tangents for clearcoat and anisotropy too, where the meter needs none.
            None => (self.attributes[index].id == Mesh::ATTRIBUTE_TANGENT.id).then_some(Vec4::ZERO),
        };
        let targets: Vec<_> = (0..self.morph_targets)
            .map(|target| ["POSITION", "NORMAL", "TANGENT"].map(|name| find(name, Some(target))))
            .collect();
        let delta = |target: usize, vertex| {
            let [position, normal, tangent] = targets[target]
                .map(|found| found.map_or(Vec3::ZERO, |found| found.vec3(vertex) * turn));
            MorphAttributes::new(position, normal, tangent)
        };

        let topology = if level.strip.is_some() {
            PrimitiveTopology::TriangleStrip
        } else {
            PrimitiveTopology::TriangleList
        };
        let mut mesh = self.mesh(topology, geometry.vertex_count(), value, delta)?;
        mesh.insert_indices(match level.has_short_indices() {
            true => Indices::U16(level.indices().iter().map(|&index| index as u16).collect()),
            false => Indices::U32(level.indices().to_vec()),
        });
        Some(mesh)
    }
}
