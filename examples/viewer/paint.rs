//! Colours that tell levels, or strips, apart.

use bevy::mesh::skinning::SkinnedMesh;
use bevy::mesh::{Indices, PrimitiveTopology};
use bevy::prelude::*;
use bevy_polybake::prelude::*;

#[derive(Resource, Clone, Copy, Default, PartialEq)]
pub enum Paint {
    #[default]
    Own,
    Levels,
    Strips,
}

/// Draws its parent's level with a colour for each strip.
#[derive(Component)]
pub struct Overlay;

/// What an entity had before it was painted, and its overlay if it has one.
#[derive(Component)]
struct Unpainted(MeshMaterial3d<StandardMaterial>, Option<Entity>);

pub fn plugin(app: &mut App) {
    app.init_resource::<Paint>().add_systems(Update, repaint);
}

fn color(number: usize) -> Color {
    Color::hsl(number as f32 * 137.5 % 360.0, 0.7, 0.55)
}

type Painted<'a> = (
    (Entity, Ref<'a, DrawnLevel>, &'a Mesh3d, &'a MeshMaterial3d<StandardMaterial>),
    (Option<&'a Unpainted>, Option<&'a SkinnedMesh>),
);

fn repaint(
    mut commands: Commands,
    mut meshes: ResMut<Assets<Mesh>>,
    mut materials: ResMut<Assets<StandardMaterial>>,
    paint: Res<Paint>,
    entities: Query<Painted>,
) {
    for ((entity, drawn, source, material), (unpainted, skin)) in &entities {
        if !paint.is_changed() && !drawn.is_changed() {
            continue;
        }
        let own = unpainted.map_or(material, |own| &own.0).clone();
        unpainted
            .and_then(|own| own.1)
            .into_iter()
            .for_each(|overlay| commands.entity(overlay).despawn());
        let mut matte = |base_color, alpha_mode| {
            let material = StandardMaterial {
                base_color,
                alpha_mode,
                perceptual_roughness: 0.9,
                cull_mode: None,
                double_sided: true,
                ..default()
            };
            MeshMaterial3d(materials.add(material))
        };
        let (material, overlay) = match (*paint, meshes.get(drawn.mesh().unwrap_or(source))) {
            (Paint::Levels, _) => (matte(color(drawn.level()), AlphaMode::Opaque), None),
            (Paint::Strips, Some(mesh)) => {
                let mesh = in_strip_colors(mesh);
                let mesh = Mesh3d(meshes.add(mesh));
                let mut overlay = commands.spawn((
                    Overlay,
                    ChildOf(entity),
                    mesh,
                    matte(Color::WHITE, AlphaMode::Opaque),
                ));
                skin.into_iter().for_each(|skin| _ = overlay.insert(skin.clone()));
                (matte(Color::NONE, AlphaMode::Mask(0.5)), Some(overlay.id()))
            }
            _ => (own.clone(), None),
        };
        commands.entity(entity).insert((material, Unpainted(own, overlay)));
    }
}

/// Returns loose triangles, without morph targets. A list is grey.
fn in_strip_colors(mesh: &Mesh) -> Mesh {
    let corners: Vec<u32> = match mesh.indices() {
        Some(indices) => indices.iter().map(|index| index as u32).collect(),
        None => (0..mesh.count_vertices() as u32).collect(),
    };
    let (mut triangles, mut colors) = (Vec::new(), Vec::new());
    if mesh.primitive_topology() == PrimitiveTopology::TriangleStrip {
        // One degenerate triangle is a swap within a strip, and more are a join.
        let (mut strip, mut skipped) = (0, 0);
        for (at, &[a, b, c]) in corners.array_windows().enumerate() {
            if a == b || b == c || c == a {
                skipped += 1;
                continue;
            }
            strip += usize::from(std::mem::take(&mut skipped) > 1);
            triangles.extend(if at % 2 == 0 { [a, b, c] } else { [b, a, c] });
            colors.extend([color(strip).to_linear().to_f32_array(); 3]);
        }
    } else if mesh.primitive_topology() == PrimitiveTopology::TriangleList {
        (colors, triangles) = (vec![[0.4, 0.4, 0.4, 1.0]; corners.len()], corners);
    }
    let mut loose = Mesh::new(PrimitiveTopology::TriangleList, default());
    mesh.attributes().for_each(|(kind, values)| loose.insert_attribute(*kind, values.clone()));
    let loose = loose.with_inserted_indices(Indices::U32(triangles)).with_duplicated_vertices();
    loose.with_inserted_attribute(Mesh::ATTRIBUTE_COLOR, colors)
}
