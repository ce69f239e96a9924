//! Legal holds, which outrank retention, sampling and erasure.

use serde::{Deserialize, Serialize};
use tracebaton_analysis::WorkflowId;
use tracebaton_analysis::join::Key;
use tracebaton_model::{Timestamp, TraceId, hex_id};
use utoipa::ToSchema;

use super::Target;
use crate::{Project, Result, Store, boxed, now};

hex_id!(
    /// Identifies a legal hold.
    HoldId, 8, "hold id"
);

/// It attaches to traces, so it follows them into any workflow that they turn out to be part of.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Hold {
    pub id: HoldId,
    pub reason: String,
    pub placed_at: Timestamp,
    pub workflow_ids: Vec<WorkflowId>,
    pub trace_ids: Vec<TraceId>,
}

impl Store {
    /// Holds the workflows that `target` is about now. `None` if there are none.
    #[boxed]
    pub async fn place_hold(
        &self,
        project: &Project,
        target: &Target,
        reason: &str,
    ) -> Result<Option<Hold>> {
        let affected = self.survey(project, target).await?.affected;
        let hold = Hold {
            id: HoldId::from_hash(tracebaton_ledger::random()),
            reason: self.masker(project).await?.mask_text(reason).into_owned(),
            placed_at: now(),
            workflow_ids: affected.iter().filter_map(|it| it.workflow_id).collect(),
            trace_ids: affected.iter().flat_map(|it| it.trace_ids.clone()).collect(),
        };
        let keys: Vec<Key> =
            affected.into_iter().flat_map(|it| [it.keys, it.replies].concat()).collect();
        if keys.is_empty() {
            return Ok(None);
        }
        // Every removal looks at the holds under this lock.
        let _open = self.lock_while_running().await?;
        let mut transaction = self.catalog.begin().await?;
        transaction.place_hold(project, &hold, &keys).await?;
        transaction.commit().await.map(|()| Some(hold))
    }

    pub async fn holds(&self, project: &Project) -> Result<Vec<Hold>> {
        self.catalog.holds(project).await
    }

    /// The hold that was released, if the project had it.
    #[boxed]
    pub async fn release_hold(&self, project: &Project, id: HoldId) -> Result<Option<Hold>> {
        let mut transaction = self.catalog.begin().await?;
        let hold = transaction.release_hold(project, id).await?;
        transaction.commit().await.map(|()| hold)
    }
}
