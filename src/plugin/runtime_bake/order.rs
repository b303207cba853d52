//! What a chain that has no levels yet asks of the baker.

use std::collections::BTreeSet;
use std::sync::Arc;

use bevy::asset::AssetPath;
use bevy::gltf::gltf;
use bevy::mesh::{MeshAttributeCompressionFlags, PrimitiveTopology};
use bevy::prelude::*;

use super::export::CustomAttributes;
use super::layout::Layout;
use super::output::{BakeOutput, OutputDraw, OutputGroup};
use crate::bake::{BakedMesh, BakedModel, MergedChain};
use crate::mesh::{Geometry, Level, LevelPrimitive, Model};
use crate::plugin::asset::weighted_joints;
use crate::plugin::compression::decode_positions;
use crate::plugin::layout::{triangles, turn, turned};
use crate::schema::{Draw, GroupLevel, LodGroup, SourceDraw};

/// The triangle hash of lines and points.
const NO_TRIANGLES: u64 = 0;

#[derive(Debug)]
pub(in crate::plugin) struct Order {
    pub(super) path: AssetPath<'static>,
    /// Equal for two orders for one chain if the levels of either can be drawn for the other.
    pub(super) digest: blake3::Hash,
    turn: Vec3,
    target: Target,
}

#[derive(Debug)]
enum Target {
    /// A mesh of the model, with each of its primitives.
    Mesh(usize, Vec<LoadedPrimitive>),
    /// The node groups of the model, with the order for each of its meshes.
    NodeGroups(Vec<Arc<Order>>),
}

/// What identifies a primitive as Bevy has loaded it.
#[derive(Debug)]
struct LoadedPrimitive {
    layout: Layout,
    /// The corners of the box that its positions are quantized in, if they are compressed.
    quantization_bounds: Option<[Vec3; 2]>,
    /// The [`hash_triangles`] of its decoded positions.
    triangle_hash: u64,
    /// See [`weighted_joints`].
    joints: Vec<u16>,
}

impl LoadedPrimitive {
    fn from_mesh(mesh: &Mesh) -> Self {
        let (layout, positions) = (Layout::of(mesh), decode_positions(mesh).unwrap_or_default());
        let flags = layout.compression.compress_attributes;
        let is_compressed = flags.contains(MeshAttributeCompressionFlags::COMPRESS_POSITION);
        let aabb = mesh.final_aabb.filter(|_| is_compressed);
        Self {
            layout,
            quantization_bounds: aabb.map(|aabb| [aabb.min.into(), aabb.max.into()]),
            triangle_hash: hash_triangles(&positions, &triangles(mesh).unwrap_or_default()),
            joints: weighted_joints([mesh]),
        }
    }

    /// Returns whether it has the triangles of `geometry`, after the conversion by `axis_signs`.
    fn matches(&self, geometry: &Geometry, axis_signs: Vec3) -> bool {
        let converted = geometry.positions().iter().map(|position| position * axis_signs);
        let positions: Vec<Vec3> = match self.quantization_bounds {
            None => converted.collect(),
            // The appended corners make Bevy quantize in the same box.
            Some(corners) => {
                let mut mesh = Mesh::new(PrimitiveTopology::PointList, default());
                mesh.insert_attribute(
                    Mesh::ATTRIBUTE_POSITION,
                    Vec::from_iter(converted.chain(corners)),
                );
                mesh.compress_positions()
                    .ok()
                    .and_then(|mesh| decode_positions(mesh))
                    .unwrap_or_default()
            }
        };
        hash_triangles(&positions, geometry.triangles()) == self.triangle_hash
    }
}

