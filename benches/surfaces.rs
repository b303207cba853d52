//! Time and accuracy of `fit` and `sparsify`.

use std::path::Path;

use bevy_polybake::fit::{self, Method, Settings};
use bevy_polybake::format::Shape;
use bevy_polybake::sparsify::{self, Draws, Graph, Ranking};
use glam::DVec3;

use crate::solids::{self, Lemniscate, diagonal, distance_from_points, distance_to_points};
use crate::{Fallible, corpus, heading, measure, picks, spectra};

const METHODS: [Method; 4] = [Method::Svm, Method::Grid, Method::Kohonen, Method::Alpha];

pub fn run() -> Fallible {
    picks::run(&[
        ("lemniscates", lemniscates),
        ("vectors", vectors),
        ("scans", scans),
        ("resistances", resistances),
        ("spectra", spectra),
        ("wireframes", wireframes),
    ])
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, String) {
    let (result, seconds) = measure::timed(work);
    (result, format!("{seconds:.2} s"))
}

/// Returns a distance as a share of the diagonal of the box around `points`.
fn share(distance: f64, points: &[DVec3]) -> String {
    format!("{:.3}%", 100.0 * distance / diagonal(points))
}

fn read(path: &Path) -> Fallible<Shape> {
    let (name, root) = corpus::locate(path);
    Ok(Shape::read(&name, &root)?)
}

fn lemniscates() -> Fallible {
    heading(
        "foci | method | vertices | parts | closed, outward | to the truth | from the truth | time",
    );
    let apart = Lemniscate { radius: 0.95, ..Lemniscate::with_foci(4) };
    let shapes =
        [4, 5, 6].map(|foci| (foci.to_string(), Lemniscate::with_foci(foci), &METHODS[..3]));
    for (name, shape, methods) in
        shapes.into_iter().chain([("4, apart".into(), apart, &METHODS[..1])])
    {
        let (cloud, unseen) = (shape.cloud(3000, 0), shape.cloud(10_000, 1).positions);
        let at_340_units = methods.iter().map(|&method| (method, Some(2 * 340 - 4)));
        for (method, triangles) in [(Method::Svm, None)].into_iter().chain(at_340_units) {
            let (surface, time) =
                timed(|| fit::fit(&cloud, &Settings { method, triangles, ..Settings::default() }));
            let fit::Surface { geometry, parts, .. } = &surface?;
            let is_solid = solids::is_closed_manifold(geometry)
                && solids::volume(geometry) > 0.0
                && solids::folds(geometry) == 0;
            let [to, from] = [shape.distance(geometry), distance_from_points(geometry, &unseen)]
                .map(|own| share(own, &unseen));
            println!(
                "| {name} | {method:?} | {} | {parts} | {is_solid} | {to} | {from} | {time} |",
                geometry.vertex_count()
            );
        }
    }
    Ok(())
}

fn vectors() -> Fallible {
    heading("most support vectors | used | width | to the truth | time");
    let shape = Lemniscate::with_foci(5);
    let cloud = shape.cloud(3000, 0);
    for support_vectors in [25, 50, 100, 200, 3000].map(Some) {
        let (surface, time) =
            timed(|| fit::fit(&cloud, &Settings { support_vectors, ..Settings::default() }));
        let surface = surface?;
        let [most, used] =
            [support_vectors, surface.support_vectors].map(Option::unwrap_or_default);
        let [width, to] = [surface.radius.unwrap_or_default(), shape.distance(&surface.geometry)]
            .map(|own| share(own, &cloud.positions));
        println!("| {most} | {used} | {width} | {to} | {time} |");
    }
    Ok(())
}

