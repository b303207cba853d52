//! The candidates for what a frame's time depends on. A fit selects those that matter on a machine.
//!
//! Profiles name them, so the meaning of one never changes.

use enum_map::{Enum, EnumMap};
use serde::{Deserialize, Serialize};

/// How much of each kind of work a frame has.
pub type Attributes = EnumMap<Attribute, f64>;

/// One kind of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Enum, Serialize, Deserialize)]
pub enum Attribute {
    /// Always 1.
    Frame,
    /// Of the picture.
    Pixels,
    /// The picture's samples, if a pixel has several.
    Samples,
    /// In view or not.
    Pieces,
    /// Point and spot lights.
    Lamps,
    /// Each cascade, and each face of a cube, is one.
    ShadowMaps,
    /// Of all those.
    ShadowTexels,
    /// What is sent to the rasteriser.
    Drawn(Pass, Count),
    /// What passes the depth test when it is drawn, times some work.
    Shaded(Grain, Work),
    /// If a pixel has several samples, what is drawn, hidden or not, times some work. A software
    /// driver then shades all of it.
    Multisampled(Patch, Work),
    /// The pixels that show an opaque surface in the end, times some work.
    Covered(Work),
}

/// Where something is drawn. All but the last are the camera's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Enum, Serialize, Deserialize)]
pub enum Pass {
    /// All that writes depth.
    Solid,
    /// That of it which has an alpha mask.
    Masked,
    /// The rest.
    Blended,
    /// Into all shadow maps.
    Shadow,
}

/// What a [`Pass`] has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Enum, Serialize, Deserialize)]
pub enum Count {
    /// The pieces in view.
    Draws,
    /// Their different meshes, each piece as its share of those with its mesh.
    Meshes,
    /// Their triangles.
    Triangles,
    /// Their vertices, each as often as it is shaded.
    Vertices(Batch),
    /// Those of them that joints move.
    SkinnedVertices,
    /// What is rasterised of them.
    Raster(Patch),
}

/// A measure of the triangles that are in a picture and face it, hidden or not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Enum, Serialize, Deserialize)]
pub enum Patch {
    /// Their number.
    Triangles,
    /// The pixels that they cover.
    Pixels,
    /// The squares of 4 by 4 pixels that each of them touches, even between samples.
    Blocks,
    /// How sharp their corners are. A rasteriser that tests squares against edges lets through
    /// more of them beyond a sharp one.
    Corners,
}

/// How many triangles share their shaded vertices: few on a GPU, and many on a CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Enum, Serialize, Deserialize)]
pub enum Batch {
    /// 32.
    Short,
    /// 341.
    Long,
}

/// How much is shaded for a triangle that covers a single sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Enum, Serialize, Deserialize)]
pub enum Grain {
    /// 2 by 2 pixels.
    Quad,
    /// 4 by 4 pixels.
    Block,
}

/// What shading has to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Enum, Serialize, Deserialize)]
pub enum Work {
    /// Counts once for any surface.
    Any,
    /// Once for each texture.
    Maps,
    /// Once for each doubling of a texture's side past 256, since it then misses the cache.
    LargeMaps,
    /// Once unless the material is unlit.
    Lit,
    /// Once for each directional light.
    Suns,
    /// Once for each of those with shadows.
    SunShadows,
    /// Once for each point or spot light that reaches it.
    Lamps,
    /// Once for each of those with shadows.
    LampShadows,
}

impl Attribute {
    /// Returns what a person would change to have less of it.
    pub fn topic(self) -> &'static str {
        use Work::*;
        match self {
            Self::Frame => "the frame itself",
            Self::Pixels => "resolution",
            Self::Samples | Self::Multisampled(..) => "samples",
            Self::ShadowMaps
            | Self::ShadowTexels
            | Self::Drawn(Pass::Shadow, _)
            | Self::Shaded(_, SunShadows | LampShadows)
            | Self::Covered(SunShadows | LampShadows) => "shadows",
            Self::Pieces | Self::Drawn(_, Count::Draws | Count::Meshes) => "draws",
            Self::Drawn(_, Count::SkinnedVertices) => "skinning",
            Self::Drawn(_, Count::Vertices(_)) => "vertices",
            Self::Drawn(
                _,
                Count::Triangles | Count::Raster(Patch::Triangles | Patch::Blocks | Patch::Corners),
            ) => "triangles",
            Self::Drawn(Pass::Masked | Pass::Blended, _) => "transparency",
            Self::Lamps | Self::Shaded(_, Suns | Lamps) | Self::Covered(Suns | Lamps) => "lights",
            Self::Shaded(_, Maps | LargeMaps) | Self::Covered(Maps | LargeMaps) => "textures",
            Self::Drawn(..) | Self::Shaded(_, Any | Lit) | Self::Covered(Any | Lit) => "shading",
        }
    }
}
