//! Generated props. They differ as real models do: in the shapes and sizes of their triangles, in how
//! they share vertices, in how much of themselves they hide, and in their materials.

use std::f32::consts::{PI, TAU};

use bevy::image::{ImageAddressMode, ImageFilterMode};
use bevy::mesh::skinning::{SkinnedMesh, SkinnedMeshInverseBindposes};
use bevy::mesh::{Indices, PrimitiveTopology, VertexAttributeValues};
use bevy::prelude::*;
use bevy::render::render_resource::{Extent3d, TextureDimension, TextureFormat};
use fastrand::Rng;

use super::Prop;
use super::scene::{between, offset};
use crate::mesh::{Geometry, Role};

/// A heavier prop is drawn more often instead.
const MOST_TRIANGLES: usize = 200_000;
const TEXTURE_SIDES: [u32; 4] = [64, 512, 1024, 2048];

/// What a prop is made of. They are few, since each has pipelines of its own to compile.
#[derive(Clone, Copy, PartialEq)]
enum Style {
    Plain,
    Strips,
    TwoSided,
    Painted,
    Detailed,
    Skinned,
    Unlit,
    Masked,
    Glass,
}

/// Makes props, which share their textures: of each size one for colours, and two for other data.
pub(super) struct Props([[Handle<Image>; 3]; 4]);

impl Props {
    pub fn new(world: &mut World) -> Self {
        let formats =
            [TextureFormat::Rgba8UnormSrgb, TextureFormat::Rgba8Unorm, TextureFormat::Rgba8Unorm];
        Self(TEXTURE_SIDES.map(|side| formats.map(|format| world.add_asset(texture(side, format)))))
    }

    /// Returns one of about so many `triangles`: a single shape, or several that run into each other.
    pub fn make(&self, world: &mut World, random: &mut Rng, triangles: usize) -> Prop {
        use Style::*;
        let styles = [
            Plain, Plain, Strips, TwoSided, Painted, Painted, Detailed, Detailed, Skinned, Unlit,
            Masked, Glass,
        ];
        let style = styles[random.usize(..styles.len())];
        let triangles = triangles.min(MOST_TRIANGLES) as f32;
        let count = if random.bool() {
            1
        } else {
            between(random, 2.0, 60.0).min(triangles / 20.0).max(1.0) as usize
        };
        let (mut parts, mut total, maps) = (Vec::new(), 0, &self.0[random.usize(..self.0.len())]);
        for _ in 0..count {
            let geometry = shape(random, triangles / count as f32);
            let scale = if count == 1 { 1.0 } else { between(random, 0.2, 0.8) };
            let place = Transform {
                translation: offset(random) * (1.0 - scale) * 0.6,
                rotation: Quat::from_scaled_axis(offset(random) * 3.0),
                scale: Vec3::splat(scale),
            };
            total += geometry.triangles().len();
            let material =
                MeshMaterial3d::<StandardMaterial>(world.add_asset(material(style, maps)));
            parts.push((Mesh3d(world.add_asset(mesh(&geometry, style, random))), material, place));
        }
        let inverse_bindposes =
            world.add_asset(SkinnedMeshInverseBindposes::from(vec![Mat4::IDENTITY; 2]));
        let spawn = move |world: &mut World| {
            let root = world.spawn((Transform::IDENTITY, Visibility::Inherited)).id();
            for part in &parts {
                let mut part = world.spawn((part.clone(), ChildOf(root)));
                if style == Skinned {
                    part.insert(SkinnedMesh {
                        inverse_bindposes: inverse_bindposes.clone(),
                        joints: vec![part.id(); 2],
                    });
                }
            }
            root
        };
        Prop { triangles: total, pieces: count, spawn: Box::new(spawn) }
    }
}

/// Returns one as Bevy's glTF loader does, without mipmaps. A third of it is transparent.
fn texture(side: u32, format: TextureFormat) -> Image {
    let texel = |at: u32| {
        let [x, y] = [at % side, at / side];
        let is_hole = (32 * x / side + 32 * y / side).is_multiple_of(3);
        [100 + (x % 56) as u8, 100 + (y % 56) as u8, 230, if is_hole { 0 } else { 255 }]
    };
    let (size, texels) =
        (Extent3d { width: side, height: side, ..default() }, (0..side * side).flat_map(texel));
    let mut image = Image::new(size, TextureDimension::D2, texels.collect(), format, default());
    image
        .sampler
        .get_or_init_descriptor()
        .set_filter(ImageFilterMode::Linear)
        .set_address_mode(ImageAddressMode::Repeat);
    image
}

