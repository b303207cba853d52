//! A whole scene as the unit: reduced to one level, or compared with another file.

mod budget;
mod occlusion;

use std::collections::BTreeSet;
use std::path::Path;

use rayon::prelude::*;

use self::occlusion::{ExposedMesh, Occlusion};
use super::level::{Passed, Search, start};
use super::{BakeError, MeshSettings, Settings};
use crate::decimate::Locks;
use crate::mesh::{Geometry, ImageError, LevelPrimitive, Mesh, Model, Scene};
use crate::meter::{MAX_PIXELS, Meter};
use crate::predict::{Network, Profile};
use crate::strip::{self, Effort, Topology};

/// The most triangles that a scene may draw, counting every instance.
pub const MAX_TRIANGLES: usize = crate::format::MAX_TRIANGLES;

/// What [`simplify`] aims for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// The fewest triangles that stay within the limits at this size.
    Pixels(u32),
    /// The best look with at most this many triangles drawn.
    Triangles(usize),
}

/// The result of [`simplify`].
#[derive(Clone, Debug)]
pub struct Simplified {
    /// For each mesh its new primitives, unless it stays as it is.
    pub meshes: Vec<Option<Vec<LevelPrimitive>>>,
    /// The triangles drawn before.
    pub source_triangles: usize,
    /// The triangles drawn now.
    pub triangles: usize,
    /// The size that it was judged at.
    pub pixels: u32,
    /// What the meter read there.
    pub errors: ImageError,
}

/// A model's scene, with the settings that hold for it as a whole.
struct SimplifyInput<'a> {
    model: &'a Model,
    scene: Scene,
    locks: Locks,
    occlusion: Occlusion,
    per_mesh: Vec<MeshSettings>,
    /// The meshes that stay as they are.
    kept: Vec<bool>,
}

impl<'a> SimplifyInput<'a> {
    fn new(
        model: &'a Model,
        path: &Path,
        settings: &Settings,
        pixels: u32,
    ) -> Result<Self, BakeError> {
        settings.validate()?;
        let per_mesh = settings.for_meshes(path, model)?;
        let scene = model.scene(&model.stances(0));
        check(&scene, pixels)?;
        let scene = scene.remove_redundant_triangles();
        if let Some(&mesh) = scene
            .instances
            .iter()
            .collect::<BTreeSet<_>>()
            .into_iter()
            .find(|&&mesh| scene.meshes[mesh].exceeds_valence_limit())
        {
            return Err(BakeError::ValenceTooHigh(mesh));
        }
        let policies: Vec<_> = per_mesh.iter().map(|settings| settings.borders).collect();
        let (locks, occlusion) =
            (Locks::for_scene(&scene, &policies), Occlusion::classify(model, &scene, &per_mesh));
        let mut is_kept = vec![true; scene.meshes.len()];
        scene.instances.iter().for_each(|&mesh| is_kept[mesh] = per_mesh[mesh].skip);
        let kept = vec![false; is_kept.len()];
        let mut input = Self { model, scene, locks, occlusion, per_mesh, kept };
        (0..is_kept.len()).filter(|&mesh| is_kept[mesh]).for_each(|mesh| input.keep_mesh(mesh));
        Ok(input)
    }

    fn keep_mesh(&mut self, mesh: usize) {
        self.kept[mesh] = true;
        self.locks.0[mesh]
            .extend(self.scene.meshes[mesh].geometries().flat_map(Geometry::positions));
    }

    fn list_tolerances(&self) -> impl Iterator<Item = f32> {
        self.scene.instances.iter().map(|&mesh| self.per_mesh[mesh].tolerance)
    }

    fn get_strictest_tolerance(&self) -> f32 {
        self.list_tolerances().fold(f32::MAX, f32::min)
    }

    /// Returns the fewest triangles within the limits at `pixels`, unless that is all of them.
    fn simplify_to_size(
        &mut self,
        pixels: u32,
        network: &Network,
        source_count: usize,
    ) -> Option<Passed> {
        let tolerance = self.get_strictest_tolerance();
        let search = |scene: &Scene, locks: &Locks, meter: &Meter, ceiling: usize| {
            let (mut decimator, guess) = rayon::join(
                || start(scene, locks, meter, tolerance),
                || {
                    network
                        .predict(&Profile::new(scene, locks))
                        .triangles(meter.pixels(), tolerance)
                },
            );
            Search::new(&mut decimator, scene, meter, tolerance, Some(guess), &())?
                .alone()
                .run(ceiling)
        };
        loop {
            let mut meter = Meter::new(&self.scene, pixels, 0);
            let exposed =
                self.occlusion.expose_meshes(self.model, &self.scene, &self.kept, &mut meter);
            let mut passed = search(&self.scene, &self.locks, &meter, source_count - 1)?;
            let search_alone = |mesh: &ExposedMesh| {
                let (scene, locks) = (&mesh.scene, Locks(vec![self.locks.0[mesh.index].clone()]));
                let passed = search(
                    scene,
                    &locks,
                    &Meter::new(scene, mesh.pixels, 0),
                    scene.triangle_count(),
                );
                (
                    mesh.index,
                    passed.map_or(scene.meshes[0].clone(), |mut passed| passed.meshes.remove(0)),
                )
            };
            let failed = exposed
                .par_iter()
                .filter(|mesh| !mesh.accepts(&passed.meshes[mesh.index], tolerance));
            let replacements: Vec<(usize, Mesh)> = failed.map(search_alone).collect();
            if replacements.is_empty() {
                return Some(passed);
            }
            replacements.iter().for_each(|(index, mesh)| passed.meshes[*index] = mesh.clone());
            passed.errors = meter.errors(&self.scene.with_meshes(passed.meshes.clone()));
            if passed.errors.within(ImageError::limits(tolerance, pixels as f32)) {
                return Some(passed);
            }
            // They now cut through their neighbours, which are searched again around their sources.
            replacements.into_iter().for_each(|(index, _)| self.keep_mesh(index));
        }
    }
}

