//! What the network learns from: models, each with the level search's results at a ladder of sizes.

use std::path::Path;

use fastrand::Rng;

use super::{between, shapes};
use crate::bake::{BakeError, Baker, MeshSettings};
use crate::decimate::{Borders, Locks};
use crate::format::{Files, Source};
use crate::mesh::Model;
use crate::predict::Profile;

/// One in this many models is labelled again with generated textures,
const DRESSED: u8 = 5;
/// and one in this many with plain colours, and perhaps a skin.
const PAINTED: u8 = 3;
/// Only a model with this many triangles may be labelled above 724 px, which takes long.
const DENSE: usize = 5000;

/// A model as the network sees it, and the right answers.
pub struct Example {
    pub profile: Profile,
    pub tolerance: f32,
    /// Sizes, each with the triangles that the search found.
    pub labels: Vec<(u32, usize)>,
}

/// Labels the model at `path`: as it is, and perhaps in a generated look.
pub fn of_file(baker: &Baker, path: &Path, files: &dyn Files) -> Result<Vec<Example>, BakeError> {
    let mut model = Source::read_unbaked(path, files)?.model;
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let seed = blake3::hash(name).as_bytes().as_chunks().0[0];
    let random = &mut Rng::with_seed(u64::from_le_bytes(seed));
    let mut examples = vec![of_model(baker, &model, random)?];
    if random.u8(..DRESSED) == 0 {
        let mut model = model.clone();
        if shapes::dress(&mut model, random) {
            examples.push(of_model(baker, &model, random)?);
        }
    }
    if random.u8(..PAINTED) == 0 && model.skins.is_empty() {
        shapes::paint(&mut model, random);
        if random.bool() {
            shapes::rig(&mut model, between(random, 4.0, 50.0) as usize, random);
        }
        examples.push(of_model(baker, &model, random)?);
    }
    Ok(examples)
}

/// Labels the generated shape with this number.
pub fn of_shape(baker: &Baker, number: usize) -> Result<Example, BakeError> {
    let random = &mut Rng::with_seed(number as u64);
    of_model(baker, &shapes::creature(random), random)
}

/// Sizes halve from a random one, so that the network sees all sizes, and so does the tolerance vary.
fn of_model(baker: &Baker, model: &Model, random: &mut Rng) -> Result<Example, BakeError> {
    let scene = model.scene(&model.stances(0));
    let usual = MeshSettings::default().tolerance;
    let tolerance =
        if random.u8(..3) > 0 { usual } else { between(random, usual / 4.0, usual * 10.0) };
    let largest =
        between(random, 362.0, if scene.triangle_count() < DENSE { 724.0 } else { 1448.0 });
    let sizes = std::iter::successors(Some(largest), |size| Some(size / 2.0));
    let sizes: Vec<u32> = sizes.map(|size| size as u32).take_while(|&size| size >= 12).collect();
    let locks = Locks::for_scene(&scene, &vec![Borders::Auto; scene.meshes.len()]);
    let counts = baker.fewest_triangles(&scene, &locks, &sizes, tolerance)?;
    let profile = Profile::new(&scene, &locks);
    // Where the search has done worse than at a larger size, a chain would draw that size's level.
    let least = counts.into_iter().scan(usize::MAX, |least, count| {
        *least = count.min(*least);
        Some(*least)
    });
    Ok(Example { profile, tolerance, labels: sizes.into_iter().zip(least).collect() })
}
