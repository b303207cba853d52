//! From arbitrary geometry to a baked file: a sheet, damaged in any way that stays finite.

#![no_main]

use std::path::Path;

use bevy_polybake::bake::{Baker, CacheSettings, Manner, Settings};
use bevy_polybake::decimate::Borders;
use bevy_polybake::format::{Document, Source};
use bevy_polybake::mesh::{Attribute, ImageError, Geometry, Storage};
use bevy_polybake::strip::Topology;
use libfuzzer_sys::arbitrary::{self, Arbitrary};
use libfuzzer_sys::fuzz_target;
use polybake_fuzz::reread;
use serde_json::json;

const TOLERANCE: f32 = 0.004;

#[derive(Arbitrary, Debug)]
struct Case {
    /// Which attributes, material and settings it has.
    switches: [bool; 8],
    /// Poses multiply the pictures, so only a few values give it a morph target or a skin.
    rig: u8,
    size: [u8; 2],
    damage: Vec<Damage>,
}

#[derive(Arbitrary, Debug)]
enum Damage {
    Value { attribute: u8, place: u16, value: f32 },
    Scale { attribute: u8, axis: u8, factor: f32 },
    Shift { attribute: u8, axis: u8, offset: f32 },
    Corner { place: u16, vertex: u8 },
    Triangle([u8; 3]),
}

impl Case {
    fn is_skinned(&self) -> bool {
        self.rig % 64 == 2
    }

    fn geometry(&self) -> (Vec<Attribute>, Vec<u32>) {
        let ([normals, colors, ..], morphed) = (self.switches, self.rig % 16 == 1);
        let [columns, rows] = self.size.map(|size| u32::from(size % 4) + 4);
        let sheet = Geometry::grid(columns, rows, |uv| uv.extend(0.1 * uv.x * uv.x));
        let each = |name: &str, value: fn(f32) -> [f32; 4]| {
            Attribute::new(name, sheet.positions().iter().map(|point| value(point.x)))
        };
        let up = |name| Attribute::new(name, vec![[0.0, 0.0, 1.0]; sheet.vertex_count()]);
        let mut attributes = sheet.attributes().to_vec();
        attributes.extend(normals.then(|| up("NORMAL")));
        attributes.extend(colors.then(|| each("COLOR_0", |x| [x, x, x, 1.0])));
        attributes.extend(morphed.then(|| Attribute { target: Some(0), ..up("POSITION") }));
        if self.is_skinned() {
            let storage = Storage::U8 { normalized: false };
            attributes.push(Attribute { storage, ..each("JOINTS_0", |_| [0.0, 1.0, 0.0, 0.0]) });
            attributes.push(each("WEIGHTS_0", |x| [x, 1.0 - x, 0.0, 0.0]));
        }
        let mut indices = sheet.indices().to_vec();
        for damage in &self.damage {
            damage.apply(&mut attributes, &mut indices, sheet.vertex_count() as u32);
        }
        (attributes, indices)
    }

    fn document(&self) -> Document {
        let [_, _, halved, double_sided, glass, ..] = self.switches;
        let ((attributes, indices), mut document) = (self.geometry(), Document::new());
        let alpha = if glass { "BLEND" } else { "OPAQUE" };
        document.push("materials", json!({ "doubleSided": double_sided, "alphaMode": alpha }));
        let parts = indices.chunks(if halved { indices.len() / 6 * 3 } else { indices.len() });
        let primitive = |indices| {
            let mut primitive = json!({ "material": 0 });
            document.fill_primitive(&mut primitive, &attributes, indices);
            primitive
        };
        let primitives: Vec<_> = parts.map(primitive).collect();
        document.push("meshes", json!({ "primitives": primitives }));
        document.push("nodes", json!({ "mesh": 0, "skin": self.is_skinned().then_some(0) }));
        document.push("nodes", json!({ "children": [2] }));
        document.push("nodes", json!({}));
        document.push("skins", json!({ "joints": [1, 2] }));
        document
    }

    fn baker(&self) -> Baker {
        let [.., strips, free, draft] = self.switches;
        let settings = Settings {
            tolerance: TOLERANCE,
            topology: if strips { Topology::Strips } else { Topology::Auto },
            borders: if free { Borders::Free } else { Borders::Auto },
            cache: CacheSettings { megabytes: 0, folder: None },
            ..Settings::default()
        };
        let manner = if draft { Manner::Draft } else { Manner::Checked };
        Baker::new(settings).expect("the settings are valid").in_manner(manner)
    }
}

impl Damage {
    fn apply(&self, attributes: &mut [Attribute], indices: &mut Vec<u32>, vertices: u32) {
        let mut along = |attribute: u8, axis: u8, change: &dyn Fn(f32) -> f32| {
            let Attribute { values, width, .. } = pick(attributes, attribute.into());
            let column = values.iter_mut().skip(usize::from(axis) % *width).step_by(*width);
            column.for_each(|value| *value = change(*value));
        };
        match *self {
            Self::Scale { attribute, axis, factor } => along(attribute, axis, &|own| own * factor),
            Self::Shift { attribute, axis, offset } => along(attribute, axis, &|own| own + offset),
            Self::Value { attribute, place, value } => {
                *pick(&mut pick(attributes, attribute.into()).values, place) = value;
            }
            Self::Corner { place, vertex } => *pick(indices, place) = u32::from(vertex) % vertices,
            Self::Triangle(corners) => indices.extend(corners.map(|own| u32::from(own) % vertices)),
        }
    }
}

fn pick<T>(items: &mut [T], index: u16) -> &mut T {
    &mut items[usize::from(index) % items.len()]
}

fuzz_target!(init: polybake_fuzz::init(), |case: Case| {
    let Ok(mut source) = Source::new(case.document()) else { return };
    let baked = case.baker().bake_model(&source.model, Path::new(""), &()).expect("it is sound");
    let mut before = source.model.meshes[0].triangle_count();
    for level in &baked.meshes[0].chain.levels {
        let limits = ImageError::limits(TOLERANCE, level.max_pixels as f32);
        assert!(level.errors.is_none_or(|errors| errors.within(limits)));
        assert!(level.triangle_count() < before);
        before = level.triangle_count();
    }
    baked.add_to(&mut source);
    reread(source.document);
});
