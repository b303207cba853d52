//! A running game as a [`Stage`] for each camera.

use std::sync::Arc;

use bevy::camera::visibility::RenderLayers;
use bevy::core_pipeline::prepass::{DeferredPrepass, DepthPrepass};
use bevy::ecs::query::QueryData;
use bevy::ecs::system::SystemParam;
use bevy::light::CascadeShadowConfig;
use bevy::platform::collections::HashMap;
use bevy::prelude::*;

use crate::plugin::compression::decode_positions;
use crate::plugin::drawn::Basis;
use crate::plugin::layout::{maps, triangles};
use crate::plugin::notes::{Note, Notes};
use crate::plugin::size::{Body, Ruler};
use crate::plugin::viewers::{Lights, Placed};
use crate::plugin::warm::Scout;
use crate::plugin::{DrawnLevel, Lod, LodChain, LodControl, LodDraw};
use crate::workload::{
    self, Census, Finish, Levels, Light, Opacity, Piece, Reach, Renderer, Stage,
};

/// A mesh's census, and its number of vertices.
pub(in crate::plugin) struct Counted(Arc<Census>, usize);

type Meshes = Arc<[(u32, Arc<Census>)]>;
type Chains = HashMap<(AssetId<LodChain>, usize), Option<Meshes>>;
type Manner<'a> = (Option<&'a Msaa>, Has<DepthPrepass>, Has<DeferredPrepass>);

#[derive(QueryData)]
struct Drawable {
    mesh: &'static Mesh3d,
    material: Option<&'static MeshMaterial3d<StandardMaterial>>,
    drawn: Option<(&'static DrawnLevel, &'static Basis)>,
    lod: Option<&'static Lod>,
    shown: &'static InheritedVisibility,
    body: Body,
}

#[derive(SystemParam)]
pub(in crate::plugin) struct Stages<'w, 's> {
    cameras: Query<'w, 's, (Placed<'static, Camera>, Manner<'static>), With<Camera3d>>,
    drawables: Query<'w, 's, Drawable, Without<Scout>>,
    lights: Lights<'w, 's>,
    censuses: Res<'w, Notes<Counted>>,
    chains: Res<'w, Assets<LodChain>>,
    materials: Option<Res<'w, Assets<StandardMaterial>>>,
    images: Option<Res<'w, Assets<Image>>>,
    ruler: Ruler<'w, 's>,
}

impl Note for Counted {
    fn of(mesh: &Mesh) -> Option<Self> {
        let positions = decode_positions(mesh)?;
        let census = Census::new(&positions, triangles(mesh)?);
        Some(Self(census.into(), positions.len()))
    }

    /// A mesh whose vertices move in every frame would otherwise be counted in every frame.
    fn outlasts_edit(&self, mesh: &Mesh) -> bool {
        mesh.try_attribute(Mesh::ATTRIBUTE_POSITION).is_ok_and(|own| own.len() == self.1)
    }
}

impl Stages<'_, '_> {
    pub fn gather(&self) -> Vec<Stage> {
        let mut chains = Chains::new();
        let stage = |((camera, place, layers, _), manner): (
            Placed<Camera>,
            (Option<&Msaa>, bool, bool),
        )| {
            let layers = layers.cloned().unwrap_or_default();
            let is_seen = |own: Option<&RenderLayers>| layers.intersects(own.unwrap_or_default());
            let size = camera.physical_viewport_size().filter(|_| camera.is_active)?;
            let renderer = match manner {
                (_, _, true) => Renderer::Deferred,
                (_, true, _) => Renderer::Prepass,
                _ => Renderer::Forward,
            };
            let (clip_from_view, samples) =
                (camera.clip_from_view(), manner.0.map_or(1, Msaa::samples));
            let seen =
                self.drawables.iter().filter(|own| own.shown.get() && is_seen(own.body.layers));
            Some(Stage {
                camera: workload::Camera {
                    place: place.affine(),
                    clip_from_view,
                    size,
                    samples,
                    renderer,
                },
                lights: self.lights(is_seen),
                pieces: seen.filter_map(|own| self.piece(&own, &mut chains)).collect(),
            })
        };
        self.cameras.iter().filter_map(stage).collect()
    }

