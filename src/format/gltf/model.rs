//! From a [`Document`] to the validated [`Model`].

use rayon::prelude::*;
use serde_json::{Map, Value};

use super::accessor::Accessors;
use super::schema::{self, mode};
use super::tree::Tree;
use super::{Document, as_index, items};
use crate::format::FormatError;
use crate::format::error::lookup;
use crate::format::limits::{MAX_MORPH_TARGETS, MAX_VARIANTS, check};
use crate::mesh::{Geometry, GeometryError, Material, Mesh, Model, Primitive, Role, Texture};

/// Which vertex attributes the geometry of a model has.
#[derive(Clone, Copy, PartialEq)]
pub enum AttributeSet {
    /// Those that the file stores.
    Stored,
    /// Those, and the normals and tangents that a loader generates for a triangle list.
    Generated,
}

impl schema::Primitive {
    /// Returns each attribute's morph target, if any, name and accessor.
    pub fn all_attributes(&self) -> impl Iterator<Item = (Option<usize>, &str, &Value)> {
        let targets = self.targets.iter().enumerate().map(|(target, all)| (Some(target), all));
        let sets = [(None, &self.attributes)].into_iter().chain(targets);
        sets.flat_map(|(target, all): (_, &Map<_, _>)| {
            all.iter().map(move |(name, accessor)| (target, name.as_str(), accessor))
        })
    }
}

impl Document {
    pub(in crate::format) fn model(
        &self,
        images: &[(Option<String>, Texture)],
        attribute_set: AttributeSet,
    ) -> Result<Model, FormatError> {
        let accessors = Accessors::new(self)?;
        let meshes: Vec<schema::Mesh> = self.typed("meshes")?;
        let variants = items(&self.json["extensions"]["KHR_materials_variants"]["variants"]).len();
        check(variants, "material variants", MAX_VARIANTS)?;
        let target_counts = meshes
            .iter()
            .flat_map(|mesh| &mesh.primitives)
            .map(|primitive| primitive.targets.len());
        check(target_counts.max().unwrap_or(0), "morph targets in a primitive", MAX_MORPH_TARGETS)?;
        let animations: Vec<schema::Animation> = self.typed("animations")?;
        let materials = self.read_materials(images, &animations)?;
        let reader = MeshReader { accessors: &accessors, materials, variants, attribute_set };
        let read: Vec<_> =
            meshes.par_iter().enumerate().map(|(index, mesh)| reader.mesh(index, mesh)).collect();

        let read = read.into_iter().collect::<Result<_, _>>()?;
        let (mut file_nodes, msft_chains): (Vec<schema::Node>, _) =
            (self.typed("nodes")?, self.find_msft_chains());
        for chain in &msft_chains {
            chain.parent.inspect(|&parent| file_nodes[parent].children.extend(&chain.detached));
        }
        let tree = Tree::new(file_nodes)?;
        let skins: Vec<schema::Skin> = self.typed("skins")?;
        let (nodes, instances) =
            self.read_instances(&tree, &msft_chains, (&meshes, &skins), &accessors)?;
        let has_camera =
            |&rank: &usize| self.json["nodes"][nodes[rank].index].get("camera").is_some();
        let rank_all = |nodes: &[usize]| nodes.iter().flat_map(|&node| tree.rank(node)).collect();
        Ok(Model {
            meshes: read,
            instances,
            cameras: (0..tree.all.len()).filter(has_camera).collect(),
            msft_lod_chains: msft_chains.iter().map(|chain| rank_all(&chain.nodes)).collect(),
            has_visibility_extension: self.has_visibility_extension(),
            material_indices: (meshes.iter())
                .map(|mesh| {
                    mesh.primitives
                        .iter()
                        .map(|primitive| reader.list_material_indices(primitive))
                        .collect()
                })
                .collect(),
            mesh_names: meshes.into_iter().map(|mesh| mesh.name).collect(),
            skins: skins
                .iter()
                .map(|skin| tree.skin(skin, &accessors))
                .collect::<Result<_, _>>()?,
            clips: animations
                .iter()
                .map(|clip| tree.clip(clip, &accessors))
                .collect::<Result<_, _>>()?,
            nodes,
            variants,
        })
    }
}

struct MeshReader<'a> {
    accessors: &'a Accessors<'a>,
    materials: Vec<Material>,
    variants: usize,
    attribute_set: AttributeSet,
}

