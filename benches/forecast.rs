//! How well a bake's time and memory are forecast, on models that the estimators have not seen.
//!
//! It fits them anew to a sample of the training models. `--write` makes those the built-in ones.

use std::path::PathBuf;

use bevy_polybake::bake::{Batch, Efforts, Forecaster, Input, Manner};
use bevy_polybake::workload::Estimator;
use rayon::prelude::*;

use crate::measure::{apart, peak_bytes, processor_seconds, quantile, serve};
use crate::{Fallible, corpus, heading, peer, picks};

/// One training model in this many is baked,
const SAMPLED: usize = 3;
/// and one of those in this many is held out.
const HELD_OUT: usize = 5;

/// A model's efforts, and the seconds and bytes of its bake.
type Bake = (Efforts, [f64; 2]);

pub fn run() -> Fallible {
    serve(bake_one)?;
    let train = bakes(corpus::models_in(&corpus::folder("train")?).step_by(SAMPLED))?;
    let bench = bakes(corpus::models_in(&corpus::bench()))?;
    let part = |is_held: bool| {
        let picked = train.iter().enumerate().filter(|own| (own.0 % HELD_OUT == 0) == is_held);
        picked.map(|own| *own.1).collect::<Vec<Bake>>()
    };
    let fit = |bakes: &[Bake]| Forecaster::fit(bakes).ok_or("there are too few models");
    let (trial, whole) = (fit(&part(false))?, fit(&train)?);
    heading(
        "unseen models | time, median error | 90th percentile | linear model \
         | memory, median error | 90th percentile | linear model",
    );
    report("train", &trial, &part(true));
    report("bench", &whole, &bench);
    if picks::words().any(|word| word == "--write") {
        std::fs::write("src/bake/forecast.ron", whole.to_ron())?;
    }
    Ok(())
}

/// Returns the processor time and the peak bytes of a bake.
fn bake_one(path: PathBuf) -> Fallible<[f64; 2]> {
    let ((path, root), output) = (corpus::locate(&path), tempfile::tempdir()?);
    let inputs = [Input { root: &root, path, baker: &peer::baker(Manner::Checked) }];
    Batch::new(&inputs, output.path()).run(&(), |_, _| {}).remove(0)?;
    // Linux counts in hundredths, and rounds down.
    Ok([processor_seconds()?[0] + 0.01, peak_bytes()?])
}

/// Each bake has one thread, and all cores are busy, as in a batch.
fn bakes(models: impl Iterator<Item = PathBuf>) -> Fallible<Vec<Bake>> {
    let baker = peer::baker(Manner::Checked);
    let bake =
        |path: &PathBuf| Ok((baker.efforts(&corpus::read(path)?.model, path)?, apart(path, 1)?));
    models.collect::<Vec<_>>().par_iter().with_max_len(1).map(bake).collect()
}

fn report(name: &str, forecaster: &Forecaster, bakes: &[Bake]) {
    print!("| {} of `{name}` |", bakes.len());
    for (cost, estimator) in [&forecaster.time, &forecaster.memory].into_iter().enumerate() {
        let miss = |predict: fn(&Estimator<_>, &Efforts) -> f64, share: f64| {
            let miss = |bake: &Bake| (predict(estimator, &bake.0) / bake.1[cost] - 1.0).abs();
            100.0 * quantile(bakes.iter().map(miss), share)
        };
        let [median, high] = [0.5, 0.9].map(|share| miss(Estimator::predict, share));
        print!(" {median:.0}% | {high:.0}% | {:.0}% |", miss(Estimator::sum, 0.5));
    }
    println!();
}
