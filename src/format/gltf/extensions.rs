//! What this crate knows of each glTF extension. Of any other, it assumes the worst.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Document, items};

/// Extensions that change only shading and metadata: they refer to no mesh, accessor or buffer view,
/// and neither hide nor move a node.
const APPEARANCE_EXTENSIONS: [&str; 22] = [
    "KHR_materials_anisotropy",
    "KHR_materials_clearcoat",
    "KHR_materials_dispersion",
    "KHR_materials_emissive_strength",
    "KHR_materials_ior",
    "KHR_materials_iridescence",
    "KHR_materials_pbrSpecularGlossiness",
    "KHR_materials_sheen",
    "KHR_materials_specular",
    "KHR_materials_transmission",
    "KHR_materials_unlit",
    "KHR_materials_variants",
    "KHR_materials_volume",
    "KHR_texture_basisu",
    "KHR_texture_transform",
    "EXT_texture_avif",
    "EXT_texture_webp",
    "KHR_lights_punctual",
    "KHR_mesh_quantization",
    "KHR_xmp",
    "KHR_xmp_json_ld",
    crate::schema::EXTENSION,
];

/// The prefixes of further extensions that refer to no mesh, and only to the accessors that `prune` visits.
const NODE_EXTENSION_PREFIXES: [&str; 6] = [
    "KHR_materials_",
    "KHR_texture_",
    "EXT_texture_",
    "KHR_node_visibility",
    "EXT_mesh_gpu_instancing",
    "MSFT_lod",
];
/// The prefixes of those that also refer to no other accessor, but may refer to a mesh.
const MESH_EXTENSION_PREFIXES: [&str; 2] = ["KHR_animation_pointer", "VRMC_"];

impl Document {
    /// Returns whether a viewer may hide, omit or move a node because of an extension.
    pub(super) fn has_visibility_extension(&self) -> bool {
        !self.uses_only(&[])
    }

    /// Returns whether only nodes refer to meshes, so that meshes may be renumbered or copied.
    pub(crate) fn can_renumber_meshes(&self) -> bool {
        self.uses_only(&NODE_EXTENSION_PREFIXES)
    }

    /// Returns whether every reference to an accessor or a view is known, so that they may be renumbered.
    pub(super) fn can_renumber_accessors(&self) -> bool {
        self.uses_only(&[&NODE_EXTENSION_PREFIXES[..], &MESH_EXTENSION_PREFIXES].concat())
    }

    /// Returns whether each extension, declared or not, affects only appearance or has one of `prefixes`.
    fn uses_only(&self, prefixes: &[&str]) -> bool {
        let mut names: BTreeSet<&str> =
            items(&self.json["extensionsUsed"]).iter().filter_map(Value::as_str).collect();
        collect_extension_names(&self.json, &mut names);
        names.into_iter().all(|name| {
            APPEARANCE_EXTENSIONS.contains(&name)
                || prefixes.iter().any(|prefix| name.starts_with(prefix))
        })
    }
}

fn collect_extension_names<'a>(json: &'a Value, names: &mut BTreeSet<&'a str>) {
    items(json).iter().for_each(|item| collect_extension_names(item, names));
    for (key, value) in json.as_object().into_iter().flatten().filter(|(key, _)| *key != "extras") {
        if key == "extensions" {
            names.extend(value.as_object().into_iter().flatten().map(|(name, _)| name.as_str()));
        }
        collect_extension_names(value, names);
    }
}
