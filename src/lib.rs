//! Automatic levels of detail for Bevy and glTF, checked by rendering.
//!
//! A game adds `PolybakePlugin` and loads its models as before. A tool calls the `bake` module:
//!
//! ```
//! # #[cfg(feature = "baker")] {
//! use std::path::Path;
//!
//! use bevy_polybake::bake::{self, Goal, Settings};
//! use bevy_polybake::format::{Folder, Source};
//!
//! let path = Path::new("barrel.glb");
//! let source = Source::read(path, &Folder("assets".into()))?;
//! let level = bake::simplify(&source.model, path, &Settings::default(), Goal::Pixels(32))?;
//! assert!(level.triangles < level.source_triangles / 20);
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | Feature | Gives |
//! | --- | --- |
//! | `plugin` | Drawing baked files in Bevy, with no C++ and no file access |
//! | `baker` | The library, and background bakes in the plugin |
//! | `hot_reload` | Both of those, and a model shown and baked again whenever it is saved |
//! | `cli` | The `polybake` command |
//! | `train` | Fitting the polycount network to other models |
//! | `calibrate` | Timing Bevy's renderers, for a profile of this machine |
//!
//! | Bevy | `bevy_polybake` |
//! | --- | --- |
//! | 0.20 | 0.2 |
//! | 0.19 | 0.1 |

#[cfg(feature = "baker")]
pub mod bake;
#[cfg(feature = "baker")]
pub mod decimate;
#[cfg(feature = "baker")]
pub mod fit;
#[cfg(feature = "baker")]
pub mod format;
#[cfg(feature = "baker")]
pub mod mesh;
#[cfg(feature = "baker")]
pub mod meter;
#[cfg(feature = "plugin")]
pub mod plugin;
#[cfg(feature = "baker")]
pub mod predict;
pub mod schema;
#[cfg(feature = "baker")]
pub mod sparsify;
#[cfg(feature = "baker")]
pub mod strip;
#[cfg(feature = "train")]
pub mod train;
pub mod workload;

#[cfg(feature = "plugin")]
pub use plugin::PolybakePlugin;

/// What a game needs.
#[cfg(feature = "plugin")]
pub mod prelude {
    #[cfg(feature = "baker")]
    pub use crate::plugin::{BakeEvent, BakeLevels};
    pub use crate::plugin::{
        BudgetStatus, DrawnLevel, FrameBudget, LodControl, LodDiagnosticsPlugin, LodSettings,
        LodSystems, PolybakePlugin,
    };
}

#[cfg(all(doctest, feature = "plugin"))]
#[doc = include_str!("../README.md")]
struct Readme;

/// Property tests are seeded, so that they fail the same way everywhere.
#[cfg(all(test, feature = "baker"))]
fn quick_cases() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
