//! LOD groups in a document: their levels appended as meshes, put in the source's place, and removed.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::schema::mode;
use super::{Document, as_index, items, items_mut, remove, remove_extension, retain};
use crate::format::FormatError;
use crate::mesh::{Chain, Geometry, LevelPrimitive};
use crate::schema::{
    Draw, EXTENSION, FileLayout, GroupLevel, LodGroup, SourceDraw, VERSION, parse_groups,
};

/// The one extension of a primitive that is known not to depend on its vertices.
const VARIANTS: &str = "KHR_materials_variants";
/// The one extension of a mesh that is known to depend on them.
const MANIFOLD: &str = "EXT_mesh_manifold";

/// How some primitives are stored.
#[derive(Default)]
pub(crate) struct PrimitiveStatistics {
    /// Of their buffer views.
    pub byte_count: usize,
    pub strip_count: usize,
}

impl Document {
    /// Returns the file's groups, in the current version of the extension.
    pub fn read_groups(&self) -> Result<Vec<LodGroup>, FormatError> {
        let meshes =
            items(&self.json["meshes"]).iter().map(|mesh| mesh["extensions"].get(EXTENSION));
        parse_groups(self.json["extensions"].get(EXTENSION), meshes, &self.get_layout())
            .map_err(|error| FormatError::invalid("its levels", error))
    }

    /// Returns what the indices of a group refer to.
    pub fn get_layout(&self) -> FileLayout {
        let count_primitives = |mesh: &Value| items(&mesh["primitives"]).len();
        FileLayout {
            primitive_counts: items(&self.json["meshes"]).iter().map(count_primitives).collect(),
            node_meshes: items(&self.json["nodes"])
                .iter()
                .map(|node| as_index(&node["mesh"]))
                .collect(),
        }
    }

    /// Appends each level of `chain` as a mesh, and returns their group, which is not yet listed.
    ///
    /// `hosts` has for each primitive of a level the index of the one of `members` that draws it.
    pub(in crate::format) fn add_levels(
        &mut self,
        members: Vec<SourceDraw>,
        hosts: &[usize],
        chain: &Chain,
    ) -> LodGroup {
        let (first, meshes) = (members[0], &self.json["meshes"]);
        let templates: Vec<Value> = hosts
            .iter()
            .map(|&host| meshes[members[host].mesh]["primitives"][members[host].primitive].clone())
            .collect();
        let (source, mut stem) = (meshes[first.mesh].clone(), self.get_mesh_stem(first.mesh));
        if first.node.is_some() {
            stem += "@merged";
        }
        let has_joints =
            templates.iter().any(|primitive| primitive["attributes"]["JOINTS_0"].is_u64());
        let nodes = if has_joints { items(&self.json["nodes"]) } else { &[] };
        let nodes = first.node.and_then(|node| nodes.get(node..=node)).unwrap_or(nodes);
        let skin = nodes
            .iter()
            .filter(|node| node["mesh"] == first.mesh)
            .find_map(|node| as_index(&node["skin"]));

        let mut levels = Vec::new();
        for level in &chain.levels {
            let (drawn, json): (Vec<_>, Vec<_>) =
                self.add_primitives(&templates, &level.primitives).into_iter().unzip();
            let (mesh, name) =
                (items(&self.json["meshes"]).len(), format!("{stem}@{}px", level.max_pixels));
            // glTF forbids a mesh without primitives.
            if !drawn.is_empty() {
                let mut level_mesh = json!({ "name": name, "primitives": json });
                for key in ["weights", "extras"].into_iter().filter(|key| source.get(key).is_some())
                {
                    level_mesh[key] = source[key].clone();
                }
                self.push("meshes", level_mesh);
                // Bevy drops the joints and weights of a mesh that no node skins.
                if let Some(skin) = skin {
                    self.push("nodes", json!({ "name": name, "mesh": mesh, "skin": skin }));
                }
            }
            let draws = drawn.iter().enumerate().map(|(primitive, &index)| Draw {
                mesh,
                primitive,
                host: hosts[index],
            });
            levels.push(GroupLevel {
                max_pixels: level.max_pixels,
                error: level.errors,
                draws: draws.collect(),
            });
        }
        let note = chain.unreduced.map(|reason| reason.to_string());
        LodGroup {
            members,
            bounds: chain.bounds,
            levels,
            draft: chain.is_draft(),
            note,
            ..LodGroup::default()
        }
    }

