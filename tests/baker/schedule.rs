//! The order in which a batch bakes, and what it expects.

use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use bevy_polybake::bake::{Baker, Batch, CacheSettings, Input, Progress, Settings};
use bevy_polybake::format::{Folder, Source};
use serde_json::json;

use crate::support::shapes::Shape;
use crate::support::{Scratch, edited, endless, pebble, plain};

#[derive(Default)]
struct Estimates(Mutex<Vec<Duration>>);

impl Progress for Estimates {
    fn remaining(&self, time: Duration) {
        self.0.lock().unwrap().push(time);
    }
}

#[test]
fn what_needs_no_search_ends_first_and_then_the_longest_whatever_its_size() {
    let scratch = Scratch::new();
    let padded =
        edited(plain(pebble(1).smooth()), |json| json["extras"] = json!("x".repeat(500_000)));
    scratch.save("in/short.glb", padded);
    scratch.save("in/long.glb", plain(pebble(3).smooth()));
    scratch.save("in/cached.glb", plain(pebble(2).smooth()));
    let cache = CacheSettings { folder: Some(scratch.path("cache")), ..Default::default() };
    let (root, baker) =
        (Folder(scratch.path("in")), Baker::new(Settings { cache, ..Default::default() }).unwrap());
    baker.bake(Path::new("cached.glb"), &root, &()).unwrap();

    let inputs = ["short.glb", "long.glb", "cached.glb"].map(|path| Input {
        root: &root,
        path: path.into(),
        baker: &baker,
    });
    let (order, estimates) = (Mutex::new(Vec::new()), Estimates::default());
    let results = Batch::new(&inputs, &scratch.path("out"))
        .within_memory(1)
        .run(&estimates, |input, _| order.lock().unwrap().push(input.path.clone()));
    assert_eq!(order.into_inner().unwrap(), ["cached.glb", "long.glb", "short.glb"].map(Path::new));
    assert!(results.into_iter().map(|own| own.unwrap().meshes[0].triangles).eq([32, 512, 128]));
    let estimates = estimates.0.into_inner().unwrap();
    assert!(
        estimates[0] > Duration::ZERO && estimates[estimates.len() - 1] < Duration::from_micros(1)
    );
}

#[test]
fn a_forecast_grows_with_the_work() {
    let baker = Baker::new(Settings::default()).unwrap();
    let forecast =
        |document| baker.forecast(&Source::new(document).unwrap().model, Path::new("")).unwrap();
    let all = [
        plain(pebble(1).smooth()),
        plain(pebble(3).smooth()),
        plain(pebble(5).smooth()),
        endless(),
    ]
    .map(forecast);
    assert!(all.array_windows().all(|[less, more]| 2 * less.time < more.time), "{all:?}");
    assert!(
        all[0].bytes < all[2].bytes && (50 << 20..500 << 20).contains(&all[2].bytes),
        "{all:?}"
    );
}
