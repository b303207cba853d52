//! The polycount network from outside: `predict`, `bake --draft` and `train`.

use bevy_polybake::bake::{Baker, CacheSettings, Manner, Progress, Settings};
use bevy_polybake::mesh::{Geometry, Role};
use bevy_polybake::meter::Usage;
use glam::Vec3;
use serde_json::{Value, json};

use crate::probe::{all_triangles, errors, open_edges};
use crate::support::shapes::{Shape, geometry, single};
use crate::support::{Scratch, arm, blue, pebble, plain, red};

fn triangles(scratch: &Scratch, command: &str) -> f64 {
    scratch.run(&format!("{command} --json")).json()["triangles"].as_f64().unwrap()
}

fn drafted(scratch: &Scratch, name: &str) -> Vec<bevy_polybake::mesh::Mesh> {
    assert_eq!(scratch.run(&format!("bake {name} -o out --draft")).code, 0);
    let output = scratch.open(&format!("out/{name}"));
    let levels = &output.get_mesh_group(0).unwrap().levels;
    assert!(levels.len() >= 2);
    levels.iter().map(|level| output.collect_level(level)).collect()
}

#[test]
fn a_prediction_is_near_what_the_search_finds_and_follows_size_and_tolerance() {
    let scratch = Scratch::new();
    scratch.save("rock.glb", plain(pebble(5).smooth()));
    let predict = |flags: &str| triangles(&scratch, &format!("predict rock.glb --pixels {flags}"));
    for pixels in ["32", "256"] {
        let found = triangles(&scratch, &format!("simplify rock.glb -o a.glb --pixels {pixels}"));
        assert!(
            (0.67..1.5).contains(&(predict(pixels) / found)),
            "{} for {found}",
            predict(pixels)
        );
    }
    assert!(
        predict("16") < predict("128")
            && predict("128") < predict("1024")
            && predict("4096") <= 8192.0
    );
    assert!(predict("128 --tolerance 0.008") < 0.7 * predict("128"));
    assert!(scratch.run("predict rock.glb --pixels 64").out.starts_with("8192 -> about "));
    assert_eq!(scratch.run("predict rock.glb").code, 2);
}

#[test]
fn a_draft_is_marked_and_never_passes_for_a_checked_bake() {
    let scratch = Scratch::new();
    scratch.save("rock.glb", plain(pebble(4).smooth()));
    let first_level = |command: &str| -> Value {
        let report = scratch.run(&format!("{command} --json")).json();
        report["files"][0]["meshes"][0]["levels"][0].clone()
    };
    assert_eq!(first_level("bake rock.glb -o out --draft")["errors"], json!(null));
    let (draft, link) =
        (scratch.read("out/rock.glb"), scratch.open("out/rock.glb").groups.remove(0));
    assert!(link.draft && link.levels.iter().all(|level| level.error.is_none()));
    assert!(scratch.run("inspect out/rock.glb").out.contains("draft"));
    assert_eq!(scratch.run("bake rock.glb -o out --check").code, 1);

    assert!(first_level("bake rock.glb -o out")["errors"]["nmse"].is_f64());
    assert!(!scratch.open("out/rock.glb").get_mesh_group(0).unwrap().draft);
    scratch.run("bake rock.glb -o out --draft");
    assert!(scratch.read("out/rock.glb") == draft);
}

#[test]
fn a_draft_draws_nothing_and_decodes_no_texture() {
    struct Unseen;
    impl Progress for Unseen {
        fn measured(&self, usage: Usage) {
            panic!("{usage:?}");
        }
    }
    let scratch = Scratch::new();
    let ball = pebble(4).smooth().having("TEXCOORD_0", |point| [point.x, point.y]);
    let textured = single("ball", |document| {
        // Its header is sound, so only decoding finds the fault.
        let whole =
            crate::support::shapes::png(32, |uv| (uv * 9.0).fract().extend(0.0).extend(1.0));
        let source = document.add_image(whole[..whole.len() / 2].into());
        let texture = document.push("textures", json!({ "source": source }));
        vec![(
            ball,
            json!({ "pbrMetallicRoughness": { "baseColorTexture": { "index": texture } } }),
        )]
    });
    scratch.save("a.glb", textured);
    let source = scratch.open("a.glb");
    let settings =
        Settings { cache: CacheSettings { megabytes: 0, folder: None }, ..Settings::default() };
    let bake = |manner, progress: &dyn Progress| {
        let baker = Baker::new(settings.clone()).unwrap().in_manner(manner);
        baker.bake_model(&source.model, "a.glb".as_ref(), progress).unwrap().meshes.remove(0).chain
    };
    assert!(bake(Manner::Draft, &Unseen).is_draft() && source.warnings().is_empty());
    assert!(!bake(Manner::Checked, &()).is_draft() && source.warnings().len() == 1);
}

