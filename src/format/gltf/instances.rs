//! Which meshes the nodes draw, where, and in which scenes.

use glam::{DAffine3, DQuat, DVec4, Vec4};
use serde_json::Value;

use super::accessor::Accessors;
use super::msft_lod::MsftChain;
use super::tree::Tree;
use super::{Document, as_index, schema};
use crate::format::FormatError;
use crate::format::error::lookup;
use crate::format::limits::{MAX_GPU_INSTANCES, check};
use crate::mesh::{Instance, Node};

impl Document {
    /// Returns the nodes of `tree`, followed by one for each GPU instance, and every use of a mesh.
    pub(super) fn read_instances(
        &self,
        tree: &Tree,
        msft_chains: &[MsftChain],
        (meshes, skins): (&[schema::Mesh], &[schema::Skin]),
        accessors: &Accessors,
    ) -> Result<(Vec<Node>, Vec<Instance>), FormatError> {
        let mut nodes = tree.nodes();
        let is_shown = self.resolve_scenes(tree, msft_chains, &mut nodes)?;
        let mut instances = Vec::new();
        for (index, json) in tree.all.iter().enumerate() {
            let (Some(mesh), node) = (json.mesh, tree.rank(index)?) else { continue };
            let source = lookup(meshes, mesh, "mesh")?;
            json.skin.map(|skin| lookup(skins, skin, "skin")).transpose()?;
            let has_joints = source
                .primitives
                .iter()
                .any(|primitive| primitive.attributes.contains_key("JOINTS_0"));
            let weights = json.weights.as_ref().unwrap_or(&source.weights).clone();
            let skin = json.skin.filter(|_| has_joints);
            let instance = Instance { mesh, node, skin, weights, shown: is_shown[node] };

            let attributes =
                &self.json["nodes"][index]["extensions"]["EXT_mesh_gpu_instancing"]["attributes"];
            let transforms =
                read_gpu_instances(attributes, accessors, nodes.len() - tree.all.len())?;
            if transforms.is_empty() {
                instances.push(instance);
                continue;
            }
            for rest in transforms {
                instances.push(Instance { node: nodes.len(), ..instance.clone() });
                nodes.push(Node { parent: Some(node), rest, ..nodes[node].clone() });
            }
        }
        Ok((nodes, instances))
    }

    /// Returns for each of `nodes` whether the default scene shows it, and marks those in other scenes.
    fn resolve_scenes(
        &self,
        tree: &Tree,
        msft_chains: &[MsftChain],
        nodes: &mut [Node],
    ) -> Result<Vec<bool>, FormatError> {
        let scenes: Vec<schema::Scene> = self.typed("scenes")?;
        let mut is_shown: Vec<bool> =
            nodes.iter().map(|node| scenes.is_empty() && node.parent.is_none()).collect();
        if !scenes.is_empty() {
            let default_scene: usize = self.typed("scene")?;
            for &root in &lookup(&scenes, default_scene, "scene")?.nodes {
                is_shown[tree.rank(root)?] = true;
            }
            let others = scenes.iter().enumerate().filter(|(index, _)| *index != default_scene);
            for rank in others.flat_map(|(_, scene)| &scene.nodes).flat_map(|&root| tree.rank(root))
            {
                nodes[rank].is_in_other_scene = true;
            }
        }
        let is_visible = |node: &Node| {
            self.json["nodes"][node.index]["extensions"]["KHR_node_visibility"]["visible"] != false
        };
        let mut is_enabled: Vec<bool> = nodes.iter().map(is_visible).collect();
        for &level in msft_chains.iter().flat_map(|chain| &chain.detached) {
            is_enabled[tree.rank(level)?] = false;
        }
        for rank in 0..nodes.len() {
            if let Some(parent) = nodes[rank].parent {
                is_shown[rank] |= is_shown[parent];
                nodes[rank].is_in_other_scene |= nodes[parent].is_in_other_scene;
            }
            is_shown[rank] &= is_enabled[rank];
        }
        Ok(is_shown)
    }
}

/// Returns the transforms in the `attributes` of `EXT_mesh_gpu_instancing`, which follow
/// `preceding_count` other GPU instances of the file.
fn read_gpu_instances(
    attributes: &Value,
    accessors: &Accessors,
    preceding_count: usize,
) -> Result<Vec<DAffine3>, FormatError> {
    let Some(first) =
        attributes.as_object().and_then(|attributes| attributes.values().find_map(as_index))
    else {
        return Ok(Vec::new());
    };
    let count = accessors.get(first)?.count;
    check(count.saturating_add(preceding_count), "GPU instances", MAX_GPU_INSTANCES)?;
    let read_column = |name: &str, width: usize, default: Vec4| {
        let Some(index) = as_index(&attributes[name]) else { return Ok(vec![default; count]) };
        let accessor = accessors.get(index)?;
        if accessor.count != count {
            return Err(accessor
                .invalid(format!("it has {} elements for {count} GPU instances", accessor.count)));
        }
        let pad = |row: &[f32]| Vec4::new(row[0], row[1], row[2], row[width - 1]);
        Ok(accessor.floats(width)?.chunks(width).map(pad).collect())
    };
    let translations = read_column("TRANSLATION", 3, Vec4::ZERO)?;
    let rotations = read_column("ROTATION", 4, Vec4::W)?;
    let scales = read_column("SCALE", 3, Vec4::ONE)?;
    let compose = |index: usize| {
        DAffine3::from_scale_rotation_translation(
            scales[index].truncate().as_dvec3(),
            DQuat::from_vec4(rotations[index].as_dvec4().normalize_or(DVec4::W)),
            translations[index].truncate().as_dvec3(),
        )
    };
    Ok((0..count).map(compose).collect())
}
