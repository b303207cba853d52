//! Accessors, checked against their buffer views before any memory is reserved for them.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Document, as_index, schema};
use crate::format::error::lookup;
use crate::format::limits::{MAX_IMPLICIT_ELEMENTS, check};
use crate::format::{FormatError, MAX_BYTES};
use crate::mesh::{Attribute, Storage};

/// glTF's names for accessor shapes, with their components.
pub const SHAPES: [(&str, usize); 7] =
    [("SCALAR", 1), ("VEC2", 2), ("VEC3", 3), ("VEC4", 4), ("MAT2", 4), ("MAT3", 9), ("MAT4", 16)];

/// A document's accessors, and how much more may be decoded from them.
pub struct Accessors<'a> {
    document: &'a Document,
    all: Vec<schema::Accessor>,
    decoded_bytes: AtomicUsize,
    implicit_elements: AtomicUsize,
}

/// One accessor whose elements all lie within their views.
pub struct Accessor<'a> {
    pub count: usize,
    pub width: usize,
    pub storage: Storage,
    index: usize,
    owner: &'a Accessors<'a>,
    /// Empty where the accessor has no view, and so is zero.
    dense: Elements<'a>,
    /// The indices and the values that replace those elements.
    sparse: Option<(Vec<u32>, Elements<'a>)>,
}

#[derive(Clone, Copy, Default)]
struct Elements<'a> {
    bytes: &'a [u8],
    stride: usize,
}

impl Storage {
    fn of(component_type: u32, normalized: bool) -> Option<Self> {
        let all = [
            Self::F32,
            Self::U32,
            Self::U16 { normalized },
            Self::I16 { normalized },
            Self::U8 { normalized },
            Self::I8 { normalized },
        ];
        all.into_iter().find(|storage| storage.component_type() == component_type)
    }

    pub(super) fn component_type(self) -> u32 {
        match self {
            Self::I8 { .. } => 5120,
            Self::U8 { .. } => 5121,
            Self::I16 { .. } => 5122,
            Self::U16 { .. } => 5123,
            Self::U32 => 5125,
            Self::F32 => 5126,
        }
    }

    pub(super) fn size(self) -> usize {
        match self {
            Self::I8 { .. } | Self::U8 { .. } => 1,
            Self::I16 { .. } | Self::U16 { .. } => 2,
            Self::U32 | Self::F32 => 4,
        }
    }

    /// Returns the integer that stands for 1, if the type is normalised.
    pub(super) fn unit(self) -> Option<f32> {
        match self {
            Self::I8 { normalized: true } => Some(127.0),
            Self::U8 { normalized: true } => Some(255.0),
            Self::I16 { normalized: true } => Some(32767.0),
            Self::U16 { normalized: true } => Some(65535.0),
            _ => None,
        }
    }

    /// Reads the component at the start of `bytes`. A double holds every type exactly.
    fn read(self, bytes: &[u8]) -> f64 {
        let raw = match self {
            Self::I8 { .. } => f64::from(bytes[0].cast_signed()),
            Self::U8 { .. } => f64::from(bytes[0]),
            Self::I16 { .. } => f64::from(i16::from_le_bytes([bytes[0], bytes[1]])),
            Self::U16 { .. } => f64::from(u16::from_le_bytes([bytes[0], bytes[1]])),
            Self::U32 => f64::from(u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]])),
            Self::F32 => f64::from(f32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]])),
        };
        self.unit().map_or(raw, |unit| (raw / f64::from(unit)).max(-1.0))
    }
}

impl<'a> Accessors<'a> {
    pub fn new(document: &'a Document) -> Result<Self, FormatError> {
        Ok(Self {
            document,
            all: document.typed("accessors")?,
            decoded_bytes: 0.into(),
            implicit_elements: 0.into(),
        })
    }

    pub fn get(&self, index: usize) -> Result<Accessor<'_>, FormatError> {
        let accessor = lookup(&self.all, index, "accessor")?;
        let storage = Storage::of(accessor.component_type, accessor.normalized);
        let storage = storage.ok_or_else(|| invalid(index, "its component type is unknown"))?;
        let shape = SHAPES.iter().find(|shape| shape.0 == accessor.shape);
        let &(_, width) = shape.ok_or_else(|| invalid(index, "its type is unknown"))?;
        let elements = |view, offset, count, size| self.elements(index, view, offset, count, size);
        let (count, size) = (accessor.count, width * storage.size());
        let dense =
            accessor.buffer_view.map(|view| elements(view, accessor.byte_offset, count, size));

