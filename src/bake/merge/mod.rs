//! Levels for several instances together. Each cluster is merged into one mesh, which is searched like any other.
//!
//! Its parts then share one error budget, lose what they hide from each other, and collapse their
//! common borders. Each part keeps its own chain, for large sizes and for a game that changes it.

mod cluster;
mod mesh;

use std::collections::BTreeSet;

use self::cluster::find_clusters;
pub use self::mesh::MergedChain;
use self::mesh::MergedMesh;
use super::{BakeError, BakeInput, BakedMesh, Baker, Manner, Progress};
use crate::decimate::Locks;
use crate::mesh::{Chain, Level, LevelPrimitive, Mesh, Model, Stance};
use crate::schema::ImageError;

/// The largest screen size of a merged level. Above it, merging saves few triangles, and takes most of the time.
pub const MAX_MERGED_PIXELS: u32 = 512;
/// Up to this screen size, a cluster is merged even if that saves no triangles,
const ALWAYS_MERGED_PIXELS: u32 = 64;
/// unless the copy would have more than this many.
const MAX_UNREDUCED_TRIANGLES: usize = 65_536;

impl Baker {
    /// Returns the levels of each cluster that gains any. `meshes` has the chain of each mesh of
    /// `input`, whose sizes are lowered where they fail beside a merged level.
    pub(super) fn bake_clusters(
        &self,
        input: &BakeInput,
        meshes: &mut [BakedMesh],
        progress: &dyn Progress,
    ) -> Result<Vec<MergedChain>, BakeError> {
        let Some(plan) = (self.manner != Manner::Draft).then(|| MergePlan::new(input)).flatten()
        else {
            return Ok(Vec::new());
        };
        let MergePlan { model, merged, settings } = &plan;
        let first_merged = meshes.len();
        let policies: Vec<_> = settings.iter().map(|settings| settings.borders).collect();
        let locks = Locks::for_each_mesh(&model.scene(&[Stance::Rest]), &policies);
        let create_scene = model.mesh_scenes(0);
        let create_job = |(mesh, locks): (usize, _)| {
            Ok(super::Job::new(&create_scene(mesh), Locks(vec![locks]), settings[mesh])
                .up_to(MAX_MERGED_PIXELS))
        };
        let jobs = locks.0.into_iter().enumerate().skip(first_merged).map(create_job);
        let mut all = meshes.to_vec();
        all.extend(self.run_jobs(jobs, progress)?);

        for (mesh, merged) in (first_merged..).zip(merged) {
            let (chain, scene) = (&mut all[mesh].chain, create_scene(mesh));
            chain.bounds = scene.bounds();
            if scene.sphere(0).has_size() {
                add_unreduced_level(chain, merged);
            }
        }
        self.validate_model(model, &mut all, settings, progress)?;

        let chains = all.split_off(first_merged);
        meshes.clone_from_slice(&all);
        let reduced = merged.iter().zip(chains).filter(|(_, baked)| !baked.chain.levels.is_empty());
        Ok(reduced.map(|(merged, baked)| merged.distribute(baked.chain)).collect())
    }
}

/// A model in which one instance has taken the place of each cluster.
pub struct MergePlan {
    /// The merged meshes follow those of the source.
    pub model: Model,
    merged: Vec<MergedMesh>,
    /// For each mesh of `model`.
    pub settings: Vec<super::MeshSettings>,
}

impl MergePlan {
    /// Returns `None` if `input` has no clusters.
    pub(super) fn new(input: &BakeInput) -> Option<Self> {
        let source = input.model;
        let clusters = find_clusters(source, &input.settings, &input.is_authored);
        if clusters.is_empty() {
            return None;
        }
        let (world, anchors) =
            (source.world_transforms(Stance::Rest), source.find_motion_anchors());
        let merged: Vec<MergedMesh> = clusters
            .iter()
            .map(|cluster| MergedMesh::new(source, cluster, &world, &anchors))
            .collect();
        let (mut model, mut settings) = (source.clone(), input.settings.clone());
        for (cluster, merged) in clusters.iter().zip(&merged) {
            cluster.instances.iter().for_each(|&instance| model.instances[instance].shown = false);
            merged.add_to(&mut model, cluster, &world);
            settings.push(cluster.settings);
        }
        // Finding borders and hashing the scene need not go through the meshes that are no longer shown.
        let shown: BTreeSet<usize> = model
            .instances
            .iter()
            .filter(|instance| instance.shown)
            .map(|instance| instance.mesh)
            .collect();
        for (_, mesh) in
            model.meshes.iter_mut().enumerate().filter(|(index, _)| !shown.contains(index))
        {
            *mesh = Mesh::default();
        }
        Some(Self { model, merged, settings })
    }
}

/// Puts the merged source before the levels of `chain`, if it saves draws at a size that they do not cover.
fn add_unreduced_level(chain: &mut Chain, merged: &MergedMesh) {
    let is_covered =
        chain.levels.first().is_some_and(|level| level.max_pixels >= ALWAYS_MERGED_PIXELS);
    let saves_draws = merged.mesh.primitives.len() < merged.count_members();
    if !is_covered && saves_draws && merged.mesh.triangle_count() <= MAX_UNREDUCED_TRIANGLES {
        let primitives = merged.mesh.geometries().cloned().map(LevelPrimitive::from).collect();
        // It has the triangles of the source.
        let level = Level {
            max_pixels: ALWAYS_MERGED_PIXELS,
            errors: Some(ImageError::default()),
            primitives,
        };
        chain.levels.insert(0, level);
        chain.unreduced = None;
    }
}
