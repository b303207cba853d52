//! `MSFT_lod`: a node lists the nodes that replace it, coarsest last. Those are mostly in no scene.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Document, as_index, items, items_mut, remove_extension};

const EXTENSION: &str = "MSFT_lod";

/// One node's chain.
pub struct MsftChain {
    /// The root node of each level, finest first.
    pub nodes: Vec<usize>,
    /// The parent of the first.
    pub parent: Option<usize>,
    /// The roots that are in no scene, and take the position of the first in the hierarchy.
    pub detached: Vec<usize>,
}

impl Document {
    /// Returns the chains whose coarser levels are parentless nodes that no other chain uses.
    pub(super) fn find_msft_chains(&self) -> Vec<MsftChain> {
        let nodes = items(&self.json["nodes"]);
        let list_indices =
            |json: &Value| items(json).iter().filter_map(as_index).collect::<Vec<_>>();
        let chains = nodes.iter().map(|node| list_indices(&node["extensions"][EXTENSION]["ids"]));
        let chains: Vec<(usize, Vec<usize>)> =
            chains.enumerate().filter(|(_, ids)| !ids.is_empty()).collect();
        if chains.is_empty() {
            return Vec::new();
        }
        let mut parents = BTreeMap::new();
        for (parent, node) in nodes.iter().enumerate() {
            parents
                .extend(list_indices(&node["children"]).into_iter().map(|child| (child, parent)));
        }
        let mut use_counts: BTreeMap<usize, usize> = BTreeMap::new();
        for (owner, ids) in &chains {
            ids.iter().chain([owner]).for_each(|&node| *use_counts.entry(node).or_default() += 1);
        }
        let mut scene_roots: Vec<usize> = items(&self.json["scenes"])
            .iter()
            .flat_map(|scene| list_indices(&scene["nodes"]))
            .collect();
        scene_roots.sort_unstable();

        let create_chain = |(owner, ids): (usize, Vec<usize>)| {
            let ancestors = std::iter::successors(Some(owner), |node| parents.get(node).copied());
            let root = ancestors.take(nodes.len()).last()?;
            let is_free = |id: &usize| {
                *id < nodes.len() && *id != root && use_counts[id] == 1 && !parents.contains_key(id)
            };
            ids.iter().all(is_free).then(|| MsftChain {
                parent: parents.get(&owner).copied(),
                detached: ids
                    .iter()
                    .copied()
                    .filter(|id| scene_roots.binary_search(id).is_err())
                    .collect(),
                nodes: [owner].into_iter().chain(ids).collect(),
            })
        };
        chains.into_iter().filter_map(create_chain).collect()
    }

    /// Makes the levels of the chain of each of `roots` siblings of that node, without the extension.
    pub(crate) fn attach_msft_levels(&mut self, roots: &BTreeSet<usize>) {
        for chain in self.find_msft_chains().iter().filter(|chain| roots.contains(&chain.nodes[0]))
        {
            let owner = chain.nodes[0];
            let attach = |siblings: Option<&mut Value>| {
                if let Some(Value::Array(siblings)) = siblings
                    && siblings.iter().any(|node| *node == owner)
                {
                    siblings.extend(chain.detached.iter().copied().map(Value::from));
                }
            };
            match chain.parent {
                Some(parent) => attach(self.json["nodes"][parent].get_mut("children")),
                None => items_mut(&mut self.json, "scenes")
                    .iter_mut()
                    .for_each(|scene| attach(scene.get_mut("nodes"))),
            }
            remove_extension(&mut self.json["nodes"][owner], EXTENSION);
        }
        let mut owners = ["nodes", "materials"].into_iter().flat_map(|key| items(&self.json[key]));
        if owners.all(|owner| owner["extensions"].get(EXTENSION).is_none()) {
            self.forget_extension(EXTENSION);
        }
    }
}
