//! The two sides of a race: our baker and command, and meshopt's plain chain.

use std::hint::black_box;
use std::process::Command;

use bevy_polybake::bake::{Baker, CacheSettings, Manner, Settings};
use bevy_polybake::mesh::{Geometry, Mesh, Role};
use meshopt::SimplifyOptions;

/// Returns the default settings, without a cache.
pub fn settings() -> Settings {
    Settings { cache: CacheSettings { megabytes: 0, folder: None }, ..Settings::default() }
}

pub fn baker(manner: Manner) -> Baker {
    Baker::new(settings()).expect("the defaults are valid").in_manner(manner)
}

pub fn polybake() -> Command {
    Command::new(env!("CARGO_BIN_EXE_polybake"))
}

/// Makes a plain level of `source` for each of some `counts` of triangles, on one thread.
pub fn plain_chain(source: &Mesh, counts: impl IntoIterator<Item = usize>) {
    for count in counts {
        let share = count as f64 / source.triangle_count() as f64;
        source.geometries().for_each(|geometry| plain_level(geometry, share));
    }
}

/// Makes one level of the plain chain, with a `share` of the triangles.
pub fn plain_level(geometry: &Geometry, share: f64) {
    let ordered =
        meshopt::optimize_vertex_cache(&simplify(geometry, share), geometry.vertex_count());
    black_box(meshopt::stripify(&ordered, geometry.vertex_count(), 0).ok());
}

/// Returns the indices that one simplification by meshopt leaves.
pub fn simplify(geometry: &Geometry, share: f64) -> Vec<u32> {
    let Some(normals) = geometry.attribute(Role::Normal) else { return Vec::new() };
    let (mut indices, mut normals) = (geometry.indices().to_vec(), normals.values.clone());
    let mut positions: Vec<[f32; 3]> =
        geometry.positions().iter().map(|&position| position.into()).collect();
    let target = (geometry.triangles().len() as f64 * share) as usize * 3;
    let count = meshopt::simplify_with_update(
        &mut indices,
        &mut positions,
        &mut normals,
        &[0.5; 3],
        12,
        None,
        target,
        1.0,
        SimplifyOptions::Permissive,
        None,
    );
    indices.truncate(count);
    indices
}