/// Returns the triangles that [`simplify`] should need at each of `sizes`, without rendering anything.
pub fn predict(
    model: &Model,
    path: &Path,
    settings: &Settings,
    sizes: &[u32],
) -> Result<Vec<usize>, BakeError> {
    let wrong = sizes.iter().find(|pixels| !(1..=MAX_PIXELS).contains(pixels));
    let input = SimplifyInput::new(model, path, settings, *wrong.unwrap_or(&1))?;
    let (network, profile) = (settings.read_network()?, Profile::new(&input.scene, &input.locks));
    let (prediction, tolerance) = (network.predict(&profile), input.get_strictest_tolerance());
    Ok(sizes.iter().map(|&pixels| prediction.triangles(pixels, tolerance)).collect())
}

/// Reduces the scene of `model` as a whole, so that its meshes share one budget and hide each other.
///
/// `path` picks the overrides that apply. For a size, the strictest tolerance among its meshes holds
/// for all; for a count, a stricter mesh takes a larger part of it.
pub fn simplify(
    model: &Model,
    path: &Path,
    settings: &Settings,
    goal: Goal,
) -> Result<Simplified, BakeError> {
    let network = settings.read_network()?;
    let size = if let Goal::Pixels(pixels) = goal { pixels } else { 1 };
    let mut input = SimplifyInput::new(model, path, settings, size)?;
    let source_triangles: usize =
        input.scene.instances.iter().map(|&mesh| model.meshes[mesh].triangle_count()).sum();
    let (pixels, passed) = match goal {
        Goal::Pixels(pixels) => {
            (pixels, input.simplify_to_size(pixels, &network, source_triangles))
        }
        Goal::Triangles(budget) if budget >= source_triangles => (MAX_PIXELS, None),
        Goal::Triangles(budget) => {
            input.simplify_to_count(budget).map(|(pixels, passed)| (pixels, Some(passed)))?
        }
    };
    let SimplifyInput { scene, per_mesh, kept, .. } = input;
    let Some(Passed { meshes, errors, .. }) = passed else {
        let meshes = vec![None; scene.meshes.len()];
        return Ok(Simplified {
            meshes,
            source_triangles,
            triangles: source_triangles,
            pixels,
            errors: ImageError::default(),
        });
    };
    let arrange = |(index, mesh): (usize, &Mesh)| {
        // A plain file has no source beside it for tools that cannot read strips.
        let topology = if per_mesh[index].topology == Topology::Strips {
            Topology::Strips
        } else {
            Topology::Lists
        };
        (!kept[index]).then(|| {
            mesh.geometries()
                .flat_map(|geometry| strip::arrange(&[geometry], topology, Effort::Normal))
                .collect()
        })
    };
    let count_triangles =
        |&mesh: &usize| if kept[mesh] { &model.meshes } else { &meshes }[mesh].triangle_count();
    let triangles = scene.instances.iter().map(count_triangles).sum();
    Ok(Simplified {
        meshes: meshes.iter().enumerate().map(arrange).collect(),
        source_triangles,
        triangles,
        pixels,
        errors,
    })
}

/// Returns a meter of `source` at `pixels` with room for `other`, whose scene must have its stances.
pub fn compare<'a>(
    source: &'a Scene,
    other: &Scene,
    pixels: u32,
    seed: u64,
) -> Result<Meter<'a>, BakeError> {
    check(source, pixels)?;
    check_count(other)?;
    Ok(Meter::framing(source, Some(other), pixels, seed))
}

pub fn check(scene: &Scene, pixels: u32) -> Result<(), BakeError> {
    check_count(scene)?;
    if !(1..=MAX_PIXELS).contains(&pixels) {
        Err(BakeError::Pixels(pixels))
    } else if !scene.sphere(0).has_size() {
        Err(BakeError::NothingToDraw)
    } else {
        Ok(())
    }
}

fn check_count(scene: &Scene) -> Result<(), BakeError> {
    match scene.triangle_count() {
        found if found > MAX_TRIANGLES => {
            Err(BakeError::TooManyTriangles { found, limit: MAX_TRIANGLES })
        }
        _ => Ok(()),
    }
}
