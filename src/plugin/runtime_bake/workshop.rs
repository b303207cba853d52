//! What bakes need of the app: its files, its settings, and threads to run on.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use bevy::asset::AssetServerMode;
use bevy::asset::io::file::FileAssetReader;
use bevy::asset::io::{AssetReaderError, AssetSourceId};
use bevy::gltf::GltfPlugin;
use bevy::platform::collections::HashMap;
use bevy::prelude::*;

use super::export::CustomAttributes;
use super::lane::Lane;
use crate::bake::{BakeError, Baker, Settings};
use crate::format::Files;

pub(super) struct Workshop {
    pub assets: AssetServer,
    pub custom_attributes: CustomAttributes,
    /// Someone is waiting to see a draft, so it has every core, and never waits for a checked bake.
    pub drafts: Lane,
    /// Reads each other model, and looks in the cache, without waiting for a checked bake either.
    pub intake: Lane,
    /// Leaves one core to the game.
    pub checks: Lane,
    /// The asset processor's own, since the others may be waiting to read what it writes.
    pub processing: Lane,
    /// Where the relative paths in the settings start from.
    pub asset_folder: PathBuf,
    /// Those of the plugin, if it has any.
    pub settings: Option<Settings>,
    /// The settings file of each source, as it last was when it had no fault.
    last_good: Mutex<HashMap<AssetSourceId<'static>, Settings>>,
}

/// One of the app's asset sources.
pub(super) struct AssetFiles<'a> {
    assets: &'a AssetServer,
    source: AssetSourceId<'static>,
    is_processed: bool,
}

impl Workshop {
    pub fn new(app: &App, settings: Option<Settings>) -> Self {
        let folder =
            app.get_added_plugins::<AssetPlugin>().first().map(|own| own.file_path.clone());
        let gltf = app.get_added_plugins::<GltfPlugin>();
        Self {
            assets: app.world().resource::<AssetServer>().clone(),
            custom_attributes: gltf
                .first()
                .map_or(default(), |own| own.custom_vertex_attributes.clone()),
            drafts: Lane::new("polybake draft", 0),
            intake: Lane::new("polybake intake", 1),
            checks: Lane::new("polybake", 1),
            processing: Lane::new("polybake process", 1),
            asset_folder: FileAssetReader::get_base_path().join(folder.unwrap_or_default()),
            settings,
            last_good: default(),
        }
    }

    /// Returns the files that the game loads.
    pub fn files(&self, source: &AssetSourceId) -> AssetFiles<'_> {
        let is_processed = self.assets.mode() == AssetServerMode::Processed;
        AssetFiles { is_processed, ..self.unprocessed_files(source) }
    }

    pub fn unprocessed_files(&self, source: &AssetSourceId) -> AssetFiles<'_> {
        AssetFiles { assets: &self.assets, source: source.clone_owned(), is_processed: false }
    }

    /// Reads and checks the settings among `files`.
    pub fn read_settings(&self, files: &AssetFiles) -> Result<Settings, BakeError> {
        let settings = self.settings.clone().map_or_else(|| Settings::read(files), Ok)?;
        settings.validate()?;
        self.last_good().insert(files.source.clone(), settings.clone());
        Ok(settings)
    }

    /// Returns a baker with the settings among `files`, or with the last good ones after a broken save.
    pub fn baker(&self, files: &AssetFiles) -> Result<Baker, BakeError> {
        let earlier = |fault| self.last_good().get(&files.source).cloned().ok_or(fault);
        Baker::new(self.read_settings(files).or_else(earlier)?.rooted(&self.asset_folder))
    }

    fn last_good(
        &self,
    ) -> impl std::ops::DerefMut<Target = HashMap<AssetSourceId<'static>, Settings>> {
        self.last_good.lock().expect("a map cannot panic")
    }
}

impl Files for AssetFiles<'_> {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let source = self.assets.get_source(self.source.clone()).map_err(io::Error::other)?;
        let reader = match self.is_processed {
            true => source.processed_reader().map_err(io::Error::other)?,
            false => source.reader(),
        };
        bevy::tasks::block_on(async {
            let mut file = reader.read(path).await.map_err(|error| match error {
                AssetReaderError::NotFound(_) => io::ErrorKind::NotFound.into(),
                error => io::Error::other(error),
            })?;
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes).await?;
            Ok(bytes)
        })
    }
}
