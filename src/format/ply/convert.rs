//! From PLY to glTF: one mesh of its faces and edges, or else of its points.

use std::collections::BTreeMap;
use std::path::Path;

use glam::{DVec3, Vec3};
use serde_json::Value;

use super::{Corner, Ply};
use crate::format::columns::{self, Column, triples};
use crate::format::gltf::mode;
use crate::format::import::{CREASE, Import, direction};
use crate::format::{Document, Files, FormatError};
use crate::mesh::{Attribute, Geometry, Role};

const NORMAL: [&str; 3] = ["nx", "ny", "nz"];
const UV_NAMES: [[&str; 2]; 4] =
    [["s", "t"], ["u", "v"], ["texture_u", "texture_v"], ["texture_s", "texture_t"]];
/// The property of a face that picks one of the header's textures.
const TEXTURE: &str = "texnumber";

pub fn convert(ply: &Ply, path: &Path, files: &dyn Files) -> Result<Document, FormatError> {
    let positions = columns::positions(&ply.vertices)?;
    let mut import = Import::new(path, files, &positions);
    let sound: Vec<u32> =
        (0..positions.len() as u32).filter(|&v| columns::is_sound(positions[v as usize])).collect();
    if sound.len() < positions.len() {
        let count = positions.len() - sound.len();
        import.document.warn(format!("{count} of its positions are not finite, and are left out"));
    }
    for name in &ply.unread {
        import.document.warn(format!("its `{name}` elements are not read"));
    }
    let mut vertices = vec![import.positions(positions.iter().copied())];
    vertices.extend(attributes(&ply.vertices));

    let mut by_texture: BTreeMap<usize, Vec<Corner>> = BTreeMap::new();
    let numbers = columns::single(&ply.faces, TEXTURE);
    for corner in ply.corners(&positions)? {
        let texture = numbers.map_or(0, |numbers| numbers[corner.face as usize] as usize);
        by_texture.entry(texture.min(ply.textures.len())).or_default().push(corner);
    }
    let (faces, mut primitives) = (attributes(&ply.faces), Vec::new());
    for (texture, corners) in by_texture {
        let surface = ply.surface(&vertices, &faces, &corners);
        let texture =
            ply.textures.get(texture).filter(|_| surface.attribute(Role::Uv(0)).is_some());
        let material = texture.map_or("", |file| import.library.define_textured_material(file));
        let (attributes, indices) = (surface.attributes(), surface.indices());
        primitives.push(import.primitive(mode::TRIANGLES, material, attributes, indices));
    }
    let edges = ply.edges(&positions)?;
    if !edges.is_empty() {
        primitives.push(loose(mode::LINES, &vertices, &edges, &mut import));
    } else if primitives.is_empty() && !sound.is_empty() {
        primitives.push(loose(mode::POINTS, &vertices, &sound, &mut import));
    } else if primitives.is_empty() {
        return Err(FormatError::invalid("the PLY file", "it has no points"));
    }
    import.add_mesh("", primitives);
    Ok(import.finish())
}

impl Ply {
    /// Returns the triangles of `corners`, with what their vertices have, and else their faces.
    fn surface(&self, vertices: &[Attribute], faces: &[Attribute], corners: &[Corner]) -> Geometry {
        let of_corners = |pick: fn(&Corner) -> u32| corners.iter().map(pick).collect::<Vec<_>>();
        let triangles = of_corners(|corner| corner.vertex);
        let mut surface = Geometry::selected(vertices, triangles.as_chunks().0);
        for attribute in faces.iter().filter(|own| vertices.iter().all(|v| v.name != own.name)) {
            surface = surface.with_corner_attribute(attribute.gather(&of_corners(|own| own.face)));
        }
        if let Some(uvs) = self.corner_uvs() {
            let uvs = corners.iter().map(|corner| uv(uvs[corner.slot as usize]));
            surface = surface.with_corner_attribute(Attribute::new("TEXCOORD_0", uvs));
        }
        if surface.attribute(Role::Normal).is_some_and(has_directions) {
            surface
        } else {
            surface.with_smooth_normals(CREASE)
        }
    }
}

/// Stores the lines or the points with these `indices` into `vertices`.
fn loose(mode: u32, vertices: &[Attribute], indices: &[u32], import: &mut Import) -> Value {
    let mut ends: Vec<Attribute> = vertices.iter().map(|own| own.gather(indices)).collect();
    ends.retain(|own| own.role() != Role::Normal || has_directions(own));
    let (attributes, indices) = Attribute::indexed(&ends);
    import.primitive(mode, "", &attributes, &indices)
}

/// Returns every single value of an element but its position. What glTF has no name for is custom.
fn attributes(columns: &[Column]) -> Vec<Attribute> {
    let (mut attributes, mut taken) = (Vec::new(), vec![TEXTURE]);
    if let Some(normals) = triples(columns, NORMAL) {
        let normal = |stated: DVec3| direction(stated).unwrap_or_default().into();
        attributes.push(Attribute::new("NORMAL", normals.map(normal)));
        taken.extend(NORMAL);
    }
    let pair = |names: [&'static str; 2]| {
        Some((names, columns::single(columns, names[0])?, columns::single(columns, names[1])?))
    };
    if let Some((names, us, vs)) = UV_NAMES.into_iter().find_map(pair) {
        attributes.push(Attribute::new("TEXCOORD_0", us.iter().zip(vs).map(|(&u, &v)| uv([u, v]))));
        taken.extend(names);
    }
    if let Some(colors) = columns::colors(columns) {
        let alphas = columns::single(columns, "alpha").unwrap_or_default();
        let white = columns::white(alphas.iter().copied());
        let rgba = |(color, alpha): (&Vec3, &f64)| {
            color.extend(finite(alpha / white).clamp(0.0, 1.0)).to_array()
        };
        attributes.push(if alphas.iter().any(|&alpha| alpha < white) {
            Attribute::new("COLOR_0", colors.iter().zip(alphas).map(rgba))
        } else {
            Attribute::new("COLOR_0", colors.iter().map(Vec3::to_array))
        });
        taken.push("alpha");
    }
    for column in columns.iter().filter(|own| own.lengths.is_empty() && !own.is_of_points()) {
        if !taken.contains(&&*column.name) {
            let values = column.values.iter().map(|&value| [finite(value)]);
            attributes.push(Attribute::new(&format!("_{}", column.name.to_uppercase()), values));
        }
    }
    attributes
}

fn has_directions(normals: &Attribute) -> bool {
    !normals.values.as_chunks().0.contains(&[0.0; 3])
}

/// glTF's V axis points down the image.
fn uv([u, v]: [f64; 2]) -> [f32; 2] {
    [finite(u), finite(1.0 - v)]
}

fn finite(value: f64) -> f32 {
    Some(value as f32).filter(|value| value.is_finite()).unwrap_or(0.0)
}
