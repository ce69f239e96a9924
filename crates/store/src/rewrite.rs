//! Replaces segments by a new one, which is the only way that sealed data ever changes.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use itertools::Itertools;
use tokio::task::block_in_place;
use tracebaton_analysis::Moment;
use tracebaton_model::Record;

use crate::catalog::Revision;
use crate::ledger::Revised;
use crate::open::{Open, drop_repeats, has_lost_content};
use crate::segment::{
    Draft, Entry, Extent, KeptReading, Number, Part, Reading, ReadingRows, Remainder, Segment,
    SegmentId,
};
use crate::{Content, Error, Project, Result, Store, boxed};

/// What the segments being rewritten hold of one workflow. Other segments may hold more.
#[derive(Default)]
pub struct Holding {
    pub records: Vec<Record>,
    /// Its latest revision, if that one's reading lies in these segments. Older readings are dropped.
    pub latest: Option<(Revision, Reading)>,
}

/// All that some segments of one project hold.
pub struct Holdings {
    project: Project,
    basis: Basis,
    by_workflow: BTreeMap<Number, Holding>,
    /// The workflows that are to stay as they are, and the revisions of their readings.
    remainder: Option<(Remainder, Vec<Revision>)>,
    /// Whether the readings are as they were written, so that the ledger may vouch for a copy.
    sound: bool,
}

/// What the catalog said of the segments when they were read.
#[derive(PartialEq)]
struct Basis {
    segments: Vec<SegmentId>,
    /// Whose each extent is, which a merge changes.
    owners: Vec<Number>,
    /// The workflows whose latest reading lies there, which a late record changes.
    revisions: BTreeSet<(Number, u32)>,
}

/// A new segment whose objects are stored, and that the catalog does not list yet.
pub struct Rewrite {
    basis: Basis,
    draft: Draft,
    revisions: Vec<Revision>,
    revised: Revised,
    sound: bool,
}

/// A rewrite is four steps under a permit from `rewriting`: read the [`Store::holdings`], prepare,
/// commit, and retire the old segments. Only the commit needs the lock on the open workflows, but
/// without it throughout, [`Store::is_current`] must be asked first.
impl Store {
    /// Writes the holdings as one segment, after `edit` has had each workflow's share.
    pub(crate) async fn prepare_rewrite(
        &self,
        Holdings { project, basis, mut by_workflow, remainder, sound }: Holdings,
        id: SegmentId,
        mut edit: impl FnMut(Number, &mut Holding) -> Result<()>,
    ) -> Result<Rewrite> {
        let (remainder, revisions) = remainder.unzip();
        let (mut revisions, mut revised) = (revisions.unwrap_or_default(), Revised::default());
        let mut draft = block_in_place(|| {
            let entries = by_workflow.iter_mut().map(|(number, holding)| {
                let before = holding.records.clone();
                // Records that differed only in their content look alike once that has gone.
                if basis.segments.len() > 1 && !before.iter().any(has_lost_content) {
                    drop_repeats(&[], &mut holding.records);
                }
                edit(*number, holding)?;
                revised.note(before, &holding.records);
                let (revision, reading) = holding.latest.take().unzip();
                revisions.extend(revision);
                Ok(Entry { number: *number, records: &holding.records, reading })
            });
            let entries = entries.collect::<Result<_>>()?;
            let draft = Draft::new(&project, id, remainder, entries, |_| None);
            drop(by_workflow);
            draft
        })?;
        for (revision, rows) in revisions.iter_mut().zip(draft.readings.drain(..).flatten()) {
            revision.reading = Some(rows);
        }
        self.segments.put(&mut draft).await?;
        Ok(Rewrite { basis, draft, revisions, revised, sound })
    }

    pub(crate) async fn is_current(&self, rewrite: &Rewrite) -> Result<bool> {
        let segments = &rewrite.basis.segments;
        let extents = self.catalog.extents_in(segments).await?;
        let revisions = self.catalog.revisions_in(segments).await?;
        Ok(Basis::of(segments, &extents, revisions.iter()) == rewrite.basis)
    }

    pub(crate) async fn discard(&self, rewrite: Rewrite) -> Result<()> {
        self.segments.delete(&rewrite.draft.segment, &Part::ALL).await
    }

    /// The ledger gives `reason` for whatever is removed, so it must name no person.
    pub(crate) async fn commit_rewrite(
        &self,
        open: &mut Open,
        Rewrite { basis, draft, revisions, revised, sound }: Rewrite,
        reason: &str,
    ) -> Result<()> {
        let mut transaction = self.catalog.begin().await?;
        transaction.remove_segments(&basis.segments).await?;
        if !draft.extents.is_empty() || !revisions.is_empty() {
            match sound {
                true => self.enter_segment(&mut transaction, &draft, None).await?,
                false => transaction.add_segment(&draft).await?,
            }
        }
        self.enter_removals(&mut transaction, revised, reason).await?;
        transaction.put_revisions(&revisions).await?;
        transaction.set_next_number(open.next_number()).await?;
        transaction.commit().await?;
        revisions.iter().for_each(|revision| open.rebase(revision));
        Ok(())
    }

    /// Deletes the objects of segments that have been replaced.
    pub(crate) async fn retire(&self, segments: &[Segment]) -> Result<()> {
        // What a backup on another node may need is left for `remove_unlisted_segments`.
        if self.is_cluster() && self.catalog.is_being_backed_up().await? {
            return Ok(());
        }
        // Readers that began before the commit may still be using them.
        let _no_readers = self.in_use.write().await;
        for segment in segments {
            self.segments.delete(segment, &Part::ALL).await?;
        }
        Ok(())
    }

