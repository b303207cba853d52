//! Bevy's mesh compression: the arguments that a mesh was compressed with, and its decoded attributes.
//!
//! The glTF loader compresses a primitive before any hook sees it, so both are inferred from the mesh.

#[cfg(feature = "baker")]
use bevy::mesh::{AttributeQuantization, MeshCompressionArgs, VertexFormat};
use bevy::mesh::{
    MeshAttributeCompressionFlags as Flags, MeshVertexAttribute, MeshVertexBufferLayouts,
    VertexAttributeValues as Values, octahedral_decode_signed, octahedral_decode_tangent,
};
use bevy::prelude::*;

/// The attributes that have an encoding of their own, in their uncompressed formats.
const ENCODED_ATTRIBUTES: [(Flags, MeshVertexAttribute); 5] = [
    (Flags::COMPRESS_POSITION, Mesh::ATTRIBUTE_POSITION),
    (Flags::COMPRESS_NORMAL, Mesh::ATTRIBUTE_NORMAL),
    (Flags::COMPRESS_TANGENT, Mesh::ATTRIBUTE_TANGENT),
    (Flags::COMPRESS_UV0, Mesh::ATTRIBUTE_UV_0),
    (Flags::COMPRESS_UV1, Mesh::ATTRIBUTE_UV_1),
];

/// Returns the attributes of `mesh` in their uncompressed formats, and the arguments that compress
/// those to the formats that `mesh` has.
#[cfg(feature = "baker")]
pub(super) fn infer_compression(mesh: &Mesh) -> (Vec<MeshVertexAttribute>, MeshCompressionArgs) {
    let (flags, mut quantized) = (get_flags(mesh), Vec::new());
    let uncompress = |(&attribute, _): (&MeshVertexAttribute, _)| {
        if let Some((_, uncompressed)) = find_encoding(flags, &attribute) {
            uncompressed
        } else if let Some((quantization, format)) = infer_quantization(attribute.format) {
            quantized.push((attribute.id, quantization));
            MeshVertexAttribute { format, ..attribute }
        } else {
            attribute
        }
    };
    let attributes = mesh.attributes().map(uncompress).collect();
    let arguments = MeshCompressionArgs {
        compress_indices: false,
        quantize_attributes: quantized.into(),
        compress_attributes: flags,
    };
    (attributes, arguments)
}

/// Returns the values of `attribute` as a shader receives them, padded with zeros.
///
/// Returns `None` if `mesh` lacks the attribute, has been extracted, or has an unsupported format.
pub(super) fn decode_attribute(mesh: &Mesh, attribute: &MeshVertexAttribute) -> Option<Vec<Vec4>> {
    let mut values = convert_to_floats(mesh.try_attribute(attribute.id).ok()?)?;
    let Some((flag, _)) = find_encoding(get_flags(mesh), attribute) else { return Some(values) };
    for value in &mut values {
        *value = match flag {
            Flags::COMPRESS_POSITION => {
                let aabb = mesh.final_aabb?;
                aabb.min.lerp(aabb.max, 0.5).extend(0.0)
                    + *value * ((aabb.max - aabb.min) / 2.0).extend(0.0)
            }
            Flags::COMPRESS_NORMAL => octahedral_decode_signed(value.xy()).extend(0.0),
            Flags::COMPRESS_TANGENT => {
                let (tangent, sign) = octahedral_decode_tangent(value.xy());
                tangent.extend(sign)
            }
            _ => {
                let range = mesh.final_uv_ranges[usize::from(flag == Flags::COMPRESS_UV1)]?;
                (range.min + value.xy() * (range.max - range.min)).extend(0.0).extend(0.0)
            }
        };
    }
    Some(values)
}

/// Returns the positions of `mesh`, compressed or not.
pub(super) fn decode_positions(mesh: &Mesh) -> Option<Vec<Vec3>> {
    let positions = decode_attribute(mesh, &Mesh::ATTRIBUTE_POSITION)?;
    Some(positions.into_iter().map(Vec4::truncate).collect())
}

fn get_flags(mesh: &Mesh) -> Flags {
    let layout = mesh.get_mesh_vertex_buffer_layout(&mut MeshVertexBufferLayouts::default());
    layout.0.get_attribute_compression()
}

fn find_encoding(
    flags: Flags,
    attribute: &MeshVertexAttribute,
) -> Option<(Flags, MeshVertexAttribute)> {
    let mut encodings = ENCODED_ATTRIBUTES.into_iter();
    encodings.find(|(flag, encoded)| encoded.id == attribute.id && flags.contains(*flag))
}

