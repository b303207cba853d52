//! Geometry from formulas, and glTF files from geometry. The tests build their inputs with it too.

use std::collections::BTreeMap;
use std::io::Cursor;

use bevy_polybake::format::Document;
use bevy_polybake::mesh::{Attribute, Geometry, Role, Storage};
use glam::{Mat4, Quat, Vec2, Vec3, Vec4};
use serde_json::{Value, json};

pub fn geometry(positions: impl IntoIterator<Item = Vec3>, triangles: Vec<[u32; 3]>) -> Geometry {
    let positions = Attribute::new("POSITION", positions.into_iter().map(Into::into));
    Geometry::new(vec![positions], triangles).expect("the shape is valid")
}

/// Returns a point at `radius` from the Y axis, `turn` of the way round, so that `grid` faces outward.
pub fn around_y(turn: f32, radius: f32, height: f32) -> Vec3 {
    let (sin, cos) = (turn.fract() * std::f32::consts::TAU).sin_cos();
    Vec3::new(radius * sin, height, radius * cos)
}

/// Returns a closed unit sphere of 8 × 4ⁿ triangles.
pub fn sphere(subdivisions: u32) -> Geometry {
    let mut points = vec![Vec3::X, Vec3::Z, -Vec3::X, -Vec3::Z, Vec3::Y, -Vec3::Y];
    let mut triangles: Vec<[u32; 3]> =
        (0..4).flat_map(|a| [[(a + 1) % 4, a, 4], [a, (a + 1) % 4, 5]]).collect();
    for _ in 0..subdivisions {
        let mut middles = BTreeMap::new();
        let mut middle = |a: u32, b: u32| {
            *middles.entry((a.min(b), a.max(b))).or_insert_with(|| {
                points.push((points[a as usize] + points[b as usize]).normalize());
                points.len() as u32 - 1
            })
        };
        let split = |&[a, b, c]: &[u32; 3]| {
            let [ab, bc, ca] = [middle(a, b), middle(b, c), middle(c, a)];
            [[a, ab, ca], [ab, b, bc], [ca, bc, c], [ab, bc, ca]]
        };
        triangles = triangles.iter().flat_map(split).collect();
    }
    geometry(points, triangles)
}

/// Returns smooth noise in -1..1 that changes over about a unit.
pub fn noise(point: Vec3) -> f32 {
    let corner = |offset: Vec3| {
        let cell = (point.floor() + offset).as_ivec3().as_u64vec3();
        let seed = cell.x.wrapping_mul(73_856_093)
            ^ cell.y.wrapping_mul(19_349_663)
            ^ cell.z.wrapping_mul(83_492_791);
        let nearness = Vec3::ONE - (point - point.floor() - offset).abs();
        (fastrand::Rng::with_seed(seed).f32() * 2.0 - 1.0)
            * (nearness * nearness * (3.0 - 2.0 * nearness)).element_product()
    };
    (0..8).map(|bits| corner(glam::UVec3::new(bits & 1, bits >> 1 & 1, bits >> 2).as_vec3())).sum()
}

/// Ways to derive one shape from another.
pub trait Shape {
    /// Adds an attribute, or replaces the one of its name.
    fn plus(&self, attribute: Attribute) -> Geometry;
    /// Adds an attribute that depends on the position.
    fn having<const N: usize>(&self, name: &str, value: impl Fn(Vec3) -> [f32; N]) -> Geometry;
    fn moved(&self, place: impl Fn(Vec3) -> Vec3) -> Geometry;
    fn smooth(&self) -> Geometry;
    /// Binds each vertex to the two nearest of `joints`, which stand evenly from Y = 0 to `height`.
    fn skinned(&self, joints: usize, height: f32) -> Geometry;
}

impl Shape for Geometry {
    fn plus(&self, attribute: Attribute) -> Geometry {
        let others = self
            .attributes()
            .iter()
            .filter(|old| (&old.name, old.target) != (&attribute.name, attribute.target));
        let mut attributes: Vec<Attribute> = others.cloned().collect();
        attributes.push(attribute);
        Geometry::new(attributes, self.triangles().to_vec()).expect("the attribute fits")
    }

    fn having<const N: usize>(&self, name: &str, value: impl Fn(Vec3) -> [f32; N]) -> Geometry {
        let mut attribute =
            Attribute::new(name, self.positions().iter().map(|&position| value(position)));
        attribute.storage = match attribute.role() {
            Role::Joints(_) => Storage::U8 { normalized: false },
            Role::Color(_) => Storage::U8 { normalized: true },
            _ => Storage::F32,
        };
        self.plus(attribute)
    }

    fn moved(&self, place: impl Fn(Vec3) -> Vec3) -> Geometry {
        self.having("POSITION", |position| place(position).into())
    }

    fn smooth(&self) -> Geometry {
        self.with_smooth_normals(1.0)
    }

    fn skinned(&self, joints: usize, height: f32) -> Geometry {
        let along = |position: Vec3| {
            (position.y / height * joints as f32 - 0.5).clamp(0.0, joints as f32 - 1.0)
        };
        let next = |at: f32| if at.fract() > 0.0 { at.ceil() } else { 0.0 };
        self.having("JOINTS_0", |p| [along(p).floor(), next(along(p)), 0.0, 0.0])
            .having("WEIGHTS_0", |p| [1.0 - along(p).fract(), along(p).fract(), 0.0, 0.0])
    }
}

