//! Chains that an artist has made, found by their names: `rock_LOD0`, `rock_LOD1` and so on.

use std::collections::BTreeMap;

use super::Model;

/// What the search for authored chains needs of a node.
#[derive(Clone, Copy, Debug, Default)]
struct Named<'a> {
    pub name: &'a str,
    /// The name of its mesh, if it has one.
    pub mesh: Option<&'a str>,
    pub parent: Option<usize>,
}

/// The parts of a name such as `Rock_LOD1.003`, which is how Blender numbers copies.
#[derive(Clone, Debug, PartialEq)]
struct Tag {
    stem: String,
    level: u32,
    copy: String,
}

impl Tag {
    fn parse(name: &str) -> Option<Self> {
        let name = name.trim().to_lowercase();
        let (stem, rest) = name.rsplit_once("_lod")?;
        let (level, copy) = rest.split_once('.').unwrap_or((rest, ""));
        Some(Self { stem: stem.into(), level: level.parse().ok()?, copy: copy.into() })
    }
}

/// Returns the nodes with meshes in each level of each chain, finest first.
///
/// A level is a node so named, or with a mesh so named, and all under it. A chain's levels have one parent.
fn find_authored_chains(nodes: &[Named]) -> Vec<Vec<Vec<usize>>> {
    let tags: Vec<_> =
        nodes.iter().map(|node| Tag::parse(node.name).or_else(|| Tag::parse(node.mesh?))).collect();
    if tags.iter().all(Option::is_none) {
        return Vec::new();
    }
    let line = |node| std::iter::successors(Some(node), |&own: &usize| nodes[own].parent);
    let tagged = |node| line(node).filter_map(|own| Some((own, tags[own].as_ref()?)));

    let mut families: BTreeMap<_, Vec<(usize, &Tag, usize)>> = BTreeMap::new();
    for node in (0..nodes.len()).filter(|&node| nodes[node].mesh.is_some()) {
        let Some((_, nearest)) = tagged(node).next() else { continue };
        let (top, tag) = (tagged(node).take_while(|(_, tag)| tag.level == nearest.level).last())
            .expect("the nearest is among them");
        let is_level = |own: usize| tags[own].as_ref().is_some_and(|own| own.stem == tag.stem);
        let parent = line(top).find(|&own| !is_level(own));
        families.entry((parent, &tag.stem)).or_default().push((top, tag, node));
    }

    let mut chains = Vec::new();
    for members in families.into_values() {
        let mut tops = BTreeMap::new();
        let has_copies =
            members.iter().any(|(top, tag, _)| *tops.entry(tag.level).or_insert(top) != top);
        let mut copies: BTreeMap<_, BTreeMap<u32, Vec<usize>>> = BTreeMap::new();
        for (_, tag, node) in members {
            let levels = copies.entry(has_copies.then_some(&tag.copy)).or_default();
            levels.entry(tag.level).or_default().push(node);
        }
        let whole = copies.into_values().filter(|levels| levels.len() > 1);
        chains.extend(whole.map(|levels| levels.into_values().collect()));
    }
    chains
}

impl Model {
    /// Returns the instances in each level of each authored chain, finest first.
    pub fn find_authored_chains(&self) -> Vec<Vec<Vec<usize>>> {
        let named = self.nodes.iter().map(|node| Named {
            name: &node.name,
            mesh: None,
            parent: node.parent,
        });
        let mut nodes: Vec<Named> = named.collect();
        let mut instances = vec![Vec::new(); nodes.len()];
        for (index, instance) in self.instances.iter().enumerate() {
            nodes[instance.node].mesh = Some(&self.mesh_names[instance.mesh]);
            instances[instance.node].push(index);
        }
        let level = |nodes: Vec<usize>| {
            let mut level: Vec<usize> =
                nodes.into_iter().flat_map(|node| &instances[node]).copied().collect();
            level.sort_unstable();
            level
        };
        // `MSFT_lod` states a chain, so names inside it count for nothing.
        let stated = self.list_msft_lod_nodes();
        stated.iter().flatten().flatten().for_each(|&node| nodes[node].mesh = None);
        (find_authored_chains(&nodes).into_iter().chain(stated))
            .map(|chain| chain.into_iter().map(level).collect::<Vec<_>>())
            .filter(|chain| !chain.iter().any(Vec::is_empty))
            .collect()
    }

