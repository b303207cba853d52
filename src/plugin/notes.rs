//! Facts about meshes, noted as each arrives, since the renderer takes the data of some away.

use bevy::platform::collections::HashMap;
use bevy::prelude::*;

/// A fact about a mesh.
pub(super) trait Note: Send + Sync + Sized + 'static {
    /// Returns nothing for a mesh whose data is gone.
    fn of(mesh: &Mesh) -> Option<Self>;

    /// Returns whether it is near enough to go on using for `mesh`, which has been edited.
    fn outlasts_edit(&self, _mesh: &Mesh) -> bool {
        false
    }
}

#[derive(Resource)]
pub(super) struct Notes<T>(HashMap<AssetId<Mesh>, T>);

impl<T: Note> FromWorld for Notes<T> {
    fn from_world(world: &mut World) -> Self {
        let meshes = world.get_resource::<Assets<Mesh>>().into_iter().flat_map(Assets::iter);
        Self(meshes.filter_map(|(id, mesh)| Some((id, T::of(mesh)?))).collect())
    }
}

impl<T> Notes<T> {
    pub fn get(&self, mesh: impl Into<AssetId<Mesh>>) -> Option<&T> {
        self.0.get(&mesh.into())
    }
}

/// Does nothing until the notes are a resource.
pub(super) fn take_notes<T: Note>(
    mut notes: If<ResMut<Notes<T>>>,
    mut events: MessageReader<AssetEvent<Mesh>>,
    meshes: Res<Assets<Mesh>>,
) {
    let Notes(notes) = &mut **notes;
    for event in events.read() {
        match *event {
            AssetEvent::Added { id } | AssetEvent::Modified { id } => {
                let is_news =
                    |mesh: &&Mesh| notes.get(&id).is_none_or(|own| !own.outlasts_edit(mesh));
                let note = meshes.get(id).filter(is_news).and_then(T::of);
                notes.extend(note.map(|note| (id, note)));
            }
            AssetEvent::Removed { id } => _ = notes.remove(&id),
            _ => {}
        }
    }
}
