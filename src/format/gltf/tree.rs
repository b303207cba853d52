//! The node hierarchy, with the skins and clips that refer to it.

use glam::{DAffine3, DMat4, DQuat, DVec4, Mat4, Vec4};

use super::accessor::Accessors;
use super::schema;
use crate::format::FormatError;
use crate::format::error::lookup;
use crate::format::limits::{MAX_DEPTH, check};
use crate::mesh::{Channel, Clip, Node, Property, Skin};

/// A file's nodes, and an order of them in which each follows its parent.
pub struct Tree {
    pub all: Vec<schema::Node>,
    /// Each as its index in the file and its parent's place in this order.
    order: Vec<(usize, Option<usize>)>,
    /// Each node's place in `order`.
    ranks: Vec<usize>,
}

impl Tree {
    pub fn new(all: Vec<schema::Node>) -> Result<Self, FormatError> {
        let invalid = |node: usize, fault| FormatError::invalid(format!("node {node}"), fault);
        let mut parents = vec![Vec::new(); all.len()];
        for (parent, node) in all.iter().enumerate() {
            for &child in &node.children {
                lookup(&all, child, "node")?;
                parents[child].push(parent);
            }
        }
        // A node joins the order once all its parents have, so those in a cycle never do.
        let mut waiting: Vec<usize> = parents.iter().map(Vec::len).collect();
        let mut order: Vec<_> =
            (0..all.len()).filter(|&node| waiting[node] == 0).map(|node| (node, None)).collect();
        let (mut ranks, mut next) = (vec![0; all.len()], 0);
        while let Some(&(node, _)) = order.get(next) {
            ranks[node] = next;
            for &child in &all[node].children {
                waiting[child] -= 1;
                order.extend((waiting[child] == 0).then_some((child, Some(next))));
            }
            next += 1;
        }
        if let Some(stuck) = waiting.iter().position(|&count| count > 0) {
            let up = |node: usize, _| {
                parents[node].iter().copied().find(|&p| waiting[p] > 0).unwrap_or(node)
            };
            return Err(invalid((0..all.len()).fold(stuck, up), "it is its own ancestor"));
        }
        // The order is by depth, so the last node is as deep as any.
        let ancestors = std::iter::successors(order.last(), |node| Some(&order[node.1?]));
        check(ancestors.skip(1).count(), "nodes above another", MAX_DEPTH)?;
        match parents.iter().position(|parents| parents.len() > 1) {
            Some(node) => Err(invalid(node, "it has more than one parent")),
            None => Ok(Self { all, order, ranks }),
        }
    }

    pub fn rank(&self, node: usize) -> Result<usize, FormatError> {
        lookup(&self.ranks, node, "node").copied()
    }

    pub fn nodes(&self) -> Vec<Node> {
        let node = |&(index, parent): &(usize, _)| {
            let json = &self.all[index];
            let rest = match json.matrix {
                Some(matrix) => DAffine3::from_mat4(DMat4::from_cols_array(&matrix)),
                None => DAffine3::from_scale_rotation_translation(
                    json.scale.unwrap_or([1.0; 3]).into(),
                    DQuat::from_vec4(DVec4::from(json.rotation).normalize_or(DVec4::W)),
                    json.translation.into(),
                ),
            };
            Node { index, name: json.name.clone(), parent, rest, is_in_other_scene: false }
        };
        self.order.iter().map(node).collect()
    }

    pub fn skin(&self, json: &schema::Skin, accessors: &Accessors) -> Result<Skin, FormatError> {
        let matrices =
            json.inverse_bind_matrices.map(|index| accessors.get(index)?.floats(16)).transpose()?;
        let unbind = |slot: usize| match &matrices {
            Some(all) => Some(DAffine3::from_mat4(
                Mat4::from_cols_array(all.as_chunks().0.get(slot)?).as_dmat4(),
            )),
            None => Some(DAffine3::IDENTITY),
        };
        let unbinds: Option<Vec<_>> = (0..json.joints.len()).map(unbind).collect();
        let Some(unbinds) = unbinds.filter(|unbinds| !unbinds.is_empty()) else {
            return Err(FormatError::invalid(
                "a skin",
                "it needs joints, and an inverse bind matrix for each",
            ));
        };
        let joints =
            json.joints.iter().zip(unbinds).map(|(&node, unbind)| Ok((self.rank(node)?, unbind)));
        Ok(Skin { joints: joints.collect::<Result<_, FormatError>>()? })
    }

    pub fn clip(
        &self,
        json: &schema::Animation,
        accessors: &Accessors,
    ) -> Result<Clip, FormatError> {
        let mut channels = Vec::new();
        for channel in &json.channels {
            let (node, property, width) = match channel.target.resolve("nodes") {
                Some((node, "translation")) => (node, Property::Translation, 3),
                Some((node, "rotation")) => (node, Property::Rotation, 4),
                Some((node, "scale")) => (node, Property::Scale, 3),
                _ => continue,
            };
            let sampler = lookup(&json.samplers, channel.sampler, "animation sampler")?;
            let times = accessors.get(sampler.input)?.floats(1)?;
            let values = accessors.get(sampler.output)?.floats(width)?;
            // A cubic key is a value between two tangents.
            let cubic = usize::from(sampler.interpolation.as_deref() == Some("CUBICSPLINE"));
            let values = values.chunks(width).skip(cubic).step_by(1 + 2 * cubic);
            let values =
                values.map(|value| Vec4::new(value[0], value[1], value[2], value[width - 1]));
            let keys: Vec<_> = times.into_iter().zip(values).collect();
            if !keys.is_empty() {
                channels.push(Channel { node: self.rank(node)?, property, keys });
            }
        }
        Ok(Clip { name: json.name.clone(), channels })
    }
}
