//! A Bevy app without a window, whose frames are timed.

use std::path::Path;
use std::time::{Duration, Instant};

use bevy::app::PluginsState;
use bevy::camera::{CameraPlugin, RenderTarget};
use bevy::core_pipeline::CorePipelinePlugin;
use bevy::core_pipeline::prepass::{DeferredPrepass, DepthPrepass};
use bevy::core_pipeline::tonemapping::Tonemapping;
use bevy::diagnostic::FrameCountPlugin;
use bevy::ecs::entity_disabling::Disabled;
use bevy::gltf::GltfPlugin;
use bevy::light::LightPlugin;
use bevy::mesh::MeshPlugin;
use bevy::pbr::{DefaultOpaqueRendererMethod, PbrPlugin};
use bevy::prelude::*;
use bevy::render::RenderPlugin;
use bevy::render::render_resource::TextureFormat;
use bevy::render::renderer::{RenderAdapterInfo, RenderDevice, RenderQueue};
use bevy::render::settings::WgpuSettings;
use bevy::time::TimePlugin;
use bevy::window::ExitCondition;
use bevy::world_serialization::WorldSerializationPlugin;

use super::CalibrationError;
use crate::plugin::PolybakePlugin;
use crate::plugin::budget::{Counted, Stages, adapter_name};
use crate::plugin::notes::Notes;
use crate::plugin::warm::Scout;
use crate::workload::{Attributes, Renderer, Sight, Stage, median};

/// The frames that a change takes to reach the renderer, its pipelines included.
const SETTLING: usize = 3;
/// A scene is timed for at least this many frames, and this long.
const TIMING: (usize, Duration) = (3, Duration::from_millis(150));

/// An app to put a scene in, and to time it. It needs a graphics driver.
pub struct Studio {
    /// It has Bevy's 3D renderer, its glTF loader, and [`PolybakePlugin`].
    pub app: App,
    /// The frame that the GPU may still be drawing.
    in_flight: Option<wgpu::SubmissionIndex>,
}

impl Studio {
    /// Starts an app over the assets in `folder`.
    pub fn new(folder: &Path) -> Result<Self, CalibrationError> {
        // Bevy would panic.
        let backends = WgpuSettings::default().backends.unwrap_or(wgpu::Backends::all());
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
        if bevy::tasks::block_on(instance.enumerate_adapters(backends)).is_empty() {
            return Err(CalibrationError::NoAdapter);
        }
        let mut app = App::new();
        app.add_plugins((TaskPoolPlugin::default(), FrameCountPlugin, TimePlugin, TransformPlugin));
        app.add_plugins((
            WindowPlugin {
                primary_window: None,
                exit_condition: ExitCondition::DontExit,
                ..default()
            },
            AssetPlugin {
                file_path: folder.to_string_lossy().into(),
                watch_for_changes_override: Some(false),
                ..default()
            },
            WorldSerializationPlugin,
            RenderPlugin { synchronous_pipeline_compilation: true, ..default() },
            (ImagePlugin::default(), MeshPlugin, CameraPlugin, LightPlugin),
            (CorePipelinePlugin, GltfPlugin::default(), PbrPlugin::default()),
            PolybakePlugin::default(),
        ));
        while app.plugins_state() == PluginsState::Adding {
            std::thread::yield_now();
        }
        app.finish();
        app.cleanup();
        app.init_resource::<Notes<Counted>>();
        Ok(Self { app, in_flight: None })
    }

    /// Returns the name of its graphics adapter, as a profile has it.
    pub fn adapter(&self) -> String {
        adapter_name(self.app.world().resource::<RenderAdapterInfo>())
    }

    /// Replaces the camera with one that draws `size` pixels, and returns it.
    pub fn look(&mut self, from: Transform, size: UVec2, msaa: Msaa, renderer: Renderer) -> Entity {
        let world = self.app.world_mut();
        let old: Vec<Entity> = world.query_filtered::<Entity, With<Camera>>().iter(world).collect();
        old.into_iter().for_each(|camera| _ = world.despawn(camera));

        let picture =
            Image::new_target_texture(size.x, size.y, TextureFormat::Rgba8UnormSrgb, None);
        let target = RenderTarget::Image(world.add_asset(picture).into());
        // Bevy's default needs a table that is a feature of its own.
        let mut camera =
            world.spawn((Camera3d::default(), Tonemapping::AcesFitted, target, from, msaa));
        let method = match renderer {
            Renderer::Forward => DefaultOpaqueRendererMethod::forward(),
            Renderer::Prepass => {
                camera.insert(DepthPrepass);
                DefaultOpaqueRendererMethod::forward()
            }
            Renderer::Deferred => {
                camera.insert((DepthPrepass, DeferredPrepass, Msaa::Off));
                DefaultOpaqueRendererMethod::deferred()
            }
        };
        let camera = camera.id();
        world.insert_resource(method);
        // A material takes the default method when it is prepared, which a change brings about.
        world.resource_mut::<Assets<StandardMaterial>>().iter_mut().for_each(drop);
        camera
    }

    /// Runs one frame while the GPU draws the one before, as in a game. Returns its milliseconds.
    pub fn frame(&mut self) -> f64 {
        let start = Instant::now();
        self.app.update();
        let world = self.app.world();
        if let Some(before) = self.in_flight.replace(world.resource::<RenderQueue>().submit([])) {
            let wait = wgpu::PollType::Wait { submission_index: Some(before), timeout: None };
            world.resource::<RenderDevice>().poll(wait).expect("that frame was submitted");
        }
        start.elapsed().as_secs_f64() * 1e3
    }

    /// Runs frames until the renderer draws what the world has.
    pub fn settle(&mut self) {
        let mut scouts =
            self.app.world_mut().query_filtered::<(), (With<Scout>, Allow<Disabled>)>();
        let mut calm = 0;
        while calm < SETTLING {
            self.frame();
            calm = if scouts.iter(self.app.world()).next().is_some() { 0 } else { calm + 1 };
        }
    }

    /// Returns what each camera draws.
    pub fn stages(&mut self) -> Vec<Stage> {
        let gather = |stages: Stages| stages.gather();
        self.app.world_mut().run_system_cached(gather).expect("the app has all that it reads")
    }

    /// Returns the attributes of what the camera sees, and the median milliseconds of its frames.
    ///
    /// # Panics
    /// Before the first [`Self::look`].
    pub fn measure(&mut self) -> (Attributes, f64) {
        self.settle();
        let (start, mut times) = (Instant::now(), Vec::new());
        while times.len() < TIMING.0 || start.elapsed() < TIMING.1 {
            times.push(self.frame());
        }
        (Sight::new(&self.stages()[0]).at(1.0), median(times))
    }
}
