//! Keeps decals, plaques and other thin layers above what they lie on.
//!
//! Two surfaces a hair apart are each reduced to within a pixel of where they were, and so cut
//! through each other. The layer is lifted until it is clear again.

use glam::Vec3A;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::anchor::closest;
use super::hierarchy::{Face, Hierarchy, normal};
use super::surface::{Freedom, Surface};
use crate::mesh::DisjointSets;

/// The widest gap under a layer, as a share of the scene's radius.
const WIDEST_GAP: f32 = 0.004;
/// The least cosine of the angle between a layer and its ground.
const PARALLEL: f32 = 0.99;
/// A piece is a layer if at least this share of its faces lie just above something.
const RESTING: f32 = 0.6;
/// No more places than this are watched.
const MOST_CONTACTS: usize = 5000;
/// The highest lift, in pixels. A layer that has sunk deeper is left to the repairs.
const HIGHEST: f32 = 3.0;

/// A place where a face of one piece of a mesh lies just above a face of another.
pub struct Contact {
    /// The source points of each face.
    pub layer: [u32; 3],
    pub ground: [u32; 3],
    gap: f32,
}

/// Finds the contacts between the pieces of each mesh.
pub fn contacts(surface: &Surface) -> Vec<Contact> {
    let mut sets = DisjointSets::new(surface.points.len());
    for &[a, b, c] in &surface.face_points {
        sets.join(a, b);
        sets.join(a, c);
    }
    let pieces: Vec<u32> = surface.face_points.iter().map(|points| sets.find(points[0])).collect();
    let faces: Vec<u32> = (0..pieces.len() as u32).collect();
    let mut contacts: Vec<(bool, Contact)> = Vec::new();
    for faces in
        faces.chunk_by(|&a, &b| surface.part_of_face(a).mesh == surface.part_of_face(b).mesh)
    {
        if faces.iter().all(|&face| pieces[face as usize] == pieces[faces[0] as usize]) {
            continue;
        }
        let tree = Tree::new(
            &mut faces
                .iter()
                .map(|&face| Tree::leaf(face, surface.corners(face)))
                .collect::<Vec<_>>(),
        );
        // Each side looks for the other, since either may have the larger faces.
        let contact = |&face: &u32| {
            let corners = surface.corners(face);
            let (place, up) =
                (corners.into_iter().sum::<Vec3A>() / 3.0, normal(corners).try_normalize()?);
            tree.find_at(place, &|other| {
                let corners = Some(other)
                    .filter(|&other| pieces[other as usize] != pieces[face as usize])
                    .map(|other| surface.corners(other))?;
                let (other_up, (squared_distance, _)) =
                    (normal(corners).normalize_or_zero(), closest(corners, place));
                let height = other_up.dot(place - corners[0]);
                let is_over = other_up.dot(up) > PARALLEL
                    && height.abs() < WIDEST_GAP
                    && squared_distance < 1.1 * height * height;
                let [layer, ground] = if height > 0.0 { [face, other] } else { [other, face] }
                    .map(|own| surface.face_points[own as usize]);
                is_over.then_some((height > 0.0, Contact { layer, ground, gap: height.abs() }))
            })
        };
        contacts.par_extend(faces.par_iter().filter_map(contact));
    }
    let mut balance = vec![0.0; surface.points.len()];
    pieces.iter().for_each(|&piece| balance[piece as usize] -= RESTING);
    for (_, contact) in contacts.iter().filter(|(from_above, _)| *from_above) {
        balance[sets.find(contact.layer[0]) as usize] += 1.0;
    }
    let contacts = contacts.into_iter().map(|(_, contact)| contact);
    contacts.filter(|contact| balance[sets.find(contact.layer[0]) as usize] >= 0.0).collect()
}

/// Returns as many of `contacts` as can be watched, evenly spread.
pub fn watched(contacts: Vec<Contact>) -> Vec<Contact> {
    let stride = contacts.len().div_ceil(MOST_CONTACTS).max(1);
    contacts.into_iter().step_by(stride).collect()
}

