//! `polybake cost`: what a frame of a scene will take, by a profile.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;

use bevy_polybake::format::{Files, Folder, Source};
use bevy_polybake::workload::{
    Attribute, CostProfile, Count, Estimator, Pass, Renderer, Shot, Sight,
};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use glam::UVec2;
use serde::Serialize;
use serde_json::json;

use crate::arguments::{Caching, Quality, Root, pixels, positive};
use crate::console::plain;
use crate::output::warn;
use crate::{About, Failure, Outcome};

/// The longest side of a picture.
const LONGEST: u32 = 16_384;
/// How many contributors of each kind are printed.
const LISTED: usize = 5;

#[derive(Args)]
pub struct Cost {
    /// The model; one that is not baked yet is baked for this, into the cache
    scene: PathBuf,
    /// What `polybake calibrate` wrote on the machine that will draw it
    #[arg(long, value_name = "FILE")]
    profile: PathBuf,
    /// Fail if a frame with levels is predicted to take longer
    #[arg(long, value_name = "MS", value_parser = positive)]
    budget: Option<f64>,
    /// How Bevy draws it
    #[arg(long, value_enum, default_value_t)]
    renderer: Renderer,
    /// The picture's size
    #[arg(long, value_name = "WxH", default_value = "1280x720", value_parser = resolution)]
    resolution: UVec2,
    /// Samples for each pixel; deferred rendering has one
    #[arg(long, default_value = "4", value_parser = samples())]
    samples: u32,
    /// Give every light shadow maps
    #[arg(long)]
    shadows: bool,
    /// See the whole scene at this size on screen [default: through its first camera, or as high as the picture]
    #[arg(long, value_name = "P", value_parser = pixels())]
    pixels: Option<u32>,
    #[command(flatten)]
    caching: Caching,
    #[command(flatten)]
    root: Root,
}

/// A part of the frame with levels.
#[derive(Serialize)]
struct Share {
    name: String,
    milliseconds: f64,
}

pub fn run(arguments: &Cost) -> Result<Outcome, Failure> {
    let &Cost { renderer, resolution: size, samples, shadows, budget, .. } = arguments;
    let bytes = Folder(PathBuf::new()).read(&arguments.profile).about(&arguments.profile)?;
    let profile = CostProfile::parse(&bytes).about(&arguments.profile)?;
    let calibration = profile.renderer(renderer).about(&arguments.profile)?;
    let (source, estimator) = (baked(arguments)?, &calibration.estimator);
    let pixels = arguments.pixels.map(|own| own as f32);
    let staging = Shot { size, samples, renderer, shadows, pixels }.stage(&source);

    let [sight, bare] = [&staging.with_levels, &staging.plain].map(Sight::new);
    let frames = [("with levels", &sight), ("without", &bare)].map(|(name, sight)| {
        let attributes = sight.at(1.0);
        let triangles = [Pass::Solid, Pass::Blended]
            .map(|pass| attributes[Attribute::Drawn(pass, Count::Triangles)] as u64);
        (
            name,
            estimator.predict(&attributes),
            triangles[0] + triangles[1],
            estimator.excesses(&attributes),
        )
    });
    let (mut text, took) = (
        format!("On {}, give or take {:.0}%:", plain(&profile.adapter), 100.0 * calibration.error),
        frames[0].1,
    );
    for (name, milliseconds, triangles, excesses) in &frames {
        _ = write!(text, "\n  {name:<12}{milliseconds:>9.2} ms  {triangles:>10} triangles");
        let farthest =
            excesses.iter().max_by(|a, b| (a.found / a.largest).total_cmp(&(b.found / b.largest)));
        if let Some(own) = farthest {
            let (topic, what) = (own.attribute.topic(), own.attribute);
            _ = write!(
                text,
                "  outside the calibration in {topic}: {what:?} is {:.0}, and was at most {:.0}",
                own.found, own.largest
            );
        }
    }
    let (topics, meshes) = shares(estimator, &sight, &staging.meshes, &source, took);
    for (heading, shares) in [("Most of it goes to", &topics), ("The dearest meshes are", &meshes)]
    {
        let line = |own: &Share| {
            format!("\n  {:>3.0}%  {}", 100.0 * own.milliseconds / took, plain(&own.name))
        };
        let lines: String = shares.iter().take(LISTED).map(line).collect();
        text.extend((!lines.is_empty()).then(|| format!("\n{heading}:{lines}")));
    }
    let fits = budget.is_none_or(|budget| took <= budget);
    text.extend(budget.map(|own| {
        format!("\nIt is {} the budget of {own} ms.", if fits { "within" } else { "over" })
    }));

    let [with_levels, without_levels] = frames.map(|(_, milliseconds, triangles, outside)| {
        json!({ "milliseconds": milliseconds, "triangles": triangles, "outside_calibration": outside })
    });
    let json = json!({
        "milliseconds": took,
        "with_levels": with_levels,
        "without_levels": without_levels,
        "topics": topics,
        "meshes": meshes,
        "adapter": profile.adapter,
        "error": calibration.error,
        "within_budget": budget.map(|_| fits),
    });
    Ok(Outcome { text, json, succeeded: fits })
}

