//! What the cost of drawing a mesh depends on, counted once.

use std::collections::{BTreeMap, HashSet};

use enum_map::EnumMap;
use glam::{UVec3, Vec3};

use super::attribute::Batch;

/// The cells along each side of the grids that outlines are made on, and their most triangles.
const OUTLINES: [(u32, usize); 2] = [(5, 100), (16, 1500)];
/// A sliver's sharpness counts up to this, since no test reaches past its tile.
const SHARPEST: f32 = 60.0;

/// A mesh's counts, the sizes of its triangles, and its rough shape.
#[derive(Debug, Default)]
pub struct Census {
    pub(super) triangles: f32,
    /// How many are shaded, which is more than there are, since batches share none.
    pub(super) vertices: EnumMap<Batch, f32>,
    /// The sum over triangles of the cotangents of their half angles.
    pub(super) sharpness: f32,
    pub(super) classes: Vec<SizeClass>,
    pub(super) center: Vec3,
    pub(super) half_size: Vec3,
    /// The surface in few triangles, and in more.
    pub(super) outlines: [Vec<[Vec3; 3]>; 2],
}

/// Triangles of about one area.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct SizeClass {
    pub count: f32,
    /// Of one.
    pub area: f32,
    pub perimeter: f32,
}

impl Census {
    /// Counts `triangles` in the order of drawing. Those that name a vertex twice, or one that does
    /// not exist or is not finite, are left out.
    pub fn new(positions: &[Vec3], triangles: impl IntoIterator<Item = [u32; 3]>) -> Self {
        let exists =
            |&vertex: &u32| positions.get(vertex as usize).is_some_and(|own| own.is_finite());
        let is_proper =
            |all @ [a, b, c]: &[u32; 3]| a != b && b != c && c != a && all.iter().all(exists);
        let triangles: Vec<[u32; 3]> = triangles.into_iter().filter(is_proper).collect();
        let corners = |triangle: &[u32; 3]| triangle.map(|vertex| positions[vertex as usize]);
        let sizes = || triangles.iter().map(corners).map(SizeClass::of);
        let used = || triangles.iter().flat_map(corners);
        let [low, high] =
            [Vec3::min, Vec3::max].map(|pick| used().reduce(pick).unwrap_or_default());
        let outline = |(cells, most): (u32, usize)| match triangles.len() <= most {
            true => triangles.iter().map(corners).collect(),
            false => clustered(triangles.iter().map(corners), low, high, cells),
        };
        Self {
            triangles: triangles.len() as f32,
            vertices: EnumMap::from_fn(|batch| shaded_vertices(triangles.as_flattened(), batch)),
            sharpness: sizes()
                .map(|own| (own.perimeter.powi(2) / (4.0 * own.area)).min(SHARPEST))
                .sum(),
            classes: size_classes(sizes()),
            center: low.midpoint(high),
            half_size: (high - low) / 2.0,
            outlines: OUTLINES.map(outline),
        }
    }

    /// Returns the number of triangles.
    pub fn triangles(&self) -> usize {
        self.triangles as usize
    }
}

/// Plays `indices` through a direct-mapped cache that each batch starts empty.
fn shaded_vertices(indices: &[u32], batch: Batch) -> f32 {
    let (slots, length) = match batch {
        Batch::Short => (32, 96),
        Batch::Long => (256, 1023),
    };
    let misses = |batch: &[u32]| {
        let mut cache = [u32::MAX; 256];
        let is_miss =
            |&&own: &&u32| std::mem::replace(&mut cache[own as usize % slots], own) != own;
        batch.iter().filter(is_miss).count()
    };
    indices.chunks(length).map(misses).sum::<usize>() as f32
}

impl SizeClass {
    fn of([a, b, c]: [Vec3; 3]) -> Self {
        let perimeter = a.distance(b) + b.distance(c) + c.distance(a);
        Self { count: 1.0, area: (b - a).cross(c - a).length() / 2.0, perimeter }
    }
}

fn size_classes(triangles: impl Iterator<Item = SizeClass>) -> Vec<SizeClass> {
    let mut sums: BTreeMap<u32, SizeClass> = BTreeMap::new();
    for triangle in triangles {
        // The exponent without its last bit, so that a class spans a factor of four.
        let class = sums.entry(triangle.area.to_bits() >> 24).or_default();
        class.count += 1.0;
        class.area += triangle.area;
        class.perimeter += triangle.perimeter;
    }
    let mean = |SizeClass { count, area, perimeter }| SizeClass {
        count,
        area: area / count,
        perimeter: perimeter / count,
    };
    sums.into_values().map(mean).filter(|class| class.area.is_normal()).collect()
}

/// Merges the corners in each cell of a grid from `low` to `high` into their mean.
fn clustered(
    triangles: impl Iterator<Item = [Vec3; 3]>,
    low: Vec3,
    high: Vec3,
    cells: u32,
) -> Vec<[Vec3; 3]> {
    let scale = cells as f32 / (high - low).max(Vec3::splat(f32::MIN_POSITIVE.sqrt()));
    let cell = |corner: Vec3| {
        let at = ((corner - low) * scale).as_uvec3().min(UVec3::splat(cells - 1));
        ((at.z * cells + at.y) * cells + at.x) as usize
    };
    let mut sums = vec![glam::Vec4::ZERO; cells.pow(3) as usize];
    let (mut seen, mut kept) = (HashSet::new(), Vec::new());
    for corners in triangles {
        let [a, b, c] = corners.map(cell);
        for (cell, corner) in [a, b, c].into_iter().zip(corners) {
            sums[cell] += (corner - low).extend(1.0);
        }
        if a != b && b != c && c != a && seen.insert([a, b, c].min([b, c, a]).min([c, a, b])) {
            kept.push([a, b, c]);
        }
    }
    let mean = |cell: usize| low + sums[cell].truncate() / sums[cell].w;
    kept.into_iter().map(|triangle| triangle.map(mean)).collect()
}
