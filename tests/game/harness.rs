//! A Bevy app without a window, stepped by hand.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bevy::asset::processor::{AssetProcessor, FileTransactionLogFactory};
use bevy::camera::RenderTarget;
use bevy::core_pipeline::tonemapping::Tonemapping;
use bevy::log::LogPlugin;
use bevy::prelude::*;
use bevy::render::render_resource::{PipelineCache, TextureFormat};
use bevy::render::settings::WgpuSettings;
use bevy::render::view::screenshot::{Screenshot, ScreenshotCaptured};
use bevy::render::{Render, RenderApp, RenderPlugin, RenderSystems};
use bevy::window::ExitCondition;
use bevy_polybake::bake::{CacheSettings, Settings};
use bevy_polybake::format::Folder;
use bevy_polybake::plugin::{Lod, LodChain, LodDraw, LodLevel};
use bevy_polybake::prelude::*;

/// The side of the picture, unless another is asked for.
pub const SIZE: u32 = 320;

/// What an app has besides Bevy's core.
#[derive(Clone, Copy, Default)]
pub struct Parts {
    pub without_plugin: bool,
    pub renderer: bool,
    /// Whether the plugin reads `polybake.ron` itself, which must then name a cache.
    pub settings_file: bool,
    /// Whether Bevy's asset processor runs, into a folder called `processed` beside the assets.
    pub processor: bool,
    pub more: Option<fn(&mut App)>,
}

impl Parts {
    pub fn rendered() -> Self {
        Self { renderer: true, ..default() }
    }
}

pub struct Game {
    pub app: App,
    pub camera: Entity,
    picture: Handle<Image>,
    size: UVec2,
    /// Whether the renderer is still making any pipeline.
    compiling: Arc<AtomicBool>,
}

#[derive(Resource, Default)]
struct Events(Vec<BakeEvent>);

impl Game {
    /// Starts an app over the assets in `folder`, with a light, and a camera that looks down -Z.
    pub fn new(folder: &Path, parts: Parts) -> Self {
        let assets = AssetPlugin {
            file_path: folder.to_str().unwrap().into(),
            watch_for_changes_override: Some(true),
            mode: if parts.processor { AssetMode::Processed } else { AssetMode::Unprocessed },
            processed_file_path: folder.with_file_name("processed").to_str().unwrap().into(),
            use_asset_processor_override: Some(parts.processor),
            ..default()
        };
        let window = WindowPlugin {
            primary_window: None,
            exit_condition: ExitCondition::DontExit,
            ..default()
        };
        let mut plugins = DefaultPlugins.set(assets).set(window).disable::<LogPlugin>();
        #[cfg(feature = "demo")]
        {
            plugins = plugins.disable::<bevy::winit::WinitPlugin>();
        }
        if !parts.renderer {
            plugins = plugins.set(RenderPlugin {
                render_creation: WgpuSettings { backends: None, ..default() }.into(),
                ..default()
            });
        }
        let mut app = App::new();
        app.add_plugins(plugins)
            .insert_resource(ClearColor(Color::BLACK))
            .init_resource::<Events>();
        if cfg!(not(feature = "demo")) {
            register_scene_types(&mut app);
        }
        parts.more.inspect(|add| add(&mut app));
        if !parts.without_plugin {
            let settings = || Settings {
                cache: CacheSettings { folder: Some("../cache".into()), ..default() },
                ..Settings::read(&Folder(folder.into())).unwrap()
            };
            app.add_plugins(PolybakePlugin { settings: (!parts.settings_file).then(settings) });
            app.add_systems(Last, |mut new: MessageReader<BakeEvent>, mut all: ResMut<Events>| {
                all.0.extend(new.read().cloned())
            });
        }
        if let Some(processor) = app.world().get_resource::<AssetProcessor>() {
            let file_path = folder.with_file_name("processor.log");
            processor
                .data()
                .set_log_factory(Box::new(FileTransactionLogFactory { file_path }))
                .unwrap();
        }
        let compiling = Arc::new(AtomicBool::new(false));
        if let Some(render) = app.get_sub_app_mut(RenderApp) {
            let compiling = compiling.clone();
            let look = move |cache: Res<PipelineCache>| {
                compiling.store(cache.waiting_pipelines().next().is_some(), Ordering::Relaxed)
            };
            render.add_systems(Render, look.in_set(RenderSystems::Cleanup));
        }
        while app.plugins_state() == bevy::app::PluginsState::Adding {
            std::thread::yield_now();
        }
        app.finish();
        app.cleanup();

        let world = app.world_mut();
        let camera = world.spawn((Camera3d::default(), Tonemapping::Linear)).id();
        world.spawn((
            DirectionalLight { illuminance: 3000.0, ..default() },
            Transform::from_xyz(1.0, 2.0, 3.0).looking_at(Vec3::ZERO, Vec3::Y),
        ));
        let mut game = Self { app, camera, picture: default(), size: default(), compiling };
        game.resize(UVec2::splat(SIZE));
        game
    }

