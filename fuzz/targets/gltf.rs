//! glTF and GLB, with Draco, meshopt and textures.

#![no_main]

use std::path::Path;

use bevy_polybake::format::Shape;
use libfuzzer_sys::fuzz_target;
use polybake_fuzz::{Endings, round_trip};

// What follows the first zero in a `.gltf` is its buffer, so that the JSON can change in length.
fuzz_target!(init: polybake_fuzz::init(), |bytes: &[u8]| {
    let zero = bytes.iter().position(|&byte| byte == 0).filter(|_| !bytes.starts_with(b"glTF"));
    let (model, buffer) = zero.map_or((bytes, &[][..]), |at| (&bytes[..at], &bytes[at + 1..]));
    let files = Endings(&[("gltf", model), ("bin", buffer)]);
    round_trip("a.gltf", &files);
    if let Ok(Shape::Surface(scene)) = Shape::read(Path::new("a.gltf"), &files) {
        // This decodes the textures.
        scene.sample(4);
    }
});
