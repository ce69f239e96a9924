//! The store's background work. It runs when records arrive or a deadline falls, and not otherwise.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::select;
use itertools::Itertools;
use tokio::runtime::Handle;
use tokio::task::{block_in_place, spawn_blocking};
use tokio_util::sync::CancellationToken;

use crate::journal::JournalFile;
use crate::open::Open;
use crate::{Error, Result, Store, boxed};

/// The least time between two passes, so that each deals with many requests.
const PAUSE: Duration = Duration::from_millis(50);
const RETRY_AFTER: Duration = Duration::from_secs(1);
/// Between two seals, readers are given this long, a few times over if they go on.
const READERS_TURN: Duration = Duration::from_millis(10);
const MOST_READERS_TURNS: usize = 5;

impl Store {
    /// Puts what an earlier run had not sealed back into open workflows, within the memory budget.
    pub(crate) async fn recover(&self, files: Vec<JournalFile>) -> Result<()> {
        let mut transaction = self.catalog.begin().await?;
        transaction.forget_unsealed_summaries().await?;
        transaction.commit().await?;
        self.remove_unlisted_segments().await?;
        let mut open = self.open.lock().await;
        for file in &files {
            block_in_place(|| file.read())?.into_iter().for_each(|it| self.intake.deliver(it));
            self.catch_up(&mut open).await?;
            open.consumed = file.end();
            while self.intake.is_pressed() {
                let ids = open.due_for_sealing(&self.settings, true);
                // On a full disk the server must still start, so that room can be made.
                if let Err(error) = self.seal(&mut open, &ids, false).await {
                    tracing::error!("sealing failed during recovery: {error}");
                    break;
                }
            }
        }
        Ok(())
    }

    pub(crate) async fn keep(self: Arc<Self>) {
        loop {
            let next = {
                let mut open = self.open.lock().await;
                if self.stop.is_cancelled() {
                    return;
                }
                self.step(&mut open).await
            };
            self.stop.run_until_cancelled(self.wait(next)).await;
        }
    }

    pub(crate) async fn step(&self, open: &mut Open) -> Next {
        self.pass(open).await.unwrap_or_else(|error| {
            tracing::error!("background work failed, and will be retried: {error}");
            Next::Retry
        })
    }

    pub(crate) async fn wait(&self, next: Next) {
        let arrived = self.intake.arrived.notified();
        match next {
            Next::Now => return self.let_readers_finish().await,
            Next::Retry => return tokio::time::sleep(RETRY_AFTER).await,
            Next::At(deadline) => drop(tokio::time::timeout_at(deadline.into(), arrived).await),
            Next::OnArrival => arrived.await,
        }
        if !self.intake.is_pressed() {
            tokio::time::sleep(PAUSE).await;
        }
    }

    /// A read takes the lock several times, and would otherwise wait for a seal each time.
    async fn let_readers_finish(&self) {
        for _ in 0..MOST_READERS_TURNS {
            if self.open.is_free() {
                return;
            }
            drop(self.open.lock().await);
            tokio::time::sleep(READERS_TURN).await;
        }
    }

    /// One bounded piece of each kind of work, so that readers never wait long for the lock.
    #[boxed]
    async fn pass(&self, open: &mut Open) -> Result<Next> {
        self.catch_up(open).await?;
        // Before sealed records are read back, so that no request is let into their room.
        self.reweigh(open);
        let now = Instant::now();
        let due = open.groups.values().filter(|it| it.check_at().is_some_and(|at| at <= now));
        self.check(open, &due.map(|group| group.id).collect_vec()).await?;
        self.reweigh(open);
        match self.is_cluster() {
            true => self.hurry_findings(open).await?,
            false => self.publish_findings(open).await?,
        }
        self.queue_forwards(open).await?;

        let due = open.due_for_sealing(&self.settings, self.intake.is_pressed());
        if !due.is_empty() {
            self.seal(open, &due, false).await?;
            // Compaction's trouble must not hold up sealing. In a cluster it is the leader's.
            if !self.is_cluster()
                && let Err(error) = self.compact(open, false).await
            {
                tracing::error!("compaction failed: {error}");
            }
            return Ok(Next::Now);
        }
        if let Some(deadline) = open.next_deadline(&self.settings) {
            return Ok(Next::At(deadline));
        }
        if self.revise_stale(open).await? {
            return Ok(Next::Now);
        }
        self.journal.trim(open.sealed_up_to()).await?;
        self.catalog.checkpoint().await?;
        Ok(Next::OnArrival)
    }

    /// Reads the next few stale workflows again. False once there are none.
    #[boxed]
    async fn revise_stale(&self, open: &mut Open) -> Result<bool> {
        let Some(after) = open.stale_after else { return Ok(false) };
        let mut weight = 0;
        let stale = self.catalog.stale_revisions(after).await?.into_iter();
        let stale = stale.take_while_inclusive(|(_, revision)| {
            weight += revision.weight;
            weight < self.settings.segment_weight()
        });
        let stale = stale.collect_vec();
        let Some(last) = stale.last().map(|(_, revision)| revision.number) else {
            open.stale_after = None;
            return Ok(false);
        };
        stale.into_iter().for_each(|(project, revision)| open.reopen(&project, revision));
        self.seal_everything(open, true).await?;
        open.stale_after = Some(last);
        Ok(true)
    }

    /// Seals everything, revises what is stale, applies retention and compacts, and returns when
    /// that is done.
    pub async fn maintain(self: &Arc<Self>) -> Result<()> {
        let store = self.clone();
        uninterrupted(async move {
            store.settle().await?;
            store.seal_everything(&mut *store.open.lock().await, true).await?;
            while store.revise_stale(&mut *store.open.lock().await).await? {}
            store.persistently(|| store.apply_retention()).await?;
            while store.persistently(|| store.compact_aside(true)).await? {}
            store.commit_audit().await?;
            store.catalog.checkpoint().await
        })
        .await
    }
}

/// Runs work that changes segments to its end, even if whoever asked for it hangs up.
pub async fn uninterrupted<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    tokio::spawn(work).await.unwrap_or(Err(Error::Closed))
}

/// Runs the store's own work on a thread of its own. On one that serves requests, a millisecond of it
/// can leave nobody watching the sockets, and each thread that it moved to would keep memory for it.
///
/// A panic ends the process. What was open may be half changed, whereas the journal is whole, and a
/// server without this work would take no more records and yet look alive.
pub async fn in_background(work: impl Future<Output = ()> + Send + 'static) {
    let (runtime, dropped) = (Handle::current(), CancellationToken::new());
    // A runtime's end drops this task, so the work stops, and nobody hears of a panic that it causes.
    let _guard = dropped.clone().drop_guard();
    let thread = spawn_blocking(move || {
        runtime.block_on(select(pin!(dropped.cancelled()), Box::pin(work)));
    });
    if thread.await.is_err_and(|ending| ending.is_panic()) {
        tracing::error!("background work has failed; a restart recovers every acknowledged record");
        std::process::abort();
    }
}

pub enum Next {
    Now,
    At(Instant),
    OnArrival,
    Retry,
}
