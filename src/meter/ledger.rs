//! What earlier readings found, so that the next one draws only what has changed.

use std::hash::BuildHasher;

use glam::Vec3A;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::camera::Camera;
use super::difference::Page;
use super::posed::{Posed, Triangle};
use super::raster::signed_area;

/// Goes with one [`Meter`](super::Meter), and gives the same readings as having none.
#[derive(Default)]
pub struct Ledger(pub(super) Vec<Account>);

/// The ledger of one pose.
#[derive(Default)]
pub(super) struct Account {
    /// The triangles that were last drawn, under a hash of all that decides their look.
    triangles: FxHashMap<u64, Entry>,
    /// One for each picture, once it has been judged.
    pub pages: Vec<Option<Page>>,
}

#[derive(Clone, Copy)]
struct Entry {
    corners: [Vec3A; 3],
    double_sided: bool,
}

impl Account {
    /// Marks the patches of each page that a triangle has come to or gone from.
    pub fn update<'a>(&mut self, posed: &Posed, cameras: impl Iterator<Item = &'a Camera>) {
        let now = fingerprints(posed);
        let before = std::mem::replace(&mut self.triangles, now);
        let (gone, come) = (missing(&before, &self.triangles), missing(&self.triangles, &before));
        let changed: Vec<&Entry> = gone.chain(come).collect();
        for (slot, camera) in self.pages.iter_mut().zip(cameras) {
            if changed.len() > self.triangles.len() {
                *slot = None;
            }
            let Some(page) = slot else { continue };
            let to_pixels = 1.0 / (1 << camera.cell_shift) as f32;
            for entry in &changed {
                let corners = entry.corners.map(|corner| camera.project(corner));
                if entry.double_sided || signed_area(corners) > 0.0 {
                    page.spoil(corners.map(|corner| corner.truncate() * to_pixels));
                }
            }
        }
    }
}

fn missing<'a, T>(
    all: &'a FxHashMap<u64, T>,
    from: &'a FxHashMap<u64, T>,
) -> impl Iterator<Item = &'a T> {
    all.iter().filter(|(key, _)| !from.contains_key(key)).map(|(_, value)| value)
}

fn fingerprints(posed: &Posed) -> FxHashMap<u64, Entry> {
    let vertex = |vertex: usize| {
        let varyings =
            posed.varyings.each_ref().map(|own| own.get(vertex).copied().unwrap_or_default());
        let bytes: [&[u8]; 2] = [
            bytemuck::cast_slice(&posed.positions[vertex].as_ref()[..]),
            bytemuck::bytes_of(&varyings),
        ];
        FxBuildHasher.hash_one(bytes)
    };
    let vertices: Vec<u64> = (0..posed.positions.len()).map(vertex).collect();
    let mut triangles = FxHashMap::with_capacity_and_hasher(posed.triangles.len(), FxBuildHasher);
    let mut copy_counts = FxHashMap::default();
    for &Triangle { vertices: own, surface } in &posed.triangles {
        let hashes = own.map(|vertex| vertices[vertex as usize]);
        let key = FxBuildHasher.hash_one((hashes, surface));
        let entry = Entry {
            corners: own.map(|vertex| posed.positions[vertex as usize]),
            double_sided: posed.surfaces[surface as usize].double_sided,
        };
        // A second copy of a see-through triangle changes the picture too.
        if triangles.insert(key, entry).is_some() {
            let copy_count: &mut u64 = copy_counts.entry(key).or_default();
            *copy_count += 1;
            triangles.insert(key.wrapping_add(*copy_count), entry);
        }
    }
    triangles
}
