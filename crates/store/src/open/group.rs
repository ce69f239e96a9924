//! One open workflow.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use tracebaton_analysis::join::Key;
use tracebaton_analysis::{Moment, Workflow, WorkflowId};
use tracebaton_model::{Record, Timestamp};

use super::GroupId;
use crate::Project;
use crate::catalog::{Listing, Publication, Revision};
use crate::journal::Position;
use crate::segment::{Number, reading_weight};

pub struct Group {
    pub id: GroupId,
    pub project: Project,
    pub keys: Vec<Key>,
    /// The sealed workflows that it continues; several if it has merged them.
    pub bases: Vec<Revision>,
    /// Their records, once read.
    pub sealed: Option<Sealed>,
    pub fresh: Vec<Record>,
    pub fresh_weight: usize,
    /// Where its earliest fresh record lies in the journal.
    pub first_position: Option<Position>,
    pub opened: Instant,
    pub touched: Instant,
    /// Whether it gets a new revision even if it has no new records.
    pub reopened: bool,
    /// When it first differed from its last check.
    pub changed: Option<Instant>,
    pub checked: Option<Box<Checked>>,
    /// When its findings next need writing to the catalog.
    pub publish_at: Option<Timestamp>,
    /// Whether a finding should not wait for its usual seal, in a cluster.
    pub hurried: bool,
    /// The ids under which the catalog may hold findings of it.
    pub former_ids: Vec<WorkflowId>,
    /// Whether an earlier run may have published findings under any of its keys.
    pub replayed: bool,
    /// The numbers under which the catalog lists it, and whether as it now stands.
    pub listed: Vec<Number>,
    pub listing_is_current: bool,
}

#[derive(Default)]
pub struct Sealed {
    pub records: Vec<Record>,
    /// What was derived from them, if some of their content is gone.
    pub carried: Vec<Workflow>,
}

pub struct Checked {
    /// `None` for logs that join nothing.
    pub workflow: Option<Workflow>,
    pub rules_version: i64,
    /// False if its sealed part was too large or too damaged to be read with it.
    pub complete: bool,
    pub records: usize,
}

impl Group {
    pub fn new(id: GroupId, project: Project) -> Self {
        let now = Instant::now();
        Self {
            id,
            project,
            keys: Vec::new(),
            bases: Vec::new(),
            sealed: None,
            fresh: Vec::new(),
            fresh_weight: 0,
            first_position: None,
            opened: now,
            touched: now,
            reopened: false,
            changed: Some(now),
            checked: None,
            publish_at: None,
            hurried: false,
            former_ids: Vec::new(),
            replayed: false,
            listed: Vec::new(),
            listing_is_current: false,
        }
    }

    pub fn add(&mut self, record: Record, position: Position, now: Instant, replayed: bool) {
        self.fresh_weight += record.memory_size();
        self.fresh.push(record);
        self.first_position.get_or_insert(position);
        self.changed.get_or_insert(now);
        self.touched = now;
        self.replayed |= replayed;
    }

    pub fn absorb(&mut self, mut other: Self) {
        self.keys.append(&mut other.keys);
        self.fresh.append(&mut other.fresh);
        self.former_ids.append(&mut other.former_ids);
        self.listed.append(&mut other.listed);
        self.fresh_weight += other.fresh_weight;
        self.first_position = self.first_position.into_iter().chain(other.first_position).min();
        self.opened = self.opened.min(other.opened);
        self.touched = self.touched.max(other.touched);
        self.reopened |= other.reopened;
        self.hurried |= other.hurried;
        self.replayed |= other.replayed;
        self.changed.get_or_insert_with(Instant::now);
        other.bases.into_iter().for_each(|base| self.attach(base));
    }

    pub fn attach(&mut self, base: Revision) {
        self.former_ids.extend(base.id);
        self.listed.extend(base.id.map(|_| base.number));
        self.bases.push(base);
        self.sealed = None;
        self.changed.get_or_insert_with(Instant::now);
    }