    fn piece(&self, own: &DrawableItem, chains: &mut Chains) -> Option<Piece> {
        let chain = own.lod.and_then(|lod| self.chains.get(&lod.chain));
        // An entity that may not use its levels has no size.
        let is_free = |(drawn, basis): &(&DrawnLevel, &Basis)| {
            drawn.pixels() > 0.0
                && !basis.is_grouped
                && !matches!(basis.control, LodControl::Force(_))
        };
        let levels =
            own.drawn.filter(is_free).zip(own.lod.zip(chain)).and_then(|(drawn, (lod, chain))| {
                let meshes = chains.entry((lod.chain.id(), lod.primitive));
                let meshes = meshes
                    .or_insert_with(|| self.levels(chain, lod.primitive, own.mesh))
                    .clone()?;
                Some(Levels {
                    meshes,
                    pixels: self.ruler.size(&own.body, chain),
                    drawn: drawn.0.get_chain_level(),
                })
            });
        if levels.is_none() && own.drawn.is_some_and(|(drawn, _)| drawn.is_hidden()) {
            return None;
        }
        let fixed = own.drawn.and_then(|own| own.0.mesh()).filter(|_| levels.is_none());
        let material = own.material.and_then(|own| self.materials.as_ref()?.get(own));
        Some(Piece {
            census: self.censuses.get(fixed.unwrap_or(own.mesh))?.0.clone(),
            levels,
            place: self.ruler.place(&own.body, chain.map_or(0, |chain| chain.bounds.joint))?,
            finish: material.map_or(default(), |own| finish(own, self.images.as_deref())),
            is_skinned: own.body.skin.is_some(),
            casts_shadow: !own.body.shadowless,
        })
    }

    fn levels(&self, chain: &LodChain, primitive: usize, source: &Mesh3d) -> Option<Meshes> {
        let levels = chain.levels.iter().map(|level| {
            let census = match level.draws.get(primitive)? {
                LodDraw::Hidden => default(),
                draw => self.censuses.get(draw.get_mesh().unwrap_or(source))?.0.clone(),
            };
            Some((level.max_pixels, census))
        });
        levels.collect()
    }

    fn lights(&self, is_seen: impl Fn(Option<&RenderLayers>) -> bool) -> Vec<Light> {
        let mut all = Vec::new();
        let mut add = |(_, place, layers, shown): Placed<()>, reach, map: Option<usize>| {
            let light =
                Light { place: place.affine(), reach, shadow_map: map.map(|side| side as u32) };
            all.extend((shown.get() && is_seen(layers)).then_some(light));
        };
        let Lights { suns, lamps, spots, sun_map, lamp_map } = &self.lights;
        let (sun_map, lamp_map) =
            (sun_map.as_ref().map(|own| own.size), lamp_map.as_ref().map(|own| own.size));
        for ((sun, place, layers, shown), _, cascades) in suns {
            add(
                (&(), place, layers, shown),
                slices(cascades),
                sun_map.filter(|_| sun.shadow_maps_enabled),
            );
        }
        for (lamp, place, layers, shown) in lamps {
            let map = lamp_map.filter(|_| lamp.shadow_maps_enabled);
            add((&(), place, layers, shown), Reach::Point(lamp.range), map);
        }
        for (spot, place, layers, shown) in spots {
            let map = sun_map.filter(|_| spot.shadow_maps_enabled);
            add((&(), place, layers, shown), Reach::Spot(spot.range, spot.outer_angle), map);
        }
        all
    }
}

fn slices(cascades: &CascadeShadowConfig) -> Reach {
    let starts = cascades.bounds.iter().map(|end| end * (1.0 - cascades.overlap_proportion));
    let starts = [cascades.minimum_distance].into_iter().chain(starts);
    Reach::Sun(starts.zip(&cascades.bounds).map(|(start, &end)| start..end).collect())
}

fn finish(material: &StandardMaterial, images: Option<&Assets<Image>>) -> Finish {
    let texels = |map: &Option<Handle<Image>>| {
        Some(images?.get(map.as_ref()?)?.size_f32().element_product())
    };
    Finish {
        opacity: match material.alpha_mode {
            AlphaMode::Opaque => Opacity::Opaque,
            AlphaMode::Mask(_) | AlphaMode::AlphaToCoverage => Opacity::Mask,
            _ => Opacity::Blend,
        },
        maps: maps(material).map(|slot| texels(slot.0).unwrap_or(0.0)),
        is_unlit: material.unlit,
        is_double_sided: material.cull_mode.is_none(),
    }
}
