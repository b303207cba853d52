//! Fits the polycount network to a collection of models: labels them, trains, and evaluates.

mod label;
mod learn;
mod score;
mod shapes;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use self::label::Example;
pub use self::learn::Architecture;
use self::learn::{Lesson, fit};
pub use self::score::Score;
use self::score::{Guess, PowerLaw};
use crate::bake::{BakeError, Baker, largest_first};
use crate::format::Files;
use crate::predict::Network;

/// The networks that are tried. The paper's has 32, 128, 128 and 128 filters.
const FAMILY: [Architecture; 3] = [
    Architecture { filters: Some([4, 8, 8]), width: 48 },
    Architecture { filters: Some([4, 8, 8]), width: 96 },
    Architecture { filters: Some([8, 16, 16]), width: 96 },
];
/// The sources are held out in this many turns.
const FOLDS: usize = 4;
/// The name of the source that generated shapes count as.
const GENERATED: &str = "(generated)";

/// Labelled models by their source, each in one or more looks.
#[derive(Default)]
pub struct Collection(BTreeMap<String, Vec<Vec<Example>>>);

/// There are too few labelled models to hold any out.
#[derive(Debug, thiserror::Error)]
#[error("training needs at least {FOLDS} models that can be labelled, and there are {0}")]
pub struct TooFewModels(usize);

/// How well each way to predict does on models that it was not fitted to.
#[derive(Clone, Debug, Serialize)]
pub struct Evaluation {
    /// The member of the family that did best in the last turn.
    pub architecture: Architecture,
    /// Whether sources were held out whole. With too few of them, single models are.
    pub by_source: bool,
    /// Both branches.
    pub network: Score,
    /// The same without the voxel branch.
    pub vector_branch: Score,
    /// A factor times powers of the source's triangles, the size and the tolerance.
    pub power_law: Score,
    /// The weights that come with this crate, which may have seen these models.
    pub shipped: Score,
    /// Both branches, on each source.
    pub sources: BTreeMap<String, Score>,
}

#[derive(Clone, Copy)]
struct Entry<'a> {
    example: &'a Example,
    source: &'a str,
    /// The turn in which it is held out. A generated shape has none.
    fold: Option<usize>,
    /// Whether it is a model as it came, with no generated look. Only those are scored.
    is_real: bool,
}

impl Collection {
    /// Labels the models at `paths`, and `shapes` generated ones, with the level search. Each folder
    /// at the top is one source. Labels are kept in the cache of `baker`, so a second run resumes.
    ///
    /// Calls `finished` as each model ends. One that fails is left out.
    pub fn label(
        baker: &Baker,
        root: &dyn Files,
        paths: &[PathBuf],
        shapes: usize,
        finished: impl Fn(Option<(&PathBuf, &BakeError)>) + Sync,
    ) -> Self {
        let jobs: Vec<usize> = (0..paths.len() + shapes).collect();
        let label = |&job: &usize| {
            let examples = match paths.get(job) {
                Some(path) => label::of_file(baker, path, root),
                None => label::of_shape(baker, job - paths.len()).map(|example| vec![example]),
            };
            finished(paths.get(job).zip(examples.as_ref().err()));
            examples.unwrap_or_default()
        };
        let mut collection = Self::default();
        for (job, examples) in largest_first(&jobs, |_| 0, label).into_iter().enumerate() {
            let folder =
                paths.get(job).map(|path| path.parent().and_then(|parent| parent.iter().next()));
            let source = folder
                .map_or(GENERATED.into(), |own| own.unwrap_or(".".as_ref()).to_string_lossy());
            if !examples.is_empty() {
                collection.0.entry(source.into()).or_default().push(examples);
            }
        }
        collection
    }

