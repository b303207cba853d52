//! The level search as a source of labels for the polycount network.

use super::cache::Key;
use super::level::{Search, start};
use super::{BakeError, Baker, simplify};
use crate::decimate::Locks;
use crate::mesh::Scene;
use crate::meter::Meter;

impl Baker {
    /// Returns the fewest triangles that a whole `scene`, with its default `locks`, needs at each of
    /// the falling `sizes`.
    ///
    /// The search starts without a prediction. Results are cached, so labelling resumes where it stopped.
    pub(crate) fn fewest_triangles(
        &self,
        scene: &Scene,
        locks: &Locks,
        sizes: &[u32],
        tolerance: f32,
    ) -> Result<Vec<usize>, BakeError> {
        simplify::check(scene, 1)?;
        let key = Key::of("labels", &(scene, sizes, tolerance));
        if let Some(counts) = self.cache.get(key) {
            return Ok(counts);
        }
        let (mut decimator, source) = (None, scene.triangle_count());
        let count = |&pixels: &u32| {
            let meter = Meter::new(scene, pixels, 0);
            let decimator = decimator.get_or_insert_with(|| start(scene, locks, &meter, tolerance));
            let search = Search::new(decimator, scene, &meter, tolerance, None, &());
            search
                .and_then(|mut search| search.run(source - 1))
                .map_or(source, |passed| passed.triangles)
        };
        let counts: Vec<usize> = sizes.iter().map(count).collect();
        self.cache.put(key, &counts);
        Ok(counts)
    }
}
