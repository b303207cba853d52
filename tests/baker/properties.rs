//! Seeded random inputs.

use std::path::Path;

use bevy_polybake::bake::{self, Baker, CacheSettings, Manner, MeshSettings, Settings};
use bevy_polybake::decimate::Locks;
use bevy_polybake::format::{Document, Folder, Source};
use bevy_polybake::mesh::{ImageError, Material, Mesh, Model, Primitive, Scene};
use glam::Vec3;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::probe::errors;
use crate::support::shapes::geometry;
use crate::support::{Scratch, arm};

pub fn cases(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 20,
        ..Config::default()
    }
}

/// Triangles among so few lattice points that most are tangled, repeated or without area.
fn soups() -> impl Strategy<Value = Scene> {
    let points = prop::collection::vec([0..4u8, 0..4u8, 0..4u8], 30);
    (points, prop::collection::vec([0..30u32, 0..30u32, 0..30u32], 30..120)).prop_map(
        |(points, triangles)| {
            let shape = geometry(
                points.into_iter().map(|point| Vec3::from(point.map(f32::from))),
                triangles,
            );
            Mesh::from(Primitive::new(shape.with_flat_normals(), Material::default())).into()
        },
    )
}

/// Returns the JSON pointers of everything in `json`.
fn pointers(json: &Value, own: String) -> Vec<String> {
    let children: Vec<(String, &Value)> = match json {
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect()
        }
        Value::Object(all) => all.iter().map(|(key, value)| (key.clone(), value)).collect(),
        _ => Vec::new(),
    };
    children
        .into_iter()
        .flat_map(|(key, child)| pointers(child, format!("{own}/{key}")))
        .chain([own.clone()])
        .collect()
}

proptest! {
    #![proptest_config(cases(24))]

    #[test]
    fn any_soup_gets_levels_that_keep_the_promise(scene in soups()) {
        let settings = MeshSettings { tolerance: 0.01, ..MeshSettings::default() };
        for level in bake::chain(&scene, &Locks::default(), &settings, &()).unwrap().levels {
            let mesh = scene.meshes[0].with_geometries(level.primitives.into_iter().map(|own| own.geometry));
            prop_assert!(errors(&scene, &mesh, level.max_pixels).within(ImageError::limits(0.01, level.max_pixels as f32)));
        }
    }

    #[test]
    fn any_soup_gets_a_draft_of_its_own_vertices(scene in soups()) {
        let cache = CacheSettings { megabytes: 0, folder: None };
        let baker = Baker::new(Settings { tolerance: 0.05, cache, ..Settings::default() }).unwrap();
        let model = Model::from(scene.meshes[0].clone());
        let baked = baker.in_manner(Manner::Draft).bake_model(&model, Path::new(""), &()).unwrap();
        let source = model.meshes[0].primitives[0].geometry.positions();
        prop_assert!(baked.meshes[0].chain.is_draft());
        for level in &baked.meshes[0].chain.levels {
            prop_assert!(level.primitives[0].geometry.positions().iter().all(|own| source.contains(own)));
        }
    }
}

#[test]
fn no_wrong_value_in_a_file_causes_a_panic() {
    let scratch = Scratch::new();
    scratch.save("a.gltf", arm(true));
    let sound: Value = serde_json::from_slice(&scratch.read("a.gltf")).unwrap();
    let (mut refused, root) = (0, Folder(scratch.path("")));
    for pointer in pointers(&sound, String::new()) {
        for wrong in [
            json!(null),
            json!(0),
            json!(1),
            json!(u64::MAX),
            json!(-1.5),
            json!("x"),
            json!([]),
            json!({}),
        ] {
            let mut json = sound.clone();
            *json.pointer_mut(&pointer).unwrap() = wrong;
            let rewritten =
                Document::parse(json.to_string().as_bytes(), Path::new("a.gltf"), &root)
                    .and_then(Source::new)
                    .map(|source| {
                        source.model.scene(&source.model.stances(0)).sphere(0);
                        source.document.into_glb().unwrap()
                    });
            refused += usize::from(rewritten.is_err());
        }
    }
    assert!(refused > 300);
}
