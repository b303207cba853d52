//! Bakes while the game runs: for files that come without levels, after saves, and for meshes made in code.
//!
//! The loader's hooks see textures only as handles, so a bake reads the file again, through the
//! asset reader, and takes the same path and cache as the command.

mod export;
mod guard;
mod import;
mod job;
mod lane;
mod layout;
mod made;
mod order;
mod output;
mod process;
mod queue;
mod watch;
mod workshop;

use std::sync::Arc;

use bevy::asset::{AssetEventSystems, AssetPath, AssetServerMode};
use bevy::prelude::*;

pub use self::made::BakeLevels;
pub(super) use self::order::{Order, hash_hierarchy};
pub use self::process::BakeProcess;
use self::workshop::Workshop;
use super::LodSystems;
use super::edits::track_edits;
use crate::bake::Settings;

/// News of a background bake. A mesh made in code is called `code://` and its entity's [`Name`].
#[derive(Message, Clone, Debug, PartialEq)]
pub enum BakeEvent {
    /// A model waits for its levels, since it has loaded without them or something of it has been saved.
    Started(AssetPath<'static>),
    /// Its chains are filled in.
    Finished(AssetPath<'static>),
    /// It could not be baked, or a save could not be read, for this reason. What was drawn stays.
    Failed(AssetPath<'static>, String),
}

pub(super) fn install(app: &mut App, settings: Option<Settings>) {
    let workshop = Arc::new(Workshop::new(app, settings));
    process::install(app, &workshop);
    let bake = (
        // New levels reach the renderer in the frame in which they arrive.
        queue::fill_in_chains.before(AssetEventSystems),
        (made::attach_chains, made::order_made_meshes, queue::start_bakes)
            .chain()
            .after(track_edits),
    );
    app.insert_resource(queue::Queue::new(workshop))
        .init_resource::<made::MadeMeshes>()
        .register_type::<BakeLevels>()
        .add_message::<BakeEvent>()
        .add_systems(PreUpdate, queue::note_what_shows)
        .add_systems(PostUpdate, bake.in_set(LodSystems::Bake));
}

/// Follows every file of a model, if Bevy watches for changes. In processed mode its processor does.
pub(super) fn follow_saves(app: &mut App) {
    let assets = app.world().resource::<AssetServer>();
    if assets.watching_for_changes() && assets.mode() == AssetServerMode::Unprocessed {
        let loads = guard::install(app);
        watch::install(app, loads);
    }
}
