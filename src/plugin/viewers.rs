//! How many pixels a sphere is across, in every picture that the renderer makes of it.

use bevy::camera::visibility::RenderLayers;
use bevy::ecs::system::SystemParam;
use bevy::light::{CascadeShadowConfig, Cascades, DirectionalLightShadowMap, PointLightShadowMap};
use bevy::math::BVec4A;
use bevy::prelude::*;

use crate::schema::{Lens, Spheres};

/// A camera or a shadow map.
struct Viewer {
    lens: Lens,
    layers: RenderLayers,
    /// Whether it sees entities that have no layers of their own.
    sees_default: bool,
    is_shadow: bool,
}

pub(super) type Placed<'a, T> =
    (&'a T, &'a GlobalTransform, Option<&'a RenderLayers>, &'a InheritedVisibility);

/// Everything that renders the world in this frame.
#[derive(Resource, Default)]
pub(super) struct Viewers(Vec<Viewer>);

#[derive(SystemParam)]
pub(super) struct Lights<'w, 's> {
    pub suns: Query<
        'w,
        's,
        (Placed<'static, DirectionalLight>, &'static Cascades, &'static CascadeShadowConfig),
    >,
    pub lamps: Query<'w, 's, Placed<'static, PointLight>>,
    pub spots: Query<'w, 's, Placed<'static, SpotLight>>,
    pub sun_map: Option<Res<'w, DirectionalLightShadowMap>>,
    pub lamp_map: Option<Res<'w, PointLightShadowMap>>,
}

/// Lists the active cameras, and if there are any, the shadow maps.
pub(super) fn find_viewers(
    mut viewers: ResMut<Viewers>,
    cameras: Query<Placed<Camera>, With<Camera3d>>,
    lights: Lights,
) {
    let viewers = &mut viewers.0;
    viewers.clear();
    for (camera, place, layers, _) in cameras.iter().filter(|(camera, ..)| camera.is_active) {
        let Some(viewport) = camera.physical_viewport_size() else { continue };
        let lens = Lens::camera(camera.clip_from_view(), viewport.as_vec2(), place.affine());
        viewers.push(Viewer::new(lens, layers, false));
    }
    if !viewers.is_empty() {
        lights.for_each_map(|lens, layers, shown| {
            viewers.extend(shown.get().then(|| Viewer::new(lens, layers, true)));
        });
    }
}

impl Lights<'_, '_> {
    fn for_each_map(&self, mut add: impl FnMut(Lens, Option<&RenderLayers>, &InheritedVisibility)) {
        for ((_, _, layers, shown), cascades, _) in
            self.suns.iter().filter(|(sun, ..)| sun.0.shadow_maps_enabled)
        {
            for cascade in cascades.cascades.values().flatten() {
                add(Lens::cascade(cascade.clip_from_world, cascade.texel_size), layers, shown);
            }
        }
        let half = self.lamp_map.as_ref().map_or(0.0, |map| map.size as f32 / 2.0);
        for (lamp, place, layers, shown) in
            self.lamps.iter().filter(|own| own.0.shadow_maps_enabled)
        {
            add(Lens::all_around(place.translation(), half, lamp.range), layers, shown);
        }
        let half = self.sun_map.as_ref().map_or(0.0, |map| map.size as f32 / 2.0);
        for (spot, place, layers, shown) in
            self.spots.iter().filter(|own| own.0.shadow_maps_enabled)
        {
            add(
                Lens::all_around(place.translation(), half / spot.outer_angle.tan(), spot.range),
                layers,
                shown,
            );
        }
    }
}

impl Viewer {
    fn new(lens: Lens, layers: Option<&RenderLayers>, is_shadow: bool) -> Self {
        let layers = layers.cloned().unwrap_or_default();
        Self { lens, sees_default: layers.intersects(&default()), layers, is_shadow }
    }
}

impl Viewers {
    /// Returns each sphere's longest diameter in any picture. It is infinite if nothing looks, and
    /// from inside the sphere, where parts show that a level may have dropped.
    #[inline]
    pub fn sizes(&self, spheres: Spheres, layers: Option<[&RenderLayers; 4]>, cast: bool) -> Vec4 {
        let mut largest = Vec4::NEG_ONE;
        for viewer in self.0.iter().filter(|viewer| cast || !viewer.is_shadow) {
            let are_seen = match layers {
                Some(layers) => layers.map(|own| viewer.layers.intersects(own)).into(),
                None => BVec4A::splat(viewer.sees_default),
            };
            largest = Vec4::select(are_seen, viewer.lens.sizes(spheres).max(largest), largest);
        }
        Vec4::select(largest.cmplt(Vec4::ZERO), Vec4::INFINITY, largest)
    }
}
