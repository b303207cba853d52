//! The pictures that a frame draws, and how a piece lies in each.

use std::f32::consts::FRAC_PI_2;
use std::ops::Range;

use glam::camera::rh::{proj::directx, view};
use glam::{Affine3A, Mat3A, Mat4, Vec2, Vec3, Vec3A, Vec3Swizzles, Vec4, Vec4Swizzles};

use super::{Camera, Light, Piece, Reach};

/// How near to a point or spot light its shadows start.
const LAMP_NEAR: f32 = 0.1;
/// Whatever lies between a cascade and its light casts into it, so it is this deep.
const CASCADE_DEPTH: f32 = 1e6;

/// The camera's picture, or a shadow map.
#[derive(Clone, Copy)]
pub(super) struct View {
    pub clip_from_world: Mat4,
    pub size: Vec2,
}

/// How a piece's surface lies in a [`View`].
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Showing {
    /// The share of it that is in the picture, and is not culled for facing away.
    pub facing: f32,
    /// The pixels that a unit of that area covers.
    pub density: f32,
}

/// A piece that is not wholly outside a [`View`].
pub(super) struct Placed<'a> {
    piece: &'a Piece,
    size: Vec2,
    clip_from_own: Mat4,
    /// The sides of the view that cut its box, in its own space.
    cuts: Vec<Vec4>,
    /// At its centre, or at its radius from the eye if that is farther.
    pixels_per_unit: f32,
}

impl View {
    pub fn of(camera: &Camera) -> Self {
        let clip_from_world = camera.clip_from_view * camera.place.inverse();
        Self { clip_from_world, size: camera.size.as_vec2() }
    }

    /// Returns the shadow maps that Bevy draws of `light` for `camera`.
    pub fn shadow_maps(light: &Light, camera: &Camera) -> Vec<Self> {
        let (scale, turn, eye) = light.place.to_scale_rotation_translation();
        let Some(side) = light.shadow_map.filter(|_| scale.is_finite()) else { return Vec::new() };
        let cone = |angle: f32, range: f32, forward: Vec3| {
            directx::perspective(angle, 1.0, range.max(2.0 * LAMP_NEAR), LAMP_NEAR)
                * view::look_to_mat4(eye, forward, forward.any_orthonormal_vector())
        };
        let matrices: Vec<Mat4> = match &light.reach {
            Reach::Sun(slices) => {
                let to_light = Affine3A::from_quat(turn.inverse());
                slices.iter().map(|slice| cascade(camera, slice, to_light)).collect()
            }
            &Reach::Point(range) => (Vec3::AXES.into_iter().flat_map(|axis| [axis, -axis]))
                .map(|forward| cone(FRAC_PI_2, range, forward))
                .collect(),
            &Reach::Spot(range, angle) => vec![cone(2.0 * angle, range, turn * Vec3::NEG_Z)],
        };
        let size = Vec2::splat(side as f32);
        matrices.into_iter().map(|clip_from_world| Self { clip_from_world, size }).collect()
    }

    /// Returns nothing for a piece that is culled by its box.
    pub fn place<'a>(&self, piece: &'a Piece) -> Option<Placed<'a>> {
        let (census, clip_from_own) = (&piece.census, self.clip_from_world * piece.place);
        let [x, y, z, w] = [0, 1, 2, 3].map(|row| clip_from_own.row(row));
        let (center, mut cuts) = (census.center.extend(1.0), Vec::new());
        for side in [w - z, z, w + x, w - x, w + y, w - y] {
            let (distance, reach) = (side.dot(center), side.xyz().abs().dot(census.half_size));
            if distance < -reach || !distance.is_finite() {
                return None;
            }
            cuts.extend((distance < reach).then_some(side));
        }
        let depth = w.dot(center).max(w.xyz().length() * census.half_size.length());
        let pixels_per_unit = y.xyz().length() * self.size.y / 2.0 / depth.max(f32::MIN_POSITIVE);
        Some(Placed { piece, size: self.size, clip_from_own, cuts, pixels_per_unit })
    }
}

