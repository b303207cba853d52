//! The `train` command.

use std::path::PathBuf;

use bevy_polybake::format::WriteGuard;
use bevy_polybake::train::{Collection, Score};
use clap::Args;
use comfy_table::Table;
use serde_json::json;

use crate::arguments::{Caching, Quality, Root, named};
use crate::bake::baker;
use crate::output::Destination;
use crate::search::models;
use crate::table::aligned;
use crate::{About, Failure, Outcome, console};

#[derive(Args)]
pub struct Train {
    /// The models; each folder in it is one source, such as a kit or an artist
    #[arg(value_name = "DIR")]
    input: PathBuf,
    /// The file of weights to write
    #[arg(short, long, default_value = "polycount.weights", value_parser = named(&["weights"]))]
    output: PathBuf,
    /// How many generated shapes with textures and skins to add [default: one for eight models]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=100_000))]
    shapes: Option<u32>,
    #[command(flatten)]
    caching: Caching,
}

pub fn run(arguments: &Train) -> Result<Outcome, Failure> {
    let Train { input, output, shapes, caching } = arguments;
    let (root, under) = Root::default().locate(input)?;
    let paths = models(&root, &under, output)?;
    let mut guard = WriteGuard::default();
    paths.iter().for_each(|path| guard.protect_model(&root, path));
    let destination = Destination::new(output, &guard)?;
    let shapes = shapes.map_or(paths.len() / 8, |shapes| shapes as usize);
    let mut settings = Quality::default().settings(&root)?;
    // The settings may already name the weights that are about to be made.
    settings.network = None;
    let baker = baker(settings, caching, &root)?;

    let bar = console::bar("{msg} {wide_bar} {pos}/{len} {eta}").with_message("Labelling");
    bar.set_length((paths.len() + shapes) as u64);
    let collection = Collection::label(&baker, &root, &paths, shapes, |failure| {
        if let Some((path, error)) = failure {
            bar.suspend(|| console::warn(&root.0.join(path), format!("left out, as {error}")));
        }
        bar.inc(1);
    });
    bar.reset();
    bar.set_message("Training");
    let trained = collection.train(|done, all| {
        bar.set_length(all as u64);
        bar.set_position(done as u64);
    });
    bar.finish_and_clear();
    let (network, evaluation) = trained.about(input)?;
    let bytes = destination.write(Ok(network.to_bytes()))?;

    let mut table = Table::new();
    let held = if evaluation.by_source { "held-out sources" } else { "held-out models" };
    table.set_header([held, "labels", "median error", "MAE", "below constant", "NRMSE"]);
    let mut row = |name: &str, score: &Score| {
        let [median, below, nrmse] =
            [score.median_relative_error, score.below_constant, score.nrmse]
                .map(|share| format!("{:.1}%", 100.0 * share));
        table.add_row([
            name.into(),
            score.labels.to_string(),
            median,
            format!("{:.0}", score.mae),
            below,
            nrmse,
        ]);
    };
    row("both branches", &evaluation.network);
    for (source, score) in &evaluation.sources {
        row(&format!("  {}", console::plain(source)), score);
    }
    row("vector branch alone", &evaluation.vector_branch);
    row("power law", &evaluation.power_law);
    row("shipped weights (not held out)", &evaluation.shipped);
    Ok(Outcome {
        text: format!(
            "{}\nWrote {}; name it as `network` in polybake.ron.",
            aligned(table, 5),
            output.display()
        ),
        json: json!({ "output": output.to_string_lossy(), "bytes": bytes, "evaluation": evaluation }),
        succeeded: true,
    })
}
