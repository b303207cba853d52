//! New data for a document: buffer views, accessors, primitives and images.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::path::Path;

use image::{DynamicImage, ImageFormat, ImageResult};
use serde_json::{Value, json};

use super::accessor::SHAPES;
use super::write::uri_of;
use super::{Document, Image, remove};
use crate::format::FormatError;
use crate::mesh::{Attribute, ImageFile, Role, Storage};

const VERTEX_BUFFER: u32 = 34962;
const INDEX_BUFFER: u32 = 34963;

impl Document {
    /// Stores data that is not a vertex attribute, such as keys or matrices. Returns its accessor.
    pub fn add_accessor(&mut self, data: &Attribute) -> usize {
        let accessor = self.encode(data, false);
        self.push("accessors", accessor)
    }

    /// Stores vertices and indices, and makes the JSON of `primitive` use them.
    pub fn fill_primitive(
        &mut self,
        primitive: &mut Value,
        attributes: &[Attribute],
        indices: &[u32],
    ) {
        let targets =
            attributes.iter().filter_map(|found| Some(found.target? + 1)).max().unwrap_or(0);
        let targets = targets.max(super::items(&primitive["targets"]).len());
        primitive["attributes"] = json!({});
        if targets > 0 {
            primitive["targets"] = vec![json!({}); targets].into();
        }
        for attribute in attributes {
            let accessor = self.encode(attribute, true);
            let owner = match attribute.target {
                Some(target) => &mut primitive["targets"][target],
                None => &mut primitive["attributes"],
            };
            owner[&attribute.name] = self.push("accessors", accessor).into();
        }

        let accessor = self.encode_indices(indices);
        primitive["indices"] = self.push("accessors", accessor).into();
    }

    /// Stores an image file's bytes in the document. Returns the image's index.
    pub fn add_image(&mut self, bytes: Vec<u8>) -> usize {
        let image = self.push("images", json!({}));
        self.images.push(Image::Stored);
        self.store_image(image, bytes);
        image
    }

    /// Links the image at `path` from the model at `from`, or stores it as PNG if glTF would refuse it.
    pub(in crate::format) fn add_external_image(
        &mut self,
        from: &Path,
        path: &Path,
        bytes: Vec<u8>,
    ) -> Result<usize, FormatError> {
        if matches!(image::guess_format(&bytes), Ok(ImageFormat::Png | ImageFormat::Jpeg)) {
            self.images.push(Image::External(path.into(), bytes));
            return Ok(self.push("images", json!({ "uri": uri_of(from, path) })));
        }
        let png = encode_png(&decode_image(path, &bytes)?);
        Ok(self.add_image(png.map_err(|error| FormatError::invalid(path.display(), error))?))
    }

    pub(super) fn store_image(&mut self, image: usize, bytes: Vec<u8>) {
        let mime = image::guess_format(&bytes).map_or("image/ktx2", |format| format.to_mime_type());
        let view = self.add_view(bytes, json!({}));
        self.images[image] = Image::Stored;
        let json = &mut self.json["images"][image];
        remove(json, "uri");
        (json["bufferView"], json["mimeType"]) = (view.into(), mime.into());
    }

    /// Gives existing vertex accessors new data.
    pub(super) fn replace_attributes(&mut self, attributes: BTreeMap<usize, Attribute>) {
        self.recycling_views(|document| {
            for (index, attribute) in attributes {
                let accessor = document.encode(&attribute, true);
                document.replace_accessor(index, accessor);
            }
        });
    }

    /// Gives an existing accessor the data of a `new` one, and keeps its name and extras.
    pub(super) fn replace_accessor(&mut self, index: usize, new: Value) {
        let old = &mut self.json["accessors"][index];
        for key in ["byteOffset", "normalized", "sparse", "min", "max"] {
            remove(old, key);
        }
        for (key, value) in new.as_object().into_iter().flatten() {
            old[key] = value.clone();
        }
    }

    pub(super) fn add_view(&mut self, bytes: Vec<u8>, json: Value) -> usize {
        self.views.push(bytes);
        self.push("bufferViews", json)
    }

    /// Stores indices in a new view, and returns the JSON of an accessor for them.
    pub(super) fn encode_indices(&mut self, indices: &[u32]) -> Value {
        // 65535 would restart a strip.
        let short = indices.iter().all(|&index| index < u32::from(u16::MAX));
        let storage = if short { Storage::U16 { normalized: false } } else { Storage::U32 };
        let bytes = match short {
            true => indices.iter().flat_map(|&index| (index as u16).to_le_bytes()).collect(),
            false => indices.iter().flat_map(|index| index.to_le_bytes()).collect(),
        };
        json!({
            "bufferView": self.add_view(bytes, json!({ "target": INDEX_BUFFER })),
            "componentType": storage.component_type(),
            "count": indices.len(),
            "type": "SCALAR",
        })
    }

    /// Stores an attribute in a new view, and returns the JSON of an accessor for it.
    pub(super) fn encode(&mut self, attribute: &Attribute, for_vertices: bool) -> Value {
        let Attribute { width, storage, .. } = *attribute;
        let size = width * storage.size();
        let stride = if for_vertices { size.next_multiple_of(4) } else { size };
        let rows = || attribute.values.chunks_exact(width);
        let mut bytes = Vec::with_capacity(rows().len() * stride);
        for row in rows() {
            for &value in row {
                let integer = || (value * storage.unit().unwrap_or(1.0)).round() as i64 as u32;
                let bits = if storage == Storage::F32 { value.to_bits() } else { integer() };
                bytes.extend_from_slice(&bits.to_le_bytes()[..storage.size()]);
            }
            bytes.resize(bytes.len() + stride - size, 0);
        }

        let view = if for_vertices {
            json!({ "byteStride": stride, "target": VERTEX_BUFFER })
        } else {
            json!({})
        };
        let mut accessor = json!({
            "bufferView": self.add_view(bytes, view),
            "componentType": storage.component_type(),
            "count": rows().len(),
            "type": SHAPES.iter().find(|shape| shape.1 == width).map(|shape| shape.0),
        });
        if storage.unit().is_some() {
            accessor["normalized"] = true.into();
        }
        // glTF demands the range of positions, and of the times of keys.
        if attribute.role() == Role::Position || (!for_vertices && width == 1) {
            let extreme = |pick: fn(f32, f32) -> f32| -> Vec<Option<f32>> {
                (0..width).map(|axis| rows().map(|row| row[axis]).reduce(pick)).collect()
            };
            (accessor["min"], accessor["max"]) =
                (extreme(f32::min).into(), extreme(f32::max).into());
        }
        accessor
    }
}

/// Decodes the `bytes` of the image file at `path`.
pub fn decode_image(path: &Path, bytes: &[u8]) -> Result<DynamicImage, FormatError> {
    ImageFile::open(bytes, ImageFormat::from_path(path).ok())
        .and_then(|file| file.decode())
        .map_err(|error| FormatError::invalid(path.display(), error))
}

pub fn encode_png(image: &DynamicImage) -> ImageResult<Vec<u8>> {
    let mut png = Cursor::new(Vec::new());
    image.write_to(&mut png, ImageFormat::Png).map(|()| png.into_inner())
}
