//! `EXT_meshopt_compression` and `KHR_mesh_quantization`, undone on reading: Bevy loads neither.

use std::collections::BTreeMap;

use meshopt::ffi;

use super::accessor::Accessors;
use super::schema::Compressed;
use super::{Document, as_index};
use crate::format::FormatError;
use crate::mesh::{Attribute, Role, Storage};

const QUANTIZATION: &str = "KHR_mesh_quantization";
/// Two bits stand for 256 bytes at best, so a view that claims more has lost its data.
const BEST_RATIO: usize = 1024;

/// Decodes one compressed buffer view of `length` bytes.
#[expect(unsafe_code, reason = "meshopt's safe decoders need the stride at compile time")]
pub fn decode(encoded: &[u8], how: &Compressed, length: usize) -> Result<Vec<u8>, &'static str> {
    let (count, stride) = (how.count, how.view.byte_stride.unwrap_or(0));
    if count.checked_mul(stride) != Some(length) {
        return Err("its compressed count and stride do not match its length");
    } else if length / BEST_RATIO > encoded.len() {
        return Err("its compressed data is too short for its length");
    }
    let decoder = match (how.mode.as_str(), stride) {
        ("ATTRIBUTES", 4..=256) if stride % 4 == 0 => ffi::meshopt_decodeVertexBuffer,
        ("TRIANGLES", 2 | 4) if count % 3 == 0 => ffi::meshopt_decodeIndexBuffer,
        ("INDICES", 2 | 4) => ffi::meshopt_decodeIndexSequence,
        _ => return Err("its compression mode does not fit its stride or count"),
    };
    let filter: Option<unsafe extern "C" fn(_, _, _)> = match (how.filter.as_deref(), stride) {
        (None | Some("NONE"), _) => None,
        (Some("OCTAHEDRAL"), 4 | 8) => Some(ffi::meshopt_decodeFilterOct),
        (Some("COLOR"), 4 | 8) => Some(ffi::meshopt_decodeFilterColor),
        (Some("QUATERNION"), 8) => Some(ffi::meshopt_decodeFilterQuat),
        (Some("EXPONENTIAL"), 4..) => Some(ffi::meshopt_decodeFilterExp),
        _ => return Err("its compression filter does not fit its stride"),
    };
    let mut words = vec![0u32; length.div_ceil(4)];
    let output = words.as_mut_ptr().cast();
    // SAFETY: `output` is aligned for every component type and holds `count * stride` bytes. The
    // matches above admit only the strides and counts that each function accepts, and the decoders
    // never read past `encoded`, whatever is in it.
    unsafe {
        if decoder(output, count, stride, encoded.as_ptr(), encoded.len()) != 0 {
            return Err("its compressed data is damaged");
        }
        if let Some(filter) = filter {
            filter(output, count, stride);
        }
    }
    Ok(bytemuck::cast_slice(&words)[..length].to_vec())
}

impl Document {
    /// Rewrites quantized attributes as floats, each at the accessor index that it had.
    pub(super) fn dequantize(&mut self) -> Result<(), FormatError> {
        if !self.uses(QUANTIZATION) && !self.requires(QUANTIZATION) {
            return Ok(());
        }
        let accessors = Accessors::new(self)?;
        let mut floats: BTreeMap<usize, Attribute> = BTreeMap::new();
        for (_, primitive) in self.primitives()? {
            for (target, name, index) in primitive.all_attributes() {
                let role = Role::of(name);
                let spatial =
                    matches!(role, Role::Position | Role::Normal | Role::Tangent | Role::Uv(_));
                let Some(index) =
                    as_index(index).filter(|index| spatial && !floats.contains_key(index))
                else {
                    continue;
                };
                if accessors.get(index)?.storage != Storage::F32 {
                    let mut attribute = accessors.get(index)?.attribute(name, target, None)?;
                    attribute.storage = Storage::F32;
                    attribute.normalize_directions();
                    floats.insert(index, attribute);
                }
            }
        }
        self.replace_attributes(floats);
        self.forget_extension(QUANTIZATION);
        Ok(())
    }
}
