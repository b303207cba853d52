//! Draws one picture: projects the scene, sorts its triangles into tiles, and draws each tile.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u32x16};
use glam::{Vec2, Vec3A, Vec4};

use super::camera::Camera;
use super::lanes::{LANES, Stream};
use super::posed::Posed;
use super::raster::{BLOCKS, NONE, TILE, Window, signed_area, whole};
use super::region::Region;
use super::tile::Tile;

/// A finished picture.
#[derive(Clone, Default)]
pub struct Frame {
    pub width: usize,
    /// Premultiplied RGBA, with red in the lowest byte.
    pub pixels: Vec<u32>,
    /// A triangle that shows in each pixel, as its index in the posed scene, or [`NONE`]. It is the
    /// nearest and the farthest in turn, as on a chessboard, so that what lies behind glass or a
    /// grille is named somewhere too.
    pub triangles: Vec<u32>,
}

/// What drawing a tile reads.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub posed: &'a Posed<'a>,
    pub screen: &'a [Vec3A],
    pub camera: &'a Camera,
}

/// The triangles whose boxes touch a tile, in rising order.
#[derive(Default)]
pub struct Bin {
    pub opaque: Vec<u32>,
    pub see_through: Vec<u32>,
}

/// What a drawing is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Picture,
    /// The picture, and [`Canvas::coverage`].
    Exposure,
    /// Nothing is shaded, and [`Canvas::coverage`] only tells which triangles show.
    Sight,
}

/// A picture and the scratch memory to draw it with.
#[derive(Default)]
pub struct Canvas {
    pub frame: Frame,
    /// If asked for: what each triangle fills, in [parts](super::tile::COVERAGE_PARTS) of a sample.
    pub coverage: Vec<u32>,
    screen: Vec<Vec3A>,
    facing: Stream,
    bins: Vec<Bin>,
    tile: Box<Tile>,
}

impl View<'_> {
    #[inline(always)]
    pub fn corners(&self, triangle: u32) -> [Vec3A; 3] {
        let [a, b, c] = self.posed.triangles[triangle as usize].vertices;
        [self.screen[a as usize], self.screen[b as usize], self.screen[c as usize]]
    }
}

impl Canvas {
    /// Returns the geometry of the picture that was last drawn, which was of `posed` through `camera`.
    pub fn view<'a>(&'a self, posed: &'a Posed, camera: &'a Camera) -> View<'a> {
        View { posed, screen: &self.screen, camera }
    }

    /// Draws a picture, or a `region` of it. The rest of the frame then means nothing.
    pub fn draw(
        &mut self,
        posed: &Posed,
        camera: &Camera,
        region: Option<&Region>,
        purpose: Purpose,
    ) {
        self.frame.resize(camera.width, camera.height);
        self.coverage.clear();
        self.coverage
            .resize(if purpose == Purpose::Picture { 0 } else { posed.triangles.len() }, 0);
        if region.is_none_or(|region| region.samples() > 0) {
            dispatch!(Level::new(), simd => self.draw_with(simd, posed, camera, region, purpose));
        }
    }

    #[inline(always)]
    fn draw_with<S: Simd>(
        &mut self,
        simd: S,
        posed: &Posed,
        camera: &Camera,
        region: Option<&Region>,
        purpose: Purpose,
    ) {
        self.screen.clear();
        self.screen.extend(posed.positions.iter().map(|&point| camera.project(point)));
        let view = View { posed, screen: &self.screen, camera };
        let ([columns, rows], pixels) = (camera.tiles(), TILE >> camera.cell_shift);
        self.bins.resize_with(self.bins.len().max(columns * rows), Bin::default);
        cull(view, &mut self.facing);
        sort_into_tiles(view, self.facing.as_slice(), &mut self.bins);

        for (index, bin) in self.bins[..columns * rows].iter_mut().enumerate() {
            let (column, row) = (index % columns, index / columns);
            let window = Window {
                origin: Vec2::new(column as f32, row as f32) * TILE as f32,
                wanted: region.map_or([u16::MAX; BLOCKS], |region| region.tiles[index]),
            };
            let (corner, is_wanted) =
                ([column * pixels, row * pixels], window.wanted != [0; BLOCKS]);
            if is_wanted && bin.opaque.len() + bin.see_through.len() > 0 {
                let shown = self.tile.sight(simd, view, &window, bin);
                if purpose == Purpose::Sight {
                    shown.into_iter().flatten().for_each(|&own| self.coverage[own as usize] = 1);
                } else {
                    self.tile.shade(simd, view, &window, bin, &mut self.coverage);
                    self.tile.resolve(simd, &mut self.frame, corner, camera.cell_shift);
                }
            } else if is_wanted && purpose != Purpose::Sight {
                self.frame.erase(simd, corner, pixels);
            }
            bin.opaque.clear();
            bin.see_through.clear();
        }
    }
}

