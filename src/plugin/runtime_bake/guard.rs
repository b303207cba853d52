//! Bevy's glTF loader, wrapped so that a broken save leaves the last good model in place.
//!
//! Bevy takes a buffer that is half written, or that belongs to the next version of its model, and
//! draws garbage. No hook can fail a load, so this takes the loader's place while files are watched.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use bevy::asset::io::Reader;
use bevy::asset::{AssetLoader, AssetPath, LoadContext};
use bevy::gltf::extensions::GltfExtensionHandlers;
use bevy::gltf::{DefaultGltfImageSampler, GltfLoader, GltfLoaderSettings, GltfPlugin, gltf};
use bevy::image::{CompressedImageFormatSupport, CompressedImageFormats};
use bevy::log::tracing::subscriber::{NoSubscriber, with_default};
use bevy::platform::collections::HashMap;
use bevy::prelude::*;

/// The other files that a glTF file names.
#[derive(Clone, Default)]
pub(super) struct References {
    /// Each with the length that it is said to have.
    pub buffers: Vec<(AssetPath<'static>, usize)>,
    pub images: Vec<AssetPath<'static>>,
}

/// The loads of one file so far.
#[derive(Default)]
pub(super) struct History {
    /// When the latest began.
    pub began: Option<Instant>,
    /// Those of the latest that could be parsed.
    pub references: References,
    /// Whether a save has asked for the next one.
    pub is_reloading: bool,
    /// Why the latest failed after an earlier one had not, and whether the game has been told.
    pub fault: Option<(String, bool)>,
    good: Option<Version>,
    /// Whether any was for a save. Both watchers may ask for one, so it can bring several.
    was_saved: bool,
}

/// A state of a model's files that has loaded.
#[derive(Clone)]
struct Version {
    digest: blake3::Hash,
    buffer_lengths: Vec<usize>,
    settings: serde_json::Value,
}

#[derive(Clone, Default)]
pub(super) struct Loads(Arc<Mutex<HashMap<AssetPath<'static>, History>>>);

struct Guard {
    loader: GltfLoader,
    loads: Loads,
}

impl References {
    /// Returns nothing if the file cannot be parsed, which the loader will report.
    pub fn of(bytes: &[u8], path: &AssetPath) -> Option<Self> {
        let json = gltf::Glb::from_slice(bytes).map_or(bytes.into(), |glb| glb.json);
        let root = gltf::json::Root::from_slice(&json).ok()?;
        let file = |uri: &Option<String>| {
            let uri = uri.as_ref().filter(|uri| !uri.starts_with("data:"))?;
            path.resolve_embed_str(&percent_encoding::percent_decode_str(uri).decode_utf8().ok()?)
                .ok()
        };
        let buffers = root
            .buffers
            .iter()
            .filter_map(|own| Some((file(&own.uri)?, own.byte_length.0 as usize)));
        Some(Self {
            buffers: buffers.collect(),
            images: root.images.iter().filter_map(|own| file(&own.uri)).collect(),
        })
    }
}

impl Loads {
    pub fn lock(&self) -> MutexGuard<'_, HashMap<AssetPath<'static>, History>> {
        self.0.lock().expect("a map cannot panic")
    }

    fn of<T>(&self, path: &AssetPath<'static>, work: impl FnOnce(&mut History) -> T) -> T {
        work(self.lock().entry(path.clone()).or_default())
    }
}

pub(super) fn install(app: &mut App) -> Loads {
    let (loads, world) = (Loads::default(), app.world());
    let assets = world.resource::<AssetServer>();
    let is_stock = |extension| {
        let loader = bevy::tasks::block_on(assets.get_asset_loader_with_extension(extension));
        loader.is_ok_and(|loader| loader.type_path() == GltfLoader::type_path())
    };
    if let Some(plugin) = app.get_added_plugins::<GltfPlugin>().first()
        && ["gltf", "glb"].into_iter().all(is_stock)
    {
        let formats = world.get_resource::<CompressedImageFormatSupport>();
        let loader = GltfLoader {
            supported_compressed_formats: formats.map_or(CompressedImageFormats::NONE, |own| own.0),
            custom_vertex_attributes: plugin.custom_vertex_attributes.clone(),
            default_sampler: world.resource::<DefaultGltfImageSampler>().get_internal(),
            default_convert_coordinates: plugin.convert_coordinates,
            extensions: world.resource::<GltfExtensionHandlers>().0.clone(),
            default_skinned_mesh_bounds_policy: plugin.skinned_mesh_bounds_policy,
            default_mesh_compression: plugin.mesh_compression.clone(),
        };
        // Bevy would warn that there are two loaders to choose from.
        with_default(NoSubscriber::new(), || {
            assets.register_loader(Guard { loader, loads: loads.clone() })
        });
    }
    loads
}

/// A `.meta` file names Bevy's loader, and must get this one.
impl TypePath for Guard {
    fn type_path() -> &'static str {
        GltfLoader::type_path()
    }

    fn short_type_path() -> &'static str {
        GltfLoader::short_type_path()
    }
}

