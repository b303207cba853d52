//! Compressed and quantized geometry comes out plain.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bevy_polybake::bake::Settings;
use bevy_polybake::format::Source;
use bevy_polybake::mesh::{Attribute, Geometry, Role, Storage};
use bevy_polybake::schema::EXTENSION;
use draco_core::{
    DataType, EncoderBuffer, EncoderOptions, GeometryAttributeType, MeshEncoder, PointAttribute,
};
use serde_json::{Value, json};

use crate::probe::{Baked, all_triangles, area, open_edges};
use crate::support::shapes::Shape;
use crate::support::{Scratch, edited, pebble, plain};
use crate::survival::Raw;

pub fn data_uri(bytes: &[u8]) -> String {
    format!("data:application/gltf-buffer;base64,{}", BASE64_STANDARD.encode(bytes))
}

#[test]
fn quantized_positions_become_floats_of_the_right_size() {
    let ball = pebble(3).smooth().moved(|point| (point * 1e4).round());
    let short = Attribute {
        storage: Storage::I16 { normalized: false },
        ..ball.attribute(Role::Position).unwrap().clone()
    };
    let scratch = Scratch::new();
    let mut document = plain(ball.plus(short));
    document.use_extension("KHR_mesh_quantization");
    document.push("extensionsRequired", "KHR_mesh_quantization".into());
    scratch.save("in/a.gltf", document);
    scratch.bake("a.gltf", Settings::default());

    let json: Value = serde_json::from_slice(&scratch.read("out/a.gltf")).unwrap();
    assert_eq!(
        (&json["extensionsRequired"], &json["extensionsUsed"]),
        (&Value::Null, &json!([EXTENSION]))
    );
    assert!(
        json["accessors"]
            .as_array()
            .unwrap()
            .iter()
            .all(|accessor| accessor["componentType"] != 5122)
    );
    let baked = Baked { source: scratch.open("in/a.gltf"), output: scratch.open("out/a.gltf") };
    assert_eq!(baked.output.model.meshes[0].primitives[0].geometry.positions(), ball.positions());
    baked.reduced(0);
}

#[test]
fn meshopt_compression_is_decoded() {
    let ball = pebble(2);
    let ball = Geometry::new(ball.attributes().to_vec(), ball.triangles().to_vec()).unwrap();
    let vertices = meshopt::encode_vertex_buffer(ball.positions()).unwrap();
    let indices = meshopt::encode_index_sequence(ball.indices(), ball.vertex_count()).unwrap();
    let (mut json, scratch) = (plain(ball.clone()).json().clone(), Scratch::new());
    let view = |offset: usize, length: usize, mode: &str, count: usize, stride: usize| {
        let how = json!({ "buffer": 0, "byteOffset": offset, "byteLength": length, "mode": mode, "count": count, "byteStride": stride });
        json!({ "buffer": 1, "byteLength": count * stride, "extensions": { "EXT_meshopt_compression": how } })
    };
    json["bufferViews"] = json!([
        view(0, vertices.len(), "ATTRIBUTES", ball.vertex_count(), 12),
        view(vertices.len(), indices.len(), "INDICES", ball.indices().len(), 2),
    ]);
    let bytes = [vertices, indices].concat();
    let uri = data_uri(&bytes);
    json["buffers"] = json!([{ "uri": uri, "byteLength": bytes.len() }, { "byteLength": 9999 }]);
    json["extensionsRequired"] = json!(["EXT_meshopt_compression"]);
    scratch.write("a.gltf", json.to_string());

    let source = scratch.open("a.gltf");
    assert_eq!(source.model.meshes[0].primitives[0].geometry, ball.with_flat_normals());
    assert!(!source.document.json().to_string().contains("meshopt"));
}

/// Returns the Draco data of `geometry`, in which the attributes are numbered in their order.
fn draco(geometry: &Geometry) -> Vec<u8> {
    let (mut mesh, mut options) = (draco_core::Mesh::new(), EncoderOptions::new());
    mesh.set_num_points(geometry.vertex_count());
    for (index, own) in (0..).zip(geometry.attributes()) {
        let kind = match own.role() {
            Role::Position => GeometryAttributeType::Position,
            Role::Normal => GeometryAttributeType::Normal,
            _ => GeometryAttributeType::Generic,
        };
        let mut attribute = PointAttribute::new();
        attribute.init(kind, own.width as u8, DataType::Float32, false, geometry.vertex_count());
        attribute.buffer_mut().write(0, bytemuck::cast_slice(&own.values));
        mesh.add_attribute(attribute);
        options.set_attribute_int(index, "quantization_bits", if index == 0 { 14 } else { 10 });
    }
    mesh.set_num_faces(geometry.triangles().len());
    mesh.set_faces_from_flat_indices(geometry.indices());
    let (mut encoder, mut output) = (MeshEncoder::new(), EncoderBuffer::new());
    encoder.set_mesh(mesh);
    encoder.encode(&options, &mut output).unwrap();
    output.data().to_vec()
}

