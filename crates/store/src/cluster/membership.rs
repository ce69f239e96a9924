//! A node's lease on a PostgreSQL catalog, and the duties that follow from who else has one.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use crate::catalog::{Catalog, ClaimKind, Leases, Node, NodeId, Transaction};
use crate::open::Numbers;
use crate::{Error, NodeRole, Result, Settings, Store};

const LEASE: Duration = Duration::from_secs(4);
const RENEW_EVERY: Duration = Duration::from_millis(500);
/// How many numbers a node takes at a time.
const NUMBERS: i64 = 1 << 28;

pub struct Membership {
    leases: Leases,
    /// `None` for a node whose journal is in its data folder, and which must therefore be alone.
    pub partitions: Option<usize>,
    is_worker: bool,
    numbers: Numbers,
    last_number: AtomicI64,
    pub(super) duties: watch::Sender<Duties>,
    pub(super) claims: Arc<Claims>,
    /// When the catalog last failed this node.
    cut_off: Mutex<Option<Instant>>,
}

/// Every node works these out alike from the list of nodes.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Duties {
    pub nodes: Vec<NodeId>,
    pub partitions: Vec<usize>,
    /// The node's id, if it is the oldest worker and so does the chores that need doing once.
    pub leading: Option<NodeId>,
}

/// This node's claims. One that is no longer held leaves the catalog at the next renewal.
#[derive(Default)]
pub(super) struct Claims {
    /// The last serial number given out, and the claims that are held.
    pub held: Mutex<(i64, BTreeMap<i64, ClaimKind>)>,
    pub released: Notify,
}

impl Duties {
    fn of(node: NodeId, nodes: &[Node], partitions: usize) -> Self {
        let workers: Vec<_> = nodes.iter().filter(|it| it.is_worker).map(|it| it.id).collect();
        let owners = workers.iter().cycle().take(partitions).enumerate();
        Self {
            nodes: nodes.iter().map(|it| it.id).collect(),
            partitions: owners.filter(|(_, owner)| **owner == node).map(|(it, _)| it).collect(),
            leading: workers.first().copied().filter(|oldest| *oldest == node),
        }
    }
}

impl Membership {
    /// `None` for a catalog in the data folder, whose lock does the same job.
    pub async fn join(
        catalog: &Catalog,
        settings: &Settings,
        numbers: &Numbers,
    ) -> Result<Option<Self>> {
        let Some(leases) = catalog.leases() else { return Ok(None) };
        let mut membership = Self {
            leases,
            partitions: None,
            is_worker: settings.cluster.has(NodeRole::Worker),
            numbers: numbers.clone(),
            last_number: AtomicI64::new(0),
            duties: watch::Sender::default(),
            claims: Arc::default(),
            cut_off: None.into(),
        };
        let wanted =
            settings.storage.is_cluster().then(|| settings.cluster.partitions.get().into());
        let started = Instant::now();
        loop {
            let mut transaction = catalog.begin().await?;
            transaction.evict_lapsed().await?;
            let partitions = match (transaction.partitions().await?, wanted) {
                (Some(_), None) => return Err(refusal(IS_A_CLUSTER)),
                (Some(partitions), Some(_)) => Some(partitions),
                // This may be the same node as before a crash, whose lease has yet to lapse.
                (None, _) if transaction.has_nodes().await? => {
                    if started.elapsed() > LEASE + RENEW_EVERY {
                        return Err(refusal(IS_IN_USE));
                    }
                    drop(transaction);
                    sleep(RENEW_EVERY).await;
                    continue;
                }
                (None, wanted) => wanted,
            };
            if let Some(partitions) = partitions {
                transaction.set_partitions(partitions).await?;
                membership.partitions = Some(partitions as usize);
            }
            membership.enlist(catalog, transaction).await?;
            return Ok(Some(membership));
        }
    }

    async fn enlist(&self, catalog: &Catalog, mut transaction: Transaction) -> Result<()> {
        let node = transaction.add_node(LEASE).await?;
        self.take_numbers(transaction).await?;
        catalog.act_as(node);
        Ok(())
    }

    async fn take_numbers(&self, mut transaction: Transaction) -> Result<()> {
        let first = transaction.reserve_numbers(NUMBERS).await?;
        transaction.commit().await?;
        self.numbers.skip_to(first);
        self.last_number.store(first + NUMBERS, SeqCst);
        Ok(())
    }

