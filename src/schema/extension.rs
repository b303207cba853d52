//! `POLYBAKE_lod`, the glTF extension that lists a file's LOD groups.

use serde::Deserialize;
use serde::de::Error as _;
use serde_json::{Error, Value};

use super::group::{FileLayout, LodGroup};
use super::migration::{migrate_authored_chains, migrate_mesh_chain};

/// The extension's name.
pub const EXTENSION: &str = "POLYBAKE_lod";
/// The version of the extension that this crate writes. It reads all earlier ones too.
pub const VERSION: u32 = 2;

/// Returns the groups of a file, from the extension's JSON at its `root` and on each of its `meshes`.
///
/// Every index in the result is valid for `layout`.
pub fn parse_groups<'a>(
    root: Option<&Value>,
    meshes: impl IntoIterator<Item = Option<&'a Value>>,
    layout: &FileLayout,
) -> Result<Vec<LodGroup>, Error> {
    let mut groups = Vec::new();
    for (mesh, json) in meshes.into_iter().enumerate() {
        let Some(json) = json else { continue };
        groups.extend(match read_version(json)? {
            1 => migrate_mesh_chain(json, mesh, layout)?,
            _ => {
                return Err(Error::custom(format!(
                    "{EXTENSION} on mesh {mesh} must have version 1"
                )));
            }
        });
    }
    if let Some(json) = root {
        groups.extend(match read_version(json)? {
            1 => migrate_authored_chains(json, layout)?,
            _ => Vec::deserialize(&json["groups"])?,
        });
    }
    for (index, group) in groups.iter().enumerate() {
        let locate = |message| Error::custom(format!("{EXTENSION}, group {index}: {message}"));
        group.validate(layout).map_err(locate)?;
    }
    Ok(groups)
}

fn read_version(json: &Value) -> Result<u64, Error> {
    let version = &json["version"];
    version.as_u64().filter(|version| (1..=VERSION.into()).contains(version)).ok_or_else(|| {
        Error::custom(format!(
            "{EXTENSION} has version {version}; this release reads 1 to {VERSION}"
        ))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(group: Value) -> Result<Vec<LodGroup>, String> {
        let layout = FileLayout { primitive_counts: vec![2, 1], node_meshes: vec![Some(0), None] };
        let root = json!({ "version": 2, "groups": [group] });
        parse_groups(Some(&root), [], &layout).map_err(|error| error.to_string())
    }

    #[test]
    fn every_index_is_validated() {
        let valid = json!({
            "members": [{ "node": 0, "mesh": 0, "primitive": 0 }, { "node": 0, "mesh": 0, "primitive": 1 }],
            "bounds": { "center": [0, 0, 0], "radius": 1 },
            "levels": [{ "maxPixels": 64, "draws": [{ "mesh": 1, "primitive": 0, "host": 1 }] }],
        });
        assert_eq!(parse(valid.clone()).unwrap()[0].list_added_meshes().collect::<Vec<_>>(), [1]);
        for (pointer, value, expected) in [
            ("/members", json!([]), "it has no members"),
            ("/members/1/node", json!(1), "do not match the file"),
            ("/members/1/primitive", json!(2), "do not match the file"),
            ("/levels/0/draws/0/host", json!(2), "it has no member 2"),
            ("/levels/0/draws/0/mesh", json!(2), "primitive 0 of mesh 2, which does not exist"),
            (
                "/levels/0/draws/0/primitive",
                json!(1),
                "primitive 1 of mesh 1, which does not exist",
            ),
        ] {
            let mut group = valid.clone();
            *group.pointer_mut(pointer).unwrap() = value;
            assert!(parse(group).unwrap_err().ends_with(expected), "{pointer}");
        }
    }
}
