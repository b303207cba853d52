//! The states that a model is checked in, and where they put its vertices.

use glam::{DAffine3, DMat3, DQuat, DVec3, DVec4, Vec3, Vec4};
use serde::Serialize;

use super::{Attribute, Channel, Geometry, Instance, Model, Property, Role};
use crate::schema::Bounds;

/// The largest turn of one joint about one axis in a [`Stance::Bent`], in radians.
const BEND: f64 = 0.8;
/// The relative difference from the rest value up to which a key does not move its node.
const REST_VALUE_TOLERANCE: f64 = 1e-6;

/// A state of a model, in terms that also fit another file of the same model.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Stance {
    /// As the file is saved.
    Rest,
    /// A moment of an animation.
    Playing {
        /// Which one.
        clip: usize,
        /// Seconds into it.
        time: f32,
    },
    /// Every joint turned at random from this seed, since clips often come from another file.
    Bent(u64),
    /// This morph target at full weight.
    Morphed(usize),
    /// This material variant, counted from 1.
    Variant(usize),
}

/// A [`Stance`] worked out for the instances of one scene.
#[derive(Clone, Debug, Serialize)]
pub struct Pose {
    /// What it shows.
    pub stance: Stance,
    /// One for each instance.
    pub placements: Vec<Placement>,
}

/// How one instance of a mesh is deformed and where it stands.
#[derive(Clone, Debug, Serialize)]
pub struct Placement {
    /// From mesh to world: one matrix, or one for each joint. Doubles keep distant models exact.
    pub matrices: Vec<DAffine3>,
    /// Morph weights. Missing ones are 0.
    pub weights: Vec<f32>,
}

impl Pose {
    /// Returns the material variant, where 0 is the default.
    pub fn variant(&self) -> usize {
        if let Stance::Variant(variant) = self.stance { variant } else { 0 }
    }
}

impl Model {
    /// Returns each node's transform into the world.
    pub fn world_transforms(&self, stance: Stance) -> Vec<DAffine3> {
        let mut transforms: Vec<DAffine3> = self.nodes.iter().map(|node| node.rest).collect();
        match stance {
            Stance::Playing { clip, time } => self.play(clip, time, &mut transforms),
            Stance::Bent(seed) => self.bend(seed, &mut transforms),
            _ => {}
        }
        for (index, node) in self.nodes.iter().enumerate() {
            if let Some(parent) = node.parent {
                transforms[index] = transforms[parent] * transforms[index];
            }
        }
        transforms
    }

    /// Returns for each node the nearest joint or animated node at or above it.
    pub(crate) fn find_motion_anchors(&self) -> Vec<Option<usize>> {
        let mut anchors = vec![None; self.nodes.len()];
        let joints = self.skins.iter().flat_map(|skin| &skin.joints).map(|&(node, _)| node);
        let channels = self.clips.iter().flat_map(|clip| &clip.channels);
        let animated =
            channels.filter(|channel| !self.holds_rest_value(channel)).map(|channel| channel.node);
        joints.chain(animated).for_each(|node| anchors[node] = Some(node));
        for (index, node) in self.nodes.iter().enumerate() {
            anchors[index] = anchors[index].or(node.parent.and_then(|parent| anchors[parent]));
        }
        anchors
    }

    /// Exporters that bake an animation write a channel for every node, whether it moves or not.
    fn holds_rest_value(&self, channel: &Channel) -> bool {
        let rest = &self.nodes[channel.node].rest;
        let (scale, rotation) = scale_and_rotation(rest);
        let is_close = |a: DVec4, b: DVec4| a.distance(b) <= REST_VALUE_TOLERANCE * b.length();
        channel.keys.iter().map(|(_, value)| value.as_dvec4()).all(|value| match channel.property {
            Property::Translation => is_close(value.with_w(0.0), rest.translation.extend(0.0)),
            Property::Rotation => {
                is_close(value, rotation.into()) || is_close(-value, rotation.into())
            }
            Property::Scale => is_close(value.with_w(0.0), scale.extend(0.0)),
        })
    }

    pub(crate) fn place(
        &self,
        instance: &Instance,
        stance: Stance,
        world: &[DAffine3],
    ) -> Placement {
        let matrices = match instance.skin {
            Some(skin) => {
                self.skins[skin].joints.iter().map(|&(node, unbind)| world[node] * unbind).collect()
            }
            None => vec![world[instance.node]],
        };
        let mut weights = instance.weights.clone();
        if let Stance::Morphed(target) = stance {
            weights.resize(weights.len().max(target + 1), 0.0);
            weights[target] = 1.0;
        }
        Placement { matrices, weights }
    }

