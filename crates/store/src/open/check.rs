//! Reads open workflows, and tells the catalog what was found.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use itertools::Itertools;
use parking_lot::Mutex;
use tokio::task::block_in_place;
use tracebaton_analysis::explain::Precedents;
use tracebaton_analysis::{Rules, Workflow, analyze};
use tracebaton_model::Record;

use super::group::{Checked, Sealed};
use super::{Group, GroupId, Open, drop_repeats, has_lost_content};
use crate::catalog::Revision;
use crate::segment::Extent;
use crate::{Content, Project, Result, Settings, Store, boxed};

const RECENT_EXTENTS: usize = 3;

impl Settings {
    /// A workflow with more than this sealed is not read again each time it grows, but once it rests.
    pub(crate) fn large_workflow(&self) -> usize {
        (self.max_workflow_size / 8).min(96 << 20)
    }
}

/// Reads records, keeping what earlier readings derived from content that has since gone.
pub fn derive(records: &[Record], rules: &Rules, carried: &[Workflow]) -> Option<Workflow> {
    let mut workflow = analyze(records, rules).filter(|workflow| !workflow.setup_only)?;
    for earlier in carried {
        workflow.carry_forward(earlier.handoffs.clone(), earlier.findings.clone());
    }
    let id = workflow.id;
    workflow.findings.iter_mut().for_each(|finding| finding.workflow_id = id);
    Some(workflow)
}

impl Store {
    /// Checks those of the groups that have changed. One that held only repeats is removed.
    #[boxed]
    pub(crate) async fn check(&self, open: &mut Open, ids: &[GroupId]) -> Result<()> {
        let ids = ids.iter().copied().filter(|id| open.groups[id].changed.is_some()).collect_vec();
        if ids.is_empty() {
            return Ok(());
        }
        let current = self.rules();
        let current = (self.catalog.rules_version(&current).await?, current);
        ids.iter().for_each(|id| open.wake(*id));
        self.reload_together(open, ids.iter().copied()).await;
        let mut rules = Vec::with_capacity(ids.len());
        for id in &ids {
            let group = open.group(*id);
            self.load_sealed(group).await?;
            rules.push(match group.main_base() {
                // Nothing new has happened, so the rules of its time still apply.
                Some(base) if group.fresh.is_empty() => self.rules_of(base).await?,
                _ => current.clone(),
            });
        }
        block_in_place(|| {
            for (id, (rules_version, rules)) in ids.into_iter().zip(rules) {
                if !check_group(open.group(id), &rules, rules_version, &self.precedents) {
                    open.remove(id);
                }
            }
        });
        Ok(())
    }

    pub(crate) async fn rules_of(&self, revision: &Revision) -> Result<(i64, Arc<Rules>)> {
        let version = revision.version.rules_version;
        let read = async { self.catalog.rules(version).await.map(Arc::new) };
        Ok((version, self.past_rules.get_or_insert_async(&version, read).await?))
    }

    /// Damage leaves `sealed` empty, so that new records are kept whatever befell old ones.
    async fn load_sealed(&self, group: &mut Group) -> Result<()> {
        let limit = match group.reopened {
            true => self.settings.max_workflow_size,
            false => self.settings.large_workflow(),
        };
        if group.bases.is_empty() || group.sealed.is_some() || group.sealed_weight() > limit {
            return Ok(());
        }
        let read = async {
            let extents = self.extents_of(&group.bases).await?;
            self.read_sealed(&group.project, &group.bases, &extents).await
        };
        match read.await {
            Ok(sealed) => group.sealed = Some(sealed),
            Err(error) if error.is_outage() => return Err(error),
            Err(error) => tracing::error!("a workflow's sealed records are unreadable: {error}"),
        }
        Ok(())
    }

    /// A large workflow is sealed without being read, but a retry or a replay repeats its latest
    /// extents, and those are. One that cannot be read only lets a repeat through.
    pub(super) async fn drop_recent_repeats(&self, group: &mut Group) -> Result<()> {
        if group.sealed.is_some() || group.sealed_weight() <= self.settings.large_workflow() {
            return Ok(());
        }
        let delivered = group.fresh.len();
        for extent in self.extents_of(&group.bases).await?.chunks(1).rev().take(RECENT_EXTENTS) {
            let sealed = match self.segments.read(&group.project, extent, Content::Shown).await {
                Err(error) if error.is_outage() => return Err(error),
                sealed => sealed.unwrap_or_default(),
            };
            block_in_place(|| drop_repeats(&sealed.concat(), &mut group.fresh));
        }
        if group.fresh.len() < delivered {
            group.fresh_weight = group.fresh.iter().map(Record::memory_size).sum();
            group.changed.get_or_insert_with(Instant::now);
        }
        Ok(())
    }

    pub(crate) async fn extents_of(&self, bases: &[Revision]) -> Result<Vec<Extent>> {
        self.catalog.extents_of(&bases.iter().map(|it| it.number).collect_vec()).await
    }

    #[boxed]
    pub(crate) async fn read_sealed(
        &self,
        project: &Project,
        bases: &[Revision],
        extents: &[Extent],
    ) -> Result<Sealed> {
        let records = self.segments.read(project, extents, Content::Shown).await?.concat();
        self.with_carried(project, bases, records).await
    }