/// Returns the matrix of the square that holds a `slice` of the camera's view, whichever way it turns.
fn cascade(camera: &Camera, slice: &Range<f32>, to_light: Affine3A) -> Mat4 {
    let lens = camera.clip_from_view;
    let corner = |depth: f32| {
        let spread = if lens.w_axis.w == 0.0 { depth } else { 1.0 };
        Vec3::new(spread / lens.x_axis.x, spread / lens.y_axis.y, -depth)
    };
    let (near, far) = (corner(slice.start), corner(slice.end));
    let across = Vec3::new(-1.0, -1.0, 1.0);
    let half = far.distance(near * across).max(far.distance(far * across)).ceil() / 2.0;
    let signs = [Vec3::ONE, across, across.with_x(1.0), across.with_y(1.0)];
    let corners = signs.into_iter().flat_map(|signs| [near * signs, far * signs]);
    let corners = corners.map(|own| (to_light * camera.place).transform_point3(own));
    let [low, high] =
        [Vec3::min, Vec3::max].map(|pick| corners.clone().reduce(pick).unwrap_or(far));
    let scale = Vec3::new(half, half, CASCADE_DEPTH).recip();
    Mat4::from_scale(scale) * Mat4::from_translation(-low.midpoint(high).with_z(low.z)) * to_light
}

impl Placed<'_> {
    /// Returns how it shows, from an outline fit for a grid with cells of `cell` pixels. Calls `draw`
    /// with each polygon of that outline in the picture, as pixels and depth.
    pub fn show(&self, cell: f32, mut draw: impl FnMut(&[Vec3])) -> Showing {
        let Piece { census, place, finish, .. } = self.piece;
        let cells = 2.0 * census.half_size.length() * self.pixels_per_unit / cell;
        let outline = &census.outlines[usize::from(cells > 12.0)];
        if cells < 1.0 || outline.is_empty() {
            // From all sides alike, half of a surface faces the eye, and shows half of its area.
            let facing = if finish.is_double_sided { 1.0 } else { 0.5 };
            return Showing { facing, density: self.pixels_per_unit.powi(2) / 2.0 };
        }
        let turn = place.matrix3.determinant().signum();
        let (mut whole, mut facing, mut pixels) = (0.0, 0.0, 0.0);
        let (mut polygon, mut spare) = (Vec::new(), Vec::new());
        for triangle in outline {
            whole += area(triangle).length();
            let clip = triangle.map(|own| Vec3A::from(self.to_clip(own).xyw()));
            let is_front = Mat3A::from_cols(clip[0], clip[1], clip[2]).determinant() * turn > 0.0;
            if is_front || finish.is_double_sided {
                polygon.clear();
                polygon.extend(triangle);
                self.cuts.iter().for_each(|&side| cut(&mut polygon, side, &mut spare));
                facing += area(&polygon).length();
                polygon.iter_mut().for_each(|corner| *corner = self.to_pixels(*corner));
                pixels += area(&polygon).z.abs();
                draw(&polygon);
            }
        }
        let showing = Showing { facing: facing / whole, density: pixels / facing };
        if (showing.facing * showing.density).is_finite() { showing } else { Showing::default() }
    }

    fn to_clip(&self, point: Vec3) -> Vec4 {
        self.clip_from_own * point.extend(1.0)
    }

    fn to_pixels(&self, point: Vec3) -> Vec3 {
        let clip = self.to_clip(point);
        let point = clip.xyz() / clip.w;
        ((point.xy() + 1.0) * self.size / 2.0).extend(point.z)
    }
}

/// Returns a flat polygon's normal, as long as its area.
pub(super) fn area(polygon: &[Vec3]) -> Vec3 {
    let Some((&first, rest)) = polygon.split_first() else { return Vec3::ZERO };
    rest.array_windows().map(|&[a, b]| (a - first).cross(b - first)).sum::<Vec3>() / 2.0
}

/// Keeps the part of `polygon` in front of the plane `side`.
fn cut(polygon: &mut Vec<Vec3>, side: Vec4, spare: &mut Vec<Vec3>) {
    spare.clear();
    for (&from, &to) in polygon.iter().zip(polygon.iter().cycle().skip(1)) {
        let [before, after] = [from, to].map(|corner| side.dot(corner.extend(1.0)));
        spare.extend((before >= 0.0).then_some(from));
        spare.extend((before * after < 0.0).then(|| from.lerp(to, before / (before - after))));
    }
    std::mem::swap(polygon, spare);
}
