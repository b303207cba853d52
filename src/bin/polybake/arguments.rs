//! The command line.

use std::fs;
use std::path::{Path, PathBuf};

use bevy_polybake::bake::{Override, SETTINGS_FILE, Settings};
use bevy_polybake::decimate::Borders;
use bevy_polybake::format::Folder;
use bevy_polybake::meter::MAX_PIXELS;
use bevy_polybake::strip::Topology;
use clap::{Args, Parser, Subcommand, value_parser};

use crate::calibrate::Calibrate;
use crate::cost::Cost;
use crate::fit::Fit;
use crate::sparsify::Sparsify;
use crate::strip::Strip;
use crate::{About, Failure, console, examples};

const COMMON: &str = "Options of every command";

/// Levels of detail for glTF, OBJ, STL and PLY models, checked by rendering.
#[derive(Parser)]
#[command(name = "polybake", version, after_help = examples::ALL)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Print one JSON document instead of text
    #[arg(long, global = true, help_heading = COMMON)]
    pub json: bool,
    /// The number of threads; no output depends on it [default: one for each core]
    #[arg(short, long, global = true, help_heading = COMMON, value_name = "N")]
    #[arg(value_parser = value_parser!(u16).range(1..=1024))]
    pub jobs: Option<u16>,
    /// Print only warnings, errors, and what a command is asked for
    #[arg(short, long, global = true, help_heading = COMMON, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Also tell which files are read and written, and which meshes are searched
    #[arg(short, long, global = true, help_heading = COMMON)]
    pub verbose: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Add a chain of levels to every mesh of some files or folders
    #[command(after_help = examples::BAKE)]
    Bake(Bake),
    /// Reduce a whole scene to one level, as plain glTF
    #[command(after_help = examples::SIMPLIFY)]
    Simplify(Simplify),
    /// Render two models and report both errors; fails if either is past its limit
    #[command(after_help = examples::COMPARE)]
    Compare(Compare),
    /// Tell how many triangles a whole scene needs at a size, without rendering it
    #[command(after_help = examples::PREDICT)]
    Predict(Predict),
    /// Fit the network that predicts triangles to a folder of models
    #[cfg(feature = "train")]
    #[command(after_help = examples::TRAIN)]
    Train(crate::train::Train),
    /// Turn a model's triangles into strips
    #[command(after_help = examples::STRIP)]
    Strip(Strip),
    /// List a file's meshes and their levels
    #[command(after_help = examples::INSPECT)]
    Inspect(Inspect),
    /// Fit a closed surface to a point cloud or to a model
    #[command(after_help = examples::FIT)]
    Fit(Fit),
    /// Thin a model's edges to a wireframe, by effective resistance
    #[command(after_help = examples::SPARSIFY)]
    Sparsify(Sparsify),
    /// Time Bevy's renderers on this machine, and write a profile
    #[command(after_help = examples::CALIBRATE)]
    Calibrate(Calibrate),
    /// Predict a scene's frame time from a profile, with and without levels
    #[command(after_help = examples::COST)]
    Cost(Cost),
    /// Print a script that completes commands and flags in a shell
    #[command(after_help = examples::COMPLETIONS)]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl Command {
    /// Returns whether what it prints is all that it is run for.
    pub fn is_question(&self) -> bool {
        matches!(
            self,
            Self::Predict(_) | Self::Inspect(_) | Self::Cost(_) | Self::Completions { .. }
        )
    }
}

