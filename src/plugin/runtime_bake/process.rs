//! The bake as a step of Bevy's asset processor.

use std::sync::{Arc, Mutex, MutexGuard};

use bevy::asset::io::{AssetSourceEvent, Reader, Writer};
use bevy::asset::processor::{AssetProcessor, Process, ProcessContext, ProcessError};
use bevy::asset::{
    AssetLoader, AssetPath, AsyncWriteExt, LoadContext, handle_internal_asset_events,
};
use bevy::gltf::{GltfLoader, GltfLoaderSettings};
use bevy::prelude::*;

use super::Workshop;
use super::guard::References;
use crate::bake::{BakeError, SETTINGS_FILE, contain};

/// Bakes a glTF file as `polybake bake` does. With Bevy's asset processor on, it is the default for
/// `.glb` and `.gltf` files. Its settings in a `.meta` file are those of Bevy's loader.
#[derive(TypePath)]
#[type_path = "bevy_polybake"]
pub struct BakeProcess {
    workshop: Arc<Workshop>,
    busy: Busy,
}

/// The files that are being processed.
#[derive(Resource, Clone, Default)]
struct Busy(Arc<Mutex<Vec<AssetPath<'static>>>>);

/// Reads the other files that a bake does, which is the only way to tell the processor of them.
#[derive(Asset, TypePath)]
struct Dependencies;

pub(super) fn install(app: &mut App, workshop: &Arc<Workshop>) {
    let Some(processor) = app.world().get_resource::<AssetProcessor>() else { return };
    processor.server().register_loader(Dependencies);
    let busy = Busy::default();
    processor.register_processor(BakeProcess { workshop: workshop.clone(), busy: busy.clone() });
    for extension in
        ["glb", "gltf"].into_iter().filter(|own| processor.get_default_processor(own).is_none())
    {
        processor.set_default_processor::<BakeProcess>(extension);
    }
    app.insert_resource(busy)
        .add_systems(PreUpdate, hold_reloads.before(handle_internal_asset_events));
}

impl Busy {
    fn lock(&self) -> MutexGuard<'_, Vec<AssetPath<'static>>> {
        self.0.lock().expect("a list cannot panic")
    }
}

/// Keeps Bevy from reloading a file while it is baked. Finishing it causes another reload.
///
/// The processor empties its output first, which counts as a change, and one save may start it twice.
/// A load takes the file's lock twice over, and with the second run waiting in between, both hang.
fn hold_reloads(busy: Res<Busy>, assets: Res<AssetServer>) {
    use AssetSourceEvent::{AddedAsset, ModifiedAsset, ModifiedMeta};
    let busy = busy.lock().clone();
    for source in busy.iter().filter_map(|path| assets.get_source(path.source()).ok()) {
        while let Some(Ok(event)) = source.processed_event_receiver().map(|own| own.try_recv()) {
            if let AddedAsset(path) | ModifiedAsset(path) | ModifiedMeta(path) = event {
                let path = AssetPath::from(path).with_source(source.id());
                if !busy.contains(&path) {
                    assets.reload(path);
                }
            }
        }
    }
}

impl AssetLoader for Dependencies {
    type Asset = Self;
    type Settings = ();
    type Error = std::io::Error;

    async fn load(
        &self,
        reader: &mut dyn Reader,
        (): &(),
        context: &mut LoadContext<'_>,
    ) -> std::io::Result<Self> {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).await?;
        let References { buffers, images } =
            References::of(&bytes, context.path()).unwrap_or_default();
        let settings =
            AssetPath::from(SETTINGS_FILE).with_source(context.path().source().clone_owned());
        for path in buffers.into_iter().map(|own| own.0).chain(images).chain([settings]) {
            // The bake reports a missing file, if it needs it.
            _ = context.read_asset_bytes(path).await;
        }
        Ok(Self)
    }
}

impl Process for BakeProcess {
    type Settings = GltfLoaderSettings;
    type OutputLoader = GltfLoader;

    async fn process(
        &self,
        context: &mut ProcessContext<'_>,
        settings: &GltfLoaderSettings,
        writer: &mut Writer,
    ) -> Result<GltfLoaderSettings, ProcessError> {
        let failed = |cause: BevyError| ProcessError::AssetSaveError(cause);
        let (workshop, path) = (self.workshop.clone(), context.path().clone());
        self.busy.lock().push(path.clone());
        let baked = async {
            context.load_source_asset::<Dependencies>(&()).await?;
            let due = std::time::Instant::now();
            let (done, result) = async_channel::bounded(1);
            self.workshop
                .processing
                .push(move || due, move || _ = done.try_send(bake_or_copy(&workshop, &path)));
            Ok(result.recv().await??)
        };
        let baked: Result<Vec<u8>> = baked.await;
        self.busy.lock().retain(|own| own != context.path());
        let bytes = baked.map_err(failed)?;
        writer.write_all(&bytes).await.map_err(|own| failed(own.into()))?;
        serde_json::to_value(settings)
            .and_then(serde_json::from_value)
            .map_err(|own| failed(own.into()))
    }
}

/// Returns the baked file, or the source if it cannot be baked, so that the game still draws that.
fn bake_or_copy(workshop: &Workshop, path: &AssetPath) -> std::io::Result<Vec<u8>> {
    let files = workshop.unprocessed_files(path.source());
    let baked = contain(|| {
        let (source, _) = workshop.baker(&files)?.bake_document(path.path(), &files, &())?;
        source.warnings().iter().for_each(|warning| warn!("{path}: {warning}"));
        // A process writes one file. Bevy's loader knows GLB by its content, whatever its name.
        let path = path.path().with_extension("glb");
        let mut files =
            source.document.into_files(&path).map_err(|cause| BakeError::Write { path, cause })?;
        Ok(files.pop().expect("the model itself comes last").bytes)
    });
    baked.or_else(|fault: BakeError| {
        error!("{path} is processed without levels of detail: {fault}");
        crate::format::Files::read(&files, path.path())
    })
}
