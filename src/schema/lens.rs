//! How many pixels a sphere is across, to a camera or in a shadow map.

use glam::{Affine3A, Mat4, Vec2, Vec3, Vec4};

use super::spheres::{Spheres, Vectors};

pub enum Lens {
    /// Lengths are in world units, and `focal` is in pixels.
    Perspective {
        eye: Vec3,
        forward: Vec3,
        focal: f32,
        /// The cosine of the angle between the picture's centre and its corner.
        corner: f32,
        range: f32,
    },
    Orthographic {
        eye: Vec3,
        pixels_per_unit: f32,
    },
    Cascade {
        /// Of the matrix into clip space, and how far a unit of the world reaches along each.
        rows: [Vec4; 3],
        reaches: [f32; 3],
        pixels_per_unit: f32,
    },
}

impl Lens {
    pub fn camera(clip_from_view: Mat4, viewport: Vec2, place: Affine3A) -> Self {
        let zoom = Vec2::new(clip_from_view.x_axis.x, clip_from_view.y_axis.y).abs();
        let (eye, pixels) = (place.translation.into(), (zoom * viewport / 2.0).max_element());
        if clip_from_view.w_axis.w == 0.0 {
            let corner = (1.0 + zoom.recip().length_squared()).sqrt().recip();
            Self::Perspective {
                eye,
                forward: place.transform_vector3(Vec3::NEG_Z).normalize_or_zero(),
                focal: pixels,
                corner,
                range: f32::INFINITY,
            }
        } else {
            Self::Orthographic {
                eye,
                pixels_per_unit: pixels
                    / place.to_scale_rotation_translation().0.abs().min_element(),
            }
        }
    }

    pub fn cascade(clip_from_world: Mat4, texel: f32) -> Self {
        let rows = [0, 1, 2].map(|row| clip_from_world.row(row));
        let reaches = rows.map(|row| row.truncate().length());
        Self::Cascade { rows, reaches, pixels_per_unit: texel.recip() }
    }

    /// Returns the shadow map of a point or spot light.
    pub fn all_around(eye: Vec3, focal: f32, range: f32) -> Self {
        Self::Perspective { eye, forward: Vec3::ZERO, focal, corner: 1.0, range }
    }

    /// Returns each sphere's longest diameter in pixels.
    #[inline]
    pub fn sizes(&self, Spheres { centers, radii }: Spheres) -> Vec4 {
        let from = |eye| centers.plus(Vectors::splat(eye), Vec4::NEG_ONE);
        match *self {
            Self::Perspective { eye, forward, focal, corner, range } => {
                let (offsets, squares) = (from(eye), radii * radii);
                let distances = offsets.dot(offsets).sqrt();
                // Out of view it counts as in a corner, which is where it will come back.
                let depths = offsets.dot(Vectors::splat(forward)).max(distances * corner);
                let sizes = 2.0 * focal * radii * (offsets.dot(offsets) - squares).sqrt()
                    / (depths * depths - squares);
                let sizes =
                    Vec4::select((distances - radii).cmpgt(Vec4::splat(range)), Vec4::ZERO, sizes);
                Vec4::select(depths.cmple(radii), Vec4::INFINITY, sizes)
            }
            Self::Orthographic { eye, pixels_per_unit } => {
                let are_around = from(eye).dot(from(eye)).cmple(radii * radii);
                Vec4::select(are_around, Vec4::INFINITY, 2.0 * pixels_per_unit * radii)
            }
            Self::Cascade { rows, reaches, pixels_per_unit } => {
                let clip = |row: Vec4| centers.dot(Vectors::splat(row.truncate())) + row.w;
                let are_aside =
                    clip(rows[0]).abs().max(clip(rows[1]).abs()).cmpgt(1.0 + radii * reaches[0]);
                // What lies between a cascade and its light casts into it, so only the far side limits depth.
                let are_behind = clip(rows[2]).cmplt(-radii * reaches[2]);
                Vec4::select(are_aside | are_behind, Vec4::ZERO, 2.0 * pixels_per_unit * radii)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use glam::camera::rh::proj::directx;

    use super::*;

    fn size(lens: &Lens, center: Vec3) -> f32 {
        lens.sizes(Spheres::new([center.extend(1.0); 4])).x
    }

    fn lens(projection: Mat4) -> Lens {
        Lens::camera(projection, Vec2::new(2000.0, 1000.0), Affine3A::IDENTITY)
    }

    #[test]
    fn a_sphere_is_as_wide_as_its_tangents_project() {
        let lens = lens(directx::perspective_infinite_reverse(90f32.to_radians(), 2.0, 0.1));
        for angle in [0.0f32, 0.7] {
            let (center, half) = (Vec3::new(angle.sin(), 0.0, -angle.cos()) * 10.0, 0.1f32.asin());
            let expected = 500.0 * ((angle + half).tan() - (angle - half).tan());
            assert!((size(&lens, center) / expected - 1.0).abs() < 1e-4);
        }
        assert_eq!(size(&lens, Vec3::Z * 0.5), f32::INFINITY);
    }

    #[test]
    fn distance_does_not_shrink_an_orthographic_picture() {
        let lens = lens(directx::orthographic(-20.0, 20.0, -10.0, 10.0, 1000.0, 0.0));
        assert_eq!([-5.0, -500.0].map(|z| size(&lens, Vec3::Z * z)), [100.0; 2]);
    }
}
