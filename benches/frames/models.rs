//! The corpus, baked, and loaded as a game loads it.

use std::path::{Path, PathBuf};

use bevy::gltf::GltfLoaderSettings;
use bevy::prelude::*;
use bevy_polybake::bake::{Baker, Batch, Input, Settings};
use bevy_polybake::format::{Folder, Source};
use bevy_polybake::mesh::Stance;
use bevy_polybake::plugin::calibrate::{Prop, Studio};
use bevy_polybake::plugin::{Lod, LodChain, LodSystems};

use crate::{Fallible, corpus};

pub struct Model {
    scene: Handle<WorldAsset>,
    /// Takes it into the unit sphere.
    fit: Transform,
    pub pieces: usize,
    /// When each mesh is forced to a level.
    pub triangles: Vec<usize>,
}

/// Puts a level in the place of each mesh under it. The plugin would first draw all sources, while
/// it waits for pipelines, which takes a software driver minutes.
#[derive(Component, Clone, Copy)]
struct Level(usize);

/// Returns the baked files.
pub fn bake(folder: &Path) -> Fallible<Vec<PathBuf>> {
    let (root, baker) = (Folder(corpus::bench()), Baker::new(Settings::default())?);
    let input = |path: PathBuf| {
        Ok(Input { root: &root, path: path.strip_prefix(&root.0)?.into(), baker: &baker })
    };
    let inputs: Vec<Input> = corpus::models_in(&root.0).map(input).collect::<Fallible<_>>()?;
    let reports = Batch::new(&inputs, folder).run(&(), |_, _| {});
    reports.into_iter().map(|report| Ok(report?.output.strip_prefix(folder)?.into())).collect()
}

pub fn load(studio: &mut Studio, folder: &Path, names: &[PathBuf]) -> Fallible<Vec<Model>> {
    crate::harness::register_scene_types(&mut studio.app);
    studio.app.add_systems(PostUpdate, put_in_levels.before(LodSystems::Bake));
    let assets = studio.app.world().resource::<AssetServer>().clone();
    let load = |name: &PathBuf| {
        let source = Source::read(name, &Folder(folder.into()))?;
        let model = &source.model;
        let scene = model.scene(&[Stance::Rest]);
        let triangles = |level: usize| {
            let drawn = |&mesh: &usize| {
                let levels =
                    source.get_mesh_group(mesh).into_iter().flat_map(|group| &group.levels);
                let draw = levels.take(level).filter_map(|level| level.draws.first()).last();
                model.meshes[draw.map_or(mesh, |draw| draw.mesh)].triangle_count()
            };
            scene.instances.iter().map(drawn).sum()
        };
        let (sphere, bare) = (scene.sphere(0), |own: &mut GltfLoaderSettings| {
            (own.load_cameras, own.load_lights) = (false, false);
        });
        let path = GltfAssetLabel::Scene(0).from_asset(name.clone());
        let handle: Handle<WorldAsset> = assets.load_builder().with_settings(bare).load(path);
        while !assets.is_loaded_with_dependencies(&handle) {
            if assets.recursive_dependency_load_state(&handle).is_failed() {
                return Err(format!("{} does not load", name.display()).into());
            }
            studio.frame();
        }
        Ok(Model {
            scene: handle,
            fit: Transform::from_translation((-sphere.center / sphere.radius).as_vec3())
                .with_scale(Vec3::splat(sphere.radius.recip() as f32)),
            pieces: scene.instances.iter().map(|&mesh| model.meshes[mesh].primitives.len()).sum(),
            triangles: (0..8).map(triangles).collect(),
        })
    };
    names.iter().map(load).collect()
}

impl Model {
    pub fn bundle(&self) -> (WorldAssetRoot, Transform) {
        (WorldAssetRoot(self.scene.clone()), self.fit)
    }

    /// Returns it at its finest level with at most so many `triangles`, or else at its coarsest.
    pub fn prop(&self, triangles: usize) -> Prop {
        let level = self
            .triangles
            .iter()
            .position(|&own| own <= triangles)
            .unwrap_or(self.triangles.len() - 1);
        let bundle = (self.bundle(), Level(level));
        let spawn = Box::new(move |world: &mut World| world.spawn(bundle.clone()).id());
        Prop { triangles: self.triangles[level], pieces: self.pieces, spawn }
    }
}

fn put_in_levels(
    mut new: Query<(Entity, &Lod, &mut Mesh3d), Added<Lod>>,
    (parents, levels): (Query<&ChildOf>, Query<&Level>),
    chains: Res<Assets<LodChain>>,
) {
    for (entity, lod, mut mesh) in &mut new {
        let level = parents.iter_ancestors(entity).find_map(|own| levels.get(own).ok());
        let levels = chains.get(&lod.chain).into_iter().flat_map(|chain| &chain.levels);
        let meshes = levels
            .take(level.map_or(0, |own| own.0))
            .filter_map(|level| level.draws[lod.primitive].get_mesh());
        mesh.0 = meshes.last().unwrap_or(&mesh.0).clone();
    }
}
