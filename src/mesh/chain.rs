//! The result of a bake: a mesh's levels, finest first.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Geometry, Mesh, strip_triangles};
use crate::schema::{Bounds, ImageError};

/// The reduced levels of one mesh. The source itself is not among them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chain {
    /// The sphere whose diameter on screen picks the level.
    pub bounds: Bounds,
    /// The levels, in falling order of size and triangles.
    pub levels: Vec<Level>,
    /// Why there are no levels, if there are none.
    pub unreduced: Option<Unreduced>,
}

impl Chain {
    /// Returns whether it was only predicted, and never rendered.
    pub fn is_draft(&self) -> bool {
        self.unreduced == Some(Unreduced::NoDraft)
            || self.levels.iter().any(|level| level.errors.is_none())
    }
}

/// A reduced mesh.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Level {
    /// The largest size on screen that it may be drawn at.
    pub max_pixels: u32,
    /// What the meter read at that size, unless the level is a draft, which was only predicted.
    pub errors: Option<ImageError>,
    /// One for each primitive of the source. One that is too small to see has no triangles.
    pub primitives: Vec<LevelPrimitive>,
}

/// Geometry in the order that it is drawn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LevelPrimitive {
    /// The vertices, and the triangles as a list.
    pub geometry: Geometry,
    /// The same triangles as one strip, if that is the form to draw them in.
    pub strip: Option<Vec<u32>>,
}

/// Why a mesh has no levels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Unreduced {
    /// The settings say to skip it.
    Skipped,
    /// It is part of an authored chain.
    HandMade,
    /// It has only lines, points, or triangles without area.
    NoSurface,
    /// No level could save enough triangles to be worth a switch.
    TooFewTriangles,
    /// Every reduction that saves enough breaks a limit.
    NeedsItsTriangles,
    /// The network expects no reduction to save enough. Nothing was rendered to find out.
    NoDraft,
    /// A vertex has more triangles than [the limit](super::VALENCE_LIMIT).
    ValenceTooHigh,
}

impl Level {
    /// Returns its geometry with the materials of the mesh that it was made from.
    pub fn mesh(&self, source: &Mesh) -> Mesh {
        source.with_geometries(self.primitives.iter().map(|primitive| primitive.geometry.clone()))
    }

    /// Returns the number of triangles in all primitives.
    pub fn triangle_count(&self) -> usize {
        self.primitives.iter().map(|primitive| primitive.geometry.triangles().len()).sum()
    }
}

impl LevelPrimitive {
    /// Takes a strip over the vertices of `geometry`, and puts those in the order of their first use.
    ///
    /// # Panics
    /// If the strip names a vertex that does not exist.
    pub fn from_strip(geometry: &Geometry, mut strip: Vec<u32>) -> Self {
        let triangles: Vec<[u32; 3]> = strip_triangles(&strip).collect();
        let mut numbers = vec![0; geometry.vertex_count()];
        let geometry = geometry.select(&triangles);
        for (&old, &new) in triangles.as_flattened().iter().zip(geometry.indices()) {
            numbers[old as usize] = new;
        }
        strip.iter_mut().for_each(|vertex| *vertex = numbers[*vertex as usize]);
        Self { geometry, strip: Some(strip) }
    }

    /// Returns the index buffer to draw: the strip if there is one, and otherwise the list.
    pub fn indices(&self) -> &[u32] {
        self.strip.as_deref().unwrap_or(self.geometry.indices())
    }

    /// Returns whether 16 bits hold every index, leaving out 65535, which restarts a strip.
    pub fn has_short_indices(&self) -> bool {
        self.geometry.vertex_count() <= usize::from(u16::MAX)
    }
}

impl From<Geometry> for LevelPrimitive {
    fn from(geometry: Geometry) -> Self {
        Self { geometry, strip: None }
    }
}

impl fmt::Display for Unreduced {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Skipped => "skipped by the settings",
            Self::HandMade => "part of a hand-made chain",
            Self::NoSurface => "no triangles with area",
            Self::TooFewTriangles => "too few triangles to gain from levels",
            Self::NeedsItsTriangles => "no useful reduction stays within the limits",
            Self::NoDraft => "draft: no useful reduction is predicted",
            Self::ValenceTooHigh => {
                return write!(
                    formatter,
                    "the triangles at one vertex are past the limit of {}",
                    super::VALENCE_LIMIT
                );
            }
        })
    }
}
