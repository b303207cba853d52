//! Every figure in the docs, beside its peer.
//!
//! The first argument names sections, with commas between them. Any further word picks the parts,
//! inputs or models whose names contain it.

mod corpus;
mod forecast;
mod measure;
mod peer;
mod picks;
mod reading;
mod scale;
#[path = "../tests/support/solids.rs"]
mod solids;
#[path = "../tests/support/spectra.rs"]
mod spectra;
mod strips;
mod surfaces;
mod time;
mod triangles;

#[cfg(feature = "train")]
mod accuracy;
#[cfg(feature = "bench")]
mod features;
#[cfg(feature = "bench")]
mod frames;
#[cfg(feature = "bench")]
mod game;
#[cfg(feature = "bench")]
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/game/harness.rs"]
mod harness;
#[cfg(feature = "bench")]
mod shipping;
#[cfg(feature = "bench")]
#[path = "../tests/support/mod.rs"]
mod support;

use std::process::Command;

type Fallible<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;
/// A name, and what prints its tables.
type Section = (&'static str, fn() -> Fallible);

const SECTIONS: &[Section] = &[
    ("time", time::run),
    #[cfg(feature = "bench")]
    ("features", features::run),
    ("reading", reading::run),
    ("strips", strips::run),
    ("surfaces", surfaces::run),
    ("triangles", triangles::run),
    #[cfg(feature = "bench")]
    ("game", game::run),
    ("scale", scale::run),
    ("forecast", forecast::run),
    #[cfg(feature = "bench")]
    ("shipping", shipping::run),
    #[cfg(feature = "bench")]
    ("frames", frames::run),
    #[cfg(feature = "train")]
    ("accuracy", accuracy::run),
];

fn main() -> Fallible {
    let sections = picks::sections(SECTIONS)?;
    if let [(_, run)] = sections[..] {
        return run();
    }
    // Each has a process of its own, so that none inherits another's threads, memory or failure.
    let mut failed = Vec::new();
    for (name, _) in sections {
        println!("\n# {name}");
        let mut section = Command::new(std::env::current_exe()?);
        let (status, seconds) = measure::timed(|| section.arg(name).args(picks::words()).status());
        println!("\n({seconds:.0} s)");
        failed.extend((!status?.success()).then_some(name));
    }
    if failed.is_empty() { Ok(()) } else { Err(format!("{} failed", failed.join(", ")).into()) }
}

/// Starts a Markdown table whose `columns` have bars between them.
fn heading(columns: &str) {
    println!("\n| {columns} |\n| --- |{}", " ---: |".repeat(columns.matches('|').count()));
}
