//! From a mesh in a Bevy world, with its material and its skeleton, to the baker's model.

use std::io::Cursor;

use bevy::ecs::system::SystemParam;
use bevy::image::{ImageAddressMode, ImageSampler};
use bevy::mesh::skinning::{SkinnedMesh, SkinnedMeshInverseBindposes};
use bevy::mesh::{MeshVertexAttribute, UvChannel, VertexFormat};
use bevy::prelude::*;
use bevy::render::render_resource::TextureFormat;

use super::export::gltf_name;
use crate::format::FormatError;
use crate::mesh::{
    self, Alpha, Attribute, Geometry, Map, Model, Primitive, Role, Storage, Texture, Wrap,
};
use crate::plugin::compression::{decode_attribute, infer_compression};
use crate::plugin::layout::{maps, triangles};

/// Copies of all that a bake needs, so that the game is free to change the assets.
pub(super) struct Snapshot {
    pub mesh: Mesh,
    name: String,
    material: Option<StandardMaterial>,
    /// The image in each of the material's [`maps`], if it has loaded.
    images: [Option<Image>; 5],
    /// Each joint's inverse bind matrix, and the joints above it, nearest first.
    joints: Vec<(Mat4, Vec<usize>)>,
}

#[derive(SystemParam)]
pub(super) struct Importer<'w, 's> {
    assets: Res<'w, AssetServer>,
    meshes: Res<'w, Assets<Mesh>>,
    materials: Option<Res<'w, Assets<StandardMaterial>>>,
    images: Option<Res<'w, Assets<Image>>>,
    bind_poses: Option<Res<'w, Assets<SkinnedMeshInverseBindposes>>>,
    painted: Query<'w, 's, &'static MeshMaterial3d<StandardMaterial>>,
    skins: Query<'w, 's, &'static SkinnedMesh>,
    parents: Query<'w, 's, &'static ChildOf>,
}

impl Importer<'_, '_> {
    /// Returns whether `mesh` is there, and nothing that `entity` draws it with is still loading.
    pub fn has_loaded(&self, entity: Entity, mesh: &Mesh3d) -> bool {
        let images = self.material(entity).into_iter().flat_map(maps);
        let images = images.filter_map(|slot| Some(slot.0.as_ref()?.id().untyped()));
        let mut needed = images.chain(self.painted.get(entity).map(|own| own.id().untyped()));
        self.meshes.contains(mesh)
            && !needed.any(|asset| self.assets.load_state(asset).is_loading())
    }

    /// Returns nothing if the renderer has taken the mesh's data.
    pub fn snapshot(&self, entity: Entity, mesh: &Mesh3d, name: &str) -> Option<Snapshot> {
        let material = self.material(entity);
        let image =
            |(image, _): (&Option<_>, _)| self.images.as_ref()?.get(image.as_ref()?).cloned();
        Some(Snapshot {
            mesh: self.meshes.get(mesh).filter(|mesh| mesh.try_attributes().is_ok())?.clone(),
            name: name.into(),
            material: material.cloned(),
            images: material.map_or(default(), |own| maps(own).map(image)),
            joints: self.joints(entity).unwrap_or_default(),
        })
    }

    fn material(&self, entity: Entity) -> Option<&StandardMaterial> {
        self.materials.as_ref()?.get(self.painted.get(entity).ok()?)
    }

    fn joints(&self, entity: Entity) -> Option<Vec<(Mat4, Vec<usize>)>> {
        let skin = self.skins.get(entity).ok()?;
        let unbinds = self.bind_poses.as_ref()?.get(&skin.inverse_bindposes)?;
        let joints = &skin.joints[..skin.joints.len().min(unbinds.len())];
        let slot = |entity| joints.iter().position(|&own| own == entity);
        let above = |&joint| self.parents.iter_ancestors(joint).filter_map(slot).collect();
        Some(unbinds.iter().copied().zip(joints.iter().map(above)).collect())
    }
}

impl Snapshot {
    pub fn model(&self) -> Result<Model, FormatError> {
        let mut geometry = self.geometry()?;
        if geometry.attribute(Role::Normal).is_none() {
            geometry = geometry.with_flat_normals();
        }
        let material = self.material.as_ref().map_or(default(), |own| self.material(own));
        let mut model = Model::from(mesh::Mesh::from(Primitive::new(geometry, material)));
        model.mesh_names[0] = self.name.clone();
        if !self.joints.is_empty() && self.mesh.contains_attribute(Mesh::ATTRIBUTE_JOINT_INDEX) {
            self.add_skeleton(&mut model);
        }
        Ok(model)
    }

