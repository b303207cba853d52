//! The names that the docs of 0.1 show, used as they were there.

use std::path::Path;

use bevy::prelude::*;
use bevy_polybake::bake::{self, Baker, Goal, Manner, Settings};
use bevy_polybake::format::{Folder, Source};
use bevy_polybake::plugin::{BakeProcess, Lod, LodChain};
use bevy_polybake::prelude::*;
use bevy_polybake::{fit, sparsify, strip};

use crate::harness::{Game, Parts};
use crate::support::shapes::Shape;
use crate::support::{Scratch, pebble, plain};

#[test]
fn the_library_is_called_as_before() {
    let scratch = Scratch::new();
    scratch.save("a.glb", plain(pebble(3).smooth()));
    let (path, root, settings) =
        (Path::new("a.glb"), Folder(scratch.path("")), Settings::default());
    let source = Source::read(path, &root).unwrap();
    let level = bake::simplify(&source.model, path, &settings, Goal::Pixels(32)).unwrap();
    assert!(level.triangles < level.source_triangles / 4);
    assert!(
        bake::predict(&source.model, path, &settings, &[32]).unwrap()[0] < level.source_triangles
    );

    let baker = Baker::new(settings).unwrap().in_manner(Manner::Draft);
    let (baked, meshes) = baker.bake_document(path, &root, &()).unwrap();
    assert!(meshes[0].levels.is_sorted_by(|finer, coarser| finer.triangles > coarser.triangles));
    assert!(baked.document.into_glb().unwrap().len() > scratch.read("a.glb").len());

    let cloud = Vec::from_iter(pebble(3).positions().iter().map(|point| point.as_dvec3())).into();
    let surface = fit::fit(&cloud, &fit::Settings { triangles: Some(60), ..default() }).unwrap();
    assert_eq!(surface.geometry.triangles().len(), 60);
    let schedule = strip::Schedule { temperature: 0.35, sweeps: 8, rounds: 1, unstable: 0.01 };
    assert_eq!(
        strip::strips_with(&[[0, 1, 2], [2, 1, 3]], strip::Mode::Shortest, &schedule).len(),
        1
    );
    let graph = sparsify::Graph::of_triangles(&cloud.positions, pebble(3).triangles());
    let ranking = sparsify::Ranking::new(&graph, &default()).unwrap();
    assert!(ranking.kept(ranking.epsilon_for(0.5)).len() < graph.edges().len());
}

#[test]
fn a_game_reads_proxies_and_drafts_as_before() {
    #[derive(Resource, Default)]
    struct ProxyCount(usize);

    fn count_proxies(
        parts: Query<&Lod>,
        chains: Res<Assets<LodChain>>,
        mut count: ResMut<ProxyCount>,
    ) {
        let chains =
            parts.iter().filter(|lod| lod.primitive == 0).filter_map(|lod| chains.get(&lod.chain));
        count.0 = chains.filter(|chain| chain.proxy.is_some() && !chain.draft).count();
    }

    let scratch = Scratch::new();
    scratch.save("in/a.glb", plain(pebble(3).smooth()));
    scratch.write("in/polybake.ron", "(proxy: 40)");
    let more = |app: &mut App| {
        app.add_plugins(LodDiagnosticsPlugin)
            .init_resource::<ProxyCount>()
            .add_systems(PostUpdate, count_proxies.after(LodSystems::Choose));
    };
    let mut game = Game::new(&scratch.path("in"), Parts { more: Some(more), ..default() });
    let root = game.spawn("a.glb");
    game.world().insert_resource(LodSettings { enabled: true, bias: 1.0, custom_materials: false });
    game.world().entity_mut(root).insert(LodControl::Force(1));
    game.run_until(|game| {
        game.world().resource::<ProxyCount>().0 == 1 && game.drawn().level() == 1
    });
    assert_eq!(BakeProcess::type_path(), "bevy_polybake::BakeProcess");
}
