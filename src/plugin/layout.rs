//! Reading loaded meshes and materials: their axes, textures and triangles.

use bevy::mesh::{Indices, PrimitiveTopology, UvChannel};
use bevy::prelude::*;

use crate::schema::{Bounds, strip_triangles};

/// Returns what Bevy's coordinate conversion, if it is on, multiplies positions and directions by.
pub(super) fn turn(converted: bool) -> Vec3 {
    if converted { Vec3::new(-1.0, 1.0, -1.0) } else { Vec3::ONE }
}

pub(super) fn turned(bounds: Bounds, turn: Vec3) -> Bounds {
    Bounds { center: (Vec3::from(bounds.center) * turn).into(), ..bounds }
}

/// Returns a material's textures, each with the coordinates that address it.
pub(super) fn maps(material: &StandardMaterial) -> [(&Option<Handle<Image>>, &UvChannel); 5] {
    [
        (&material.base_color_texture, &material.base_color_channel),
        (&material.metallic_roughness_texture, &material.metallic_roughness_channel),
        (&material.normal_map_texture, &material.normal_map_channel),
        (&material.occlusion_texture, &material.occlusion_channel),
        (&material.emissive_texture, &material.emissive_channel),
    ]
}

/// Returns the triangles of a list or a strip, unless the renderer has taken its data.
pub(super) fn triangles(mesh: &Mesh) -> Option<Vec<[u32; 3]>> {
    let indices = mesh.try_indices_option().ok()?;
    let restart = if let Some(Indices::U16(_)) = indices { 0xFFFF } else { u32::MAX };
    let corners: Vec<u32> = match indices {
        Some(indices) => indices.iter().map(|index| index as u32).collect(),
        None => (0..mesh.count_vertices() as u32).collect(),
    };
    Some(match mesh.primitive_topology() {
        PrimitiveTopology::TriangleList => corners.as_chunks().0.to_vec(),
        PrimitiveTopology::TriangleStrip => {
            corners.split(|&own| own == restart).flat_map(strip_triangles).collect()
        }
        _ => Vec::new(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_strip_starts_anew_after_a_restart() {
        let mesh = Mesh::new(PrimitiveTopology::TriangleStrip, default())
            .with_inserted_indices(Indices::U16(vec![0, 1, 2, 3, 0xFFFF, 4, 5, 6]));
        assert_eq!(triangles(&mesh).unwrap(), [[0, 1, 2], [2, 1, 3], [4, 5, 6]]);
    }
}
