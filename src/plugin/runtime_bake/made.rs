//! Levels for meshes that are made in code.

use std::time::{Duration, Instant};

use bevy::asset::AssetPath;
use bevy::ecs::lifecycle::HookContext;
use bevy::ecs::world::DeferredWorld;
use bevy::platform::collections::HashMap;
use bevy::prelude::*;

use super::import::Importer;
use super::job::{Haste, Job};
use super::queue::Queue;
use super::{BakeEvent, Order};
use crate::plugin::asset::weighted_joints;
use crate::plugin::edits::EditedMeshes;
use crate::plugin::{Lod, LodChain};

/// Stands for the asset source of meshes that are in no file.
const SOURCE: &str = "code";
/// An edited mesh is baked once it has been left alone for this long.
const REST: Duration = Duration::from_millis(300);

/// Asks for levels for the entity's [`Mesh3d`], baked in the background, and again after each edit.
///
/// Entities that share a mesh share its levels, which are checked with the material of the first.
///
/// ```
/// # use bevy::prelude::*;
/// # use bevy_polybake::prelude::*;
/// fn spawn_moon(mut commands: Commands, mut meshes: ResMut<Assets<Mesh>>) {
///     commands.spawn((Mesh3d(meshes.add(Sphere::new(1.0).mesh().uv(200, 100))), BakeLevels));
/// }
/// ```
#[derive(Component, Reflect, Clone, Copy, Debug, Default)]
#[reflect(Component, Default)]
#[component(on_remove = drop_levels)]
pub struct BakeLevels;

fn drop_levels(mut world: DeferredWorld, context: HookContext) {
    world.commands().entity(context.entity).try_remove::<Lod>();
}

#[derive(Resource, Default)]
pub(super) struct MadeMeshes {
    chains: HashMap<AssetId<Mesh>, AssetId<LodChain>>,
    /// The meshes that wait for a bake, each with the time of its last edit, if it had one.
    due: HashMap<AssetId<Mesh>, Option<Instant>>,
}

impl MadeMeshes {
    pub fn bake_again(&mut self) {
        self.due.extend(self.chains.keys().map(|&mesh| (mesh, None)));
    }
}

pub(super) fn is_made(path: &AssetPath) -> bool {
    path.source().as_str() == Some(SOURCE)
}

type Asking = (With<BakeLevels>, Or<(Added<BakeLevels>, Changed<Mesh3d>)>);

/// Gives each entity that asks the chain of its mesh, and empties the chain of a mesh that is edited.
pub(super) fn attach_chains(
    mut commands: Commands,
    (mut made, mut edited): (ResMut<MadeMeshes>, ResMut<EditedMeshes>),
    mut chains: ResMut<Assets<LodChain>>,
    mut events: MessageReader<AssetEvent<Mesh>>,
    entities: Query<(Entity, &Mesh3d, Option<&Lod>), Asking>,
) {
    for event in events.read() {
        match *event {
            AssetEvent::Modified { id } => {
                if let Some(chain) =
                    made.chains.get(&id).and_then(|&own| chains.get_mut_untracked(own))
                {
                    *chain = default();
                    made.due.insert(id, Some(Instant::now()));
                    edited.set_changed();
                }
            }
            AssetEvent::Removed { id } => _ = (made.chains.remove(&id), made.due.remove(&id)),
            _ => {}
        }
    }
    for (entity, mesh, lod) in &entities {
        let known = made.chains.get(&mesh.id()).and_then(|&chain| chains.get_strong_handle(chain));
        let chain = known.unwrap_or_else(|| {
            let chain = chains.add(LodChain::default());
            made.chains.insert(mesh.id(), chain.id());
            made.due.insert(mesh.id(), None);
            chain
        });
        if lod.is_none_or(|lod| lod.chain != chain) {
            commands.entity(entity).try_insert(Lod { chain, primitive: 0 });
        }
    }
}

/// Starts a bake for each mesh that is due, and has loaded with its material.
pub(super) fn order_made_meshes(
    mut made: ResMut<MadeMeshes>,
    mut chains: ResMut<Assets<LodChain>>,
    mut queue: ResMut<Queue>,
    mut events: MessageWriter<BakeEvent>,
    entities: Query<(Entity, &Mesh3d, Option<&Name>), With<BakeLevels>>,
    importer: Importer,
) {
    let MadeMeshes { chains: ids, due } = &mut *made;
    due.retain(|mesh, _| ids.get(mesh).is_some_and(|&chain| chains.contains(chain)));
    let has_rested = |edit: &Option<Instant>| edit.is_none_or(|edit| edit.elapsed() >= REST);
    if !due.values().any(has_rested) {
        return;
    }
    for (entity, mesh, name) in &entities {
        if !due.get(&mesh.id()).is_some_and(has_rested) || !importer.has_loaded(entity, mesh) {
            continue;
        }
        due.remove(&mesh.id());
        let name = name.map_or("mesh", Name::as_str);
        let path = AssetPath::from_path_buf(name.into()).with_source(SOURCE);
        let Some(snapshot) = importer.snapshot(entity, mesh, name) else {
            let fault =
                "the renderer has taken its vertices; give it `RenderAssetUsages::MAIN_WORLD`";
            error!("{path} gets no levels of detail: {fault}");
            events.write(BakeEvent::Failed(path, fault.into()));
            continue;
        };
        let (id, order) = (ids[&mesh.id()], Order::for_mesh(&path, 0, false, &[&snapshot.mesh]));
        let chain = chains.get_mut_untracked(id).expect("the others are no longer due");
        (chain.sources, chain.joints) = (vec![mesh.id()], weighted_joints([&snapshot.mesh]));
        (chain.order, chain.follows_edits) = (Some(order.clone()), true);
        queue.start(Job::new(path, vec![(id, order)], Some(snapshot), Haste::InTurn), &mut events);
    }
}
