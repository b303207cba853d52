//! Hulls for collision in baked files.

use bevy_polybake::bake::Settings;
use bevy_polybake::mesh::{Geometry, Stance};
use glam::{DVec3, Vec3};

use crate::corpus::validator_errors;
use crate::probe::Baked;
use crate::solids::{distance_from_points, is_closed_manifold, volume};
use crate::support::shapes::Shape;
use crate::support::{Scratch, arm, pebble, plain};

fn proxy(baked: &Baked) -> &Geometry {
    &baked.output.model.meshes[baked.get_group(0).proxy.unwrap()].primitives[0].geometry
}

fn with_proxy(proxy: u32) -> Settings {
    Settings { proxy, ..Settings::default() }
}

#[test]
fn a_proxy_is_a_small_solid_near_its_mesh_that_no_scene_draws() {
    let far_rock = pebble(3).smooth().moved(|point| point + Vec3::X * 500.0);
    let sheet = Geometry::grid(8, 8, |uv| uv.extend(0.0));
    for document in [plain(far_rock), arm(true), plain(sheet)] {
        let baked = Baked::with(document, with_proxy(80));
        let (hull, source) = (proxy(&baked), &baked.source.model.meshes[0]);
        assert!(hull.triangles().len() == 80 && is_closed_manifold(hull) && volume(hull) > 0.0);
        let points: Vec<DVec3> =
            source.primitives[0].geometry.positions().iter().map(|own| own.as_dvec3()).collect();
        assert!(distance_from_points(hull, &points) < 0.05);
        assert_eq!(
            baked.output.model.scene(&[Stance::Rest]).triangle_count(),
            source.triangle_count()
        );
    }
}

#[test]
fn a_small_solid_is_its_own_proxy() {
    let baked = Baked::with(plain(pebble(1)), with_proxy(80));
    let (hull, source) = (proxy(&baked), pebble(1));
    assert!(is_closed_manifold(hull) && hull.triangles().len() == source.triangles().len());
    assert_eq!(volume(hull), volume(&source));
}

#[test]
fn the_setting_is_checked_reported_and_undone_by_the_next_bake() {
    let scratch = Scratch::new();
    scratch.save("in/rock.glb", plain(pebble(3).smooth()));
    let meshes = |command: &str| scratch.run(command).json()["files"][0]["meshes"].clone();
    assert!(meshes("bake in -o none --json")[0]["proxy"].is_null());

    scratch.write("in/polybake.ron", r#"(overrides: [(path: "r*", proxy: 60)])"#);
    let report = meshes("bake in -o out --json");
    assert!(report[0]["proxy"] == 60 && report[0]["searched"] == false);
    assert_eq!(scratch.run("inspect out/rock.glb --json").json()["meshes"], report);
    assert!(scratch.run("inspect out/rock.glb").out.contains("proxy"));
    assert_eq!(scratch.run("bake out -o again").code, 0);
    assert!(scratch.read("again/rock.glb") == scratch.read("none/rock.glb"));

    scratch.write("in/polybake.ron", "(proxy: 3)");
    let run = scratch.run("bake in -o out");
    assert!(run.code == 1 && run.err.contains("`proxy` is 3"));
}

#[test]
#[ignore = "needs the validator"]
fn a_file_with_a_proxy_is_valid() {
    let scratch = Scratch::new();
    scratch.save("in/arm.glb", arm(true));
    scratch.bake("arm.glb", with_proxy(80));
    assert!(validator_errors(&scratch.path("out/arm.glb")).is_empty());
}
