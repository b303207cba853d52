//! Seeded properties of collapses, and of the readings between them.

use glam::Vec3;
use proptest::prelude::*;

use super::*;
use crate::mesh::{Alpha, Attribute, Geometry, Material, Primitive};
use crate::meter::{Ledger, Pictures, Query};

/// Triangles among few points, so that most are tangled.
fn tangles() -> impl Strategy<Value = Scene> {
    let scene = |(points, triangles): (Vec<[u8; 3]>, _)| {
        let positions = Attribute::new("POSITION", points.iter().map(|own| own.map(f32::from)));
        let shape = Geometry::derived(vec![positions], triangles).with_flat_normals();
        Mesh::from(Primitive::new(shape, Material::default())).into()
    };
    let triangles = prop::collection::vec([0..30u32, 0..30u32, 0..30u32], 30..120);
    (prop::collection::vec([0..4u8, 0..4u8, 0..4u8], 30), triangles).prop_map(scene)
}

fn corners(mesh: &Mesh) -> Vec<Vec3> {
    let geometry = &mesh.primitives[0].geometry;
    geometry.indices().iter().map(|&vertex| geometry.positions()[vertex as usize]).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..crate::quick_cases() })]

    #[test]
    fn a_ledger_saves_drawing_and_changes_no_reading(
        mut scene in tangles(),
        (pixels, glass) in (prop::sample::select(&[40, 150]), any::<bool>()),
        steps in prop::collection::vec((0.9..1.05f32, 0..2usize, 0..3u32), 1..6),
    ) {
        let material = &mut scene.meshes[0].primitives[0].materials[0];
        (material.alpha, material.base_color.w) = (Alpha::Blend, if glass { 0.6 } else { 1.0 });
        let (meter, mut ledger) = (Meter::new(&scene, pixels, 0), Ledger::default());
        let mut decimator = Decimator::new(&scene, &Locks::default());
        decimator.aim_at(pixels, meter.exposure());
        for (share, first, reach) in steps {
            decimator.spend(if share < 1.0 { f64::INFINITY } else { decimator.spent() / 2.0 }, (decimator.triangle_count() as f32 * share) as usize);
            let drawn = scene.with_meshes(decimator.candidate().meshes);
            let query = Query { alarm: 0.05, reach, pictures: Pictures { first, step: 2 }, ..Query::ERRORS };
            let (kept, fresh) = (meter.read(&drawn, query, Some(&mut ledger)), meter.read(&drawn, query, None));
            prop_assert_eq!((kept.errors, kept.faults), (fresh.errors, fresh.faults));
        }
        let mut drawing = || {
            let before = meter.usage().others;
            meter.read(&scene, Query { alarm: 0.05, ..Query::ERRORS }, Some(&mut ledger));
            meter.usage().others - before
        };
        prop_assert!(drawing() > 0 && drawing() == 0);
    }

    #[test]
    fn taking_back_every_collapse_gives_the_source(scene in tangles(), budgets in prop::collection::vec(0.0..1e5f64, 1..6)) {
        let mut decimator = Decimator::new(&scene, &Locks::default());
        decimator.aim_at(32, Meter::new(&scene, 32, 0).exposure());
        let before = decimator.candidate().meshes.remove(0);
        for budget in budgets.into_iter().chain([f64::INFINITY, -1.0]) {
            decimator.spend(budget, 0);
            prop_assert_eq!(decimator.candidate().meshes[0].triangle_count(), decimator.triangle_count());
        }
        prop_assert_eq!(corners(&decimator.candidate().meshes[0]), corners(&before));
    }
}
