//! Removal of meshes, accessors and buffer views that nothing uses any more.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::accessor::Accessors;
use super::{Document, as_index, items, items_mut, remove, retain};
use crate::format::FormatError;

/// Where glTF refers to accessors. A `*` stands for every item or property.
const ACCESSOR_USES: [&str; 7] = [
    "meshes/*/primitives/*/attributes/*",
    "meshes/*/primitives/*/targets/*/*",
    "meshes/*/primitives/*/indices",
    "skins/*/inverseBindMatrices",
    "animations/*/samplers/*/input",
    "animations/*/samplers/*/output",
    "nodes/*/extensions/EXT_mesh_gpu_instancing/attributes/*",
];

impl Document {
    /// Runs an `edit` that adds views, and moves them into the places of those that it stops using.
    ///
    /// No other view changes its index, since an unknown extension may refer to it by any name.
    pub(super) fn recycling_views(&mut self, edit: impl FnOnce(&mut Self)) {
        let (before, count) = (self.used_views(), self.views.len());
        edit(self);
        let (now, mut moved) = (self.used_views(), BTreeMap::new());
        for &freed in before.difference(&now).filter(|&&view| view < count) {
            let all = self.json["bufferViews"].as_array_mut().expect("it has the freed view");
            if self.views.len() == count {
                // glTF forbids an empty view.
                self.views.push(vec![0]);
                all.push(json!({}));
            }
            self.views.swap_remove(freed);
            all.swap_remove(freed);
            moved.entry(self.views.len()).or_insert(freed);
        }
        visit_named(&mut self.json, "bufferView", &mut |json| {
            if let Some(&place) = as_index(json).and_then(|view| moved.get(&view)) {
                *json = place.into();
            }
        });
    }

    /// Empties the accessors that were used `before` and are not now, and renumbers nothing.
    pub(super) fn empty_freed_accessors(&mut self, before: &BTreeSet<usize>) {
        let now = self.used_accessors();
        self.recycling_views(|document| {
            // Bevy refuses an accessor without a view.
            let zero = document.add_view(vec![0; 4], json!({}));
            for (index, json) in items_mut(&mut document.json, "accessors").iter_mut().enumerate() {
                if before.contains(&index) && !now.contains(&index) {
                    *json = json!({ "bufferView": zero, "componentType": 5126, "count": 1, "type": "SCALAR" });
                }
            }
        });
    }

    pub(super) fn used_accessors(&mut self) -> BTreeSet<usize> {
        let mut used = BTreeSet::new();
        visit_accessors(&mut self.json, &mut |index| used.extend(as_index(index)));
        used
    }

    /// Drops the accessors at the end that were used `before` and are not now, with their views.
    pub(super) fn drop_trailing_accessors(&mut self, before: &BTreeSet<usize>) {
        let (accessors_now, views_before) = (self.used_accessors(), self.used_views());
        let last_kept = |count: usize, before: &BTreeSet<usize>, now: &BTreeSet<usize>| {
            (0..count).rfind(|index| now.contains(index) || !before.contains(index))
        };
        let last = last_kept(items(&self.json["accessors"]).len(), before, &accessors_now);
        retain(&mut self.json, "accessors", |index, _| Some(index) <= last);
        let last = last_kept(self.views.len(), &views_before, &self.used_views());
        retain(&mut self.json, "bufferViews", |index, _| Some(index) <= last);
        self.views.truncate(last.map_or(0, |last| last + 1));
    }

    pub(super) fn drop_unused_accessors(&mut self) -> Result<(), FormatError> {
        let used = self.used_accessors();
        let view_of = |accessor: &Value| as_index(&accessor["bufferView"]);
        let views: Vec<Option<usize>> =
            items(&self.json["accessors"]).iter().map(view_of).collect();
        let unused = (0..views.len()).filter(|index| !used.contains(index));
        let freed: BTreeSet<usize> = unused.filter_map(|index| views[index]).collect();
        // Exporters often keep everything in a few views, which one survivor would hold on to.
        let (accessors, mut moved) = (Accessors::new(self)?, Vec::new());
        for (index, view) in views.into_iter().enumerate().filter(|(index, _)| used.contains(index))
        {
            if let Some(view) = view.filter(|view| freed.contains(view)) {
                moved.push((index, view, accessors.get(index)?.dense_bytes().to_vec()));
            }
        }
        for (index, view, bytes) in moved {
            let json = self.json["bufferViews"][view].clone();
            self.json["accessors"][index]["bufferView"] = self.add_view(bytes, json).into();
            remove(&mut self.json["accessors"][index], "byteOffset");
        }
        retain(&mut self.json, "accessors", |index, _| used.contains(&index));
        visit_accessors(&mut self.json, &mut renumber(&used));
        self.drop_unused_views();
        Ok(())
    }