    pub fn world(&mut self) -> &mut World {
        self.app.world_mut()
    }

    pub fn add<A: Asset>(&mut self, asset: A) -> Handle<A> {
        self.world().add_asset(asset)
    }

    /// Gives the camera a new picture to draw into.
    pub fn resize(&mut self, size: UVec2) {
        let picture =
            Image::new_target_texture(size.x, size.y, TextureFormat::Rgba8UnormSrgb, None);
        (self.picture, self.size) = (self.add(picture), size);
        let mut camera = self.app.world_mut().entity_mut(self.camera);
        camera.insert(RenderTarget::Image(self.picture.clone().into()));
        camera.get_mut::<Projection>().unwrap().set_changed();
    }

    /// Returns whether every entity draws the level for its size, and waits for no pipeline.
    pub fn has_settled(&mut self) -> bool {
        let bias = self.world().resource::<LodSettings>().bias;
        let mut entities = self.world().query::<(Entity, &DrawnLevel)>();
        entities.iter(self.app.world()).all(|(entity, drawn)| {
            let next = self
                .chain_of(entity)
                .and_then(|chain| Some(chain.levels.get(drawn.level())?.max_pixels));
            next.is_none_or(|next| drawn.pixels() * bias > 0.92 * next as f32)
        })
    }

    /// Spawns a file's scene as any game would, and waits until it is there.
    pub fn spawn(&mut self, file: &str) -> Entity {
        let scene = self.world().load_asset(format!("{file}#Scene0"));
        let root = self.world().spawn(WorldAssetRoot(scene)).id();
        self.run_until(|game| game.world().get::<Children>(root).is_some());
        root
    }

