//! Makes Bevy cull by what is drawn: it skips a hidden entity, and tests a merged level by its own bounds.
//!
//! The components that the game reads are overridden only while Bevy culls and while it extracts.

use bevy::camera::primitives::Aabb;
use bevy::camera::visibility::NoCpuCulling;
use bevy::prelude::*;

use crate::plugin::drawn::{Basis, CullingOverride, DrawnLevel};

/// The bounds of the merged level that an entity is the host of.
#[derive(Component, Reflect, Clone, Copy, Debug, Default)]
#[reflect(Component, Default)]
pub struct LevelBounds {
    #[reflect(ignore)]
    pub level: Aabb,
    /// The entity's own, while they are overridden.
    #[reflect(ignore)]
    source: Option<Aabb>,
}

// Each pass visits every entity, and so has a query of its own with few columns.
type Views<'w, 's> = Query<'w, 's, (&'static CullingOverride, &'static mut ViewVisibility)>;
type Hosts<'w, 's> =
    Query<'w, 's, (&'static CullingOverride, &'static mut LevelBounds, &'static mut Aabb)>;

/// Whether any entity is hidden or hosts a merged level, without which the passes are skipped.
#[derive(Resource, Default)]
pub struct HasOverrides(pub bool);

type Switched<'w, 's> = Query<
    'w,
    's,
    (&'static DrawnLevel, &'static Basis, &'static mut CullingOverride),
    Changed<DrawnLevel>,
>;

pub fn update_overrides(
    mut queries: ParamSet<(Switched, Query<&CullingOverride>)>,
    mut has_overrides: ResMut<HasOverrides>,
) {
    for (drawn, basis, mut state) in &mut queries.p0() {
        state.is_hidden = drawn.is_hidden();
        state.is_host = basis.is_grouped && drawn.mesh().is_some();
    }
    has_overrides.0 =
        queries.p1().iter().any(|state| state.is_hidden | state.was_hidden | state.is_host);
}

/// Gives each entity the values that the renderer is to see.
pub fn apply_overrides(mut views: Views, mut hosts: Hosts) {
    views.iter_mut().for_each(|(state, mut view)| {
        if state.was_hidden {
            *view.bypass_change_detection() = ViewVisibility::HIDDEN;
        }
    });
    hosts.iter_mut().for_each(|(state, mut bounds, mut aabb)| {
        if state.is_host {
            bounds.source = Some(std::mem::replace(aabb.bypass_change_detection(), bounds.level));
        }
    });
}

/// Gives each entity the values that the game is to see. Picking needs a hidden one to count as in view.
pub fn revert_overrides(mut views: Views, mut hosts: Hosts) {
    views.iter_mut().for_each(|(state, mut view)| {
        if state.is_masking() {
            *view.bypass_change_detection() = ViewVisibility::VISIBLE;
        }
    });
    hosts.iter_mut().for_each(|(state, mut bounds, mut aabb)| {
        if state.is_host
            && let Some(source) = bounds.source.take()
        {
            *aabb.bypass_change_detection() = source;
        }
    });
}

/// Without CPU culling, Bevy updates the view visibility only when the hierarchy changes.
pub fn update_gpu_culled(
    mut entities: Query<
        (&CullingOverride, &InheritedVisibility, &mut ViewVisibility),
        With<NoCpuCulling>,
    >,
) {
    for (state, inherited, mut view) in
        entities.iter_mut().filter(|(state, ..)| state.is_hidden != state.was_hidden)
    {
        let is_visible = inherited.get() && !state.is_hidden;
        *view = if is_visible { ViewVisibility::VISIBLE } else { ViewVisibility::HIDDEN };
    }
}

pub fn mask_hidden(mut entities: Query<(&mut CullingOverride, &mut InheritedVisibility)>) {
    entities.iter_mut().for_each(|(mut state, mut inherited)| {
        let state = state.bypass_change_detection();
        state.was_hidden = state.is_hidden;
        if state.is_hidden {
            state.is_visible_in_hierarchy = inherited.get();
            *inherited.bypass_change_detection() = InheritedVisibility::HIDDEN;
        }
    });
}

pub fn unmask_hidden(mut entities: Query<(&CullingOverride, &mut InheritedVisibility)>) {
    entities.iter_mut().for_each(|(state, mut inherited)| {
        if state.is_masking() {
            *inherited.bypass_change_detection() = InheritedVisibility::VISIBLE;
        }
    });
}
