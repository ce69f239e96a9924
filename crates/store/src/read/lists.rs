//! Lists and totals, which the catalog answers once it is level with the open workflows.

use std::collections::BTreeSet;

use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tracebaton_analysis::WorkflowId;
use tracebaton_analysis::join::Key;
use tracebaton_model::Record;

use crate::open::Open;
use crate::segment::{Number, Operation};
use crate::{
    Content, FindingFilter, Page, Project, Result, Store, StoredFinding, Summary, WorkflowFilter,
    boxed,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Stats {
    pub spans: u64,
    pub logs: u64,
    pub workflows: u64,
    /// Acknowledged records that are not yet checked and sealed.
    pub pending: u64,
}

impl Store {
    #[boxed]
    pub async fn workflows(
        &self,
        project: &Project,
        filter: &WorkflowFilter,
    ) -> Result<Page<Summary>> {
        let filter = &self.mask_filter(project, filter).await?;
        let mut open = self.open.lock().await;
        self.publish(&mut open, project).await?;
        let task = filter.task.iter().map(|task| Key::named(task)).collect_vec();
        let tasked = self.numbers(&open, project, &task).await?.pop();
        let mut among = None;
        if let Some(keys) = &filter.among {
            among = Some(self.numbers(&open, project, keys).await?);
        }
        drop(open);
        self.catalog.summaries(project, filter, tasked, among).await
    }

    /// The numbers of the workflows that have these keys.
    pub(crate) async fn numbers(
        &self,
        open: &Open,
        project: &Project,
        keys: &[Key],
    ) -> Result<Vec<Number>> {
        let found = self.locate_each(open, project, keys).await?;
        Ok(found.iter().flatten().map(|found| found.number(open)).unique().collect())
    }

    /// The id and name of the workflow that has each key, for those that one has.
    #[boxed]
    pub async fn names(
        &self,
        project: &Project,
        keys: &[Key],
    ) -> Result<HashMap<Key, (WorkflowId, String)>> {
        let mut open = self.open.lock().await;
        self.publish(&mut open, project).await?;
        let found = self.locate_each(&open, project, keys).await?.into_iter().zip(keys);
        let (numbers, keys): (Vec<_>, Vec<&Key>) =
            found.filter_map(|(found, key)| Some((found?.number(&open), key))).unzip();
        drop(open);
        let names = self.catalog.names(&numbers).await?;
        let named = |(key, number): (&Key, _)| Some((*key, names.get(&number)?.clone()));
        Ok(keys.into_iter().zip(numbers).filter_map(named).collect())
    }

    #[boxed]
    pub async fn findings(
        &self,
        project: &Project,
        filter: &FindingFilter,
        content: Content,
    ) -> Result<Page<StoredFinding>> {
        let Some(only) = self.publish_for(project, filter).await? else {
            return Ok(Page { items: Vec::new(), next: None });
        };
        let mut page = self.catalog.findings(project, filter, only).await?;
        let quoting =
            page.items.iter_mut().filter(|it| it.quotes_content && content == Content::Shown);
        for (id, findings) in quoting.into_group_map_by(|it| it.finding.workflow_id) {
            let Some(workflow) = self.workflow(project, id, content).await? else { continue };
            for stored in findings {
                let revealed = workflow.findings.iter().find(|it| it.id == stored.finding.id);
                stored.finding = revealed.unwrap_or(&stored.finding).clone();
            }
        }
        Ok(page)
    }

    /// Brings the catalog's findings up to date, and returns the workflow that the filter asks for,
    /// if it asks for one. `None` if there is no such workflow.
    pub(crate) async fn publish_for(
        &self,
        project: &Project,
        filter: &FindingFilter,
    ) -> Result<Option<Option<WorkflowId>>> {
        let only = match &filter.workflow {
            Some(name) => self.current_id(project, name).await?.map(Some),
            None => Some(None),
        };
        self.publish(&mut *self.open.lock().await, project).await?;
        Ok(only)
    }

    async fn current_id(&self, project: &Project, name: &str) -> Result<Option<WorkflowId>> {
        let Some(key) = self.find(project, name).await? else { return Ok(None) };
        Ok(self.workflow(project, key, Content::Hidden).await?.map(|workflow| workflow.id))
    }

    #[boxed]
    pub async fn stats(&self, project: &Project) -> Result<Stats> {
        // First, so that the totals hold whatever is no longer pending.
        let in_streams = match self.cluster() {
            Some((_, streams)) => streams.pending(project).await?,
            None => 0,
        };
        let mut open = self.open.lock().await;
        self.publish(&mut open, project).await?;
        let mut stats = Stats { pending: in_streams, ..self.catalog.totals(project).await? };
        self.catalog.add_sampled_out(project, &mut stats).await?;
        for group in open.of(project) {
            stats.pending += group.fresh.len() as u64;
            // No summary counts these yet.
            if group.workflow().is_none() {
                let spans = group.fresh.iter().filter_map(Record::as_span).count();
                stats.spans += spans as u64;
                stats.logs += (group.fresh.len() - spans) as u64;
            }
        }
        Ok(stats)
    }

    /// Every service with each of its span names.
    #[boxed]
    pub async fn operations(&self, project: &Project) -> Result<BTreeSet<Operation>> {
        let mut open = self.open.lock().await;
        self.catch_up(&mut open).await?;
        let mut operations = self.catalog.operations(project).await?;
        let spans = open.of(project).flat_map(|group| &group.fresh).filter_map(Record::as_span);
        let fresh = spans.map(|span| (span.emitter.service(), &span.name)).unique();
        operations.extend(fresh.map(|(service, name)| (service.into(), name.clone())));
        Ok(operations)
    }
}
