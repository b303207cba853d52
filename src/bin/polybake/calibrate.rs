//! `polybake calibrate`: times Bevy's renderers on this machine, and writes a profile.

use std::path::PathBuf;

use bevy_polybake::workload::Renderer;
use clap::{Args, value_parser};

use crate::arguments::{named, positive};
use crate::{Failure, Outcome};

#[derive(Args)]
#[cfg_attr(not(feature = "calibrate"), allow(dead_code, reason = "`--help` still lists the flags"))]
pub struct Calibrate {
    /// The profile to write
    #[arg(short, long, value_name = "FILE.ron", value_parser = named(&["ron"]))]
    output: PathBuf,
    /// Time only this renderer; may be repeated [default: all]
    #[arg(long, value_enum)]
    renderer: Vec<Renderer>,
    /// How many scenes to generate; fewer take less time, and predict less well [default: 240]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(8..=5000))]
    scenes: Option<u16>,
    /// What the pixels of the heaviest scenes take, and their triangles [default: 100]
    #[arg(long, value_name = "MS", value_parser = positive)]
    frame: Option<f64>,
}

#[cfg(not(feature = "calibrate"))]
pub fn run(_: &Calibrate) -> Result<Outcome, Failure> {
    Err(Failure("this polybake has no renderer; install it with `--features calibrate`".into()))
}

#[cfg(feature = "calibrate")]
pub fn run(arguments: &Calibrate) -> Result<Outcome, Failure> {
    use std::fs;
    use std::path::Path;

    use bevy_polybake::format::resolve_path;
    use bevy_polybake::plugin::calibrate::{CalibrationError, FRAME, SCENES, Studio};
    use bevy_polybake::workload::{CostProfile, ProfileError};
    use clap::ValueEnum;
    use serde_json::{Map, json};

    use crate::output::{Destination, create_guard};
    use crate::{About, console};

    let Calibrate { output, renderer, scenes, frame } = arguments;
    // Nobody should learn of either after minutes of waiting.
    if let Ok(old) = fs::read(resolve_path(output))
        && !old.is_empty()
        && let Err(ProfileError::NotAProfile) = CostProfile::parse(&old)
    {
        return Err("it exists, and is not a profile; choose another name").about(output);
    }
    let destination = Destination::new(output, &create_guard([]))?;
    let folder = std::path::absolute(output).about(output)?.with_file_name("");
    fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder)).about(output)?;

    let failure = |error: CalibrationError| Failure(error.to_string());
    let mut studio = Studio::new(Path::new("")).map_err(failure)?;
    console::note(format!("Timing {}; leave the machine alone meanwhile", studio.adapter()));
    let bar = console::bar("{wide_bar} {elapsed}, about {eta} left");
    bar.set_length(1000);
    let power = studio.power(frame.unwrap_or(FRAME));
    let renderers = if renderer.is_empty() { Renderer::value_variants() } else { renderer };
    let progress = |share: f32| bar.set_position((share * 1000.0) as u64);
    let profile = studio.calibrate(power, scenes.map_or(SCENES, usize::from), renderers, progress);
    bar.finish_and_clear();
    let profile = profile.map_err(failure)?;
    destination.write(Ok(profile.to_ron().into()))?;

    let mut text = format!(
        "Wrote {}, for up to {:.0} pixels and {:.0} triangles",
        output.display(),
        power.pixels,
        power.triangles
    );
    let mut figures = Map::new();
    for (renderer, own) in &profile.renderers {
        let (name, error, noise) =
            (format!("{renderer:?}").to_lowercase(), 100.0 * own.error, 100.0 * own.noise);
        text += &format!(
            "\n  {name:<9}{error:>5.1}% error on held-out scenes; repeated timings differ by {noise:.1}%"
        );
        figures.insert(name, json!({ "error": own.error, "noise": own.noise }));
    }
    let json = json!({ "output": output.to_string_lossy(), "adapter": profile.adapter, "renderers": figures });
    Ok(Outcome { text, json, succeeded: true })
}
