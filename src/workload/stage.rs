//! What one camera draws, in terms that a file and a running game can both give.

use std::ops::Range;
use std::sync::Arc;

use enum_map::Enum;
use glam::{Affine3A, Mat4, UVec2, Vec3};
use serde::{Deserialize, Serialize};

use super::Census;

/// One camera with all that it might see.
#[derive(Clone, Debug)]
pub struct Stage {
    /// What looks.
    pub camera: Camera,
    /// The lights that are on.
    pub lights: Vec<Light>,
    /// Everything that is not hidden, in view or not.
    pub pieces: Vec<Piece>,
}

/// The ways in which Bevy draws a picture.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Enum, Serialize, Deserialize,
)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Renderer {
    /// Each surface is lit as it is drawn.
    #[default]
    Forward,
    /// The same after a pass that draws only depth, so that nothing hidden is lit.
    Prepass,
    /// Surfaces are drawn into a buffer, whose pixels are then lit.
    Deferred,
}

/// A camera and its picture.
#[derive(Clone, Copy, Debug)]
pub struct Camera {
    /// It looks down its -Z.
    pub place: Affine3A,
    /// Its projection, with depth 1 at the near plane as in Bevy.
    pub clip_from_view: Mat4,
    /// In pixels.
    pub size: UVec2,
    /// For each pixel.
    pub samples: u32,
    /// How it draws.
    pub renderer: Renderer,
}

/// A light, which shines down the -Z of its place.
#[derive(Clone, Debug)]
pub struct Light {
    /// Where it is.
    pub place: Affine3A,
    /// What it reaches.
    pub reach: Reach,
    /// The side of its shadow maps in texels, if it has any.
    pub shadow_map: Option<u32>,
}

/// The kinds of [`Light`].
#[derive(Clone, Debug)]
pub enum Reach {
    /// Everything. Each of its shadow maps serves one of these distances from the camera.
    Sun(Vec<Range<f32>>),
    /// What lies within this range.
    Point(f32),
    /// What lies within this range, and within this angle of its axis.
    Spot(f32, f32),
}

/// One draw: a mesh with one material, at one place.
#[derive(Clone, Debug)]
pub struct Piece {
    /// Its mesh.
    pub census: Arc<Census>,
    /// Its levels, if its size picks one.
    pub levels: Option<Levels>,
    /// For a skinned mesh, where its main joint puts it.
    pub place: Affine3A,
    /// Its material.
    pub finish: Finish,
    /// Whether joints move it.
    pub is_skinned: bool,
    /// Whether it is drawn into shadow maps.
    pub casts_shadow: bool,
}

/// What a [`Piece`] draws instead of its mesh when it is small.
#[derive(Clone, Debug)]
pub struct Levels {
    /// Each level's largest size with its mesh, finest first.
    pub meshes: Arc<[(u32, Arc<Census>)]>,
    /// The size that picks one.
    pub pixels: f32,
    /// The level of the frame before, where 0 is the source.
    pub drawn: usize,
}

/// What a material's cost depends on.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Finish {
    /// Whether what lies behind shows through.
    pub opacity: Opacity,
    /// The texels of each texture that it samples, and 0 for the rest.
    pub maps: [f32; 5],
    /// Whether it ignores lights.
    pub is_unlit: bool,
    /// Whether triangles are drawn from behind.
    pub is_double_sided: bool,
}

/// What a material's alpha does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are glTF's alpha modes")]
pub enum Opacity {
    #[default]
    Opaque,
    Mask,
    Blend,
}

impl Light {
    /// Returns whether a renderer that sorts lights by their spheres would look at it for `point`.
    pub(super) fn reaches(&self, point: Vec3) -> bool {
        let offset = point - Vec3::from(self.place.translation);
        match self.reach {
            Reach::Sun(_) => true,
            Reach::Point(range) => offset.length() < range,
            Reach::Spot(range, angle) => {
                offset.length() < range
                    && offset.angle_between(self.place.transform_vector3(Vec3::NEG_Z)) < angle
            }
        }
    }
}
