//! OBJ, MTL, STL, PLY and XYZ. Every input goes to each reader.

#![no_main]

use std::path::Path;

use bevy_polybake::format::Shape;
use libfuzzer_sys::fuzz_target;
use polybake_fuzz::{Endings, round_trip};

// OBJ and MTL pass over each other's statements, so one text can be a model and its library.
fuzz_target!(init: polybake_fuzz::init(), |bytes: &[u8]| {
    let files = ["obj", "mtl", "stl", "ply", "xyz", "png"].map(|ending| (ending, bytes));
    for name in ["a.obj", "a.stl", "a.ply"] {
        round_trip(name, &Endings(&files));
    }
    for name in ["a.ply", "a.xyz"] {
        _ = Shape::read(Path::new(name), &Endings(&files));
    }
});
