//! Meshes that Bevy's renderer takes in the place of a loaded one.

use bevy::asset::RenderAssetUsages;
use bevy::mesh::morph::MorphAttributes;
use bevy::mesh::{
    MeshCompressionArgs, MeshVertexAttribute, PrimitiveTopology, VertexAttributeValues,
    VertexFormat,
};
use bevy::prelude::*;

use crate::plugin::compression::infer_compression;

/// What a level must share with the mesh that Bevy made of its source.
#[derive(Clone, Debug)]
pub(super) struct Layout {
    /// In their uncompressed formats.
    pub attributes: Vec<MeshVertexAttribute>,
    pub compression: MeshCompressionArgs,
    pub morph_targets: usize,
    pub usage: RenderAssetUsages,
}

impl Layout {
    pub fn of(mesh: &Mesh) -> Self {
        let (attributes, compression) = infer_compression(mesh);
        Self {
            attributes,
            compression,
            morph_targets: mesh
                .morph_targets()
                .map_or(0, |deltas| deltas.len() / mesh.count_vertices().max(1)),
            usage: mesh.asset_usage,
        }
    }

    /// Builds a mesh from each attribute's value at each vertex, and each target's delta there.
    pub fn mesh(
        &self,
        topology: PrimitiveTopology,
        vertices: usize,
        value: impl Fn(usize, usize) -> Option<Vec4>,
        delta: impl Fn(usize, usize) -> MorphAttributes,
    ) -> Option<Mesh> {
        let mut mesh = Mesh::new(topology, self.usage);
        for (index, attribute) in self.attributes.iter().enumerate() {
            let values: Vec<Vec4> =
                (0..vertices).map(|vertex| value(index, vertex)).collect::<Option<_>>()?;
            mesh.insert_attribute(*attribute, in_format(attribute.format, values.into_iter())?);
        }
        if self.morph_targets > 0 {
            let deltas =
                (0..self.morph_targets * vertices).map(|at| delta(at / vertices, at % vertices));
            mesh.set_morph_targets(deltas.collect());
        }
        mesh.compressed_mesh(&self.compression).ok()
    }
}

fn in_format(
    format: VertexFormat,
    values: impl Iterator<Item = Vec4>,
) -> Option<VertexAttributeValues> {
    use VertexAttributeValues as Values;
    Some(match format {
        VertexFormat::Float32 => Values::Float32(values.map(|value| value.x).collect()),
        VertexFormat::Float32x2 => {
            Values::Float32x2(values.map(|value| value.xy().into()).collect())
        }
        VertexFormat::Float32x3 => {
            Values::Float32x3(values.map(|value| value.xyz().into()).collect())
        }
        VertexFormat::Float32x4 => Values::Float32x4(values.map(Into::into).collect()),
        VertexFormat::Uint16x4 => {
            Values::Uint16x4(values.map(|value| value.as_u16vec4().into()).collect())
        }
        VertexFormat::Uint8x4 => {
            Values::Uint8x4(values.map(|value| value.as_u8vec4().into()).collect())
        }
        _ => return None,
    })
}