impl Order {
    pub fn for_mesh(
        path: &AssetPath,
        mesh: usize,
        converted: bool,
        primitives: &[&Mesh],
    ) -> Arc<Self> {
        let mut digest = blake3::Hasher::new();
        for mesh in primitives {
            digest.update(
                format!("{:?}{:?}", Layout::of(mesh), mesh.primitive_topology()).as_bytes(),
            );
            digest.update(format!("{:?}{:?}", mesh.final_aabb, mesh.final_uv_ranges).as_bytes());
            mesh.attributes().for_each(|(_, values)| _ = digest.update(values.get_bytes()));
            digest.update(mesh.get_index_buffer_bytes().unwrap_or_default());
            digest.update(bytemuck::cast_slice(mesh.get_morph_targets().unwrap_or_default()));
        }
        let describe = |mesh: &&Mesh| LoadedPrimitive::from_mesh(mesh);
        let target = Target::Mesh(mesh, primitives.iter().map(describe).collect());
        Self::new(path, digest.finalize(), converted, target)
    }

    /// `hierarchy` is the [`hash_hierarchy`] of the file, and `meshes` has the order for each of its meshes.
    pub fn for_node_groups(
        path: &AssetPath,
        converted: bool,
        hierarchy: blake3::Hash,
        meshes: Vec<Arc<Self>>,
    ) -> Arc<Self> {
        let mut digest = blake3::Hasher::new();
        for part in meshes.iter().map(|mesh| mesh.digest).chain([hierarchy]) {
            digest.update(part.as_bytes());
        }
        Self::new(path, digest.finalize(), converted, Target::NodeGroups(meshes))
    }

    fn new(path: &AssetPath, digest: blake3::Hash, converted: bool, target: Target) -> Arc<Self> {
        Arc::new(Self {
            path: path.without_label().into_owned(),
            digest,
            turn: turn(converted),
            target,
        })
    }

    /// Returns its part of `baked`, which is the bake of `model`.
    pub(super) fn extract_output(
        &self,
        model: &Model,
        baked: &BakedModel,
        custom: &CustomAttributes,
    ) -> Option<BakeOutput> {
        match &self.target {
            Target::Mesh(mesh, _) => Some(self.convert_mesh(
                baked.meshes.get(*mesh)?,
                self.match_primitives(model)?,
                custom,
            )),
            Target::NodeGroups(meshes) => {
                let match_members = |members: &[SourceDraw]| {
                    let nodes = members.chunk_by(|a, b| a.node == b.node);
                    let primitives =
                        nodes.map(|node| meshes.get(node[0].mesh)?.match_primitives(model));
                    Some(
                        primitives
                            .collect::<Option<Vec<_>>>()?
                            .into_iter()
                            .flatten()
                            .collect::<Vec<_>>(),
                    )
                };
                let merged = baked.merged.iter().filter_map(|merged| {
                    self.convert_merged(merged, &match_members(&merged.members)?, custom)
                });
                let authored = baked.authored.iter().filter_map(|group| {
                    Some(self.convert_authored(group, &match_members(&group.members)?))
                });
                Some(BakeOutput { node_groups: merged.chain(authored).collect(), ..default() })
            }
        }
    }

    /// Returns the primitives of its mesh, if they are those in `model`: the file may have changed
    /// since it was loaded, or another plugin may have replaced the mesh.
    fn match_primitives(&self, model: &Model) -> Option<&[LoadedPrimitive]> {
        let Target::Mesh(mesh, primitives) = &self.target else { return None };
        let source = model.meshes.get(*mesh)?;
        let is_same = source.primitives.len() == primitives.len()
            && primitives
                .iter()
                .zip(source.geometries())
                .all(|(loaded, geometry)| loaded.matches(geometry, self.turn));
        is_same.then_some(primitives)
    }

    fn convert_mesh(
        &self,
        baked: &BakedMesh,
        primitives: &[LoadedPrimitive],
        custom: &CustomAttributes,
    ) -> BakeOutput {
        let convert_draw = |(primitive, loaded): (&LevelPrimitive, &LoadedPrimitive)| match (
            loaded.triangle_hash,
            primitive.indices(),
        ) {
            (NO_TRIANGLES, _) => OutputDraw::Source,
            (_, []) => OutputDraw::Hidden,
            _ => loaded
                .layout
                .level(primitive, self.turn, custom)
                .map_or(OutputDraw::Source, |mesh| OutputDraw::Mesh(mesh.into())),
        };
        let convert_level = |level: &Level| {
            (level.max_pixels, level.primitives.iter().zip(primitives).map(convert_draw).collect())
        };
        let convert_proxy =
            |proxy: Geometry| Layout::of_proxy().level(&proxy.into(), self.turn, custom);
        BakeOutput {
            bounds: turned(baked.chain.bounds, self.turn),
            levels: baked.chain.levels.iter().map(convert_level).collect(),
            proxy: baked.proxy.clone().and_then(convert_proxy),
            draft: baked.chain.is_draft(),
            ..default()
        }
    }

