//! Validated geometry with its materials and poses, and the chain of levels made from it.
//!
//! Indices are checked once, in [`Geometry::new`]; every later stage relies on that.

mod aabb;
mod adjacency;
mod attribute;
mod authored;
mod chain;
mod cloud;
mod combine;
mod geometry;
mod material;
mod model;
mod normals;
mod pixels;
mod pose;
mod scene;
mod shared;
mod symmetric;
mod texture;

pub(crate) use aabb::Aabb;
pub(crate) use adjacency::{DisjointSets, Incidence, Rows};
pub use attribute::{Attribute, Role, Storage};
pub use chain::{Chain, Level, LevelPrimitive, Unreduced};
pub use cloud::{Cloud, local_origin};
pub(crate) use cloud::{from_display, to_display};
pub(crate) use geometry::MAX_REGULAR_VALENCE;
pub use geometry::{Geometry, GeometryError};
pub use material::{Alpha, Map, Material, Wrap};
pub use model::{Channel, Clip, Instance, Model, Node, Property, Skin};
pub(crate) use pixels::ImageFile;
pub use pose::{Placement, Pose, Stance};
pub use scene::{Scene, Sphere};
pub(crate) use symmetric::Symmetric;
pub(crate) use texture::Mip;
pub use texture::Texture;

pub use crate::schema::{ImageError, strip_triangles};

/// The most triangles at one vertex of a mesh that is reduced, unless the mesh is large.
pub const VALENCE_LIMIT: usize = 4096;

/// Primitives that are reduced together and switch level together.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Mesh {
    /// One for each primitive of the source, in its order. Lines and points have no triangles.
    pub primitives: Vec<Primitive>,
}

/// Triangles that share a material.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Primitive {
    /// The vertices and triangles.
    pub geometry: Geometry,
    /// The default material, then one for each of the model's material variants.
    pub materials: Vec<Material>,
}

impl Mesh {
    /// Returns the number of triangles in all primitives.
    pub fn triangle_count(&self) -> usize {
        self.geometries().map(|geometry| geometry.triangles().len()).sum()
    }

    /// Returns whether a vertex has so many triangles that the time for it, which is quadratic in
    /// their number, would exceed that for the rest of the mesh.
    pub(crate) fn exceeds_valence_limit(&self) -> bool {
        let limit = VALENCE_LIMIT.max(32 * self.triangle_count().isqrt());
        self.geometries().any(|geometry| {
            geometry.triangles().len() > limit && geometry.estimate_max_valence() > limit
        })
    }

    /// Returns each primitive's geometry.
    pub fn geometries(&self) -> impl Iterator<Item = &Geometry> {
        self.primitives.iter().map(|primitive| &primitive.geometry)
    }

    /// Returns a mesh with the same materials on other geometry, one for each primitive.
    pub fn with_geometries(&self, geometries: impl IntoIterator<Item = Geometry>) -> Self {
        let primitives = (self.primitives.iter().zip(geometries))
            .map(|(source, geometry)| Primitive { geometry, materials: source.materials.clone() });
        Self { primitives: primitives.collect() }
    }
}

impl Primitive {
    /// Returns a primitive with one material.
    pub fn new(geometry: Geometry, material: Material) -> Self {
        Self { geometry, materials: vec![material] }
    }

    /// Returns the material in `variant`, where 0 is the default.
    pub fn material(&self, variant: usize) -> &Material {
        self.materials.get(variant).unwrap_or(&self.materials[0])
    }
}

impl From<Primitive> for Mesh {
    fn from(primitive: Primitive) -> Self {
        Self { primitives: vec![primitive] }
    }
}