/// Returns how far each point must be lifted for the layers to be clear, at `scale` pixels to a unit.
pub fn lifts(
    surface: &Surface,
    mesh: &Hierarchy,
    contacts: &[Contact],
    scale: f32,
) -> FxHashMap<u32, Vec3A> {
    // Many contacts fall on the same points of a coarse mesh, so each step drops the repeats.
    let distinct = |mut pairs: Vec<([u32; 2], u32)>| {
        pairs.sort_unstable();
        pairs.dedup_by_key(|pair| pair.0);
        pairs.into_iter()
    };
    let points = contacts.iter().flat_map(|contact| {
        let roots = |face: [u32; 3]| face.map(|point| mesh.root(point));
        let grounds = roots(contact.ground);
        roots(contact.layer)
            .into_iter()
            .flat_map(move |layer| grounds.map(|ground| ([layer, ground], contact.gap.to_bits())))
    });
    let faces = distinct(points.collect()).flat_map(|(points, gap)| {
        let [layers, grounds] = points.map(|point| &mesh.points[point as usize].fan);
        layers
            .iter()
            .flat_map(move |&layer| grounds.iter().map(move |&ground| ([layer, ground], gap)))
    });

    let lift = |(faces, gap): ([u32; 2], u32)| {
        let [layer, ground] = faces.map(|face| &mesh.faces[face as usize]);
        let is_source =
            |face: &Face| face.points.iter().all(|&point| (point as usize) < surface.points.len());
        let up = normal(mesh.corners(ground)).try_normalize()?;
        if is_source(layer) && is_source(ground) || normal(mesh.corners(layer)).dot(up) <= 0.0 {
            return None;
        }
        let lack =
            f32::from_bits(gap) * 0.9 - clearance(mesh.corners(layer), mesh.corners(ground), up)?;
        // A lift also shifts the layer over the ground's other faces, hence the margin.
        (lack > 0.0 && lack * scale < HIGHEST)
            .then_some((layer.points, up * (1.2 * lack + 0.1 / scale)))
    };
    let mut lifts = FxHashMap::default();
    for (points, lift) in distinct(faces.collect()).filter_map(lift) {
        for point in
            points.into_iter().filter(|&point| mesh.points[point as usize].freedom == Freedom::Free)
        {
            let own: &mut Vec3A = lifts.entry(point).or_default();
            *own += lift * (1.0 - own.dot(lift) / lift.length_squared()).max(0.0);
        }
    }
    lifts
}

/// Returns the least height of the part of `layer` that is over `ground`, whose normal is `up`.
fn clearance(layer: [Vec3A; 3], ground: [Vec3A; 3], up: Vec3A) -> Option<f32> {
    let mut outline = layer.to_vec();
    for (from, to) in [(0, 1), (1, 2), (2, 0)].map(|(from, to)| (ground[from], ground[to])) {
        let depth = |point: Vec3A| up.cross(to - from).dot(point - from);
        let clip = |(&a, &b): (&Vec3A, &Vec3A)| {
            let crossing = ((depth(a) < 0.0) != (depth(b) < 0.0))
                .then(|| a.lerp(b, depth(a) / (depth(a) - depth(b))));
            [(depth(a) >= 0.0).then_some(a), crossing]
        };
        outline =
            outline.iter().zip(outline.iter().cycle().skip(1)).flat_map(clip).flatten().collect();
    }
    outline.into_iter().map(|point| up.dot(point - ground[0])).reduce(f32::min)
}

/// A hierarchy of boxes around faces.
struct Tree {
    low: Vec3A,
    high: Vec3A,
    content: Content,
}

enum Content {
    Halves(Box<[Tree; 2]>),
    Face(u32),
}

impl Tree {
    fn leaf(face: u32, [a, b, c]: [Vec3A; 3]) -> (Vec3A, Vec3A, u32) {
        (a.min(b).min(c) - WIDEST_GAP, a.max(b).max(c) + WIDEST_GAP, face)
    }

    fn new(leaves: &mut [(Vec3A, Vec3A, u32)]) -> Self {
        let (low, high) = leaves.iter().fold((Vec3A::MAX, Vec3A::MIN), |(low, high), leaf| {
            (low.min(leaf.0), high.max(leaf.1))
        });
        if let [(_, _, face)] = *leaves {
            return Self { low, high, content: Content::Face(face) };
        }
        let (axis, half) = ((high - low).max_position(), leaves.len() / 2);
        leaves.select_nth_unstable_by(half, |a, b| (a.0 + a.1)[axis].total_cmp(&(b.0 + b.1)[axis]));
        let (first, second) = leaves.split_at_mut(half);
        Self {
            low,
            high,
            content: Content::Halves(Box::new([Self::new(first), Self::new(second)])),
        }
    }

    /// Returns the first thing that `test` finds among the faces whose boxes hold `place`.
    fn find_at<T>(&self, place: Vec3A, test: &impl Fn(u32) -> Option<T>) -> Option<T> {
        match &self.content {
            _ if place.cmplt(self.low).any() || place.cmpgt(self.high).any() => None,
            Content::Halves(halves) => halves.iter().find_map(|half| half.find_at(place, test)),
            Content::Face(face) => test(*face),
        }
    }
}
