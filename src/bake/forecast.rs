//! The time and memory that a checked bake will take, from the same kind of estimator as a frame's.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use enum_map::{Enum, EnumMap};
use serde::{Deserialize, Serialize};

use super::cache::Key;
use super::chain::{Job, ceiling};
use super::merge::{MAX_MERGED_PIXELS, MergePlan};
use super::{BakeError, BakeInput, Baker};
use crate::decimate::Locks;
use crate::mesh::{Model, Scene};
use crate::predict::Profile;
use crate::workload::Estimator;

static SHIPPED: LazyLock<Forecaster> =
    LazyLock::new(|| ron::from_str(include_str!("forecast.ron")).expect("a test reads it"));

/// What a bake is expected to take.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Forecast {
    /// On one core of the machine that the estimator was fitted on, reading and writing included.
    pub time: Duration,
    /// At its peak.
    pub bytes: u64,
}

/// The two estimators behind a [`Forecast`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Forecaster {
    /// In seconds.
    pub time: Estimator<Effort>,
    /// In bytes.
    pub memory: Estimator<Effort>,
}

/// How much of each kind of work a bake has.
pub type Efforts = EnumMap<Effort, f64>;

/// One kind of work in a bake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Enum, Serialize, Deserialize)]
pub enum Effort {
    /// Always 1.
    File,
    /// Of all the textures that are decoded.
    Texels,
    /// Summed over the different meshes that levels are sought for.
    Meshes(Measure),
    /// The most that any of those has.
    Largest(Measure),
    /// Of the whole scene, if it has several instances.
    Assembly(Measure),
}

/// How large a job is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Enum, Serialize, Deserialize)]
#[expect(missing_docs, reason = "`measures` defines them")]
pub enum Measure {
    Jobs,
    Sizes,
    Triangles,
    RootOfTriangles,
    Vertices,
    PosedTriangles,
    Side,
    Pixels,
    CoveredSide,
    Covered,
    Layered,
    Textured,
    Posed,
    LayeredSide,
    Levels,
    LevelSide,
    LevelPixels,
    LevelTriangles,
    PosedLevels,
}

impl Forecaster {
    /// Fits to examples of efforts with the seconds and the bytes that they took, if there are enough.
    pub fn fit(bakes: &[(Efforts, [f64; 2])]) -> Option<Self> {
        // Most files have one mesh, which hides that times add up while memory is given back.
        let without_largest = |(efforts, costs): &(Efforts, [f64; 2])| {
            (
                efforts.map(
                    |own, amount| if matches!(own, Effort::Largest(_)) { 0.0 } else { amount },
                ),
                costs[0],
            )
        };
        Some(Self {
            time: Estimator::fit(&bakes.iter().map(without_largest).collect::<Vec<_>>())?,
            memory: Estimator::fit(&bakes.iter().map(|own| (own.0, own.1[1])).collect::<Vec<_>>())?,
        })
    }

    /// Returns it in the form in which the built-in one is kept.
    pub fn to_ron(&self) -> String {
        crate::workload::to_ron(self, 4)
    }

    /// Returns what a bake with these `efforts` will take.
    pub fn forecast(&self, efforts: &Efforts) -> Forecast {
        Forecast {
            time: Duration::from_secs_f64(self.time.predict(efforts).min(1e9)),
            bytes: self.memory.predict(efforts) as u64,
        }
    }
}

impl Baker {
    /// Returns what a checked bake of `model` will take if the cache has none of it.
    pub fn forecast(&self, model: &Model, path: &Path) -> Result<Forecast, BakeError> {
        Ok(SHIPPED.forecast(&self.efforts(model, path)?))
    }

    /// Returns the attributes that a forecast is made from.
    pub fn efforts(&self, model: &Model, path: &Path) -> Result<Efforts, BakeError> {
        let (mut efforts, mut seen, mut textures) =
            (Efforts::default(), BTreeSet::new(), BTreeSet::new());
        efforts[Effort::File] = 1.0;
        let input = self.resolve_input(model, path)?;
        for job in list_jobs(&input) {
            let Ok(sizes) = job.sizes() else { continue };
            // Meshes that are the same are baked once.
            if !seen.insert(Key::of("chain", &job)) {
                continue;
            }
            let measures = measures(&job.scene, &sizes, &self.expected_levels(&job, &sizes));
            for (measure, amount) in measures {
                efforts[Effort::Meshes(measure)] += amount;
                efforts[Effort::Largest(measure)] = amount.max(efforts[Effort::Largest(measure)]);
            }
            let materials = job.scene.meshes[0].primitives.iter().flat_map(|own| &own.materials);
            for map in materials.flat_map(|own| own.maps()) {
                if textures.insert(*map.texture.digest().as_bytes()) {
                    efforts[Effort::Texels] += f64::from(map.texture.information().1);
                }
            }
        }
        if !seen.is_empty() && model.instances.iter().filter(|own| own.shown).count() > 1 {
            let measures = measures(&model.scene(&model.stances(0)), &[1024], &[]);
            let jobs = (seen.len() as f64).ln_1p();
            measures
                .into_iter()
                .for_each(|(own, amount)| efforts[Effort::Assembly(own)] = amount * jobs);
        }
        Ok(efforts)
    }

