//! Gets a level's pipelines compiled before it is drawn: Bevy skips a draw while they compile.
//!
//! A *scout* is an entity of no size that draws the level with the material for a few frames. It is
//! [`Disabled`] except from [`PostUpdate`] until the renderer has seen it, so the game's queries miss it.

use std::any::TypeId;
use std::hash::BuildHasher;
use std::mem::{Discriminant, discriminant};

use bevy::camera::visibility::{NoFrustumCulling, RenderLayers};
use bevy::ecs::archetype::ArchetypeId;
use bevy::ecs::entity_disabling::Disabled;
use bevy::mesh::morph::MeshMorphWeights;
use bevy::mesh::skinning::SkinnedMesh;
use bevy::pbr::{Lightmap, StandardMaterialKey};
use bevy::platform::collections::{HashMap, HashSet};
use bevy::platform::hash::FixedHasher;
use bevy::prelude::*;
use bevy::render::mesh::RenderMesh;
use bevy::render::render_asset::{RenderAssetBytesPerFrame, RenderAssets};
use bevy::render::render_resource::PipelineCache;

use super::notes::{Note, Notes};

/// Frames from a scout's spawning until all its pipelines have been asked for.
const LEAD: u32 = 3;
/// Frames after which a scout stops waiting, since some pipeline of the game may never finish.
const PATIENCE: u32 = 600;

/// Equal for standard materials that share their pipelines, and for all custom ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct MaterialKey(u64, Option<Discriminant<AlphaMode>>);

/// What an entity's pipelines depend on, besides its mesh. The archetype tells custom materials apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Look {
    pub archetype: ArchetypeId,
    pub material: MaterialKey,
}

/// A hash of what they depend on in a mesh.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Shape(u64);

#[derive(Resource, Default)]
pub(super) struct Pipelines {
    /// How many the renderer has, if there is one.
    count: Option<usize>,
    /// The levels that the renderer has, if the game limits uploads so that a new one may be late.
    uploaded: Option<HashSet<AssetId<Mesh>>>,
    /// What was asked for in this frame, and by which entity.
    wanted: HashMap<(Handle<Mesh>, Look), Entity>,
    compiled: HashSet<(Shape, Look)>,
    scouts: HashMap<(Shape, Look), Errand>,
}

/// Marks a scout.
#[derive(Component)]
pub(super) struct Scout;

struct Errand {
    entity: Entity,
    frames: u32,
}

impl MaterialKey {
    pub fn of(material: Option<&StandardMaterial>) -> Self {
        let key = |own: &StandardMaterial| {
            Self(StandardMaterialKey::from(own).bits(), Some(discriminant(&own.alpha_mode)))
        };
        material.map_or(default(), key)
    }
}

impl Note for Shape {
    fn of(mesh: &Mesh) -> Option<Self> {
        let attributes: Vec<_> =
            mesh.try_attributes().ok()?.map(|(own, _)| (own.id, own.format)).collect();
        let indices = mesh.indices().map(discriminant);
        Some(Self(FixedHasher.hash_one((
            attributes,
            mesh.primitive_topology(),
            indices,
            mesh.has_morph_targets(),
        ))))
    }
}

impl Pipelines {
    /// Returns whether `mesh` would show.
    pub fn are_ready(&self, mesh: &Handle<Mesh>, look: Look, shapes: &Notes<Shape>) -> bool {
        let is_compiled = |&shape: &Shape| self.compiled.contains(&(shape, look));
        self.count.is_none()
            || shapes.get(mesh).is_some_and(is_compiled)
                && self.uploaded.as_ref().is_none_or(|all| all.contains(&mesh.id()))
    }

    /// Gets `mesh` ready for the entity that is `waiting`.
    pub fn prepare(&mut self, mesh: &Handle<Mesh>, look: Look, waiting: Entity) {
        self.wanted.insert((mesh.clone(), look), waiting);
    }

