//! What stands in for the one machine's lock: a node claims what it is about to change.
//!
//! Workers claim the keys and the sealed workflows of one seal, so they seal side by side, and one
//! whose workflow is in another's hands leaves it for its next seal. Rewrites and removals claim
//! everything, and only for their commit. Claims are granted in the order asked, so none starves.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_64;

use super::membership::{Claims, Membership};
use crate::catalog::ClaimKind;
use crate::open::{Group, GroupId, Open};
use crate::{Result, Store};

const ASK_EVERY: Duration = Duration::from_millis(15);

/// Released when dropped.
pub struct Claim {
    claims: Arc<Claims>,
    serial: i64,
    place: i64,
}

impl Claim {
    /// Made before its row is, since a commit that seems to fail may not have.
    fn new(membership: &Membership, kind: ClaimKind) -> Self {
        let (issued, held) = &mut *membership.claims.held.lock();
        *issued += 1;
        held.insert(*issued, kind);
        Self { claims: membership.claims.clone(), serial: *issued, place: 0 }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.claims.held.lock().1.remove(&self.serial);
        self.claims.released.notify_one();
    }
}

/// The groups that may be sealed.
pub struct Claimed {
    pub ids: Vec<GroupId>,
    /// The number after which their seals come, if not the ledger's last.
    pub last_seal: Option<u64>,
    _claim: Option<Claim>,
}

impl Store {
    /// `None` on one machine.
    pub(crate) async fn claim(&self, kind: ClaimKind) -> Result<Option<Claim>> {
        let Some((membership, _)) = self.cluster() else { return Ok(None) };
        let mut claim = Claim::new(membership, kind);
        let mut transaction = self.catalog.begin().await?;
        claim.place = transaction.add_claim(claim.serial, kind, &[]).await?;
        transaction.commit().await?;
        self.await_grant(&claim).await.map(|()| Some(claim))
    }

    /// Fails if the claim has gone with this node's lease.
    pub(crate) async fn await_grant(&self, claim: &Claim) -> Result<()> {
        while !self.catalog.is_granted(claim.place).await? {
            tokio::time::sleep(ASK_EVERY).await;
        }
        self.load_tombstones().await
    }

    /// Those of the groups that no other worker is sealing a part of, each tied to what is sealed
    /// of its workflow now. On one machine that is all of them, as they are.
    pub(crate) async fn claim_groups(&self, open: &mut Open, ids: &[GroupId]) -> Result<Claimed> {
        let Some((membership, _)) = self.cluster().filter(|_| !ids.is_empty()) else {
            return Ok(Claimed { ids: ids.into(), last_seal: None, _claim: None });
        };
        let mut claim = Claim::new(membership, ClaimKind::Workflows);
        let mut transaction = self.catalog.begin().await?;
        let taken = transaction.claimed_by_others().await?;
        let groups = ids.iter().map(|id| &open.groups[id]);
        let free = groups.filter(|group| !marks(group).any(|it| taken.contains(&it))).collect_vec();
        if free.is_empty() {
            drop(transaction);
            tokio::time::sleep(super::PAUSE).await;
            return Ok(Claimed { ids: Vec::new(), last_seal: None, _claim: None });
        }
        let claimed = free.iter().flat_map(|group| marks(group)).collect_vec();
        let mut ids = free.iter().map(|group| group.id).collect_vec();
        claim.place = transaction.add_claim(claim.serial, ClaimKind::Workflows, &claimed).await?;
        let last_seal = Some(transaction.reserve_seals(ids.len()).await?);
        transaction.commit().await?;
        self.await_grant(&claim).await?;

        self.refresh_bases(open, &ids).await?;
        // One that turns out to continue a workflow outside the claim waits for the next.
        let claimed: HashSet<_> = claimed.into_iter().collect();
        let is_covered = |group: &Group| marks(group).all(|it| claimed.contains(&it));
        // After an erasure the worker starts afresh, and screens its records again.
        let is_screened = open.screened == self.erasures_begun();
        ids.retain(|id| is_screened && open.groups.get(id).is_some_and(is_covered));
        Ok(Claimed { ids, last_seal, _claim: Some(claim) })
    }

    /// Catches up with what other nodes have sealed, merged, rewritten and removed.
    async fn refresh_bases(&self, open: &mut Open, ids: &[GroupId]) -> Result<()> {
        let groups = || ids.iter().map(|id| &open.groups[id]);
        let numbers = groups().flat_map(|group| &group.bases).map(|it| it.number).collect_vec();
        let keys = groups().flat_map(|it| it.keys.iter().map(|key| (it.project.clone(), *key)));
        let keys = keys.into_group_map();
        let current = self.catalog.revisions(&numbers).await?;
        let mut current = current.into_iter().map(|it| (it.number, it)).collect();
        ids.iter().for_each(|id| open.renew_bases(*id, &mut current));
        for (project, keys) in keys {
            open.tie(&project, self.catalog.resolve(&project, &keys).await?);
        }
        Ok(())
    }
}

/// Two that collide by chance cost only a wait.
fn marks(group: &Group) -> impl Iterator<Item = u64> {
    let keys = group.keys.iter().map(|key| xxh3_64(key.as_bytes()));
    keys.chain(group.bases.iter().map(|base| base.number as u64))
}
