//! What each instance of a baked file draws, given the screen size of each LOD group.

use glam::DAffine3;
use rustc_hash::FxHashMap;

use super::source::Source;
use crate::mesh::{Instance, Mesh, Model, Placement, Primitive, Stance};
use crate::schema::{Draw, GroupLevel, LodGroup};

/// For each primitive of an instance's mesh, the mesh and the primitive that are drawn instead, if any.
pub type Replacement = Vec<Option<(usize, usize)>>;

/// What one instance draws.
#[derive(Clone, Debug, PartialEq)]
pub struct Selection {
    /// Whether the default scene shows it, or the `MSFT_lod` chain that it is a level of.
    pub is_shown: bool,
    /// Whether a node group has chosen for it.
    pub is_grouped: bool,
    /// `None` stands for its own mesh.
    pub replacement: Option<Replacement>,
}

impl Source {
    /// Returns what each instance draws. `get_size` returns the screen size of a group on a shown instance.
    pub fn select_draws(&self, get_size: impl Fn(&LodGroup, &Placement) -> f32) -> Vec<Selection> {
        let model = &self.model;
        let world: Vec<DAffine3> = model.world_transforms(Stance::Rest);
        let get_node = |instance: &Instance| model.nodes[instance.node].index;
        let assign_draws = |group: &LodGroup, instance: &Instance| {
            let size = get_size(group, &model.place(instance, Stance::Rest, &world));
            group.assign_draws(group.level_at(size))
        };

        let shown = model.instances.iter().rev().filter(|instance| instance.shown);
        let shown: FxHashMap<usize, &Instance> =
            shown.map(|instance| (get_node(instance), instance)).collect();
        // A node that draws its source in its node group is left to its mesh group.
        let mut grouped: FxHashMap<usize, Option<Replacement>> = FxHashMap::default();
        for group in self.list_node_groups() {
            let Some(first) = group.members[0].node.and_then(|node| shown.get(&node)) else {
                continue;
            };
            let draws = assign_draws(group, first);
            let mut remaining = &draws[..];
            for members in group.members.chunk_by(|a, b| a.node == b.node) {
                let draws = remaining.split_off(..members.len()).expect("each member has an entry");
                let is_source = (draws.iter().zip(members))
                    .all(|(draw, member)| draw.is_some_and(|draw| draw.is_source_of(member)));
                grouped.extend(
                    members[0].node.map(|node| (node, (!is_source).then(|| to_replacement(draws)))),
                );
            }
        }

        let select = |instance: &Instance| {
            let entry = grouped.get(&get_node(instance));
            let is_shown = instance.shown || entry.is_some();
            if let Some(Some(replacement)) = entry {
                return Selection {
                    is_shown,
                    is_grouped: true,
                    replacement: Some(replacement.clone()),
                };
            }
            let group = self
                .get_mesh_group(instance.mesh)
                .filter(|group| is_shown && !group.levels.is_empty());
            let replacement = group.map(|group| to_replacement(&assign_draws(group, instance)));
            let is_source = |replacement: &Replacement| {
                replacement
                    .iter()
                    .enumerate()
                    .all(|(index, &draw)| draw == Some((instance.mesh, index)))
            };
            Selection {
                is_shown,
                is_grouped: false,
                replacement: replacement.filter(|draws| !is_source(draws)),
            }
        };
        model.instances.iter().map(select).collect()
    }

    /// Returns the `get_size` of [`Self::select_draws`] for a default scene whose bounding sphere is `pixels` across.
    pub(crate) fn create_size_function(
        &self,
        pixels: f32,
    ) -> impl Fn(&LodGroup, &Placement) -> f32 {
        let radius = self.model.scene(&[Stance::Rest]).sphere(0).radius;
        move |group, placement| placement.compute_screen_size(&group.bounds, radius, pixels)
    }

    /// Returns the model as it is drawn when the bounding sphere of its default scene is `pixels` across.
    pub fn create_model_at(&self, pixels: f32) -> Model {
        let (mut model, mut indices) = (self.model.clone(), FxHashMap::default());
        for (instance, selection) in
            model.instances.iter_mut().zip(self.select_draws(self.create_size_function(pixels)))
        {
            instance.shown = selection.is_shown;
            let Some(replacement) = selection.replacement else { continue };
            instance.shown &= replacement.iter().any(Option::is_some);
            instance.mesh = *indices.entry(replacement).or_insert_with_key(|replacement| {
                model.meshes.push(self.collect_mesh(replacement.iter().flatten().copied()));
                model.mesh_names.push(String::new());
                model.meshes.len() - 1
            });
        }
        model
    }

    /// Returns the draws of `level` as one mesh.
    pub fn collect_level(&self, level: &GroupLevel) -> Mesh {
        self.collect_mesh(level.draws.iter().map(|draw| (draw.mesh, draw.primitive)))
    }

    /// Returns a mesh of these `primitives`, each given by the index of its mesh and its index there.
    fn collect_mesh(&self, primitives: impl IntoIterator<Item = (usize, usize)>) -> Mesh {
        let get_primitive = |(mesh, primitive): (usize, usize)| -> Primitive {
            self.model.meshes[mesh].primitives[primitive].clone()
        };
        Mesh { primitives: primitives.into_iter().map(get_primitive).collect() }
    }
}

fn to_replacement(draws: &[Option<Draw>]) -> Replacement {
    draws.iter().map(|draw| draw.map(|draw| (draw.mesh, draw.primitive))).collect()
}