    fn drop_unused_views(&mut self) {
        let used = self.used_views();
        retain(&mut self.json, "bufferViews", |index, _| used.contains(&index));
        visit_named(&mut self.json, "bufferView", &mut renumber(&used));
        let views = std::mem::take(&mut self.views).into_iter().enumerate();
        self.views =
            views.filter(|(index, _)| used.contains(index)).map(|(_, bytes)| bytes).collect();
    }

    /// Takes the `removed` meshes from their nodes, with what only makes sense with them. They stay in
    /// the file if an extension may refer to a mesh by its index.
    pub(super) fn remove_meshes(&mut self, removed: &BTreeSet<usize>) {
        let mut emptied = BTreeSet::new();
        for (index, node) in items_mut(&mut self.json, "nodes").iter_mut().enumerate() {
            if as_index(&node["mesh"]).is_some_and(|mesh| removed.contains(&mesh)) {
                ["mesh", "skin", "weights"].iter().for_each(|key| _ = remove(node, key));
                emptied.insert(index);
            }
        }
        if self.can_renumber_meshes() {
            let kept = (0..items(&self.json["meshes"]).len())
                .filter(|mesh| !removed.contains(mesh))
                .collect();
            visit(&mut self.json, "nodes/*/mesh", &mut renumber(&kept));
            retain(&mut self.json, "meshes", |mesh, _| !removed.contains(&mesh));
        }
        retain(&mut self.json, "animations", |_, animation| {
            retain(animation, "channels", |_, channel| {
                let target = &channel["target"];
                target["path"] != "weights"
                    || as_index(&target["node"]).is_none_or(|node| !emptied.contains(&node))
            });
            animation.get("channels").is_some()
        });
    }

    fn used_views(&mut self) -> BTreeSet<usize> {
        let mut used = BTreeSet::new();
        visit_named(&mut self.json, "bufferView", &mut |index| used.extend(as_index(index)));
        used
    }
}

/// Returns a function that rewrites an index for an array cut down to `kept`.
fn renumber(kept: &BTreeSet<usize>) -> impl FnMut(&mut Value) {
    let kept: Vec<usize> = kept.iter().copied().collect();
    move |json| {
        if let Some(Ok(index)) = as_index(json).map(|index| kept.binary_search(&index)) {
            *json = index.into();
        }
    }
}

fn visit_accessors(json: &mut Value, visitor: &mut dyn FnMut(&mut Value)) {
    ACCESSOR_USES.iter().for_each(|path| visit(json, path, visitor));
}

/// Visits every property called `name` outside extras. Extensions name views and files as glTF does.
pub(super) fn visit_named(json: &mut Value, name: &str, visitor: &mut dyn FnMut(&mut Value)) {
    match json {
        Value::Array(items) => items.iter_mut().for_each(|item| visit_named(item, name, visitor)),
        Value::Object(properties) => {
            for (key, value) in properties.iter_mut().filter(|(key, _)| *key != "extras") {
                if key == name { visitor(value) } else { visit_named(value, name, visitor) }
            }
        }
        _ => {}
    }
}

fn visit(json: &mut Value, path: &str, visitor: &mut dyn FnMut(&mut Value)) {
    let (step, rest) = path.split_once('/').unwrap_or((path, ""));
    match (step, json) {
        ("", json) => visitor(json),
        ("*", Value::Array(items)) => items.iter_mut().for_each(|item| visit(item, rest, visitor)),
        ("*", Value::Object(all)) => all.values_mut().for_each(|value| visit(value, rest, visitor)),
        (key, json) => json.get_mut(key).into_iter().for_each(|value| visit(value, rest, visitor)),
    }
}