/// Returns a file of `geometry`, with `data` in its first view and an unknown extension's in its second.
fn draco_file(geometry: &Geometry, data: &[u8]) -> String {
    let mut json = plain(geometry.clone()).json().clone();
    for accessor in json["accessors"].as_array_mut().unwrap() {
        accessor.as_object_mut().unwrap().remove("bufferView");
    }
    let primitive = &mut json["meshes"][0]["primitives"][0];
    let draco = json!({ "bufferView": 0, "attributes": primitive["attributes"] });
    primitive["extensions"] = json!({ "KHR_draco_mesh_compression": draco });
    let buffer = |bytes: &[u8]| json!({ "uri": data_uri(bytes), "byteLength": bytes.len() });
    json["buffers"] = json!([buffer(data), buffer(b"note")]);
    json["bufferViews"] =
        json!([{ "buffer": 0, "byteLength": data.len() }, { "buffer": 1, "byteLength": 4 }]);
    json["extensions"] = json!({ "EXT_notes": { "text": 1 } });
    json["extensionsUsed"] = json!(["KHR_draco_mesh_compression", "EXT_notes"]);
    json["extensionsRequired"] = json!(["KHR_draco_mesh_compression"]);
    json.to_string()
}

#[test]
fn draco_is_decoded_and_no_other_view_moves() {
    let weights = |point: glam::Vec3| [0.1, 0.2, 0.3 + 0.1 * point.y, 0.4 - 0.1 * point.y];
    let (scratch, ball) = (Scratch::new(), pebble(3).smooth().having("WEIGHTS_0", weights));
    scratch.write("in/a.gltf", draco_file(&ball, &draco(&ball)));
    scratch.bake("a.gltf", Settings::default());
    let raw = Raw::read(&scratch.path("out/a.gltf"));
    assert!(
        !raw.json.to_string().contains("draco") && raw.json.get("extensionsRequired").is_none()
    );
    assert_eq!(raw.view(1), b"note");

    let baked = Baked { source: scratch.open("in/a.gltf"), output: scratch.open("out/a.gltf") };
    let mesh = &baked.output.model.meshes[0];
    assert!(mesh.triangle_count() == 512 && open_edges(mesh).is_empty());
    assert!(all_triangles(mesh).all(|corners| area(corners).dot(corners[0]) > 0.0));
    let decoded = &mesh.primitives[0].geometry;
    let row =
        |own: &Geometry, role, vertex| own.attribute(role).unwrap().vec4(vertex, glam::Vec4::ZERO);
    for (vertex, position) in decoded.positions().iter().enumerate() {
        let old = ball.positions().iter().position(|own| own.distance(*position) < 2e-4).unwrap();
        for role in [Role::Normal, Role::Weights(0)] {
            assert!(row(decoded, role, vertex).abs_diff_eq(row(&ball, role, old), 0.01));
        }
        assert!((row(decoded, Role::Weights(0), vertex).element_sum() - 1.0).abs() < 3e-7);
    }
    baked.reduced(0);

    // Nor does one move where the source's triangles go.
    assert_eq!(scratch.run("simplify in/a.gltf -o small.glb --triangles 50").code, 0);
    assert_eq!(Raw::read(&scratch.path("small.glb")).view(1), b"note");
    assert!(scratch.read("small.glb").len() < 6000);
}

#[test]
fn plain_data_beside_draco_is_preferred() {
    let ball = pebble(2).smooth();
    let document = edited(plain(ball.clone()), |json| {
        let draco = json!({ "bufferView": 0, "attributes": { "POSITION": 0 } });
        json["meshes"][0]["primitives"][0]["extensions"] =
            json!({ "KHR_draco_mesh_compression": draco });
        json["extensionsUsed"] = json!(["KHR_draco_mesh_compression"]);
    });
    assert!(!document.json().to_string().contains("draco"));
    assert_eq!(Source::new(document).unwrap().model.meshes[0].primitives[0].geometry, ball);
}

#[test]
fn damaged_draco_names_its_primitive() {
    let (scratch, ball) = (Scratch::new(), pebble(2));
    scratch.write("a.gltf", draco_file(&ball, &draco(&ball)[..40]));
    let message = scratch.run("inspect a.gltf").err;
    assert!(message.contains("mesh 0, primitive 0: its Draco data cannot be decoded"), "{message}");
}