impl MeshReader<'_> {
    fn mesh(&self, mesh: usize, json: &schema::Mesh) -> Result<Mesh, FormatError> {
        let primitive = |(primitive, json)| {
            let materials = self.materials(json)?;
            let mut geometry =
                self.geometry(json, |cause| FormatError::Geometry { mesh, primitive, cause })?;
            if self.attribute_set == AttributeSet::Stored {
                return Ok(Primitive { geometry, materials });
            }
            // A level may be a strip, for which no loader makes normals or tangents.
            if !geometry.triangles().is_empty() && geometry.attribute(Role::Normal).is_none() {
                geometry = geometry.with_flat_normals();
            }
            let normal_map = materials.iter().find_map(|material| material.normal_map.as_ref());
            if let Some(map) = normal_map.filter(|_| geometry.attribute(Role::Tangent).is_none()) {
                geometry = geometry.with_tangents(map.uv_set).unwrap_or(geometry);
            }
            Ok(Primitive { geometry, materials })
        };
        let primitives: Vec<Result<_, FormatError>> =
            json.primitives.par_iter().enumerate().map(primitive).collect();
        Ok(Mesh { primitives: primitives.into_iter().collect::<Result<_, _>>()? })
    }

    fn list_material_indices(&self, json: &schema::Primitive) -> Vec<Option<usize>> {
        let mappings = &json.extensions.variants.mappings;
        let mapped = (0..if mappings.is_empty() { 0 } else { self.variants }).map(|variant| {
            let mapping = mappings.iter().find(|mapping| mapping.variants.contains(&variant));
            mapping.map(|mapping| mapping.material).or(json.material)
        });
        [json.material].into_iter().chain(mapped).collect()
    }

    fn materials(&self, json: &schema::Primitive) -> Result<Vec<Material>, FormatError> {
        let material = |index: Option<usize>| match index {
            Some(index) => lookup(&self.materials, index, "material").cloned(),
            // Such a mesh gets its material from the game, and a matte one shows shape best.
            None => Ok(Material::default()),
        };
        self.list_material_indices(json).into_iter().map(material).collect()
    }

    fn geometry(
        &self,
        json: &schema::Primitive,
        invalid: impl Fn(GeometryError) -> FormatError,
    ) -> Result<Geometry, FormatError> {
        let accessor = |json: &Value| match as_index(json) {
            Some(index) => self.accessors.get(index),
            None => Err(FormatError::invalid("an attribute", format!("{json} is not an accessor"))),
        };
        let Some(positions) = json.attributes.get("POSITION") else {
            return Ok(Geometry::default());
        };
        let vertices = accessor(positions)?.count;
        let indices = json.read_indices(self.accessors)?;
        if let Some(&index) = indices.iter().find(|&&index| index as usize >= vertices) {
            return Err(invalid(GeometryError::Index { index, vertices }));
        }
        let mut triangles = triangles(&indices, json.mode.unwrap_or(mode::TRIANGLES));
        if triangles.is_empty() {
            return Ok(Geometry::default());
        }

        // Primitives may share one large accessor, so each decodes only the vertices that it uses.
        let used = compact(triangles.as_flattened_mut(), vertices);
        let mut attributes = Vec::new();
        for (target, name, index) in json.all_attributes() {
            let accessor = accessor(index)?;
            if accessor.count != vertices {
                return Err(invalid(GeometryError::Count {
                    name: name.into(),
                    found: accessor.count,
                    vertices,
                }));
            }
            let mut attribute = accessor.attribute(name, target, Some(&used))?;
            for value in attribute.values.iter_mut().filter(|value| !value.is_finite()) {
                if name == "POSITION" {
                    return Err(accessor.invalid("it has a position that is not finite"));
                }
                // Exporters leave these at degenerate corners, and renderers carry on.
                *value = 0.0;
            }
            attributes.push(attribute);
        }
        Geometry::new(attributes, triangles).map_err(invalid)
    }
}

fn triangles(indices: &[u32], mode: u32) -> Vec<[u32; 3]> {
    match mode {
        mode::TRIANGLES => indices.as_chunks().0.to_vec(),
        mode::STRIP => crate::mesh::strip_triangles(indices).collect(),
        _ => Vec::new(),
    }
}

/// Renumbers `indices` without gaps, keeping their order. Returns the old number of each new one.
fn compact(indices: &mut [u32], vertices: usize) -> Vec<u32> {
    // Nearly every primitive uses all its vertices, which needs no sorting to find out.
    if vertices <= indices.len() {
        let mut is_used = vec![false; vertices];
        indices.iter().for_each(|&index| is_used[index as usize] = true);
        if !is_used.contains(&false) {
            return (0..vertices as u32).collect();
        }
    }
    let mut used = indices.to_vec();
    used.sort_unstable();
    used.dedup();
    if used.last().is_some_and(|&last| last as usize >= used.len()) {
        for index in indices {
            *index = used.partition_point(|lower| lower < index) as u32;
        }
    }
    used
}
