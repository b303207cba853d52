//! A model whose meshes each take their own level.
//!
//! A mesh is baked on its own, and so does not know that a shift of half a pixel puts it through
//! its neighbour. Rendering the assembled model finds the levels that do, and they are put off to
//! smaller sizes. There they, and the levels that fill in for them, must pass on their own again.

mod subset;

use std::collections::{BTreeMap, BTreeSet};

use self::subset::{compute_swept_boxes, partition_instances, select_representatives};
use super::chain::SMALLEST;
use super::{BakeError, MeshSettings, Progress, workers};
use crate::format::MAX_TRIANGLES;
use crate::mesh::{Aabb, Chain, ImageError, Level, Mesh, Model, Placement, Pose, Scene};
use crate::meter::{Fault, Ledger, MAX_PIXELS, Mark, Meter, Query};

/// The sizes at which the whole is checked: from 1024 px to 16, two to each halving.
const SIZES: [u32; 13] = [1024, 724, 512, 362, 256, 181, 128, 91, 64, 45, 32, 23, 16];
/// A mark with this share of the patch limit may pass all of it under another light, as on a plate of brass.
const MURMUR: f32 = 0.25;
/// A scene with more triangles is rendered in batches, to bound its memory.
const MAX_BATCH_TRIANGLES: usize = 2_000_000;
/// In such a scene, an instance under this fraction of the whole's size is compared with its level
/// for so many times its screen size, and not with its source.
const MAX_SMALL_SIZE: f32 = 1.0 / 16.0;
const REFERENCE_OVERSAMPLING: f32 = 8.0;

/// The largest size that a level is drawn at, and what the meter read there.
pub type Rating = (u32, Option<ImageError>);

/// A model with a chain for each mesh.
pub struct Assembly<'a> {
    pub model: &'a Model,
    /// The whole of it, in all its poses.
    pub scene: &'a Scene,
    pub chains: Vec<&'a Chain>,
    pub settings: &'a [MeshSettings],
    pub progress: &'a dyn Progress,
}

