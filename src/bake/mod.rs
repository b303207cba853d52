//! The one path from a source to its levels, which the command and the plugin both take.
//!
//! ```
//! use std::path::Path;
//!
//! use bevy_polybake::bake::{Baker, Manner, Settings};
//! use bevy_polybake::format::Folder;
//!
//! let baker = Baker::new(Settings::default())?.in_manner(Manner::Draft);
//! let (baked, meshes) = baker.bake_document(Path::new("barrel.glb"), &Folder("assets".into()), &())?;
//! assert!(meshes[0].levels.is_sorted_by(|finer, coarser| finer.triangles > coarser.triangles));
//! let bytes = baked.document.into_glb()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`Batch`] does the same for many files, writes them, and skips those that are up to date.

mod assembly;
mod authored;
mod batch;
mod cache;
mod chain;
mod draft;
mod error;
mod forecast;
#[cfg(feature = "train")]
mod label;
mod level;
mod lod_table;
mod merge;
mod outputs;
mod preview;
mod proxy;
mod receipt;
mod report;
mod schedule;
mod settings;
mod simplify;
mod split;
mod workers;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use self::assembly::Assembly;
#[cfg(feature = "plugin")]
pub(crate) use self::batch::contain;
pub use self::batch::{Batch, Input};
use self::cache::{Cache, Key};
use self::chain::Job;
pub use self::chain::chain;
pub use self::error::BakeError;
pub use self::forecast::{Effort, Efforts, Forecast, Forecaster, Measure};
pub use self::merge::MergedChain;
pub use self::outputs::{Dependencies, Outputs};
pub use self::preview::{Comparison, Gallery, MeshPreview, Picture, Preview};
pub use self::report::{FileReport, GroupReport, LevelReport, MeshReport};
pub use self::settings::{CacheSettings, MeshSettings, Override, SETTINGS_FILE, Settings};
pub use self::simplify::{Goal, Simplified, compare, predict, simplify};
#[cfg(feature = "train")]
pub(crate) use self::workers::largest_first;
use crate::decimate::Locks;
use crate::format::{Files, Source};
use crate::mesh::{Chain, Model, Stance, Unreduced};
use crate::meter::Usage;
use crate::predict::Network;
use crate::schema::{Bounds, LodGroup};

/// Follows a bake, and may call it off. Work is counted in source triangles.
pub trait Progress: Sync {
    /// This much more work has turned out to be needed.
    fn planned(&self, _work: u64) {}
    /// This much more work is done.
    fn advanced(&self, _work: u64) {}
    /// The search at one size is over, and has drawn this much.
    fn measured(&self, _usage: Usage) {}
    /// A [`Batch`] expects to end after this much longer.
    fn remaining(&self, _time: std::time::Duration) {}
    /// Whether to stop with [`BakeError::Cancelled`]. Asked between readings of the meter.
    fn is_cancelled(&self) -> bool {
        false
    }
}

/// Reports nothing, and never cancels.
impl Progress for () {}

/// Calls a bake off as soon as it needs more than the cache has.
pub(crate) struct FromCache;

impl Progress for FromCache {
    fn is_cancelled(&self) -> bool {
        true
    }
}

/// One mesh's chain, and where it came from.
#[derive(Clone, Debug)]
pub struct BakedMesh {
    /// The levels.
    pub chain: Chain,
    /// The cache key of the search, if the mesh has one.
    key: Option<Key>,
    /// Whether the level search had to run for it.
    pub searched: bool,
    /// A small closed hull for collision, in the mesh's own space, if the settings ask for one.
    pub proxy: Option<crate::mesh::Geometry>,
}

/// Bakes models under one set of [`Settings`], through their cache.
#[derive(Debug)]
pub struct Baker {
    settings: Settings,
    cache: Cache,
    network: Cow<'static, Network>,
    manner: Manner,
    /// Stands for the network and the manner in keys.
    signature: Key,
}

/// All that a bake makes of a model.
#[derive(Clone, Debug)]
pub struct BakedModel {
    /// One for each mesh.
    pub meshes: Vec<BakedMesh>,
    /// The levels of instances that are merged.
    pub merged: Vec<MergedChain>,
    /// The authored chains, with their measured sizes.
    pub authored: Vec<LodGroup>,
}

/// A model with its resolved settings.
struct BakeInput<'a> {
    model: &'a Model,
    /// One for each mesh.
    settings: Vec<MeshSettings>,
    /// See [`Model::find_authored_chains`].
    authored_chains: Vec<Vec<Vec<usize>>>,
    /// See [`Model::find_authored_meshes`].
    is_authored: Vec<bool>,
}

