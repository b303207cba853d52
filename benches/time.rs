//! The time of a bake, as a multiple of the plain chain's; what the network saves; and a cached
//! rebake beside gltfpack.
//!
//! The plain chain is meshopt's `simplify_with_update` from the source, `optimize_vertex_cache` and
//! `stripify`, once for each of our checked levels, on one thread. It checks nothing.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use bevy_polybake::bake::{self, BakedMesh, Manner, MeshSettings, Progress};
use bevy_polybake::decimate::{Borders, Locks};
use bevy_polybake::mesh::{ImageError, Level, Mesh, Model, Stance};
use bevy_polybake::meter::{Meter, Usage};

use crate::measure::{output, timed};
use crate::peer::{baker, plain_chain, polybake};
use crate::{Fallible, corpus, heading};

/// The last row of the table is for meshes with more triangles than this.
const LARGE: usize = 5000;

/// What the meter has drawn at each size that was searched.
#[derive(Default)]
struct Usages(Mutex<Vec<Usage>>);

impl Progress for Usages {
    fn measured(&self, usage: Usage) {
        self.0.lock().expect("pushing cannot panic").push(usage);
    }
}

pub fn run() -> Fallible {
    let (models, name) = (corpus::models(), Path::new(""));
    let (mut total, mut large, mut drafts) = ([0.0; 3], [0.0; 2], Vec::new());
    let (aided, unaided, mut counts) = (Usages::default(), Usages::default(), [0.0; 2]);
    heading("model | plain | draft | checked");
    for path in &models {
        // Each bake gets a model whose textures have not been decoded.
        let [model, fresh] = [corpus::read(path)?.model, corpus::read(path)?.model];
        let draft = || baker(Manner::Draft).bake_model(&model, name, &());
        let draft_time = least(draft);
        let (checked, checked_time) =
            timed(|| baker(Manner::Checked).bake_model(&model, name, &aided));
        let checked = checked?.meshes;
        let plain = |(mesh, baked): (&Mesh, &BakedMesh)| {
            let counts =
                || baked.chain.levels.iter().map(Level::triangle_count).filter(|&count| count > 0);
            least(|| plain_chain(mesh, counts()))
        };
        let plain: Vec<f64> = model.meshes.iter().zip(&checked).map(plain).collect();
        let times = [plain.iter().sum(), draft_time, checked_time];
        row(&corpus::name(path), times);
        total = [0, 1, 2].map(|column| total[column] + times[column]);

        let locks = Locks::for_each_mesh(
            &fresh.scene(&[Stance::Rest]),
            &vec![Borders::Auto; checked.len()],
        );
        for mesh in (0..checked.len()).filter(|&mesh| fresh.meshes[mesh].triangle_count() > LARGE) {
            let (scene, locks) = (fresh.mesh_scene(mesh, 0), Locks(vec![locks.0[mesh].clone()]));
            large[0] += plain[mesh];
            large[1] += timed(|| bake::chain(&scene, &locks, &MeshSettings::default(), &())).1;
        }
        let blind = baker(Manner::Unaided).bake_model(&model, name, &unaided)?.meshes;
        counts = [counts[0] + log_counts(&model, &checked), counts[1] + log_counts(&model, &blind)];
        drafts.extend(draft_errors(&model, &draft()?.meshes));
    }
    row("all", total);
    println!(
        "| meshes above {LARGE} triangles | {:.0} ms | | {:.1} |",
        large[0] * 1e3,
        large[1] / large[0]
    );

    heading("start | samples of levels | of sources | readings a size, by samples | plain mean");
    for (name, usages) in
        [("the network's count", aided), ("the decimator's own estimate", unaided)]
    {
        let usages = usages.0.into_inner()?;
        let sum = |part: fn(&Usage) -> f64| usages.iter().map(part).sum::<f64>();
        let (levels, sources) = (sum(|own| own.others as f64), sum(|own| own.source as f64));
        let mean = sum(|own| own.others as f64 / own.reading as f64) / usages.len() as f64;
        let weighted = levels / sum(|own| own.reading as f64);
        println!(
            "| {name} | {:.2} G | {:.2} G | {weighted:.2} | {mean:.2} |",
            levels / 1e9,
            sources / 1e9
        );
    }
    println!(
        "\nWith the network, chains have {:.3} of the triangles.",
        ((counts[0] - counts[1]) / models.len() as f64).exp()
    );
    let within =
        |factor: f32| drafts.iter().filter(|own| own.0 <= factor && own.1 <= factor).count();
    println!(
        "Of {} draft levels, {} are within the limits and {} within twice them.",
        drafts.len(),
        within(1.0),
        within(2.0)
    );
    rebake(&models)
}

/// Returns the least seconds of three runs, since one hitch of the machine can outlast a short one.
fn least<T>(work: impl Fn() -> T) -> f64 {
    (0..3).map(|_| timed(&work).1).fold(f64::MAX, f64::min)
}

fn row(name: &str, [plain, draft, checked]: [f64; 3]) {
    println!("| {name} | {:.0} ms | {:.2} | {:.1} |", plain * 1e3, draft / plain, checked / plain);
}

/// Returns the mean over sizes of the logarithm of the triangles in all meshes.
fn log_counts(model: &Model, baked: &[BakedMesh]) -> f64 {
    let at = |pixels: u32| {
        let own = |(mesh, baked): (&Mesh, &BakedMesh)| {
            let level = baked.chain.levels.iter().rfind(|level| level.max_pixels >= pixels);
            level.map_or(mesh.triangle_count(), |level| level.triangle_count())
        };
        (model.meshes.iter().zip(baked).map(own).sum::<usize>() as f64).ln()
    };
    (4..=10).map(|power| at(1 << power)).sum::<f64>() / 7.0
}

/// Returns both errors of each level, in multiples of the limits.
fn draft_errors(model: &Model, drafts: &[BakedMesh]) -> Vec<(f32, f32)> {
    let mut errors = Vec::new();
    for (mesh, draft) in drafts.iter().enumerate() {
        let scene = model.mesh_scene(mesh, 0);
        for level in &draft.chain.levels {
            let drawn = scene.with_meshes(vec![level.mesh(&scene.meshes[0])]);
            let read = Meter::framing(&scene, None, level.max_pixels, 0).errors(&drawn);
            let limits =
                ImageError::limits(MeshSettings::default().tolerance, level.max_pixels as f32);
            errors.push((read.nmse / limits.nmse, read.patch / limits.patch));
        }
    }
    errors
}

/// Times the command on unchanged files, with their outputs in place and without, beside gltfpack.
fn rebake(models: &[PathBuf]) -> Fallible {
    let folder = tempfile::tempdir()?;
    let run = |command: &mut Command| {
        let (printed, seconds) = timed(|| output(command));
        printed.map(|_| seconds)
    };
    let bake = |output: &str| {
        let [output, cache] = [output, "cache"].map(|own| folder.path().join(own));
        run(polybake().arg("bake").args(models).arg("-o").arg(output).arg("--cache").arg(cache))
    };
    let pack = |model: &PathBuf| {
        run(Command::new("gltfpack")
            .arg("-i")
            .arg(model)
            .arg("-o")
            .arg(folder.path().join("a.glb")))
    };
    let peer = models.iter().map(pack).sum::<Fallible<f64>>()?;
    bake("first")?;
    let (in_place, elsewhere) = (bake("first")? / peer, bake("second")? / peer);
    println!("gltfpack takes {:.0} ms for one pass.", peer * 1e3);
    println!(
        "A cached rebake takes {in_place:.3} of that, or {elsewhere:.3} into an empty folder."
    );
    Ok(())
}
