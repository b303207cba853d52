//! Each feature through the library, the command and the plugin, beside a peer where it has one.

mod game;
mod inputs;
mod list;

use self::list::{FEATURES, Feature};
use crate::measure::timed;
use crate::support::Scratch;
use crate::{Fallible, heading, peer, picks};

/// A time is the least of this many runs, or of as many as fit in this many seconds.
const RUNS: (usize, f64) = (5, 1.5);

pub fn run() -> Fallible {
    heading("input | feature | library | command | plugin | peer | ");
    for (input, make) in picks::among(inputs::ALL, |input| input.0) {
        let scratch = Scratch::new();
        scratch.save("in/a.glb", make());
        command(&scratch, "bake in -o baked --cache cache");
        for feature in picks::among(&FEATURES, |feature| feature.name) {
            println!("| {input} | {} | {} |", feature.name, cells(feature, &scratch).join(" | "));
        }
    }
    Ok(())
}

fn cells(feature: &Feature, scratch: &Scratch) -> [String; 5] {
    let cell = |run: &dyn Fn() -> f64| {
        let mut times = Vec::new();
        while times.len() < RUNS.0 && times.iter().sum::<f64>() < RUNS.1 {
            _ = std::fs::remove_dir_all(scratch.path("out"));
            times.push(run());
        }
        let least = times.into_iter().fold(f64::MAX, f64::min) * 1e3;
        format!("{least:.*} ms", usize::from(least < 10.0))
    };
    [
        cell(&|| timed(|| (feature.library)(scratch)).1),
        cell(&|| timed(|| command(scratch, feature.command)).1),
        feature.plugin.map_or(String::new(), |run| cell(&|| run(scratch))),
        feature.peer.map_or(String::new(), |(_, run)| cell(&|| run(scratch))),
        feature.peer.map_or("", |peer| peer.0).into(),
    ]
}

fn command(scratch: &Scratch, arguments: &str) {
    let mut command = peer::polybake();
    let output = command.current_dir(scratch.path("")).args(arguments.split(' ')).output().unwrap();
    // `compare` also fails if it finds an error past its limit, but then prints no complaint.
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() || complaint.is_empty(), "{arguments}: {complaint}");
}