/// How a [`Baker`] finds its levels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub enum Manner {
    /// The meter passes each level, and the search starts from the network's count.
    #[default]
    Checked,
    /// The same without the network, to measure what it saves.
    Unaided,
    /// The network alone decides, and nothing is rendered. Drafts are marked so, and never cached.
    Draft,
}

impl Baker {
    /// Checks the settings, and reads the network that they name.
    pub fn new(settings: Settings) -> Result<Self, BakeError> {
        settings.validate()?;
        let (cache, network, manner) =
            (Cache::new(&settings.cache), settings.read_network()?, Manner::Checked);
        Ok(Self {
            signature: Key::of("baker", &(&network, manner)),
            settings,
            cache,
            network,
            manner,
        })
    }

    /// Returns the settings that it bakes with.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Returns a baker that works in another manner.
    pub fn in_manner(self, manner: Manner) -> Self {
        Self { signature: Key::of("baker", &(&self.network, manner)), manner, ..self }
    }

    /// Returns a baker that drafts only the meshes for which the cache has no chain of this one's.
    #[cfg(feature = "plugin")]
    pub(crate) fn hurried(self) -> Self {
        Self { manner: Manner::Draft, ..self }
    }

    /// Reads the model at `path` without any levels that it already has, and bakes it.
    pub fn bake(
        &self,
        path: &Path,
        files: &dyn Files,
        progress: &dyn Progress,
    ) -> Result<(Source, BakedModel), BakeError> {
        let source = Source::read_unbaked(path, files)?;
        let baked = self.bake_model(&source.model, path, progress)?;
        Ok((source, baked))
    }

    /// Like [`Self::bake`], and puts all that it has made into the source.
    pub fn bake_document(
        &self,
        path: &Path,
        files: &dyn Files,
        progress: &dyn Progress,
    ) -> Result<(Source, Vec<MeshReport>), BakeError> {
        let mut source = Source::read_unbaked(path, files)?;
        let meshes = self.add_levels(&mut source, path, progress)?;
        Ok((source, meshes))
    }

    /// Leaves `source` as it is on an error, so that it can be forecast after [`BakeError::Cancelled`].
    fn add_levels(
        &self,
        source: &mut Source,
        path: &Path,
        progress: &dyn Progress,
    ) -> Result<Vec<MeshReport>, BakeError> {
        let baked = self.bake_model(&source.model, path, progress)?;
        baked.add_to(source);
        let mut meshes = MeshReport::of_file(source);
        meshes.iter_mut().for_each(|report| report.searched = baked.meshes[report.index].searched);
        Ok(meshes)
    }

    /// Returns the levels of `model`. `path` picks the overrides that apply.
    pub fn bake_model(
        &self,
        model: &Model,
        path: &Path,
        progress: &dyn Progress,
    ) -> Result<BakedModel, BakeError> {
        let input = self.resolve_input(model, path)?;
        let mut meshes = self.bake_meshes(&input, progress)?;
        let merged = self.bake_clusters(&input, &mut meshes, progress)?;
        Ok(BakedModel { meshes, merged, authored: self.measure_authored_chains(&input, progress)? })
    }