    /// Returns the size and the triangles of each level that the polycount network expects. At any
    /// other size the search gives up early.
    fn expected_levels(&self, job: &Job, sizes: &[u32]) -> Vec<(u32, usize)> {
        let profile = Profile::new(&job.scene, &job.locks);
        let (prediction, mut before) = (self.network.predict(&profile), job.scene.triangle_count());
        let level = |&pixels: &u32| {
            let count = prediction.triangles(pixels, job.settings.tolerance);
            before = Some(count).filter(|&count| count <= ceiling(before))?;
            Some((pixels, count))
        };
        sizes.iter().filter_map(level).collect()
    }
}

/// Returns the search for each mesh and each cluster of `input`, without their locks.
fn list_jobs(input: &BakeInput) -> Vec<Job> {
    let BakeInput { model, settings, is_authored, .. } = input;
    let create_scene = model.mesh_scenes(0);
    let searched = (0..settings.len()).filter(|&mesh| !settings[mesh].skip && !is_authored[mesh]);
    let mut jobs: Vec<Job> = searched
        .map(|mesh| Job::new(&create_scene(mesh), Locks::default(), settings[mesh]))
        .collect();
    if let Some(plan) = MergePlan::new(input) {
        let create_scene = plan.model.mesh_scenes(0);
        let create_job =
            |mesh| Job::new(&create_scene(mesh), Locks::default(), plan.settings[mesh]);
        jobs.extend(
            (settings.len()..plan.settings.len())
                .map(|mesh| create_job(mesh).up_to(MAX_MERGED_PIXELS)),
        );
    }
    jobs
}

fn measures(scene: &Scene, sizes: &[u32], levels: &[(u32, usize)]) -> EnumMap<Measure, f64> {
    let (mut area, mut textured, mut vertices) = (0.0, 0.0, 0.0);
    for (&mesh, placement) in scene.instances.iter().zip(&scene.poses[0].placements) {
        for primitive in &scene.meshes[mesh].primitives {
            let (geometry, at) = (&primitive.geometry, primitive.geometry.positions());
            let twice = |own: &[u32; 3]| {
                let [a, b, c] = own.map(|vertex| at[vertex as usize].as_dvec3());
                (b - a).cross(c - a).length()
            };
            let own = geometry.triangles().iter().map(twice).sum::<f64>() / 2.0
                * placement.scale(0).powi(2);
            area += own;
            textured += own * primitive.material(0).maps().count() as f64;
            vertices += geometry.vertex_count() as f64;
        }
    }
    // The mean picture of a convex surface has a quarter of its area.
    let layers = (area / (4.0 * scene.sphere(0).radius).powi(2)).min(100.0);
    let covered = 1.0 - (-2.0 * layers).exp();
    let (triangles, poses) = (scene.triangle_count() as f64, scene.poses.len() as f64 - 1.0);
    let [side, pixels] =
        [1, 2].map(|power| sizes.iter().map(|&own| f64::from(own).powi(power)).sum::<f64>());
    let of_levels = |each: fn(f64, f64) -> f64| {
        levels.iter().map(|&(side, count)| each(side.into(), count as f64)).sum::<f64>()
    };
    enum_map::enum_map! {
        Measure::Jobs => 1.0,
        Measure::Sizes => sizes.len() as f64,
        Measure::Triangles => triangles,
        Measure::RootOfTriangles => triangles.sqrt(),
        Measure::Vertices => vertices,
        Measure::PosedTriangles => triangles * poses,
        Measure::Side => side,
        Measure::Pixels => pixels,
        Measure::CoveredSide => side * covered,
        Measure::Covered => pixels * covered,
        Measure::Layered => pixels * layers,
        Measure::Textured => side * covered * textured / area.max(f64::MIN_POSITIVE),
        Measure::Posed => side * covered * poses,
        Measure::LayeredSide => side * layers,
        Measure::Levels => levels.len() as f64,
        Measure::LevelSide => of_levels(|side, _| side) * covered,
        Measure::LevelPixels => of_levels(|side, _| side * side) * covered,
        Measure::LevelTriangles => of_levels(|_, count| count),
        Measure::PosedLevels => of_levels(|_, count| count) * poses,
    }
}
