//! When an open workflow is checked, and when it is sealed.

use std::time::{Duration, Instant};

use itertools::Itertools;
use tracebaton_analysis::Due;

use super::{Group, GroupId, Open};
use crate::Settings;

/// A change waits this long for others, so that a burst of requests costs one check.
const CHECK_DELAY: Duration = Duration::from_millis(250);
/// A large workflow that has grown only a little waits this much longer for each of its records,
/// so that checking it takes a small and constant share of the time that it runs for.
const CHECK_DELAY_PER_RECORD: Duration = Duration::from_micros(500);
/// A workflow that is whole and this quiet is most likely over, and may be sealed early.
const RIPE_AFTER: Duration = Duration::from_secs(1);
/// No record stays only in the journal for longer, unless `seal_after` asks for it.
const LONGEST_OPEN: Duration = Duration::from_secs(600);

/// In a cluster no record stays open for longer, since other nodes cannot read it until it is sealed.
pub const SHARED_WITHIN: Duration = Duration::from_secs(2);
/// Nor does a worker seal more often than this for the sake of findings.
const HURRY_EVERY: Duration = Duration::from_millis(200);

impl Group {
    pub fn check_at(&self) -> Option<Instant> {
        let checked = self.checked.as_ref().map_or(0, |checked| checked.records);
        let records = self.fresh.len() + self.sealed.as_ref().map_or(0, |it| it.records.len());
        let patience = if records > checked + checked / 4 { 0 } else { checked as u32 };
        Some(self.changed? + CHECK_DELAY.max(CHECK_DELAY_PER_RECORD * patience))
    }

    /// A workflow that keeps coming back waits twice as long each time, until it stays open.
    fn quiet_time(&self, settings: &Settings) -> Duration {
        let doubled =
            settings.seal_after.saturating_mul(1 << self.revisions().saturating_sub(2).min(20));
        doubled.min(LONGEST_OPEN).max(settings.seal_after)
    }

    pub fn seal_at(&self, settings: &Settings) -> Instant {
        let quiet = self.quiet_time(settings);
        let is_shared = settings.storage.is_cluster();
        let longest = if is_shared { SHARED_WITHIN } else { LONGEST_OPEN.max(quiet) };
        (self.touched + quiet).min(self.opened + longest)
    }

    /// When it may be sealed early, if nothing about it waits for quiet.
    fn ripe_at(&self) -> Option<Instant> {
        let workflow = self.workflow().filter(|it| it.whole && self.changed.is_none())?;
        let dues = workflow.findings.iter().map(|finding| finding.due).chain([workflow.state_due]);
        let ripens = self.revisions() < 2 && dues.into_iter().all(|due| due != Due::WhenQuiet);
        ripens.then(|| self.touched + RIPE_AFTER)
    }
}

impl Settings {
    /// The most that one seal takes on, which bounds how long anything waits behind it.
    pub(crate) fn segment_weight(&self) -> usize {
        (self.memory_budget / 4).min(48 << 20)
    }

    /// Enough ripe workflows to be worth a segment of their own.
    pub(crate) fn ripe_weight(&self) -> usize {
        self.segment_weight() / 2
    }
}

impl Open {
    /// The groups to seal now, if it is time to seal any.
    pub fn due_for_sealing(&self, settings: &Settings, pressed: bool) -> Vec<GroupId> {
        let now = Instant::now();
        // A restart replays the journal from its oldest unsealed record.
        let horizon = self.consumed.saturating_sub(2 * settings.memory_budget as u64);
        let overdue = |it: &Group| {
            it.seal_at(settings) <= now || it.first_position.is_some_and(|at| at < horizon)
        };
        let ripe = |it: &Group| it.ripe_at().is_some_and(|at| at <= now);
        let ripe_weight: usize =
            self.groups.values().filter(|it| ripe(it)).map(Group::weight).sum();
        if !(pressed || ripe_weight >= settings.ripe_weight() || self.groups.values().any(overdue))
        {
            let is_time = self.hurry_at(now) <= now;
            return first_segment(
                self.groups.values().filter(|it| is_time && it.hurried),
                settings,
            );
        }
        // Those half way to quiet go along, so that segments are few.
        let half_quiet = |it: &Group| match settings.storage.is_cluster() {
            true => it.hurried || it.opened + SHARED_WITHIN / 4 <= now,
            false => it.touched + it.quiet_time(settings) / 2 <= now,
        };
        let wanted =
            self.groups.values().filter(|it| pressed || overdue(it) || ripe(it) || half_quiet(it));
        first_segment(
            wanted.sorted_by_cached_key(|it| (!overdue(it), !ripe(it), it.touched)),
            settings,
        )
    }

    fn hurry_at(&self, now: Instant) -> Instant {
        self.sealed_at.map_or(now, |at| at + HURRY_EVERY)
    }

    /// When there is next something to do, if no record arrives.
    pub fn next_deadline(&self, settings: &Settings) -> Option<Instant> {
        let (now, clock) = (Instant::now(), crate::now());
        let could_ripen =
            self.groups.values().map(Group::weight).sum::<usize>() >= settings.ripe_weight();
        let deadlines = |group: &Group| {
            let ripe_at = group.ripe_at().filter(|at| could_ripen && *at > now);
            let publish_at = group.publish_at.map(|at| now + at.since(clock).min(LONGEST_OPEN));
            let hurry_at = group.hurried.then(|| self.hurry_at(now));
            [Some(group.seal_at(settings)), group.check_at().or(publish_at), ripe_at, hurry_at]
        };
        self.groups.values().flat_map(deadlines).flatten().min()
    }
}

/// As many of the groups as fill one segment.
pub fn first_segment<'a>(
    groups: impl Iterator<Item = &'a Group>,
    settings: &Settings,
) -> Vec<GroupId> {
    let mut weight = 0;
    let fits = |group: &&Group| {
        weight += group.weight().max(group.sealed_weight());
        weight < settings.segment_weight()
    };
    groups.take_while_inclusive(fits).map(|group| group.id).collect()
}
