//! Generated shapes and textures, since few models that are free to train on have textures or skins.

use std::f32::consts::{PI, TAU};
use std::io::Cursor;

use fastrand::Rng;
use glam::{DAffine3, Quat, Vec2, Vec3, Vec4};
use image::{DynamicImage, ImageFormat, Rgba, RgbaImage};

use super::between;
use crate::mesh::{
    Alpha, Attribute, DisjointSets, Geometry, Instance, Material, Mesh, Model, Node, Primitive,
    Role, Skin, Texture,
};

/// A sum of waves, within about -1..1.
struct Ripples(Vec<(Vec3, f32, f32)>);

impl Ripples {
    /// Has up to `finest` waves to a unit. Finer ones are fainter by the power `calm`.
    fn new(random: &mut Rng, finest: f32, calm: f32) -> Self {
        let wave = |_| {
            let frequency = between(random, 0.5, finest);
            (
                direction(random) * frequency * TAU,
                random.f32() * TAU,
                0.4 * (2.0 * frequency).powf(-calm),
            )
        };
        Self((0..12).map(wave).collect())
    }

    fn at(&self, point: Vec3) -> f32 {
        self.0.iter().map(|&(wave, phase, height)| (wave.dot(point) + phase).sin() * height).sum()
    }
}

fn direction(random: &mut Rng) -> Vec3 {
    Vec3::from_array([(); 3].map(|()| random.f32() - 0.5)).normalize_or(Vec3::Y)
}

/// Returns a few bumpy spindles that cross each other, with textures, a skin, or both.
pub fn creature(random: &mut Rng) -> Model {
    let (limbs, triangles) = (random.usize(1..6), between(random, 1500.0, 150_000.0));
    let joints = if random.u8(..3) == 0 { random.usize(2..9) } else { 0 };
    let limb = |index: usize| {
        let girth = between(random, 0.04, if index == 0 { 1.0 } else { 0.3 });
        let (finest, calm) = (between(random, 1.0, 20.0), 0.7 + random.f32());
        let (ripples, relief) = (Ripples::new(random, finest, calm), between(random, 0.02, 0.5));
        let turn =
            Quat::from_rotation_arc(Vec3::Y, if index == 0 { Vec3::Y } else { direction(random) });
        let (shift, bluntness) =
            (Vec3::Y * (random.f32() - 0.5) * index.min(1) as f32, 0.3 + random.f32());
        let quads = triangles / 2.0 / limbs as f32;
        let columns = (quads * (2.0 * girth).sqrt()).sqrt().max(4.0);
        let shape = Geometry::grid(columns as u32, (quads / columns) as u32, |uv| {
            let (sin, cos) = (uv.x.fract() * TAU).sin_cos();
            let radius = girth * (uv.y.fract() * PI).sin().max(0.0).powf(bluntness);
            let point = Vec3::new(radius * sin, -(uv.y * PI).cos(), radius * cos);
            let swell = (ripples.at(point) * relief).exp();
            turn * (point * Vec3::new(swell, 1.0, swell)) + shift
        });
        Primitive::new(shape.with_smooth_normals(1.0), Material::default())
    };
    let mut model = Model::from(Mesh { primitives: (0..limbs).map(limb).collect() });
    if joints > 0 {
        rig(&mut model, joints, random);
    }
    if joints == 0 || random.bool() {
        dress(&mut model, random);
    }
    model
}

/// Binds a model of one instance to `joints` that stand at random vertices, unless it has a skin.
pub fn rig(model: &mut Model, joints: usize, random: &mut Rng) {
    let [Instance { mesh, node, skin: skin @ None, .. }] = &mut model.instances[..] else { return };
    let mesh = &mut model.meshes[*mesh];
    let points: Vec<Vec3> = mesh.geometries().flat_map(Geometry::positions).copied().collect();
    let places: Vec<Vec3> = (0..joints).filter_map(|_| random.choice(&points).copied()).collect();
    let nearest = |point: Vec3, among: usize| {
        let mut joints: Vec<(f32, usize)> =
            places[..among].iter().map(|own| own.distance(point)).zip(0..).collect();
        joints.sort_by(|a, b| a.0.total_cmp(&b.0));
        joints
    };
    let shift = |offset: Vec3| DAffine3::from_translation(offset.as_dvec3());
    let first = model.nodes.len();
    model.nodes.extend(places.iter().enumerate().map(|(joint, &place)| {
        let parent = nearest(place, joint).first().map(|own| own.1);
        let rest = shift(place - parent.map_or(Vec3::ZERO, |parent| places[parent]));
        Node {
            parent: Some(parent.map_or(*node, |parent| first + parent)),
            rest,
            ..Node::default()
        }
    }));
    *skin = Some(model.skins.len());
    model
        .skins
        .push(Skin { joints: (first..).zip(places.iter().map(|&place| shift(-place))).collect() });

    let sharpness = between(random, 3.0, 30.0);
    for Primitive { geometry, .. } in &mut mesh.primitives {
        let bind = |&point: &Vec3| {
            let sorted = nearest(point, joints);
            let four: [(f32, usize); 4] = std::array::from_fn(|rank| sorted[rank.min(joints - 1)]);
            let weights =
                Vec4::from(four.map(|own| ((four[0].0 + 1e-9) / (own.0 + 1e-9)).powf(sharpness)));
            (four.map(|own| own.1 as f32), (weights / weights.element_sum()).to_array())
        };
        let (joints, weights): (Vec<_>, Vec<_>) = geometry.positions().iter().map(bind).unzip();
        let mut attributes = geometry.attributes().to_vec();
        attributes.retain(|own| !matches!(own.role(), Role::Joints(_) | Role::Weights(_)));
        attributes
            .extend([Attribute::new("JOINTS_0", joints), Attribute::new("WEIGHTS_0", weights)]);
        *geometry = Geometry::new(attributes, geometry.triangles().to_vec()).unwrap_or_default();
    }
}

