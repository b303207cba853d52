//! How each vertex should change to bring a candidate's pictures closer to the source's.
//!
//! This is one Gauss–Newton step on the squared pixel error, with each vertex on its own. Moving a
//! vertex slides the picture near it, so the picture's gradient is the derivative, as in optical
//! flow. The derivative by the normal comes from shading a second time with the normal tilted.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u32x16};
use glam::{Mat3A, Vec2, Vec3, Vec3A, Vec4};

use super::canvas::{Frame, View};
use super::lanes::LANES;
use super::posed::stored_numbers;
use super::raster::{NONE, signed_area};
use super::shade::{NORMAL, PACKET, Packet};
use crate::mesh::{Geometry, Scene, Sphere, Symmetric};

/// How far a normal is tilted to see what that does.
const TILT: f32 = 0.1;

/// A pixel is on an edge if some channel differs by more than this between its neighbours.
const STEEP: u8 = 12;
/// About how many pixels of each triangle are shaded again in each picture.
const SAMPLES: usize = 4;

/// The advice for one vertex, in its mesh's space.
#[derive(Clone, Copy, Debug, Default)]
pub struct Advice {
    pub(crate) position: Equations,
    pub(crate) normal: Equations,
}

/// The normal equations of a step: `stiffness × step = pull`, in an average picture.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Equations {
    pub stiffness: Symmetric,
    pub pull: Vec3A,
}

impl Equations {
    #[inline(always)]
    pub fn add(&mut self, other: Self, share: f32) {
        self.stiffness += other.stiffness * share;
        self.pull += other.pull * share;
    }

    /// Returns the equations for a step that `map` turns into a step of these.
    pub fn through(self, map: Mat3A) -> Self {
        let [x, y, z] = [map.x_axis, map.y_axis, map.z_axis];
        let [sx, sy, sz] = [x, y, z].map(|axis| self.stiffness.apply(axis));
        let (diagonal, beside) = (
            Vec3A::new(x.dot(sx), y.dot(sy), z.dot(sz)),
            Vec3A::new(x.dot(sy), y.dot(sz), z.dot(sx)),
        );
        Self { stiffness: Symmetric { diagonal, beside }, pull: map.transpose() * self.pull }
    }

    /// Returns the equations of one pixel whose channels change by `slopes` along three axes.
    #[inline(always)]
    fn of_pixel([x, y, z]: [Vec4; 3], residual: Vec4) -> Self {
        let (diagonal, beside) =
            (Vec3A::new(x.dot(x), y.dot(y), z.dot(z)), Vec3A::new(x.dot(y), y.dot(z), z.dot(x)));
        let pull = Vec3A::new(x.dot(residual), y.dot(residual), z.dot(residual));
        // Large differences count extra, since they are what makes a patch error.
        let weight = 1.0 + residual.length_squared() * 5.0;
        Self { stiffness: Symmetric { diagonal, beside } * weight, pull: pull * weight }
    }
}

/// Adds the advice from the `pictures` of one pose, out of `count` in all, to that of the stored vertices.
pub fn gather(
    total: &mut Vec<Advice>,
    pictures: impl Iterator<Item = Vec<Advice>>,
    count: usize,
    scene: &Scene,
    pose: usize,
    sphere: Sphere,
) {
    let stored = stored_numbers(scene, Geometry::vertex_count);
    let mut sums = vec![Advice::default(); stored.len()];
    for picture in pictures {
        for (sum, own) in sums.iter_mut().zip(picture) {
            sum.position.add(own.position, 1.0);
            sum.normal.add(own.normal, 1.0);
        }
    }
    total.resize(
        scene.meshes.iter().flat_map(|mesh| mesh.geometries()).map(Geometry::vertex_count).sum(),
        Advice::default(),
    );
    let mut posed = stored.into_iter().zip(sums);
    for (&mesh, placement) in scene.instances.iter().zip(&scene.poses[pose].placements) {
        for geometry in scene.meshes[mesh].geometries() {
            let transform = placement.transforms(geometry);
            for (vertex, (stored, sum)) in (0..geometry.vertex_count()).zip(&mut posed) {
                let linear = Mat3A::from((transform(vertex).matrix3 / sphere.radius).as_mat3());
                let turn = Mat3A::from_cols(
                    linear.x_axis.normalize_or_zero(),
                    linear.y_axis.normalize_or_zero(),
                    linear.z_axis.normalize_or_zero(),
                );
                total[stored as usize]
                    .position
                    .add(sum.position.through(linear), (count as f32).recip());
                total[stored as usize].normal.add(sum.normal.through(turn), (count as f32).recip());
            }
        }
    }
}

