//! The screen sizes at which the levels of an authored chain may be drawn.

use glam::DAffine3;

use super::cache::Key;
use super::level::with_margin;
use super::{BakeError, BakeInput, Baker, Manner, Progress};
use crate::mesh::{Instance, Model, Scene, Stance};
use crate::meter::Meter;
use crate::schema::{ImageError, LodGroup, SourceDraw};

/// The sizes that are tried, two to each doubling.
const SIZES: [u32; 19] =
    [4, 6, 8, 11, 16, 23, 32, 45, 64, 91, 128, 181, 256, 362, 512, 724, 1024, 1448, 2048];

impl Baker {
    /// Returns the group of each authored chain of `input`, with the measured size of each level.
    ///
    /// It omits a chain that the settings skip, or whose levels look like its first at no size.
    /// A draft measures nothing.
    pub(super) fn measure_authored_chains(
        &self,
        BakeInput { model, settings, authored_chains, .. }: &BakeInput,
        progress: &dyn Progress,
    ) -> Result<Vec<LodGroup>, BakeError> {
        let mut groups = Vec::new();
        for chain in authored_chains {
            let settings =
                || chain.iter().flatten().map(|&own| settings[model.instances[own].mesh]);
            if self.manner == Manner::Draft || settings().any(|own| own.skip) {
                continue;
            }
            let tolerance = settings().map(|own| own.tolerance).fold(f32::MAX, f32::min);
            let scenes = level_scenes(model, chain);
            if !scenes[0].sphere(0).has_size() {
                continue;
            }
            let key = Key::of("authored", &(&scenes, tolerance));
            let sizes = match self.cache.get(key) {
                Some(sizes) => sizes,
                None => {
                    sizes(&scenes, tolerance, progress).inspect(|own| self.cache.put(key, own))?
                }
            };
            if sizes[0] > 0 {
                let coarser =
                    sizes.into_iter().zip(chain[1..].iter().map(|level| list_draws(model, level)));
                groups.push(LodGroup::from_authored_levels(
                    scenes[0].bounds(),
                    list_draws(model, &chain[0]),
                    coarser,
                ));
            }
        }
        Ok(groups)
    }
}

/// Returns the primitives of the nodes of `instances`. The GPU instances of a node count once.
fn list_draws(model: &Model, instances: &[usize]) -> Vec<SourceDraw> {
    let locate = |&index: &usize| {
        let instance = &model.instances[index];
        (model.nodes[instance.node].index, instance.mesh)
    };
    let mut nodes: Vec<(usize, usize)> = instances.iter().map(locate).collect();
    nodes.dedup();
    let list_primitives = |(node, mesh): (usize, usize)| {
        (0..model.meshes[mesh].primitives.len()).map(move |primitive| SourceDraw {
            node: Some(node),
            mesh,
            primitive,
        })
    };
    nodes.into_iter().flat_map(list_primitives).collect()
}

/// Returns each level in the poses of the first.
fn level_scenes(model: &Model, chain: &[Vec<usize>]) -> Vec<Scene> {
    let part = |level: &Vec<usize>| {
        let instances = level.iter().map(|&own| &model.instances[own]);
        let alone = |(mesh, own): (_, &Instance)| Instance { mesh, shown: true, ..own.clone() };
        Model {
            meshes: instances.clone().map(|own| model.meshes[own.mesh].clone()).collect(),
            instances: instances.enumerate().map(alone).collect(),
            nodes: model.nodes.clone(),
            skins: model.skins.clone(),
            clips: model.clips.clone(),
            ..Model::default()
        }
    };
    let parts: Vec<Model> = chain.iter().map(part).collect();
    let mut stances = parts[0].stances(0);
    let is_rigid = parts[0].instances.iter().all(|own| own.skin.is_none());
    // A clip that moves a rigid chain moves all its levels alike.
    stances.retain(|stance| !is_rigid || !matches!(stance, Stance::Playing { .. }));
    let mut scenes: Vec<Scene> = parts.iter().map(|part| part.scene(&stances)).collect();

    // In the space of its first mesh, every copy of a chain is the same, and is measured once.
    let origin = scenes[0].poses[0].placements[0].matrices[0];
    if is_rigid && origin.matrix3.determinant().is_normal() {
        let placements =
            scenes.iter_mut().flat_map(|own| &mut own.poses).flat_map(|own| &mut own.placements);
        for matrix in placements.flat_map(|own| &mut own.matrices) {
            *matrix =
                if *matrix == origin { DAffine3::IDENTITY } else { origin.inverse() * *matrix };
        }
    }
    scenes
}

/// Returns for each level after the first the size up to which it is drawn, which may be 0.
fn sizes(scenes: &[Scene], tolerance: f32, progress: &dyn Progress) -> Result<Vec<u32>, BakeError> {
    let (source, levels) = scenes.split_first().expect("a chain has levels");
    let mut sizes = vec![0; levels.len()];
    let mut passing: Vec<usize> = (0..levels.len()).collect();
    for pixels in SIZES {
        if progress.is_cancelled() {
            return Err(BakeError::Cancelled);
        }
        let limits = ImageError::limits(tolerance, pixels as f32);
        passing.retain(|&level| {
            let meter = Meter::framing(source, Some(&levels[level]), pixels, 0);
            meter.errors(&levels[level]).within(with_margin(limits))
        });
        passing.iter().for_each(|&level| sizes[level] = pixels);
    }
    // A level that is no better than a coarser one takes that one's size, and so is never drawn.
    for level in (1..sizes.len()).rev() {
        sizes[level - 1] = sizes[level - 1].max(sizes[level]);
    }
    Ok(sizes)
}
