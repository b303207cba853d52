//! Triangles drawn and saved, among Bevy's diagnostics.

use bevy::camera::primitives::{Aabb, Frustum};
use bevy::diagnostic::{Diagnostic, DiagnosticPath, Diagnostics, RegisterDiagnostic};
use bevy::prelude::*;

use super::DrawnLevel;
use super::notes::{Note, Notes, take_notes};
use super::warm::Scout;

/// Counts the triangles of all visible entities in each frame. One in several views counts once.
#[derive(Default)]
pub struct LodDiagnosticsPlugin;

impl LodDiagnosticsPlugin {
    /// The triangles that are drawn, by entities with or without levels.
    pub const TRIANGLES_DRAWN: DiagnosticPath =
        DiagnosticPath::const_new("polybake/triangles_drawn");
    /// How many more their sources have.
    pub const TRIANGLES_SAVED: DiagnosticPath =
        DiagnosticPath::const_new("polybake/triangles_saved");
}

impl Plugin for LodDiagnosticsPlugin {
    fn build(&self, app: &mut App) {
        app.register_diagnostic(Diagnostic::new(Self::TRIANGLES_DRAWN))
            .register_diagnostic(Diagnostic::new(Self::TRIANGLES_SAVED))
            .init_resource::<Notes<Triangles>>()
            .add_systems(Last, (take_notes::<Triangles>, count_triangles).chain());
    }
}

type CountedEntity<'a> =
    (&'a Mesh3d, Option<&'a DrawnLevel>, &'a ViewVisibility, &'a GlobalTransform, Option<&'a Aabb>);

fn count_triangles(
    mut diagnostics: Diagnostics,
    counts: Res<Notes<Triangles>>,
    entities: Query<CountedEntity, Without<Scout>>,
    frusta: Query<&Frustum, With<Camera3d>>,
) {
    let count = |mesh: &Handle<Mesh>| counts.get(mesh).map_or(0.0, |count| count.0 as f64);
    let (mut drawn, mut sources) = (0.0, 0.0);
    for (source, level, _, transform, aabb) in
        entities.iter().filter(|(_, _, visibility, ..)| visibility.get())
    {
        let is_hidden = level.is_some_and(DrawnLevel::is_hidden);
        // Bevy has not culled an entity that is hidden by its level.
        let is_in_view = |aabb: &Aabb| {
            frusta
                .iter()
                .any(|frustum| frustum.intersects_obb(aabb, &transform.affine(), true, false))
        };
        if !is_hidden {
            drawn += count(level.and_then(DrawnLevel::mesh).unwrap_or(source));
        }
        if !is_hidden || aabb.is_none_or(is_in_view) {
            sources += count(source);
        }
    }
    diagnostics.add_measurement(&LodDiagnosticsPlugin::TRIANGLES_DRAWN, || drawn);
    diagnostics.add_measurement(&LodDiagnosticsPlugin::TRIANGLES_SAVED, || sources - drawn);
}

/// Leaves out the degenerate triangles that join strips.
struct Triangles(usize);

impl Note for Triangles {
    fn of(mesh: &Mesh) -> Option<Self> {
        Some(Self(super::layout::triangles(mesh)?.len()))
    }
}
