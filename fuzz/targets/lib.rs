//! What the fuzz targets share.

use std::io;
use std::path::Path;

use bevy_polybake::format::{Document, Files, Source};

/// Keeps all work on the fuzzer's thread, since handing it over takes longer than most inputs do.
pub fn init() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread();
    pool.build_global().expect("nothing has run yet");
}

/// A folder in which files are told apart by their endings alone.
pub struct Endings<'a>(pub &'a [(&'a str, &'a [u8])]);

impl Files for Endings<'_> {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let found = self.0.iter().find(|file| path.extension().is_some_and(|own| own == file.0));
        found.map(|file| file.1.to_vec()).ok_or(io::ErrorKind::NotFound.into())
    }
}

/// Writes a document that was accepted, and reads it again, which must succeed.
pub fn reread(document: Document) -> Source {
    let glb = document.into_glb().expect("it is small");
    Source::read(Path::new("a.glb"), &Endings(&[("glb", &glb)])).expect("an output is readable")
}

/// Reads the model `name`. If it is accepted, its output must have the same triangles.
pub fn round_trip(name: &str, files: &Endings) {
    let Ok(source) = Source::read_unbaked(Path::new(name), files) else { return };
    source.warnings();
    let triangles = |source: &Source| source.model.scene(&source.model.stances(0)).triangle_count();
    assert_eq!(triangles(&source), triangles(&reread(source.document)));
}
