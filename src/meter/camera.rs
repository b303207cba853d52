//! Where each picture is taken from, how it is lit, and how large it is.

use glam::{Mat3A, Vec2, Vec3, Vec3A};

use super::plan::View;
use super::raster::TILE;

/// Up to this size a pixel has four cells, and so 16 samples, or sampling noise would dominate.
const SMALL: u32 = 128;
/// Empty pixels around the source, in which a candidate's overhang shows.
const MARGIN: f32 = 5.0;
/// No picture reaches farther from its centre than this many radii.
const REACH: f32 = 2.0;

/// An orthographic view of a scene that has been scaled into the unit sphere.
#[derive(Clone, Copy, Debug)]
pub struct Camera {
    /// From the scene to cells: X to the right, Y down, and Z towards the eye.
    pub projection: Mat3A,
    /// Added after the projection.
    pub offset: Vec3A,
    /// Of the unit sphere, in cells.
    pub radius: f32,
    /// In pixels, a multiple of 16.
    pub width: usize,
    /// In pixels, a multiple of 4.
    pub height: usize,
    /// A pixel is `1 << cell_shift` cells across.
    pub cell_shift: usize,
    /// Towards the eye.
    pub eye: Vec3,
    /// Towards the key light and the fill light.
    pub lights: [Vec3; 2],
    /// Half way between each light and the eye.
    pub halfways: [Vec3; 2],
}

impl Camera {
    /// Returns how many cells a scene of size `pixels` is across.
    pub fn cells_across(pixels: u32) -> u32 {
        pixels << u32::from(pixels <= SMALL)
    }

    /// Frames `points`, with the unit sphere `pixels` across.
    pub fn new<'a>(view: View, pixels: u32, points: impl Iterator<Item = &'a Vec3A>) -> Self {
        let eye = view.eye;
        let right = Vec3::Y.cross(eye).normalize_or(Vec3::X);
        let up = eye.cross(right);
        let radius = pixels as f32 / 2.0;
        let to_pixels =
            Mat3A::from_cols(right.into(), (-up).into(), eye.into()).transpose() * radius;

        let (low, high) = points.fold((Vec3A::ZERO, Vec3A::ZERO), |(low, high), &point| {
            let point = to_pixels * point;
            (low.min(point), high.max(point))
        });
        let limit = Vec2::splat(radius * REACH);
        // A corner on the grid of blocks keeps the patch error the same whatever else is framed.
        let corner = ((low.truncate().max(-limit) - MARGIN) / 4.0).floor() * 4.0;
        let size = (high.truncate().min(limit) + MARGIN - corner).ceil();

        let (sin, cos) = view.light_angle.sin_cos();
        let (aside, across) = (right * cos + up * sin, up * cos - right * sin);
        let lights =
            [eye + aside * view.light_spread.tan(), eye * 0.5 - aside * 0.6 + across * 0.8]
                .map(Vec3::normalize);

        let cell_shift = usize::from(pixels <= SMALL);
        let cells = (1 << cell_shift) as f32;
        Self {
            projection: to_pixels * cells,
            offset: (-corner * cells).extend(0.0).into(),
            radius: radius * cells,
            width: (size.x as usize).next_multiple_of(16),
            height: (size.y as usize).next_multiple_of(4),
            cell_shift,
            eye,
            lights,
            halfways: lights.map(|light| (light + eye).normalize()),
        }
    }

    /// Returns the place of a point in cells, with its depth.
    #[inline(always)]
    pub fn project(&self, point: Vec3A) -> Vec3A {
        self.projection * point + self.offset
    }

    /// Returns the columns and rows of tiles.
    pub fn tiles(&self) -> [usize; 2] {
        [self.width, self.height].map(|pixels| (pixels << self.cell_shift).div_ceil(TILE))
    }

    /// Returns the number of samples in the picture.
    pub fn samples(&self) -> u64 {
        ((4 * self.width * self.height) << (2 * self.cell_shift)) as u64
    }
}
