//! The saves that Bevy's own watcher misses, or that mean nothing to it.
//!
//! It misses a file that is renamed into place, and a buffer once the game holds only a scene. A
//! texture or the settings mean a new bake. Its events have one reader, so this is a second watcher.

use std::path::Path;
use std::time::{Duration, Instant};

use bevy::asset::AssetPath;
use bevy::asset::io::{AssetSource, AssetSourceEvent, AssetSourceId, AssetWatcher};
use bevy::platform::collections::HashMap;
use bevy::prelude::*;

use super::BakeEvent;
use super::guard::Loads;
use super::made::MadeMeshes;
use super::queue::Queue;
use crate::bake::SETTINGS_FILE;

/// How long after a write its event comes. It is the same as Bevy's.
const DEBOUNCE: Duration = Duration::from_millis(300);
/// Bevy has this long, and a few frames, to reload a model by itself.
const GRACE: (Duration, u32) = (Duration::from_millis(100), 3);

#[derive(Resource)]
struct Watch {
    _watcher: Option<Box<dyn AssetWatcher>>,
    events: async_channel::Receiver<AssetSourceEvent>,
    loads: Loads,
    saves: HashMap<AssetPath<'static>, Save>,
    /// What was wrong with the settings at their last save.
    settings_fault: Option<String>,
}

struct Save {
    heard: Instant,
    frames: u32,
    by_rename: bool,
}

pub(super) fn install(app: &mut App, loads: Loads) {
    let folder = app.world().resource::<Queue>().workshop.asset_folder.to_string_lossy().into();
    let (sender, events) = async_channel::unbounded();
    let _watcher = AssetSource::get_default_watcher(folder, DEBOUNCE)(sender);
    app.insert_resource(Watch { _watcher, events, loads, saves: default(), settings_fault: None })
        .add_systems(First, (follow_saves, report_broken_saves));
}

fn follow_saves(
    mut watch: ResMut<Watch>,
    mut queue: ResMut<Queue>,
    mut made: ResMut<MadeMeshes>,
    mut events: MessageWriter<BakeEvent>,
) {
    for (path, save) in watch.ripe_saves() {
        if path.path() == Path::new(SETTINGS_FILE) && queue.workshop.settings.is_none() {
            let workshop = &queue.workshop;
            let fault = workshop.read_settings(&workshop.files(&AssetSourceId::Default)).err();
            let fault = fault.map(|fault| fault.to_string());
            match (std::mem::replace(&mut watch.settings_fault, fault.clone()), fault) {
                (_, None) => {
                    queue.bake_again(|model| *model.source() == AssetSourceId::Default);
                    made.bake_again();
                }
                (known, Some(fault)) if known.as_ref() != Some(&fault) => {
                    error!("{fault}; the settings stay as they were");
                    events.write(BakeEvent::Failed(path, fault));
                }
                _ => {}
            }
        } else {
            watch.follow(&path, &save, &mut queue);
        }
    }
}

/// Bevy has logged them.
fn report_broken_saves(watch: Res<Watch>, mut failures: MessageWriter<BakeEvent>) {
    for (path, history) in watch.loads.lock().iter_mut() {
        if let Some((fault, is_told @ false)) = &mut history.fault {
            failures.write(BakeEvent::Failed(path.clone(), fault.clone()));
            *is_told = true;
        }
    }
}

impl Watch {
    /// Returns the saves that Bevy has had time to act on. Called once a frame.
    fn ripe_saves(&mut self) -> Vec<(AssetPath<'static>, Save)> {
        use AssetSourceEvent::*;
        while let Ok(event) = self.events.try_recv() {
            let (path, by_rename) = match event {
                AddedAsset(path) | ModifiedAsset(path) => (path, false),
                RenamedAsset { new, .. } => (new, true),
                RemovedAsset(path) | RemovedUnknown { path, .. }
                    if path == Path::new(SETTINGS_FILE) =>
                {
                    (path, false)
                }
                _ => continue,
            };
            self.saves.insert(path.into(), Save { heard: Instant::now(), frames: 0, by_rename });
        }
        let is_ripe = |_: &_, save: &mut Save| {
            save.frames += 1;
            save.heard.elapsed() >= GRACE.0 && save.frames >= GRACE.1
        };
        self.saves.extract_if(is_ripe).collect()
    }

    fn follow(&self, saved: &AssetPath<'static>, save: &Save, queue: &mut Queue) {
        let (mut stale, mut repainted) = (Vec::new(), Vec::new());
        for (model, history) in self.loads.lock().iter_mut() {
            let is_buffer = history.references.buffers.iter().any(|own| own.0 == *saved);
            let is_seen = history.began.is_some_and(|began| began + DEBOUNCE >= save.heard);
            if (is_buffer || model == saved && save.by_rename) && !is_seen && !history.is_reloading
            {
                history.is_reloading = true;
                stale.push(model.clone());
            } else if history.references.images.contains(saved) {
                repainted.push(model.clone());
            }
        }
        stale.extend((save.by_rename && !repainted.is_empty()).then(|| saved.clone()));
        stale.into_iter().for_each(|path| queue.workshop.assets.reload(path));
        queue.bake_again(|model| repainted.iter().any(|own| own == model));
    }
}
