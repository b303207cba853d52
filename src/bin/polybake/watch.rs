//! `polybake bake --watch`: bakes again whenever something under an asset root changes.
//!
//! Each pass looks at every model. The cache makes that cheap, and knows about buffers, textures
//! and settings, so no event has to be traced to the models that it concerns.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use bevy_polybake::bake::Outputs;
use file_id::{FileId, get_file_id};
use notify_debouncer_full::notify::{ErrorKind, RecommendedWatcher, RecursiveMode};
use notify_debouncer_full::{DebounceEventResult, Debouncer, RecommendedCache, new_debouncer};

use crate::arguments::Bake;
use crate::bake::{self, Unchanged};
use crate::{About, Failure, Outcome, console, print};

/// How long a save gets to finish.
const SETTLE: Duration = Duration::from_millis(150);
/// How often the roots are checked for having been deleted or replaced, which sends no reliable event.
const ROOT_POLL_INTERVAL: Duration = Duration::from_millis(250);

pub fn run(arguments: &Bake, as_json: bool) -> Result<Outcome, Failure> {
    let (sender, events) = mpsc::channel();
    let mut watcher = new_debouncer(SETTLE, None, sender).about(Path::new("--watch"))?;
    let locate_root = |path: &PathBuf| {
        std::path::absolute(arguments.root.locate(path)?.0.0.join(".")).about(path)
    };
    let named_roots: BTreeSet<PathBuf> =
        arguments.paths.iter().map(locate_root).collect::<Result<_, Failure>>()?;
    let mut roots = WatchedRoots::default();
    roots.refresh(&named_roots, &mut watcher)?;
    let matters = |batch: DebounceEventResult, roots: &WatchedRoots| {
        let output = fs::canonicalize(&arguments.output)
            .ok()
            .filter(|output| !roots.0.keys().any(|root| root.starts_with(output)));
        let extras = arguments.report.iter().chain(&arguments.depfile);
        let extras: Vec<_> = extras.flat_map(fs::canonicalize).collect();
        let is_own = |path: &Path| {
            output.as_ref().is_some_and(|output| path.starts_with(output))
                || path.extension().is_some_and(|found| found == "polybake")
                || extras.iter().any(|own| own == path)
        };
        // Reading a source is an event too. After a fault in the watcher, anything may have changed.
        batch.map_or(true, |events| {
            events.iter().any(|event| {
                event.need_rescan()
                    || !event.kind.is_access() && !event.paths.iter().all(|path| is_own(path))
            })
        })
    };

    let (mut unchanged, outputs) = (Unchanged::List, Outputs::default());
    loop {
        let outcome = bake::run(arguments, as_json, unchanged, &outputs);
        for path in outputs.delete_orphans() {
            console::note(format!("Deleted {}, which no source needs any more.", path.display()));
        }
        print(outcome, as_json);
        if std::mem::replace(&mut unchanged, Unchanged::Omit) == Unchanged::List {
            console::note("Watching for changes; press Ctrl+C to stop.");
        }
        loop {
            let has_changed =
                events.recv_timeout(ROOT_POLL_INTERVAL).is_ok_and(|batch| matters(batch, &roots));
            if roots.refresh(&named_roots, &mut watcher)? || has_changed {
                break;
            }
        }
        events.try_iter().for_each(drop);
    }
}

/// The directory behind each watched path. A watch ends with its directory, and does not pass to a
/// new one of the same name.
#[derive(Default)]
struct WatchedRoots(BTreeMap<PathBuf, DirectoryIdentity>);

/// A file system may reuse an ID at once, but not with the same creation time.
type DirectoryIdentity = (FileId, Option<SystemTime>);

impl WatchedRoots {
    /// Watches those of `roots` that exist now. Returns whether any has appeared, gone or been replaced.
    fn refresh(
        &mut self,
        roots: &BTreeSet<PathBuf>,
        watcher: &mut Debouncer<RecommendedWatcher, RecommendedCache>,
    ) -> Result<bool, Failure> {
        let identify = |root: &PathBuf| {
            let identity = (get_file_id(root).ok()?, fs::metadata(root).ok()?.created().ok());
            Some((fs::canonicalize(root).ok()?, identity))
        };
        let current: BTreeMap<_, _> = roots.iter().filter_map(identify).collect();
        if current == self.0 {
            return Ok(false);
        }
        std::mem::take(&mut self.0).keys().for_each(|root| _ = watcher.unwatch(root));
        for (root, identity) in current {
            match watcher.watch(&root, RecursiveMode::Recursive) {
                Ok(()) => _ = self.0.insert(root, identity),
                // It is being deleted, and the next refresh tries again.
                Err(error) if matches!(error.kind, ErrorKind::PathNotFound) => {}
                Err(error) => return Err(error).about(&root),
            }
        }
        Ok(true)
    }
}