        let sparse =
            accessor.sparse.as_ref().map(|schema::Sparse { count: n, indices, values }| {
                let kind = Storage::of(indices.component_type, false);
                let kind =
                    kind.ok_or_else(|| invalid(index, "its sparse indices have no known type"))?;
                let stored = elements(indices.buffer_view, indices.byte_offset, *n, kind.size())?;
                let rows: Vec<u32> = (0..*n).map(|row| kind.read(stored.row(row)) as u32).collect();
                if !rows.is_sorted() || rows.last().is_some_and(|&last| last as usize >= count) {
                    return Err(invalid(
                        index,
                        "its sparse indices do not rise, or pass its count",
                    ));
                }
                Ok((rows, elements(values.buffer_view, values.byte_offset, *n, size)?))
            });
        let (dense, sparse) = (dense.transpose()?.unwrap_or_default(), sparse.transpose()?);
        Ok(Accessor { count, width, storage, index, owner: self, dense, sparse })
    }

    /// Counts memory that is about to be filled against the limit for one file.
    pub fn reserve(&self, numbers: usize) -> Result<(), FormatError> {
        let bytes = numbers.saturating_mul(4).min(MAX_BYTES + 1);
        if self.decoded_bytes.fetch_add(bytes, Ordering::Relaxed) + bytes > MAX_BYTES {
            let what = "the byte count of all decoded accessors".into();
            return Err(FormatError::TooLarge { what, limit: MAX_BYTES });
        }
        Ok(())
    }

    fn elements(
        &self,
        accessor: usize,
        view: usize,
        offset: usize,
        count: usize,
        size: usize,
    ) -> Result<Elements<'a>, FormatError> {
        let bytes = lookup(&self.document.views, view, "buffer view")?;
        let stride = as_index(&self.document.json["bufferViews"][view]["byteStride"]);
        let stride = stride.filter(|&stride| stride > 0).unwrap_or(size);
        let length =
            count.checked_sub(1).map_or(0, |last| last.saturating_mul(stride).saturating_add(size));
        match bytes.get(offset..).and_then(|bytes| bytes.get(..length)) {
            Some(bytes) => Ok(Elements { bytes, stride }),
            None => Err(invalid(
                accessor,
                format!("its count of {count} passes the end of its buffer view"),
            )),
        }
    }
}

impl Elements<'_> {
    fn row(&self, row: usize) -> &[u8] {
        &self.bytes[row * self.stride..]
    }
}

impl Accessor<'_> {
    /// Decodes the given `rows`, each below the count, or else all of them.
    pub fn attribute(
        &self,
        name: &str,
        target: Option<usize>,
        rows: Option<&[u32]>,
    ) -> Result<Attribute, FormatError> {
        let values = self.decode(rows, |value| value as f32)?;
        Ok(Attribute {
            name: name.into(),
            target,
            width: self.width,
            storage: self.storage,
            values,
        })
    }

    /// Decodes all elements, which must have `width` finite components.
    pub fn floats(&self, width: usize) -> Result<Vec<f32>, FormatError> {
        let values = self.decode(None, |value| value as f32)?;
        if self.width != width || !values.iter().all(|value| value.is_finite()) {
            return Err(self.invalid(format!("its elements must be {width} finite numbers each")));
        }
        Ok(values)
    }

    pub fn indices(&self) -> Result<Vec<u32>, FormatError> {
        let unsigned =
            matches!(self.storage, Storage::U8 { .. } | Storage::U16 { .. } | Storage::U32);
        if self.width != 1 || !unsigned || self.storage.unit().is_some() {
            return Err(self.invalid("indices must be unsigned integers"));
        }
        self.reserve_indices()?;
        Ok(self.decode_unchecked(None, |value| value as u32))
    }

    /// Counts an index for each element against the limits. Without a buffer view, a few bytes of
    /// JSON could otherwise ask for gigabytes.
    pub fn reserve_indices(&self) -> Result<(), FormatError> {
        self.owner.reserve(self.count)?;
        let stored_count = self.sparse.as_ref().map_or(0, |(rows, _)| rows.len());
        let count =
            if self.dense.bytes.is_empty() { self.count.saturating_sub(stored_count) } else { 0 };
        let total = self.owner.implicit_elements.fetch_add(count, Ordering::Relaxed) + count;
        check(total, "vertices and indices in accessors without data", MAX_IMPLICIT_ELEMENTS)
    }

    /// Returns the bytes from its first element in its view to the end of its last.
    pub fn dense_bytes(&self) -> &[u8] {
        self.dense.bytes
    }

    pub fn invalid(&self, fault: impl ToString) -> FormatError {
        invalid(self.index, fault)
    }

    fn decode<T>(
        &self,
        rows: Option<&[u32]>,
        convert: impl Fn(f64) -> T,
    ) -> Result<Vec<T>, FormatError> {
        let count = rows.map_or(self.count, <[u32]>::len);
        self.owner.reserve(count.saturating_mul(self.width))?;
        Ok(self.decode_unchecked(rows, convert))
    }

    fn decode_unchecked<T>(&self, rows: Option<&[u32]>, convert: impl Fn(f64) -> T) -> Vec<T> {
        let count = rows.map_or(self.count, <[u32]>::len);
        let mut values = Vec::with_capacity(count * self.width);
        for row in (0..count).map(|row| rows.map_or(row, |rows| rows[row] as usize)) {
            let replaced = self.sparse.as_ref().and_then(|(rows, values)| {
                Some(values.row(rows.binary_search(&(row as u32)).ok()?))
            });
            let dense =
                || if self.dense.bytes.is_empty() { &[0; 64][..] } else { self.dense.row(row) };
            let components =
                replaced.unwrap_or_else(dense).chunks(self.storage.size()).take(self.width);
            values.extend(components.map(|bytes| convert(self.storage.read(bytes))));
        }
        values
    }
}

fn invalid(accessor: usize, fault: impl ToString) -> FormatError {
    FormatError::invalid(format!("accessor {accessor}"), fault)
}