    /// Runs until it is dropped.
    pub async fn keep(&self, catalog: &Catalog) {
        // Apart, since the second may wait for a transaction that a stalled node holds up.
        let renewing = async {
            loop {
                let renewed = timeout(LEASE, self.renew(catalog)).await;
                let renewed = renewed.map(|it| it.map_err(|error| error.to_string()));
                if let Err(error) = renewed.unwrap_or_else(|late| Err(late.to_string())) {
                    let before = self.cut_off.lock().replace(Instant::now());
                    if before.is_none_or(|at| at.elapsed() > 2 * LEASE) {
                        tracing::warn!("this node's lease could not be renewed: {error}");
                    }
                }
                drop(timeout(RENEW_EVERY, self.claims.released.notified()).await);
            }
        };
        let tending = async {
            loop {
                sleep(RENEW_EVERY).await;
                if let Err(error) = self.tend(catalog).await {
                    tracing::debug!("the list of nodes could not be tended: {error}");
                }
            }
        };
        futures::future::join(renewing, tending).await;
    }

    async fn renew(&self, catalog: &Catalog) -> Result<()> {
        let claims = {
            let (issued, held) = &*self.claims.held.lock();
            (*issued, held.keys().copied().collect())
        };
        let node = catalog.node();
        self.leases.renew((node, self.is_worker), LEASE, claims).await?;
        let (nodes, partitions) = (self.leases.nodes().await?, self.partitions.unwrap_or(0));
        let duties = Duties::of(node, &nodes, partitions);
        self.duties.send_if_modified(|old| std::mem::replace(old, duties) != *old);
        Ok(())
    }

    async fn tend(&self, catalog: &Catalog) -> Result<()> {
        // Another node may have written since, which one that is alone does not allow for.
        if self.partitions.is_none() {
            return self.top_up(catalog).await;
        }
        let nodes = self.leases.nodes().await?;
        if !nodes.iter().any(|it| it.id == catalog.node()) {
            // Work that began under the old lease must fail under it, and not go on under the new.
            if self.claims.held.lock().1.values().all(|kind| *kind == ClaimKind::Backup) {
                tracing::warn!(
                    "this node was evicted while it was stalled or cut off, and rejoins"
                );
                self.duties.send_replace(Duties::default());
                self.enlist(catalog, catalog.begin_as_nobody().await?).await?;
            }
        } else if nodes.iter().any(|it| it.has_lapsed)
 // After an outage every lease has lapsed, so the others get time to renew theirs.
 && self.cut_off.lock().is_none_or(|at| at.elapsed() > LEASE)
        {
            let mut transaction = catalog.begin().await?;
            let evicted = transaction.evict_lapsed().await?;
            transaction.commit().await?;
            evicted.iter().for_each(|id| tracing::warn!("evicted node {id}, whose lease lapsed"));
        }
        self.top_up(catalog).await
    }

    async fn top_up(&self, catalog: &Catalog) -> Result<()> {
        if self.last_number.load(SeqCst) - self.numbers.next() < NUMBERS / 2 {
            self.take_numbers(catalog.begin().await?).await?;
        }
        Ok(())
    }

    /// Hands this node's duties on now, and not when its lease lapses.
    pub async fn leave(&self, catalog: &Catalog) -> Result<()> {
        self.leases.leave(catalog.node()).await
    }
}

impl Store {
    pub(crate) fn keep_lease(self: &Arc<Self>) {
        let store = self.clone();
        tokio::spawn(async move {
            let keeping = store.membership.as_ref()?.keep(&store.catalog);
            store.stopped.run_until_cancelled(keeping).await
        });
    }
}

const IS_A_CLUSTER: &str = "is a cluster's; set `storage.journal` and `storage.objects` to join it";
const IS_IN_USE: &str = "is in use by a node whose journal is in its data folder; \
    nodes can share a catalog only if they all share `storage.journal` too";

fn refusal(cause: &str) -> Error {
    Error::Storage(format!("`storage.catalog` {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_partition_has_one_worker_and_the_oldest_leads() {
        let nodes = [(2, false), (5, true), (7, true), (8, true)];
        let nodes = nodes.map(|(id, is_worker)| Node { id, is_worker, has_lapsed: false });
        let duties = [2, 5, 7, 8, 9].map(|node| Duties::of(node, &nodes, 4));
        let partitions: [&[usize]; 5] = [&[], &[0, 3], &[1], &[2], &[]];
        assert_eq!(duties.each_ref().map(|it| &it.partitions[..]), partitions);
        assert_eq!(duties.map(|it| it.leading), [None, Some(5), None, None, None]);
    }
}
