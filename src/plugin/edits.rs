//! Tells a mesh that the game has changed from one that the loader has replaced.

use bevy::platform::collections::{HashMap, HashSet};
use bevy::prelude::*;

use super::LodChain;

/// Meshes whose levels are stale. It counts as changed whenever any chain may have.
#[derive(Resource, Default)]
pub(super) struct EditedMeshes(pub HashSet<AssetId<Mesh>>);

pub(super) fn track_edits(
    mut mesh_events: MessageReader<AssetEvent<Mesh>>,
    mut chain_events: MessageReader<AssetEvent<LodChain>>,
    mut chains: ResMut<Assets<LodChain>>,
    mut edited: ResMut<EditedMeshes>,
) {
    let mut writes: HashMap<AssetId<Mesh>, usize> = HashMap::new();
    for event in mesh_events.read() {
        let set = &mut edited.bypass_change_detection().0;
        match *event {
            AssetEvent::Added { id } => *writes.entry(id).or_default() += 1,
            AssetEvent::Modified { id } => {
                *writes.entry(id).or_default() += 1;
                if set.insert(id) {
                    edited.set_changed();
                }
            }
            AssetEvent::Removed { id } => _ = set.remove(&id),
            _ => {}
        }
    }

    let mut loads: HashMap<AssetId<LodChain>, usize> = HashMap::new();
    for event in chain_events.read() {
        edited.set_changed();
        if let AssetEvent::Added { id } | AssetEvent::Modified { id } = *event {
            *loads.entry(id).or_default() += 1;
        }
    }
    // A load writes a chain and each of its sources once. Any further write is the game's, which may
    // come in the same frame, from a system that prepares each scene as it spawns.
    for (id, loads) in loads {
        if let Some(chain) = chains.get_mut_untracked(id)
            && std::mem::take(&mut chain.just_loaded)
        {
            let untouched = |source: &&_| writes.get(*source).is_none_or(|&writes| writes <= loads);
            chain.sources.iter().filter(untouched).for_each(|source| _ = edited.0.remove(source));
        }
    }
}
