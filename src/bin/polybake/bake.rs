//! `polybake bake`: shows progress, prints a table for each model, and writes the report and the depfile.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bevy_polybake::bake::{
    BakeError, Baker, Batch, Dependencies, FileReport, Gallery, Input, Manner, Outputs, Override,
    Progress, SETTINGS_FILE, Settings,
};
use bevy_polybake::format::{Folder, Kind, Protection, resolve_path};
use indicatif::{HumanDuration, ProgressBar};
use serde_json::{Value, json};

use crate::arguments::{Bake, Caching};
use crate::output::{Destination, create_guard};
use crate::report::{self, Entry};
use crate::{About, Failure, Outcome, console, depfile, search, table};

/// Whether files that needed no work are printed.
#[derive(Clone, Copy, PartialEq)]
pub enum Unchanged {
    List,
    Omit,
}

struct Bar(ProgressBar);

impl Progress for Bar {
    fn remaining(&self, time: Duration) {
        self.0.set_length((self.0.elapsed() + time).as_millis() as u64);
        self.0.set_position(self.0.elapsed().as_millis() as u64);
        self.0.set_prefix(format!(", about {} left", HumanDuration(time)));
    }
}

/// The models to bake under one asset root.
struct Group {
    root: Folder,
    baker: Baker,
    models: Vec<PathBuf>,
    /// Whether the arguments name the root itself, so that `models` are all that it has.
    is_whole_root: bool,
}

/// All that the arguments name.
#[derive(Default)]
struct Plan {
    groups: Vec<Group>,
    /// The paths that lead nowhere, each with its error.
    lost: Vec<(PathBuf, String)>,
}

impl Plan {
    fn new(arguments: &Bake) -> Result<Self, Failure> {
        let mut plan = Self::default();
        for path in search::named_paths(arguments) {
            let (root, under) = match arguments.root.locate(path) {
                Ok(place) => place,
                Err(failure) if arguments.paths.len() == 1 => return Err(failure),
                Err(Failure(message)) => {
                    console::error(&message);
                    plan.lost.push((path.clone(), message));
                    continue;
                }
            };
            let models = search::models(&root, &under, &arguments.output)?;
            let is_whole_root = under == Path::new("");
            match plan.groups.iter_mut().find(|known| known.root == root) {
                Some(known) => {
                    known.models.extend(models);
                    known.is_whole_root |= is_whole_root;
                }
                None => {
                    let mut settings = arguments.quality.settings(&root)?;
                    settings
                        .overrides
                        .push(Override { proxy: arguments.proxy, ..Override::default() });
                    let manner = if arguments.draft { Manner::Draft } else { Manner::Checked };
                    let baker = baker(settings, &arguments.caching, &root)?.in_manner(manner);
                    plan.groups.push(Group { root, baker, models, is_whole_root });
                }
            }
        }
        for group in &mut plan.groups {
            group.models.sort();
            group.models.dedup();
        }
        Ok(plan)
    }

    fn inputs(&self) -> impl Iterator<Item = (&Group, Input<'_>)> {
        self.groups.iter().flat_map(|group| {
            let Group { root, baker, models, .. } = group;
            models.iter().map(move |path| (group, Input { root, path: path.clone(), baker }))
        })
    }

    /// Returns the files of each model that has been baked, its settings among them.
    fn dependencies(&self, outputs: &Outputs) -> Vec<Dependencies> {
        let of = |(group, input): (&Group, Input)| {
            let mut files = outputs.dependencies(&input.full_path())?;
            let settings = Settings::locate_file(&group.root);
            if settings.exists() { &mut files.read } else { &mut files.missing }.insert(settings);
            files.read.extend(group.baker.settings().network.clone());
            Some(files)
        };
        self.inputs().filter_map(of).collect()
    }