    /// The limit on time only keeps a failing test from hanging.
    pub fn run_until(&mut self, mut done: impl FnMut(&mut Self) -> bool) {
        let start = Instant::now();
        while !done(self) {
            assert!(
                start.elapsed() < Duration::from_secs(240),
                "it never happened; events: {:?}",
                self.events()
            );
            self.app.update();
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    pub fn run_frames(&mut self, frames: usize) {
        (0..frames).for_each(|_| self.app.update());
    }

    /// Waits until this many bakes have finished in all.
    pub fn wait_for_bakes(&mut self, count: usize) {
        let is_finished = |event: &&BakeEvent| matches!(event, BakeEvent::Finished(_));
        self.run_until(|game| game.events().iter().filter(is_finished).count() >= count);
    }

    pub fn events(&self) -> &[BakeEvent] {
        &self.app.world().resource::<Events>().0
    }

    /// Returns the first entity that the loader gave levels.
    pub fn primitive(&mut self) -> Option<Entity> {
        self.world()
            .query_filtered::<Entity, With<Lod>>()
            .iter(self.app.world())
            .min_by_key(|entity| entity.index())
    }

    /// Returns the first primitive of the node with this name.
    pub fn named(&mut self, name: &str) -> Option<Entity> {
        let mut nodes = self.world().query::<(&Name, &Children)>();
        let world = self.app.world();
        let children =
            nodes.iter(world).filter(|node| node.0.as_str() == name).flat_map(|node| node.1);
        children.copied().find(|&child| world.get::<Mesh3d>(child).is_some())
    }

    /// Returns the mesh that the game sees in the first entity with levels.
    pub fn source(&mut self) -> Option<&Mesh> {
        let (entity, world) = (self.primitive()?, self.app.world());
        world.resource::<Assets<Mesh>>().get(world.get::<Mesh3d>(entity)?)
    }

    /// Returns that entity's chain, once it has levels.
    pub fn chain(&mut self) -> Option<LodChain> {
        self.primitive().and_then(|entity| self.chain_of(entity))
    }

    pub fn chain_of(&self, entity: Entity) -> Option<LodChain> {
        let world = self.app.world();
        let chain = world.resource::<Assets<LodChain>>().get(&world.get::<Lod>(entity)?.chain)?;
        (!chain.levels.is_empty()).then(|| chain.clone())
    }

    pub fn wait_for_chain(&mut self) -> LodChain {
        self.run_until(|game| game.chain().is_some());
        self.chain().unwrap()
    }

    pub fn drawn(&mut self) -> DrawnLevel {
        let entity = self.primitive().unwrap();
        self.world().get::<DrawnLevel>(entity).unwrap().clone()
    }

    /// Puts the camera where a sphere is `pixels` across.
    pub fn frame(&mut self, center: Vec3, radius: f32, pixels: f32) {
        let focal = self.size.y as f32 / 2.0 / (PerspectiveProjection::default().fov / 2.0).tan();
        let distance = radius * (1.0 + (2.0 * focal / pixels).powi(2)).sqrt();
        let camera = self.camera;
        self.world()
            .entity_mut(camera)
            .insert(Transform::from_translation(center + Vec3::Z * distance));
    }

    pub fn mesh(&self, handle: &Handle<Mesh>) -> &Mesh {
        self.app.world().resource::<Assets<Mesh>>().get(handle).unwrap()
    }

    /// Returns the size and the first mesh of each level that draws one.
    pub fn contents(&self, chain: &LodChain) -> Vec<(u32, Mesh)> {
        let bare = |level: &LodLevel| {
            let mut mesh = self.mesh(level.draws[0].get_mesh().unwrap()).clone();
            mesh.set_skinned_mesh_bounds(None);
            (level.max_pixels, mesh)
        };
        chain.levels.iter().filter(|level| level.draws[0] != LodDraw::Hidden).map(bare).collect()
    }

    /// Returns the pictures of the next frames, as RGBA bytes.
    pub fn film(&mut self, frames: usize) -> Vec<Vec<u8>> {
        self.film_and(frames, |_| {})
    }

    /// Like [`Self::film`], and calls `then` before the frames that it takes to read the pictures back.
    pub fn film_and(&mut self, frames: usize, then: impl FnOnce(&mut Self)) -> Vec<Vec<u8>> {
        let pictures = Arc::new(Mutex::new(vec![Vec::new(); frames]));
        for frame in 0..frames {
            let (pictures, target) = (pictures.clone(), self.picture.clone());
            self.world().spawn(Screenshot::image(target)).observe(
                move |taken: On<ScreenshotCaptured>| {
                    pictures.lock().unwrap()[frame] = taken.image.data.clone().unwrap();
                },
            );
            self.app.update();
        }
        then(self);
        self.run_until(|_| pictures.lock().unwrap().iter().all(|picture| !picture.is_empty()));
        std::mem::take(&mut pictures.lock().unwrap())
    }

    /// Returns a picture in which something shows, and which has stopped changing.
    pub fn still(&mut self) -> Vec<u8> {
        let mut film = Vec::new();
        self.run_until(|game| {
            film = game.film(4);
            film.iter().all(|picture| *picture == film[0])
                && film[0].chunks(4).any(|pixel| pixel[..3] != [0; 3])
                && !game.compiling.load(Ordering::Relaxed)
        });
        film.remove(0)
    }
}

/// Registers Bevy's part of a glTF scene, as its feature `reflect_auto_register` would.
pub fn register_scene_types(app: &mut App) {
    use bevy::camera::primitives::Aabb;
    use bevy::camera::visibility::*;
    use bevy::gltf::*;
    use bevy::mesh::morph::MeshMorphWeights;
    use bevy::mesh::skinning::SkinnedMesh;
    app.register_type::<(Transform, GlobalTransform, TransformTreeChanged, Name, ChildOf, Children)>()
        .register_type::<(Visibility, InheritedVisibility, ViewVisibility, VisibilityClass, Aabb)>()
        .register_type::<(Mesh3d, GltfMeshName, GltfMaterialName, GltfSceneName)>()
        .register_type::<(GltfExtras, GltfSceneExtras, GltfMeshExtras, GltfMaterialExtras)>()
        .register_type::<(SkinnedMesh, DynamicSkinnedMeshBounds, NoFrustumCulling)>()
        .register_type::<(MorphWeights, MeshMorphWeights)>();
}

/// Returns the NMSE of the colours.
pub fn nmse(source: &[u8], other: &[u8]) -> f32 {
    nmse_of::<3>(source, other)
}

/// Returns the NMSE of the first `N` channels. With all four and a clear background, it is the meter's.
pub fn nmse_of<const N: usize>(source: &[u8], other: &[u8]) -> f32 {
    let channels =
        || source.iter().zip(other).enumerate().filter(|(at, _)| at % 4 < N).map(|own| own.1);
    let square = |value: u8| u64::from(value).pow(2);
    let difference: u64 = channels().map(|(a, b)| square(a.abs_diff(*b))).sum();
    difference as f32 / channels().map(|(a, _)| square(*a)).sum::<u64>() as f32
}
