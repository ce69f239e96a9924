//! A worker: its partitions feed open workflows, which take the same passes as on one machine.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use itertools::Itertools;
use tokio::sync::watch::Receiver;
use tokio::task::JoinSet;
use tracebaton_analysis::Severity;

use super::membership::Duties;
use crate::intake::Delivery;
use crate::open::{Group, Open, SHARED_WITHIN};

use crate::{Error, Result, Store};

const RETRY_AFTER: Duration = Duration::from_millis(500);

impl Store {
    pub(super) async fn work(self: Arc<Self>) {
        let Some((membership, streams)) = self.cluster() else { return };
        let (mut duties, mut led, mut stale_after) = (membership.duties.subscribe(), None, None);
        let mut last_failure = None;
        while !self.stop.is_cancelled() {
            let Duties { partitions, leading, .. } = duties.borrow_and_update().clone();
            let mut open = Open::new(self.open.numbers.clone());
            // A worker reads again what it could not read itself, and a new leader all that is stale.
            let is_new_leader =
                leading.is_some() && leading != std::mem::replace(&mut led, leading);
            open.stale_after = if is_new_leader { Some(0) } else { stale_after };
            let mut tails = JoinSet::new();
            let outcome =
                self.shift(&mut open, &mut tails, (&partitions, leading), &mut duties).await;

            // Whatever was not sealed is still in the streams.
            tails.shutdown().await;
            streams.rewind();
            stale_after = open.stale_after;
            self.abandon(open);
            let failure = outcome.err().map(|error| error.to_string());
            if let Some(cause) = &failure {
                if failure != last_failure {
                    tracing::warn!("this worker will read its partitions again: {cause}");
                }
                self.stop.run_until_cancelled(tokio::time::sleep(RETRY_AFTER)).await;
            }
            last_failure = failure;
        }
    }

    /// Works until the duties change, an erasure begins, a partition fails or the node stops.
    async fn shift(
        self: &Arc<Self>,
        open: &mut Open,
        tails: &mut JoinSet<Result<()>>,
        (partitions, leading): (&[usize], Option<i64>),
        duties: &mut Receiver<Duties>,
    ) -> Result<()> {
        self.load_tombstones().await?;
        open.screened = self.erasures_begun();
        for partition in partitions {
            tails.spawn(self.clone().read_partition(*partition));
        }
        let have_changed = |it: &Duties| it.partitions != partitions || it.leading != leading;
        loop {
            let next = self.step(open).await;
            if open.screened != self.erasures_begun() {
                return Ok(());
            }
            tokio::select! {
                biased;
                Some(ended) = tails.join_next() => return ended.unwrap_or(Err(Error::Closed)),
                () = async { drop(duties.wait_for(have_changed).await) } => return Ok(()),
                () = self.stop.cancelled() => break,
                () = self.wait(next) => {}
            }
        }
        // This may be the last worker.
        tails.shutdown().await;
        self.seal_everything(open, false).await
    }

    async fn read_partition(self: Arc<Self>, partition: usize) -> Result<()> {
        let Some((_, streams)) = self.cluster() else { return Ok(()) };
        let mut tail = streams.tail(partition).await?;
        loop {
            self.intake.room().await;
            let mut arrival = tail.next().await?;
            if arrival.screened < self.erasures_begun() {
                let Delivery { project, mut records, .. } = arrival.delivery;
                self.screen_masked(&project, &mut records).await?;
                arrival.delivery = Delivery::new(project, records);
            }
            streams.deliver(partition, arrival, &self.intake);
        }
    }

    /// Picks for an early seal the groups with a finding to raise, or to withdraw before it shows.
    ///
    /// Findings reach a cluster's catalog only with a seal. A worker sees just its own part of a
    /// workflow, and two that published theirs would undo each other.
    pub(crate) async fn hurry_findings(&self, open: &mut Open) -> Result<()> {
        let (now, quiet) = (crate::now(), self.settings.seal_after);
        let soon = now + 2 * SHARED_WITHIN;
        for (project, ids) in open.pick(|group| group.is_due_for_publishing(now)) {
            let former =
                ids.iter().flat_map(|id| &open.groups[id].former_ids).copied().collect_vec();
            let known = self.catalog.findings_of(&project, &former).await?.into_iter();
            let known = known.into_group_map_by(|it| it.finding.workflow_id);
            let is_pressing = |group: &Group| {
                let known = group.former_ids.iter().filter_map(|id| known.get(id)).flatten();
                let known = known.map(|it| (&it.finding, it.found_at));
                let (moment, findings) =
                    (group.moment(quiet), group.workflow().map(|it| &it.findings));
                let found = findings.into_iter().flatten().map(|it| (it, moment.time_of(it.due)));
                let matters = |severity| severity > Severity::Info;
                let [known, found]: [HashMap<_, _>; 2] = [known.collect_vec(), found.collect_vec()]
                    .map(|all| all.into_iter().filter(|it| matters(it.0.severity)))
                    .map(|all| all.map(|(finding, at)| (finding.id, at)).collect());
                let is_new = |(id, at)| at <= &now && known.get(id).is_none_or(|at| *at > now);
                let is_off = |(id, at)| {
                    at <= &soon && found.get(id).is_none_or(|then| at > &now && *then > soon)
                };
                group.is_read() && (found.iter().any(is_new) || known.iter().any(is_off))
            };
            for id in ids {
                let group = open.group(id);
                group.hurried |= is_pressing(group);
                group.await_deadlines(now, quiet);
            }
        }
        Ok(())
    }
}