/// Returns the scene with the levels that the plugin would draw.
fn baked(Cost { scene, caching, root, .. }: &Cost) -> Result<Source, Failure> {
    let (root, path) = root.locate(scene)?;
    let mut source = Source::read(&path, &root).about(scene)?;
    if source.groups.is_empty() {
        let baker = crate::bake::baker(Quality::default().settings(&root)?, caching, &root)?;
        let document = baker.bake_document(&path, &root, &()).about(scene)?.0.document;
        source = Source::new(document).about(scene)?;
    }
    warn(scene, &source);
    Ok(source)
}

/// Divides the time that a frame `took` by topic and by mesh, largest first.
fn shares(
    estimator: &Estimator<Attribute>,
    sight: &Sight,
    meshes: &[usize],
    source: &Source,
    took: f64,
) -> (Vec<Share>, Vec<Share>) {
    let whole = sight.at(1.0);
    let ranked = |parts: &mut dyn Iterator<Item = (String, f64)>| {
        let mut sums: BTreeMap<String, f64> = BTreeMap::new();
        parts
            .filter(|part| part.1 > 0.0)
            .for_each(|(name, cost)| *sums.entry(name).or_default() += cost);
        let share = |(name, cost): (String, f64)| Share {
            name,
            milliseconds: took * cost / estimator.sum(&whole),
        };
        let mut shares: Vec<Share> = sums.into_iter().map(share).collect();
        shares.sort_by(|a, b| b.milliseconds.total_cmp(&a.milliseconds));
        shares
    };
    let name =
        |&mesh: &usize| format!("{mesh} {}", source.model.mesh_names[mesh]).trim_end().to_owned();
    let pieces = sight.by_piece(1.0).map(|own| estimator.sum(&own));
    (
        ranked(
            &mut estimator.terms(&whole).map(|(attribute, cost)| (attribute.topic().into(), cost)),
        ),
        ranked(&mut meshes.iter().map(name).zip(pieces)),
    )
}

fn resolution(text: &str) -> Result<UVec2, String> {
    let side = |text: &str| text.trim().parse().ok().filter(|own| (1..=LONGEST).contains(own));
    let size =
        text.split_once(['x', 'X', '×']).and_then(|(width, height)| side(width).zip(side(height)));
    size.map(UVec2::from)
        .ok_or(format!("use a width and a height of up to {LONGEST}, such as 1920x1080"))
}

fn samples() -> impl TypedValueParser<Value = u32> {
    PossibleValuesParser::new(["1", "2", "4", "8"]).try_map(|own| own.parse::<u32>())
}
