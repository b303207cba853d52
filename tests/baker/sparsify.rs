//! Resistances and sparsifiers against dense algebra, and the `sparsify` command.

use std::collections::BTreeSet;

use bevy_polybake::sparsify::{Draws, Edge, Graph, Ranking, Settings, SparsifyError, resistances};
use proptest::prelude::*;

use crate::corpus::{corpus, validator_errors};
use crate::fit::xyz;
use crate::solids::Lemniscate;
use crate::spectra::{barbell, exact_resistances, graph, projection_bound, spectral_error, torus};
use crate::support::{Scratch, pebble, plain};

/// Counts components by spreading the lowest label until nothing changes.
fn components(graph: &Graph, edges: &[Edge]) -> usize {
    let mut labels: Vec<usize> = (0..graph.positions().len()).collect();
    while let Some(edge) =
        edges.iter().find(|edge| labels[edge.ends[0] as usize] != labels[edge.ends[1] as usize])
    {
        let [from, to] = edge.ends.map(|end| labels[end as usize]);
        labels.iter_mut().filter(|label| **label == from).for_each(|label| *label = to);
    }
    BTreeSet::from_iter(labels).len()
}

#[test]
fn resistances_are_within_the_bound_of_the_pseudo_inverse_and_sum_to_one_less_than_the_vertices() {
    for (graph, projections) in
        [(torus(14), 128), (torus(14), 512), (barbell(30), 128), (barbell(30), 512)]
    {
        let estimates = resistances(&graph, projections, 0).unwrap();
        let errors = estimates
            .iter()
            .zip(exact_resistances(&graph))
            .map(|(&own, exact)| (f64::from(own) / exact - 1.0).abs());
        let mean = errors.clone().sum::<f64>() / estimates.len() as f64;
        assert!(mean < (2.0 / projections as f64).sqrt(), "{mean} with {projections}");
        let worst = errors.fold(0.0, f64::max);
        assert!(
            worst < projection_bound(estimates.len(), projections),
            "{worst} with {projections}"
        );
        let sum = estimates.iter().sum::<f32>() / (graph.positions().len() - 1) as f32;
        assert!((sum - 1.0).abs() < 0.03, "{sum}");
    }
}

#[test]
fn the_proven_draws_keep_every_quadratic_form_within_epsilon_and_fewer_do_not() {
    let graph = barbell(120);
    let ranking = |draws| {
        Ranking::new(&graph, &Settings { draws, connected: false, ..Settings::default() }).unwrap()
    };
    let proven = ranking(Draws::Proven);
    for epsilon in [0.5, 0.9] {
        assert!(spectral_error(&graph, &proven, epsilon) < epsilon);
    }
    assert!(proven.kept(0.9).len() < graph.edges().len() * 2 / 3);
    assert!(spectral_error(&graph, &ranking(Draws::Linear(2.0)), 0.5) > 0.5);
}

#[test]
fn the_default_keeps_the_papers_shares_and_its_weights_add_up() {
    let graph = torus(60);
    let ranking =
        Ranking::new(&graph, &Settings { connected: false, ..Settings::default() }).unwrap();
    let count = graph.edges().len() as f64;
    for (epsilon, share) in [(0.75, 0.98), (1.25, 0.79), (1.75, 0.54), (2.25, 0.37)] {
        assert!((ranking.kept(epsilon).len() as f64 / count - share).abs() < 0.02, "{epsilon}");
        let total: f64 = ranking.edges().iter().map(|edge| edge.weight(epsilon)).sum();
        assert!((total / count - 1.0).abs() < 0.04, "{epsilon}");
    }
    assert!(components(&graph, ranking.kept(2.25)) > 1);
}

#[test]
fn no_edges_and_senseless_settings_are_errors() {
    let error = |graph, settings| Ranking::new(&graph, &settings).unwrap_err();
    assert_eq!(error(graph(2, [[1, 1]]), Settings::default()), SparsifyError::NoEdges);
    let negative = Settings { draws: Draws::Linear(-1.0), ..Settings::default() };
    assert_eq!(
        error(torus(3), negative).to_string(),
        "`constant` is -1; use a finite number above 0"
    );
}