    /// Appends the proxy of `mesh` as a mesh that no node draws. Returns its index.
    pub(in crate::format) fn add_proxy(&mut self, mesh: usize, proxy: &Geometry) -> usize {
        self.push_proxy(&format!("{}@proxy", self.get_mesh_stem(mesh)), proxy)
    }

    /// Like [`Self::add_proxy`], under any `name`.
    pub(crate) fn push_proxy(&mut self, name: &str, proxy: &Geometry) -> usize {
        let mut primitive = json!({ "mode": mode::TRIANGLES });
        self.fill_primitive(&mut primitive, proxy.attributes(), proxy.indices());
        self.push("meshes", json!({ "name": name, "primitives": [primitive] }))
    }

    /// Lists the file's `groups`, if there are any.
    pub(crate) fn set_groups(&mut self, groups: &[LodGroup]) {
        if !groups.is_empty() {
            self.get_root_extension_mut()["groups"] = json!(groups);
        }
    }

    /// Returns the extension's JSON at the top of the file, which it creates if there is none.
    pub(super) fn get_root_extension_mut(&mut self) -> &mut Value {
        self.use_extension(EXTENSION);
        if !self.json["extensions"].is_object() {
            self.json["extensions"] = json!({});
        }
        let extension = &mut self.json["extensions"][EXTENSION];
        if !extension.is_object() {
            *extension = json!({ "version": VERSION, "groups": [] });
        }
        extension
    }

    /// Gives some `nodes` a copy of the mesh that they draw, which shares its data. Returns the copy.
    pub(crate) fn fork_mesh(&mut self, mesh: usize, nodes: &[usize]) -> usize {
        let copy = self.push("meshes", self.json["meshes"][mesh].clone());
        nodes.iter().for_each(|&node| self.json["nodes"][node]["mesh"] = copy.into());
        copy
    }

    fn get_mesh_stem(&self, mesh: usize) -> String {
        self.json["meshes"][mesh]["name"].as_str().map_or(format!("Mesh{mesh}"), String::from)
    }

    /// Returns the size of valid `primitives`, each given by the index of its mesh and its index there.
    pub(crate) fn measure_primitives(
        &self,
        primitives: impl IntoIterator<Item = (usize, usize)>,
    ) -> PrimitiveStatistics {
        let (mut statistics, mut views) = (PrimitiveStatistics::default(), BTreeSet::new());
        for (mesh, index) in primitives {
            let primitive = &self.json["meshes"][mesh]["primitives"][index];
            let sets = items(&primitive["targets"]).iter().chain([&primitive["attributes"]]);
            let attributes = sets.filter_map(Value::as_object).flat_map(|set| set.values());
            let accessors = attributes.chain([&primitive["indices"]]).filter_map(as_index);
            views.extend(
                accessors
                    .filter_map(|index| as_index(&self.json["accessors"][index]["bufferView"])),
            );
            statistics.strip_count += usize::from(primitive["mode"] == mode::STRIP);
        }
        statistics.byte_count =
            views.into_iter().filter_map(|view| self.views.get(view)).map(Vec::len).sum();
        statistics
    }

    /// Gives each mesh that has an entry in `meshes` those primitives, and drops the data that this frees.
    pub fn replace_meshes(
        &mut self,
        meshes: &[Option<Vec<LevelPrimitive>>],
    ) -> Result<(), FormatError> {
        let (before, mut removed) = (self.used_accessors(), BTreeSet::new());
        for (index, primitives) in meshes.iter().enumerate() {
            if let Some(primitives) = primitives {
                let source = self.json["meshes"][index].clone();
                self.warn_of_dropped_extensions(&source);
                remove_extension(&mut self.json["meshes"][index], MANIFOLD);
                // glTF forbids a mesh without primitives.
                match self.add_primitives(items(&source["primitives"]), primitives) {
                    added if added.is_empty() => _ = removed.insert(index),
                    added => {
                        self.json["meshes"][index]["primitives"] =
                            added.into_iter().map(|(_, json)| json).collect()
                    }
                }
            }
        }
        self.remove_meshes(&removed);
        if self.can_renumber_accessors() {
            return self.drop_unused_accessors();
        }
        self.empty_freed_accessors(&before);
        Ok(())
    }

