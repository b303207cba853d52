//! What the baker and a game share: LOD groups, their glTF extension, and the selection of a level.

mod error;
mod extension;
mod group;
#[cfg(any(feature = "plugin", feature = "baker"))]
mod lens;
mod migration;
mod selection;
#[cfg(any(feature = "plugin", feature = "baker"))]
mod spheres;
#[cfg(any(feature = "plugin", feature = "baker"))]
mod strip;

pub use self::error::ImageError;
pub use self::extension::{EXTENSION, VERSION, parse_groups};
pub use self::group::{Bounds, Draw, FileLayout, GroupLevel, LodGroup, SourceDraw};
pub use self::selection::{HYSTERESIS, level_at, level_for};
#[cfg(any(feature = "plugin", feature = "baker"))]
pub use self::strip::strip_triangles;
#[cfg(any(feature = "plugin", feature = "baker"))]
pub(crate) use self::{
    lens::Lens,
    spheres::{Places, Spheres},
};
