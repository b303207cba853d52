//! The unit of a bake: meshes, their instances, and the poses that they must look right in.

use glam::{DAffine3, DVec3};
use serde::Serialize;

use super::pose::scale_and_rotation;
use super::{Aabb, Alpha, Geometry, Instance, Mesh, Model, Placement, Pose, Primitive, Stance};
use crate::schema::Bounds;

/// Moments taken from a model's clips, spread over all of them.
const CLIP_POSES: usize = 20;
/// Synthetic bends of a skin.
const BENT_POSES: u64 = 10;

/// Meshes as the meter sees them.
#[derive(Clone, Debug, Serialize)]
pub struct Scene {
    /// The geometry and materials.
    pub meshes: Vec<Mesh>,
    /// The mesh that each instance draws.
    pub instances: Vec<usize>,
    /// The rest pose, then any others.
    pub poses: Vec<Pose>,
}

/// A sphere in world space.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sphere {
    /// The centre of the box around the points.
    pub center: DVec3,
    /// The distance to the farthest point.
    pub radius: f64,
}

impl Sphere {
    /// Returns a sphere around `points`, which has radius 0 if there are none.
    pub fn around(points: &[DVec3]) -> Self {
        let center = Aabb::from_points(points.iter().copied()).center();
        let farthest =
            points.iter().map(|point| point.distance_squared(center)).fold(0.0, f64::max);
        Self { center, radius: farthest.sqrt() }
    }

    /// Returns whether something inside it can be scaled to a size on screen.
    pub fn has_size(&self) -> bool {
        self.radius.is_normal()
    }
}

impl Model {
    /// Returns the scene that a viewer opens, with its meshes at their indices in the model.
    pub fn scene(&self, stances: &[Stance]) -> Scene {
        let shown: Vec<&Instance> = self.instances.iter().filter(|found| found.shown).collect();
        let pose = |&stance: &Stance| {
            let world = self.world_transforms(stance);
            let placements = shown.iter().map(|instance| self.place(instance, stance, &world));
            Pose { stance, placements: placements.collect() }
        };
        Scene {
            meshes: self.meshes.clone(),
            instances: shown.iter().map(|instance| instance.mesh).collect(),
            poses: stances.iter().map(pose).collect(),
        }
    }

    /// Returns the stances to check the whole scene in. Another `seed` gives other moments and bends.
    pub fn stances(&self, seed: u64) -> Vec<Stance> {
        let shown = || self.instances.iter().filter(|instance| instance.shown);
        let skinned = shown().any(|instance| instance.skin.is_some());
        let meshes: Vec<&Mesh> = shown().map(|instance| &self.meshes[instance.mesh]).collect();
        self.stances_of(&meshes, skinned, skinned || meshes.len() > 1, seed)
    }

    /// Returns one mesh on its own: skinned if some node skins it, and otherwise only turned as its
    /// first node turns it, since a game may give it any place and scale.
    pub fn mesh_scene(&self, mesh: usize, seed: u64) -> Scene {
        self.mesh_scenes(seed)(mesh)
    }

    /// Returns [`Self::mesh_scene`] as a function of the mesh, which no longer goes through the model.
    pub(crate) fn mesh_scenes(&self, seed: u64) -> impl Fn(usize) -> Scene + Sync {
        let instances = self.main_instances();
        let has_skins = self.instances.iter().any(|instance| instance.skin.is_some());
        // The stances of every skinned mesh begin with these, and its others move no node.
        let shared = self.stances_of(&[], has_skins, has_skins, seed).into_iter();
        let worlds: Vec<_> = shared.map(|stance| self.world_transforms(stance)).collect();
        move |mesh| {
            let instance = instances[mesh];
            let skinned = instance.is_some_and(|instance| instance.skin.is_some());
            let pose = |(index, stance): (usize, Stance)| {
                let world = worlds.get(index).filter(|_| skinned).unwrap_or(&worlds[0]);
                let mut placement = match instance {
                    Some(instance) => self.place(instance, stance, world),
                    None => Placement { matrices: vec![DAffine3::IDENTITY], weights: Vec::new() },
                };
                if !skinned {
                    let (_, rotation) = scale_and_rotation(&placement.matrices[0]);
                    placement.matrices[0] = DAffine3::from_quat(rotation);
                }
                Pose { stance, placements: vec![placement] }
            };
            let stances = self.stances_of(&[&self.meshes[mesh]], skinned, skinned, seed);
            Scene {
                meshes: vec![self.meshes[mesh].clone()],
                instances: vec![0],
                poses: stances.into_iter().enumerate().map(pose).collect(),
            }
        }
    }