fn scans() -> Fallible {
    heading("cloud | points | method | triangles | to the points | from the points | time");
    for path in corpus::files_in(&corpus::folder("points")?) {
        let Shape::Points(cloud) = read(&path)? else { continue };
        let (name, points) = (corpus::name(&path), &cloud.positions);
        for method in METHODS {
            let (surface, time) =
                timed(|| fit::fit(&cloud, &Settings { method, ..Settings::default() }));
            let fit::Surface { geometry, origin, .. } = &surface?;
            let local: Vec<DVec3> = points.iter().map(|point| point - origin).collect();
            let [to, from] = [distance_to_points, distance_from_points]
                .map(|distance| share(distance(geometry, &local), points));
            println!(
                "| {name} | {} | {method:?} | {} | {to} | {from} | {time} |",
                points.len(),
                geometry.triangles().len()
            );
        }
    }
    Ok(())
}

fn resistances() -> Fallible {
    heading("graph | projections | mean error | worst error | bound | sum | n - 1");
    for (name, graph) in [("torus", spectra::torus(14)), ("barbell", spectra::barbell(30))] {
        let exact = spectra::exact_resistances(&graph);
        for projections in [128, 512] {
            let found = sparsify::resistances(&graph, projections, 0)?;
            let errors = || {
                found
                    .iter()
                    .zip(&exact)
                    .map(|(&own, exact)| 100.0 * (f64::from(own) / exact - 1.0).abs())
            };
            let (mean, worst) =
                (errors().sum::<f64>() / found.len() as f64, errors().fold(0.0, f64::max));
            let (bound, sum) = (
                100.0 * spectra::projection_bound(found.len(), projections),
                found.iter().sum::<f32>(),
            );
            println!(
                "| {name} | {projections} | {mean:.0}% | {worst:.0}% | {bound:.0}% | {sum:.1} | {} |",
                graph.positions().len() - 1
            );
        }
    }
    Ok(())
}

fn spectra() -> Fallible {
    heading("graph | draws | epsilon | edges kept | worst error of the quadratic form");
    for (name, graph) in [("torus", spectra::torus(16)), ("barbell", spectra::barbell(150))] {
        for draws in [Draws::Proven, sparsify::Settings::default().draws] {
            let ranking =
                Ranking::new(&graph, &sparsify::Settings { draws, ..Default::default() })?;
            for epsilon in [0.5, 0.9] {
                let error = spectra::spectral_error(&graph, &ranking, epsilon);
                println!(
                    "| {name} | {draws:?} | {epsilon} | {} | {error:.2} |",
                    kept(&ranking, epsilon)
                );
            }
        }
    }
    Ok(())
}

fn kept(ranking: &Ranking, epsilon: f64) -> String {
    format!("{:.0}%", 100.0 * ranking.kept(epsilon).len() as f64 / ranking.edges().len() as f64)
}

fn wireframes() -> Fallible {
    heading("shape | edges | kept at 0.75 | 1.25 | 1.75 | 2.25 | time");
    let row = |name: &str, graph: &dyn Fn() -> Fallible<Graph>| -> Fallible {
        let (ranking, time) =
            timed(|| -> Fallible<_> { Ok(Ranking::new(&graph()?, &Default::default())?) });
        let ranking = ranking?;
        let shares = [0.75, 1.25, 1.75, 2.25].map(|epsilon| kept(&ranking, epsilon));
        println!("| {name} | {} | {} | {time} |", ranking.edges().len(), shares.join(" | "));
        Ok(())
    };
    let models = corpus::models_in(&corpus::bench())
        .filter(|path| path.extension().is_some_and(|ending| ending == "obj"));
    for path in models.chain(corpus::files_in(&corpus::folder("points")?)) {
        row(&corpus::name(&path), &|| match read(&path)? {
            Shape::Surface(scene) => Ok(Graph::from(&scene)),
            Shape::Points(cloud) => {
                let (positions, triangles) = fit::alpha_complex(&cloud, None)?;
                Ok(Graph::of_triangles(&positions, &triangles))
            }
        })?;
    }
    row("torus of a million triangles", &|| Ok(spectra::torus(708)))
}