fn material(style: Style, maps: &[Handle<Image>; 3]) -> StandardMaterial {
    let ([colours, normals, rest], plain) = (maps.clone().map(Some), StandardMaterial::default());
    let painted = StandardMaterial { base_color_texture: colours, ..default() };
    match style {
        Style::Plain | Style::Strips => plain,
        Style::TwoSided => StandardMaterial { cull_mode: None, double_sided: true, ..plain },
        Style::Painted | Style::Skinned => painted,
        Style::Detailed => StandardMaterial {
            normal_map_texture: normals,
            metallic_roughness_texture: rest.clone(),
            occlusion_texture: rest,
            ..painted
        },
        Style::Unlit => StandardMaterial { unlit: true, ..painted },
        Style::Masked => StandardMaterial {
            alpha_mode: AlphaMode::Mask(0.5),
            cull_mode: None,
            double_sided: true,
            ..painted
        },
        Style::Glass => Color::srgba(0.6, 0.8, 1.0, 0.4).into(),
    }
}

/// Returns a blob, a knot or a rippled sheet, of which some parts have finer triangles than others.
fn shape(random: &mut Rng, triangles: f32) -> Geometry {
    let (kind, bunching, ripples) = (random.u8(..3), between(random, 1.0, 2.5), random.u8(2..9));
    let (stretch, girth) = (offset(random) * 0.3 + 0.7, between(random, 0.03, 0.3));
    let rows = (triangles / 2.0 * between(random, 0.1, 2.0))
        .sqrt()
        .clamp(2.0, (triangles / 6.0).max(2.0)) as u32;
    let place = |uv: Vec2| {
        let (around, along) = (uv.x * TAU, uv.y.powf(bunching));
        let ring = Vec3::new(around.sin(), 0.0, around.cos());
        let ripple = (around * f32::from(ripples)).sin() * (along * PI * f32::from(ripples)).sin();
        stretch
            * match kind {
                0 => {
                    (ring * (along * PI).sin() - Vec3::Y * (along * PI).cos())
                        * (0.8 + 0.2 * ripple)
                }
                1 => {
                    let (wind, tube) = (
                        Vec2::from_angle(around * 3.0) * 0.3,
                        Vec2::from_angle(along * TAU) * girth,
                    );
                    let twice = Vec3::new((2.0 * around).sin(), 0.0, (2.0 * around).cos());
                    twice * (0.7 + wind.x + tube.x) + Vec3::Y * (wind.y + tube.y)
                }
                _ => Vec3::new(uv.x * 2.0 - 1.0, along * 2.0 - 1.0, 0.2 * ripple),
            }
    };
    let grid = Geometry::grid((triangles as u32 / 2 / rows).max(3), rows, place);
    if random.f32() < 0.3 { grid.with_flat_normals() } else { grid.with_smooth_normals(PI) }
}

fn mesh(geometry: &Geometry, style: Style, random: &mut Rng) -> Mesh {
    let (count, mut triangles) = (geometry.vertex_count(), geometry.triangles().to_vec());
    match random.u8(..4) {
        0 if style != Style::Strips => {
            triangles.chunks_mut(1000).for_each(|some| random.shuffle(some))
        }
        1 => {}
        _ => meshopt::optimize_vertex_cache_in_place(triangles.as_flattened_mut(), count),
    }
    let geometry = geometry.select(&triangles);
    let (topology, indices) = match style {
        Style::Strips => {
            let strip = meshopt::stripify(geometry.indices(), geometry.vertex_count(), 0);
            (PrimitiveTopology::TriangleStrip, strip.expect("the indices are a list"))
        }
        _ => (PrimitiveTopology::TriangleList, geometry.indices().to_vec()),
    };
    let values = |role| {
        let (attribute, vertices) = (geometry.attribute(role), 0..geometry.vertex_count());
        vertices.map(move |own| attribute.map_or(Vec4::X, |all| all.vec4(own, Vec4::ZERO)))
    };
    let mut mesh = Mesh::new(topology, default())
        .with_inserted_indices(Indices::U32(indices))
        .with_inserted_attribute(Mesh::ATTRIBUTE_POSITION, geometry.positions().to_vec())
        .with_inserted_attribute(
            Mesh::ATTRIBUTE_NORMAL,
            Vec::from_iter(values(Role::Normal).map(Vec4::truncate)),
        )
        .with_inserted_attribute(
            Mesh::ATTRIBUTE_UV_0,
            Vec::from_iter(values(Role::Uv(0)).map(Vec4::xy)),
        );
    let count = geometry.vertex_count();
    if style == Style::Detailed {
        let tangent = |normal: Vec4| normal.truncate().any_orthonormal_vector().extend(1.0);
        mesh.insert_attribute(
            Mesh::ATTRIBUTE_TANGENT,
            Vec::from_iter(values(Role::Normal).map(tangent)),
        );
    } else if style == Style::Skinned {
        mesh.insert_attribute(
            Mesh::ATTRIBUTE_JOINT_INDEX,
            VertexAttributeValues::Uint16x4(vec![[0, 1, 0, 0]; count]),
        );
        mesh.insert_attribute(Mesh::ATTRIBUTE_JOINT_WEIGHT, vec![[0.5, 0.5, 0.0, 0.0]; count]);
    }
    mesh
}