    /// Calls back the scouts whose pipelines are there.
    fn recall_scouts(&mut self, main: &mut World, cache: &PipelineCache) {
        // A new pipeline may be for a new view, such as a shadow map, which no scout has been in.
        let count = Some(cache.pipelines().count());
        if std::mem::replace(&mut self.count, count) != count {
            self.compiled.clear();
        }
        let is_idle = cache.waiting_pipelines().next().is_none();
        self.scouts.retain(|key, scout| {
            let Ok(mut entity) = main.get_entity_mut(scout.entity) else { return false };
            scout.frames += 1;
            let is_done = scout.frames > PATIENCE || scout.frames >= LEAD && is_idle;
            if is_done {
                self.compiled.insert(*key);
                entity.despawn();
            } else {
                entity.insert(Disabled);
            }
            !is_done
        });
    }

    fn send_scouts(&mut self, main: &mut World, meshes: &RenderAssets<RenderMesh>) {
        let wanted = std::mem::take(&mut self.wanted);
        let is_limited = main
            .get_resource::<RenderAssetBytesPerFrame>()
            .is_some_and(|own| own.max_bytes.is_some());
        self.uploaded = is_limited.then(|| self.uploaded.take().unwrap_or_default());
        if let Some(uploaded) = self.uploaded.as_mut().filter(|_| !wanted.is_empty()) {
            *uploaded = meshes.iter().map(|own| own.0).collect();
        }
        for ((mesh, look), entity) in
            wanted.into_iter().filter(|((mesh, _), _)| meshes.get(mesh).is_some())
        {
            let Some(key) = main.resource::<Notes<Shape>>().get(&mesh).map(|&shape| (shape, look))
            else {
                continue;
            };
            if !self.compiled.contains(&key)
                && !self.scouts.contains_key(&key)
                && main.get_entity(entity).is_ok()
            {
                self.scouts
                    .insert(key, Errand { entity: spawn_scout(main, entity, mesh), frames: 0 });
            }
        }
    }
}

/// Looks at what the renderer has finished. Called once for each frame, after it has extracted.
pub(super) fn scout(main: &mut World, render: &World) {
    if let Some((cache, meshes)) = render.get_resource().zip(render.get_resource()) {
        main.resource_scope(|main, mut pipelines: Mut<Pipelines>| {
            pipelines.recall_scouts(main, cache);
            pipelines.send_scouts(main, meshes);
        });
    }
}

pub(super) fn wake_scouts(mut commands: Commands, pipelines: Res<Pipelines>) {
    for scout in pipelines.scouts.values() {
        commands.entity(scout.entity).try_remove::<Disabled>();
    }
}

/// Spawns a scout that draws `mesh` as the entity `model` would.
fn spawn_scout(world: &mut World, model: Entity, mesh: Handle<Mesh>) -> Entity {
    let nowhere = Transform::from_scale(Vec3::ZERO);
    let place =
        (nowhere, GlobalTransform::from(nowhere), InheritedVisibility::VISIBLE, NoFrustumCulling);
    let scout =
        world.spawn((Scout, Disabled, Name::new("Polybake scout"), Mesh3d(mesh), place)).id();
    if let Some(skin) = world.get::<SkinnedMesh>(model) {
        let skin = SkinnedMesh { joints: vec![scout; skin.joints.len()], ..skin.clone() };
        world.entity_mut(scout).insert(skin);
    }
    let materials = material_types(world);
    world.entity_mut(model).clone_with_opt_in(scout, move |parts| {
        parts.allow::<(MeshMorphWeights, RenderLayers, Lightmap)>().allow_by_ids(materials);
    });
    scout
}

/// Returns `MeshMaterial3d<M>` for every material `M` of the app.
fn material_types(world: &World) -> Vec<TypeId> {
    let registry = world.resource::<AppTypeRegistry>().read();
    let generic = MeshMaterial3d::<StandardMaterial>::type_ident();
    let materials =
        registry.iter().filter(|own| own.type_info().type_path_table().ident() == generic);
    materials.map(|own| own.type_id()).collect()
}
