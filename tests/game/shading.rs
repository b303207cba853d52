//! Whether what the meter passes also looks right under Bevy's own lighting.

use crate::harness::{Game, Parts};
use crate::support::Scratch;
use crate::turntable::{SIZES, Turntable};

/// Smooth, sharp, mapped, glossy, and of several meshes.
const MODELS: [&str; 5] =
    ["stanford-bunny.obj", "fandisk.obj", "power-drill", "sofa", "flight-helmet"];

#[test]
#[ignore = "needs a Vulkan driver and the corpus"]
fn levels_at_their_largest_are_within_twice_the_allowance_in_bevys_renderer() {
    let scratch = Scratch::new();
    let mut game = Game::new(&scratch.path(""), Parts::rendered());
    for name in MODELS {
        let report = scratch.bake_corpus(&format!("bench/{name}"), &[]);
        let mut table = Turntable::new(&mut game, &scratch, &report);
        let shares = SIZES.map(|pixels| table.share(pixels, 1));
        assert!(shares[3..].iter().all(|&share| share > 0.0), "{name} draws no level");
        assert!(shares.iter().all(|&share| share <= 2.0), "{name}: {shares:.2?}");
    }
}
