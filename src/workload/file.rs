//! A file's scene as the [`Stage`] that Bevy would make of it.

use std::collections::HashSet;
use std::f32::consts::FRAC_PI_4;
use std::sync::Arc;

use glam::camera::rh::{proj::directx, view};
use glam::{Affine3A, DAffine3, Mat4, UVec2, Vec3, Vec4};
use rayon::prelude::*;
use serde_json::Value;

use super::view::View;
use super::{Camera, Census, Finish, Levels, Light, Opacity, Piece, Reach, Renderer, Stage};
use crate::format::Source;
use crate::mesh::{Alpha, Geometry, Material, Model, Placement, Sphere, Stance};
use crate::schema::{Bounds, Lens, LodGroup, Places, Spheres};

/// Bevy's defaults: the distances of a sun's cascades, the range of a lamp, and the sides of shadow maps.
const CASCADES: [[f32; 2]; 4] = [[0.1, 10.0], [8.0, 24.66], [19.73, 60.82], [48.66, 150.0]];
const RANGE: f32 = 20.0;
const SUN_MAP: u32 = 2048;
const POINT_MAP: u32 = 1024;

/// How a file is looked at: all that glTF does not say.
#[derive(Clone, Copy, Debug)]
pub struct Shot {
    /// Of the picture, in pixels.
    pub size: UVec2,
    /// For each pixel. Deferred rendering has one.
    pub samples: u32,
    /// How it is drawn.
    pub renderer: Renderer,
    /// Whether every light has shadow maps.
    pub shadows: bool,
    /// Frames the whole scene at this size on screen. Otherwise the file's first camera looks, or
    /// one that sees the scene as high as the picture.
    pub pixels: Option<f32>,
}

/// A file as a [`Shot`] shows it.
pub struct Staging {
    /// As it is drawn without the plugin.
    pub plain: Stage,
    /// As it is drawn with it.
    pub with_levels: Stage,
    /// The mesh of each piece of that.
    pub meshes: Vec<usize>,
}

impl Shot {
    /// Stages the scene that a viewer opens. One without lights gets a sun.
    pub fn stage(&self, source: &Source) -> Staging {
        let (model, json) = (&source.model, source.document.json());
        let (scene, world) = (model.scene(&[Stance::Rest]), model.world_transforms(Stance::Rest));
        let nodes = shown_nodes(model, json);
        let nodes =
            nodes.iter().map(|&own| (&json["nodes"][model.nodes[own].index], single(&world[own])));
        let camera = self.camera(json, nodes.clone(), scene.sphere(0));
        let lights = self.lights(json, nodes);
        let lenses = lenses(&camera, &lights);
        let size = |place: Affine3A, bounds: &Bounds| {
            let sphere = Vec3::from(bounds.center).extend(bounds.radius);
            let spheres = Places::new([place; 4]).carry(Spheres::new([sphere; 4]));
            lenses.iter().map(|lens| lens.sizes(spheres)).fold(Vec4::ZERO, Vec4::max).x
        };
        let get_transform = |bounds: &Bounds, placement: &Placement| {
            single(placement.matrices.get(bounds.joint).unwrap_or(&placement.matrices[0]))
        };
        let selections = source.select_draws(|group, placement| {
            size(get_transform(&group.bounds, placement), &group.bounds)
        });

        let censuses = censuses(model);
        let (mut plain, mut pieces, mut meshes) = (Vec::new(), Vec::new(), Vec::new());
        // Bevy spawns only the finest level of an `MSFT_lod` chain, and so never switches it.
        let msft_lod_nodes = model.list_msft_lod_nodes().concat().concat();
        let shown = model.instances.iter().zip(selections).filter(|(instance, _)| instance.shown);
        for ((instance, selection), placement) in shown.zip(&scene.poses[0].placements) {
            let group =
                source.get_mesh_group(instance.mesh).filter(|group| !group.levels.is_empty());
            let place =
                get_transform(&group.map_or(Bounds::default(), |group| group.bounds), placement);
            let is_grouped = selection.is_grouped && !msft_lod_nodes.contains(&instance.node);
            for (index, primitive) in model.meshes[instance.mesh].primitives.iter().enumerate() {
                let piece = Piece {
                    census: censuses[instance.mesh][index].clone(),
                    levels: None,
                    place,
                    finish: primitive.material(0).into(),
                    is_skinned: instance.skin.is_some(),
                    casts_shadow: true,
                };
                let drawn = match selection.replacement.as_ref().filter(|_| is_grouped) {
                    Some(draws) => draws[index].map(|(mesh, primitive)| Piece {
                        census: censuses[mesh][primitive].clone(),
                        ..piece.clone()
                    }),
                    None => Some(Piece {
                        levels: group.map(|group| {
                            levels(group, index, &censuses, size(place, &group.bounds))
                        }),
                        ..piece.clone()
                    }),
                };
                meshes.extend(drawn.as_ref().map(|_| instance.mesh));
                pieces.extend(drawn);
                plain.push(piece);
            }
        }
        Staging {
            plain: Stage { camera, lights: lights.clone(), pieces: plain },
            with_levels: Stage { camera, lights, pieces },
            meshes,
        }
    }