    /// Returns all nodes in each level of each `MSFT_lod` chain, finest first.
    pub(crate) fn list_msft_lod_nodes(&self) -> Vec<Vec<Vec<usize>>> {
        let mut memberships = vec![None; self.nodes.len()];
        let mut chains = Vec::new();
        for (chain, roots) in self.msft_lod_chains.iter().enumerate() {
            roots
                .iter()
                .enumerate()
                .for_each(|(level, &root)| memberships[root] = Some((chain, level)));
            chains.push(vec![Vec::new(); roots.len()]);
        }
        for (index, node) in self.nodes.iter().enumerate() {
            memberships[index] =
                memberships[index].or(node.parent.and_then(|parent| memberships[parent]));
            memberships[index].inspect(|&(chain, level)| chains[chain][level].push(index));
        }
        chains
    }

    /// Returns for each mesh whether it is part of an authored chain, or named like another level of a mesh.
    pub fn find_authored_meshes(&self) -> Vec<bool> {
        self.find_meshes_in_chains(&self.find_authored_chains())
    }

    /// Like [`Self::find_authored_meshes`], where the `chains` have been found.
    pub(crate) fn find_meshes_in_chains(&self, chains: &[Vec<Vec<usize>>]) -> Vec<bool> {
        let mut namesakes: BTreeMap<String, Vec<(u32, usize)>> = BTreeMap::new();
        for (mesh, tag) in self.names().filter_map(|(mesh, name)| Some((mesh, Tag::parse(name)?))) {
            namesakes.entry(tag.stem).or_default().push((tag.level, mesh));
        }
        let several = namesakes.values().filter(|all| all.iter().any(|own| own.0 != all[0].0));
        // Bevy draws only the finest level of `MSFT_lod`, which is the one in the scene, so it needs generated levels.
        let is_shown = |level: &Vec<usize>| self.instances[level[0]].shown;
        let placed = chains.iter().flat_map(|chain| {
            chain[usize::from(is_shown(&chain[0]) && !is_shown(&chain[1]))..]
                .iter()
                .flatten()
                .copied()
        });
        let mut is_authored = vec![false; self.meshes.len()];
        for mesh in
            several.flatten().map(|own| own.1).chain(placed.map(|own| self.instances[own].mesh))
        {
            is_authored[mesh] = true;
        }
        is_authored
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A name that ends in `/` is of a node without a mesh.
    fn chains(nodes: &[(&str, Option<usize>)]) -> Vec<Vec<Vec<usize>>> {
        let named = nodes.iter().map(|&(name, parent)| Named {
            name: name.trim_end_matches('/'),
            mesh: (!name.ends_with('/')).then_some(""),
            parent,
        });
        find_authored_chains(&named.collect::<Vec<_>>())
    }

    #[test]
    fn copies_are_told_apart_by_parent_or_by_number() {
        let numbered =
            ["a_LOD0", "a_lod1", "a_LOD1.001", "a_LOD0.001", "b_LOD0"].map(|name| (name, None));
        assert_eq!(chains(&numbered), [[[0], [1]], [[3], [2]]]);
        assert_eq!(chains(&[("a_LOD0", None), ("a_LOD1.004", None)]), [[[0], [1]]]);
        let grouped = [("x/", None), ("a_LOD0", Some(0)), ("a_LOD1", Some(0)), ("a_LOD0", None)];
        assert_eq!(chains(&grouped), [[[1], [2]]]);
    }

    #[test]
    fn a_level_is_everything_under_its_node_but_another_level() {
        let car = [
            ("car_LOD0/", None),
            ("body", Some(0)),
            ("wheel_LOD0", Some(0)),
            ("car_LOD1", Some(0)),
        ];
        assert_eq!(chains(&car), [vec![vec![1, 2], vec![3]]]);
    }
}
