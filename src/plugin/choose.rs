//! Picks each entity's level from its size on screen.

use bevy::ecs::archetype::Archetype;
use bevy::ecs::query::QueryData;
use bevy::ecs::system::SystemParam;
use bevy::prelude::*;

use super::drawn::{Basis, Verdict};
use super::edits::EditedMeshes;
use super::glance::Open;
use super::notes::Notes;
use super::size::{Body, Ruler};
use super::warm::{Look, MaterialKey, Pipelines, Shape};
use super::{BudgetStatus, DrawnLevel, Lod, LodChain, LodControl, LodDraw, LodSettings};

#[derive(QueryData)]
#[query_data(mutable)]
pub(super) struct Subject {
    entity: Entity,
    archetype: &'static Archetype,
    lod: &'static Lod,
    drawn: &'static mut DrawnLevel,
    verdict: &'static mut Verdict,
    basis: &'static mut Basis,
    mesh: &'static Mesh3d,
    material: Option<&'static MeshMaterial3d<StandardMaterial>>,
    body: Body,
}

#[derive(SystemParam)]
pub(super) struct Chooser<'w, 's> {
    settings: Res<'w, LodSettings>,
    budget: Res<'w, BudgetStatus>,
    chains: Res<'w, Assets<LodChain>>,
    materials: Option<Res<'w, Assets<StandardMaterial>>>,
    edited: Res<'w, EditedMeshes>,
    shapes: Res<'w, Notes<Shape>>,
    ruler: Ruler<'w, 's>,
}

pub(super) fn choose_levels(
    mut subjects: Query<Subject>,
    mut open: ResMut<Open>,
    mut pipelines: ResMut<Pipelines>,
    chooser: Chooser,
) {
    for entity in open.0.drain(..) {
        subjects
            .get_mut(entity)
            .into_iter()
            .for_each(|subject| chooser.choose(subject, &mut pipelines));
    }
}

impl Chooser<'_, '_> {
    fn choose(&self, mut subject: SubjectItem, pipelines: &mut Pipelines) {
        let is_grouped = subject.basis.is_grouped;
        let Some(chain) = self.usable_chain(&subject) else {
            *subject.verdict = Verdict::NO_LEVELS;
            if !is_grouped {
                DrawnLevel::set_draw(&mut subject.drawn, &LodDraw::Source);
            }
            return DrawnLevel::set_chain_level(&mut subject.drawn, 0, 0.0);
        };
        let get_draw = |level: usize| chain.get_draw(level, subject.lod.primitive);
        let pixels = self.ruler.size(&subject.body, chain);
        let (current, biased) = (subject.drawn.get_chain_level(), pixels * self.budget.bias());
        let requested = self.settings.level(chain, subject.basis.control, current, biased);

        // While a level's pipelines compile, the nearest finer one that is ready stands in.
        let material = MaterialKey::of(
            subject.material.and_then(|handle| self.materials.as_ref()?.get(handle)),
        );
        let look = Look { archetype: subject.archetype.id(), material };
        let is_ready = |&level: &usize| {
            is_grouped
                || get_draw(level).get_mesh().is_none_or(|mesh| {
                    Some(mesh) == subject.drawn.mesh() && material == subject.basis.material
                        || pipelines.are_ready(mesh, look, &self.shapes)
                })
        };
        let level = (0..=requested).rfind(is_ready).unwrap_or(0);
        if let Some(mesh) = get_draw(requested).get_mesh().filter(|_| level != requested) {
            pipelines.prepare(mesh, look, subject.entity);
        }

        (subject.basis.source, subject.basis.material) = (subject.mesh.id(), material);
        *subject.verdict = match subject.basis.control {
            _ if level != requested || subject.body.skin.is_some() => Verdict::OPEN,
            LodControl::Force(_) => Verdict::new(chain.bounds, 0.0..=f32::INFINITY),
            _ => Verdict::new(chain.bounds, chain.sizes_of(level)),
        };
        DrawnLevel::set_chain_level(&mut subject.drawn, level, pixels);
        if !is_grouped {
            DrawnLevel::set_draw(&mut subject.drawn, get_draw(level));
        }
    }

    fn usable_chain(&self, subject: &SubjectItem) -> Option<&LodChain> {
        let chain = self.chains.get(&subject.lod.chain)?;
        let material_fits = subject.material.is_some()
            || self.settings.custom_materials
            || subject.basis.control != LodControl::Auto;
        let is_source = chain.sources.get(subject.lod.primitive) == Some(&subject.mesh.id());
        // An edit to any primitive would leave cracks along its neighbours' levels.
        let is_edited = !self.edited.0.is_empty()
            && !chain.follows_edits
            && chain.sources.iter().any(|source| self.edited.0.contains(source));
        let applies = self.settings.applies(chain, subject.basis.control);
        (applies && material_fits && is_source && !is_edited).then_some(chain)
    }
}
