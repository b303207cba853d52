//! Edge collapse that knows what shows, and that can be taken back wherever the meter objects.
//!
//! Collapses are priced with memoryless quadrics (Lindstrom and Turk, 1998) over position and
//! attributes (Hoppe, 1999), weighted by how much of each region the source's pictures show, so
//! that a price is an estimate of squared pixel error. Every collapse is kept in a hierarchy, in
//! which any point can be split again.

mod anchor;
mod borders;
mod collapse;
mod decal;
mod drift;
mod extract;
mod hierarchy;
mod importance;
mod joins;
mod motion;
mod paint;
mod price;
mod refit;
mod rough;
mod slope;
mod stray;
mod surface;
#[cfg(test)]
mod tests;
mod thin;
mod trim;

use std::collections::BTreeSet;

use glam::Vec3A;
use rustc_hash::FxHashMap;

pub use self::borders::{Borders, Locks};
use self::hierarchy::Hierarchy;
pub(crate) use self::rough::Rough;
use self::surface::Surface;
use crate::mesh::{Mesh, Scene};
use crate::meter::{Advice, Exposure, Fault, Mark, Meter};

/// Stands for no index.
const NONE: u32 = u32::MAX;

/// A scene on its way from the source to ever fewer triangles, or back.
pub(crate) struct Decimator<'a> {
    surface: Surface<'a>,
    mesh: Hierarchy,
    contacts: Vec<decal::Contact>,
    sound: stray::Sound,
    /// Pixels to a unit of the surface.
    scale: f32,
    trimmed: bool,
}

/// The meshes of a [`Decimator`] at one moment.
pub(crate) struct Candidate {
    /// In the source scene's order.
    pub meshes: Vec<Mesh>,
    /// The face that each triangle is, through all meshes and primitives.
    faces: Vec<u32>,
    /// The wedge that each vertex is, likewise.
    wedges: Vec<u32>,
}

impl<'a> Decimator<'a> {
    /// Starts from all triangles of `scene`, which must have a size.
    pub fn new(scene: &'a Scene, locks: &Locks) -> Self {
        Self::of(Surface::new(scene, locks), None, false)
    }

    /// Starts without the triangles that are hidden, or that make no difference at the size of
    /// `meter`, which must be of `scene`. Those cannot be brought back.
    pub fn trimmed(scene: &'a Scene, locks: &Locks, meter: &Meter) -> Self {
        let mut surface = Surface::new(scene, locks);
        let faces = surface.faces.len();
        let mut contacts = meter.survey().map(|seen| surface.drop_hidden(&seen));
        if surface.is_dense(meter.pixels()) {
            surface.thin(meter.pixels());
            contacts = None;
        }
        let trimmed = surface.faces.len() < faces;
        Self::of(surface, contacts, trimmed)
    }

    /// Takes a surface with its `contacts`, if those are known.
    fn of(mut surface: Surface<'a>, contacts: Option<Vec<decal::Contact>>, trimmed: bool) -> Self {
        surface.connect();
        Self {
            mesh: Hierarchy::new(&surface),
            contacts: decal::watched(contacts.unwrap_or_else(|| decal::contacts(&surface))),
            surface,
            sound: stray::Sound::default(),
            scale: 1.0,
            trimmed,
        }
    }

    /// Lets the surface stray `leeway` times as far from the source as the default limits allow.
    pub fn with_leeway(mut self, leeway: f32) -> Self {
        self.surface.leeway = leeway;
        self
    }

    /// Lets the surface stray less where `meter` sees it from behind, against nothing.
    pub fn minding_backs(mut self, meter: &Meter) -> Self {
        if self.surface.has_open_backs() {
            let bare = self.surface.triangles.iter().zip(meter.bare()).filter(|(_, bare)| *bare);
            for point in bare.flat_map(|(triangle, _)| triangle).flat_map(|own| own.points) {
                self.mesh.points[point as usize].is_bare = true;
            }
        }
        self
    }

    /// Never collapses the last face of the meshes for which `is_required` holds.
    pub fn with_required_meshes(mut self, is_required: Vec<bool>) -> Self {
        self.surface.is_mesh_required = is_required;
        self
    }

    /// Multiplies the cost of the collapses in each mesh by its entry in `scales`.
    pub fn with_cost_scales(mut self, scales: &[f32]) -> Self {
        for (point, source) in self.mesh.points.iter_mut().zip(&self.surface.points) {
            let part = self.surface.wedges[source.wedge as usize].part;
            point.cost_scale = scales[self.surface.parts[part as usize].mesh];
        }
        self
    }

    /// Returns the number of triangles drawn by the meshes for which `is_counted` holds.
    pub fn count_triangles_in(&self, is_counted: &[bool]) -> usize {
        let counts = self.mesh.mesh_triangle_counts.iter().zip(is_counted);
        counts.filter(|(_, is_counted)| **is_counted).map(|(count, _)| count).sum()
    }

    /// Returns the number of triangles drawn by cut-out cards, which are locked.
    pub fn count_card_triangles(&self) -> usize {
        self.surface.card_triangle_count
    }