impl Frame {
    fn resize(&mut self, width: usize, height: usize) {
        self.width = width;
        self.pixels.resize(width * height, 0);
        self.triangles.resize(width * height, NONE);
    }

    /// Sets sixteen pixels of a row, if they are in the frame.
    #[inline(always)]
    pub fn store<S: Simd>(&mut self, [x, y]: [usize; 2], colors: u32x16<S>, triangles: u32x16<S>) {
        let at = y * self.width + x;
        if x < self.width && at < self.pixels.len() {
            colors.store_slice(&mut self.pixels[at..at + LANES]);
            triangles.store_slice(&mut self.triangles[at..at + LANES]);
        }
    }

    #[inline(always)]
    fn erase<S: Simd>(&mut self, simd: S, [left, top]: [usize; 2], size: usize) {
        for y in top..top + size {
            for x in (left..left + size).step_by(LANES) {
                self.store([x, y], u32x16::splat(simd, 0), u32x16::splat(simd, NONE));
            }
        }
    }
}

/// Lists the triangles that may show.
#[inline(always)]
fn cull(view: View, facing: &mut Stream) {
    facing.clear();
    for (triangle, index) in view.posed.triangles.iter().zip(0..) {
        let corners @ [a, b, c] = triangle.vertices.map(|vertex| view.screen[vertex as usize]);
        let double_sided = view.posed.surfaces[triangle.surface as usize].double_sided;
        let area = signed_area(corners);
        // Samples lie on lines a quarter of a cell apart, and many a small triangle crosses none.
        // Adding this number rounds to the nearest quarter.
        let [low, high] = [a.min(b).min(c), a.max(b).max(c)].map(|end| end + (3 << 20) as f32);
        let crosses = low.cmplt(high).bitmask() & 3 == 3;
        facing.push_if(index, crosses & ((area > 0.0) | (area < 0.0) & double_sided));
    }
}

/// Adds triangles to the bins of the tiles that their boxes touch.
#[inline(always)]
fn sort_into_tiles(view: View, triangles: &[u32], bins: &mut [Bin]) {
    let [columns, rows] = view.camera.tiles();
    let limit = Vec4::new(columns as f32, rows as f32, columns as f32, rows as f32);
    for &index in triangles {
        let [a, b, c] = view.corners(index);
        let (low, high) = (a.min(b).min(c) / TILE as f32, a.max(b).max(c) / TILE as f32 + 1.0);
        let bounds = Vec4::new(low.x, low.y, high.x, high.y).max(Vec4::ZERO).min(limit);
        let [left, top, right, bottom] = whole(bounds).map(|bound| bound as usize);
        let surface = &view.posed.surfaces[view.posed.triangles[index as usize].surface as usize];
        for row in top..bottom {
            for bin in &mut bins[row * columns + left..row * columns + right] {
                if surface.see_through { &mut bin.see_through } else { &mut bin.opaque }
                    .push(index);
            }
        }
    }
}