impl Assembly<'_> {
    /// Returns for each level of each chain the largest size at which the whole stays within the
    /// patch limit, and the mesh within both. That is its own size, or a power of two under it.
    pub fn ratings(&self) -> Result<Vec<Vec<Rating>>, BakeError> {
        let own = |chain: &&Chain| {
            chain.levels.iter().map(|level| (level.max_pixels, level.errors)).collect()
        };
        let mut ratings: Vec<Vec<Rating>> = self.chains.iter().map(own).collect();
        let (mesh_scene, mut passed) = (self.model.mesh_scenes(0), None);
        let meshes: Vec<usize> = (0..self.chains.len()).collect();
        let (radius, boxes) = (self.scene.sphere(0).radius, compute_swept_boxes(self.scene));
        let get_relative_size = |(&mesh, placement): (&usize, &Placement)| {
            placement.compute_screen_size(&self.chains[mesh].bounds, radius, 1.0)
        };
        let relative_sizes = self
            .scene
            .instances
            .iter()
            .zip(&self.scene.poses[0].placements)
            .map(get_relative_size)
            .collect();
        let rendered = select_representatives(self.scene, &boxes);
        let instances = Instances { radius, relative_sizes, boxes, rendered };
        loop {
            let before = ratings.clone();
            for pixels in SIZES {
                self.put_off_together(&mut ratings, passed.as_deref(), &instances, pixels)?;
            }
            if ratings == before {
                return Ok(ratings);
            }
            let alone = |&mesh: &usize| {
                let mut own = ratings[mesh].clone();
                if own != before[mesh] {
                    self.put_off_alone(mesh, &mesh_scene(mesh), &before[mesh], &mut own);
                }
                own
            };
            let size = |&mesh: &usize| self.scene.meshes[mesh].triangle_count();
            let settled = workers::largest_first(&meshes, size, alone);
            passed = Some(std::mem::replace(&mut ratings, settled));
        }
    }

    /// Puts levels off until the `instances` are within the patch limit when the whole has a size of
    /// `pixels`. They are wherever they draw the same levels as under ratings that have `passed`.
    fn put_off_together(
        &self,
        ratings: &mut [Vec<Rating>],
        passed: Option<&[Vec<Rating>]>,
        instances: &Instances,
        pixels: u32,
    ) -> Result<(), BakeError> {
        let get_size = |instance: usize| instances.relative_sizes[instance] * pixels as f32;
        let choose = |ratings: &[Vec<Rating>], instance: usize, size: f32| {
            let mesh = self.scene.instances[instance];
            (mesh, level_at(&ratings[mesh], size))
        };
        // The small instances of a heavy scene stand in the reference at a level far finer than it resolves.
        let source_count: usize = (instances.rendered.iter())
            .map(|&instance| self.count_triangles((self.scene.instances[instance], None)))
            .sum();
        let initial = ratings.to_vec();
        let choose_reference = |instance: usize| {
            let is_small = source_count > MAX_BATCH_TRIANGLES
                && instances.relative_sizes[instance] < MAX_SMALL_SIZE;
            choose(
                &initial,
                instance,
                if is_small { get_size(instance) * REFERENCE_OVERSAMPLING } else { f32::INFINITY },
            )
        };
        let get_cost = |instance: usize| self.count_triangles(choose_reference(instance));

        let loosest = self.settings.iter().map(|own| own.tolerance).fold(0.0, f32::max);
        let alarm = ImageError::limits(loosest, 1.0).patch;
        for batch in partition_instances(
            instances.rendered.clone(),
            &instances.boxes,
            &get_cost,
            MAX_BATCH_TRIANGLES,
        ) {
            let choose_all = |ratings: &[Vec<Rating>]| -> Vec<Choice> {
                batch
                    .iter()
                    .map(|&instance| choose(ratings, instance, get_size(instance)))
                    .collect()
            };
            let reference_choices: Vec<Choice> =
                batch.iter().copied().map(choose_reference).collect();
            let passed = passed.map(choose_all);
            let is_settled = |choices: &[Choice]| {
                choices == reference_choices || passed.as_deref() == Some(choices)
            };
            if is_settled(&choose_all(ratings)) {
                continue;
            }
            let reference = self.compose_scene(&batch, &reference_choices);
            let (found, sphere) = (reference.scene.triangle_count(), reference.scene.sphere(0));
            if found > MAX_TRIANGLES {
                return Err(BakeError::TooManyOverlapping { found, limit: MAX_TRIANGLES });
            }
            let size = (f64::from(pixels) * sphere.radius / instances.radius).round() as u32;
            // Less than half a pixel cannot fill a patch.
            if size == 0 || !sphere.has_size() {
                continue;
            }
            let (mut meter, mut ledger) = (None, Ledger::default());
            for reach in 0.. {
                if self.progress.is_cancelled() {
                    return Err(BakeError::Cancelled);
                }
                let choices = choose_all(ratings);
                if is_settled(&choices) || choices.iter().all(|choice| choice.1.is_none()) {
                    break;
                }
                let meter = meter.get_or_insert_with(|| {
                    Meter::framing(&reference.scene, None, size.min(MAX_PIXELS), 0)
                });
                let drawn = self.compose_scene(&batch, &choices);
                let query = Query {
                    alarm,
                    murmur: MURMUR * alarm,
                    reach: (reach / 2).min(3),
                    ..Query::ERRORS
                };
                let reading = meter.read(&drawn.scene, query, Some(&mut ledger));
                let culprits = self.find_culprits(&reference, &drawn, &reading.faults);
                if culprits.is_empty() {
                    break;
                }
                for (mesh, level) in culprits {
                    let most = ratings[mesh][level].0 / 2;
                    put_off(&mut ratings[mesh][level..], most);
                }
            }
        }
        Ok(())
    }

    fn count_triangles(&self, (mesh, level): Choice) -> usize {
        match level {
            Some(level) => self.chains[mesh].levels[level].triangle_count(),
            None => self.scene.meshes[mesh].triangle_count(),
        }
    }

    /// Returns a scene of `instances`, each of which draws its entry in `choices`.
    fn compose_scene(&self, instances: &[usize], choices: &[Choice]) -> ComposedScene {
        let used: Vec<Choice> =
            choices.iter().copied().collect::<BTreeSet<_>>().into_iter().collect();
        let create_mesh = |&(mesh, level): &Choice| match level {
            Some(level) => self.chains[mesh].levels[level].mesh(&self.scene.meshes[mesh]),
            None => self.scene.meshes[mesh].clone(),
        };
        let select_placements = |pose: &Pose| Pose {
            stance: pose.stance,
            placements: instances
                .iter()
                .map(|&instance| pose.placements[instance].clone())
                .collect(),
        };
        let scene = Scene {
            meshes: used.iter().map(create_mesh).collect(),
            instances: choices
                .iter()
                .map(|choice| used.partition_point(|other| other < choice))
                .collect(),
            poses: self.scene.poses.iter().map(select_placements).collect(),
        };
        ComposedScene { scene, choices: used }
    }

    /// Returns meshes and levels that show where the patch error passes the alarm, or where one mesh
    /// has come through another.
    fn find_culprits(
        &self,
        reference: &ComposedScene,
        drawn: &ComposedScene,
        faults: &[Fault],
    ) -> BTreeSet<(usize, usize)> {
        let [source_mesh, drawn_mesh] = [reference, drawn].map(|composed| {
            let find_mesh = mesh_of_triangle(&composed.scene.meshes);
            move |triangle: u32| composed.choices[find_mesh(triangle)].0
        });
        let meshes = |fault: &Fault| [fault.source.map(&source_mesh), fault.other.map(&drawn_mesh)];
        let levels: Vec<_> =
            drawn.choices.iter().filter_map(|&(mesh, level)| Some((mesh, level?))).collect();
        let finer =
            |&&(mesh, level): &&(usize, usize)| self.count_triangles((mesh, level.checked_sub(1)));
        let (mut blamed, mut is_faulty) = (BTreeSet::new(), false);
        for block in faults.chunk_by(|a, b| (a.block, a.mark) == (b.block, b.mark)) {
            let mut named: Vec<_> = block.iter().map(meshes).collect();
            if let Some(fewest) = fewest_swapped(block[0].mark) {
                named.retain(|own| matches!(own, [Some(a), Some(b)] if a != b));
                if named.len() < fewest {
                    continue;
                }
            }
            is_faulty = true;
            // Either side may be the cause, so the one that is cheaper to refine goes first.
            let suspects = levels.iter().filter(|own| named.as_flattened().contains(&Some(own.0)));
            blamed.extend(suspects.min_by_key(finer));
        }
        if is_faulty && blamed.is_empty() { levels.into_iter().collect() } else { blamed }
    }

    /// Reads the levels of a mesh, alone in its `scene`, at the sizes that they did not serve
    /// `before`, and puts off those that fail there.
    fn put_off_alone(&self, mesh: usize, scene: &Scene, before: &[Rating], ratings: &mut [Rating]) {
        let mut readings = BTreeMap::new();
        let mut pixels = ratings[0].0;
        while let Some(level) = level_at(ratings, pixels as f32).filter(|_| pixels > 0) {
            let (most, errors) = ratings[level];
            let is_new = pixels >= SMALLEST && level_at(before, pixels as f32) != Some(level);
            if is_new || pixels == most && errors.is_none() {
                let read = *readings.entry((level, pixels)).or_insert_with(|| {
                    let drawn = self.chains[mesh].levels[level].mesh(&scene.meshes[0]);
                    Meter::framing(scene, None, pixels, 0).errors(&scene.with_meshes(vec![drawn]))
                });
                if !read.within(ImageError::limits(self.settings[mesh].tolerance, pixels as f32)) {
                    put_off(&mut ratings[level..], pixels / 2);
                    pixels = ratings[0].0;
                    continue;
                } else if pixels == most {
                    ratings[level].1 = Some(read);
                }
            }
            pixels /= 2;
        }
    }
}