impl AssetLoader for Guard {
    type Asset = Gltf;
    type Settings = GltfLoaderSettings;
    type Error = BevyError;

    async fn load(
        &self,
        reader: &mut dyn Reader,
        settings: &GltfLoaderSettings,
        context: &mut LoadContext<'_>,
    ) -> Result<Gltf> {
        let path = context.path().clone();
        self.loads.of(&path, |history| history.began = Some(Instant::now()));
        let result = self.load_whole(reader, settings, context).await;
        self.loads.of(&path, |history| match result {
            Ok((gltf, version)) => {
                (history.good, history.fault) = (Some(version), None);
                Ok(gltf)
            }
            Err(fault) => {
                let is_news =
                    history.fault.as_ref().is_none_or(|known| known.0 != fault.to_string());
                if is_news && history.good.is_some() {
                    history.fault = Some((fault.to_string(), false));
                }
                Err(fault.to_string().into())
            }
        })
    }

    fn extensions(&self) -> &[&str] {
        self.loader.extensions()
    }
}

impl Guard {
    async fn load_whole(
        &self,
        reader: &mut dyn Reader,
        settings: &GltfLoaderSettings,
        context: &mut LoadContext<'_>,
    ) -> Result<(Gltf, Version), Box<dyn std::error::Error + Send + Sync>> {
        let (path, mut bytes) = (context.path().clone(), Vec::new());
        reader.read_to_end(&mut bytes).await?;
        let (references, digest) = (References::of(&bytes, &path), blake3::hash(&bytes));
        let (good, was_saved) = self.loads.of(&path, |history| {
            references.iter().for_each(|own| history.references = own.clone());
            history.was_saved |= std::mem::take(&mut history.is_reloading)
                || history.fault.is_some()
                || history.good.as_ref().is_some_and(|good| good.digest != digest);
            (history.good.clone(), history.was_saved)
        });

        let mut version = Version {
            digest,
            buffer_lengths: Vec::new(),
            settings: serde_json::to_value(settings)?,
        };
        for (index, (buffer, stated)) in
            references.unwrap_or_default().buffers.into_iter().enumerate()
        {
            let found = context.read_asset_bytes(&buffer).await?.len();
            let is_ahead = |good: &Version| {
                good.digest == version.digest
                    && found != good.buffer_lengths[index]
                    && found > stated + 3
            };
            if good.as_ref().is_some_and(|good| found < stated || is_ahead(good)) {
                return Err(
                    format!("{buffer} has {found} bytes, where {stated} are expected").into()
                );
            }
            version.buffer_lengths.push(found);
        }
        // Once the game holds only a scene, Bevy reloads the file without the settings given for it.
        if let Some(good) = good.filter(|_| was_saved)
            && context
                .has_labeled_asset(GltfAssetLabel::Primitive { mesh: 0, primitive: 0 }.to_string())
            && version.settings == serde_json::to_value(GltfLoaderSettings::default())?
        {
            version.settings = good.settings;
        }
        let settings = serde_json::from_value(version.settings.clone())?;
        Ok((GltfLoader::load_gltf(&self.loader, &bytes, context, &settings).await?, version))
    }
}