    /// Deletes whatever a seal or a rewrite that failed has left.
    pub(crate) async fn remove_unlisted_segments(&self) -> Result<()> {
        let _no_rewrites = self.rewriting.write().await;
        let mut objects = self.segments.list().await?;
        let listed: HashSet<_> = self.catalog.segment_ids().await?.into_iter().collect();
        objects.retain(|id, _| !listed.contains(id));
        if objects.is_empty() {
            return Ok(());
        }
        // A seal that was under way has ended by now.
        let no_seals = self.lock_while_running().await?;
        let mut unlisted = objects.keys().copied().collect_vec();
        if self.is_cluster() {
            // This node may stall before it deletes, and another may be about to list a rewrite.
            let mut transaction = self.catalog.begin().await?;
            unlisted = transaction.abandon_unlisted(&unlisted).await?;
            transaction.commit().await?;
            if !unlisted.is_empty() && self.catalog.is_being_backed_up().await? {
                return Err(Error::BackupRunning);
            }
        } else {
            let listed: HashSet<_> = self.catalog.segment_ids().await?.into_iter().collect();
            unlisted.retain(|id| !listed.contains(id));
        }
        drop(no_seals);
        self.segments.remove(unlisted.iter().filter_map(|id| objects.remove(id)).concat()).await
    }

    #[boxed]
    pub(crate) async fn holdings(&self, segments: &[Segment]) -> Result<Holdings> {
        self.read_holdings(segments, None).await
    }

    /// Decodes only the `touched` workflows of one segment. The others will be copied.
    pub(crate) async fn holdings_of(
        &self,
        segment: &[Segment; 1],
        touched: &HashSet<Number>,
    ) -> Result<Holdings> {
        self.read_holdings(segment, Some(touched)).await
    }

    async fn read_holdings(
        &self,
        segments: &[Segment],
        touched: Option<&HashSet<Number>>,
    ) -> Result<Holdings> {
        let (project, ids) = (&segments[0].project, segments.iter().map(|it| it.id).collect_vec());
        let sound = self.readings_are_sound(segments).await?;
        let extents = self.catalog.extents_in(&ids).await?;
        let mut revisions = self.catalog.revisions_in(&ids).await?;
        revisions.sort_by_key(|it| it.reading.as_ref().map(|rows| (rows.segment, rows.workflow)));
        let basis = Basis::of(&ids, &extents, revisions.iter());
        let workflow_ids = revisions.iter().filter_map(|it| it.id).collect_vec();
        let findings = self.catalog.findings_of(project, &workflow_ids).await?.into_iter();
        let mut findings = findings.map(|it| it.finding).into_group_map_by(|it| it.workflow_id);
        let mut findings_of = |revision: &Revision| findings.remove(&revision.id?);

        let readings = revisions.iter().filter_map(|it| it.reading.as_ref());
        let readings_weight: usize = readings.map(ReadingRows::weight).sum();
        let is_touched = |number| touched.is_none_or(|touched| touched.contains(&number));
        let (extents, kept_extents): (Vec<_>, _) =
            extents.into_iter().partition(|it| is_touched(it.workflow));
        let (revisions, kept_revisions): (Vec<_>, Vec<_>) =
            revisions.into_iter().partition(|it| is_touched(it.number));

        let mut by_workflow = BTreeMap::<_, Holding>::new();
        let records = self.segments.read_as_stored(project, &extents, Content::Shown).await?;
        let decoded_weight: usize = records.iter().flatten().map(Record::memory_size).sum();
        for (extent, records) in extents.iter().zip(records) {
            by_workflow.entry(extent.workflow).or_default().records.extend(records);
        }
        let segment_of = |it: &Revision| it.reading.as_ref().map(|rows| rows.segment);
        for revisions in revisions.chunk_by(|a, b| segment_of(a) == segment_of(b)) {
            let rows = revisions.iter().filter_map(|it| it.reading.as_ref()).collect_vec();
            let workflows = self.segments.readings(project, &rows).await?;
            for (revision, mut workflow) in revisions.iter().zip(workflows) {
                workflow.findings = findings_of(revision).unwrap_or_default();
                let reading =
                    Reading { workflow, version: revision.version, moment: Moment::SETTLED };
                let holding = by_workflow.entry(revision.number).or_default();
                holding.latest = Some((revision.clone(), reading));
            }
        }

        let mut remainder = None;
        if touched.is_some() {
            let readings = kept_revisions.iter().filter_map(|it| {
                let (rows, findings) = (it.reading.clone()?, findings_of(it).unwrap_or_default());
                Some(KeptReading {
                    number: it.number,
                    revision: it.version.revision,
                    rows,
                    findings,
                })
            });
            let weight = segments[0].weight.saturating_sub(decoded_weight + readings_weight);
            let segment = Segment { weight, ..segments[0].clone() };
            let kept = self.segments.remainder(segment, kept_extents, readings.collect()).await?;
            remainder = Some((kept, kept_revisions));
        }
        Ok(Holdings { project: project.clone(), basis, by_workflow, remainder, sound })
    }
}

impl Basis {
    fn of<'a>(
        segments: &[SegmentId],
        extents: &[Extent],
        revisions: impl Iterator<Item = &'a Revision>,
    ) -> Self {
        Self {
            segments: segments.into(),
            owners: extents.iter().map(|extent| extent.workflow).collect(),
            revisions: revisions.map(|it| (it.number, it.version.revision)).collect(),
        }
    }
}
