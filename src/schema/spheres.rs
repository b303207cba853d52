//! Bounding spheres and transforms, four at a time: each lane of a [`Vec4`] is one entity.

use glam::{Affine3A, Mat4, Vec3, Vec3A, Vec4};

/// Four points or directions, as their X, Y and Z.
#[derive(Clone, Copy)]
pub struct Vectors([Vec4; 3]);

#[derive(Clone, Copy)]
pub struct Spheres {
    pub centers: Vectors,
    pub radii: Vec4,
}

/// Four affine transforms, as their axes and their translation.
pub struct Places([Vectors; 4]);

impl Vectors {
    #[inline]
    fn new([a, b, c, d]: [Vec3A; 4]) -> Self {
        let [a, b, c, d] = [a.extend(0.0), b.extend(0.0), c.extend(0.0), d.extend(0.0)];
        let rows = Mat4::from_cols(a, b, c, d).transpose();
        Self([rows.x_axis, rows.y_axis, rows.z_axis])
    }

    #[inline]
    pub fn splat(vector: Vec3) -> Self {
        Self([Vec4::splat(vector.x), Vec4::splat(vector.y), Vec4::splat(vector.z)])
    }

    #[inline]
    pub fn dot(self, Self([x, y, z]): Self) -> Vec4 {
        self.0[0] * x + self.0[1] * y + self.0[2] * z
    }

    /// Returns these plus `factors` times `others`.
    #[inline]
    pub fn plus(self, Self([x, y, z]): Self, factors: Vec4) -> Self {
        Self([self.0[0] + x * factors, self.0[1] + y * factors, self.0[2] + z * factors])
    }
}

impl Spheres {
    /// Takes each sphere as its centre and its radius.
    #[inline]
    pub fn new([a, b, c, d]: [Vec4; 4]) -> Self {
        let rows = Mat4::from_cols(a, b, c, d).transpose();
        Self { centers: Vectors([rows.x_axis, rows.y_axis, rows.z_axis]), radii: rows.w_axis }
    }
}

impl Places {
    #[inline]
    pub fn new([a, b, c, d]: [Affine3A; 4]) -> Self {
        Self([
            Vectors::new([a.x_axis, b.x_axis, c.x_axis, d.x_axis]),
            Vectors::new([a.y_axis, b.y_axis, c.y_axis, d.y_axis]),
            Vectors::new([a.z_axis, b.z_axis, c.z_axis, d.z_axis]),
            Vectors::new([a.w_axis, b.w_axis, c.w_axis, d.w_axis]),
        ])
    }

    /// Returns the most that each lengthens any vector, or a little more if it shears, as a turned
    /// child of a stretched parent does. This is Gershgorin's bound on the products of its axes.
    #[inline]
    pub fn stretch(&self) -> Vec4 {
        let [x, y, z, _] = self.0;
        let [xy, yz, zx] = [x.dot(y).abs(), y.dot(z).abs(), z.dot(x).abs()];
        (x.dot(x) + xy + zx).max(y.dot(y) + xy + yz).max(z.dot(z) + yz + zx).sqrt()
    }

    /// Returns spheres in the world that hold `spheres`.
    #[inline]
    pub fn carry(&self, spheres: Spheres) -> Spheres {
        let ([x_axis, y_axis, z_axis, origin], [x, y, z]) = (self.0, spheres.centers.0);
        let centers = origin.plus(x_axis, x).plus(y_axis, y).plus(z_axis, z);
        Spheres { centers, radii: spheres.radii * self.stretch() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sphere_grows_by_the_largest_stretch_in_any_direction() {
        let (scale, turn) =
            (Affine3A::from_scale(Vec3::new(4.0, 1.0, 1.0)), Affine3A::from_rotation_z(0.785));
        let places =
            [scale, turn * scale, scale * turn, Affine3A::from_translation(Vec3::Y) * scale];
        let center = Vec3::new(1.0, 2.0, 3.0);
        let spheres = Places::new(places).carry(Spheres::new([center.extend(0.5); 4]));
        assert!(spheres.radii.abs_diff_eq(Vec4::splat(2.0), 0.01), "{}", spheres.radii);
        for (lane, place) in places.iter().enumerate() {
            let found = Vec3::from(spheres.centers.0.map(|axis| axis[lane]));
            assert!(found.abs_diff_eq(place.transform_point3(center), 1e-5));
        }
    }
}
