//! An entity's size on screen: its mesh's sphere, as its transform or its joints place it.

use bevy::camera::visibility::RenderLayers;
use bevy::ecs::query::QueryData;
use bevy::ecs::system::SystemParam;
use bevy::light::NotShadowCaster;
use bevy::math::Affine3A;
use bevy::mesh::skinning::{SkinnedMesh, SkinnedMeshInverseBindposes};
use bevy::prelude::*;

use super::LodChain;
use super::viewers::Viewers;
use crate::schema::{Places, Spheres};

/// Where an entity is, and which pictures it is in.
#[derive(QueryData)]
pub(super) struct Body {
    pub transform: &'static GlobalTransform,
    pub skin: Option<&'static SkinnedMesh>,
    pub layers: Option<&'static RenderLayers>,
    pub shadowless: Has<NotShadowCaster>,
}

#[derive(SystemParam)]
pub(super) struct Ruler<'w, 's> {
    pub viewers: Res<'w, Viewers>,
    bind_poses: Option<Res<'w, Assets<SkinnedMeshInverseBindposes>>>,
    joints: Query<'w, 's, &'static GlobalTransform>,
}

impl Ruler<'_, '_> {
    /// Returns the size in pixels of a body that draws the source of `chain`.
    pub fn size(&self, body: &BodyItem, chain: &LodChain) -> f32 {
        let Some(place) = self.place(body, chain.bounds.joint) else { return f32::INFINITY };
        let sphere = Vec3::from(chain.bounds.center).extend(chain.bounds.radius);
        let mut spheres = Places::new([place; 4]).carry(Spheres::new([sphere; 4]));
        for (skin, joints) in body
            .skin
            .into_iter()
            .flat_map(|skin| chain.joints.chunks(4).map(move |own| (skin, own)))
        {
            let matrix = |lane: usize| self.skinning_matrix(skin, (*joints.get(lane)?).into());
            let stretch =
                Places::new(std::array::from_fn(|lane| matrix(lane).unwrap_or(place))).stretch();
            spheres.radii = spheres.radii.max(stretch * chain.bounds.radius);
        }
        self.viewers.sizes(spheres, body.layers.map(|own| [own; 4]), !body.shadowless).max_element()
    }

    /// Returns where a body is, or where its `joint` puts it.
    pub fn place(&self, body: &BodyItem, joint: usize) -> Option<Affine3A> {
        body.skin.map_or(Some(body.transform.affine()), |skin| self.skinning_matrix(skin, joint))
    }

    fn skinning_matrix(&self, skin: &SkinnedMesh, joint: usize) -> Option<Affine3A> {
        let unbind = self.bind_poses.as_ref()?.get(&skin.inverse_bindposes)?.get(joint)?;
        Some(
            self.joints.get(*skin.joints.get(joint)?).ok()?.affine() * Affine3A::from_mat4(*unbind),
        )
    }
}
