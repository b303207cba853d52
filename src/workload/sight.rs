//! The extractor: from a [`Stage`] to the [`Attributes`] of its frame, at any choice of levels.
//!
//! Where each piece shows, and what hides it, is found once, from its outline. Only the counts and
//! the sizes of its triangles depend on its level.

use std::collections::HashMap;
use std::sync::Arc;

use enum_map::{EnumMap, enum_map};
use glam::{Vec3, Vec3Swizzles};

use super::attribute::{Batch, Count, Pass, Patch, Work};
use super::overlap::{Exposure, Overlap};
use super::view::{Showing, View};
use super::{Attribute, Attributes, Census, Light, Opacity, Piece, Reach, Renderer, Stage};
use crate::schema::level_for;

/// The cells along a shadow map by which an outline is picked. Nothing is drawn into them.
const SHADOW_CELLS: f32 = 24.0;

/// How the pieces of a [`Stage`] show.
pub struct Sight<'a> {
    stage: &'a Stage,
    shadow_maps: Vec<View>,
    parts: Vec<Part>,
}

/// How one piece does.
struct Part {
    /// To the camera, with the work of shading it.
    seen: Option<(Showing, EnumMap<Work, f32>)>,
    exposure: Exposure,
    /// Among the pieces with its mesh.
    share: f32,
    shadows: Vec<Showing>,
}

impl<'a> Sight<'a> {
    /// Looks at `stage`.
    pub fn new(stage: &'a Stage) -> Self {
        let (view, pieces) = (View::of(&stage.camera), &stage.pieces);
        let (mut overlap, world_from_clip) =
            (Overlap::new(view.size), view.clip_from_world.inverse());
        let to_world = |at: Vec3| {
            world_from_clip.project_point3((at.xy() / view.size * 2.0 - 1.0).extend(at.z))
        };
        let see = |(index, piece): (usize, &Piece)| {
            let showing = view.place(piece)?.show(overlap.cell, |own| overlap.draw(index, own));
            let center = piece.place.transform_point3(piece.census.center);
            let points: Vec<Vec3> = overlap.points(index).map(to_world).chain([center]).collect();
            Some((showing, stage.work(piece, &points)))
        };
        let seen: Vec<_> = pieces.iter().enumerate().map(see).collect();
        let hides: Vec<bool> =
            pieces.iter().map(|own| own.finish.opacity != Opacity::Blend).collect();

        let maps = |light| View::shadow_maps(light, &stage.camera);
        let shadow_maps: Vec<View> = stage.lights.iter().flat_map(maps).collect();
        let mut copies: HashMap<*const Census, f32> = HashMap::new();
        pieces.iter().for_each(|own| *copies.entry(Arc::as_ptr(&own.census)).or_default() += 1.0);
        let part = |((piece, seen), exposure): ((&Piece, _), _)| {
            let cast = |map: &View| Some(map.place(piece)?.show(map.size.x / SHADOW_CELLS, |_| ()));
            let maps = shadow_maps.iter().filter(|_| piece.casts_shadow);
            let share = copies[&Arc::as_ptr(&piece.census)].recip();
            Part { seen, exposure, share, shadows: maps.filter_map(cast).collect() }
        };
        let parts = pieces.iter().zip(seen).zip(overlap.exposures(&hides)).map(part).collect();
        Self { stage, shadow_maps, parts }
    }

    /// Returns the frame's attributes when sizes are multiplied by `bias`. Infinity draws the sources.
    pub fn at(&self, bias: f32) -> Attributes {
        self.at_each(&[bias]).remove(0)
    }

    /// Returns the same for each of `biases`, in little more time than for one.
    pub fn at_each(&self, biases: &[f32]) -> Vec<Attributes> {
        // Each first holds only how it differs from the one before.
        let mut all = vec![Attributes::default(); biases.len()];
        all.iter_mut().take(1).for_each(|first| *first = self.of_frame());
        for (piece, part) in self.pieces().filter(|(_, part)| part.is_drawn()) {
            let (mut level, mut before) = (None, Attributes::default());
            let steps = if piece.levels.is_some() { biases.len() } else { 1 };
            for (step, &bias) in all.iter_mut().zip(biases).take(steps) {
                let now = piece.level(bias);
                if level.replace(now) != Some(now) {
                    let after = self.of_part(piece, part, now);
                    step.iter_mut().for_each(|(own, sum)| *sum += after[own] - before[own]);
                    before = after;
                }
            }
        }
        for step in 1..all.len() {
            all[step] = EnumMap::from_fn(|own| (all[step - 1][own] + all[step][own]).max(0.0));
        }
        all
    }

    /// Returns what each piece adds to [`Self::at`].
    pub fn by_piece(&self, bias: f32) -> impl Iterator<Item = Attributes> {
        self.pieces().map(move |(piece, part)| self.of_part(piece, part, piece.level(bias)))
    }

    fn pieces(&self) -> impl Iterator<Item = (&Piece, &Part)> {
        self.stage.pieces.iter().zip(&self.parts)
    }