    /// Returns whether it started without some triangles that have area.
    pub fn is_trimmed(&self) -> bool {
        self.trimmed
    }

    /// Prices collapses for a size of `pixels`, at which the source shows as in `exposure`.
    pub fn aim_at(&mut self, pixels: u32, exposure: &[Exposure]) {
        let before = std::mem::replace(&mut self.scale, pixels as f32 / 2.0);
        let mut importance = importance::of_points(&self.surface, exposure, self.scale);
        // The ground under a decal is hidden, but must keep its shape as well as the decal does.
        for contact in &self.contacts {
            let layer = importance[contact.layer[0] as usize];
            contact.ground.into_iter().for_each(|point| importance[point as usize].raise_to(layer));
        }
        self.mesh.weigh(importance, self.scale / before);
    }

    /// Returns an estimate of the squared error in an average picture, to within a constant factor.
    pub fn spent(&self) -> f64 {
        self.mesh.spent
    }

    /// Returns the number of triangles drawn.
    pub fn triangle_count(&self) -> usize {
        self.mesh.drawn
    }

    /// Makes the cheapest collapses, or takes back the dearest, until about `budget` is [spent](Self::spent).
    /// Stops early at `triangles`.
    pub fn spend(&mut self, budget: f64, triangles: usize) {
        if budget < self.mesh.spent {
            self.mesh.split_dearest(&self.surface, budget);
        } else {
            collapse::run(&self.surface, &mut self.mesh, self.scale, budget, triangles);
        }
    }

    /// Drops the faint `faults` of `candidate` where both pictures show the same chart. What
    /// stays of them is where a decal has gone, something hidden has come through, or a crack has opened.
    pub fn keep_real_faults(&self, candidate: &Candidate, faults: &mut Vec<Fault>) {
        let chart =
            |suspect: Option<([u32; 3], u32)>| Some(self.surface.wedges[suspect?.1 as usize].chart);
        faults.retain(|fault| fault.mark == Mark::Stark || matches!(self.suspects(candidate, fault).map(chart), [Some(a), b] if Some(a) != b));
    }

    /// Takes back a collapse at each of the `faults` that the meter found in `candidate`, or up to
    /// `depth` of them, and makes further collapses there dearer. Returns whether there was any to take back.
    pub fn repair(&mut self, candidate: &Candidate, faults: &[Fault], depth: usize) -> bool {
        let points = |fault| {
            self.suspects(candidate, fault).map(|suspect| suspect.map_or([NONE; 3], |own| own.0))
        };
        let mut suspects: Vec<[[u32; 3]; 2]> = faults.iter().map(points).collect();
        suspects.sort_unstable();
        // Those named most often go first, since one split may mend the rest.
        let mut counted: Vec<_> = suspects.chunk_by(|a, b| a == b).collect();
        counted.sort_by_key(|same| std::cmp::Reverse(same.len()));
        let mut suspects: Vec<&[u32]> =
            counted.into_iter().map(|same| same[0].as_flattened()).collect();
        // Where faults outlast a few repairs, a lift may be their cause. It goes with how far the
        // ground bulges, so that is mended too, and only if that fails is the lift given up.
        let mut grounds = Vec::new();
        if depth >= 2 {
            let points = suspects.iter().copied().flatten().filter(|&&point| point != NONE);
            let roots: BTreeSet<u32> = points.map(|&point| self.mesh.root(point)).collect();
            self.contacts.retain(|contact| {
                let is_near = contact.layer.iter().any(|&own| roots.contains(&self.mesh.root(own)));
                grounds.extend(is_near.then_some(contact.ground));
                !is_near || depth < 5
            });
        }
        suspects.extend(grounds.iter().map(|points| &points[..]));
        let most = self.mesh.drawn + self.mesh.drawn / 10 + 8;
        (0..depth).fold(false, |any, _| self.mesh.split_at(&self.surface, &suspects, most) | any)
    }

    /// Returns the source points and a wedge of what the source shows at a fault, and of what the candidate shows.
    fn suspects(&self, candidate: &Candidate, fault: &Fault) -> [Option<([u32; 3], u32)>; 2] {
        let source = fault.source.and_then(|triangle| self.surface.triangles[triangle as usize]);
        let face = fault.other.map(|triangle| candidate.faces[triangle as usize] as usize);
        [
            source.map(|own| (own.points, own.wedge)),
            face.map(|face| (self.surface.face_points[face], self.surface.faces[face][0])),
        ]
    }

    /// Adjusts the vertices of `candidate`, which must still be current, as the meter advises.
    pub fn refit(&mut self, candidate: &Candidate, advice: &[Advice]) {
        refit::follow(&self.surface, &mut self.mesh, self.scale, &candidate.wedges, advice);
    }

    /// Returns the meshes as they are now.
    pub fn candidate(&self) -> Candidate {
        extract::candidate(&self.surface, &self.mesh, &self.lifts())
    }

    fn lifts(&self) -> FxHashMap<u32, Vec3A> {
        decal::lifts(&self.surface, &self.mesh, &self.contacts, self.scale)
    }
}
