//! The way in: a memory budget ahead of the journal, and an inbox behind it.

use std::time::Duration;

use foldhash::HashSet;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tracebaton_analysis::join;
use tracebaton_model::{Origin, Record};

use crate::journal::Position;
use crate::segment::reading_weight;
use crate::{Error, Project, Result, Shares, Store, boxed};

/// Long enough for a seal to make room, and well within an exporter's timeout.
const PATIENCE: Duration = Duration::from_secs(2);

/// The records of one request, which share a receipt.
pub struct Delivery {
    pub project: Project,
    pub records: Vec<Record>,
    /// Where it lies in the journal.
    pub place: std::ops::Range<Position>,
    /// Whether it was read back from the journal at start-up.
    pub replayed: bool,
    /// The memory that its records hold or, if that is more, the workflows that they may open.
    pub weight: usize,
}

impl Delivery {
    pub fn new(project: Project, records: Vec<Record>) -> Self {
        let emitters = records.chunk_by(Record::shares_emitter).map(|run| run[0].emitter());
        let weight = records.iter().map(Record::memory_size).sum::<usize>()
            + emitters.map(|emitter| emitter.memory_size()).sum::<usize>();
        let homes: HashSet<_> = records.iter().filter_map(join::home).collect();
        let weight = weight.max(homes.len() * reading_weight(0));
        Self { project, records, place: 0..0, replayed: false, weight }
    }
}

pub struct Intake {
    budget: usize,
    /// The memory held by the inbox and by open workflows.
    held: watch::Sender<Shares>,
    /// What the control point has been let store beyond the budget, since there last was room.
    overdraft: Mutex<Shares>,
    inbox: Mutex<Vec<Delivery>>,
    pub arrived: Notify,
}

impl Intake {
    pub fn new(budget: usize) -> Self {
        Self {
            budget,
            held: watch::Sender::default(),
            overdraft: Mutex::default(),
            inbox: Mutex::default(),
            arrived: Notify::new(),
        }
    }

    /// Takes a delivery that is in the journal. Called in journal order.
    pub fn deliver(&self, delivery: Delivery) {
        let mut inbox = self.inbox.lock();
        // Those who wait for room need not hear that there is less.
        self.held.send_if_modified(|held| {
            held.add(&delivery.project, delivery.weight);
            false
        });
        inbox.push(delivery);
        self.arrived.notify_one();
    }

    pub fn take(&self) -> Vec<Delivery> {
        std::mem::take(&mut self.inbox.lock())
    }

    /// Notes what open workflows now hold, which is all that is left of what was taken.
    pub fn reweigh(&self, mut held: Shares) {
        let inbox = self.inbox.lock();
        inbox.iter().for_each(|delivery| held.add(&delivery.project, delivery.weight));
        if held.total() < self.budget {
            *self.overdraft.lock() = Shares::default();
        }
        self.held.send_replace(held);
    }

    fn has_room(&self, held: &Shares, project: &Project) -> bool {
        held.has_room(project, self.budget)
    }

    /// Lets the control point's records have up to a quarter more than the budget, so that a flood
    /// of telemetry does not stop agents. False for any others.
    fn overdraws(&self, project: &Project, records: &[Record]) -> bool {
        let mut overdraft = self.overdraft.lock();
        let is_granted = records.iter().all(|it| it.receipt().origin == Origin::ControlPoint)
            && overdraft.has_room(project, self.budget / 4);
        if is_granted {
            overdraft.add(project, records.iter().map(Record::memory_size).sum());
        }
        is_granted
    }

    pub fn held(&self) -> usize {
        self.held.borrow().total()
    }

    /// Waits until less than the budget is held.
    pub async fn room(&self) {
        drop(self.held.subscribe().wait_for(|held| held.total() < self.budget).await);
    }

    /// Whether sealing should hurry, so that senders need not wait.
    pub fn is_pressed(&self) -> bool {
        self.held() > self.budget / 4 * 3
    }
}

impl Store {
    /// Waits briefly for room in the memory budget. Call it before decoding a request, so that
    /// refusing one costs nothing.
    pub async fn admit(&self, project: &Project) -> Result<()> {
        let mut held = self.intake.held.subscribe();
        let room = held.wait_for(|held| self.intake.has_room(held, project));
        tokio::time::timeout(PATIENCE, room).await.map(drop).map_err(|_| Error::Busy)
    }

    /// Masks and stores records that share one receipt, and returns once they are on disk.
    #[boxed]
    pub async fn append(&self, project: &Project, mut records: Vec<Record>) -> Result<()> {
        if self.stop.is_cancelled() {
            return Err(Error::Closed);
        }
        if records.is_empty() {
            return Ok(());
        }
        let has_room = self.intake.has_room(&self.intake.held.borrow(), project);
        if !(has_room || self.intake.overdraws(project, &records)) {
            self.admit(project).await?;
        }
        let screened = self.erasures_begun();
        self.screen(project, &mut records).await?;
        if records.is_empty() {
            return Ok(());
        }
        self.journal.append(project, records, screened).await
    }
}