#[derive(Args)]
pub struct Bake {
    /// Models, or folders to search for .glb, .gltf, .vrm, .obj, .stl and .ply files
    #[arg(required = true)]
    pub paths: Vec<PathBuf>,
    /// The folder to write to; each file keeps its path under its asset root
    #[arg(short, long, value_name = "DIR")]
    pub output: PathBuf,
    /// Keep running, and bake again whenever a source changes; the output of a deleted source goes too
    #[arg(long, conflicts_with = "no_cache")]
    pub watch: bool,
    /// Write nothing, and fail if any output is missing or out of date
    #[arg(long, conflicts_with = "watch")]
    pub check: bool,
    /// Render nothing: predict the levels, which takes a moment, and mark them as drafts
    #[arg(long)]
    pub draft: bool,
    /// Write each model as one plain .glb for each level, with a manifest of their sizes
    #[arg(long)]
    pub split: bool,
    /// Also write a page with pictures of every level
    #[arg(long, value_name = "FILE.html", value_parser = named(&["html", "htm"]))]
    #[arg(conflicts_with = "check")]
    pub report: Option<PathBuf>,
    /// Also write the files that each output depends on, for Make or Ninja
    #[arg(long, value_name = "FILE", conflicts_with = "check")]
    pub depfile: Option<PathBuf>,
    /// Give each mesh a closed hull for collision, of at most this many triangles [default: 0, for none]
    #[arg(long, value_name = "N", value_parser = proxy)]
    pub proxy: Option<u32>,
    /// Bake files side by side only while they should fit in this [default: three quarters of what is free]
    #[arg(long, value_name = "MB", value_parser = value_parser!(u32).range(1..))]
    pub memory: Option<u32>,
    #[command(flatten)]
    pub caching: Caching,
    #[command(flatten)]
    pub quality: Quality,
    #[command(flatten)]
    pub root: Root,
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("goal").required(true))]
pub struct Simplify {
    /// The model
    pub input: PathBuf,
    /// The .glb file to write
    #[arg(short, long, value_name = "OUT.glb", value_parser = named(&["glb"]))]
    pub output: PathBuf,
    /// Use the fewest triangles that look right at this size on screen
    #[arg(long, group = "goal", value_name = "P", value_parser = pixels())]
    pub pixels: Option<u32>,
    /// Look as good as possible with at most this many triangles
    #[arg(long, group = "goal", value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub triangles: Option<u32>,
    #[command(flatten)]
    pub quality: Quality,
    #[command(flatten)]
    pub root: Root,
}

#[derive(Args)]
pub struct Compare {
    /// The model to judge against
    pub source: PathBuf,
    /// The model to judge; in a baked one, each mesh takes the level for its size
    pub other: PathBuf,
    /// The diameter of the source's bounding sphere on screen
    #[arg(long, value_name = "P", value_parser = pixels())]
    pub pixels: u32,
    /// Judge only the mesh with this index, on its own
    #[arg(long, value_name = "INDEX")]
    pub mesh: Option<usize>,
    /// Write both models and their difference side by side
    #[arg(long, value_name = "FILE", value_parser = named(&["png"]))]
    pub png: Option<PathBuf>,
    /// Picks the views, lights and poses; a bake uses 0
    #[arg(long, default_value_t = 0)]
    pub seed: u32,
    /// Sets the limits [default: from polybake.ron, or 0.001]
    #[arg(long, value_parser = tolerance)]
    pub tolerance: Option<f32>,
    #[command(flatten)]
    pub root: Root,
}

#[derive(Args)]
pub struct Inspect {
    /// The model, baked or not
    pub file: PathBuf,
    #[command(flatten)]
    pub root: Root,
}

#[derive(Args)]
pub struct Predict {
    /// The model
    pub input: PathBuf,
    /// The diameter of its bounding sphere on screen
    #[arg(long, value_name = "P", value_parser = pixels())]
    pub pixels: u32,
    /// How far a level may differ from its source [default: from polybake.ron, or 0.001]
    #[arg(long, value_parser = tolerance)]
    pub tolerance: Option<f32>,
    #[command(flatten)]
    pub root: Root,
}

#[derive(Args)]
pub struct Caching {
    /// The cache's folder [default: $POLYBAKE_CACHE, or the user's cache folder]
    #[arg(long, value_name = "DIR")]
    pub cache: Option<PathBuf>,
    /// Neither read nor write the cache
    #[arg(long, conflicts_with = "cache")]
    pub no_cache: bool,
}

