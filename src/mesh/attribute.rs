//! One kind of value for each vertex.

use glam::{Vec3, Vec4};
use serde::{Deserialize, Serialize};

use super::Rows;

/// One value of `width` components for each vertex, held as floats however the file stores it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attribute {
    /// The glTF name, such as `POSITION` or `_HEAT`.
    pub name: String,
    /// The morph target that this attribute is a displacement of, if any.
    pub target: Option<usize>,
    /// Components for each vertex.
    pub width: usize,
    /// How the components are written to a file.
    pub storage: Storage,
    /// The components, vertex after vertex.
    pub values: Vec<f32>,
}

/// A component's type in a file. A normalised integer stands for a number in 0..1 or -1..1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the variants are Rust's own number types")]
pub enum Storage {
    F32,
    U32,
    U16 { normalized: bool },
    I16 { normalized: bool },
    U8 { normalized: bool },
    I8 { normalized: bool },
}

/// What an attribute means, as far as its name tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are glTF's attribute semantics, with their set")]
pub enum Role {
    Position,
    Normal,
    Tangent,
    Uv(usize),
    Color(usize),
    Joints(usize),
    Weights(usize),
    Custom,
}

impl Role {
    /// Returns the role of the attribute called `name`.
    pub fn of(name: &str) -> Self {
        let (stem, set) = name.split_once('_').unwrap_or((name, ""));
        match (stem, set.parse()) {
            ("POSITION", _) if set.is_empty() => Self::Position,
            ("NORMAL", _) if set.is_empty() => Self::Normal,
            ("TANGENT", _) if set.is_empty() => Self::Tangent,
            ("TEXCOORD", Ok(set)) => Self::Uv(set),
            ("COLOR", Ok(set)) => Self::Color(set),
            ("JOINTS", Ok(set)) => Self::Joints(set),
            ("WEIGHTS", Ok(set)) => Self::Weights(set),
            _ => Self::Custom,
        }
    }
}

impl Attribute {
    /// Returns a float attribute that belongs to no morph target.
    pub fn new<const N: usize>(name: &str, values: impl IntoIterator<Item = [f32; N]>) -> Self {
        let values = values.into_iter().flatten().collect();
        Self { name: name.into(), target: None, width: N, storage: Storage::F32, values }
    }

    /// Returns what the name stands for.
    pub fn role(&self) -> Role {
        Role::of(&self.name)
    }

    /// Returns the components of one vertex.
    pub fn row(&self, vertex: usize) -> &[f32] {
        &self.values[vertex * self.width..][..self.width]
    }

    /// Returns the first three components of one vertex.
    pub fn vec3(&self, vertex: usize) -> Vec3 {
        Vec3::from_slice(self.row(vertex))
    }

    /// Returns one vertex's components, and `filler`'s where there are fewer than four.
    pub fn vec4(&self, vertex: usize, filler: Vec4) -> Vec4 {
        match *self.row(vertex) {
            [x] => filler.with_x(x),
            [x, y] => Vec4::new(x, y, filler.z, filler.w),
            [x, y, z] => Vec4::new(x, y, z, filler.w),
            [x, y, z, w] => Vec4::new(x, y, z, w),
            _ => filler,
        }
    }

    /// Returns the same attribute with other values.
    pub fn with_values(&self, values: Vec<f32>) -> Self {
        Self { name: self.name.clone(), values, ..*self }
    }

    /// Scales normals and tangents to length 1, as glTF demands. Leaves anything else alone.
    pub(crate) fn normalize_directions(&mut self) {
        let is_direction = matches!(self.role(), Role::Normal | Role::Tangent);
        if is_direction && self.target.is_none() && self.has_legal_width() {
            for row in self.values.chunks_exact_mut(self.width) {
                Vec3::from_slice(row).normalize_or(Vec3::Y).write_to_slice(row);
                row[3..].iter_mut().for_each(|handedness| *handedness = handedness.signum());
            }
        }
    }

    /// Merges equal corners. Returns the distinct vertices, and the index of each corner among them.
    pub(crate) fn indexed(corners: &[Self]) -> (Vec<Self>, Vec<u32>) {
        let count = corners.first().map_or(0, |first| first.values.len() / first.width);
        let (indices, firsts) = Rows::of(corners, count).classes();
        (corners.iter().map(|attribute| attribute.gather(&firsts)).collect(), indices)
    }

    /// Returns the same attribute for the given vertices.
    pub(crate) fn gather(&self, vertices: &[u32]) -> Self {
        let mut values = Vec::with_capacity(vertices.len() * self.width);
        for &vertex in vertices {
            values.extend_from_slice(self.row(vertex as usize));
        }
        self.with_values(values)
    }

    pub(super) fn has_legal_width(&self) -> bool {
        match self.role() {
            Role::Position | Role::Normal => self.width == 3,
            Role::Tangent => self.width == if self.target.is_some() { 3 } else { 4 },
            Role::Uv(_) => self.width == 2,
            Role::Color(_) => matches!(self.width, 3 | 4),
            Role::Joints(_) | Role::Weights(_) => self.width == 4,
            Role::Custom => self.width > 0,
        }
    }
}
