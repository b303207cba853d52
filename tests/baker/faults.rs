//! Kills, full disks, damaged caches and rivals: no file is ever wrong, and the next run is clean.

#![cfg(unix)]

use std::collections::BTreeMap;
use std::fs;
use std::process::{Child, Stdio};
use std::time::Instant;

use bevy_polybake::bake::{BakeError, Baker, Batch, Input, Progress, Settings};
use bevy_polybake::format::Folder;

use crate::files::save_kit_piece;
use crate::support::shapes::Shape;
use crate::support::{Scratch, pebble, plain};

type Tree = BTreeMap<String, Vec<u8>>;
/// Takes a cache entry and another one, and returns what becomes of the first.
type Damage = fn(&[u8], &[u8]) -> Vec<u8>;

const BAKE: &str = "bake in -o out";

/// A project whose sources have changed since its last bake.
struct Project {
    scratch: Scratch,
    /// The output before the change, and as a clean run makes it now.
    old: Tree,
    clean: Tree,
}

impl Project {
    fn new() -> Self {
        let scratch = Scratch::new();
        save_kit_piece(&scratch, "in/kit/tile.gltf");
        scratch.write(
            "in/polybake.ron",
            r#"(tolerance: 0.01, overrides: [(path: "*.gltf", skip: true)])"#,
        );
        // One small search is enough, and keeps a hundred runs quick.
        let [old, clean] = [0, 1].map(|detail| {
            scratch.save("in/a.glb", plain(pebble(detail).smooth()));
            scratch.save("in/b.gltf", plain(pebble(3 + detail)));
            assert_eq!(scratch.run(&format!("{BAKE} --no-cache")).code, 0);
            let tree = scratch.tree("out");
            fs::remove_dir_all(scratch.path("out")).unwrap();
            tree
        });
        Self { scratch, old, clean }
    }

    /// Puts back the old output, without the kit, and empties the cache.
    fn rewind(&self) {
        ["out", "cache"].iter().for_each(|name| _ = fs::remove_dir_all(self.scratch.path(name)));
        for (name, bytes) in self.old.iter().filter(|file| !file.0.contains('/')) {
            self.scratch.write(&format!("out/{name}"), bytes);
        }
    }

    fn start(&self, line: &str) -> Child {
        self.scratch.command().args(line.split(' ')).stdout(Stdio::null()).spawn().unwrap()
    }

    /// Checks that each file is old or new, and a `.gltf` of one age with its buffer. Returns the hidden files.
    fn assert_whole(&self) -> usize {
        let (hidden, now): (Tree, Tree) =
            self.scratch.tree("out").into_iter().partition(|file| file.0.contains(".polybake-"));
        for name in now.keys() {
            let buffer = format!("{name}.bin");
            let fits = |age: &Tree| [name, &buffer].iter().all(|&own| now.get(own) == age.get(own));
            assert!(fits(&self.old) || fits(&self.clean), "{name}");
        }
        hidden.len()
    }

    fn assert_recovers(&self) {
        let run = self.scratch.run(BAKE);
        assert!(run.code == 0 && run.err.is_empty(), "{}", run.err);
        assert!(self.scratch.tree("out") == self.clean);
    }
}

#[test]
fn a_kill_at_any_time_leaves_whole_files() {
    let project = Project::new();
    let start = Instant::now();
    project.assert_recovers();
    let (duration, mut interrupted) = (start.elapsed(), 0);
    for step in 0..24 {
        project.rewind();
        let mut child = project.start(BAKE);
        std::thread::sleep(duration * step / 22);
        child.kill().unwrap();
        interrupted += usize::from(!child.wait().unwrap().success());
        project.assert_whole();
        project.assert_recovers();
    }
    assert!(interrupted > 0);
}

/// A limit on the size of files ends the process in the middle of the first write that passes it.
#[test]
fn a_kill_in_the_middle_of_a_write_leaves_whole_files() {
    let (project, mut unfinished) = (Project::new(), 0);
    for (blocks, flags) in [0, 1, 4, 8, 12].into_iter().flat_map(|n| [(n, ""), (n, " --no-cache")])
    {
        project.rewind();
        let run =
            project.scratch.run_limited(&format!("ulimit -f {blocks}"), &format!("{BAKE}{flags}"));
        assert_eq!(run.code, -1);
        unfinished += project.assert_whole();
        project.assert_recovers();
        assert!(project.scratch.tree("cache").keys().all(|name| name.ends_with(".polybake")));
    }
    assert!(unfinished > 0);
}

/// With its signal ignored, the same limit makes writes fail as a full disk does.
#[test]
fn a_full_disk_is_an_error_that_keeps_the_old_files() {
    let project = Project::new();
    for blocks in [0, 4, 12] {
        project.rewind();
        let run = project.scratch.run_limited(&format!("trap '' XFSZ; ulimit -f {blocks}"), BAKE);
        assert!(run.code == 1 && run.err.contains("cannot write out/b.gltf"), "{}", run.err);
        assert_eq!(project.assert_whole(), 0);
        assert!(project.scratch.read("out/b.gltf") == project.old["b.gltf"]);
        project.assert_recovers();
    }
}

#[test]
fn two_runs_at_once_share_a_cache_and_an_output() {
    let project = Project::new();
    for other in ["out", "out", "out", "elsewhere"] {
        project.rewind();
        let mut children = [BAKE, &BAKE.replace("out", other)].map(|line| project.start(line));
        assert!(children.iter_mut().all(|child| child.wait().unwrap().success()));
        assert!(["out", other].iter().all(|name| project.scratch.tree(name) == project.clean));
        project.assert_recovers();
    }
}

#[test]
fn a_damaged_cache_changes_nothing() {
    let project = Project::new();
    project.assert_recovers();
    let entries = project.scratch.tree("cache");
    assert!(entries.len() >= 4);
    let damages: [Damage; 5] = [
        |_, _| Vec::new(),
        |own, _| own[..own.len() / 2].into(),
        |own, _| vec![0; own.len()],
        |own, _| {
            own.iter().enumerate().map(|(at, byte)| byte ^ u8::from(at == own.len() / 2)).collect()
        },
        |_, other| other.into(),
    ];
    for damage in damages {
        project.rewind();
        for ((name, own), other) in entries.iter().zip(entries.values().cycle().skip(1)) {
            project.scratch.write(&format!("cache/{name}"), damage(own, other));
        }
        project.assert_recovers();
    }
    project.rewind();
    project.scratch.write("cache", "a file where the folder should be");
    project.assert_recovers();
}

#[test]
fn a_panic_is_one_files_error() {
    struct Fragile;
    impl Progress for Fragile {
        fn planned(&self, work: u64) {
            assert!(work != 32, "a bug");
        }
    }
    let (scratch, mut settings) = (Scratch::new(), Settings::default());
    settings.cache.megabytes = 0;
    let (root, baker) = (Folder(scratch.path("in")), Baker::new(settings).unwrap());
    let inputs = [1, 0].map(|detail| {
        scratch.save(&format!("in/{detail}.glb"), plain(pebble(detail)));
        Input { root: &root, path: format!("{detail}.glb").into(), baker: &baker }
    });
    let results = Batch::new(&inputs, &scratch.path("out")).run(&Fragile, |_, _| {});
    assert!(
        matches!(&results[..], [Err(BakeError::Panicked(message)), Ok(_)] if message == "a bug")
    );
}