/// Ways to fill a glTF document.
pub trait Build {
    fn mesh(&mut self, name: &str, primitives: &[(&Geometry, Value)]) -> usize;
    /// Returns the JSON that names a new texture, whose colour at each UV is in 0..1.
    fn texture(&mut self, size: u32, color: impl Fn(Vec2) -> Vec4) -> Value;
    /// Adds the joints that [`Shape::skinned`] expects, and their skin. Returns the joints' nodes.
    fn spine(&mut self, joints: usize, height: f32) -> Vec<usize>;
    /// Adds a clip in which each node turns through its keys, which are `step` seconds apart.
    fn clip(&mut self, name: &str, step: f32, turns: &[(usize, Vec<Quat>)]);
}

impl Build for Document {
    fn mesh(&mut self, name: &str, primitives: &[(&Geometry, Value)]) -> usize {
        let add = |(geometry, material): &(&Geometry, Value)| {
            let mut primitive = json!({ "material": self.push("materials", material.clone()) });
            self.fill_primitive(&mut primitive, geometry.attributes(), geometry.indices());
            primitive
        };
        let primitives: Vec<Value> = primitives.iter().map(add).collect();
        self.push("meshes", json!({ "name": name, "primitives": primitives }))
    }

    fn texture(&mut self, size: u32, color: impl Fn(Vec2) -> Vec4) -> Value {
        let source = self.add_image(png(size, color));
        json!({ "index": self.push("textures", json!({ "source": source })) })
    }

    fn spine(&mut self, joints: usize, height: f32) -> Vec<usize> {
        let step = height / joints as f32;
        let mut nodes: Vec<usize> = Vec::new();
        for joint in (0..joints).rev() {
            let mut node = json!({ "name": format!("joint{joint}"), "translation": [0.0, if joint > 0 { step } else { 0.0 }, 0.0] });
            if let Some(child) = nodes.first() {
                node["children"] = json!([child]);
            }
            nodes.insert(0, self.push("nodes", node));
        }
        let unbind = (0..joints)
            .map(|joint| Mat4::from_translation(-Vec3::Y * step * joint as f32).to_cols_array());
        let matrices = self.add_accessor(&Attribute::new("", unbind));
        self.push("skins", json!({ "joints": nodes, "inverseBindMatrices": matrices }));
        nodes
    }

    fn clip(&mut self, name: &str, step: f32, turns: &[(usize, Vec<Quat>)]) {
        let (mut samplers, mut channels) = (Vec::new(), Vec::new());
        for (node, keys) in turns {
            let input = self
                .add_accessor(&Attribute::new("", (0..keys.len()).map(|key| [key as f32 * step])));
            let output =
                self.add_accessor(&Attribute::new("", keys.iter().map(|key| key.to_array())));
            channels.push(json!({ "sampler": samplers.len(), "target": { "node": node, "path": "rotation" } }));
            samplers.push(json!({ "input": input, "output": output }));
        }
        self.push(
            "animations",
            json!({ "name": name, "samplers": samplers, "channels": channels }),
        );
    }
}

pub fn png(size: u32, color: impl Fn(Vec2) -> Vec4) -> Vec<u8> {
    let texel = |x, y| {
        (color((Vec2::new(x as f32, y as f32) + 0.5) / size as f32) * 255.0).round().as_u8vec4()
    };
    let mut bytes = Cursor::new(Vec::new());
    let image = image::RgbaImage::from_fn(size, size, |x, y| image::Rgba(texel(x, y).into()));
    image.write_to(&mut bytes, image::ImageFormat::Png).expect("memory takes any PNG");
    bytes.into_inner()
}

/// Returns a material that is not metal.
pub fn paint(color: [f32; 3], roughness: f32) -> Value {
    let [red, green, blue] = color;
    json!({ "pbrMetallicRoughness": { "baseColorFactor": [red, green, blue, 1.0], "metallicFactor": 0.0, "roughnessFactor": roughness } })
}

/// Returns a document whose scene is one mesh.
pub fn single(
    name: &str,
    primitives: impl FnOnce(&mut Document) -> Vec<(Geometry, Value)>,
) -> Document {
    let mut document = Document::new();
    let primitives = primitives(&mut document);
    let mesh = document.mesh(
        name,
        &primitives.iter().map(|(shape, material)| (shape, material.clone())).collect::<Vec<_>>(),
    );
    let node = document.push("nodes", json!({ "name": name, "mesh": mesh }));
    document.set_scene(&[node]);
    document
}

/// Returns one geometry with the triangles of all `parts`, which have the same attributes.
pub fn join(parts: &[Geometry]) -> Geometry {
    let mut attributes: Vec<Attribute> =
        parts[0].attributes().iter().map(|own| own.with_values(Vec::new())).collect();
    let (mut triangles, mut base) = (Vec::new(), 0);
    for part in parts {
        for attribute in &mut attributes {
            attribute
                .values
                .extend(&part.attribute(attribute.role()).expect("parts are alike").values);
        }
        triangles
            .extend(part.triangles().iter().map(|triangle| triangle.map(|vertex| base + vertex)));
        base += part.vertex_count() as u32;
    }
    Geometry::new(attributes, triangles).expect("valid parts make a valid whole")
}