    fn of_frame(&self) -> Attributes {
        let Stage { camera, lights, pieces } = self.stage;
        let pixels = camera.size.as_dvec2().element_product();
        let texels = self.shadow_maps.iter().map(|map| f64::from(map.size.element_product())).sum();
        enum_map! {
            Attribute::Frame => 1.0,
            Attribute::Pixels => pixels,
            Attribute::Samples if camera.samples > 1 => pixels * f64::from(camera.samples),
            Attribute::Pieces => pieces.len() as f64,
            Attribute::Lamps => lights.iter().filter(|light| !light.is_sun()).count() as f64,
            Attribute::ShadowMaps => self.shadow_maps.len() as f64,
            Attribute::ShadowTexels => texels,
            _ => 0.0,
        }
    }

    fn of_part(&self, piece: &Piece, part: &Part, level: usize) -> Attributes {
        let (census, camera, opacity) =
            (piece.mesh(level), &self.stage.camera, piece.finish.opacity);
        let mut sums = Attributes::default();
        let mut add = |attribute: Attribute, amount: f32| sums[attribute] += f64::from(amount);
        let mut draw = |pass: Pass, raster: EnumMap<Patch, f32>| {
            let counts = enum_map! {
                Count::Draws => 1.0,
                Count::Meshes => part.share,
                Count::Triangles => census.triangles,
                Count::Vertices(batch) => census.vertices[batch],
                Count::SkinnedVertices => census.vertices[Batch::Long] * f32::from(piece.is_skinned),
                Count::Raster(patch) => raster[patch],
            };
            counts
                .into_iter()
                .for_each(|(count, amount)| add(Attribute::Drawn(pass, count), amount));
        };
        part.shadows.iter().for_each(|&own| draw(Pass::Shadow, census.raster(own)));
        let Some((showing, works)) = part.seen else { return sums };
        let (raster, squares) = (census.raster(showing), census.squares(showing, camera.samples));
        draw(if opacity == Opacity::Blend { Pass::Blended } else { Pass::Solid }, raster);
        if opacity == Opacity::Mask {
            draw(Pass::Masked, raster);
        }

        let Exposure { in_front, in_turn } = part.exposure;
        for (work, times) in works {
            let is_of_surface = matches!(work, Work::Any | Work::Maps | Work::LargeMaps);
            let shaded = match (camera.renderer, opacity) {
                (_, Opacity::Blend) | (Renderer::Prepass, _) => in_front,
                (Renderer::Deferred, _) if !is_of_surface => 0.0,
                // A shader that may discard runs before the depth test.
                (_, Opacity::Mask) => 1.0,
                (_, Opacity::Opaque) => in_turn,
            };
            for (grain, amount) in squares {
                add(Attribute::Shaded(grain, work), amount * shaded * times);
            }
            for (patch, amount) in raster.into_iter().filter(|_| camera.samples > 1) {
                add(Attribute::Multisampled(patch, work), amount * times);
            }
            if opacity != Opacity::Blend {
                add(Attribute::Covered(work), raster[Patch::Pixels] * in_front * times);
            }
        }
        sums
    }
}

impl Stage {
    /// Returns how often each kind of work is done for a pixel of `piece`, as the mean over `points`.
    fn work(&self, piece: &Piece, points: &[Vec3]) -> EnumMap<Work, f32> {
        let lights = |is_sun: bool, needs_shadow: bool| {
            let is_meant =
                |own: &&Light| own.is_sun() == is_sun && own.shadow_map.is_some() >= needs_shadow;
            let reached = |light: &Light| points.iter().filter(|&&own| light.reaches(own)).count();
            self.lights.iter().filter(is_meant).map(reached).sum::<usize>() as f32
                / points.len() as f32
        };
        enum_map! {
            Work::Any => 1.0,
            Work::Maps => piece.finish.maps.iter().filter(|&&texels| texels > 0.0).count() as f32,
            Work::LargeMaps => piece.finish.maps.iter().map(|texels| (texels.log2() / 2.0 - 8.0).max(0.0)).sum(),
            _ if piece.finish.is_unlit => 0.0,
            Work::Lit => 1.0,
            Work::Suns => lights(true, false),
            Work::SunShadows => lights(true, true),
            Work::Lamps => lights(false, false),
            Work::LampShadows => lights(false, true),
        }
    }
}

impl Part {
    fn is_drawn(&self) -> bool {
        self.seen.is_some() || !self.shadows.is_empty()
    }
}

impl Light {
    fn is_sun(&self) -> bool {
        matches!(self.reach, Reach::Sun(_))
    }
}

impl Piece {
    fn level(&self, bias: f32) -> usize {
        let Some(levels) = &self.levels else { return 0 };
        level_for(levels.meshes.iter().map(|own| own.0), levels.pixels * bias, levels.drawn)
    }

    fn mesh(&self, level: usize) -> &Census {
        let levels = self.levels.as_ref().zip(level.checked_sub(1));
        levels.map_or(&self.census, |(levels, index)| &levels.meshes[index].1)
    }
}