    /// Returns the first skinned instance of `mesh`, or else its first instance.
    pub fn main_instance(&self, mesh: usize) -> Option<&Instance> {
        *self.main_instances().get(mesh)?
    }

    fn main_instances(&self) -> Vec<Option<&Instance>> {
        let mut mains: Vec<Option<&Instance>> = vec![None; self.meshes.len()];
        for instance in &self.instances {
            let main = &mut mains[instance.mesh];
            if main.is_none_or(|main| main.skin.is_none() && instance.skin.is_some()) {
                *main = Some(instance);
            }
        }
        mains
    }

    fn stances_of(&self, meshes: &[&Mesh], skinned: bool, moving: bool, seed: u64) -> Vec<Stance> {
        let mut stances = vec![Stance::Rest];
        let clips: Vec<usize> =
            (0..self.clips.len()).filter(|&clip| !self.clips[clip].channels.is_empty()).collect();
        if moving && !clips.is_empty() {
            let phase = fastrand::Rng::with_seed(seed).f32();
            stances.extend((0..CLIP_POSES).map(|pose| {
                let clip = clips[((pose as f32 + phase) / CLIP_POSES as f32 * clips.len() as f32)
                    as usize
                    % clips.len()];
                // Steps of the golden ratio spread the moments; the first is the clip's end.
                let share = 1.0 - (pose as f32 * 0.618 + seed as f32 * 0.271).fract();
                Stance::Playing { clip, time: self.clips[clip].duration() * share }
            }));
        }
        if skinned {
            stances.extend((0..BENT_POSES).map(|bend| Stance::Bent(seed * BENT_POSES + bend)));
        }
        let targets = meshes.iter().flat_map(|mesh| mesh.geometries()).map(Geometry::target_count);
        stances.extend((0..targets.max().unwrap_or(0)).map(Stance::Morphed));
        let primitives = meshes.iter().flat_map(|mesh| &mesh.primitives);
        let variants = primitives.map(|primitive| primitive.materials.len()).max().unwrap_or(1);
        stances.extend((1..variants).map(Stance::Variant));
        stances
    }
}

impl Scene {
    /// Returns the number of triangles drawn, which counts a mesh once for each instance.
    pub fn triangle_count(&self) -> usize {
        self.instances.iter().map(|&mesh| self.meshes[mesh].triangle_count()).sum()
    }

    /// Returns the number of primitives with triangles that are drawn.
    pub fn count_draws(&self) -> usize {
        let geometries = self.instances.iter().flat_map(|&mesh| self.meshes[mesh].geometries());
        geometries.filter(|geometry| !geometry.triangles().is_empty()).count()
    }

    /// Returns the instances of each mesh.
    pub(crate) fn instances_by_mesh(&self) -> Vec<Vec<usize>> {
        let mut instances = vec![Vec::new(); self.meshes.len()];
        self.instances.iter().enumerate().for_each(|(own, &mesh)| instances[mesh].push(own));
        instances
    }

    /// Returns the same instances and poses with other meshes.
    pub fn with_meshes(&self, meshes: Vec<Mesh>) -> Self {
        Self { meshes, instances: self.instances.clone(), poses: self.poses.clone() }
    }

    /// Returns the scene without the triangles that cannot affect an image, but cost time to render.
    pub(crate) fn remove_redundant_triangles(&self) -> Self {
        let clean_primitive = |primitive: &Primitive| {
            let is_blended =
                primitive.materials.iter().any(|material| material.alpha == Alpha::Blend);
            primitive.geometry.remove_redundant_triangles(is_blended)
        };
        let clean_mesh =
            |mesh: &Mesh| mesh.with_geometries(mesh.primitives.iter().map(clean_primitive));
        self.with_meshes(self.meshes.iter().map(clean_mesh).collect())
    }

