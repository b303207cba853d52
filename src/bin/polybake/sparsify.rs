//! The `sparsify` command.

use std::fmt::Write;
use std::path::PathBuf;
use std::time::Instant;

use bevy_polybake::fit::alpha_complex;
use bevy_polybake::format::{Drawing, Elements, Shape};
use bevy_polybake::mesh::{Attribute, local_origin};
use bevy_polybake::sparsify::{Draws, Edge, Graph, Ranking, Settings};
use clap::Args;
use serde_json::json;

use crate::arguments::{Root, named};
use crate::output::{Destination, create_guard};
use crate::{About, Failure, Outcome, console};

#[derive(Args)]
#[command(group = clap::ArgGroup::new("goal").required(true))]
pub struct Sparsify {
    /// A model, or points (.ply, .xyz) whose alpha shape gives the edges
    pub input: PathBuf,
    /// The .glb or .obj file to write
    #[arg(short, long, value_name = "OUT", value_parser = named(&["glb", "obj"]))]
    pub output: PathBuf,
    /// Keep the edges that survive this error; 1.75 keeps about half of a mesh's
    #[arg(long, group = "goal", value_name = "E", value_parser = positive)]
    pub epsilon: Option<f64>,
    /// Keep this share of the edges, above 0 and up to 1
    #[arg(long, group = "goal", value_name = "SHARE", value_parser = share)]
    pub keep: Option<f64>,
    /// Draw C n / E² times for n vertices; `proven` is 9 ln n, which bounds the error [default: 7.3]
    #[arg(long, value_name = "C", value_parser = draws)]
    pub constant: Option<Draws>,
    /// Let components fall apart
    #[arg(long)]
    pub disconnect: bool,
    /// For points: the alpha shape's radius [default: from the points' spacing]
    #[arg(long, value_name = "R", value_parser = positive)]
    pub alpha: Option<f64>,
    /// Also write every edge's resistance, persistence and weight
    #[arg(long, value_name = "FILE.csv", value_parser = named(&["csv"]))]
    pub table: Option<PathBuf>,
    /// Picks the sample
    #[arg(long, default_value_t = 0)]
    pub seed: u32,
    #[command(flatten)]
    pub root: Root,
}

fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|&value: &f64| value > 0.0 && value.is_finite())
        .ok_or("use a finite number above 0")
}

fn share(text: &str) -> Result<f64, &'static str> {
    positive(text)
        .ok()
        .filter(|&share| share <= 1.0)
        .ok_or("use a share above 0 and up to 1, such as 0.5")
}

fn draws(text: &str) -> Result<Draws, &'static str> {
    if text == "proven" { Ok(Draws::Proven) } else { positive(text).map(Draws::Linear) }
}

pub fn run(arguments: &Sparsify) -> Result<Outcome, Failure> {
    let (start, Sparsify { input, output, keep, .. }) = (Instant::now(), arguments);
    let (root, path) = arguments.root.locate(input)?;
    let guard = create_guard([(&root, &*path)]);
    let destination = Destination::new(output, &guard)?;
    let table_destination =
        arguments.table.as_ref().map(|path| Destination::new(path, &guard)).transpose()?;
    let graph = match Shape::read(&path, &root).about(input)? {
        Shape::Surface(scene) => Graph::from(&scene),
        Shape::Points(cloud) => {
            let (positions, triangles) = alpha_complex(&cloud, arguments.alpha).about(input)?;
            Graph::of_triangles(&positions, &triangles)
        }
    };
    let defaults = Settings::default();
    let draws = arguments.constant.unwrap_or(defaults.draws);
    let settings = Settings {
        draws,
        connected: !arguments.disconnect,
        seed: arguments.seed.into(),
        ..defaults
    };
    let ranking = Ranking::new(&graph, &settings).about(input)?;
    let epsilon = arguments.epsilon.unwrap_or_else(|| ranking.epsilon_for(keep.unwrap_or(1.0)));
    let lines: Vec<[u32; 2]> = ranking.kept(epsilon).iter().map(|edge| edge.ends).collect();
    let (before, after) = (graph.edges().len(), lines.len());
    let share = after as f64 / before as f64;
    if lines.is_empty() {
        return Err(format!("no edge survives an epsilon of {epsilon}")).about(input);
    } else if settings.connected
        && keep.is_some_and(|keep| after as f64 > keep * before as f64 + 1.0)
    {
        console::warn(
            input,
            format!(
                "it takes {share:.3} of the edges to stay connected; --disconnect allows fewer"
            ),
        );
    }

    let origin = local_origin(graph.positions());
    let attributes = &[Attribute::new(
        "POSITION",
        graph.positions().iter().map(|&own| (own - origin).as_vec3().into()),
    )];
    let name = &input.file_stem().unwrap_or_default().to_string_lossy();
    let bytes = destination.write_drawing(&Drawing {
        name,
        origin,
        attributes,
        elements: Elements::Lines(&lines),
    })?;
    if let Some(destination) = table_destination {
        destination.write(Ok(table(ranking.edges(), epsilon).into()))?;
    }
    let seconds = start.elapsed().as_secs_f32();
    Ok(Outcome {
        text: format!(
            "{before} -> {after} edges ({:.1}%, epsilon {epsilon:.2}, {seconds:.2} s)",
            100.0 * share
        ),
        json: json!({
            "edges": after,
            "source_edges": before,
            "vertices": graph.positions().len(),
            "epsilon": epsilon,
            "bytes": bytes,
            "seconds": seconds,
        }),
        succeeded: true,
    })
}

fn table(edges: &[Edge], epsilon: f64) -> String {
    let mut text = String::from("from,to,resistance,persistence,weight\n");
    for edge @ Edge { ends: [from, to], resistance, persistence, .. } in edges {
        _ = writeln!(
            text,
            "{from},{to},{resistance},{persistence},{}",
            edge.weight(epsilon) as f32
        );
    }
    text
}