    /// Warns of each override that matches nothing in an asset root that is baked as a whole.
    fn warn_of_unmatched_overrides(&self, outputs: &Outputs) {
        for group in self.groups.iter().filter(|group| group.is_whole_root) {
            let settings = group.baker.settings();
            let find_matches = |path: &PathBuf| match outputs.dependencies(&group.root.0.join(path))
            {
                Some(dependencies) => dependencies.matched_overrides,
                // The meshes of a model that has failed are unknown.
                None => settings.find_matching_overrides(path, None).unwrap_or_default(),
            };
            let matched: BTreeSet<usize> = group.models.iter().flat_map(find_matches).collect();
            let lines = Settings::locate_overrides(&group.root).into_iter();
            for (index, (line, rule)) in lines.zip(&settings.overrides).enumerate() {
                let patterns = [("path", &rule.path), ("mesh", &rule.mesh)].into_iter();
                let patterns: Vec<String> = patterns
                    .filter_map(|(key, pattern)| Some(format!("{key} `{}`", pattern.as_ref()?)))
                    .collect();
                if !matched.contains(&index) && !patterns.is_empty() {
                    let message = format!(
                        "line {line}: the override for {} matches nothing",
                        patterns.join(" and ")
                    );
                    console::warn(&Settings::locate_file(&group.root), message);
                }
            }
        }
    }
}

/// Returns the destination of a report or a depfile, which replaces only a file of its own `kind`.
fn create_side_destination<'a>(
    path: &'a Path,
    batch: &Batch,
    (kind, has_kind): (&'static str, fn(&Path) -> bool),
) -> Result<Destination<'a>, Failure> {
    let destination = Destination::new(path, batch.get_guard())?;
    let resolved = resolve_path(path);
    let has_content = fs::metadata(&resolved).is_ok_and(|metadata| metadata.len() > 0);
    if Kind::of(path).is_some()
        || path.ends_with(SETTINGS_FILE)
        || has_content && !has_kind(&resolved)
    {
        return Err(Failure(Protection::OtherKind(kind).refuse(path).to_string()));
    }
    Ok(destination)
}

/// Refuses a report or a depfile that has the path of the other, or of a file that a model bakes to.
fn check_distinct_outputs(arguments: &Bake, files: &[Dependencies]) -> Result<(), Failure> {
    let mut paths: BTreeSet<PathBuf> =
        files.iter().flat_map(|files| &files.written).map(|path| resolve_path(path)).collect();
    match arguments
        .report
        .iter()
        .chain(&arguments.depfile)
        .find(|path| !paths.insert(resolve_path(path)))
    {
        Some(path) => Err("another output has this name; choose a new one").about(path),
        None => Ok(()),
    }
}

pub fn run(
    arguments: &Bake,
    as_json: bool,
    unchanged: Unchanged,
    outputs: &Outputs,
) -> Result<Outcome, Failure> {
    let plan = Plan::new(arguments).inspect_err(|Failure(message)| {
        // An earlier page must not go on saying that all is well.
        if let Some(path) = arguments.report.as_ref().filter(|path| report::is_report(path)) {
            let failed =
                |source: &PathBuf| Entry { source: source.clone(), result: Err(message.clone()) };
            let page = report::page(&arguments.paths.iter().map(failed).collect::<Vec<_>>());
            _ = Destination::new(path, &create_guard([])).and_then(|report| report.update(page));
        }
    })?;
    check_distinct_outputs(arguments, &[])?;
    if Kind::of(&arguments.output).is_some() && !arguments.output.is_dir() {
        console::warn(&arguments.output, "it is named like a model, but --output takes a folder");
    }
    let inputs: Vec<Input> = plan.inputs().map(|(_, input)| input).collect();
    let gallery = Gallery::default();
    let batch = Batch::new(&inputs, &arguments.output)
        .check_only(arguments.check)
        .split(arguments.split)
        .within_memory(arguments.memory.map_or_else(spare_memory, |own| u64::from(own) << 20))
        .showing(arguments.report.is_some().then_some(&gallery))
        .noting(outputs);
    let report_destination = (arguments.report.as_ref())
        .map(|path| create_side_destination(path, &batch, ("a report", report::is_report)))
        .transpose()?;
    let depfile_destination = (arguments.depfile.as_ref())
        .map(|path| create_side_destination(path, &batch, ("a depfile", depfile::is_depfile)))
        .transpose()?;

    let message = format!("Baking {}", table::count(inputs.len(), "model"));
    let bar = Bar(console::bar("{msg} {wide_bar} {elapsed}{prefix}").with_message(message));
    bar.0.set_length(1);
    bar.0.enable_steady_tick(Duration::from_secs(1));
    let finished = |input: &Input, result: &Result<FileReport, BakeError>| {
        let source = input.full_path();
        bar.0.suspend(|| match result {
            Ok(report) if report.up_to_date && unchanged == Unchanged::Omit => {}
            Ok(report) => tell(&source, report, outputs, arguments.split, as_json),
            // The inputs that would overwrite a source say so.
            Err(BakeError::OutputHoldsSources) => {}
            Err(error) => console::error(format!("{}: {error}", source.display())),
        });
    };
    let results = batch.run(&bar, finished);
    bar.0.finish_and_clear();
    plan.warn_of_unmatched_overrides(outputs);
    let current = results.iter().flatten().filter(|report| report.up_to_date).count();
    let baked = results.iter().flatten().count() - current;
    let failed = results.len() - baked - current + plan.lost.len();

    let entry = |(input, result): (&Input, Result<FileReport, BakeError>)| {
        let source = input.full_path();
        let result = result.map(|report| (report, gallery.take(&source)));
        Entry { result: result.map_err(|error| error.to_string()), source }
    };
    let lost =
        plan.lost.iter().cloned().map(|(source, error)| Entry { source, result: Err(error) });
    let entries: Vec<Entry> = inputs.iter().zip(results).map(entry).chain(lost).collect();
    if arguments.report.is_some() || arguments.depfile.is_some() {
        let files = plan.dependencies(outputs);
        check_distinct_outputs(arguments, &files)?;
        if let Some(destination) = report_destination {
            destination.update(report::page(&entries))?;
        }
        // After a failure the old rules stay, or the build would forget why it must try again.
        if let Some(destination) = depfile_destination.filter(|_| failed == 0) {
            destination.update(depfile::rules(destination.path(), &files)?)?;
        }
    }

    let text = match baked {
        0 if unchanged == Unchanged::Omit => String::new(),
        _ => format!(
            "{baked} baked, {current} up to date, {failed} failed, in {:.2} s",
            bar.0.elapsed().as_secs_f32()
        ),
    };
    let files: Vec<Value> = entries.iter().map(to_json).collect();
    Ok(Outcome { text, json: json!({ "files": files }), succeeded: failed == 0 })
}