    fn geometry(&self) -> Result<Geometry, FormatError> {
        let mut attributes = (infer_compression(&self.mesh).0.iter())
            .map(|attribute| import_attribute(&self.mesh, attribute))
            .collect::<Result<Vec<_>, _>>()?;
        let deltas = self.mesh.get_morph_targets().unwrap_or_default();
        for (target, deltas) in deltas.chunks(self.mesh.count_vertices().max(1)).enumerate() {
            let columns = deltas.iter().map(|own| [own.position, own.normal, own.tangent]);
            for (column, name) in ["POSITION", "NORMAL", "TANGENT"].into_iter().enumerate() {
                if attributes.iter().any(|own| own.name == name) {
                    let values = columns.clone().map(|own| own[column].to_array());
                    attributes
                        .push(Attribute { target: Some(target), ..Attribute::new(name, values) });
                }
            }
        }
        let triangles = triangles(&self.mesh).unwrap_or_default();
        Geometry::new(attributes, triangles).map_err(|cause| FormatError::Geometry {
            mesh: 0,
            primitive: 0,
            cause,
        })
    }

    fn material(&self, material: &StandardMaterial) -> mesh::Material {
        let mut images = self.images.iter();
        let [base_color_map, metallic_roughness_map, normal_map, occlusion_map, emissive_map] =
            maps(material).map(|(handle, channel)| {
                let image = images.next()?.as_ref();
                handle.as_ref().map(|_| Map {
                    uv_set: usize::from(*channel == UvChannel::Uv1),
                    transform: material.uv_transform,
                    wrap: wrap(image),
                    texture: Texture::new(image.and_then(png).unwrap_or_default()),
                })
            });
        mesh::Material {
            base_color: material.base_color.to_linear().to_vec4(),
            metallic: material.metallic,
            roughness: material.perceptual_roughness,
            emissive: material.emissive.to_vec3(),
            alpha: match material.alpha_mode {
                AlphaMode::Opaque => Alpha::Opaque,
                AlphaMode::Mask(cutoff) => Alpha::Mask(cutoff),
                _ => Alpha::Blend,
            },
            double_sided: material.cull_mode != Some(bevy::render::render_resource::Face::Back),
            unlit: material.unlit,
            // Bevy ignores it on a mesh without tangents.
            normal_map: normal_map
                .filter(|_| self.mesh.contains_attribute(Mesh::ATTRIBUTE_TANGENT)),
            base_color_map,
            metallic_roughness_map,
            occlusion_map,
            emissive_map,
            ..default()
        }
    }

    /// Adds the joints in their bind pose, from which the bake bends them.
    fn add_skeleton(&self, model: &mut Model) {
        let mut order: Vec<usize> = (0..self.joints.len()).collect();
        order.sort_by_key(|&joint| self.joints[joint].1.len());
        let mut joints: Vec<_> = self
            .joints
            .iter()
            .map(|own| (0, glam::DAffine3::from_mat4(own.0.as_dmat4())))
            .collect();
        for joint in order {
            let parent = self.joints[joint].1.first().map(|&parent| joints[parent]);
            let rest = parent.map_or(default(), |parent| parent.1) * joints[joint].1.inverse();
            joints[joint].0 = model.nodes.len();
            model.nodes.push(mesh::Node {
                parent: parent.map(|parent| parent.0),
                rest,
                ..default()
            });
        }
        model.skins.push(mesh::Skin { joints });
        model.instances[0].skin = Some(0);
    }
}

/// Converts an `attribute` of `mesh`, given in its uncompressed format.
fn import_attribute(
    mesh: &Mesh,
    attribute: &MeshVertexAttribute,
) -> Result<Attribute, FormatError> {
    let rows = decode_attribute(mesh, attribute).ok_or_else(|| FormatError::Invalid {
        place: format!("attribute {}", attribute.name),
        fault: format!("levels cannot hold the format {:?}", attribute.format),
    })?;
    let (width, storage) = match attribute.format {
        VertexFormat::Uint16x4 => (4, Storage::U16 { normalized: false }),
        VertexFormat::Uint8x4 => (4, Storage::U8 { normalized: false }),
        float_format => (float_format.size() as usize / size_of::<f32>(), Storage::F32),
    };
    let values = rows.iter().flat_map(|row| row.to_array().into_iter().take(width)).collect();
    Ok(Attribute { name: gltf_name(attribute, &default()), target: None, width, storage, values })
}

/// Bevy's default sampler clamps.
fn wrap(image: Option<&Image>) -> [Wrap; 2] {
    let Some(ImageSampler::Descriptor(sampler)) = image.map(|image| &image.sampler) else {
        return [Wrap::Clamp; 2];
    };
    [sampler.address_mode_u, sampler.address_mode_v].map(|mode| match mode {
        ImageAddressMode::Repeat => Wrap::Repeat,
        ImageAddressMode::MirrorRepeat => Wrap::Mirror,
        _ => Wrap::Clamp,
    })
}

/// Returns the pixels as a file, whose size also tells the network how much contrast they have.
fn png(image: &Image) -> Option<Vec<u8>> {
    let mut image = image.clone();
    // The bytes are the same, and Bevy converts only the second.
    if image.texture_descriptor.format == TextureFormat::Rgba8Unorm {
        image.texture_descriptor.format = TextureFormat::Rgba8UnormSrgb;
    }
    let mut file = Cursor::new(Vec::new());
    image.try_into_dynamic().ok()?.write_to(&mut file, image::ImageFormat::Png).ok()?;
    Some(file.into_inner())
}
