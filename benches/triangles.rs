//! Triangles at the same image error, beside gltfpack, which must be on the `PATH`.
//!
//! gltfpack gets an oracle: its ratio and its error limit are each bisected through our meter, with
//! and without `-sv -sp`, and its best result counts.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use bevy_polybake::bake::{self, Goal, Manner};
use bevy_polybake::format::Source;
use bevy_polybake::mesh::{ImageError, Model, Scene};
use bevy_polybake::meter::Meter;

use crate::{Fallible, corpus, heading, measure, peer};

const SIZES: [u32; 3] = [32, 128, 512];
/// Picks views, lights and poses that no bake has used.
const UNSEEN: u64 = 5;
/// gltfpack's ratio and error limit are halved over this many steps, down to 2⁻¹⁶.
const STEPS_PER_HALVING: u32 = 16;

/// One of our results at one size.
struct Entry {
    triangles: usize,
    draw_count: usize,
    /// To gltfpack's triangles.
    ratio: f64,
    /// As shares of the limits, from views that the bake did not use.
    unseen: ImageError,
}

pub fn run() -> Fallible {
    let settings = peer::settings();
    let (mut simplified, mut chained, mut single) = (Vec::new(), Vec::new(), Vec::new());
    heading(
        "model | px | source | gltfpack | simplify | ratio | unseen NMSE, patch | baked | ratio \
         | unseen NMSE, patch | draws",
    );
    for path in corpus::models() {
        let source = corpus::read(&path)?;
        let (model, mut peer) = (&source.model, Peer::new(&source)?);
        let baked = bake_whole(&source)?;
        for pixels in SIZES {
            let limits = ImageError::limits(settings.tolerance, pixels as f32);
            let scene = model.scene(&model.stances(0));
            let best = peer.fewest_triangles(&scene, pixels, limits)?;

            let stances = model.stances(UNSEEN);
            let whole = model.scene(&stances);
            let judge = Meter::framing(&whole, None, pixels, UNSEEN);
            let entry = |result: &Model| {
                let scene = result.scene(&stances);
                let (triangles, ImageError { nmse, patch }) =
                    (scene.triangle_count(), judge.errors(&scene));
                let unseen = ImageError { nmse: nmse / limits.nmse, patch: patch / limits.patch };
                Entry {
                    triangles,
                    draw_count: scene.count_draws(),
                    ratio: triangles as f64 / best as f64,
                    unseen,
                }
            };
            let mut document = source.document.clone();
            document.replace_meshes(
                &bake::simplify(model, &path, &settings, Goal::Pixels(pixels))?.meshes,
            )?;
            let entries = [
                entry(&Source::new(document)?.model),
                entry(&baked.create_model_at(pixels as f32)),
            ];

            print!("| {} | {pixels} | {} | {best} |", corpus::name(&path), scene.triangle_count());
            for Entry { triangles, ratio, unseen, .. } in &entries {
                print!(" {triangles} | {ratio:.2} | {:.2}, {:.1} |", unseen.nmse, unseen.patch);
            }
            println!(" {} |", entries[1].draw_count);
            let [simple, chain] = entries;
            simplified.push(simple);
            if scene.instances.len() == 1 { &mut single } else { &mut chained }.push(chain);
        }
    }
    println!();
    summarize("simplify", &simplified);
    summarize("baked models with one mesh", &single);
    summarize("baked models with several meshes", &chained);
    Ok(())
}

fn bake_whole(source: &Source) -> Fallible<Source> {
    let mut baked = Source::new(source.document.clone())?;
    peer::baker(Manner::Checked).bake_model(&source.model, Path::new(""), &())?.add_to(&mut baked);
    Ok(baked)
}

fn summarize(title: &str, entries: &[Entry]) {
    let ratios = || entries.iter().map(|entry| entry.ratio);
    let mean = (ratios().map(f64::ln).sum::<f64>() / entries.len() as f64).exp();
    let held = entries
        .iter()
        .filter(|entry| entry.unseen.within(ImageError { nmse: 1.0, patch: 2.0 }))
        .count();
    println!(
        "{title}: geometric mean {mean:.3}, worst {:.2}; unseen, {held} of {} within the NMSE limit and twice the patch limit",
        ratios().fold(0.0, f64::max),
        entries.len()
    );
}

/// gltfpack's results for one model, kept since the searches at different sizes start alike.
struct Peer {
    folder: tempfile::TempDir,
    results: BTreeMap<String, Model>,
}

impl Peer {
    /// It reads our conversion of the source, so that both sides have the same normals and materials.
    fn new(source: &Source) -> Fallible<Self> {
        let folder = tempfile::tempdir()?;
        std::fs::write(folder.path().join("in.glb"), source.document.clone().into_glb()?)?;
        Ok(Self { folder, results: BTreeMap::new() })
    }

    fn fewest_triangles(
        &mut self,
        source: &Scene,
        pixels: u32,
        limits: ImageError,
    ) -> Fallible<usize> {
        let (meter, mut fewest) = (Meter::new(source, pixels, 0), source.triangle_count());
        let stances: Vec<_> = source.poses.iter().map(|pose| pose.stance).collect();
        let most = 16 * STEPS_PER_HALVING;
        let value = |step: u32| 0.5f32.powf(step as f32 / STEPS_PER_HALVING as f32);
        for (mode, by_ratio) in [("-sv -sp", true), ("-sv -sp", false), ("", true), ("", false)] {
            let (mut passing, mut failing) = (0, most);
            while failing - passing > 1 {
                let step = (passing + failing) / 2;
                let (ratio, error) =
                    if by_ratio { (value(step), 1.0) } else { (0.0, value(most - step)) };
                let scene = self.run(format!("{mode} -si {ratio} -se {error}"))?.scene(&stances);
                if meter.errors(&scene).within(limits) {
                    (passing, fewest) = (step, fewest.min(scene.triangle_count()));
                } else if scene.triangle_count() >= fewest {
                    break;
                } else {
                    failing = step;
                }
            }
        }
        Ok(fewest)
    }

    fn run(&mut self, flags: String) -> Fallible<&Model> {
        if !self.results.contains_key(&flags) {
            // Nothing but the simplifier may lose anything.
            let exact = "-i in.glb -o out.glb -noq -af 0 -ac -ar 16 -at 24 -as 24";
            let arguments = exact.split(' ').chain(flags.split_whitespace());
            measure::output(Command::new("gltfpack").current_dir(&self.folder).args(arguments))?;
            self.results
                .insert(flags.clone(), corpus::read(&self.folder.path().join("out.glb"))?.model);
        }
        Ok(&self.results[&flags])
    }
}