/// Returns three quarters of the bytes that are free, in the container if there is one.
fn spare_memory() -> u64 {
    let Ok(mut system) = sysinfo::System::new() else { return u64::MAX };
    system.refresh_memory_specifics(sysinfo::MemoryRefreshKind::nothing().with_ram());
    let allowed =
        system.cgroup_limits().map_or(u64::MAX, |own| own.total_memory.saturating_sub(own.rss));
    // A system that is not known tells 0.
    Some(system.available_memory()).filter(|&free| free > 0).unwrap_or(u64::MAX).min(allowed) / 4
        * 3
}

/// Prints what has become of one model.
fn tell(source: &Path, report: &FileReport, outputs: &Outputs, is_split: bool, as_json: bool) {
    report.warnings.iter().for_each(|warning| console::warn(source, warning));
    if let Some(files) = outputs.dependencies(source).filter(|_| console::is_verbose()) {
        let detail = |text: String| console::detail(format!("{}: {text}", source.display()));
        files.read.iter().for_each(|path| detail(format!("reads {}", path.display())));
        files.written.iter().for_each(|path| detail(format!("bakes to {}", path.display())));
        let searched = report.meshes.iter().filter(|mesh| mesh.searched).count();
        detail(format!("searched {searched} of {}", table::count(report.meshes.len(), "mesh")));
    }
    if !as_json {
        console::result(&format!("{}\n", table::file(source, report)));
        if let Some(files) = is_split.then(|| table::manifest(&report.output)).flatten() {
            console::result(&format!("{files}\n"));
        }
    }
}

fn to_json(entry: &Entry) -> Value {
    let mut json = match &entry.result {
        Ok((report, _)) => {
            // JSON cannot hold a path that is not UTF-8.
            let output = report.output.to_string_lossy().into_owned().into();
            json!(FileReport { output, ..report.clone() })
        }
        Err(error) => json!({ "error": error }),
    };
    json["source"] = entry.source.to_string_lossy().into();
    json
}

pub fn baker(mut settings: Settings, caching: &Caching, root: &Folder) -> Result<Baker, Failure> {
    settings.cache.folder = caching.cache.clone().or(settings.cache.folder);
    if caching.no_cache {
        settings.cache.megabytes = 0;
    }
    Baker::new(settings).about(&root.0)
}
