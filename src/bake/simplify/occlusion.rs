//! Which meshes must look right even where the rendered scene hides them.
//!
//! The search removes whatever no view shows. That is safe only if the occluder can never go away.

use rayon::prelude::*;

use crate::bake::MeshSettings;
use crate::mesh::{ImageError, Instance, Mesh, Model, Scene, Stance};
use crate::meter::{Exposure, MAX_PIXELS, Meter};

/// In an animated scene, a mesh that shows less than this fraction of itself counts as occluded.
const MIN_VISIBLE_FRACTION: f32 = 0.25;

/// How far the occlusion between the meshes of a scene can be relied on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Occlusion {
    /// Every viewer shows all instances together, as they are rendered here.
    Fixed,
    /// They move against each other, and the rendered poses are only a sample.
    Animated,
    /// A viewer may show a mesh without the others: by another scene, an extension, an authored
    /// level, a camera inside, or by not drawing a skipped mesh such as a collider.
    Unknown,
}

/// A mesh that must stay within the limits on its own.
pub struct ExposedMesh {
    pub index: usize,
    /// The mesh alone, in its poses.
    pub scene: Scene,
    /// The largest screen size that it has in any scene.
    pub pixels: u32,
}

impl Occlusion {
    /// Classifies `scene`, which is the default scene of `model` in all its stances.
    pub fn classify(model: &Model, scene: &Scene, settings: &[MeshSettings]) -> Self {
        let (sphere, world) = (scene.sphere(0), model.world_transforms(Stance::Rest));
        let is_inside =
            |&camera: &usize| world[camera].translation.distance(sphere.center) < sphere.radius;
        let is_always_shown =
            |instance: &Instance| instance.shown && !model.nodes[instance.node].is_in_other_scene;
        if model.has_visibility_extension
            || !model.instances.iter().all(is_always_shown)
            || model.cameras.iter().any(is_inside)
            || scene.instances.iter().any(|&mesh| settings[mesh].skip)
            || model.find_authored_meshes().contains(&true)
        {
            Self::Unknown
        } else if scene.poses.len() > 1 {
            Self::Animated
        } else {
            Self::Fixed
        }
    }

    /// Finds the exposed meshes among those that are not `kept`, and makes `meter`, which has
    /// rendered `scene`, report them as unoccluded.
    pub fn expose_meshes(
        self,
        model: &Model,
        scene: &Scene,
        kept: &[bool],
        meter: &mut Meter,
    ) -> Vec<ExposedMesh> {
        if self == Self::Fixed || self == Self::Animated && scene.instances.len() == 1 {
            return Vec::new();
        }
        let (instances, create_mesh_scene) = (scene.instances_by_mesh(), model.mesh_scenes(0));
        let (radius, scene_pixels) = (scene.sphere(0).radius, meter.pixels());
        let mut is_in_other_scene = vec![false; kept.len()];
        for instance in &model.instances {
            is_in_other_scene[instance.mesh] |= model.nodes[instance.node].is_in_other_scene;
        }
        let sum_pixels =
            |exposure: &[Exposure]| exposure.iter().map(|triangle| triangle.pixels).sum::<f32>();
        let expose = |index: usize| {
            let alone =
                Some(create_mesh_scene(index)).filter(|alone| alone.sphere(0).has_size())?;
            let bounds = alone.bounds();
            let get_size = |&instance: &usize| {
                scene.poses[0].placements[instance].compute_screen_size(
                    &bounds,
                    radius,
                    scene_pixels as f32,
                )
            };
            // In another scene it may be all that there is.
            let least_size = if is_in_other_scene[index] { scene_pixels as f32 } else { 1.0 };
            let size = instances[index].iter().map(get_size).fold(least_size, f32::max);
            let pixels = (size.ceil() as u32).min(MAX_PIXELS);
            let scale = |triangle: &Exposure| triangle.scale(instances[index].len() as f32);
            let exposure: Vec<Exposure> =
                Meter::new(&alone, pixels, 0).exposure().iter().map(scale).collect();
            let is_occluded = sum_pixels(meter.get_mesh_exposure(index))
                < MIN_VISIBLE_FRACTION * sum_pixels(&exposure);
            (self == Self::Unknown || is_occluded)
                .then_some((ExposedMesh { index, scene: alone, pixels }, exposure))
        };
        let exposed: Vec<_> = (0..kept.len())
            .into_par_iter()
            .filter(|&index| !kept[index])
            .filter_map(expose)
            .collect();
        exposed.iter().for_each(|(mesh, exposure)| meter.raise_mesh_exposure(mesh.index, exposure));
        exposed.into_iter().map(|(mesh, _)| mesh).collect()
    }
}

impl ExposedMesh {
    /// Returns whether `reduced` has triangles, and is within the limits of `tolerance` on its own.
    pub fn accepts(&self, reduced: &Mesh, tolerance: f32) -> bool {
        let drawn = self.scene.with_meshes(vec![reduced.clone()]);
        let errors = || Meter::framing(&self.scene, None, self.pixels, 0).errors(&drawn);
        reduced.triangle_count() > 0
            && errors().within(ImageError::limits(tolerance, self.pixels as f32))
    }
}