proptest! {
    #![proptest_config(crate::properties::cases(100))]

    #[test]
    fn a_small_graph_has_exact_resistances_and_keeps_its_components(
        edges in prop::collection::vec([0..30u32, 0..30u32], 1..70),
        share in 0.01..1.0,
    ) {
        let graph = graph(30, edges);
        prop_assume!(!graph.edges().is_empty());
        let found = resistances(&graph, 128, 0).unwrap();
        prop_assert!(found.iter().zip(exact_resistances(&graph)).all(|(&own, exact)| (f64::from(own) - exact).abs() < 1e-5));

        let ranking = Ranking::new(&graph, &Settings::default()).unwrap();
        let (kept, parts) = (ranking.kept(ranking.epsilon_for(share)), components(&graph, ranking.edges()));
        let tree = graph.positions().len() - parts;
        prop_assert!((found.iter().sum::<f32>() - tree as f32).abs() < 1e-3);
        prop_assert_eq!(components(&graph, kept), parts);
        prop_assert_eq!(kept.len(), tree.max((share * found.len() as f64).round() as usize));
    }
}

#[test]
fn the_command_writes_lines_by_persistence_and_a_table_of_all_edges() {
    let scratch = Scratch::new();
    // Its flat shading splits every vertex.
    scratch.save("rock.glb", plain(pebble(3)));
    let lines = |name| {
        let text = String::from_utf8(scratch.read(name)).unwrap();
        Vec::from_iter(text.lines().filter(|line| line.starts_with("l ")).map(String::from))
    };
    let report =
        scratch.run("sparsify rock.glb -o half.obj --keep 0.5 --table edges.csv --json").json();
    let [vertices, edges] =
        ["vertices", "source_edges"].map(|key| report[key].as_u64().unwrap() as usize);
    assert_eq!((edges, lines("half.obj").len()), (3 * vertices - 6, edges / 2));
    let table = String::from_utf8(scratch.read("edges.csv")).unwrap();
    assert_eq!(table.lines().filter(|row| row.ends_with(",0")).count(), edges / 2);

    scratch.run(&format!("sparsify rock.glb -o same.obj --epsilon {}", report["epsilon"]));
    assert_eq!(lines("same.obj"), lines("half.obj"));
    let run = scratch.run("sparsify rock.glb -o tree.obj --keep 0.1");
    assert!(run.code == 0 && run.err.contains("--disconnect"));
    assert_eq!(lines("tree.obj"), lines("half.obj")[..vertices - 1]);
    scratch.run("sparsify rock.glb -o dust.obj --keep 0.1 --disconnect");
    assert_eq!(lines("dust.obj").len(), (edges + 5) / 10);
    for flags in
        ["", "--keep 2", "--epsilon nan", "--keep 0.5 --epsilon 1", "--keep 1 --constant 0"]
    {
        assert_eq!(
            scratch.run(format!("sparsify rock.glb -o a.obj {flags}").trim()).code,
            2,
            "{flags}"
        );
    }
}

#[test]
fn points_give_the_edges_of_their_alpha_shape_on_any_thread_count() {
    let scratch = Scratch::new();
    scratch.write("scan.xyz", xyz(&Lemniscate::with_foci(5).cloud(1000, 0).positions));
    let edges = |alpha| {
        scratch.run(&format!("sparsify scan.xyz -o a.glb --keep 1 --json {alpha}")).json()["edges"]
            .as_u64()
    };
    assert!(Some(2900) < edges("--seed 0") && edges("--seed 0") < edges("--alpha 5"));
    let [one, three] = [1, 3].map(|threads| {
        scratch.output_on(threads, "sparsify scan.xyz -o a.glb --epsilon 2", "a.glb")
    });
    assert!(one == three);
}

#[test]
#[ignore = "needs the corpus and the validator"]
fn the_bunny_gives_a_valid_wireframe() {
    let (scratch, bunny) = (Scratch::new(), corpus("bench/stanford-bunny.obj"));
    let report = scratch
        .run_with([
            "sparsify",
            bunny.to_str().unwrap(),
            "-o",
            "a.glb",
            "--epsilon",
            "1.25",
            "--json",
        ])
        .json();
    let share = report["edges"].as_f64().unwrap() / report["source_edges"].as_f64().unwrap();
    assert!((share - 0.79).abs() < 0.02, "{share}");
    assert_eq!(validator_errors(&scratch.path("a.glb")), BTreeSet::new());
}
