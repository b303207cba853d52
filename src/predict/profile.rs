//! Everything that the network knows of a scene. It is worked out once, for all sizes.

use glam::{Vec3, Vec4};

use super::curve::{self, Curve, Surveyor, Traits};
use super::voxels::Voxels;
use crate::decimate::{Locks, Rough};
use crate::mesh::{Alpha, DisjointSets, ImageError, Primitive, Role, Scene, Stance};

/// The length of the feature vector.
pub const FEATURES: usize = 74;
/// The tolerance that errors on the curve are relative to.
const USUAL: f32 = 0.001;
/// About this many triangles of a primitive tell what it is like.
const SAMPLES: usize = 200;

/// The voxels of a scene, and its features.
pub struct Profile {
    pub(crate) voxels: Voxels,
    /// The triangles drawn.
    pub(crate) triangles: usize,
    curve: Curve,
    /// The features that do not depend on the size.
    fixed: Vec<f32>,
}

impl Profile {
    /// Describes `scene`, which must have a size.
    pub fn new(scene: &Scene, locks: &Locks) -> Self {
        Self::of(&Rough::new(scene, locks))
    }

    pub(crate) fn of(rough: &Rough) -> Self {
        let (scene, faces) = (rough.scene, rough.faces());
        let rest = || {
            let voxels = Voxels::of(&rough.positions, &faces);
            let outside = voxels.outside();
            let mut fixed = outside.silhouettes().map(|sum| (sum + 1.0).ln()).to_vec();
            fixed.extend(
                structure(rough, &faces)
                    .into_iter()
                    .chain(looks(scene, rough))
                    .chain(motion(scene)),
            );
            let mut surveyor = Surveyor::new(rough, &outside);
            (voxels, surveyor.traits(&faces), surveyor, fixed)
        };
        let (steps, (voxels, source, mut surveyor, fixed)) =
            rayon::join(|| curve::reduce(rough, &faces), rest);
        Self {
            voxels,
            triangles: scene.triangle_count(),
            curve: Curve::new(source, &steps, &mut surveyor),
            fixed,
        }
    }

    /// Returns the feature vector for a size, and the logarithm of a first guess at the triangles,
    /// which the network corrects.
    pub(crate) fn features(&self, pixels: u32, tolerance: f32) -> (Vec<f32>, f32) {
        let (size, looseness) = ((pixels as f32).log2(), (tolerance / USUAL).log2());
        let (curve, source, pixel) =
            (&self.curve, self.curve.source(), 1.0 - size + 0.3 * looseness);
        // Three ways in which NMSE arises: area is lost, outlines shift, and faces turn.
        let limit = ImageError::limits(tolerance, pixels as f32).nmse;
        let lost = |own: Traits| (1.0 - (own.measures[0] - source.measures[0]).exp()).abs();
        let shifted = |own: Traits, error: f32| {
            (own.measures[3] - source.measures[0]).exp()
                * error
                * (error * pixels as f32 / 2.0).min(1.0)
        };
        let counts = [
            [4.0, 1.0].map(|times| curve.count_where(|own, _| lost(own) / (times * limit))),
            [6.0, 1.0].map(|times| {
                curve.count_where(|own, error| (shifted(own, error) / (times * limit)).sqrt())
            }),
            [5.0, 1.0].map(|times| {
                curve.count_where(|own, _| (own.turn.exp() - source.turn.exp()) / (times * limit))
            }),
        ];
        let guess = curve.at(pixel - 1.0).count.max(12f32.ln());
        let guess = guess.max(guess.midpoint(counts[0][0]));

        let mut features = vec![size, looseness, guess, (self.triangles as f32).ln() - guess];
        let around = (-5..=1).map(|shift| curve.at(pixel + shift as f32).count);
        features.extend(counts.into_iter().flatten().chain(around).map(|count| count - guess));
        features.extend(source.measures.into_iter().chain([source.turn]).chain(source.shares));
        for own in [-2.0, -0.5].map(|shift| curve.at(pixel + shift)) {
            let changes =
                own.measures.into_iter().zip(source.measures).map(|(own, source)| own - source);
            features.extend(changes.chain([own.turn]).chain(own.shares));
        }
        features.extend(&self.fixed);
        debug_assert_eq!(features.len(), FEATURES);
        (features, guess)
    }
}