/// Returns the advice for each posed vertex from one picture, in the posed scene's space.
pub fn of_picture(source: &Frame, drawn: &Frame, view: View) -> Vec<Advice> {
    let mut picture = Picture {
        source,
        drawn,
        view,
        advice: vec![Advice::default(); view.posed.positions.len()],
    };
    dispatch!(Level::new(), simd => {
        picture.follow_edges(simd);
        picture.follow_shading(simd);
    });
    let to_pixels = view.camera.projection * (1.0 / (1 << view.camera.cell_shift) as f32);
    for advice in &mut picture.advice {
        advice.position = advice.position.through(to_pixels);
    }
    picture.advice
}

struct Picture<'a> {
    source: &'a Frame,
    drawn: &'a Frame,
    view: View<'a>,
    /// Positions are in pixels until the end.
    advice: Vec<Advice>,
}

#[inline(always)]
fn color(pixel: u32) -> Vec4 {
    Vec4::from_array(pixel.to_le_bytes().map(f32::from)) * (1.0 / 255.0)
}

impl Picture<'_> {
    /// Advises on positions, from the pixels where the picture changes fast.
    #[inline(always)]
    fn follow_edges<S: Simd>(&mut self, simd: S) {
        let (width, pixels) = (self.drawn.width, &self.drawn.pixels);
        let load = |at: usize| -> fearless_simd::u8x64<S> {
            u32x16::from_slice(simd, &pixels[at..at + LANES]).bitcast()
        };
        for start in (2 * width..pixels.len() - 2 * width).step_by(LANES) {
            let (left, right, up, down) =
                (load(start - 1), load(start + 1), load(start - width), load(start + width));
            let change = (left.max(right) - left.min(right)).max(up.max(down) - up.min(down));
            let mut steep =
                change.saturating_sub(STEEP).bitcast::<u32x16<S>>().simd_ne(0).to_bitmask();
            while steep != 0 {
                self.follow_edge(start + steep.trailing_zeros() as usize);
                steep &= steep - 1;
            }
        }
    }

    #[inline(always)]
    fn follow_edge(&mut self, at: usize) {
        let (width, center) = (self.drawn.width, self.center(at));
        // An edge moves with the surface in front, on whichever side of it this pixel is.
        let mut owner: Option<(f32, u32, Vec3)> = None;
        let mut last = NONE;
        for near in [at, at - 1, at + 1, at - width, at + width] {
            let triangle = self.drawn.triangles[near];
            if triangle != NONE && triangle != last && owner.is_none_or(|owner| owner.1 != triangle)
            {
                let (depth, shares) = self.locate(triangle, center);
                if owner.is_none_or(|owner| depth > owner.0 + 1.5) {
                    owner = Some((depth, triangle, shares));
                }
                last = triangle;
            }
        }
        let Some((_, triangle, shares)) = owner else { return };
        let [drawn, source] = [self.drawn, self.source].map(|frame| &frame.pixels);
        let slope = |step: usize| (color(drawn[at - step]) - color(drawn[at + step])) * 0.5;
        let equations = Equations::of_pixel(
            [slope(1), slope(width), Vec4::ZERO],
            color(source[at]) - color(drawn[at]),
        );
        for (vertex, share) in
            self.view.posed.triangles[triangle as usize].vertices.into_iter().zip(shares.to_array())
        {
            self.advice[vertex as usize].position.add(equations, share);
        }
    }

    /// Advises on normals, from a sparse grid of pixels that both pictures cover.
    #[inline(always)]
    fn follow_shading<S: Simd>(&mut self, simd: S) {
        let (width, posed) = (self.drawn.width, self.view.posed);
        let step =
            (self.drawn.pixels.len() / (SAMPLES * posed.triangles.len() + 500)).isqrt().clamp(1, 8);
        let rows = self.drawn.pixels.len() / width;
        let mut samples: Vec<(u32, usize)> = (0..rows)
            .step_by(step)
            .flat_map(|y| (y / step % step..width).step_by(step).map(move |x| y * width + x))
            .filter(|&at| {
                self.drawn.triangles[at] != NONE
                    && (self.drawn.pixels[at] & self.source.pixels[at]) >> 24 == 255
            })
            .map(|at| (posed.triangles[self.drawn.triangles[at] as usize].surface, at))
            .collect();
        samples.sort_by_key(|sample| sample.0);
        let mut packet = Box::<Packet>::default();
        let mut shares = [Vec3::ZERO; PACKET];
        for samples in samples.chunk_by(|a, b| a.0 == b.0).flat_map(|same| same.chunks(PACKET)) {
            let surface = &posed.surfaces[samples[0].0 as usize];
            if surface.see_through {
                continue;
            }
            packet.count = samples.len();
            for (index, &(_, at)) in samples.iter().enumerate() {
                let triangle = self.drawn.triangles[at];
                let (_, own) = self.locate(triangle, self.center(at));
                let vertices = posed.triangles[triangle as usize].vertices;
                for &group in &surface.groups {
                    let [a, b, c] = vertices.map(|vertex| posed.varyings[group][vertex as usize]);
                    packet.varyings[group][index] = a * own.x + b * own.y + c * own.z;
                }
                packet.varyings[NORMAL][index].w =
                    signed_area(self.view.corners(triangle)).signum();
                shares[index] = own * (step * step) as f32;
            }
            surface.fetch(simd, &mut packet);

            for (batch, samples) in samples.chunks(LANES).enumerate() {
                let mut shaded = [[[0.0; LANES]; 3]; 4];
                for (shaded, tilt) in shaded.iter_mut().zip([Vec3::X, Vec3::Y, Vec3::Z, Vec3::ZERO])
                {
                    let [red, green, blue, _] =
                        surface.shade(simd, &packet, batch, tilt * TILT, self.view.camera);
                    *shaded = [red.to_array(), green.to_array(), blue.to_array()];
                }
                for (lane, &(_, at)) in samples.iter().enumerate() {
                    let shade =
                        |axis: usize| Vec3::from(shaded[axis].each_ref().map(|own| own[lane]));
                    let slopes =
                        [0, 1, 2].map(|axis| (shade(axis) - shade(3)).extend(0.0) * (1.0 / TILT));
                    let residual = color(self.source.pixels[at]) - color(self.drawn.pixels[at]);
                    let equations = Equations::of_pixel(slopes, residual);
                    let vertices = posed.triangles[self.drawn.triangles[at] as usize].vertices;
                    for (vertex, share) in
                        vertices.into_iter().zip(shares[batch * LANES + lane].to_array())
                    {
                        self.advice[vertex as usize].normal.add(equations, share);
                    }
                }
            }
        }
    }

    /// Returns the centre of a pixel, in cells.
    #[inline(always)]
    fn center(&self, at: usize) -> Vec2 {
        let (at, width) = (at as u32, self.drawn.width as u32);
        (Vec2::new((at % width) as f32, (at / width) as f32) + 0.5)
            * (1 << self.view.camera.cell_shift) as f32
    }

    /// Returns the depth of a triangle and its corners' shares, at a place in it near `point`.
    #[inline(always)]
    fn locate(&self, triangle: u32, point: Vec2) -> (f32, Vec3) {
        let corners @ [a, b, c] = self.view.corners(triangle);
        let point = Vec3A::from(point.extend(0.0));
        let areas = Vec3::new(
            signed_area([point, b, c]),
            signed_area([a, point, c]),
            signed_area([a, b, point]),
        );
        let inside = (areas * signed_area(corners).signum()).max(Vec3::splat(1e-12));
        let shares = inside / inside.element_sum();
        (shares.dot(Vec3::new(a.z, b.z, c.z)), shares)
    }
}
