//! Drops the faces that cannot be seen. They go before the priced collapses begin, and are never
//! brought back.

use super::decal;
use super::surface::Surface;

/// How many rings of hidden faces stay around those that are seen.
const RINGS: usize = 3;

impl Surface<'_> {
    /// Removes the faces that are far from any that is `seen`. The rings that stay cover for what
    /// shows only through a gap that no view looked down, and hide the new border.
    /// Returns the contacts among the faces that are left.
    pub fn drop_hidden(&mut self, seen: &[bool]) -> Vec<decal::Contact> {
        let mut shown = vec![false; self.points.len()];
        for (triangle, _) in self.triangles.iter().zip(seen).filter(|(_, seen)| **seen) {
            triangle
                .iter()
                .flat_map(|own| own.points)
                .for_each(|point| shown[point as usize] = true);
        }
        // A decal is lifted clear of its ground, and needs it to be there.
        let mut contacts = decal::contacts(self);
        for contact in &contacts {
            contact.ground.into_iter().for_each(|point| shown[point as usize] = true);
        }
        for _ in 1..RINGS {
            let touching = self
                .face_points
                .iter()
                .filter(|points| points.iter().any(|&point| shown[point as usize]));
            for point in touching.flatten().copied().collect::<Vec<_>>() {
                shown[point as usize] = true;
            }
        }
        let is_kept = |points: &[u32; 3]| points.iter().any(|&point| shown[point as usize]);
        self.triangles
            .iter_mut()
            .for_each(|triangle| *triangle = triangle.filter(|own| is_kept(&own.points)));
        let faces = self.faces.iter().zip(&self.face_points);
        (self.faces, self.face_points) =
            faces.filter(|(_, points)| is_kept(points)).map(|(&a, &b)| (a, b)).unzip();
        contacts.retain(|contact| is_kept(&contact.layer));
        contacts
    }
}
