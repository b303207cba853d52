//! What the default scene of a baked model draws at each halving of its screen size.

use std::collections::BTreeMap;

use crate::format::{Replacement, Selection, Source};
use crate::mesh::{Instance, Sphere, Stance};

const SCREEN_SIZES: [u32; 10] = [2048, 1024, 512, 256, 128, 64, 32, 16, 8, 4];

/// The default scene at every screen size.
pub struct ModelLodTable {
    /// Its diameter on screen is the size. The radius is 0 if the scene shows no triangles.
    pub sphere: Sphere,
    /// The source, and then each size at which fewer triangles are drawn than before.
    pub rows: Vec<ModelLod>,
}

/// What is drawn at one screen size.
pub struct ModelLod {
    /// The source has none.
    pub max_pixels: Option<u32>,
    /// For each instance, what it draws instead of its mesh.
    pub replacements: Vec<Option<Replacement>>,
    pub triangle_count: usize,
}

impl ModelLodTable {
    pub fn new(baked: &Source) -> Self {
        let sphere = baked.model.scene(&[Stance::Rest]).sphere(0);
        let sizes = SCREEN_SIZES.into_iter().filter(|_| sphere.has_size()).map(Some);
        let mut rows: Vec<ModelLod> =
            [None].into_iter().chain(sizes).map(|size| ModelLod::new(baked, size)).collect();
        rows.dedup_by(|next, previous| next.triangle_count >= previous.triangle_count);
        Self { sphere, rows }
    }
}

impl ModelLod {
    fn new(baked: &Source, max_pixels: Option<u32>) -> Self {
        let model = &baked.model;
        let get_size =
            baked.create_size_function(max_pixels.map_or(f32::INFINITY, |pixels| pixels as f32));
        // A plain file cannot bring back a mesh that it has culled, so each group stops at its last drawn level.
        let selections = baked.select_draws(|group, placement| {
            get_size(group, placement)
                .max(group.get_cull_pixels().map_or(0.0, |pixels| (pixels as f32).next_up()))
        });
        let count_triangles =
            |instance: &Instance, replacement: &Option<Replacement>| match replacement {
                Some(draws) => (draws.iter().flatten())
                    .map(|&(mesh, primitive)| {
                        model.meshes[mesh].primitives[primitive].geometry.triangles().len()
                    })
                    .sum(),
                None => model.meshes[instance.mesh].triangle_count(),
            };
        // A file has one level for all GPU instances of a node, and for all nodes of a mesh that it cannot copy.
        let can_copy_meshes = baked.document.can_renumber_meshes();
        let get_unit = |instance: &Instance| {
            if can_copy_meshes { model.nodes[instance.node].index } else { instance.mesh }
        };
        let mut finest_levels: BTreeMap<usize, &Option<Replacement>> = BTreeMap::new();
        for (instance, selection) in
            model.instances.iter().zip(&selections).filter(|(_, selection)| !selection.is_grouped)
        {
            let finest = finest_levels.entry(get_unit(instance)).or_insert(&selection.replacement);
            *finest = std::cmp::max_by_key(&selection.replacement, *finest, |draws| {
                count_triangles(instance, draws)
            });
        }

        let mut triangle_count = 0;
        let choose_replacement = |(instance, selection): (&Instance, &Selection)| {
            let replacement = match selection.is_grouped {
                true => &selection.replacement,
                false => finest_levels[&get_unit(instance)],
            };
            triangle_count +=
                if selection.is_shown { count_triangles(instance, replacement) } else { 0 };
            replacement.clone()
        };
        let replacements =
            model.instances.iter().zip(&selections).map(choose_replacement).collect();
        Self { max_pixels, replacements, triangle_count }
    }
}
