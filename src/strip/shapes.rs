//! Meshes for the tests.

use proptest::prelude::*;

use super::network::{Network, around};

/// A grid of quads that is closed into a tube, so that strips can run in cycles.
pub fn tube(around: u32, along: u32) -> Vec<[u32; 3]> {
    let vertex = |x: u32, y: u32| y * around + x % around;
    let quad = |(x, y)| {
        [
            [vertex(x, y), vertex(x + 1, y), vertex(x, y + 1)],
            [vertex(x + 1, y), vertex(x + 1, y + 1), vertex(x, y + 1)],
        ]
    };
    (0..along).flat_map(|y| (0..around).map(move |x| (x, y))).flat_map(quad).collect()
}

/// Returns a surface with up to `flips` edges turned, and then `holes` triangles taken out.
pub fn roughened(
    mut triangles: Vec<[u32; 3]>,
    flips: usize,
    holes: usize,
    seed: u64,
) -> Vec<[u32; 3]> {
    let mut random = fastrand::Rng::with_seed(seed);
    for _ in 0..flips {
        let edge = random.u32(..3 * triangles.len() as u32);
        let Some(twin) = Network::new(&triangles).twin(edge) else { continue };
        let corners = [edge, twin, around(edge, 2), around(twin, 2)];
        let [a, b, c, d] = corners.map(|corner| triangles.as_flattened()[corner as usize]);
        if !triangles.iter().any(|own| own.contains(&c) && own.contains(&d)) {
            (triangles[edge as usize / 3], triangles[twin as usize / 3]) = ([a, d, c], [b, c, d]);
        }
    }
    random.shuffle(&mut triangles);
    triangles.truncate(triangles.len().saturating_sub(holes));
    triangles
}

/// Surfaces of up to 20 triangles: open or closed, regular or not, and some with holes.
pub fn small_surfaces() -> impl Strategy<Value = Vec<[u32; 3]>> {
    let closed = |around: u32, along: u32| {
        let (top, poles) = (around * along, around * (along + 1));
        let caps = (0..around).map(|x| (x, (x + 1) % around));
        let caps = caps.flat_map(|(a, b)| [[b, a, poles], [top + a, top + b, poles + 1]]);
        tube(around, along).into_iter().chain(caps).collect()
    };
    let tubes = [(3, 2), (3, 3), (4, 2), (5, 2), (7, 1)].map(|(x, y)| tube(x, y));
    let balls = [(3, 1), (3, 2), (4, 1), (5, 1), (8, 0)].map(|(x, y)| closed(x, y));
    (prop::sample::select([tubes, balls].concat()), 0..16usize, 0..4usize, any::<u64>())
        .prop_map(|(triangles, flips, holes, seed)| roughened(triangles, flips, holes, seed))
}