    fn convert_merged(
        &self,
        merged: &MergedChain,
        members: &[&LoadedPrimitive],
        custom: &CustomAttributes,
    ) -> Option<OutputGroup> {
        let convert_level = |level: &Level| {
            let mut draws = vec![OutputDraw::Hidden; members.len()];
            for (primitive, &host) in level
                .primitives
                .iter()
                .zip(&merged.hosts)
                .filter(|(primitive, _)| !primitive.indices().is_empty())
            {
                let layout = members[host].layout.restrict_to(&primitive.geometry, custom);
                draws[host] = OutputDraw::Mesh(layout.level(primitive, self.turn, custom)?.into());
            }
            Some((level.max_pixels, draws))
        };
        let levels = merged.chain.levels.iter().map(convert_level).collect::<Option<_>>()?;
        Some(OutputGroup {
            members: merged.members.clone(),
            finest_member_count: None,
            joints: unite_joints(members),
            output: BakeOutput {
                bounds: turned(merged.chain.bounds, self.turn),
                levels,
                ..default()
            },
        })
    }

    fn convert_authored(&self, group: &LodGroup, members: &[&LoadedPrimitive]) -> OutputGroup {
        let convert_draw =
            |draw: Option<Draw>| draw.map_or(OutputDraw::Hidden, |_| OutputDraw::Source);
        let convert_level = |level: &GroupLevel| {
            (
                level.max_pixels,
                group.assign_draws(Some(level)).into_iter().map(convert_draw).collect(),
            )
        };
        let levels = group.levels.iter().map(convert_level).collect();
        OutputGroup {
            members: group.members.clone(),
            finest_member_count: group.finest_member_count,
            joints: unite_joints(members),
            output: BakeOutput { bounds: turned(group.bounds, self.turn), levels, ..default() },
        }
    }
}

fn unite_joints(primitives: &[&LoadedPrimitive]) -> Vec<u16> {
    let joints = primitives.iter().flat_map(|primitive| &primitive.joints).copied();
    joints.collect::<BTreeSet<u16>>().into_iter().collect()
}

/// Hashes what merged levels depend on besides the meshes: the nodes, and the material of each primitive.
pub(in crate::plugin) fn hash_hierarchy(file: &gltf::Gltf) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new();
    let materials = file
        .meshes()
        .flat_map(|mesh| mesh.primitives().map(|primitive| primitive.material().index()));
    let json = file.as_json();
    serde_json::to_writer(&mut hasher, &(&json.nodes, &json.skins, materials.collect::<Vec<_>>()))
        .expect("a hasher accepts all bytes");
    hasher.finalize()
}

/// Hashes where triangles lie, in a way that no splitting of vertices or turning of corners changes.
/// A triangle with an index out of range is ignored.
fn hash_triangles(positions: &[Vec3], triangles: &[[u32; 3]]) -> u64 {
    let position = |vertex: u32| positions.get(vertex as usize).copied();
    let triangles =
        triangles.iter().filter_map(|&[a, b, c]| Some([position(a)?, position(b)?, position(c)?]));
    let bits = |corner: Vec3| {
        (corner + 0.0)
            .to_array()
            .into_iter()
            .fold(0u64, |hash, axis| hash.wrapping_mul(65_599) ^ u64::from(axis.to_bits()))
    };
    let proper = triangles.filter(|[a, b, c]| a != b && b != c && c != a);
    proper.fold(NO_TRIANGLES, |hash, corners| {
        corners.map(bits).into_iter().fold(hash.rotate_left(7), u64::wrapping_add)
    })
}
