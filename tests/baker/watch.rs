//! `polybake bake --watch`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::Value;

use crate::command::{first_mesh, with_rock};
use crate::files::save_kit_piece;
use crate::support::shapes::Shape;
use crate::support::{Scratch, pebble, plain};

struct Watcher {
    child: Child,
    reports: Receiver<Value>,
}

impl Watcher {
    fn start(scratch: &Scratch, arguments: &str) -> Self {
        let mut command = scratch.command();
        command.args(["bake", "--watch", "--json"]).args(arguments.split(' '));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (sender, reports) = mpsc::channel();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        let mut parsed = lines.map(|line| serde_json::from_str(&line).unwrap());
        std::thread::spawn(move || parsed.try_for_each(|report| sender.send(report)));
        Self { child, reports }
    }

    fn wait_for(&self, wanted: impl Fn(&Value) -> bool) {
        while !wanted(&self.reports.recv_timeout(Duration::from_secs(120)).unwrap()) {}
    }

    /// Waits for a pass that bakes just these sources.
    fn wait_for_sources(&self, names: &[&str]) {
        self.wait_for(|report| {
            let files = report["files"].as_array().unwrap();
            files.iter().map(|file| &file["source"]).eq(names)
                && files.iter().all(|file| file["error"].is_null())
        });
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn watch_bakes_each_save_and_outlives_a_broken_one() {
    let scratch = with_rock();
    let watcher = Watcher::start(&scratch, "in -o out");
    watcher.wait_for(|report| first_mesh(report)["triangles"] == 512);
    let good = scratch.read("out/rock.glb");
    scratch.write("in/rock.glb", "glTF");
    watcher.wait_for(|report| report["files"][0]["error"].is_string());
    assert!(scratch.read("out/rock.glb") == good);
    scratch.save("in/rock.glb", plain(pebble(4).smooth()));
    watcher.wait_for(|report| first_mesh(report)["triangles"] == 2048);
    let baked = scratch.open("out/rock.glb");
    assert!(
        baked.model.meshes[baked.get_mesh_group(0).unwrap().levels[0].draws[0].mesh]
            .triangle_count()
            > 512
    );
}

#[test]
fn watch_follows_new_renamed_and_deleted_files() {
    let scratch = with_rock();
    let outputs = || scratch.tree("in/baked").into_keys().collect::<Vec<_>>();
    // What an earlier run wrote counts as written.
    scratch.run("bake in -o in/baked --draft");
    let watcher = Watcher::start(&scratch, "in -o in/baked --draft");
    watcher.wait_for_sources(&["in/rock.glb"]);

    ["in/kit/a.gltf", "in/kit/b.gltf"].iter().for_each(|name| save_kit_piece(&scratch, name));
    fs::rename(scratch.path("in/rock.glb"), scratch.path("in/stone.glb")).unwrap();
    watcher.wait_for_sources(&["in/kit/a.gltf", "in/kit/b.gltf", "in/stone.glb"]);
    fs::remove_file(scratch.path("in/kit/a.gltf")).unwrap();
    watcher.wait_for_sources(&["in/kit/b.gltf", "in/stone.glb"]);
    assert_eq!(outputs(), ["kit/b.gltf", "kit/b.gltf.bin", "maps/old atlas.png", "stone.glb"]);

    fs::remove_dir_all(scratch.path("in/kit")).unwrap();
    watcher.wait_for_sources(&["in/stone.glb"]);
    assert_eq!(outputs(), ["stone.glb"]);
}

#[test]
fn watch_deletes_nothing_that_it_did_not_write() {
    let scratch = with_rock();
    save_kit_piece(&scratch, "in/kit/a.gltf");
    scratch.write("out/maps/old atlas.png", scratch.read("in/maps/old atlas.png"));
    scratch.save("out/other.glb", plain(pebble(0)));
    let watcher = Watcher::start(&scratch, "in -o out --draft");
    watcher.wait_for_sources(&["in/kit/a.gltf", "in/rock.glb"]);

    fs::rename(scratch.path("in/kit"), scratch.path("in/.kit")).unwrap();
    watcher.wait_for_sources(&["in/rock.glb"]);
    // No pass may come between the edit and the deletion, or it would bake the rock again.
    scratch.write("in/rock.glb", "glTF");
    watcher.wait_for(|report| report["files"][0]["error"].is_string());
    scratch.write("out/rock.glb", "edited by hand");
    fs::remove_file(scratch.path("in/rock.glb")).unwrap();
    watcher.wait_for_sources(&[]);
    assert!(scratch.tree("out").keys().eq(["maps/old atlas.png", "other.glb", "rock.glb"]));
}

#[test]
fn watch_rewrites_the_report_and_deletes_the_levels_of_a_deleted_source() {
    let scratch = with_rock();
    let watcher = Watcher::start(&scratch, "in -o out --draft --split --report in/page.html");
    watcher.wait_for_sources(&["in/rock.glb"]);
    fs::rename(scratch.path("in/rock.glb"), scratch.path("in/stone.glb")).unwrap();
    watcher.wait_for_sources(&["in/stone.glb"]);
    let (page, outputs) =
        (String::from_utf8(scratch.read("in/page.html")).unwrap(), scratch.tree("out"));
    assert!(page.contains("in/stone.glb") && !page.contains("in/rock.glb"));
    assert!(outputs.len() > 2 && outputs.keys().all(|name| name.starts_with("stone.lod")));
}

#[test]
fn watch_keeps_the_outputs_while_its_root_is_missing_and_then_resumes() {
    let scratch = with_rock();
    let watcher = Watcher::start(&scratch, "in -o out --draft");
    watcher.wait_for_sources(&["in/rock.glb"]);
    fs::remove_dir_all(scratch.path("in")).unwrap();
    watcher.wait_for(|report| report["error"].is_string());
    assert!(scratch.path("out/rock.glb").exists());
    // The second save finds the new directory watched.
    for (detail, triangles) in [(1, 32), (2, 128)] {
        scratch.save("in/rock.glb", plain(pebble(detail)));
        watcher.wait_for(|report| first_mesh(report)["triangles"] == triangles);
    }
}
