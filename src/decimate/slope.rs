//! Linear functions from space to four attribute channels.

use std::ops::{Add, Mul};

use glam::{Vec3A, Vec4};

use crate::mesh::Symmetric;

/// How four channels change along X, Y and Z.
#[derive(Clone, Copy, Debug, Default)]
pub struct Slope([Vec4; 3]);

impl Slope {
    /// Returns the slope that changes by `change` with each unit of the dot product with `gradient`.
    pub fn new(gradient: Vec3A, change: Vec4) -> Self {
        Self([change * gradient.x, change * gradient.y, change * gradient.z])
    }

    /// Returns the change over `offset`.
    pub fn over(self, offset: Vec3A) -> Vec4 {
        self.0[0] * offset.x + self.0[1] * offset.y + self.0[2] * offset.z
    }

    /// Returns the gradient of the dot product with `change`.
    pub fn towards(self, change: Vec4) -> Vec3A {
        Vec3A::new(self.0[0].dot(change), self.0[1].dot(change), self.0[2].dot(change))
    }

    /// Returns the matrix that measures the squared change over an offset.
    pub fn squared(self) -> Symmetric {
        let [x, y, z] = self.0;
        let sums = |a: Vec4, b: Vec4, c: Vec4| {
            let columns = glam::Mat4::from_cols(a, b, c, Vec4::ZERO).transpose();
            Vec3A::from_vec4(columns.x_axis + columns.y_axis + columns.z_axis + columns.w_axis)
        };
        Symmetric { diagonal: sums(x * x, y * y, z * z), beside: sums(x * y, y * z, z * x) }
    }
}

impl Add for Slope {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self([self.0[0] + other.0[0], self.0[1] + other.0[1], self.0[2] + other.0[2]])
    }
}

impl Mul<f32> for Slope {
    type Output = Self;

    fn mul(self, factor: f32) -> Self {
        Self([self.0[0] * factor, self.0[1] * factor, self.0[2] * factor])
    }
}
