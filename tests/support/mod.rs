//! What the tests of the baker and of the plugin share.

#![allow(dead_code, reason = "each test program uses a part")]

#[path = "../../examples/make_assets/shapes.rs"]
pub mod shapes;

use std::path::{Path, PathBuf};

use bevy_polybake::bake::{Baker, Batch, CacheSettings, Input, Settings};
use bevy_polybake::format::{Document, Folder, Source, write_atomically};
use bevy_polybake::mesh::{Attribute, Geometry};
use glam::{Quat, Vec3, Vec3Swizzles};
use serde_json::{Value, json};
use shapes::{Build, Shape, around_y, noise, paint, single, sphere};

pub fn grey() -> Value {
    paint([0.6; 3], 1.0)
}

pub fn red() -> Value {
    paint([0.8, 0.05, 0.05], 1.0)
}

pub fn blue() -> Value {
    paint([0.05, 0.1, 0.8], 1.0)
}

/// A closed, lumpy ball of about radius 1, without normals.
pub fn pebble(subdivisions: u32) -> Geometry {
    sphere(subdivisions).moved(|point| point * (1.0 + 0.2 * noise(point * 1.5 + 2.0)))
}

/// Returns a file with one mesh of one primitive.
pub fn plain(geometry: Geometry) -> Document {
    single("shape", |_| vec![(geometry, grey())])
}

/// Returns a file with a mesh and a root node for each item.
pub fn scene(items: impl IntoIterator<Item = (Geometry, Value, Value)>) -> Document {
    let mut document = Document::new();
    let add = |(shape, material, mut node): (Geometry, Value, Value)| {
        node["mesh"] = document.mesh("", &[(&shape, material)]).into();
        document.push("nodes", node)
    };
    let nodes: Vec<usize> = items.into_iter().map(add).collect();
    document.set_scene(&nodes);
    document
}

/// A file whose bake takes minutes, and whose draft does not: each morph target is one more pose to check.
pub fn endless() -> Document {
    let add = |shape: Geometry, target: usize| {
        let deltas =
            shape.positions().iter().map(|&own| (own.yzx() * 0.001 * target as f32).into());
        shape.plus(Attribute { target: Some(target), ..Attribute::new("POSITION", deltas) })
    };
    let rock = |index: usize| {
        let shape = (0..12).fold(pebble(5).moved(|own| own * (1.0 + index as f32)).smooth(), add);
        (shape, grey(), json!({ "name": "rock", "translation": [index * 100, 0, 0] }))
    };
    scene((0..16).map(rock))
}

/// A closed tube from Y = 0 to 2 on two joints, with a clip that bends it by a right angle if asked.
pub fn arm(with_clip: bool) -> Document {
    let tube = Geometry::grid(24, 40, |uv| {
        around_y(uv.x, if uv.y.fract() == 0.0 { 0.0 } else { 0.25 }, 2.0 * uv.y)
    });
    let mut document = Document::new();
    let mesh = document.mesh("arm", &[(&tube.smooth().skinned(2, 2.0), grey())]);
    let joints = document.spine(2, 2.0);
    if with_clip {
        document.clip(
            "bend",
            1.0,
            &[(joints[1], vec![Quat::IDENTITY, Quat::from_rotation_z(90f32.to_radians())])],
        );
    }
    let node = document.push("nodes", json!({ "mesh": mesh, "skin": 0 }));
    document.set_scene(&[joints[0], node]);
    document
}

/// A rigid model of six nodes and two materials. Its wheels share a mesh, and one is mirrored.
pub fn create_cart() -> Document {
    let mut document = Document::new();
    let [body, wheel, lamp] =
        [(3, grey()), (2, red()), (2, grey())].map(|(subdivisions, material)| {
            document.mesh("", &[(&pebble(subdivisions).smooth(), material)])
        });
    let mut nodes = vec![
        json!({ "name": "lamp", "mesh": lamp, "translation": [0, 1.2, 0], "scale": [0.2, 0.4, 0.2] }),
        json!({ "name": "body", "mesh": body, "rotation": Quat::from_rotation_y(0.5) }),
    ];
    for (index, [x, z]) in
        [[-1.0, 1.0], [1.0, 1.0], [-1.0, -1.0], [1.0, -1.0]].into_iter().enumerate()
    {
        let scale = [if index == 1 { -0.5 } else { 0.5 }, 0.5, 0.2];
        nodes.push(json!({ "name": format!("wheel{index}"), "mesh": wheel, "translation": [x, -0.8, z], "scale": scale }));
    }
    let nodes: Vec<usize> = nodes.into_iter().map(|node| document.push("nodes", node)).collect();
    document.set_scene(&nodes);
    edited(document, |json| json["meshes"][lamp]["primitives"][0]["material"] = json!(body))
}