    fn play(&self, clip: usize, time: f32, locals: &mut [DAffine3]) {
        for channel in self.clips.get(clip).iter().flat_map(|clip| &clip.channels) {
            let local = &mut locals[channel.node];
            let (mut scale, mut rotation) = scale_and_rotation(local);
            let value = channel.sample(time).as_dvec4();
            match channel.property {
                Property::Translation => local.translation = value.truncate(),
                Property::Rotation => rotation = DQuat::from_vec4(value.normalize_or(DVec4::W)),
                // Clips hide things by scaling them to nothing, which says nothing of their look.
                Property::Scale if value.truncate().abs().min_element() < 1e-9 => {}
                Property::Scale => scale = value.truncate(),
            }
            *local = DAffine3::from_scale_rotation_translation(scale, rotation, local.translation);
        }
    }

    fn bend(&self, seed: u64, locals: &mut [DAffine3]) {
        let mut bent = vec![false; locals.len()];
        for (slot, &(node, _)) in self.skins.iter().flat_map(|skin| skin.joints.iter().enumerate())
        {
            if !std::mem::replace(&mut bent[node], true) {
                let mut random = fastrand::Rng::with_seed(seed << 16 | slot as u64);
                let turn = DVec3::from_array([(); 3].map(|()| random.f64() * 2.0 - 1.0)) * BEND;
                locals[node] *= DAffine3::from_quat(DQuat::from_scaled_axis(turn));
            }
        }
    }
}

/// Splits a transform's linear part. A singular one counts as unturned.
pub(super) fn scale_and_rotation(transform: &DAffine3) -> (DVec3, DQuat) {
    if transform.matrix3.determinant().is_normal() {
        let (scale, rotation, _) = transform.to_scale_rotation_translation();
        (scale, rotation.normalize())
    } else {
        (DVec3::ONE, DQuat::IDENTITY)
    }
}

impl Placement {
    /// Returns the length of the longest axis of a joint's matrix, or of the only matrix.
    pub fn scale(&self, joint: usize) -> f64 {
        let linear = self.matrices.get(joint).unwrap_or(&self.matrices[0]).matrix3;
        linear.x_axis.length().max(linear.y_axis.length()).max(linear.z_axis.length())
    }

    /// Returns the screen size of `bounds` here, when a sphere of `radius` in the world is `pixels` across.
    pub(crate) fn compute_screen_size(&self, bounds: &Bounds, radius: f64, pixels: f32) -> f32 {
        // A mesh that is the whole scene has its size, rounding aside.
        (self.scale(bounds.joint) * f64::from(bounds.radius) / radius) as f32 * pixels * 0.9999
    }

    /// Returns a function from a vertex of `geometry` to its transform into the world.
    pub fn transforms<'a>(&'a self, geometry: &'a Geometry) -> impl Fn(usize) -> DAffine3 + 'a {
        let sets = if self.matrices.len() > 1 { geometry.joint_sets() } else { Vec::new() };
        move |vertex| {
            let (mut linear, mut translation, mut total) = (DMat3::ZERO, DVec3::ZERO, 0.0);
            for (joints, weights) in &sets {
                for (&joint, &weight) in joints.row(vertex).iter().zip(weights.row(vertex)) {
                    if let Some(matrix) = self.matrices.get(joint as usize).filter(|_| weight > 0.0)
                    {
                        linear += matrix.matrix3 * f64::from(weight);
                        translation += matrix.translation * f64::from(weight);
                        total += f64::from(weight);
                    }
                }
            }
            if total > 0.0 {
                DAffine3::from_mat3_translation(linear / total, translation / total)
            } else {
                self.matrices[0]
            }
        }
    }

    /// Returns a function from a vertex of `geometry` to its morphed position, normal or tangent.
    pub fn morphed<'a>(&self, geometry: &'a Geometry, role: Role) -> impl Fn(usize) -> Vec3 + 'a {
        let weight = |attribute: &Attribute| match attribute.target {
            Some(target) => self.weights.get(target).copied().unwrap_or(0.0),
            None => 1.0,
        };
        let terms: Vec<(&Attribute, f32)> = (geometry.attributes().iter())
            .map(|attribute| (attribute, weight(attribute)))
            .filter(|&(attribute, weight)| weight != 0.0 && attribute.role() == role)
            .collect();
        move |vertex| {
            let term =
                |&(found, weight): &(&Attribute, f32)| found.vec4(vertex, Vec4::ZERO) * weight;
            terms.iter().map(term).sum::<Vec4>().truncate()
        }
    }

    /// Returns the world position of each vertex of `geometry`.
    pub fn positions<'a>(&'a self, geometry: &'a Geometry) -> impl Iterator<Item = DVec3> + 'a {
        let (transform, position) =
            (self.transforms(geometry), self.morphed(geometry, Role::Position));
        (0..geometry.vertex_count())
            .map(move |vertex| transform(vertex).transform_point3(position(vertex).as_dvec3()))
    }
}