    fn camera<'a>(
        &self,
        json: &Value,
        mut nodes: impl Iterator<Item = (&'a Value, Affine3A)>,
        sphere: Sphere,
    ) -> Camera {
        let aspect = self.size.x as f32 / self.size.y as f32;
        let own = nodes.find_map(|(node, place)| {
            let camera = json["cameras"].get(node["camera"].as_u64()? as usize)?;
            Some((place, projection(camera, aspect)?))
        });
        let (place, clip_from_view) = own.filter(|_| self.pixels.is_none()).unwrap_or_else(|| {
            let (center, radius) = (sphere.center.as_vec3(), (sphere.radius as f32).max(1e-6));
            let (height, focal) =
                (self.size.y as f32, self.size.y as f32 / (FRAC_PI_4 / 2.0).tan());
            let distance = radius * (focal / self.pixels.unwrap_or(height)).hypot(1.0);
            let eye = center + Vec3::new(0.48, 0.36, 0.8) * distance;
            let near = ((distance - radius) / 2.0).min(0.1);
            let lens = directx::perspective_infinite_reverse(FRAC_PI_4, aspect, near);
            (view::look_at_affine3a(eye, center, Vec3::Y).inverse(), lens)
        });
        let samples = if self.renderer == Renderer::Deferred { 1 } else { self.samples };
        Camera { place, clip_from_view, size: self.size, samples, renderer: self.renderer }
    }

    fn lights<'a>(
        &self,
        json: &Value,
        nodes: impl Iterator<Item = (&'a Value, Affine3A)>,
    ) -> Vec<Light> {
        let sun = || Reach::Sun(CASCADES.map(|[near, far]| near..far).into());
        let light = |place, reach: Reach| {
            let side = if matches!(reach, Reach::Point(_)) { POINT_MAP } else { SUN_MAP };
            Light { place, reach, shadow_map: self.shadows.then_some(side) }
        };
        let of_node = |(node, place): (&Value, Affine3A)| {
            let index = node["extensions"]["KHR_lights_punctual"]["light"].as_u64()? as usize;
            let own = json["extensions"]["KHR_lights_punctual"]["lights"].get(index)?;
            let range = number(&own["range"]).unwrap_or(RANGE);
            let reach = match own["type"].as_str()? {
                "directional" => sun(),
                "spot" => {
                    Reach::Spot(range, number(&own["spot"]["outerConeAngle"]).unwrap_or(FRAC_PI_4))
                }
                _ => Reach::Point(range),
            };
            Some(light(place, reach))
        };
        let mut lights: Vec<Light> = nodes.filter_map(of_node).collect();
        if lights.is_empty() {
            let place =
                view::look_at_affine3a(Vec3::new(1.0, 2.0, 1.0), Vec3::ZERO, Vec3::Y).inverse();
            lights.push(light(place, sun()));
        }
        lights
    }
}