/// [`arm`] with a second skinned mesh, and a rigid one on its upper joint, all of one material.
pub fn create_armored_arm() -> Document {
    let mut document = arm(true);
    let cuff = pebble(3).moved(|point| point * 0.35 + Vec3::Y * 0.5).smooth().skinned(2, 2.0);
    let [cuff, hand] =
        [cuff, pebble(3).smooth()].map(|shape| document.mesh("", &[(&shape, grey())]));
    let cuff_node = document.push("nodes", json!({ "name": "cuff", "mesh": cuff, "skin": 0 }));
    let hand_node =
        json!({ "name": "hand", "mesh": hand, "translation": [0, 1, 0], "scale": [0.4, 0.4, 0.4] });
    let hand_node = document.push("nodes", hand_node);
    edited(document, |json| {
        [cuff, hand]
            .into_iter()
            .for_each(|mesh| json["meshes"][mesh]["primitives"][0]["material"] = json!(0));
        json["nodes"][0]["children"] = json!([hand_node]);
        json["scenes"][0]["nodes"].as_array_mut().unwrap().push(cuff_node.into());
    })
}

/// Returns `geometry` with a morph target that displaces each position by `delta`.
pub fn morphing(geometry: &Geometry, delta: impl Fn(Vec3) -> Vec3) -> Geometry {
    let deltas = geometry.positions().iter().map(|&position| delta(position).into());
    geometry.plus(Attribute { target: Some(0), ..Attribute::new("POSITION", deltas) })
}

/// Returns a profile by which a forward frame takes the sum of `terms`, with up to 2,000 triangles.
pub fn profile(terms: &str) -> String {
    format!(
        "(polybake_profile: 1, adapter: \"Test\", renderers: {{ Forward: (error: 0.05, noise: 0.02, estimator: (
            terms: [{terms}], typical: 1.0, network: (hidden: [], bias: 0.0),
            largest: {{ Drawn(Solid, Triangles): 2000.0 }},
        )) }})"
    )
}

/// A folder that is deleted after the test.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        write_atomically(&self.path(name), bytes.as_ref()).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// Writes a model, and its buffer if it is a `.gltf` file.
    pub fn save(&self, name: &str, document: Document) {
        for file in document.into_files(Path::new(name)).unwrap() {
            self.write(file.path.to_str().unwrap(), file.bytes);
        }
    }

    pub fn open(&self, name: &str) -> Source {
        Source::read(Path::new(name), &Folder(self.path(""))).unwrap()
    }

    /// Bakes `in/<name>` into `out` through the library, without a cache.
    pub fn bake(&self, name: &str, settings: Settings) {
        let baker = Baker::new(Settings {
            cache: CacheSettings { megabytes: 0, folder: None },
            ..settings
        })
        .unwrap();
        let inputs = [Input { root: &Folder(self.path("in")), path: name.into(), baker: &baker }];
        Batch::new(&inputs, &self.path("out")).run(&(), |_, _| {}).remove(0).unwrap();
    }
}

/// Returns `document` with its JSON changed.
pub fn edited(document: Document, edit: impl FnOnce(&mut Value)) -> Document {
    let scratch = Scratch::new();
    scratch.save("a.gltf", document);
    let mut json = serde_json::from_slice(&scratch.read("a.gltf")).unwrap();
    edit(&mut json);
    scratch.write("a.gltf", json.to_string());
    Document::read(Path::new("a.gltf"), &Folder(scratch.path(""))).unwrap()
}