fn level_at(ratings: &[Rating], size: f32) -> Option<usize> {
    crate::schema::level_at(ratings.iter().map(|rating| rating.0), size)
}

/// Keeps a level and the coarser ones, which cannot be drawn where it cannot, to at `most` a size.
fn put_off(ratings: &mut [Rating], most: u32) {
    ratings.iter_mut().filter(|own| own.0 > most).for_each(|own| *own = (most, None));
}

/// A mesh, and the level of it that is drawn, if it is not the source.
type Choice = (usize, Option<usize>);

/// Some instances of a model, each at a level.
struct ComposedScene {
    scene: Scene,
    /// What each mesh of the scene is.
    choices: Vec<Choice>,
}

/// The geometry of a model's instances, which no level changes.
struct Instances {
    /// The radius of the whole, and the screen size of each instance as a fraction of the whole's.
    radius: f64,
    relative_sizes: Vec<f32>,
    boxes: Vec<Aabb>,
    /// Those that represent all others.
    rendered: Vec<usize>,
}

/// Returns how many pixels of a `mark` within the limit must show another mesh for it to count.
fn fewest_swapped(mark: Mark) -> Option<usize> {
    match mark {
        Mark::Stark => None,
        Mark::Faint => Some(3),
        // An outline that has moved gives up to one row of the block.
        Mark::Masked => Some(6),
    }
}

