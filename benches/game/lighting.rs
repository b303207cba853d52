//! The error of levels in Bevy's own renderer, as it draws them and without its aliasing.

use super::turntable::{SIZES, Turntable};
use crate::harness::{Game, Parts};
use crate::support::Scratch;
use crate::{Fallible, corpus, heading, measure, peer, picks};

const MODELS: [&str; 7] = [
    "stanford-bunny.obj",
    "fandisk.obj",
    "power-drill",
    "sofa",
    "flight-helmet",
    "mannequin.glb",
    "fern.glb",
];
/// The last column is drawn this many times as large and scaled down, from this size down.
const SMOOTH: (u32, u32) = (4, 256);

pub fn run() -> Fallible {
    let (scratch, sizes) = (Scratch::new(), SIZES.map(|own| own.to_string()).join(" | "));
    let mut game = Game::new(&scratch.path(""), Parts::rendered());
    heading(&format!("model | {sizes} | worst, without aliasing"));
    for name in picks::among(MODELS, |name| *name) {
        let mut bake = peer::polybake();
        bake.arg("bake").arg(corpus::folder("bench")?.join(name)).args(["--no-cache", "--json"]);
        let report =
            serde_json::from_slice(&measure::output(bake.arg("-o").arg(scratch.path("")))?)?;
        let mut table = Turntable::new(&mut game, &scratch, &report);
        let plain = SIZES.map(|pixels| format!("{:.2}", table.share(pixels, 1))).join(" | ");
        let small = SIZES.into_iter().filter(|&pixels| pixels <= SMOOTH.1);
        let smooth = small.map(|pixels| table.share(pixels, SMOOTH.0)).fold(0.0, f32::max);
        println!("| {name} | {plain} | {smooth:.2} |");
    }
    Ok(())
}
