//! Scenes of corpus models, each timed twice, against their predictions.
//!
//! A shared machine changes its speed by a tenth within minutes, so they are timed in turns with
//! the scenes of the calibration, which has an app of its own.

use std::path::Path;

use bevy::prelude::*;
use bevy_polybake::plugin::calibrate::{Power, SCENES, Set, Studio};
use bevy_polybake::workload::{Attributes, CostProfile, Renderer};
use enum_map::EnumMap;
use maud::{Html, html};

use super::models::Model;
use crate::{Fallible, heading};

/// None of them is among those of calibration.
const SEEDS: std::ops::Range<u64> = 1_000_000..1_000_040;
const COLOURS: [&str; 3] = ["#1f77b4", "#d62728", "#2ca02c"];
/// A scene is timed again after this many others, which is about a minute.
const APART: usize = 5;

/// Returns the profile that it has made and tested.
pub fn run(
    studio: &mut Studio,
    power: Power,
    models: &[Model],
    folder: &Path,
) -> Fallible<CostProfile> {
    let renderers: Vec<Renderer> = EnumMap::from_fn(|renderer| renderer).into_values().collect();
    let seeds: Vec<u64> = SEEDS.collect();
    let turns = seeds.chunks(APART).flat_map(|some| [0, 1].map(|pass| (pass, some)));
    let turns: Vec<(usize, u64)> =
        turns.flat_map(|(pass, some)| some.iter().map(move |&seed| (pass, seed))).collect();
    let (mut passes, mut done) = ([Vec::new(), Vec::new()], 0);
    let profile = Studio::new(folder)?.calibrate(power, SCENES, &renderers, |share| {
        let due = (share * turns.len() as f32) as usize;
        for &(pass, seed) in &turns[std::mem::replace(&mut done, due)..due] {
            passes[pass].push(time(studio, seed, power, models, &renderers));
        }
    })?;
    let [first, second] = passes;
    heading("renderer | mean error | worst | linear model | noise | outside the calibration");
    let mut series = Vec::new();
    for (index, (&renderer, calibration)) in profile.renderers.iter().enumerate() {
        let (estimator, scenes) =
            (&calibration.estimator, || first.iter().map(|scene| &scene[index]));
        let misses = |found: &mut dyn Iterator<Item = f64>| {
            let misses =
                found.zip(scenes()).map(|(found, scene)| 100.0 * (found / scene.1 - 1.0).abs());
            misses.fold([0.0; 2], |[mean, worst], own| {
                [mean + own / first.len() as f64, own.max(worst)]
            })
        };
        let [mean, worst] = misses(&mut scenes().map(|scene| estimator.predict(&scene.0)));
        let [linear, _] = misses(&mut scenes().map(|scene| estimator.sum(&scene.0)));
        let [noise, _] = misses(&mut second.iter().map(|scene| scene[index].1));
        let outside = scenes().filter(|scene| !estimator.excesses(&scene.0).is_empty()).count();
        println!(
            "| {renderer:?} | {mean:.1}% | {worst:.0}% | {linear:.1}% | {noise:.1}% | {outside} of {} |",
            first.len()
        );
        series.push((
            renderer,
            scenes().map(|scene| [scene.1, estimator.predict(&scene.0)]).collect(),
        ));
    }
    std::fs::write(folder.join("cost.svg"), plot(&series).into_string())?;
    println!("\nThe plot is {}\n", folder.join("cost.svg").display());
    Ok(profile)
}

/// Returns the attributes and the milliseconds of one scene under each renderer.
fn time(
    studio: &mut Studio,
    seed: u64,
    power: Power,
    models: &[Model],
    renderers: &[Renderer],
) -> Vec<(Attributes, f64)> {
    let prop = |_: &mut World, random: &mut fastrand::Rng, triangles| {
        let fitting = models.iter().filter(|own| own.triangles.last() <= Some(&triangles));
        let lightest = models.iter().min_by_key(|own| own.triangles.last());
        let model = random.choice(fitting.collect::<Vec<_>>()).or(lightest);
        model.expect("there are models").prop(triangles)
    };
    let set = Set::new(studio, seed, power, prop);
    let times = renderers.iter().map(|&renderer| set.measure(studio, renderer)).collect();
    set.strike(studio);
    times
}

/// Draws predicted against measured milliseconds, on logarithmic axes.
fn plot(series: &[(Renderer, Vec<[f64; 2]>)]) -> Html {
    let all = || series.iter().flat_map(|own| own.1.as_flattened()).copied();
    let (low, high) = (all().fold(f64::MAX, f64::min) / 1.2, all().fold(0.0, f64::max) * 1.2);
    let along = |time: f64| (3400.0 * (time / low).ln() / (high / low).ln()).round() / 10.0;
    let ticks = (-2..5).flat_map(|power| [1.0, 2.0, 5.0].map(|own| own * 10f64.powi(power)));
    html! {
        svg xmlns="http://www.w3.org/2000/svg" width="410" height="400" viewBox="-55 -350 410 400" font-family="sans-serif" font-size="12" text-anchor="middle" {
            rect x="-55" y="-350" width="410" height="400" fill="white" {}
            @for tick in ticks.filter(|own| (low..high).contains(own)) {
                path d=(format!("M{0} 0v-340M0 -{0}h340", along(tick))) stroke="#ddd" {}
                text x=(along(tick)) y="16" { (tick) }
                text x="-16" y=(4.0 - along(tick)) { (tick) }
            }
            path d="M0 0L340 -340" stroke="#888" {}
            text x="170" y="38" { "measured, ms" }
            text x="170" y="-38" transform="rotate(-90)" { "predicted, ms" }
            @for (index, ((renderer, points), colour)) in series.iter().zip(COLOURS).enumerate() {
                g fill=(colour) {
                    text x="45" y=(index as f64 * 16.0 - 320.0) { (format!("{renderer:?}")) }
                    @for &[measured, predicted] in points {
                        circle cx=(along(measured)) cy=(-along(predicted)) r="2.5" opacity="0.7" {}
                    }
                }
            }
        }
    }
}