    pub(super) async fn with_carried(
        &self,
        project: &Project,
        bases: &[Revision],
        records: Vec<Record>,
    ) -> Result<Sealed> {
        let lost = records.iter().any(has_lost_content);
        let mut carried = Vec::new();
        for base in bases.iter().filter(|_| lost) {
            if let Some((mut workflow, findings)) = self.stored_reading(project, base).await? {
                let from_content = findings.into_iter().filter(|it| it.quotes_content);
                workflow.findings = from_content.map(|it| it.finding).collect();
                carried.push(workflow);
            }
        }
        Ok(Sealed { records, carried })
    }

    /// Writes the findings that have changed or come due.
    #[boxed]
    pub(crate) async fn publish_findings(&self, open: &mut Open) -> Result<()> {
        let (now, quiet) = (crate::now(), self.settings.seal_after);
        for (project, ids) in open.pick(|group| group.is_due_for_publishing(now)) {
            let groups = ids.iter().map(|id| &open.groups[id]);
            let publications =
                groups.filter_map(|it| it.publication(it.moment(quiet))).collect_vec();
            let changes = self.catalog.finding_changes(&project, &publications, false).await?;
            // Noted first: if the caller hangs up, the commit may still go through.
            ids.iter().for_each(|id| note_published(open.group(*id), quiet));
            if !changes.is_empty() {
                let mut transaction = self.catalog.begin().await?;
                transaction.change_findings(&changes).await?;
                transaction.commit().await?;
                self.findings_changed.send_replace(());
            }
            ids.iter().for_each(|id| open.group(*id).await_deadlines(now, quiet));
        }
        Ok(())
    }

    /// Brings the catalog's summaries and findings level with a project's open workflows.
    #[boxed]
    pub(crate) async fn publish(&self, open: &mut Open, project: &Project) -> Result<()> {
        self.catch_up(open).await?;
        self.check(open, &open.of(project).map(|group| group.id).collect_vec()).await?;
        self.publish_findings(open).await?;

        let behind = open.of(project).filter(|it| {
            !it.listing_is_current && (it.workflow().is_some() || it.delisted().next().is_some())
        });
        let ids = behind.map(|group| group.id).collect_vec();
        if ids.is_empty() {
            return Ok(());
        }
        for id in &ids {
            let (number, group) = (open.groups[id].number(), open.group(*id));
            group.listed.push(number);
        }
        let groups = || ids.iter().map(|id| &open.groups[id]);
        let listings =
            groups().filter_map(|it| it.listing(it.moment(self.settings.seal_after), false));
        let (listings, delisted) =
            (listings.collect_vec(), groups().flat_map(Group::delisted).collect_vec());
        let mut transaction = self.catalog.begin().await?;
        transaction.remove_summaries(&delisted).await?;
        transaction.put_summaries(project, &listings).await?;
        transaction.commit().await?;
        for id in ids {
            let group = open.group(id);
            group.listed = group.workflow().map(|_| group.number()).into_iter().collect();
            group.listing_is_current = true;
        }
        Ok(())
    }
}

/// False if the group has nothing to add to what is sealed.
fn check_group(
    group: &mut Group,
    rules: &Rules,
    rules_version: i64,
    precedents: &Mutex<HashMap<Project, Precedents>>,
) -> bool {
    let (sealed, carried) = match &group.sealed {
        Some(sealed) => (&sealed.records[..], &sealed.carried[..]),
        None => Default::default(),
    };
    let delivered = group.fresh.len();
    drop_repeats(sealed, &mut group.fresh);
    if group.fresh.len() < delivered {
        group.fresh_weight = group.fresh.iter().map(Record::memory_size).sum();
    }
    let readable = group.bases.is_empty() || group.sealed.is_some();
    let merges_nothing = group.bases.len() == 1 && group.listed.len() <= 1;
    if group.fresh.is_empty() && (!readable || (merges_nothing && !group.reopened)) {
        return false;
    }

    let records = group.records();
    // A fault in the analysis must not cost the records, nor stop every other workflow.
    let read = || catch_unwind(AssertUnwindSafe(|| derive(&records, rules, carried))).ok();
    let mut reading = readable.then(read).flatten();
    if let Some(Some(workflow)) = &mut reading {
        precedents.lock().entry(group.project.clone()).or_default().judge(workflow);
        workflow.choices = Vec::new();
        workflow.handoffs.shrink_to_fit();
        workflow.findings.shrink_to_fit();
    }
    let (complete, records) = (reading.is_some(), records.len());
    group.checked =
        Some(Checked { workflow: reading.flatten(), rules_version, complete, records }.into());
    if group.replayed {
        group.former_ids.extend(&group.keys);
    }
    group.former_ids.sort_unstable();
    group.former_ids.dedup();
    let any_findings = group.workflow().is_some_and(|workflow| !workflow.findings.is_empty());
    group.publish_at = (any_findings || !group.former_ids.is_empty()).then(Default::default);
    (group.changed, group.listing_is_current) = (None, false);
    true
}

fn note_published(group: &mut Group, quiet: std::time::Duration) {
    let moment = group.moment(quiet);
    let shown = |it: &&Workflow| it.findings.iter().any(|finding| moment.has_reached(finding.due));
    let id = group.workflow().filter(shown).map(|workflow| workflow.id);
    group.former_ids.extend(id.filter(|id| !group.former_ids.contains(id)));
}
