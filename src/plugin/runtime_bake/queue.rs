//! Starts a job for each model whose chains have new orders, and fills in what the jobs deliver.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, mpsc};

use bevy::asset::AssetPath;
use bevy::platform::collections::{HashMap, HashSet};
use bevy::prelude::*;

use super::job::{Delivery, Haste, Job};
use super::{BakeEvent, Workshop};
use crate::plugin::{Lod, LodChain};

#[derive(Resource)]
pub(super) struct Queue {
    pub workshop: Arc<Workshop>,
    deliver: mpsc::Sender<Delivery>,
    delivered: Mutex<mpsc::Receiver<Delivery>>,
    running: Vec<Arc<Job>>,
    /// A copy of each chain of a file that has an order, since a reload overwrites the asset.
    known: HashMap<AssetId<LodChain>, LodChain>,
    /// The files to bake in this frame.
    due: HashMap<AssetPath<'static>, Haste>,
}

impl Queue {
    pub fn new(workshop: Arc<Workshop>) -> Self {
        let (deliver, delivered) = mpsc::channel();
        Self {
            workshop,
            deliver,
            delivered: delivered.into(),
            running: default(),
            known: default(),
            due: default(),
        }
    }

    /// Bakes again each file that `is_meant`. Its levels stay meanwhile.
    pub fn bake_again(&mut self, is_meant: impl Fn(&AssetPath) -> bool) {
        for order in self.known.values().filter_map(|chain| chain.order.as_ref()) {
            if is_meant(&order.path) {
                self.due.entry(order.path.clone()).or_insert(Haste::Next);
            }
        }
    }

    /// Starts `job` in the place of any other for the same chains.
    pub fn start(&mut self, mut job: Job, events: &mut MessageWriter<BakeEvent>) {
        let shares_chain = |other: &Job| {
            other.orders.iter().any(|own| job.orders.iter().any(|new| new.0 == own.0))
        };
        let outdated =
            self.running.extract_if(.., |other| other.path == job.path && shares_chain(other));
        // One save may load a file twice, and the second load, which changes nothing, must not cost the draft.
        let earlier = outdated.inspect(|other| other.cancel()).map(|other| other.haste).max();
        if earlier.is_none() {
            events.write(BakeEvent::Started(job.path.clone()));
        }
        job.haste = job.haste.max(earlier.unwrap_or(job.haste));
        let job = Arc::new(job);
        self.running.push(job.clone());
        job.start(&self.workshop, self.deliver.clone());
    }

    /// Takes note of a chain that may have come from the loader.
    fn notice(&mut self, id: AssetId<LodChain>, chain: &mut LodChain) {
        let Some(order) = chain.order.clone().filter(|order| !super::made::is_made(&order.path))
        else {
            self.known.remove(&id);
            return;
        };
        let mut haste = Haste::InTurn;
        if let Some(before) = self.known.remove(&id) {
            let earlier = before.order.as_ref().expect("only those with orders are known");
            if Arc::ptr_eq(earlier, &order) {
                self.known.insert(id, before);
                return;
            } else if earlier.digest == order.digest {
                *chain = LodChain { order: Some(order.clone()), ..before };
            } else {
                // Without the sizes of an authored chain, all its levels would show until they are measured again.
                chain.node_groups = before
                    .node_groups
                    .iter()
                    .filter(|group| group.is_authored())
                    .cloned()
                    .collect();
                haste = Haste::Draft;
            }
        }
        self.known.insert(id, chain.clone());
        let due = self.due.entry(order.path.clone()).or_insert(haste);
        *due = haste.max(*due);
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.running.iter().for_each(|job| job.cancel());
    }
}

pub(super) fn start_bakes(
    mut loads: MessageReader<AssetEvent<LodChain>>,
    mut chains: ResMut<Assets<LodChain>>,
    mut queue: ResMut<Queue>,
    mut events: MessageWriter<BakeEvent>,
) {
    let mut any_removed = false;
    for load in loads.read() {
        match *load {
            AssetEvent::Added { id } | AssetEvent::Modified { id } => {
                chains.get_mut_untracked(id).into_iter().for_each(|chain| queue.notice(id, chain));
            }
            AssetEvent::Removed { id } => {
                queue.known.remove(&id);
                any_removed = true;
            }
            _ => {}
        }
    }
    if any_removed {
        let is_unwanted = |job: &mut Arc<Job>| job.orders.iter().all(|own| !chains.contains(own.0));
        queue.running.extract_if(.., is_unwanted).for_each(|job| job.cancel());
    }
    if queue.due.is_empty() {
        return;
    }
    let mut files: HashMap<_, (Haste, Vec<_>)> =
        queue.due.drain().map(|(path, haste)| (path, (haste, Vec::new()))).collect();
    for (&id, order) in
        queue.known.iter().filter_map(|(id, chain)| Some((id, chain.order.as_ref()?)))
    {
        files.get_mut(&order.path).into_iter().for_each(|file| file.1.push((id, order.clone())));
    }
    for (path, (haste, orders)) in files.into_iter().filter(|(_, file)| !file.1.is_empty()) {
        queue.start(Job::new(path, orders, None, haste), &mut events);
    }
}

/// Tells each job whether a camera has seen its model in the last frame.
pub(super) fn note_what_shows(queue: Res<Queue>, entities: Query<(&Lod, &ViewVisibility)>) {
    if queue.running.len() > 1 {
        let seen = entities.iter().filter(|(_, visibility)| visibility.get());
        let seen: HashSet<AssetId<LodChain>> = seen.map(|(lod, _)| lod.chain.id()).collect();
        for job in &queue.running {
            let is_seen = job.orders.iter().any(|own| seen.contains(&own.0));
            job.is_on_screen.store(is_seen, Ordering::Relaxed);
        }
    }
}

pub(super) fn fill_in_chains(
    mut queue: ResMut<Queue>,
    mut chains: ResMut<Assets<LodChain>>,
    mut meshes: ResMut<Assets<Mesh>>,
    mut events: MessageWriter<BakeEvent>,
) {
    let Queue { delivered, running, known, .. } = &mut *queue;
    let delivered = delivered.get_mut().expect("it is never locked").try_iter();
    for Delivery { job, is_final, chains: baked } in delivered.filter(|own| !own.job.is_cancelled())
    {
        let (baked, event) = match baked {
            Ok(baked) => (baked, BakeEvent::Finished(job.path.clone())),
            Err(fault) => {
                error!("{} gets no new levels of detail: {fault}", job.path);
                (Vec::new(), BakeEvent::Failed(job.path.clone(), fault.to_string()))
            }
        };
        let (has_failed, mut baked) = (baked.is_empty(), baked.into_iter());
        for (id, order) in &job.orders {
            let baked = baked.next().flatten();
            let is_for =
                |chain: &&LodChain| chain.order.as_ref().is_some_and(|own| Arc::ptr_eq(own, order));
            let Some(chain) = chains.get(*id).filter(is_for) else { continue };
            // Checked levels outlast a draft, and a bake that fails.
            let is_checked =
                !(chain.draft || chain.levels.is_empty() && chain.node_groups.is_empty());
            if !(is_checked && (has_failed || !is_final)) {
                let mut chain = chains.get_mut(*id).expect("it was just there");
                baked.unwrap_or_default().fill_chain(&mut chain, &mut meshes);
                known.get_mut(id).into_iter().for_each(|copy| *copy = chain.clone());
            }
        }
        if is_final {
            running.retain(|other| !Arc::ptr_eq(other, &job));
            events.write(event);
        }
    }
}
