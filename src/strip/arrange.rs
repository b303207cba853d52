//! The choice between strips and lists for the levels of a primitive.

use rayon::prelude::*;

use super::cached::CacheOrder;
use super::{Effort, Mode, Schedule, Topology, shaded_vertices};
use crate::mesh::{Geometry, LevelPrimitive};

/// Strips are chosen if they shade at most this many times the vertices of the best lists,
const MAX_SHADING: f32 = 1.1;
/// and have at most this share of their indices.
const MAX_INDICES: f32 = 0.75;
/// Drafts above this share are of loose triangles, which no annealing brings under [`MAX_INDICES`].
const HOPELESS_INDICES: f32 = 0.9;

/// Orders all `levels` of one primitive for drawing, in one topology, since each is a pipeline.
pub fn arrange(levels: &[&Geometry], topology: Topology, effort: Effort) -> Vec<LevelPrimitive> {
    let orders: Vec<_> = levels.par_iter().map(|own| CacheOrder::new(own.triangles())).collect();
    match strips(levels, &orders, topology, effort) {
        Some(strips) => (levels.par_iter().zip(strips))
            .map(|(level, strip)| LevelPrimitive::from_strip(level, strip))
            .collect(),
        None => (levels.par_iter().zip(orders))
            .map(|(level, order)| level.select(order.triangles()).into())
            .collect(),
    }
}

/// Returns a strip for each level, or nothing as soon as it is clear that they are to be lists.
fn strips(
    levels: &[&Geometry],
    orders: &[CacheOrder],
    topology: Topology,
    effort: Effort,
) -> Option<Vec<Vec<u32>>> {
    if topology == Topology::Lists {
        return None;
    }
    let is_forced = topology == Topology::Strips;
    let index_share = |strips: &[Vec<u32>]| {
        share(strips.iter().map(Vec::len), levels.iter().map(|level| level.indices().len()))
    };
    let drafts: Vec<_> = orders.par_iter().map(CacheOrder::draft).collect();
    if !is_forced && index_share(&drafts) > HOPELESS_INDICES {
        return None;
    }

    let schedule = Schedule::new(Mode::Cache, effort);
    let strips: Vec<_> = (levels, orders, drafts)
        .into_par_iter()
        .map(|(level, order, draft)| order.improve(draft, level.triangles(), &schedule))
        .collect();
    let shading = || {
        let own = orders.iter().zip(&strips).map(|(order, strip)| order.shaded_for(strip));
        share(own, orders.iter().map(|order| shaded_vertices(order.triangles())))
    };
    (is_forced || index_share(&strips) <= MAX_INDICES && shading() <= MAX_SHADING).then_some(strips)
}

fn share(parts: impl Iterator<Item = usize>, wholes: impl Iterator<Item = usize>) -> f32 {
    parts.sum::<usize>() as f32 / wholes.sum::<usize>() as f32
}

#[cfg(test)]
mod tests {
    use super::super::shapes::tube;
    use super::*;
    use crate::mesh::Attribute;

    fn geometry(triangles: Vec<[u32; 3]>) -> Geometry {
        let positions = (0..3 * triangles.len()).map(|vertex| [vertex as f32, 0.0, 0.0]);
        Geometry::new(vec![Attribute::new("POSITION", positions)], triangles).unwrap()
    }

    #[test]
    fn all_levels_take_the_topology_that_pays_unless_one_is_forced() {
        let (smooth, empty) = (geometry(tube(30, 20)), Geometry::default());
        let faceted = geometry((0..50).map(|face| [0, 1, 2].map(|own| 3 * face + own)).collect());
        for effort in [Effort::Fast, Effort::Normal] {
            for (levels, topology, expected) in [
                (&[&smooth, &faceted, &empty][..], Topology::Auto, true),
                (&[&faceted, &empty], Topology::Auto, false),
                (&[&empty], Topology::Auto, false),
                (&[&faceted], Topology::Strips, true),
                (&[&smooth], Topology::Lists, false),
            ] {
                let arranged = arrange(levels, topology, effort);
                assert_eq!(arranged.len(), levels.len());
                for (arranged, level) in arranged.iter().zip(levels) {
                    assert_eq!(arranged.strip.is_some(), expected, "{topology:?} {effort:?}");
                    assert_eq!(arranged.geometry.triangles().len(), level.triangles().len());
                }
            }
        }
    }
}
