//! Finds the few entities whose level may have to change, in one pass over columns of components.
//!
//! An entity keeps its sphere and the sizes at which its level stays, so this looks at no asset.
//! It takes four at a time, and leaves the last few of a table open.

use std::array::from_fn;

use bevy::camera::visibility::RenderLayers;
use bevy::ecs::change_detection::ContiguousRef;
use bevy::light::NotShadowCaster;
use bevy::prelude::*;

use super::drawn::Verdict;
use super::edits::EditedMeshes;
use super::viewers::Viewers;
use super::{BudgetStatus, DrawnLevel, Lod, LodSettings};
use crate::schema::{Places, Spheres};

/// The entities to choose a level for in this frame. One may be there twice.
#[derive(Resource, Default)]
pub(super) struct Open(pub Vec<Entity>);

type Paint = MeshMaterial3d<StandardMaterial>;
/// What a [`Verdict`] does not outlast a change of.
type Grounds<'a> = (Ref<'a, Lod>, Ref<'a, Mesh3d>, Option<Ref<'a, Paint>>);
type Seen<'a> = (&'a GlobalTransform, Option<&'a RenderLayers>, Has<NotShadowCaster>);

pub(super) fn glance(
    mut all: Query<(Entity, &Verdict, &mut DrawnLevel, Grounds, Seen)>,
    mut unpainted: RemovedComponents<Paint>,
    mut open: ResMut<Open>,
    (settings, edited, viewers): (Res<LodSettings>, Res<EditedMeshes>, Res<Viewers>),
    budget: Res<BudgetStatus>,
) {
    let bias = settings.bias * budget.bias();
    let open = &mut open.0;
    open.extend(unpainted.read());
    // There are no columns if the game disables entities with a component in a sparse set.
    let tables =
        all.contiguous_iter_mut().ok().filter(|_| !settings.is_changed() && !edited.is_changed());
    let Some(tables) = tables else { return open.extend(all.iter().map(|own| own.0)) };
    for (entities, verdicts, mut drawn, (lods, meshes, paints), (places, layers, shadowless)) in
        tables
    {
        add_changed(open, entities, &lods);
        add_changed(open, entities, &meshes);
        paints.inspect(|paints| add_changed(open, entities, paints));

        let (entities, rest) = entities.as_chunks::<4>();
        open.extend(rest);
        let (verdicts, places) = (verdicts.as_chunks::<4>().0, places.as_chunks::<4>().0);
        let drawn = drawn.bypass_change_detection().as_chunks_mut::<4>().0;
        for (four, ((verdicts, places), drawn)) in
            verdicts.iter().zip(places).zip(drawn).enumerate()
        {
            let own = Spheres::new(from_fn(|lane| verdicts[lane].sphere.into()));
            let spheres = Places::new(from_fn(|lane| places[lane].affine())).carry(own);
            let sizes = viewers.sizes(
                spheres,
                layers.map(|all| all.as_chunks().0[four].each_ref()),
                !shadowless,
            );
            let sizes = Vec4::select(own.radii.cmpgt(Vec4::ZERO), sizes, Vec4::ZERO);
            drawn.iter_mut().zip(sizes.to_array()).for_each(|(drawn, size)| drawn.pixels = size);

            let limit = |end: usize| Vec4::from_array(from_fn(|lane| verdicts[lane].sizes[end]));
            let biased = sizes * bias;
            let hold = biased.cmpge(limit(0)) & biased.cmple(limit(1));
            if !hold.all() {
                open.extend(
                    (0..4).filter(|&lane| !hold.test(lane)).map(|lane| entities[four][lane]),
                );
            }
        }
    }
}

fn add_changed<T>(open: &mut Vec<Entity>, entities: &[Entity], column: &ContiguousRef<T>) {
    let (last_run, now) = (column.last_run_tick().get(), column.this_run_tick().get());
    let ages = || column.changed_ticks_slice().iter().map(|tick| now.wrapping_sub(tick.get()));
    let is_new = |age: u32| age < now.wrapping_sub(last_run);
    // Without an early exit, the usual case of no change runs in SIMD.
    if ages().fold(false, |any, age| any | is_new(age)) {
        open.extend(ages().zip(entities).filter(|own| is_new(own.0)).map(|own| own.1));
    }
}
