//! Triangles over vertex attributes, checked against each other.

use std::hash::BuildHasher;

use glam::{Vec2, Vec3};
use rustc_hash::{FxBuildHasher, FxHashSet};
use serde::{Deserialize, Serialize};

use super::shared::Shared;
use super::{Attribute, Role, Rows};

/// A vertex with more triangles than this is the hub of a fan, or has repeated triangles.
pub const MAX_REGULAR_VALENCE: usize = 128;

/// Why attributes and triangles do not make a [`Geometry`].
#[derive(Debug, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum GeometryError {
    #[error("it has no POSITION attribute")]
    NoPositions,
    #[error(
        "its {name} attribute has {width} components for each vertex, which glTF does not allow"
    )]
    Width { name: String, width: usize },
    #[error("its {name} attribute has {found} values for {vertices} vertices")]
    Count { name: String, found: usize, vertices: usize },
    #[error("its {name} attribute has a value that is not finite")]
    NotFinite { name: String },
    #[error("it has index {index}, but only {vertices} vertices")]
    Index { index: u32, vertices: usize },
}

/// Triangles whose indices are in range, over attributes that are finite and of one length.
///
/// Its clones share their data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Geometry {
    attributes: Shared<Attribute>,
    triangles: Shared<[u32; 3]>,
}

impl Geometry {
    /// Checks the attributes and triangles against each other.
    pub fn new(
        attributes: Vec<Attribute>,
        triangles: Vec<[u32; 3]>,
    ) -> Result<Self, GeometryError> {
        let geometry = Self::of(attributes, triangles);
        let positions = geometry.attribute(Role::Position).ok_or(GeometryError::NoPositions)?;
        let vertices = positions.values.len() / 3;
        for attribute in geometry.attributes() {
            let (name, width) = (attribute.name.clone(), attribute.width);
            if !attribute.has_legal_width() {
                return Err(GeometryError::Width { name, width });
            } else if attribute.values.len() != vertices * width {
                let found = attribute.values.len() / width;
                return Err(GeometryError::Count { name, found, vertices });
            } else if !attribute.values.iter().all(|value| value.is_finite()) {
                return Err(GeometryError::NotFinite { name });
            }
        }
        match geometry.indices().iter().find(|&&index| index as usize >= vertices) {
            Some(&index) => Err(GeometryError::Index { index, vertices }),
            None => Ok(geometry),
        }
    }

    /// Returns a surface of quads over the unit square, with that square as its UVs. U × V is its front.
    ///
    /// # Panics
    /// If there are no quads, or a place is not finite.
    pub fn grid(columns: u32, rows: u32, place: impl Fn(Vec2) -> Vec3) -> Self {
        let cells = |columns: u32, rows: u32| {
            (0..rows).flat_map(move |y| (0..columns).map(move |x| (x, y)))
        };
        let uvs = cells(columns + 1, rows + 1)
            .map(|(x, y)| Vec2::new(x as f32 / columns as f32, y as f32 / rows as f32));
        let attributes = vec![
            Attribute::new("POSITION", uvs.clone().map(|uv| place(uv).into())),
            Attribute::new("TEXCOORD_0", uvs.map(Into::into)),
        ];
        let quad = |(x, y)| {
            let [a, b] = [y, y + 1].map(|y| y * (columns + 1) + x);
            [[a, a + 1, b], [a + 1, b + 1, b]]
        };
        Self::new(attributes, cells(columns, rows).flat_map(quad).collect())
            .expect("the grid is finite")
    }

    /// Skips the checks, for data that this crate derived from another geometry.
    pub(crate) fn derived(attributes: Vec<Attribute>, triangles: Vec<[u32; 3]>) -> Self {
        debug_assert!(
            attributes.is_empty() || Self::new(attributes.clone(), triangles.clone()).is_ok()
        );
        Self::of(attributes, triangles)
    }

    fn of(attributes: Vec<Attribute>, triangles: Vec<[u32; 3]>) -> Self {
        Self { attributes: attributes.into(), triangles: triangles.into() }
    }

    /// Returns all attributes, those of morph targets included.
    pub fn attributes(&self) -> &[Attribute] {
        &self.attributes
    }

    /// Returns the attribute with this role that belongs to no morph target.
    pub fn attribute(&self, role: Role) -> Option<&Attribute> {
        self.attributes.iter().find(|found| found.target.is_none() && found.role() == role)
    }

    /// Returns the vertex positions.
    pub fn positions(&self) -> &[Vec3] {
        self.attribute(Role::Position).map_or(&[], |found| bytemuck::cast_slice(&found.values))
    }

    /// Returns the number of vertices, whether triangles use them or not.
    pub fn vertex_count(&self) -> usize {
        self.positions().len()
    }

    /// Returns the triangles, which wind counter-clockwise when seen from the front.
    pub fn triangles(&self) -> &[[u32; 3]] {
        &self.triangles
    }

    /// Returns the triangles as one list of indices.
    pub fn indices(&self) -> &[u32] {
        self.triangles.as_flattened()
    }

    /// Returns the number of morph targets.
    pub fn target_count(&self) -> usize {
        self.attributes.iter().filter_map(|found| Some(found.target? + 1)).max().unwrap_or(0)
    }

    /// Returns each set of four joints with its weights.
    pub fn joint_sets(&self) -> Vec<(&Attribute, &Attribute)> {
        let pair = |set| self.attribute(Role::Joints(set)).zip(self.attribute(Role::Weights(set)));
        (0..).map_while(pair).collect()
    }

