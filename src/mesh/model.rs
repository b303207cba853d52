//! Everything in a file that bears on how its meshes look.

use glam::{DAffine3, Vec4};

use super::Mesh;

/// Meshes with the nodes that place them and the clips that move them.
///
/// Every index in a model is in range, and its nodes form a forest.
#[derive(Clone, Debug, Default)]
pub struct Model {
    /// The meshes, in the file's order.
    pub meshes: Vec<Mesh>,
    /// Each mesh's name, or an empty string.
    pub mesh_names: Vec<String>,
    /// For each primitive of each mesh, the file's index of each of its [materials](super::Primitive::materials).
    /// Empty if the model is from no file.
    pub material_indices: Vec<Vec<Vec<Option<usize>>>>,
    /// The nodes of all scenes, each after its parent.
    pub nodes: Vec<Node>,
    /// Every use of a mesh by a node.
    pub instances: Vec<Instance>,
    /// The skins.
    pub skins: Vec<Skin>,
    /// The animations.
    pub clips: Vec<Clip>,
    /// The number of material variants, not counting the default.
    pub variants: usize,
    /// The nodes that have a camera.
    pub cameras: Vec<usize>,
    /// The root node of each level of each `MSFT_lod` chain, finest first.
    pub msft_lod_chains: Vec<Vec<usize>>,
    /// Whether an extension may make a viewer hide, omit or move nodes.
    pub has_visibility_extension: bool,
}

/// A transform in the hierarchy.
#[derive(Clone, Debug, Default)]
pub struct Node {
    /// Its index in the file, if there is one. A GPU instance has that of its parent.
    pub index: usize,
    /// The name, or an empty string.
    pub name: String,
    /// The parent's index, which is lower than this node's.
    pub parent: Option<usize>,
    /// The transform into the parent's space while no clip plays.
    pub rest: DAffine3,
    /// Whether it belongs to a scene other than the one that a viewer opens.
    pub is_in_other_scene: bool,
}

/// A mesh drawn at a node.
#[derive(Clone, Debug)]
pub struct Instance {
    /// The mesh.
    pub mesh: usize,
    /// The node.
    pub node: usize,
    /// The skin, which places the mesh instead of the node.
    pub skin: Option<usize>,
    /// Morph weights while no clip plays.
    pub weights: Vec<f32>,
    /// Whether the node is part of the scene that a viewer opens.
    pub shown: bool,
}

/// The joints that vertices are bound to.
#[derive(Clone, Debug)]
pub struct Skin {
    /// Each joint's node, and its inverse bind matrix. Never empty.
    pub joints: Vec<(usize, DAffine3)>,
}

/// An animation.
#[derive(Clone, Debug)]
pub struct Clip {
    /// The name, or an empty string.
    pub name: String,
    /// What it moves.
    pub channels: Vec<Channel>,
}

/// One property of one node over time.
#[derive(Clone, Debug)]
pub struct Channel {
    /// The node.
    pub node: usize,
    /// The property.
    pub property: Property,
    /// Times in seconds, rising, each with its value. Never empty.
    pub keys: Vec<(f32, Vec4)>,
}

/// What a [`Channel`] sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are the parts of a transform")]
pub enum Property {
    Translation,
    Rotation,
    Scale,
}

impl Model {
    /// Returns each mesh with its own name, and again with the name of each node that draws it.
    pub fn names(&self) -> impl Iterator<Item = (usize, &str)> {
        let of_nodes =
            self.instances.iter().map(|instance| (instance.mesh, &self.nodes[instance.node].name));
        self.mesh_names.iter().enumerate().chain(of_nodes).map(|(mesh, name)| (mesh, name.as_str()))
    }
}

impl Clip {
    /// Returns the time of the last key.
    pub fn duration(&self) -> f32 {
        let ends = self.channels.iter().filter_map(|channel| channel.keys.last());
        ends.fold(0.0, |longest, key| longest.max(key.0))
    }
}

impl Channel {
    /// Interpolates linearly whatever the file asks for: any pose near the clip serves the meter.
    pub fn sample(&self, time: f32) -> Vec4 {
        let next = self.keys.partition_point(|key| key.0 <= time);
        let (start, from) = self.keys[next.saturating_sub(1)];
        let (end, to) = self.keys[next.min(self.keys.len() - 1)];
        let far_side = self.property == Property::Rotation && from.dot(to) < 0.0;
        let share = if end > start { (time - start) / (end - start) } else { 0.0 };
        from.lerp(if far_side { -to } else { to }, share)
    }
}

impl From<Mesh> for Model {
    fn from(mesh: Mesh) -> Self {
        Self {
            meshes: vec![mesh],
            mesh_names: vec![String::new()],
            nodes: vec![Node::default()],
            instances: vec![Instance {
                mesh: 0,
                node: 0,
                skin: None,
                weights: vec![],
                shown: true,
            }],
            ..Self::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rotation_takes_the_short_way_and_holds_past_its_ends() {
        let keys = vec![(1.0, Vec4::W), (2.0, -Vec4::W)];
        let channel = Channel { node: 0, property: Property::Rotation, keys };
        assert_eq!([0.0, 1.5, 3.0].map(|time| channel.sample(time)), [Vec4::W, Vec4::W, -Vec4::W]);
    }
}