    /// Returns a network that is fitted to all models, and how such a network does on others.
    /// Calls `fitted` with the number of fits so far and in all.
    pub fn train(
        &self,
        mut fitted: impl FnMut(usize, usize),
    ) -> Result<(Network, Evaluation), TooFewModels> {
        let (entries, by_source) = self.entries()?;
        let mut fits = 0;
        let mut fit = |architecture, entries: &[Entry]| {
            let network = fit(architecture, &lessons(entries));
            fits += 1;
            fitted(fits, FAMILY.len() + 2 * FOLDS + 1);
            network
        };
        let split = |is_held: &dyn Fn(&Entry) -> bool| -> (Vec<Entry>, Vec<Entry>) {
            entries.iter().partition(|entry| is_held(entry))
        };

        let (held, seen) = split(&|entry| entry.fold == Some(FOLDS - 1));
        let errors = FAMILY.map(|own| {
            (Score::of(&of_network(&fit(own, &seen), &held)).median_relative_error, own)
        });
        let architecture = errors.iter().min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or(&errors[0]).1;

        let (mut sources, mut vector_branch, mut power_law) =
            (BTreeMap::<_, Vec<_>>::new(), Vec::new(), Vec::new());
        for fold in 0..FOLDS {
            let (held, seen) = split(&|entry| entry.fold == Some(fold));
            let (network, law) = (fit(architecture, &seen), PowerLaw::fit(&lessons(&seen)));
            vector_branch.extend(of_network(
                &fit(Architecture { filters: None, ..architecture }, &seen),
                &held,
            ));
            for entry @ &Entry { example, source, .. } in &held {
                sources.entry(source).or_default().extend(of_network(&network, &[*entry]));
                power_law.extend(entry.guesses(|pixels| {
                    law.triangles(example.profile.triangles, pixels, example.tolerance)
                }));
            }
        }
        let evaluation = Evaluation {
            architecture,
            by_source,
            network: Score::of(&sources.values().flatten().copied().collect::<Vec<_>>()),
            vector_branch: Score::of(&vector_branch),
            power_law: Score::of(&power_law),
            shipped: Score::of(&of_network(Network::shipped(), &entries)),
            sources: sources.iter().map(|(&source, own)| (source.into(), Score::of(own))).collect(),
        };
        Ok((fit(architecture, &entries), evaluation))
    }

    /// Deals out the sources to the folds, largest first, or single models if sources are too few.
    /// Returns which it was. Generated shapes are never held out.
    fn entries(&self) -> Result<(Vec<Entry<'_>>, bool), TooFewModels> {
        let mut sources: Vec<_> = self.0.iter().filter(|source| source.0 != GENERATED).collect();
        sources.sort_by_key(|source| std::cmp::Reverse(source.1.len()));
        let models: usize = sources.iter().map(|source| source.1.len()).sum();
        if models < FOLDS {
            return Err(TooFewModels(models));
        }
        let (by_source, mut sizes, mut entries) = (sources.len() >= FOLDS, [0; FOLDS], Vec::new());
        for (source, models) in sources {
            let mut fold = 0;
            for (index, examples) in models.iter().enumerate() {
                if index == 0 || !by_source {
                    fold = (0..FOLDS).min_by_key(|&fold| sizes[fold]).unwrap_or(0);
                }
                sizes[fold] += 1;
                entries.extend(examples.iter().enumerate().map(|(look, example)| Entry {
                    example,
                    source,
                    fold: Some(fold),
                    is_real: look == 0,
                }));
            }
        }
        let generated = self.0.get(GENERATED).into_iter().flatten().flatten();
        entries.extend(generated.map(|example| Entry {
            example,
            source: GENERATED,
            fold: None,
            is_real: false,
        }));
        Ok((entries, by_source))
    }
}

/// Weighs each source by the square root of its size, so that a large kit does not drown the rest.
fn lessons<'a>(entries: &[Entry<'a>]) -> Vec<Lesson<'a>> {
    let mut sizes: BTreeMap<&str, f32> = BTreeMap::new();
    entries.iter().for_each(|entry| *sizes.entry(entry.source).or_default() += 1.0);
    let mean = sizes.values().map(|size| size.sqrt()).sum::<f32>() / entries.len() as f32;
    entries
        .iter()
        .map(|entry| Lesson::new(entry.example, 1.0 / (sizes[entry.source].sqrt() * mean)))
        .collect()
}

fn of_network(network: &Network, entries: &[Entry]) -> Vec<Guess> {
    let of_entry = |entry: &Entry| {
        let prediction = network.predict(&entry.example.profile);
        entry.guesses(|pixels| prediction.triangles(pixels, entry.example.tolerance))
    };
    entries.iter().flat_map(of_entry).collect()
}

impl Entry<'_> {
    /// Leaves out the labels that are the source's own count, which anything could guess.
    fn guesses(&self, predict: impl Fn(u32) -> usize) -> Vec<Guess> {
        let Example { labels, profile, .. } = self.example;
        let scored = labels.iter().filter(|label| self.is_real && label.1 < profile.triangles);
        scored
            .map(|&(pixels, label)| Guess {
                label: label as f64,
                predicted: predict(pixels) as f64,
            })
            .collect()
    }
}

/// Returns a random number whose logarithm is evenly spread between those of `low` and `high`.
fn between(random: &mut fastrand::Rng, low: f32, high: f32) -> f32 {
    low * (high / low).powf(random.f32())
}
