//! Levels of detail in a Bevy app.
//!
//! Each primitive of a glTF scene stays one entity whose [`Mesh3d`] is the source. A level's handle
//! takes its place only while the renderer extracts, so picking, colliders, bounds and the game's
//! own systems never see a level.

mod apply;
mod asset;
mod budget;
#[cfg(feature = "calibrate")]
pub mod calibrate;
mod choose;
mod compression;
mod control;
mod diagnostics;
mod drawn;
mod edits;
mod glance;
mod groups;
mod layout;
mod loader;
mod notes;
#[cfg(feature = "baker")]
mod runtime_bake;
mod size;
mod viewers;
mod warm;

use bevy::asset::AssetEventSystems;
use bevy::camera::CameraUpdateSystems;
use bevy::camera::visibility::VisibilitySystems;
use bevy::light::SimulationLightSystems;
use bevy::mesh::mark_3d_meshes_as_changed_if_their_assets_changed;
use bevy::prelude::*;

pub use self::asset::{LodChain, LodDraw, LodLevel};
pub use self::budget::{BudgetStatus, FrameBudget};
pub use self::control::{LodControl, LodSettings};
pub use self::diagnostics::LodDiagnosticsPlugin;
pub use self::drawn::{DrawnLevel, Lod};
#[cfg(feature = "baker")]
pub use self::runtime_bake::{BakeEvent, BakeLevels, BakeProcess};
#[cfg(feature = "baker")]
use crate::bake::Settings;

/// Gives every glTF model levels of detail: those baked into its file, or else ones baked in the background.
///
/// ```no_run
/// # use bevy::prelude::*;
/// # use bevy_polybake::prelude::*;
/// App::new().add_plugins((DefaultPlugins, PolybakePlugin::default())).run();
/// ```
#[derive(Default)]
pub struct PolybakePlugin {
    /// Used instead of `polybake.ron` in the asset root.
    #[cfg(feature = "baker")]
    pub settings: Option<Settings>,
}

/// The plugin's systems, which run in [`PostUpdate`].
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LodSystems {
    /// Starts bakes for meshes that are new or have changed, and fills in their [`LodChain`]s.
    Bake,
    /// Sets each entity's [`DrawnLevel`], once transforms and cameras are up to date.
    Choose,
}

impl Plugin for PolybakePlugin {
    fn build(&self, app: &mut App) {
        let choose = LodSystems::Choose
            .after(LodSystems::Bake)
            .after(TransformSystems::Propagate)
            .after(CameraUpdateSystems)
            .after(SimulationLightSystems::UpdateDirectionalLightCascades)
            .after(VisibilitySystems::VisibilityPropagate)
            // Bounds look for changed meshes before a switch is marked as one, and materials after.
            .after(VisibilitySystems::CalculateBounds)
            .before(mark_3d_meshes_as_changed_if_their_assets_changed);
        let choice = (
            (viewers::find_viewers, control::inherit_controls),
            glance::glance,
            groups::select_group_levels,
            choose::choose_levels,
            (apply::mark_switches, apply::update_overrides),
        );
        app.register_type::<Lod>()
            .register_type::<DrawnLevel>()
            .register_type::<drawn::Verdict>()
            .register_type::<drawn::Basis>()
            .register_type::<LodControl>()
            .register_type::<LodSettings>()
            .register_type::<(drawn::CullingOverride, apply::LevelBounds)>()
            .register_type::<(groups::ModelInstance, groups::ModelNode, groups::ModelPart)>()
            .init_resource::<groups::GroupStates>()
            .init_resource::<groups::ChangedModels>()
            .init_resource::<LodSettings>()
            .init_resource::<BudgetStatus>()
            .init_resource::<notes::Notes<warm::Shape>>()
            .init_resource::<edits::EditedMeshes>()
            .init_resource::<glance::Open>()
            .init_resource::<viewers::Viewers>()
            .init_resource::<warm::Pipelines>()
            .configure_sets(PostUpdate, choose)
            .add_systems(
                PostUpdate,
                (
                    warm::wake_scouts.before(VisibilitySystems::VisibilityPropagate),
                    (edits::track_edits, notes::take_notes::<warm::Shape>)
                        .after(AssetEventSystems)
                        .in_set(LodSystems::Bake),
                    choice.chain().in_set(LodSystems::Choose),
                ),
            );
        apply::add_culling_systems(app, LodSystems::Choose);
    }

    /// Bevy's own plugins may have been added after this one, but all are built by now.
    fn finish(&self, app: &mut App) {
        app.init_asset::<LodChain>();
        loader::install(app);
        apply::install(app);
        budget::install(app);
        #[cfg(feature = "baker")]
        runtime_bake::install(app, self.settings.clone());
    }

    /// Bevy's glTF loader is there only once every plugin has finished.
    #[cfg(feature = "baker")]
    fn cleanup(&self, app: &mut App) {
        runtime_bake::follow_saves(app);
    }
}