    /// What it costs to move the group into another.
    pub fn size(&self) -> usize {
        self.keys.len() + self.fresh.len() + self.bases.len()
    }

    pub fn sealed_weight(&self) -> usize {
        self.bases.iter().map(|base| base.weight).sum()
    }

    /// The memory that it holds.
    pub fn weight(&self) -> usize {
        let handoffs = self.workflow().map_or(0, |it| it.handoffs.len());
        let findings = self.workflow().map_or(0, |it| size_of_val(&it.findings[..]));
        let sealed = self.sealed.as_ref().map_or(0, |_| self.sealed_weight());
        reading_weight(handoffs) + findings + self.fresh_weight + sealed
    }

    /// The sealed workflow whose number it keeps.
    pub fn main_base(&self) -> Option<&Revision> {
        self.bases.iter().max_by_key(|base| (base.weight, base.number))
    }

    pub fn number(&self) -> Number {
        self.main_base().map_or(self.id, |base| base.number)
    }

    /// How many times it has been sealed.
    pub fn revisions(&self) -> u32 {
        self.bases.iter().map(|base| base.version.revision).max().unwrap_or(0)
    }

    pub fn records(&self) -> Cow<'_, [Record]> {
        match &self.sealed {
            Some(sealed) => [&sealed.records[..], &self.fresh].concat().into(),
            None => self.fresh[..].into(),
        }
    }

    /// Whether its last check took in all its records.
    pub fn is_read(&self) -> bool {
        self.checked.as_ref().is_some_and(|checked| checked.complete)
    }

    /// Its latest reading, if that took in all its records.
    pub fn workflow(&self) -> Option<&Workflow> {
        self.checked.as_ref().filter(|checked| checked.complete)?.workflow.as_ref()
    }

    pub fn moment(&self, quiet_after: Duration) -> Moment {
        let now = crate::now();
        // A note on a finished workflow does not set it running again.
        let noted = !self.fresh.is_empty() && self.fresh.iter().all(Record::is_evaluation);
        let finished = self.main_base().filter(|base| noted && base.state_at <= now);
        let quiet_at = now + quiet_after - self.touched.elapsed();
        Moment { now, quiet_at: finished.map_or(quiet_at, |base| base.last_received) }
    }

    pub fn is_due_for_publishing(&self, now: Timestamp) -> bool {
        self.changed.is_none() && self.publish_at.is_some_and(|at| at <= now)
    }

    /// Its findings are dealt with up to `now`, and next need it when one comes due.
    pub fn await_deadlines(&mut self, now: Timestamp, quiet_after: Duration) {
        let (moment, findings) = (self.moment(quiet_after), self.workflow().map(|it| &it.findings));
        let deadlines = findings.into_iter().flatten().map(|it| moment.time_of(it.due));
        self.publish_at = deadlines.filter(|time| *time > now).min();
    }

    pub fn publication(&self, moment: Moment) -> Option<Publication<'_>> {
        let findings = self.workflow().map_or(&[][..], |workflow| &workflow.findings);
        self.is_read().then_some(Publication { findings, former_ids: &self.former_ids, moment })
    }

    pub fn listing(&self, moment: Moment, sealing: bool) -> Option<Listing<'_>> {
        let workflow = self.workflow()?;
        let keys: foldhash::HashSet<_> = self.keys.iter().collect();
        let tasks = workflow.handoffs.iter().filter_map(|handoff| handoff.task_id.as_deref());
        Some(Listing {
            number: self.number(),
            workflow,
            state_at: moment.time_of(workflow.state_due),
            local_tasks: tasks.filter(|task| !keys.contains(&Key::named(task))).collect(),
            sealed: sealing || !self.bases.is_empty(),
        })
    }

    /// The numbers under which it is listed but should no longer be.
    pub fn delisted(&self) -> impl Iterator<Item = Number> {
        let kept = self.workflow().map(|_| self.number());
        self.listed.iter().copied().filter(move |number| self.is_read() && kept != Some(*number))
    }
}
