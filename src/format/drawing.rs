//! New files of one primitive: a fitted surface, or a wireframe.

use std::fmt::Write;
use std::io;

use glam::DVec3;
use serde_json::json;

use super::Document;
use super::gltf::mode;
use crate::mesh::{Attribute, Role, to_display};

/// Triangles or lines, to be written as a file of their own.
#[derive(Clone, Copy, Debug)]
pub struct Drawing<'a> {
    /// The name of the mesh.
    pub name: &'a str,
    /// Where in the world the positions count from.
    pub origin: DVec3,
    /// Positions, and any normals and colours.
    pub attributes: &'a [Attribute],
    /// What joins the vertices.
    pub elements: Elements<'a>,
}

/// The indices of a [`Drawing`].
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the variants are glTF's primitive modes")]
pub enum Elements<'a> {
    Lines(&'a [[u32; 2]]),
    Triangles(&'a [[u32; 3]]),
}

impl Drawing<'_> {
    /// Returns a GLB file with one node, at the origin, and a white matte material.
    pub fn to_glb(&self) -> io::Result<Vec<u8>> {
        let mut document = Document::new();
        let mut material = json!({ "pbrMetallicRoughness": { "metallicFactor": 0.0 } });
        let (mode, indices) = match self.elements {
            Elements::Triangles(triangles) => (mode::TRIANGLES, triangles.as_flattened()),
            Elements::Lines(lines) => {
                // Lines have no normals to light.
                material["extensions"] = json!({ "KHR_materials_unlit": {} });
                document.use_extension("KHR_materials_unlit");
                (mode::LINES, lines.as_flattened())
            }
        };
        let mut primitive =
            json!({ "mode": mode, "material": document.push("materials", material) });
        document.fill_primitive(&mut primitive, self.attributes, indices);
        let mesh = document.push("meshes", json!({ "name": self.name, "primitives": [primitive] }));
        let node = document
            .push("nodes", json!({ "name": self.name, "mesh": mesh, "translation": self.origin }));
        document.set_scene(&[node]);
        document.into_glb()
    }

    /// Returns the text of an OBJ file, with any colours after the positions.
    pub fn to_obj(&self) -> String {
        let rows = |role| {
            let attribute = self.attributes.iter().find(|found| found.role() == role);
            attribute
                .into_iter()
                .flat_map(|found| (0..found.values.len() / found.width).map(|row| found.vec3(row)))
        };
        let mut text = format!("o {}\n", self.name.replace(char::is_control, " "));
        let mut colors = rows(Role::Color(0)).map(|color| color.map(to_display));
        for position in rows(Role::Position) {
            // A float prints shorter than the double that equals it.
            let world = self.origin + position.as_dvec3();
            _ = match self.origin {
                DVec3::ZERO => write!(text, "v {} {} {}", position.x, position.y, position.z),
                _ => write!(text, "v {} {} {}", world.x, world.y, world.z),
            };
            if let Some(color) = colors.next() {
                _ = write!(text, " {:.4} {:.4} {:.4}", color.x, color.y, color.z);
            }
            text.push('\n');
        }
        for normal in rows(Role::Normal) {
            _ = writeln!(text, "vn {:.5} {:.5} {:.5}", normal.x, normal.y, normal.z);
        }
        let has_normals = rows(Role::Normal).next().is_some();
        let (keyword, elements) = match self.elements {
            Elements::Lines(lines) => ('l', lines.as_flattened().chunks(2)),
            Elements::Triangles(triangles) => ('f', triangles.as_flattened().chunks(3)),
        };
        for element in elements {
            text.push(keyword);
            for vertex in element.iter().map(|vertex| vertex + 1) {
                _ = if has_normals {
                    write!(text, " {vertex}//{vertex}")
                } else {
                    write!(text, " {vertex}")
                };
            }
            text.push('\n');
        }
        text
    }
}
