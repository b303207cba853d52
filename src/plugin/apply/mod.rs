//! Shows the renderer each entity's level, and nobody else.

mod culling;

use bevy::camera::visibility::VisibilitySystems;
use bevy::ecs::change_detection::Tick;
use bevy::ecs::system::SystemChangeTick;
use bevy::mesh::morph::MeshMorphWeights;
use bevy::pbr::RenderMeshInstances;
use bevy::prelude::*;
use bevy::render::RenderApp;
use bevy::render::camera::DirtySpecializations;
use bevy::render::sync_world::MainEntity;

use self::culling::{
    HasOverrides, apply_overrides, mask_hidden, revert_overrides, unmask_hidden, update_gpu_culled,
};
pub(super) use self::culling::{LevelBounds, update_overrides};
use super::asset::LodDraw;
use super::drawn::{Basis, DrawnLevel};
use super::warm;

/// The entities that have changed level in this frame. It exists only if there is a renderer.
///
/// Bevy extracts a mesh again, and picks its pipelines again, only if `Mesh3d` has changed. That mark
/// is taken back afterwards, or Bevy would compute the bounds anew, and the game would see a change.
#[derive(Resource, Default)]
pub(super) struct Switches {
    /// Each with the tick that its `Mesh3d` had before.
    entities: Vec<(Entity, Tick)>,
    marked: Tick,
}

pub(super) fn mark_switches(
    mut meshes: Query<(Entity, &mut Mesh3d), Changed<DrawnLevel>>,
    mut switches: If<ResMut<Switches>>,
    now: SystemChangeTick,
) {
    switches.marked = now.this_run();
    switches.entities.clear();
    for (entity, mut mesh) in &mut meshes {
        switches.entities.push((entity, mesh.last_changed()));
        mesh.set_changed();
    }
}

/// Overrides what Bevy culls by, from the end of `selection` to the end of its visibility systems.
pub(super) fn add_culling_systems(app: &mut App, selection: impl SystemSet) {
    let before = (apply_overrides, update_gpu_culled, mask_hidden)
        .chain()
        .after(selection)
        .before(VisibilitySystems::CheckVisibility);
    let after = (revert_overrides, unmask_hidden)
        .after(VisibilitySystems::MarkNewlyHiddenEntitiesInvisible);
    let has_overrides = |has_overrides: Res<HasOverrides>| has_overrides.0;
    app.init_resource::<HasOverrides>()
        .add_systems(PostUpdate, (before.run_if(has_overrides), after.run_if(has_overrides)));
}

/// Wraps the render app's extraction, the only time at which it reads the main world.
pub(super) fn install(app: &mut App) {
    let mut drawn = app.world_mut().query::<(Entity, &mut Mesh3d, &mut DrawnLevel, &Basis)>();
    let mut morphed = app
        .world_mut()
        .query_filtered::<(Entity, &Mesh3d), (With<DrawnLevel>, With<MeshMorphWeights>)>();
    let Some(render_app) = app.get_sub_app_mut(RenderApp) else { return };
    let Some(mut extract) = render_app.take_extract() else { return };
    render_app.set_extract(move |main, render| {
        let (marked, now) = (main.resource::<Switches>().marked, main.change_tick());
        let mut replaced = Vec::new();
        for (entity, mesh, mut drawn, basis) in drawn.iter_mut(main) {
            // The game may have put in another mesh since the level was chosen, too late for Bevy
            // to see that a list needs another pipeline than a strip.
            if mesh.last_changed().is_newer_than(marked, now)
                && mesh.id() != basis.source
                && drawn.mesh().is_some()
            {
                drawn.draw = LodDraw::Source;
                replaced.push(MainEntity::from(entity));
            }
            exchange(mesh, drawn);
        }
        let has_overrides = main.resource::<HasOverrides>().0;
        if has_overrides {
            main.run_system_cached(apply_overrides).expect("it has only queries");
        }
        extract(main, render);
        if has_overrides {
            main.run_system_cached(revert_overrides).expect("it has only queries");
        }
        if let Some(mut dirty) = render.get_resource_mut::<DirtySpecializations>() {
            dirty.changed_renderables.extend(replaced);
        }
        // Bevy looks up morph deltas before it updates an instance's mesh, and so would pair a new
        // level's vertices with the old one's deltas for a frame.
        if let Some(RenderMeshInstances::GpuBuilding(instances)) = render.get_resource() {
            for (entity, mesh) in morphed.iter(main) {
                if let Some(instance) = instances.get(&MainEntity::from(entity)) {
                    instance.set_mesh_asset_id(mesh.id());
                }
            }
        }
        for (_, mesh, drawn, _) in drawn.iter_mut(main) {
            exchange(mesh, drawn);
        }
        unmark_switches(main);
        warm::scout(main, render);
    });
    app.init_resource::<Switches>();
}

#[inline]
fn exchange(mut mesh: Mut<Mesh3d>, mut drawn: Mut<DrawnLevel>) {
    if let LodDraw::Mesh(level) = &mut drawn.bypass_change_detection().draw {
        std::mem::swap(&mut mesh.bypass_change_detection().0, level);
    }
}

fn unmark_switches(world: &mut World) {
    let Switches { entities, marked } = &mut *world.resource_mut();
    let (entities, marked) = (std::mem::take(entities), *marked);
    for (entity, before) in entities {
        if let Some(mut mesh) = world.get_mut::<Mesh3d>(entity)
            && mesh.last_changed() == marked
        {
            mesh.set_last_changed(before);
        }
    }
}
