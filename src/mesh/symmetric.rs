//! The matrices of small least-squares problems.

use std::ops::{Add, AddAssign, Mul};

use glam::{Vec3A, Vec3Swizzles};

/// A symmetric 3×3 matrix.
#[derive(Clone, Copy, Debug, Default)]
pub struct Symmetric {
    /// xx, yy, zz.
    pub diagonal: Vec3A,
    /// xy, yz, zx.
    pub beside: Vec3A,
}

impl Symmetric {
    /// Returns the matrix that measures squared distance along `direction`.
    pub fn along(direction: Vec3A) -> Self {
        Self { diagonal: direction * direction, beside: direction * direction.yzx() }
    }

    pub fn apply(self, vector: Vec3A) -> Vec3A {
        self.diagonal * vector + self.beside * vector.yzx() + self.beside.zxy() * vector.zxy()
    }

    pub fn trace(self) -> f32 {
        self.diagonal.element_sum()
    }

    /// Solves `(self + damping) x = target`, where `damping` is a share of the trace.
    /// Returns zero if there is nothing to go by.
    pub fn solve(self, target: Vec3A, damping: f32) -> Vec3A {
        let unit = self.trace().recip();
        let (diagonal, beside) = (self.diagonal * unit + damping, self.beside * unit);
        let adjugate = Self {
            diagonal: diagonal.yzx() * diagonal.zxy() - beside.yzx() * beside.yzx(),
            beside: beside.yzx() * beside.zxy() - beside * diagonal.zxy(),
        };
        let determinant = diagonal.x * adjugate.diagonal.x
            + beside.x * adjugate.beside.x
            + beside.z * adjugate.beside.z;
        let solution = adjugate.apply(target * unit) / determinant;
        if determinant > 0.0 && solution.is_finite() { solution } else { Vec3A::ZERO }
    }
}

impl Add for Symmetric {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { diagonal: self.diagonal + other.diagonal, beside: self.beside + other.beside }
    }
}

impl AddAssign for Symmetric {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Mul<f32> for Symmetric {
    type Output = Self;

    fn mul(self, factor: f32) -> Self {
        Self { diagonal: self.diagonal * factor, beside: self.beside * factor }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_planes_meet_in_their_corner() {
        let normals =
            [Vec3A::new(1.0, 0.2, 0.0), Vec3A::new(0.0, 1.0, 0.5), Vec3A::new(0.3, 0.0, 1.0)];
        let matrix = normals.into_iter().map(Symmetric::along).fold(Symmetric::default(), Add::add);
        let corner = Vec3A::new(1.0, -2.0, 3.0);
        assert!(matrix.solve(matrix.apply(corner), 0.0).abs_diff_eq(corner, 1e-5));
        assert_eq!(Symmetric::default().solve(corner, 1e-3), Vec3A::ZERO);
    }
}
