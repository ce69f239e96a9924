//! Replaces segments by a new one, which is the only way that sealed data ever changes.

use std::collections::BTreeMap;

use itertools::Itertools;
use tokio::task::block_in_place;
use tracebaton_analysis::Moment;
use tracebaton_model::Record;

use crate::catalog::Revision;
use crate::ledger::Revised;
use crate::open::{Open, drop_repeats, has_lost_content};
use crate::segment::{Draft, Entry, Number, Part, Reading, Segment};
use crate::{Content, Project, Result, Store};

/// What the segments being rewritten hold of one workflow. Other segments may hold more.
#[derive(Default)]
pub struct Holding {
    pub records: Vec<Record>,
    /// Its latest revision, if that one's reading lies in these segments. Older readings are dropped.
    pub latest: Option<(Revision, Reading)>,
}

impl Store {
    /// Rewrites segments of one project as one, after `edit` has had each workflow's share.
    /// The ledger gives `reason` for whatever is removed, so it must name no person.
    pub(crate) async fn rewrite(
        &self,
        open: &mut Open,
        segments: &[Segment],
        reason: &str,
        mut edit: impl FnMut(Number, &mut Holding),
    ) -> Result<()> {
        let (project, ids) = (&segments[0].project, segments.iter().map(|it| it.id).collect_vec());
        let mut holdings = self.holdings(project, &ids).await?;
        let (id, mut revisions) = (open.take_number(), Vec::new());
        let mut revised = Revised::default();
        let mut draft = block_in_place(|| {
            let entries = holdings.iter_mut().map(|(number, holding)| {
                let before = holding.records.clone();
                // Records that differed only in their content look alike once that has gone.
                if !before.iter().any(has_lost_content) {
                    drop_repeats(&[], &mut holding.records);
                }
                edit(*number, holding);
                revised.note(before, &holding.records);
                let (revision, reading) = holding.latest.take().unzip();
                revisions.extend(revision);
                Entry { number: *number, records: &holding.records, reading }
            });
            Draft::new(project, id, entries.collect(), |_| None)
        })?;
        for (revision, rows) in revisions.iter_mut().zip(draft.readings.drain(..).flatten()) {
            revision.reading = Some(rows);
        }

        self.segments.put(&mut draft).await?;
        let mut transaction = self.catalog.begin().await?;
        transaction.remove_segments(&ids).await?;
        if !draft.extents.is_empty() || !revisions.is_empty() {
            self.enter_segment(&mut transaction, &draft, None).await?;
        }
        self.enter_removals(&mut transaction, revised, reason).await?;
        transaction.put_revisions(&revisions).await?;
        transaction.set_next_number(open.next_number()).await?;
        transaction.commit().await?;
        revisions.iter().for_each(|revision| open.rebase(revision));

        // Readers that began before the commit may still be using the old objects.
        let _no_readers = self.in_use.write().await;
        for segment in segments {
            self.segments.delete(segment, &Part::ALL).await?;
        }
        Ok(())
    }

    async fn holdings(
        &self,
        project: &Project,
        segments: &[i64],
    ) -> Result<BTreeMap<Number, Holding>> {
        let mut holdings = BTreeMap::<_, Holding>::new();
        let extents = self.catalog.extents_in(segments).await?;
        let records = self.segments.read(project, &extents, Content::Shown).await?;
        for (extent, records) in extents.iter().zip(records) {
            holdings.entry(extent.workflow).or_default().records.extend(records);
        }
        for segment in segments {
            let mut revisions = self.catalog.revisions_in(&[*segment]).await?;
            revisions.sort_by_key(|revision| revision.reading.as_ref().map(|rows| rows.workflow));
            let rows = revisions.iter().filter_map(|it| it.reading.as_ref()).collect_vec();
            let workflows = self.segments.readings(project, &rows).await?;
            let ids = workflows.iter().map(|workflow| workflow.id).collect_vec();
            let findings = self.catalog.findings_of(project, &ids).await?.into_iter();
            let mut findings = findings.map(|it| it.finding).into_group_map_by(|it| it.workflow_id);
            for (revision, mut workflow) in revisions.into_iter().zip(workflows) {
                workflow.findings = findings.remove(&workflow.id).unwrap_or_default();
                let reading =
                    Reading { workflow, version: revision.version, moment: Moment::SETTLED };
                let holding = holdings.entry(revision.number).or_default();
                holding.latest = Some((revision, reading));
            }
        }
        Ok(holdings)
    }
}
