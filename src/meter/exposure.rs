//! How much each triangle of a source shows, and how much detail it shows.

use std::sync::Mutex;

use super::camera::Camera;
use super::canvas::Canvas;
use super::raster::NONE;
use super::tile::COVERAGE_PARTS;
use crate::mesh::{Mesh, Scene};

/// Coverage is counted in whole parts of a pixel, so that sums do not depend on their order.
const PARTS: u32 = 16 * COVERAGE_PARTS;

/// One triangle's sums over its pixels in an average picture, with all its instances.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Exposure {
    /// The pixels that it fills.
    pub pixels: f32,
    /// The squared length of the colour.
    pub brightness: f32,
    /// The squared change of the colour to the next pixels right and down, outlines aside.
    pub contrast: f32,
}

impl Exposure {
    pub fn scale(self, factor: f32) -> Self {
        Self {
            pixels: self.pixels * factor,
            brightness: self.brightness * factor,
            contrast: self.contrast * factor,
        }
    }
}

pub struct Tally<'a> {
    sums: Mutex<Vec<[u64; 3]>>,
    /// The stored triangle that each posed one is.
    stored: &'a [u32],
}

impl<'a> Tally<'a> {
    pub fn new(source: &Scene, stored: &'a [u32]) -> Self {
        let sums = vec![[0; 3]; source.meshes.iter().map(Mesh::triangle_count).sum()];
        Self { sums: Mutex::new(sums), stored }
    }

    /// Counts the picture on `canvas`, which was drawn with coverage.
    pub fn add(&self, canvas: &Canvas, camera: &Camera) {
        let frame = &canvas.frame;
        let mut sums = self.sums.lock().expect("counting cannot panic");
        let samples = 4 << (2 * camera.cell_shift);
        for (&triangle, &parts) in self.stored.iter().zip(&canvas.coverage) {
            sums[triangle as usize][0] +=
                u64::from(parts) * u64::from(PARTS / COVERAGE_PARTS / samples);
        }
        let distance = |a: u32, b: u32| {
            let channel = |shift: u32| (a >> shift & 255).abs_diff(b >> shift & 255).pow(2);
            channel(0) + channel(8) + channel(16)
        };
        // A few rows tell the colour well enough, and a narrow triangle borrows from its neighbours.
        let (width, stride) = (frame.width, frame.pixels.len().isqrt() / 128 * 2 + 1);
        for start in (0..frame.pixels.len() - width).step_by(width * stride) {
            let pixels =
                frame.pixels[start..][..width].array_windows().zip(&frame.pixels[start + width..]);
            for (&triangle, (&[pixel, right], &below)) in
                frame.triangles[start..].iter().zip(pixels)
            {
                if triangle != NONE {
                    let sum = &mut sums[self.stored[triangle as usize] as usize];
                    sum[1] += u64::from(distance(pixel, 0)) * stride as u64;
                    if ((pixel ^ right) | (pixel ^ below)) >> 24 == 0 {
                        sum[2] += u64::from(distance(pixel, right) + distance(pixel, below))
                            * stride as u64;
                    }
                }
            }
        }
    }

    pub fn means(self, pictures: usize) -> Vec<Exposure> {
        let (parts, squares) = (PARTS as f32 * pictures as f32, 255.0 * 255.0 * pictures as f32);
        let mean = |[pixels, brightness, contrast]: [u64; 3]| Exposure {
            pixels: pixels as f32 / parts,
            brightness: brightness as f32 / squares,
            contrast: contrast as f32 / squares,
        };
        self.sums.into_inner().expect("counting cannot panic").into_iter().map(mean).collect()
    }
}