/// Seams, locks, pieces and open borders.
fn structure(rough: &Rough, faces: &[[u32; 3]]) -> [f32; 8] {
    let mut sets = DisjointSets::new(rough.points.len());
    let mut is_used = vec![false; rough.points.len()];
    for &[a, b, c] in faces {
        sets.join(a, b);
        sets.join(a, c);
        [a, b, c].into_iter().for_each(|point| is_used[point as usize] = true);
    }
    let points: Vec<usize> = (0..is_used.len()).filter(|&point| is_used[point]).collect();
    let count = points.len().max(1) as f32;
    let share = |has: &dyn Fn(usize) -> bool| {
        points.iter().filter(|&&point| has(point)).count() as f32 / count
    };
    let pieces =
        points.iter().filter(|&&point| sets.find(point as u32) == point as u32).count() as f32;
    // By Euler's formula a closed piece has four faces fewer than twice its points.
    let openness = (2.0 * count - faces.len() as f32 - 4.0 * pieces) / count;
    [
        share(&|point| rough.seams[point].crease),
        share(&|point| rough.seams[point].paint),
        share(&|point| rough.seams[point].part).sqrt(),
        share(&|point| rough.locked[point]).sqrt(),
        (pieces + 1.0).ln(),
        (pieces / count).sqrt(),
        openness.clamp(-1.0, 1.0),
        (rough.triangles.len() as f32 / faces.len().max(1) as f32).ln(),
    ]
}

/// Materials and shading, as means over the surface. No texture is decoded for it.
fn looks(scene: &Scene, rough: &Rough) -> [f32; 14] {
    let (mut sums, mut colors, mut total) = ([0.0; 14], (Vec3::ZERO, 0.0), 1e-12);
    let mut rest = &rough.triangles[..];
    for primitive in scene.instances.iter().flat_map(|&mesh| &scene.meshes[mesh].primitives) {
        let Some(own) = rest.split_off(..primitive.geometry.triangles().len()) else { break };
        let (material, stride) = (primitive.material(0), own.len() / SAMPLES + 1);
        let (uvs, detail) = (primitive.geometry.attribute(Role::Uv(0)), detail(primitive));
        for (triangle, stored) in own.iter().zip(primitive.geometry.triangles()).step_by(stride) {
            let [a, b, c] = triangle.map(|vertex| rough.positions[vertex as usize]);
            let [first, second, third] = triangle.map(|vertex| rough.shading[vertex as usize]);
            let area = (b - a).cross(c - a).length();
            let uv_area = uvs.map_or(0.0, |uvs| {
                let [p, q, r] =
                    stored.map(|vertex| uvs.vec4(vertex as usize, Vec4::ZERO).truncate());
                (q - p).cross(r - p).length()
            });
            let linear = material.base_color.truncate() * first[1] + material.emissive;
            let color = linear.clamp(Vec3::ZERO, Vec3::ONE).map(f32::sqrt);
            let values = [
                color.length_squared(),
                first[0].distance(second[0]) + first[0].distance(third[0]),
                (first[1].distance(second[1]) + first[1].distance(third[1])).min(2.0),
                material.metallic.clamp(0.0, 1.0),
                material.roughness.clamp(0.0, 1.0),
                f32::from(material.alpha != Alpha::Opaque),
                f32::from(material.double_sided),
                f32::from(material.unlit),
                f32::from(material.base_color_map.is_some()),
                f32::from(material.normal_map.is_some()),
                f32::from(uv_area > 1e-3 * area),
                detail.map_or(0.0, |(bits, _)| bits.ln_1p()),
                detail.map_or(0.0, |(bits, texels)| {
                    (bits * texels * uv_area / (area + 1e-12)).min(1e12).ln_1p()
                }),
                0.0,
            ];
            let weight = area * stride as f32;
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value * weight);
            colors = (colors.0 + color * weight, colors.1 + color.length_squared() * weight);
            total += weight;
        }
    }
    let mut means = sums.map(|sum| sum / total);
    means[13] = (colors.1 / total - (colors.0 / total).length_squared()).max(0.0).sqrt();
    means
}

/// Returns the contrast of a primitive's main texture, as bits for each texel, and its texels.
fn detail(primitive: &Primitive) -> Option<(f32, f32)> {
    primitive.material(0).maps().next().map(|map| map.texture.information())
}

/// Joints and morph targets.
fn motion(scene: &Scene) -> [f32; 3] {
    let joints = scene.poses[0].placements.iter().map(|placement| placement.matrices.len()).max();
    let geometries = scene.meshes.iter().flat_map(|mesh| mesh.geometries());
    let weights = geometries.filter_map(|geometry| geometry.attribute(Role::Weights(0)));
    let rows = weights.flat_map(|weights| weights.values.chunks(4));
    let (blended, count) = rows.fold((0.0, 1.0), |(blended, count), row| {
        (blended + f32::from(row.iter().all(|&weight| weight < 0.95)), count + 1.0)
    });
    let morphs = scene.poses.iter().any(|pose| matches!(pose.stance, Stance::Morphed(_)));
    let joints = joints.unwrap_or(1) as f32;
    [joints.ln(), if joints > 1.0 { blended / count } else { 0.0 }, f32::from(morphs)]
}