impl From<&Material> for Finish {
    fn from(material: &Material) -> Self {
        let mut texels = material.maps().map(|map| map.texture.information().1);
        Self {
            opacity: match material.alpha {
                Alpha::Opaque => Opacity::Opaque,
                Alpha::Mask(_) => Opacity::Mask,
                Alpha::Blend => Opacity::Blend,
            },
            maps: std::array::from_fn(|_| texels.next().unwrap_or(0.0)),
            is_unlit: material.unlit,
            is_double_sided: material.double_sided,
        }
    }
}

fn projection(camera: &Value, aspect: f32) -> Option<Mat4> {
    let positive = |json: &Value| number(json).filter(|own| *own > 0.0);
    let (cone, block) = (&camera["perspective"], &camera["orthographic"]);
    if let Some((angle, near)) = positive(&cone["yfov"]).zip(positive(&cone["znear"])) {
        return Some(directx::perspective_infinite_reverse(angle, aspect, near));
    }
    let (half, near, far) =
        (positive(&block["xmag"])?, number(&block["znear"])?, number(&block["zfar"])?);
    Some(directx::orthographic(-half, half, -half / aspect, half / aspect, far, near))
}

/// Returns the nodes under the scene that a viewer opens, by their indices in `model`.
fn shown_nodes(model: &Model, json: &Value) -> Vec<usize> {
    let roots = json["scenes"][json["scene"].as_u64().unwrap_or(0) as usize]["nodes"].as_array();
    let roots: Option<HashSet<u64>> =
        roots.map(|all| all.iter().filter_map(Value::as_u64).collect());
    let mut shown = Vec::with_capacity(model.nodes.len());
    for node in &model.nodes {
        let is_root = roots.as_ref().is_none_or(|all| all.contains(&(node.index as u64)));
        shown.push(is_root || node.parent.is_some_and(|parent| shown[parent]));
    }
    (0..shown.len()).filter(|&node| shown[node]).collect()
}

/// Returns all that an entity's size is measured in.
fn lenses(camera: &Camera, lights: &[Light]) -> Vec<Lens> {
    let mut lenses = vec![Lens::camera(camera.clip_from_view, camera.size.as_vec2(), camera.place)];
    for light in lights {
        let Some(half) = light.shadow_map.map(|side| side as f32 / 2.0) else { continue };
        let eye = light.place.translation.into();
        let cascade = |map: View| {
            let per_unit = half * map.clip_from_world.row(0).truncate().length();
            Lens::cascade(map.clip_from_world, per_unit.recip())
        };
        match light.reach {
            Reach::Sun(_) => {
                lenses.extend(View::shadow_maps(light, camera).into_iter().map(cascade))
            }
            Reach::Point(range) => lenses.push(Lens::all_around(eye, half, range)),
            Reach::Spot(range, angle) => {
                lenses.push(Lens::all_around(eye, half / angle.tan(), range))
            }
        }
    }
    lenses
}

/// Returns the census of each primitive of each mesh.
fn censuses(model: &Model) -> Vec<Vec<Arc<Census>>> {
    let census =
        |own: &Geometry| Arc::new(Census::new(own.positions(), own.triangles().iter().copied()));
    model.meshes.par_iter().map(|mesh| mesh.geometries().map(census).collect()).collect()
}

fn levels(
    group: &LodGroup,
    primitive: usize,
    censuses: &[Vec<Arc<Census>>],
    pixels: f32,
) -> Levels {
    let meshes = group.levels.iter().map(|level| {
        let draw = level.draws.iter().find(|draw| draw.host == primitive);
        (
            level.max_pixels,
            draw.map(|draw| censuses[draw.mesh][draw.primitive].clone()).unwrap_or_default(),
        )
    });
    Levels { meshes: meshes.collect(), pixels, drawn: 0 }
}

fn number(json: &Value) -> Option<f32> {
    json.as_f64().map(|own| own as f32)
}

fn single(place: &DAffine3) -> Affine3A {
    Affine3A::from_cols_array(&place.to_cols_array().map(|own| own as f32))
}
