//! Skin weights that came out of compression, made to sum to 1 as glTF demands.
//!
//! Draco rounds each weight on its own, and no validator sees a vertex without any while it is
//! compressed.

use std::collections::{BTreeMap, BTreeSet};

use super::accessor::Accessors;
use super::{Document, as_index};
use crate::format::FormatError;
use crate::mesh::{Attribute, Role, Storage};

/// How far from 1 the sum of four floats may be by rounding alone.
const ROUNDING: f32 = 2e-7;

impl Document {
    pub(super) fn normalize_weights(&mut self) -> Result<(), FormatError> {
        let (accessors, mut changed) = (Accessors::new(self)?, BTreeMap::new());
        let mut seen = BTreeSet::new();
        for (_, primitive) in self.primitives()? {
            let named = primitive
                .attributes
                .iter()
                .filter(|own| matches!(Role::of(own.0), Role::Weights(_)));
            let indices: Vec<usize> = named.filter_map(|own| as_index(own.1)).collect();
            if !seen.insert(indices.clone()) {
                continue;
            }
            let read = |&index: &usize| accessors.get(index)?.attribute("WEIGHTS_0", None, None);
            let mut sets = indices.iter().map(read).collect::<Result<Vec<_>, _>>()?;
            if normalize(&mut sets) {
                changed.extend(indices.into_iter().zip(sets));
            }
        }
        self.replace_attributes(changed);
        Ok(())
    }
}

/// Binds a vertex without weights to its first joint, as the meter does. Returns whether any changed.
fn normalize(sets: &mut [Attribute]) -> bool {
    let vertices = sets.iter().map(|set| set.values.len() / set.width).min().unwrap_or(0);
    // Dividing integers would only round them anew.
    let is_float = sets.iter().all(|set| set.storage == Storage::F32);
    let mut changed = false;
    for vertex in 0..vertices {
        let total: f32 = sets.iter().flat_map(|set| set.row(vertex)).sum();
        if total == 0.0 {
            sets[0].values[vertex * sets[0].width] = 1.0;
        } else if is_float && total.is_normal() && (total - 1.0).abs() > ROUNDING {
            for Attribute { values, width, .. } in sets.iter_mut() {
                values[vertex * *width..][..*width].iter_mut().for_each(|weight| *weight /= total);
            }
        } else {
            continue;
        }
        changed = true;
    }
    changed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_sets_of_a_vertex_sum_to_one() {
        let set = |rows: [[f32; 4]; 2]| Attribute::new("WEIGHTS_0", rows);
        let mut sets = [set([[0.0; 4], [1., 2., 0., 0.]]), set([[0.0; 4], [1., 0., 0., 0.]])];
        assert!(normalize(&mut sets));
        let expected = [[[1., 0., 0., 0.], [0.25, 0.5, 0., 0.]], [[0.0; 4], [0.25, 0., 0., 0.]]];
        assert!(sets == expected.map(set) && !normalize(&mut sets));
    }
}
