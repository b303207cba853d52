//! One bake of one model, off the frame loop.
//!
//! It is first drafted or sized up, which is quick, and then waits for its checked bake by a deadline.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use bevy::asset::AssetPath;
use bevy::asset::io::AssetSourceId;
use bevy::prelude::*;

use super::import::Snapshot;
use super::lane::Lane;
use super::order::Order;
use super::output::BakeOutput;
use super::workshop::Workshop;
use crate::bake::{BakeError, Baker, FromCache, Progress, contain};
use crate::format::Source;
use crate::mesh::Model;
use crate::plugin::LodChain;

/// How much later than a saved model one is due that is on screen, and one that is not.
const ON_SCREEN: Duration = Duration::from_hours(1);
const OFF_SCREEN: Duration = Duration::from_hours(100);
/// And by this many times its forecast, so that a short bake overtakes a long one that came just before.
const STRETCH: u32 = 20;

pub(super) struct Job {
    pub path: AssetPath<'static>,
    pub orders: Vec<(AssetId<LodChain>, Arc<Order>)>,
    pub haste: Haste,
    pub is_on_screen: AtomicBool,
    /// The mesh, if it was made in code.
    made: Option<Snapshot>,
    since: Instant,
    cancelled: AtomicBool,
}

/// What a job has for each of its orders, once as a draft if that was asked for, and once for good.
pub(super) struct Delivery {
    pub job: Arc<Job>,
    pub is_final: bool,
    pub chains: Result<Vec<Option<BakeOutput>>, BakeError>,
}

/// How soon a job is wanted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Haste {
    /// Nobody waits for it.
    InTurn,
    /// Before those, since someone has just saved a file.
    Next,
    /// The same, and with a draft at once, since a mesh has lost its levels by that.
    Draft,
}

enum Input {
    File(Box<Source>),
    Made(Box<Model>),
}

/// A job on its way through the workshop.
#[derive(Clone)]
struct Errand {
    job: Arc<Job>,
    workshop: Arc<Workshop>,
    done: mpsc::Sender<Delivery>,
}

/// Stands still between readings of the meter while some more urgent lanes have work.
struct Yielding<'a>(&'a Job, &'a [&'a Lane]);

impl Job {
    pub fn new(
        path: AssetPath<'static>,
        orders: Vec<(AssetId<LodChain>, Arc<Order>)>,
        made: Option<Snapshot>,
        haste: Haste,
    ) -> Self {
        let (is_on_screen, cancelled) = default();
        Self { path, orders, haste, is_on_screen, made, since: Instant::now(), cancelled }
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }

    pub fn start(self: Arc<Self>, workshop: &Arc<Workshop>, done: mpsc::Sender<Delivery>) {
        let errand = Errand { job: self, workshop: workshop.clone(), done };
        match errand.job.haste {
            Haste::Draft => errand.send(&workshop.drafts, Duration::ZERO, Errand::draft),
            _ => errand.send(&workshop.intake, Duration::ZERO, Errand::size_up),
        }
    }

    fn deadline(&self, length: Duration) -> Instant {
        self.since
            + match self.haste {
                Haste::InTurn if self.is_on_screen.load(Ordering::Relaxed) => {
                    ON_SCREEN + length * STRETCH
                }
                Haste::InTurn => OFF_SCREEN + length * STRETCH,
                Haste::Next | Haste::Draft => Duration::ZERO,
            }
    }
}

impl Errand {
    fn send(self, lane: &Lane, length: Duration, step: impl FnOnce(Self) + Send + 'static) {
        let job = self.job.clone();
        lane.push(move || job.deadline(length), move || step(self));
    }

    fn draft(self) {
        // If this fails, the checked bake meets the same fault, and reports it.
        let (progress, workshop) = (Yielding(&self.job, &[]), self.workshop.clone());
        let input = contain(|| self.read(&progress)).ok();
        let draft = |input| contain(|| self.bake(input, &self.baker()?.hurried(), &progress));
        if let Some(chains @ Ok(_)) = input.as_ref().map(draft) {
            _ = self.done.send(Delivery { job: self.job.clone(), is_final: false, chains });
        }
        // By then the file may be broken by another save, so it is not read again.
        self.send(&workshop.checks, Duration::ZERO, |errand| errand.check(input));
    }

    /// Delivers what the cache has. Any other model is let go until its turn, to spare memory.
    fn size_up(self) {
        let (workshop, mut length) = (self.workshop.clone(), None);
        let chains = contain(|| {
            let (input, baker) =
                (self.read(&Yielding(&self.job, &[&workshop.drafts]))?, self.baker()?);
            let chains = self.finish(&input, &baker, &FromCache);
            if matches!(chains, Err(BakeError::Cancelled)) {
                length = Some(baker.forecast(input.model(), self.job.path.path())?.time);
            }
            chains
        });
        match length {
            Some(length) => self.send(&workshop.checks, length, |errand| errand.check(None)),
            None => self.deliver(chains),
        }
    }

    fn check(self, input: Option<Input>) {
        let progress = Yielding(&self.job, &[&self.workshop.intake, &self.workshop.drafts]);
        let chains = contain(|| {
            let input = input.map_or_else(|| self.read(&progress), Ok)?;
            self.finish(&input, &self.baker()?, &progress)
        });
        self.deliver(chains);
    }

    fn deliver(&self, chains: Result<Vec<Option<BakeOutput>>, BakeError>) {
        _ = self.done.send(Delivery { job: self.job.clone(), is_final: true, chains });
    }

    fn read(&self, progress: &dyn Progress) -> Result<Input, BakeError> {
        if progress.is_cancelled() {
            return Err(BakeError::Cancelled);
        }
        let Job { path, made, .. } = &*self.job;
        Ok(match made {
            Some(snapshot) => Input::Made(snapshot.model()?.into()),
            None => Input::File(
                Source::read_unbaked(path.path(), &self.workshop.files(path.source()))?.into(),
            ),
        })
    }

    fn baker(&self) -> Result<Baker, BakeError> {
        let source =
            if self.job.made.is_some() { &AssetSourceId::Default } else { self.job.path.source() };
        self.workshop.baker(&self.workshop.files(source))
    }

    fn finish(
        &self,
        input: &Input,
        baker: &Baker,
        progress: &dyn Progress,
    ) -> Result<Vec<Option<BakeOutput>>, BakeError> {
        let chains = self.bake(input, baker, progress)?;
        if let Input::File(source) = input {
            source.warnings().iter().for_each(|warning| warn!("{}: {warning}", self.job.path));
        }
        Ok(chains)
    }

    fn bake(
        &self,
        input: &Input,
        baker: &Baker,
        progress: &dyn Progress,
    ) -> Result<Vec<Option<BakeOutput>>, BakeError> {
        let (model, path) = (input.model(), self.job.path.path());
        let (baked, custom) =
            (baker.bake_model(model, path, progress)?, &self.workshop.custom_attributes);
        Ok(self
            .job
            .orders
            .iter()
            .map(|(_, order)| order.extract_output(model, &baked, custom))
            .collect())
    }
}

impl Input {
    fn model(&self) -> &Model {
        match self {
            Self::File(source) => &source.model,
            Self::Made(model) => model,
        }
    }
}

impl Progress for Yielding<'_> {
    fn is_cancelled(&self) -> bool {
        self.1.iter().for_each(|lane| lane.wait());
        self.0.is_cancelled()
    }
}
