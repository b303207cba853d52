//! What is timed. Each starts from `in/a.glb`, its bake `baked/a.glb`, and a `cache` of that bake.

use std::hint::black_box;
use std::path::Path;

use bevy_polybake::bake::{
    self, Baker, Batch, CacheSettings, Gallery, Goal, Input, Manner, Override, Settings,
};
use bevy_polybake::fit;
use bevy_polybake::format::Folder;
use bevy_polybake::mesh::{Geometry, Mesh, Scene, Stance};
use bevy_polybake::sparsify::{Graph, Ranking};
use bevy_polybake::strip::{self, Effort, Mode};

use super::game;
use crate::measure::timed;
use crate::peer::{self, plain_level};
use crate::support::Scratch;

/// Returns the seconds that count.
type Timing = fn(&Scratch) -> f64;

pub struct Feature {
    pub name: &'static str,
    pub library: fn(&Scratch),
    pub command: &'static str,
    pub plugin: Option<Timing>,
    pub peer: Option<(&'static str, Timing)>,
}

const NAME: &str = "a.glb";
const PLAIN_CHAIN: Option<(&str, Timing)> = Some(("the plain chain", plain_chain));
const PLAIN_LOAD: Option<(&str, Timing)> = Some(("Bevy loads the source", game::plain_load));
const ONE_LEVEL: Option<(&str, Timing)> =
    Some(("one meshopt level", |own| for_each(own, |geometry| plain_level(geometry, 0.1))));

pub const FEATURES: [Feature; 13] = [
    Feature {
        name: "load a bake",
        library: |own| _ = own.open("baked/a.glb"),
        command: "inspect baked/a.glb",
        plugin: Some(game::load_baked),
        peer: PLAIN_LOAD,
    },
    Feature {
        name: "cached bake",
        library: |own| run(own, &cached(own), false, None),
        command: "bake in -o out --cache cache",
        plugin: Some(game::load_cached),
        peer: PLAIN_LOAD,
    },
    Feature {
        name: "draft",
        library: |own| run(own, &peer::baker(Manner::Draft), false, None),
        command: "bake in -o out --no-cache --draft",
        plugin: Some(game::draft),
        peer: PLAIN_CHAIN,
    },
    Feature {
        name: "checked bake",
        library: |own| run(own, &peer::baker(Manner::Checked), false, None),
        command: "bake in -o out --no-cache",
        plugin: Some(game::bake),
        peer: PLAIN_CHAIN,
    },
    Feature {
        name: "cached, split",
        library: |own| run(own, &cached(own), true, None),
        command: "bake in -o out --cache cache --split",
        plugin: None,
        peer: None,
    },
    Feature {
        name: "cached, report",
        library: |own| run(own, &cached(own), false, Some(&Gallery::default())),
        command: "bake in -o out --cache cache --report out/a.html",
        plugin: None,
        peer: None,
    },
    Feature {
        name: "draft, proxy",
        library: |own| {
            let overrides = vec![Override { proxy: Some(100), ..Override::default() }];
            let baker = Baker::new(Settings { overrides, ..peer::settings() }).unwrap();
            run(own, &baker.in_manner(Manner::Draft), false, None);
        },
        command: "bake in -o out --no-cache --draft --proxy 100",
        plugin: None,
        peer: None,
    },
    Feature {
        name: "predict",
        library: |own| {
            let model = own.open("in/a.glb").model;
            bake::predict(&model, Path::new(NAME), &Settings::default(), &[128]).unwrap();
        },
        command: "predict in/a.glb --pixels 128",
        plugin: None,
        peer: ONE_LEVEL,
    },
    Feature {
        name: "simplify",
        library: |own| {
            let model = own.open("in/a.glb").model;
            bake::simplify(&model, Path::new(NAME), &Settings::default(), Goal::Pixels(128))
                .unwrap();
        },
        command: "simplify in/a.glb --pixels 128 -o out/a.glb",
        plugin: None,
        peer: ONE_LEVEL,
    },
    Feature {
        name: "compare",
        library: |own| {
            let drawn = own.open("baked/a.glb").create_model_at(128.0).scene(&[Stance::Rest]);
            black_box(bake::compare(&scene(own), &drawn, 128, 0).unwrap().errors(&drawn));
        },
        command: "compare in/a.glb baked/a.glb --pixels 128",
        plugin: None,
        peer: None,
    },
    Feature {
        name: "strip",
        library: |own| {
            for_each(own, |geometry| {
                black_box(strip::strips(geometry.triangles(), Mode::Cache, Effort::Normal));
            });
        },
        command: "strip in/a.glb -o out/a.glb",
        plugin: None,
        peer: Some(("meshopt's strips", |own| for_each(own, plain_strips))),
    },
    Feature {
        name: "fit",
        library: |own| _ = fit::fit_scene(&scene(own), &fit::Settings::default()).unwrap(),
        command: "fit in/a.glb -o out/a.glb",
        plugin: None,
        peer: None,
    },
    Feature {
        name: "sparsify",
        library: |own| _ = Ranking::new(&Graph::from(&scene(own)), &Default::default()).unwrap(),
        command: "sparsify in/a.glb --keep 0.5 -o out/a.glb",
        plugin: None,
        peer: None,
    },
];

fn scene(scratch: &Scratch) -> Scene {
    scratch.open("in/a.glb").model.scene(&[Stance::Rest])
}

fn cached(scratch: &Scratch) -> Baker {
    let cache = CacheSettings { folder: Some(scratch.path("cache")), ..CacheSettings::default() };
    Baker::new(Settings { cache, ..Settings::default() }).unwrap()
}

fn run(scratch: &Scratch, baker: &Baker, split: bool, gallery: Option<&Gallery>) {
    let inputs = [Input { root: &Folder(scratch.path("in")), path: NAME.into(), baker }];
    let output = scratch.path("out");
    let batch = Batch::new(&inputs, &output).split(split).showing(gallery);
    batch.run(&(), |_, _| {}).remove(0).unwrap();
}

/// Returns the seconds that it takes to read the source, and to `work` on each primitive.
fn for_each(scratch: &Scratch, work: impl Fn(&Geometry)) -> f64 {
    timed(|| scratch.open("in/a.glb").model.meshes.iter().flat_map(Mesh::geometries).for_each(work))
        .1
}

fn plain_strips(geometry: &Geometry) {
    let ordered = meshopt::optimize_vertex_cache_strip(geometry.indices(), geometry.vertex_count());
    black_box(meshopt::stripify(&ordered, geometry.vertex_count(), 0).ok());
}

/// Reads the source, and makes a plain level for each of the bake's.
fn plain_chain(scratch: &Scratch) -> f64 {
    let baked = scratch.open("baked/a.glb");
    let chain = || {
        for (index, mesh) in scratch.open("in/a.glb").model.meshes.iter().enumerate() {
            let levels =
                baked.get_mesh_group(index).into_iter().flat_map(|group| group.list_drawn_levels());
            peer::plain_chain(
                mesh,
                levels.map(|level| baked.collect_level(level).triangle_count()),
            );
        }
    };
    timed(chain).1
}