    fn warn_of_dropped_extensions(&mut self, mesh: &Value) {
        let of_primitives = items(&mesh["primitives"]).iter().map(|own| &own["extensions"]);
        let names = of_primitives.filter_map(Value::as_object).flat_map(|all| all.keys());
        let manifold = mesh["extensions"].get(MANIFOLD).map(|_| MANIFOLD);
        for name in names.map(String::as_str).filter(|name| *name != VARIANTS).chain(manifold) {
            self.warn(format!(
                "{name} may depend on the vertex order, so new triangles go without it; `bake` keeps it"
            ));
        }
    }

    /// Removes all groups, with the meshes and nodes that a bake added for them.
    ///
    /// Returns the meshes that were levels but had to stay, since another tool has added to the
    /// file after them and no index may change.
    pub fn remove_groups(&mut self) -> Result<BTreeSet<usize>, FormatError> {
        let mut levels: BTreeSet<usize> =
            self.read_groups()?.iter().flat_map(LodGroup::list_added_meshes).collect();
        for mesh in items_mut(&mut self.json, "meshes") {
            remove_extension(mesh, EXTENSION);
        }
        remove_extension(&mut self.json, EXTENSION);
        self.forget_extension(EXTENSION);

        let is_level =
            |node: &Value| as_index(&node["mesh"]).is_some_and(|mesh| levels.contains(&mesh));
        let owners = items(&self.json["nodes"]).iter().map(|node| &node["children"]);
        let owners = owners.chain(items(&self.json["scenes"]).iter().map(|scene| &scene["nodes"]));
        let placed: BTreeSet<usize> = owners.flat_map(items).filter_map(as_index).collect();
        let nodes = items(&self.json["nodes"]);
        let kept_nodes =
            (0..nodes.len()).rfind(|node| !is_level(&nodes[*node]) || placed.contains(node));
        retain(&mut self.json, "nodes", |node, _| Some(node) <= kept_nodes);

        let drawn =
            items(&self.json["nodes"]).iter().filter_map(|node| as_index(&node["mesh"])).max();
        let kept_meshes =
            (0..items(&self.json["meshes"]).len()).rfind(|mesh| !levels.contains(mesh)).max(drawn);
        let before = self.used_accessors();
        retain(&mut self.json, "meshes", |mesh, _| Some(mesh) <= kept_meshes);
        self.drop_trailing_accessors(&before);
        levels.retain(|&mesh| Some(mesh) <= kept_meshes);
        Ok(levels)
    }

    /// Stores each primitive of `level` like its entry in `sources`. Returns those that are drawn, with their indices.
    fn add_primitives(
        &mut self,
        sources: &[Value],
        level: &[LevelPrimitive],
    ) -> Vec<(usize, Value)> {
        let mut added = Vec::new();
        for (index, (source, primitive)) in sources.iter().zip(level).enumerate() {
            let mut json = source.clone();
            if !primitive.geometry.triangles().is_empty() {
                if let Some(variants) =
                    remove(&mut json, "extensions").and_then(|mut all| remove(&mut all, VARIANTS))
                {
                    json["extensions"] = json!({ VARIANTS: variants });
                }
                json["mode"] =
                    if primitive.strip.is_some() { mode::STRIP } else { mode::TRIANGLES }.into();
                self.fill_primitive(
                    &mut json,
                    primitive.geometry.attributes(),
                    primitive.indices(),
                );
            } else if source["mode"].as_u64().is_none_or(|mode| mode >= mode::TRIANGLES.into()) {
                continue;
            }
            added.push((index, json));
        }
        added
    }
}
