//! The commands that work on one model: `simplify`, `predict`, `compare` and `inspect`.

use std::collections::BTreeSet;
use std::fs;
use std::io::Cursor;
use std::time::Instant;

use bevy_polybake::bake::{self, Goal, GroupReport, MeshReport};
use bevy_polybake::format::Source;
use bevy_polybake::mesh::{ImageError, Model};
use indicatif::HumanBytes;
use serde_json::json;

use crate::arguments::{Compare, Inspect, Predict, Quality, Simplify};
use crate::output::{Destination, create_guard, warn};
use crate::{About, Failure, Outcome, table};

pub fn simplify(arguments: &Simplify) -> Result<Outcome, Failure> {
    let (start, input) = (Instant::now(), &arguments.input);
    let (root, path) = arguments.root.locate(input)?;
    let destination = Destination::new(&arguments.output, &create_guard([(&root, &*path)]))?;
    let mut source = Source::read_unbaked(&path, &root).about(input)?;
    let goal = arguments
        .pixels
        .map_or(Goal::Triangles(arguments.triangles.unwrap_or(0) as usize), Goal::Pixels);
    let result = bake::simplify(&source.model, &path, &arguments.quality.settings(&root)?, goal)
        .about(input)?;
    source.document.replace_meshes(&result.meshes).about(input)?;
    warn(input, &source);
    let bytes = destination.write(source.document.into_glb())?;

    let (ImageError { nmse, patch }, seconds) = (result.errors, start.elapsed().as_secs_f32());
    let (before, after, pixels) = (result.source_triangles, result.triangles, result.pixels);
    Ok(Outcome {
        text: format!(
            "{before} -> {after} triangles; at {pixels} px, NMSE {nmse:.4} and patch error {patch:.3} ({}, {seconds:.2} s)",
            HumanBytes(bytes)
        ),
        json: json!({
            "triangles": after,
            "source_triangles": before,
            "pixels": pixels,
            "errors": result.errors,
            "bytes": bytes,
            "seconds": seconds,
        }),
        succeeded: true,
    })
}

pub fn predict(arguments: &Predict) -> Result<Outcome, Failure> {
    let &Predict { ref input, pixels, tolerance, .. } = arguments;
    let (root, path) = arguments.root.locate(input)?;
    let source = Source::read_unbaked(&path, &root).about(input)?;
    let settings = Quality { tolerance, ..Quality::default() }.settings(&root)?;
    let triangles = bake::predict(&source.model, &path, &settings, &[pixels]).about(input)?[0];
    warn(input, &source);
    let shown = source.model.instances.iter().filter(|instance| instance.shown);
    let before: usize =
        shown.map(|instance| source.model.meshes[instance.mesh].triangle_count()).sum();
    Ok(Outcome {
        text: format!("{before} -> about {triangles} triangles at {pixels} px"),
        json: json!({ "triangles": triangles, "source_triangles": before, "pixels": pixels }),
        succeeded: true,
    })
}

pub fn compare(arguments: &Compare) -> Result<Outcome, Failure> {
    let (root, path) = arguments.root.locate(&arguments.source)?;
    let source = Source::read(&path, &root).about(&arguments.source)?;
    let (other_root, other_path) = arguments.root.locate_anywhere(&arguments.other)?;
    let create_destination =
        |png| Destination::new(png, &create_guard([(&root, &*path), (&other_root, &*other_path)]));
    let png_destination = arguments.png.as_deref().map(create_destination).transpose()?;
    let other = Source::read(&other_path, &other_root).about(&arguments.other)?;

    let (pixels, seed) = (arguments.pixels, u64::from(arguments.seed));
    let (scene, drawn) = match arguments.mesh {
        Some(mesh) => {
            for (file, path) in [(&source, &arguments.source), (&other, &arguments.other)] {
                file.model.meshes.get(mesh).ok_or(format!("it has no mesh {mesh}")).about(path)?;
            }
            let scene = source.model.mesh_scene(mesh, seed);
            let level = other.get_mesh_group(mesh).and_then(|group| group.level_at(pixels as f32));
            let drawn =
                level.map_or(other.model.meshes[mesh].clone(), |level| other.collect_level(level));
            let drawn = scene.with_meshes(vec![drawn]);
            (scene, drawn)
        }
        None => {
            let stances = source.model.stances(seed);
            (
                select_finest_levels(&source, &other).scene(&stances),
                other.create_model_at(pixels as f32).scene(&stances),
            )
        }
    };
    let meter = bake::compare(&scene, &drawn, pixels, seed).about(&arguments.source)?;
    let errors = meter.errors(&drawn);
    warn(&arguments.source, &source);
    warn(&arguments.other, &other);
    if let Some(destination) = png_destination {
        let mut png = Cursor::new(Vec::new());
        meter
            .picture(&drawn)
            .write_to(&mut png, image::ImageFormat::Png)
            .about(destination.path())?;
        destination.write(Ok(png.into_inner()))?;
    }

    let settings =
        Quality { tolerance: arguments.tolerance, ..Quality::default() }.settings(&root)?;
    let per_mesh = settings.for_meshes(&path, &source.model).about(&arguments.source)?;
    let loosest = per_mesh.iter().map(|own| own.tolerance).fold(0.0, f32::max);
    let limits = ImageError::limits(
        arguments.mesh.map_or(loosest, |mesh| per_mesh[mesh].tolerance),
        pixels as f32,
    );
    let (before, after, within) =
        (scene.triangle_count(), drawn.triangle_count(), errors.within(limits));
    let (source_draws, draws) = (scene.count_draws(), drawn.count_draws());
    let row = |name: &str, error: f32, limit: f32| {
        format!(
            "{name:<12}{error:.5} ({} the limit of {limit:.5})",
            if error <= limit { "within" } else { "past" }
        )
    };
    Ok(Outcome {
        text: format!(
            "triangles   {before} -> {after}\ndraws       {source_draws} -> {draws}\n{}\n{}",
            row("NMSE", errors.nmse, limits.nmse),
            row("patch error", errors.patch, limits.patch)
        ),
        json: json!({
            "source_triangles": before,
            "triangles": after,
            "source_draws": source_draws,
            "draws": draws,
            "pixels": pixels,
            "errors": errors,
            "limits": limits,
            "within_limits": within,
        }),
        succeeded: within,
    })
}

/// Returns the model of `source` without the nodes that are coarser levels of an authored chain of `baked`.
fn select_finest_levels(source: &Source, baked: &Source) -> Model {
    let coarser = baked.groups.iter().flat_map(|group| {
        group.members.iter().skip(group.finest_member_count.unwrap_or(usize::MAX))
    });
    let coarser: BTreeSet<usize> = coarser.filter_map(|member| member.node).collect();
    let mut model = source.model.clone();
    for instance in &mut model.instances {
        instance.shown &= !coarser.contains(&model.nodes[instance.node].index);
    }
    model
}

pub fn inspect(arguments: &Inspect) -> Result<Outcome, Failure> {
    let (root, path) = arguments.root.locate(&arguments.file)?;
    let source = Source::read(&path, &root).about(&arguments.file)?;
    warn(&arguments.file, &source);
    let (meshes, bytes) =
        (MeshReport::of_file(&source), fs::metadata(&arguments.file).about(&arguments.file)?.len());
    let groups = GroupReport::of_file(&source);
    Ok(Outcome {
        text: format!(
            "{} ({})\n{}",
            arguments.file.display(),
            HumanBytes(bytes),
            table::meshes(&meshes, &groups)
        ),
        json: json!({ "bytes": bytes, "meshes": meshes, "groups": groups }),
        succeeded: true,
    })
}
