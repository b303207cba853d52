//! The `strip` command.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Instant;

use bevy_polybake::format::{Connectivity, Folder, Source, objf};
use bevy_polybake::mesh::{LevelPrimitive, Mesh, Primitive, Role, strip_triangles};
use bevy_polybake::strip::{self, Effort, Mode, Schedule};
use clap::{Args, value_parser};
use rayon::prelude::*;
use serde_json::json;

use crate::arguments::{Root, has_ending, named};
use crate::output::{Destination, create_guard, warn};
use crate::{About, Failure, Outcome, console, table};

#[derive(Args)]
pub struct Strip {
    /// The model
    pub input: PathBuf,
    /// The .glb or .objf file to write
    #[arg(short, long, value_name = "OUT", value_parser = named(&["glb", "objf"]))]
    pub output: PathBuf,
    /// What to make least of
    #[arg(long, value_enum, default_value_t)]
    pub mode: Mode,
    /// How long to anneal
    #[arg(long, value_enum, default_value_t)]
    pub effort: Effort,
    /// Where each cooling starts, as a share of the price of a strip [default: by --mode]
    #[arg(long, value_parser = within(Schedule::COLDEST..=10.0))]
    pub temperature: Option<f32>,
    /// How often each triangle is updated in one cooling [default: by --effort]
    #[arg(long, value_parser = value_parser!(u32).range(..=1_000_000))]
    pub sweeps: Option<u32>,
    /// The most coolings [default: by --effort]
    #[arg(long, value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub rounds: Option<u32>,
    /// Stop after a round that improves less than this share of the triangles [default: by --effort]
    #[arg(long, value_name = "SHARE", value_parser = within(0.0..=1.0))]
    pub unstable: Option<f32>,
    #[command(flatten)]
    pub root: Root,
}

impl Strip {
    fn schedule(&self) -> Schedule {
        let preset = Schedule::new(self.mode, self.effort);
        Schedule {
            temperature: self.temperature.unwrap_or(preset.temperature),
            sweeps: self.sweeps.unwrap_or(preset.sweeps),
            rounds: self.rounds.unwrap_or(preset.rounds),
            unstable: self.unstable.unwrap_or(preset.unstable),
        }
    }

    /// Returns the strips of `triangles`, the same joined into one, and what they amount to.
    fn stripify(&self, triangles: &[[u32; 3]]) -> (Vec<Vec<u32>>, Vec<u32>, Tally) {
        let strips = strip::strips_with(triangles, self.mode, &self.schedule());
        let joined = strip::join(&strips);
        let drawn: Vec<_> = strip_triangles(&joined).collect();
        let tally = Tally {
            triangles: drawn.len(),
            strips: strips.len(),
            indices: joined.len(),
            shaded: strip::shaded_vertices(&drawn),
        };
        (strips, joined, tally)
    }

    fn write_objf(
        &self,
        root: &Folder,
        path: &Path,
        destination: &Destination,
    ) -> Result<Vec<Tally>, Failure> {
        let Connectivity { positions, triangles } =
            Connectivity::read(path, root).about(&self.input)?;
        let (mut strips, _, tally) = self.stripify(&triangles);
        if self.mode == Mode::Sequential {
            strips.iter_mut().for_each(strip::unpad);
        }
        destination.write(Ok(objf(&positions, &strips).into()))?;
        Ok(vec![tally])
    }

    fn write_glb(
        &self,
        root: &Folder,
        path: &Path,
        destination: &Destination,
    ) -> Result<Vec<Tally>, Failure> {
        let mut source = Source::read_stored_attributes(path, root).about(&self.input)?;
        let convert = |primitive: &Primitive| {
            let welded = primitive.geometry.welded();
            let (_, joined, tally) = self.stripify(welded.triangles());
            // Joining triangles that share no edge takes more indices than listing them.
            if joined.len() > welded.indices().len() {
                let (triangles, shaded) =
                    (welded.triangles().len(), strip::shaded_vertices(welded.triangles()));
                return (
                    welded.into(),
                    Tally { triangles, strips: 0, indices: 3 * triangles, shaded },
                );
            }
            (LevelPrimitive::from_strip(&welded, joined), tally)
        };
        let convert_mesh = |mesh: &Mesh| {
            let (primitives, tallies): (Vec<_>, Vec<_>) =
                mesh.primitives.par_iter().map(convert).unzip();
            (Some(primitives), tallies)
        };
        let (meshes, tallies): (Vec<_>, Vec<Vec<Tally>>) =
            source.model.meshes.par_iter().map(convert_mesh).unzip();
        let primitives = source.model.meshes.iter().flat_map(|mesh| &mesh.primitives);
        let mut strips =
            primitives.zip(tallies.iter().flatten()).filter(|(_, tally)| tally.strips > 0);
        if strips.any(|(primitive, _)| needs_generated_attributes(primitive)) {
            console::warn(
                &self.input,
                "it lacks normals or tangents, which Bevy generates only for lists; `bake` adds them to its strips",
            );
        }
        source.document.replace_meshes(&meshes).about(&self.input)?;
        warn(&self.input, &source);
        destination.write(source.document.into_glb())?;
        Ok(tallies.concat())
    }
}

fn needs_generated_attributes(Primitive { geometry, materials }: &Primitive) -> bool {
    let has_normal_map = materials.iter().any(|material| material.normal_map.is_some());
    geometry.attribute(Role::Normal).is_none()
        || has_normal_map && geometry.attribute(Role::Tangent).is_none()
}

/// What the strips of one primitive amount to, once joined.
#[derive(Clone, Copy)]
struct Tally {
    triangles: usize,
    strips: usize,
    indices: usize,
    shaded: usize,
}

pub fn run(arguments: &Strip) -> Result<Outcome, Failure> {
    let start = Instant::now();
    let (root, path) = arguments.root.locate(&arguments.input)?;
    let destination = Destination::new(&arguments.output, &create_guard([(&root, &*path)]))?;
    let tallies = match has_ending(&arguments.output, "objf") {
        true => arguments.write_objf(&root, &path, &destination)?,
        false => arguments.write_glb(&root, &path, &destination)?,
    };
    let sum = |part: fn(&Tally) -> usize| tallies.iter().map(part).sum::<usize>();
    let (triangles, strips) = (sum(|own| own.triangles), sum(|own| own.strips));
    let (indices, shaded) = (sum(|own| own.indices), sum(|own| own.shaded));
    let each = |total: usize| total as f32 / triangles.max(1) as f32;
    let seconds = start.elapsed().as_secs_f32();
    Ok(Outcome {
        text: format!(
            "{triangles} triangles in {}: {:.2} indices and {:.2} shaded vertices a triangle ({seconds:.2} s)",
            table::count(strips, "strip"),
            each(indices),
            each(shaded)
        ),
        json: json!({ "triangles": triangles, "strips": strips, "indices": indices, "shaded_vertices": shaded, "seconds": seconds }),
        succeeded: true,
    })
}

/// Accepts a number in `range`.
fn within(range: RangeInclusive<f32>) -> impl Fn(&str) -> Result<f32, String> + Clone {
    move |text| {
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| format!("use a number from {} to {}", range.start(), range.end()))
    }
}
