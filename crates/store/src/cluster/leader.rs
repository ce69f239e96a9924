//! The chores that one node does for all: erasure, retention, compaction and tidying.
//!
//! Each is safe on any node, under its claims. Having a leader only saves doing them twice.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::Membership;
use crate::Store;

const COMPACT_EVERY: Duration = Duration::from_secs(2);
const TIDY_EVERY: Duration = Duration::from_secs(3600);

impl Store {
    /// Runs what `work` makes whenever this node leads, and drops it when it no longer does. One
    /// machine always leads.
    pub async fn while_leading<F: Future>(&self, mut work: impl FnMut() -> F) {
        let Some((membership, _)) = self.cluster() else { return drop(work().await) };
        let mut duties = membership.duties.subscribe();
        while let Ok(term) = duties.wait_for(|it| it.leading.is_some()).await.map(|it| it.leading) {
            let working = async {
                work().await;
                std::future::pending::<()>().await;
            };
            let deposed = async { drop(duties.wait_for(|it| it.leading != term).await) };
            tokio::select! { biased; () = deposed => {}, () = working => {} }
        }
    }

    pub(super) async fn lead(self: &Arc<Self>) {
        let Some((membership, _)) = self.cluster() else { return };
        self.while_leading(|| {
            tracing::info!("this node leads the cluster");
            futures::future::join(self.clone().keep_privacy(), self.keep_tidy(membership))
        })
        .await;
    }

    async fn keep_tidy(&self, membership: &Membership) {
        let (mut nodes, mut tidied) = (Vec::new(), Instant::now());
        loop {
            sleep(COMPACT_EVERY).await;
            let present = membership.duties.borrow().nodes.clone();
            let chores = async {
                // A backup keeps replaced objects, and a node that has died or come back may have
                // left some that were never listed.
                if self.catalog.is_being_backed_up().await? {
                    nodes.clear();
                } else if nodes != present || tidied.elapsed() > TIDY_EVERY {
                    self.remove_unlisted_segments().await?;
                    (nodes, tidied) = (present, Instant::now());
                }
                while self.compact_aside(false).await? {}
                crate::Result::<()>::Ok(())
            };
            if let Err(error) = chores.await {
                tracing::warn!("compaction or tidying failed, and will be retried: {error}");
            }
        }
    }
}