/// Returns a function from a triangle's number through all `meshes` to its mesh.
fn mesh_of_triangle(meshes: &[Mesh]) -> impl Fn(u32) -> usize {
    let add = |total: &mut usize, mesh: &Mesh| {
        *total += mesh.triangle_count();
        Some(*total)
    };
    let ends: Vec<usize> = meshes.iter().scan(0, add).collect();
    move |triangle| ends.partition_point(|&end| end <= triangle as usize)
}

impl Chain {
    /// Gives the levels these ratings, and drops those that would never be drawn.
    pub(super) fn limit_to(&mut self, ratings: &[Rating]) {
        let next = ratings.iter().skip(1).map(|next| next.0).chain([0]);
        let levels = std::mem::take(&mut self.levels).into_iter().zip(ratings.iter().zip(next));
        self.levels = levels
            .filter(|(_, (own, next))| own.0 > *next)
            .map(|(level, (&(max_pixels, errors), _))| Level { max_pixels, errors, ..level })
            .collect();
        if self.levels.is_empty() {
            self.unreduced.get_or_insert(crate::mesh::Unreduced::NeedsItsTriangles);
        }
    }
}

#[cfg(test)]
mod tests {
    use glam::Vec3;

    use super::*;
    use crate::mesh::{Geometry, Instance, Material, Primitive, Stance, Unreduced};

    #[test]
    fn a_level_that_fails_at_a_size_it_is_given_is_put_off_too() {
        let sheet = |shift: f32| {
            Geometry::grid(2, 2, |uv| uv.extend(0.0) + Vec3::X * shift).with_smooth_normals(1.0)
        };
        let model = Model::from(Mesh::from(Primitive::new(sheet(0.0), Material::default())));
        let scene = model.mesh_scene(0, 0);
        let level = |max_pixels, shift| Level {
            max_pixels,
            errors: Some(ImageError::default()),
            primitives: vec![sheet(shift).into()],
        };
        let sizes_with = |shift: f32| {
            let levels = vec![level(128, shift), level(64, 0.0)];
            let chain = Chain { bounds: scene.bounds(), levels, unreduced: None };
            let (chains, settings) = (vec![&chain], &[MeshSettings::default()]);
            let assembly =
                Assembly { model: &model, scene: &scene, chains, settings, progress: &() };
            let before = [128, 64].map(|size| (size, Some(ImageError::default())));
            let mut ratings = before;
            put_off(&mut ratings[1..], 16);
            assembly.put_off_alone(0, &scene, &before, &mut ratings);
            assert!(ratings[1].1.is_some());
            ratings.map(|rating| rating.0)
        };
        assert_eq!((sizes_with(0.0), sizes_with(0.2)), ([128, 16], [16, 16]));
    }

    #[test]
    fn a_level_that_swallows_a_dim_plate_of_another_mesh_is_put_off() {
        let sheet = |side: f32, height: f32| {
            Geometry::grid(2, 2, |uv| ((uv - 0.5) * side).extend(height)).with_smooth_normals(1.0)
        };
        let mesh = |geometry, shade: f32| {
            let base_color = Vec3::splat(shade * shade).extend(1.0);
            let material = Material { base_color, unlit: true, ..Material::default() };
            Mesh::from(Primitive::new(geometry, material))
        };
        let size_with = |plate: f32| {
            let mut model = Model::from(mesh(sheet(1.0, 0.0), 0.5));
            model.meshes.push(mesh(sheet(0.3, 0.001), plate));
            model.instances.push(Instance { mesh: 1, ..model.instances[0].clone() });
            let (scene, errors) = (model.scene(&[Stance::Rest]), Some(ImageError::default()));
            let levels =
                vec![Level { max_pixels: 128, errors, primitives: vec![sheet(1.0, 0.002).into()] }];
            let ground = Chain { bounds: model.mesh_scene(0, 0).bounds(), levels, unreduced: None };
            let plate = Chain::unreduced(Unreduced::TooFewTriangles);
            let (chains, settings) = (vec![&ground, &plate], &[MeshSettings::default(); 2]);
            let assembly =
                Assembly { model: &model, scene: &scene, chains, settings, progress: &() };
            assembly.ratings().unwrap()[0][0].0
        };
        // The loss of the lighter plate has half the patch limit.
        assert_eq!(size_with(0.5), 128);
        assert!(size_with(0.63) <= 16);
    }
}
