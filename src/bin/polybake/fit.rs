//! The `fit` command.

use std::path::PathBuf;
use std::time::Instant;

use bevy_polybake::fit::{self, Census, Method, Settings};
use bevy_polybake::format::{Drawing, Elements, Shape};
use clap::Args;
use clap::error::ErrorKind;
use serde_json::json;

use crate::arguments::{Root, named};
use crate::output::{Destination, create_guard};
use crate::{About, Failure, Outcome, console, table};

#[derive(Args)]
pub struct Fit {
    /// Points (.ply, .xyz, glTF or OBJ), or a model whose surface is sampled
    pub input: PathBuf,
    /// The .glb or .obj file to write
    #[arg(short, long, value_name = "OUT", value_parser = named(&["glb", "obj"]))]
    pub output: PathBuf,
    /// How the surface is found
    #[arg(long, value_enum, default_value_t)]
    pub method: Method,
    /// The most triangles [default: as many as the points' detail needs]
    #[arg(long, value_name = "N")]
    pub triangles: Option<usize>,
    /// The kernel's width for svm, or alpha, in the input's units [default: from the points' spacing]
    #[arg(long, visible_aliases = ["width", "alpha"], value_name = "R")]
    pub radius: Option<f64>,
    /// For svm: widen the kernel until at most this many are needed
    #[arg(long, value_name = "N", conflicts_with = "radius")]
    pub support_vectors: Option<usize>,
    /// The share of the points to leave out, the loneliest first [default: those far from all others]
    #[arg(long, value_name = "SHARE")]
    pub outliers: Option<f32>,
    #[command(flatten)]
    pub root: Root,
}

impl Fit {
    /// Exits with a usage error if the flags make no sense.
    fn settings(&self) -> Settings {
        let Self { method, triangles, radius, support_vectors, outliers, .. } = *self;
        let settings = Settings { method, triangles, radius, support_vectors, outliers };
        let fault = match method {
            Method::Kohonen | Method::Grid if radius.is_some() => {
                "--radius is for the svm and alpha methods".into()
            }
            _ if method != Method::Svm && support_vectors.is_some() => {
                "--support-vectors is for the svm method".into()
            }
            _ if let Err(error) = settings.validate() => error.to_string(),
            _ => return settings,
        };
        clap::Error::raw(ErrorKind::ValueValidation, fault + "\n").exit()
    }
}

pub fn run(arguments: &Fit) -> Result<Outcome, Failure> {
    let (start, settings, Fit { input, output, .. }) =
        (Instant::now(), arguments.settings(), arguments);
    let (root, path) = arguments.root.locate(input)?;
    let destination = Destination::new(output, &create_guard([(&root, &*path)]))?;
    let surface = match Shape::read(&path, &root).about(input)? {
        Shape::Points(cloud) => fit::fit(&cloud, &settings),
        Shape::Surface(scene) => fit::fit_scene(&scene, &settings).inspect(|_| {
            let primitives = scene.meshes.iter().flat_map(|mesh| &mesh.primitives);
            let mut maps = primitives.flat_map(|primitive| primitive.material(0).maps());
            if let Some(fault) = maps.find_map(|map| map.texture.fault()) {
                console::warn(input, format!("left out the colours of a texture ({fault})"));
            }
        }),
    };
    let fit::Surface { geometry, origin, parts, points, radius, support_vectors } =
        surface.about(input)?;
    let Census { used, not_finite, outliers, .. } = points;
    if not_finite > 0 {
        let points = table::count(not_finite, "point");
        console::warn(input, format!("left out {points} with a coordinate that is not finite"));
    }
    let name = &input.file_stem().unwrap_or_default().to_string_lossy();
    let elements = Elements::Triangles(geometry.triangles());
    let bytes = destination.write_drawing(&Drawing {
        name,
        origin,
        attributes: geometry.attributes(),
        elements,
    })?;

    let (triangles, seconds) = (geometry.triangles().len(), start.elapsed().as_secs_f32());
    let mut notes = vec![table::count(outliers, "outlier")];
    notes.extend(radius.map(|radius| format!("radius {radius:.3e}")));
    notes.extend(support_vectors.map(|count| table::count(count, "support vector")));
    Ok(Outcome {
        text: format!(
            "{used} points -> {triangles} triangles in {} ({}, {seconds:.2} s)",
            table::count(parts, "part"),
            notes.join(", ")
        ),
        json: json!({
            "triangles": triangles,
            "vertices": geometry.vertex_count(),
            "parts": parts,
            "method": settings.method,
            "points": points,
            "radius": radius,
            "support_vectors": support_vectors,
            "bytes": bytes,
            "seconds": seconds,
        }),
        succeeded: true,
    })
}
