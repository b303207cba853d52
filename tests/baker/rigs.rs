//! Skins, morph targets and material variants: looks that the rest pose does not show.

use bevy_polybake::format::Source;
use bevy_polybake::mesh::{Geometry, ImageError, Role, Stance};
use glam::{Vec3, Vec4};
use serde_json::json;

use crate::probe::{Baked, errors};
use crate::support::shapes::{Build, Shape, single};
use crate::support::{arm, edited, grey, morphing, plain};

/// Checks each level in the only pose of `scene`, and so from directions that the bake did not use,
/// against twice the limits.
fn assert_holds_in(baked: &Baked, scene: bevy_polybake::mesh::Scene) {
    // A size is that of the rest pose, and the pose is drawn at the same scale.
    let growth = scene.sphere(0).radius as f32 / baked.get_group(0).bounds.radius;
    for (pixels, level) in baked.reduced(0) {
        let (errors, limits) = (
            errors(&scene, level, (pixels as f32 * growth) as u32),
            ImageError::limits(0.002, pixels as f32),
        );
        assert!(errors.within(limits), "{errors:?} at {pixels} px");
    }
}

#[test]
fn a_bent_elbow_matches_with_or_without_its_clip() {
    let model = Source::new(arm(true)).unwrap().model;
    // Without the clip, the bake knows only of bends up to about 45°.
    for (with_clip, time) in [(true, 1.0), (false, 0.5)] {
        let baked = Baked::new(arm(with_clip));
        assert_holds_in(&baked, model.scene(&[Stance::Playing { clip: 0, time }]));
        for level in baked.list_drawn_levels(0) {
            let skinned = |instance: &&bevy_polybake::mesh::Instance| {
                instance.mesh == level.draws[0].mesh && instance.skin == Some(0)
            };
            assert!(!baked.output.model.instances.iter().find(skinned).unwrap().shown);
            let weights = baked.output.model.meshes[level.draws[0].mesh].primitives[0]
                .geometry
                .attribute(Role::Weights(0))
                .unwrap();
            assert!(
                weights.values.chunks(4).all(|own| (own.iter().sum::<f32>() - 1.0).abs() < 1e-6)
            );
        }
    }
}

#[test]
fn a_scaled_joint_does_not_change_the_sizes() {
    let usual = Baked::new(arm(false));
    let scaled =
        Baked::new(edited(arm(false), |json| json["nodes"][1]["scale"] = json!([128, 128, 128])));
    let sizes = |baked: &Baked| {
        baked.levels(0).iter().map(|level| (level.0, level.1.triangle_count())).collect::<Vec<_>>()
    };
    assert_eq!(
        (sizes(&usual), usual.get_group(0).bounds),
        (sizes(&scaled), scaled.get_group(0).bounds)
    );
}

#[test]
fn a_morph_target_on_a_flat_sheet_keeps_its_shape_and_name() {
    let sheet = Geometry::grid(32, 32, |uv| (uv * 2.0 - 1.0).extend(0.0)).smooth();
    let bump = morphing(&sheet, |point| {
        Vec3::Z * 0.5 * (-point.distance_squared(Vec3::X * 0.2) / 0.04).exp()
    });
    let baked = Baked::new(edited(plain(bump), |json| {
        json["meshes"][0]["extras"] = json!({ "targetNames": ["bump"] })
    }));
    assert_holds_in(&baked, baked.source.model.scene(&[Stance::Morphed(0)]));
    // From behind, the foot of the bump is a sliver against nothing.
    baked.assert_holds_unseen(0);
    for level in baked.list_drawn_levels(0) {
        assert_eq!(
            baked.output.document.json()["meshes"][level.draws[0].mesh]["extras"]["targetNames"],
            json!(["bump"])
        );
    }
}

#[test]
fn a_variant_with_a_texture_holds_the_uvs() {
    let sheet = single("sheet", |document| {
        let mut striped = grey();
        striped["pbrMetallicRoughness"]["baseColorTexture"] =
            document.texture(64, |uv| Vec3::splat((uv.x * 6.0).floor() % 2.0).extend(1.0));
        document.push("materials", striped);
        let wavy = |point: Vec3| [point.x + 0.04 * (point.y * 12.0).sin(), point.y];
        vec![(
            Geometry::grid(32, 32, |uv| uv.extend(0.0)).smooth().having("TEXCOORD_0", wavy),
            grey(),
        )]
    });
    let mapping =
        json!({ "KHR_materials_variants": { "mappings": [{ "material": 0, "variants": [0] }] } });
    let baked = Baked::new(edited(sheet, |json| {
        json["extensions"] =
            json!({ "KHR_materials_variants": { "variants": [{ "name": "striped" }] } });
        json["meshes"][0]["primitives"][0]["extensions"] = mapping;
    }));
    let mut scene = baked.source.model.scene(&[Stance::Rest]);
    scene.meshes[0].primitives[0].materials.remove(0);
    for (pixels, level) in baked.reduced(0) {
        let mut level = level.clone();
        assert_eq!(
            level.primitives[0].materials.remove(0).base_color,
            Vec4::new(0.6, 0.6, 0.6, 1.0)
        );
        assert!(
            errors(&scene, &level, pixels).within(ImageError::limits(0.002, pixels as f32)),
            "at {pixels} px"
        );
    }
}