/// Returns the quantization that yields `format`, and the float format that it starts from.
#[cfg(feature = "baker")]
fn infer_quantization(format: VertexFormat) -> Option<(AttributeQuantization, VertexFormat)> {
    use VertexFormat::*;
    let (quantization, component_size) = match format {
        Unorm8 | Unorm8x2 | Unorm8x4 => (AttributeQuantization::Unorm8, 1),
        Snorm8 | Snorm8x2 | Snorm8x4 => (AttributeQuantization::Snorm8, 1),
        Unorm16 | Unorm16x2 | Unorm16x4 => (AttributeQuantization::Unorm16, 2),
        Snorm16 | Snorm16x2 | Snorm16x4 => (AttributeQuantization::Snorm16, 2),
        Float16 | Float16x2 | Float16x4 => (AttributeQuantization::Float16, 2),
        _ => return None,
    };
    let float_format = match format.size() / component_size {
        1 => Float32,
        2 => Float32x2,
        _ => Float32x4,
    };
    Some((quantization, float_format))
}

fn convert_to_floats(values: &Values) -> Option<Vec<Vec4>> {
    fn convert<T: Copy + Into<f32>>(components: &[T], width: usize, unit: f32) -> Vec<Vec4> {
        let convert_row = |row: &[T]| {
            let component = |axis| row.get(axis).map_or(0.0, |&value: &T| value.into() / unit);
            Vec4::from_array(std::array::from_fn(component))
        };
        components.chunks_exact(width).map(convert_row).collect()
    }
    Some(match values {
        Values::Float32(rows) => convert(rows, 1, 1.0),
        Values::Float32x2(rows) => convert(rows.as_flattened(), 2, 1.0),
        Values::Float32x3(rows) => convert(rows.as_flattened(), 3, 1.0),
        Values::Float32x4(rows) => convert(rows.as_flattened(), 4, 1.0),
        Values::Float16(rows) => convert(rows, 1, 1.0),
        Values::Float16x2(rows) => convert(rows.as_flattened(), 2, 1.0),
        Values::Float16x4(rows) => convert(rows.as_flattened(), 4, 1.0),
        Values::Uint8x4(rows) => convert(rows.as_flattened(), 4, 1.0),
        Values::Uint16x4(rows) => convert(rows.as_flattened(), 4, 1.0),
        Values::Unorm8(rows) => convert(rows, 1, 255.0),
        Values::Unorm8x2(rows) => convert(rows.as_flattened(), 2, 255.0),
        Values::Unorm8x4(rows) => convert(rows.as_flattened(), 4, 255.0),
        Values::Snorm8(rows) => convert(rows, 1, 127.0),
        Values::Snorm8x2(rows) => convert(rows.as_flattened(), 2, 127.0),
        Values::Snorm8x4(rows) => convert(rows.as_flattened(), 4, 127.0),
        Values::Unorm16(rows) => convert(rows, 1, 65535.0),
        Values::Unorm16x2(rows) => convert(rows.as_flattened(), 2, 65535.0),
        Values::Unorm16x4(rows) => convert(rows.as_flattened(), 4, 65535.0),
        Values::Snorm16(rows) => convert(rows, 1, 32767.0),
        Values::Snorm16x2(rows) => convert(rows.as_flattened(), 2, 32767.0),
        Values::Snorm16x4(rows) => convert(rows.as_flattened(), 4, 32767.0),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inferred_arguments_and_decoded_attributes_invert_compression() {
        let sphere = Sphere::new(3.0).mesh().uv(8, 6).translated_by(Vec3::X * 5.0);
        let vertex_count = sphere.count_vertices();
        let source = sphere
            .with_inserted_attribute(
                Mesh::ATTRIBUTE_TANGENT,
                vec![[0.6, 0.0, 0.8, -1.0]; vertex_count],
            )
            .with_inserted_attribute(
                Mesh::ATTRIBUTE_COLOR,
                vec![[0.2, 0.4, 0.6, 1.0]; vertex_count],
            );
        let compressed = source.clone().compressed_mesh(&MeshCompressionArgs::regular()).unwrap();

        let (attributes, arguments) = infer_compression(&compressed);
        assert!(attributes.iter().eq(source.attributes().map(|(attribute, _)| attribute)));
        let recompressed = source.clone().compressed_mesh(&arguments).unwrap();
        assert!(recompressed.attributes().eq(compressed.attributes()));
        for attribute in &attributes {
            let [expected, decoded] =
                [&source, &compressed].map(|mesh| decode_attribute(mesh, attribute).unwrap());
            let is_close = |(a, b): (&Vec4, Vec4)| a.abs_diff_eq(b, 1e-3);
            assert!(expected.iter().zip(decoded).all(is_close), "{}", attribute.name);
        }
    }
}