/// Flags that win over `polybake.ron`.
#[derive(Args, Default)]
pub struct Quality {
    /// How far a level may differ from its source [default: 0.001]
    #[arg(long, value_parser = tolerance)]
    pub tolerance: Option<f32>,
    /// Whether levels are strips or lists [default: auto]
    #[arg(long, value_enum)]
    pub topology: Option<Topology>,
    /// Which open borders stay where they are [default: auto]
    #[arg(long, value_enum)]
    pub borders: Option<Borders>,
}

#[derive(Args, Default)]
pub struct Root {
    /// The asset root: it holds polybake.ron, and nothing outside it is read
    /// [default: a named folder, or a named file's folder]
    #[arg(long = "root", value_name = "DIR")]
    folder: Option<PathBuf>,
}

impl Root {
    /// Returns the asset root of a file or folder, and its path under that root.
    pub fn locate(&self, path: &Path) -> Result<(Folder, PathBuf), Failure> {
        let is_folder = fs::metadata(path).about(path)?.is_dir();
        let (folder, name) = match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) if !is_folder => (parent, Path::new(name)),
            _ => (path, Path::new("")),
        };
        let Some(root) = &self.folder else { return Ok((Folder(folder.into()), name.into())) };
        let real = fs::canonicalize(folder.join(".")).about(path)?.join(name);
        let under = real.strip_prefix(fs::canonicalize(root).about(root)?);
        let under = under
            .map_err(|_| format!("it is not under the root {}", root.display()))
            .about(path)?;
        Ok((Folder(root.clone()), under.into()))
    }

    /// Like [`Self::locate`], but a file outside the named root has its own folder as its root.
    pub fn locate_anywhere(&self, path: &Path) -> Result<(Folder, PathBuf), Failure> {
        self.locate(path).or_else(|_| Self { folder: None }.locate(path))
    }
}

impl Quality {
    /// Returns the settings of an asset root with these flags applied.
    pub fn settings(&self, root: &Folder) -> Result<Settings, Failure> {
        let named = if root.0 == Path::new("") { Path::new(".") } else { &root.0 };
        let mut settings = Settings::read(root).about(named)?.rooted(&root.0);
        settings.validate().about(&Settings::locate_file(root))?;
        match Settings::locate_file(root) {
            file if file.exists() => console::detail(format!("Settings: {}", file.display())),
            _ => console::detail(format!("Settings: {} has no {SETTINGS_FILE}", named.display())),
        }
        let Self { tolerance, topology, borders } = *self;
        settings.overrides.push(Override { tolerance, topology, borders, ..Override::default() });
        Ok(settings)
    }
}

pub fn pixels() -> impl clap::builder::TypedValueParser<Value = u32> {
    value_parser!(u32).range(1..=i64::from(MAX_PIXELS))
}

fn tolerance(text: &str) -> Result<f32, Box<dyn std::error::Error + Send + Sync>> {
    let tolerance = text.parse()?;
    Settings { tolerance, ..Settings::default() }.validate()?;
    Ok(tolerance)
}

pub fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|own: &f64| own.is_normal() && *own > 0.0)
        .ok_or("use a number above 0, such as 16.7")
}

fn proxy(text: &str) -> Result<u32, Box<dyn std::error::Error + Send + Sync>> {
    let proxy = text.parse()?;
    Settings { proxy, ..Settings::default() }.validate()?;
    Ok(proxy)
}

/// Accepts a path with one of `endings`.
pub fn named(endings: &'static [&str]) -> impl Fn(&str) -> Result<PathBuf, String> + Clone {
    move |text| match endings.iter().any(|ending| has_ending(Path::new(text), ending)) {
        true => Ok(text.into()),
        false => Err(format!("the name must end in .{}", endings.join(" or ."))),
    }
}

pub fn has_ending(path: &Path, ending: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(ending))
}