    /// Returns `triangles` over only the vertices that they use, in the order of first use.
    pub(crate) fn select(&self, triangles: &[[u32; 3]]) -> Self {
        Self::selected(&self.attributes, triangles)
    }

    /// Like [`Self::select`], from attributes that need be finite only where they are used.
    pub(crate) fn selected(attributes: &[Attribute], triangles: &[[u32; 3]]) -> Self {
        let vertices = attributes.first().map_or(0, |first| first.values.len() / first.width);
        let mut renumbered = vec![u32::MAX; vertices];
        let mut kept = Vec::new();
        let mut renumber = |vertex: u32| {
            if renumbered[vertex as usize] == u32::MAX {
                renumbered[vertex as usize] = kept.len() as u32;
                kept.push(vertex);
            }
            renumbered[vertex as usize]
        };
        let triangles = triangles.iter().map(|triangle| triangle.map(&mut renumber)).collect();
        Self::of(attributes.iter().map(|own| own.gather(&kept)).collect(), triangles)
    }

    /// Returns the geometry with equal vertices merged and unused ones dropped.
    pub fn welded(&self) -> Self {
        let first = Rows::of(self.attributes(), self.vertex_count()).first_equal();
        let merge = |triangle: &[u32; 3]| triangle.map(|vertex| first[vertex as usize]);
        self.select(&self.triangles.iter().map(merge).collect::<Vec<_>>())
    }

    /// Returns the most corners at one position, or slightly more where hashes collide.
    pub(crate) fn estimate_max_valence(&self) -> usize {
        let mut vertex_counts = vec![0u32; self.vertex_count()];
        self.indices().iter().for_each(|&vertex| vertex_counts[vertex as usize] += 1);
        let mut counts = vec![0u32; self.vertex_count().next_power_of_two()];
        let mask = counts.len() - 1;
        for (position, count) in self.positions().iter().zip(vertex_counts) {
            let hash = FxBuildHasher.hash_one((position + 0.0).to_array().map(f32::to_bits));
            counts[hash as usize & mask] += count;
        }
        counts.into_iter().max().unwrap_or(0) as usize
    }

    /// Returns the geometry without triangles that repeat a vertex and, unless it `keeps_duplicates`,
    /// without those that repeat another triangle. All vertices stay.
    ///
    /// It looks for them only if a vertex has a high valence, since a few cost less than the search.
    pub(crate) fn remove_redundant_triangles(&self, keeps_duplicates: bool) -> Self {
        if self.estimate_max_valence() <= MAX_REGULAR_VALENCE {
            return self.clone();
        }
        let first = Rows::of(self.attributes(), self.vertex_count()).first_equal();
        let mut seen = FxHashSet::with_capacity_and_hasher(self.triangles.len(), FxBuildHasher);
        let is_needed = |triangle: &&[u32; 3]| {
            let [a, b, c] = triangle.map(|vertex| first[vertex as usize]);
            a != b
                && b != c
                && c != a
                && (keeps_duplicates || seen.insert([a, b, c].min([b, c, a]).min([c, a, b])))
        };
        let triangles: Vec<[u32; 3]> = self.triangles.iter().filter(is_needed).copied().collect();
        match triangles.len() == self.triangles.len() {
            true => self.clone(),
            false => Self { attributes: self.attributes.clone(), triangles: triangles.into() },
        }
    }

    /// Returns the geometry with a value of `attribute` at each corner, split where they differ.
    pub(crate) fn with_corner_attribute(&self, attribute: Attribute) -> Self {
        let mut rows = Rows::of([&attribute], self.indices().len());
        rows.add_column(self.indices());
        let (classes, corners) = rows.classes();
        let vertices: Vec<u32> = corners.iter().map(|&c| self.indices()[c as usize]).collect();
        let mut attributes = self.gather(&vertices);
        attributes.retain(|old| old.target.is_some() || old.name != attribute.name);
        attributes.push(attribute.gather(&corners));
        Self::of(attributes, classes.as_chunks().0.to_vec())
    }

    fn gather(&self, vertices: &[u32]) -> Vec<Attribute> {
        self.attributes.iter().map(|attribute| attribute.gather(vertices)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn corners() -> Attribute {
        Attribute::new("POSITION", [[0., 0., 0.], [1., 0., 0.], [0., 1., 0.], [-0., 0., 0.]])
    }

    #[test]
    fn each_defect_has_its_own_error() {
        let error = |attributes, triangle| Geometry::new(attributes, vec![triangle]).unwrap_err();
        let uv = |values: &[[f32; 2]]| Attribute::new("TEXCOORD_0", values.iter().copied());
        let name = String::from("TEXCOORD_0");
        assert_eq!(error(vec![], [0, 1, 2]), GeometryError::NoPositions);
        assert_eq!(
            error(vec![corners()], [0, 1, 4]),
            GeometryError::Index { index: 4, vertices: 4 }
        );
        assert_eq!(
            error(vec![corners(), uv(&[[0.0; 2]; 3])], [0, 1, 2]),
            GeometryError::Count { name: name.clone(), found: 3, vertices: 4 }
        );
        assert_eq!(
            error(vec![corners(), uv(&[[f32::NAN; 2]; 4])], [0, 1, 2]),
            GeometryError::NotFinite { name: name.clone() }
        );
        assert_eq!(
            error(vec![corners(), Attribute::new(&name, [[0.0; 3]; 4])], [0, 1, 2]),
            GeometryError::Width { name, width: 3 }
        );
    }

    #[test]
    fn welding_takes_negative_zero_for_zero() {
        assert_eq!(Attribute::indexed(&[corners()]).1, [0, 1, 2, 0]);
    }
}
