//! The `strip` command, end to end.

use bevy_polybake::mesh::Geometry;
use glam::Vec3;
use serde_json::Value;

use crate::support::shapes::{Shape, around_y, geometry};
use crate::support::{Scratch, pebble, plain};

fn obj(geometry: &Geometry) -> String {
    let positions = geometry.positions().iter().map(|Vec3 { x, y, z }| format!("v {x} {y} {z}\n"));
    let face = |&[a, b, c]: &[u32; 3]| format!("f {} {} {}\n", a + 1, b + 1, c + 1);
    positions.chain(geometry.triangles().iter().map(face)).collect()
}

/// A grid whose quads are split either way at random, so that no strips are obvious.
fn rough_sheet() -> Geometry {
    let (sheet, mut random) =
        (Geometry::grid(40, 40, |uv| uv.extend(0.0)), fastrand::Rng::with_seed(1));
    let split = |&[[a, b, c], [_, d, _]]: &[[u32; 3]; 2]| {
        if random.bool() { [[a, b, c], [b, d, c]] } else { [[a, b, d], [a, d, c]] }
    };
    geometry(
        sheet.positions().to_vec(),
        sheet.triangles().as_chunks().0.iter().flat_map(split).collect(),
    )
}

/// Returns the vertex numbers of each `t` line, counted from 0.
fn strips_in(objf: Vec<u8>) -> Vec<Vec<u32>> {
    let numbers = |line: &str| line.split(' ').map(|own| own.parse::<u32>().unwrap() - 1).collect();
    let text = String::from_utf8(objf).unwrap();
    text.lines().filter_map(|line| line.strip_prefix("t ")).map(numbers).collect()
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort_unstable();
    items
}

/// Returns the triangles of a file's first primitive as the bits of all their attributes, in their
/// winding.
fn faces(scratch: &Scratch, name: &str) -> Vec<[Vec<u32>; 3]> {
    let model = scratch.open(name).model;
    let geometry = &model.meshes[0].primitives[0].geometry;
    let corner = |vertex: u32| -> Vec<u32> {
        let attributes = geometry.attributes().iter();
        let values =
            attributes.flat_map(|own| &own.values[own.width * vertex as usize..][..own.width]);
        values.map(|value| (value + 0.0).to_bits()).collect()
    };
    let turned = |&[a, b, c]: &[u32; 3]| {
        [[a, b, c], [b, c, a], [c, a, b]].map(|own| own.map(corner)).into_iter().min().unwrap()
    };
    sorted(geometry.triangles().iter().map(turned))
}

fn number(report: &Value, name: &str) -> u64 {
    report[name].as_u64().unwrap()
}

#[test]
fn every_mode_keeps_each_triangle_with_its_winding_and_seams() {
    let scratch = Scratch::new();
    let tube = Geometry::grid(13, 9, |uv| around_y(uv.x, 1.0, uv.y)).smooth();
    let mut triangles = tube.triangles().to_vec();
    triangles.iter_mut().step_by(17).for_each(|triangle| triangle.swap(0, 1));
    triangles.extend([triangles[40], [triangles[60][0], triangles[60][1], 0]]);
    scratch.save("in.glb", plain(Geometry::new(tube.attributes().to_vec(), triangles).unwrap()));
    for mode in ["cache", "shortest", "sequential"] {
        for effort in ["fast", "normal", "max"] {
            let run =
                scratch.run(&format!("strip in.glb -o out.glb --mode {mode} --effort {effort}"));
            assert_eq!(run.code, 0, "{}", run.err);
            assert!(faces(&scratch, "out.glb") == faces(&scratch, "in.glb"), "{mode} {effort}");
        }
    }
}

#[test]
fn each_mode_is_best_at_what_it_prices() {
    let scratch = Scratch::new();
    scratch.save("in.glb", plain(pebble(4).smooth()));
    let run = |flags: &str| scratch.run(&format!("strip in.glb -o out.glb --json {flags}")).json();
    let (draft, cache, shortest) =
        (run("--effort fast"), run("--mode cache"), run("--mode shortest"));
    assert!(number(&shortest, "indices") < number(&cache, "indices"));
    assert!(number(&cache, "shaded_vertices") < number(&shortest, "shaded_vertices"));
    for name in ["indices", "shaded_vertices"] {
        assert!(number(&cache, name) < number(&draft, name), "{name}");
    }
}

#[test]
fn a_sequential_objf_file_has_two_indices_more_than_triangles_in_each_strip() {
    let (scratch, rock) = (Scratch::new(), pebble(3));
    scratch.write("in.obj", obj(&rock));
    let report = scratch.run("strip in.obj -o out.objf --mode sequential --json").json();
    let strips = strips_in(scratch.read("out.objf"));
    assert_eq!(strips.len() as u64, number(&report, "strips"));
    let written = strips.iter().flat_map(|strip| strip.windows(3)).map(|own| sorted(own.to_vec()));
    assert_eq!(sorted(written), sorted(rock.triangles().iter().map(|&own| sorted(own))));
}

#[test]
fn the_annealers_flags_take_effect_and_are_checked() {
    let scratch = Scratch::new();
    scratch.write("in.obj", obj(&rough_sheet()));
    let run = |flags: &str| {
        scratch.run(&format!("strip in.obj -o out.objf --mode sequential --json {flags}"))
    };
    let usual = number(&run("--effort normal").json(), "strips");
    for flags in ["--temperature 0.11", "--sweeps 4", "--sweeps 40 --rounds 1"] {
        assert!(number(&run(flags).json(), "strips") > usual, "{flags}");
    }
    let [stopped, whole] = ["1", "0"].map(|share| {
        number(&run(&format!("--sweeps 8 --rounds 20 --unstable {share}")).json(), "strips")
    });
    assert!(stopped > whole);

    for flags in
        ["--temperature 0", "--temperature NaN", "--unstable 2", "--rounds 0", "--sweeps x"]
    {
        let refused = run(flags);
        assert!(
            refused.code == 2 && refused.err.contains(flags.split(' ').next().unwrap()),
            "{flags}"
        );
    }
}

#[test]
#[ignore = "needs the corpus"]
fn the_papers_meshes_take_fewer_strips_than_in_the_paper() {
    let corpus = std::fs::canonicalize(
        std::env::var("POLYBAKE_CORPUS").expect("POLYBAKE_CORPUS is not set"),
    );
    let (corpus, scratch) = (corpus.unwrap(), Scratch::new());
    for (name, effort, most) in [
        ("bench/stanford-bunny.obj", "normal", 4404),
        ("bench/stanford-bunny.obj", "max", 3200),
        ("strips/triceratops.obj", "max", 557),
        ("strips/f-16.obj", "max", 305),
    ] {
        let path = corpus.join(name);
        let flags = ["-o", "out.objf", "--mode", "sequential", "--effort", effort];
        let run = scratch.run_with(["strip", path.to_str().unwrap()].into_iter().chain(flags));
        assert_eq!(run.code, 0, "{}", run.err);
        let count = strips_in(scratch.read("out.objf")).len();
        assert!(count <= most, "{name} has {count} strips at {effort} effort");
    }
}