    fn resolve_input<'a>(&self, model: &'a Model, path: &Path) -> Result<BakeInput<'a>, BakeError> {
        let (settings, authored_chains) =
            (self.settings.for_meshes(path, model)?, model.find_authored_chains());
        let is_authored = model.find_meshes_in_chains(&authored_chains);
        Ok(BakeInput { model, settings, authored_chains, is_authored })
    }

    fn bake_meshes(
        &self,
        BakeInput { model, settings, is_authored, .. }: &BakeInput,
        progress: &dyn Progress,
    ) -> Result<Vec<BakedMesh>, BakeError> {
        let policies: Vec<_> = settings.iter().map(|settings| settings.borders).collect();
        let locks = Locks::for_each_mesh(&model.scene(&[Stance::Rest]), &policies);
        let create_scene = model.mesh_scenes(0);
        let create_job = |(mesh, locks): (usize, _)| match settings[mesh] {
            settings if settings.skip => Err(Unreduced::Skipped),
            _ if is_authored[mesh] => Err(Unreduced::HandMade),
            settings => Ok(Job::new(&create_scene(mesh), Locks(vec![locks]), settings)),
        };
        let mut meshes =
            self.run_jobs(locks.0.into_iter().enumerate().map(create_job), progress)?;
        self.add_proxies(model, settings, &mut meshes, progress)?;
        self.validate_model(model, &mut meshes, settings, progress)?;
        Ok(meshes)
    }

    /// Returns the chain for each of `jobs`, from the cache if it is there. Equal jobs run once.
    fn run_jobs(
        &self,
        jobs: impl Iterator<Item = Result<Job, Unreduced>>,
        progress: &dyn Progress,
    ) -> Result<Vec<BakedMesh>, BakeError> {
        let mut distinct: BTreeMap<Key, Job> = BTreeMap::new();
        let mut register = |job: Job| {
            let key = Key::of("chain", &(self.signature, &job));
            distinct.entry(key).or_insert(job);
            key
        };
        let keys: Vec<Result<Key, Unreduced>> = jobs.map(|job| job.map(&mut register)).collect();

        let (mut baked, mut pending) = (BTreeMap::new(), Vec::new());
        for (key, job) in distinct {
            match self.cache.get(key) {
                Some(chain) => _ = baked.insert(key, BakedMesh::new(chain, Some(key), false)),
                None => pending.push((key, job)),
            }
        }
        let count_triangles = |(_, job): &(Key, Job)| job.scene.triangle_count();
        progress.planned(pending.iter().map(count_triangles).sum::<usize>() as u64);
        let run_job = |(key, job): &(Key, Job)| Ok((*key, self.bake_mesh(*key, job, progress)?));
        let results = workers::largest_first(&pending, count_triangles, run_job);
        baked.extend(results.into_iter().collect::<Result<Vec<_>, BakeError>>()?);

        let get_result = |key: Result<Key, Unreduced>| match key {
            Ok(key) => baked[&key].clone(),
            Err(reason) => BakedMesh::new(Chain::unreduced(reason), None, false),
        };
        Ok(keys.into_iter().map(get_result).collect())
    }

    fn bake_mesh(
        &self,
        key: Key,
        job: &Job,
        progress: &dyn Progress,
    ) -> Result<BakedMesh, BakeError> {
        if progress.is_cancelled() {
            return Err(BakeError::Cancelled);
        } else if self.manner == Manner::Draft {
            let chain = job.draft(&self.network);
            progress.advanced(job.scene.triangle_count() as u64);
            return Ok(BakedMesh::new(chain, Some(key), false));
        }
        let chain =
            job.checked((self.manner == Manner::Checked).then_some(&self.network), progress)?;
        self.cache.put(key, &chain);
        Ok(BakedMesh::new(chain, Some(key), true))
    }

    /// Lowers the sizes of the levels with which the whole model would exceed the patch limit.
    fn validate_model(
        &self,
        model: &Model,
        meshes: &mut [BakedMesh],
        settings: &[MeshSettings],
        progress: &dyn Progress,
    ) -> Result<(), BakeError> {
        let shown = model.instances.iter().filter(|instance| instance.shown).count();
        if shown < 2 || self.manner == Manner::Draft {
            return Ok(());
        }
        let scene = model.scene(&model.stances(0));
        if !scene.sphere(0).has_size() {
            return Ok(());
        }
        let describe_chain = |mesh: &BakedMesh| {
            (mesh.key, mesh.chain.levels.iter().map(|level| level.max_pixels).collect::<Vec<_>>())
        };
        let key = Key::of(
            "assembly",
            &(&scene, meshes.iter().map(describe_chain).collect::<Vec<_>>(), settings),
        );
        let ratings = match self.cache.get(key) {
            Some(ratings) => ratings,
            None => {
                let chains = meshes.iter().map(|mesh| &mesh.chain).collect();
                let scene = &scene.remove_redundant_triangles();
                let assembly = Assembly { model, scene, chains, settings, progress };
                assembly.ratings().inspect(|own| self.cache.put(key, own))?
            }
        };
        meshes.iter_mut().zip(ratings).for_each(|(mesh, own)| mesh.chain.limit_to(&own));
        Ok(())
    }
}

impl BakedMesh {
    fn new(chain: Chain, key: Option<Key>, searched: bool) -> Self {
        Self { chain, key, searched, proxy: None }
    }
}

impl BakedModel {
    /// Adds the levels and their groups to the `source` whose model was baked.
    pub fn add_to(&self, source: &mut Source) {
        let layout = source.document.get_layout();
        for (index, mesh) in self.meshes.iter().enumerate() {
            let members = layout.list_mesh_draws(index);
            let hosts: Vec<usize> = (0..members.len()).collect();
            if !members.is_empty() {
                source.add_chain(members, &hosts, &mesh.chain, mesh.proxy.as_ref());
            }
        }
        for MergedChain { members, hosts, chain } in &self.merged {
            source.add_chain(members.clone(), hosts, chain, None);
        }
        source.groups.extend(self.authored.iter().cloned());
        source.document.set_groups(&source.groups);
    }
}

impl Chain {
    fn unreduced(reason: Unreduced) -> Self {
        Self { bounds: Bounds::default(), levels: Vec::new(), unreduced: Some(reason) }
    }
}