/// Gives each smooth region one of a few plain colours, and perhaps flat shading, as low-poly art has.
pub fn paint(model: &mut Model, random: &mut Rng) {
    let (colors, is_flat) = (random.usize(2..7), random.bool());
    for mesh in &mut model.meshes {
        let mut primitives = Vec::new();
        for geometry in mesh.geometries().filter(|own| !own.triangles().is_empty()) {
            let (geometry, mut groups) =
                (geometry.with_smooth_normals(1.2), vec![Vec::new(); colors]);
            let mut regions = DisjointSets::new(geometry.vertex_count());
            for &[a, b, c] in geometry.triangles() {
                regions.join(a, b);
                regions.join(a, c);
            }
            for &triangle in geometry.triangles() {
                groups[Rng::with_seed(regions.find(triangle[0]).into()).usize(..colors)]
                    .push(triangle);
            }
            for own in groups.iter().filter(|own| !own.is_empty()).map(|own| geometry.select(own)) {
                let color = (direction(random) * 0.2 + between(random, 0.05, 0.8)).max(Vec3::ZERO);
                let material = Material {
                    base_color: color.extend(1.0),
                    roughness: between(random, 0.25, 1.0),
                    ..Material::default()
                };
                primitives.push(Primitive::new(
                    if is_flat { own.with_flat_normals() } else { own },
                    material,
                ));
            }
        }
        mesh.primitives = primitives;
    }
}

/// Gives one random textured material to all primitives that have UVs. Returns whether there are any.
pub fn dress(model: &mut Model, random: &mut Rng) -> bool {
    let has_uvs = |primitive: &&mut Primitive| primitive.geometry.attribute(Role::Uv(0)).is_some();
    let primitives = model.meshes.iter_mut().flat_map(|mesh| &mut mesh.primitives);
    let primitives: Vec<&mut Primitive> = primitives.filter(has_uvs).collect();
    if primitives.is_empty() {
        return false;
    }
    let material = material(random);
    for primitive in primitives {
        if material.normal_map.is_some() {
            primitive.geometry = primitive.geometry.with_tangents(0).unwrap_or_default();
        }
        primitive.materials = vec![material.clone()];
    }
    true
}

fn material(random: &mut Rng) -> Material {
    let is_cut_out = random.u8(..12) == 0;
    let ripples = |random: &mut Rng| {
        let (finest, calm) = (between(random, 4.0, 120.0), 0.6 * random.f32());
        Ripples::new(random, finest, calm)
    };
    let (pattern, bumps) = (ripples(random), ripples(random));
    let [dark, light] = [(); 2].map(|()| direction(random) * 0.15 + random.f32() * 0.8 + 0.1);
    let (sharpness, relief) = (between(random, 0.3, 10.0), between(random, 0.05, 0.5));
    let tint = |uv: Vec2| {
        let wave = pattern.at(uv.extend(0.0));
        let opacity = if is_cut_out { 0.7 + wave } else { 1.0 };
        dark.lerp(light, (0.5 + wave * sharpness).clamp(0.0, 1.0)).extend(opacity)
    };
    let tilt = |uv: Vec2| {
        let tilt = Vec2::new(bumps.at(uv.extend(0.0)), bumps.at(uv.extend(1.0))) * relief;
        (tilt.extend(1.0).normalize() * 0.5 + 0.5).extend(1.0)
    };
    let (size, lossy) = (128 << random.u32(..3), !is_cut_out && random.bool());
    Material {
        base_color_map: Some(texture(size, lossy, tint).into()),
        normal_map: random.bool().then(|| texture(size, lossy, tilt).into()),
        metallic: f32::from(random.u8(..5) == 0),
        roughness: 0.3 + 0.7 * random.f32(),
        alpha: if is_cut_out { Alpha::Mask(0.5) } else { Alpha::Opaque },
        double_sided: is_cut_out,
        ..Material::default()
    }
}

fn texture(size: u32, lossy: bool, color: impl Fn(Vec2) -> Vec4) -> Texture {
    let texel = |x, y| {
        Rgba((color(Vec2::new(x as f32, y as f32) / size as f32) * 255.0).as_u8vec4().into())
    };
    let (image, mut bytes) =
        (DynamicImage::from(RgbaImage::from_fn(size, size, texel)), Cursor::new(Vec::new()));
    let written = match lossy {
        true => image.into_rgb8().write_to(&mut bytes, ImageFormat::Jpeg),
        false => image.write_to(&mut bytes, ImageFormat::Png),
    };
    written.expect("memory takes any image");
    Texture::new(bytes.into_inner())
}
