//! Every kind of image is drawn as what it shows, and one that cannot be is drawn as noise.

use std::io::Cursor;

use bevy_polybake::format::{Document, Source};
use bevy_polybake::mesh::{Geometry, ImageError, Stance};
use glam::Vec3;
use image::{ImageFormat, RgbImage};
use serde_json::json;

use crate::probe::{Baked, errors};
use crate::support::grey;
use crate::support::shapes::{Shape, single};

/// Returns a flat sheet whose UVs are uneven, with the image under the extension that its format needs.
fn sheet(image: Vec<u8>, extension: Option<&str>) -> Document {
    single("sheet", |document| {
        let source = json!({ "source": document.add_image(image) });
        let texture =
            extension.map_or(source.clone(), |name| json!({ "extensions": { name: source } }));
        let mut material = grey();
        material["pbrMetallicRoughness"] = json!({ "metallicFactor": 0, "baseColorTexture": { "index": document.push("textures", texture) } });
        vec![(Geometry::grid(16, 16, |uv| (uv + 0.3 * uv * uv).extend(0.0)).smooth(), material)]
    })
}

/// Eight pixels a side: green above, and blue below.
fn halves() -> RgbImage {
    RgbImage::from_fn(8, 8, |_, y| if y < 4 { [0, 255, 0] } else { [0, 0, 255] }.into())
}

fn encoded(image: &RgbImage, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

/// Returns a KTX2 file of one level, in a Vulkan `format` or else in UASTC.
fn ktx2(side: u32, format: u32, data: &[u8], with_zstd: bool) -> Vec<u8> {
    // One raw block is the simplest frame of Zstandard.
    let block = ((data.len() as u32) << 3 | 1).to_le_bytes();
    let frame = [&[0x28, 0xb5, 0x2f, 0xfd, 0, 0], &block[..3], data].concat();
    let (stored, scheme) = if with_zstd { (&frame[..], 2) } else { (data, 0) };
    let header = [format, 1, side, side, 0, 0, 1, 1, scheme, 104, 44, 0, 0, 0, 0, 0, 0];
    let level = [148, 0, stored.len() as u32, 0, data.len() as u32, 0];
    let (model, block) = if format == 0 { (166, 0x0303) } else { (1, 0) };
    let descriptor =
        [44, 0, 40 << 16 | 2, 0x2_0100 | model, block, 16, 0, 127 << 16, 0, 0, u32::MAX];
    let words = [&header[..], &level, &descriptor].concat().into_iter().flat_map(u32::to_le_bytes);
    b"\xabKTX 20\xbb\r\n\x1a\n".iter().copied().chain(words).chain(stored.iter().copied()).collect()
}

/// The blocks of [`halves`], each in UASTC's mode for one colour.
fn uastc() -> Vec<u8> {
    let solid = |rgba: [u8; 4]| (u128::from(u32::from_le_bytes(rgba)) << 5 | 0x17).to_le_bytes();
    [[0, 255, 0, 255], [0, 0, 255, 255]].map(|color| [solid(color); 2].concat()).concat()
}

#[test]
fn each_format_shows_its_pixels() {
    let (rgba, basis) =
        (image::DynamicImage::from(halves()).into_rgba8(), Some("KHR_texture_basisu"));
    // It calls a block 256 texels wide, but the format alone says how to read it.
    let mut odd_descriptor = ktx2(8, 43, &rgba, false);
    odd_descriptor[120] = 255;
    for (index, document) in [
        sheet(encoded(&halves(), ImageFormat::Png), None),
        sheet(encoded(&halves(), ImageFormat::Jpeg), None),
        sheet(encoded(&halves(), ImageFormat::WebP), Some("EXT_texture_webp")),
        sheet(ktx2(8, 0, &uastc(), false), basis),
        sheet(ktx2(8, 0, &uastc(), true), basis),
        sheet(ktx2(8, 43, &rgba, true), None),
        sheet(ktx2(8, 29, &halves(), false), None),
        sheet(odd_descriptor, None),
    ]
    .into_iter()
    .enumerate()
    {
        let source = Source::new(document).unwrap();
        let cloud = source.model.scene(&[Stance::Rest]).sample(50);
        assert_eq!((source.warnings(), cloud.colors.len()), (Vec::new(), 50), "image {index}");
        for (position, color) in cloud.positions.iter().zip(cloud.colors) {
            match position.y {
                ..0.4 => assert!(color.abs_diff_eq(Vec3::Y, 0.15), "image {index}: {color}"),
                0.8.. => assert!(color.abs_diff_eq(Vec3::Z, 0.15), "image {index}: {color}"),
                _ => {}
            }
        }
    }
}

#[test]
fn an_image_that_cannot_be_decoded_is_reported_before_anything_draws_it() {
    for (image, fault) in [
        (b"GIF".to_vec(), "format could not be determined"),
        (ktx2(16_385, 43, &[0; 4], false), "16385 × 16385 pixels are past the limit of 16384"),
        (encoded(&RgbImage::new(16_385, 1), ImageFormat::Png), "past the limit of 16384"),
    ] {
        let warnings = Source::new(sheet(image, None)).unwrap().warnings();
        assert!(
            warnings[0].starts_with("image 0 cannot be shown") && warnings[0].contains(fault),
            "{warnings:?}"
        );
    }
}

#[test]
fn an_image_that_cannot_be_decoded_makes_the_bake_more_careful() {
    let mut random = fastrand::Rng::with_seed(1);
    let tiles: Vec<u8> = (0..256).map(|_| random.choice([0, 255]).unwrap()).collect();
    let image = RgbImage::from_fn(64, 64, |x, y| [tiles[(y / 4 * 16 + x / 4) as usize]; 3].into());
    let whole = encoded(&image, ImageFormat::Png);
    let blind = Baked::new(sheet(whole[..whole.len() / 2].into(), None));

    // Its levels keep the promise under the image that the bake never saw.
    let scene = Source::new(sheet(whole, None)).unwrap().model.mesh_scene(0, 0);
    assert!(!blind.levels(0).is_empty());
    for (pixels, level) in blind.levels(0) {
        let errors =
            errors(&scene, &scene.meshes[0].with_geometries(level.geometries().cloned()), pixels);
        assert!(
            errors.within(ImageError::limits(0.001, pixels as f32)),
            "{errors:?} at {pixels} px"
        );
    }
}
