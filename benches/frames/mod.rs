//! Predicted against measured frame times on models that calibration never saw, and a frame budget
//! beside plain feedback. It needs a Vulkan driver, and a machine that does nothing else.
//!
//! The part `prediction` calibrates; `flight` alone uses the last profile in `target/tmp`.

mod flight;
mod models;
mod prediction;

use std::path::Path;

use bevy_polybake::plugin::calibrate::{FRAME, Power, Studio};
use bevy_polybake::workload::CostProfile;

use crate::{Fallible, picks};

pub fn run() -> Fallible {
    let picked = picks::among(["prediction", "flight"], |part| *part);
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("frames");
    let names = models::bake(&folder)?;
    let (mut studio, file) = (Studio::new(&folder)?, folder.join("profile.ron"));
    let power @ Power { pixels, triangles } = studio.power(FRAME);
    println!(
        "{}: {pixels:.0} pixels or {triangles:.0} triangles take {FRAME} ms",
        studio.adapter()
    );
    let models = models::load(&mut studio, &folder, &names)?;
    if picked.contains(&"prediction") || !file.exists() {
        let profile = prediction::run(&mut studio, power, &models, &folder)?;
        std::fs::write(&file, profile.to_ron())?;
    }
    if picked.contains(&"flight") {
        flight::run(&mut studio, power, CostProfile::parse(&std::fs::read(file)?)?, &models);
    }
    Ok(())
}