    /// Returns the sphere around a pose. The diameter of pose 0's on screen is the scene's size.
    pub fn sphere(&self, pose: usize) -> Sphere {
        if self.instances.len() <= self.meshes.len() {
            return Sphere::around(&self.positions(pose));
        }
        // Instances can draw far more vertices than fit in memory, and most of them bound nothing.
        let boxes = self.compute_instance_boxes(pose);
        let mut bounds = Aabb::EMPTY;
        for (instance, &aabb) in boxes.iter().enumerate() {
            if bounds.union(aabb) != bounds {
                bounds = bounds.union(Aabb::from_points(self.iter_positions(pose, instance)));
            }
        }
        let center = bounds.center();
        let find_farthest = |points: &mut dyn Iterator<Item = DVec3>| {
            points.map(|point| point.distance(center)).fold(0.0, f64::max)
        };
        let mut upper_bounds: Vec<(usize, f64)> =
            boxes.iter().map(|aabb| find_farthest(&mut aabb.corners())).enumerate().collect();
        upper_bounds.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut radius = 0f64;
        for (instance, upper_bound) in upper_bounds {
            if upper_bound > radius {
                radius = radius.max(find_farthest(&mut self.iter_positions(pose, instance)));
            }
        }
        Sphere { center, radius }
    }

    /// Returns a box around each instance in a pose, which need not be the smallest.
    pub(crate) fn compute_instance_boxes(&self, pose: usize) -> Vec<Aabb> {
        let mesh_boxes: Vec<Aabb> = self.meshes.iter().map(Aabb::from_mesh).collect();
        let compute_box = |(instance, placement): (usize, &Placement)| match placement.matrices[..]
        {
            [matrix] if placement.weights.iter().all(|&weight| weight == 0.0) => {
                mesh_boxes[self.instances[instance]].transform_by(matrix)
            }
            _ => Aabb::from_points(self.iter_positions(pose, instance)),
        };
        self.poses[pose].placements.iter().enumerate().map(compute_box).collect()
    }

    fn iter_positions(&self, pose: usize, instance: usize) -> impl Iterator<Item = DVec3> {
        let placement = &self.poses[pose].placements[instance];
        let geometries = self.meshes[self.instances[instance]].geometries();
        geometries.flat_map(|geometry| placement.positions(geometry))
    }

    /// Returns the world position of every vertex of every instance in a pose.
    pub fn positions(&self, pose: usize) -> Vec<DVec3> {
        let mut points = Vec::new();
        for (&mesh, placement) in self.instances.iter().zip(&self.poses[pose].placements) {
            for geometry in self.meshes[mesh].geometries() {
                points.extend(placement.positions(geometry));
            }
        }
        points
    }

    /// Returns the joint that carries most of an instance's weight, or 0 if it has no skin.
    pub fn main_joint(&self, instance: usize) -> usize {
        let mut totals = vec![0.0; self.poses[0].placements[instance].matrices.len()];
        for geometry in self.meshes[self.instances[instance]].geometries() {
            for (joints, weights) in geometry.joint_sets() {
                for (&joint, weight) in joints.values.iter().zip(&weights.values) {
                    if let Some(total) = totals.get_mut(joint as usize) {
                        *total += weight;
                    }
                }
            }
        }
        (0..totals.len()).max_by(|&a, &b| f32::total_cmp(&totals[a], &totals[b])).unwrap_or(0)
    }

    /// Returns the scene's sphere in the space of its first instance's mesh.
    pub fn bounds(&self) -> Bounds {
        let (sphere, joint) = (self.sphere(0), self.main_joint(0));
        let to_world = self.poses[0].placements[0].matrices[joint];
        let invertible = to_world.matrix3.determinant().is_normal();
        let to_world = if invertible { to_world } else { DAffine3::IDENTITY };
        Bounds {
            center: to_world.inverse().transform_point3(sphere.center).as_vec3().to_array(),
            radius: (sphere.radius / scale_and_rotation(&to_world).0.abs().max_element()) as f32,
            joint,
        }
    }
}

/// A mesh at the origin, in all the poses that it has on its own.
impl From<Mesh> for Scene {
    fn from(mesh: Mesh) -> Self {
        Model::from(mesh).mesh_scene(0, 0)
    }
}