#[test]
fn a_dense_draft_of_two_materials_stays_closed_and_looks_like_its_source() {
    let (scratch, ball) = (Scratch::new(), pebble(7).smooth());
    let half = |upper: bool| {
        let own = ball
            .triangles()
            .iter()
            .filter(|own| (ball.positions()[own[0] as usize].y > 0.2) == upper);
        Geometry::new(ball.attributes().to_vec(), own.copied().collect()).unwrap()
    };
    scratch.save("a.glb", single("ball", |_| vec![(half(true), red()), (half(false), blue())]));
    let (levels, scene) =
        (drafted(&scratch, "a.glb"), scratch.open("a.glb").model.mesh_scene(0, 0));
    for (level, link) in
        levels.iter().zip(&scratch.open("out/a.glb").get_mesh_group(0).unwrap().levels)
    {
        assert_eq!((level.primitives.len(), open_edges(level).len()), (2, 0));
        let nmse = errors(&scene, level, link.max_pixels).nmse;
        assert!(nmse < 2.0 * 1.024 / link.max_pixels as f32, "{nmse} at {} px", link.max_pixels);
    }
}

#[test]
fn a_draft_keeps_the_border_of_a_tile_and_the_weights_of_a_skin() {
    let scratch = Scratch::new();
    let hill = |x: f32, z: f32| Vec3::new(x, 0.2 * (4.0 * x).sin() * (5.0 * z).cos(), z);
    scratch.save("tile.glb", plain(Geometry::grid(50, 50, |uv| hill(uv.y, uv.x)).smooth()));
    for level in drafted(&scratch, "tile.glb") {
        assert!(open_edges(&level).len() == 200 && all_triangles(&level).count() < 3100);
    }
    scratch.save("arm.glb", arm(true));
    for level in drafted(&scratch, "arm.glb") {
        assert!(level.primitives[0].geometry.attribute(Role::Weights(0)).is_some());
    }
}

#[test]
fn a_model_with_no_area_or_no_size_gets_a_count_or_a_message() {
    let scratch = Scratch::new();
    let line = (0..90).map(|step| Vec3::X * step as f32);
    scratch
        .save("line.glb", plain(geometry(line, (0..88).map(|at| [at, at + 1, at + 2]).collect())));
    scratch.save("dot.glb", plain(geometry([Vec3::ONE; 3], vec![[0, 1, 2]; 50])));
    assert!((2.0..=88.0).contains(&triangles(&scratch, "predict line.glb --pixels 64")));
    let run = scratch.run("predict dot.glb --pixels 64");
    assert!(run.code == 1 && run.err.contains("shows no triangles"));
    assert_eq!(scratch.run("bake line.glb dot.glb -o out --draft").code, 0);
}

#[test]
fn weights_that_cannot_be_used_are_named_with_the_cause() {
    let scratch = Scratch::new();
    scratch.save("rock.glb", plain(pebble(2).smooth()));
    scratch.write("polybake.ron", r#"(network: "own.weights")"#);
    for (content, cause) in [(None, "cannot read"), (Some("text"), "not a file of weights")] {
        content.into_iter().for_each(|content| scratch.write("own.weights", content));
        for command in ["predict rock.glb --pixels 64", "bake rock.glb -o out"] {
            let run = scratch.run(command);
            assert!(
                run.code == 1 && run.err.contains("own.weights") && run.err.contains(cause),
                "{}",
                run.err
            );
        }
    }
}

#[cfg(feature = "train")]
#[test]
fn a_studio_trains_on_its_own_art_and_names_the_weights() {
    let scratch = Scratch::new();
    for (index, kit) in ["a", "b", "c", "d"].into_iter().enumerate() {
        let stretch = Vec3::new(0.2, 1.0, 0.1 + 0.05 * index as f32);
        scratch.save(
            &format!("art/{kit}/rock.glb"),
            plain(pebble(3).moved(|point| point * stretch).smooth()),
        );
        assert!(index > 0 || scratch.run("train art").err.contains("at least 4 models"));
    }
    scratch.write("art/a/broken.glb", "not a model");
    let run = scratch.run("train art -o art/own.weights --json");
    let evaluation = &run.json()["evaluation"];
    assert!(run.code == 0 && run.err.contains("broken.glb") && evaluation["by_source"] == true);
    assert_eq!(evaluation["sources"].as_object().unwrap().len(), 4);
    assert!(evaluation["network"]["median_relative_error"].as_f64().unwrap() < 0.5);

    let predict = || {
        [32, 64, 128].map(|pixels| {
            triangles(&scratch, &format!("predict art/b/rock.glb --root art --pixels {pixels}"))
        })
    };
    let shipped = predict();
    scratch.write("art/polybake.ron", r#"(network: "own.weights")"#);
    let found = triangles(&scratch, "simplify art/b/rock.glb -o a.glb --pixels 64");
    let own = predict();
    assert!(
        own != shipped && (0.6..1.6).contains(&(own[1] / found)),
        "{own:?}, {shipped:?} and {found}"
    );
}
