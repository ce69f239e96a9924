//! Gathers one workflow's records with the proofs that they are as they were sealed.

use std::sync::Arc;

use itertools::Itertools;
use tokio::task::block_in_place;
use tracebaton_analysis::join::Key;
use tracebaton_analysis::{Rules, Workflow};
use tracebaton_ledger::Committer;
use tracebaton_ledger::bundle::Sealed;

use super::reader::{Reader, Standing};
use crate::keeper::uninterrupted;
use crate::read::Found;
use crate::{Content, Error, Project, Result, Store, Version};

pub struct Exhibit {
    pub workflow: Workflow,
    pub version: Version,
    /// Those that the workflow was checked under.
    pub rules: Arc<Rules>,
    /// Oldest first.
    pub seals: Vec<Sealed>,
}

impl Store {
    /// Seals the workflow if it is open. Fails if a record is not as it was sealed.
    pub async fn exhibit(
        self: &Arc<Self>,
        project: &Project,
        key: Key,
        content: Content,
    ) -> Result<Option<Exhibit>> {
        self.settle().await?;
        // Until it is swept, what an erasure hides differs from its seal.
        self.await_erasures().await?;
        let (store, owner) = (self.clone(), project.clone());
        let revision = uninterrupted(async move {
            let mut open = store.open.lock().await;
            if let Some(Found::Open(id)) = store.locate(&mut open, &owner, key).await? {
                store.seal(&mut open, &[id], false).await?;
            }
            Ok(store.catalog.resolve(&owner, &[key]).await?.pop())
        });
        let Some((_, revision)) = revision.await? else { return Ok(None) };
        let Some(workflow) = self.workflow(project, key, content).await? else { return Ok(None) };
        let records = self.records(project, key, content).await?.into_iter();
        // What has arrived in the last moment is left for a later export.
        let by_seal =
            records.filter(|it| it.receipt().seal > 0).into_group_map_by(|it| it.receipt().seal);

        let (mut ledger, mut committer) = (Reader::new(&self.catalog).await?, Committer::default());
        let what = format!("workflow {}", workflow.id);
        let mut seals = Vec::new();
        for (number, records) in by_seal.into_iter().sorted_by_key(|(number, _)| *number) {
            let standing = ledger.standing(number).await?;
            let unsealed = || Error::damaged(&what)(format!("the ledger has no seal {number}"));
            let Standing { index, mut seal, opening } = standing.ok_or_else(unsealed)?;
            seal.commitment.content = seal.commitment.content.filter(|_| content == Content::Shown);
            if let Some(problem) =
                block_in_place(|| committer.check(&seal, &opening, &records)).pop()
            {
                return Err(Error::damaged(what)(problem));
            }
            let mut proofs = vec![ledger.proof(index).await?];
            for amendment in &opening.amendments {
                proofs.push(ledger.proof(*amendment).await?);
            }
            seals.push(Sealed { proofs, opening, records });
        }
        let (_, rules) = self.rules_of(&revision).await?;
        Ok(Some(Exhibit { workflow, version: revision.version, rules, seals }))
    }
}
