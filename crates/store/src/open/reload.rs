//! Reads back what is sealed of many open workflows at once.
//!
//! Under pressure, workflows are sealed before they are whole and most come back. Neighbours share
//! their pages, so reading each by itself would cost several times what taking them in did, and an
//! overloaded server would get slower.

use itertools::Itertools;

use super::{GroupId, Open};
use crate::{Content, Project, Result, Store};

impl Store {
    /// Only saves time. What it fails to read is read, or found to be damaged, one workflow at a time.
    pub(super) async fn reload_together(
        &self,
        open: &mut Open,
        ids: impl Iterator<Item = GroupId>,
    ) {
        let large = self.settings.large_workflow();
        let returned = ids.map(|id| &open.groups[&id]).filter(|group| {
            !group.bases.is_empty() && group.sealed.is_none() && group.sealed_weight() <= large
        });
        for (project, ids) in returned.map(|it| (it.project.clone(), it.id)).into_group_map() {
            if let Err(error) = self.reload(open, &project, &ids).await {
                tracing::debug!("workflows will be read one at a time: {error}");
            }
        }
    }

    async fn reload(&self, open: &mut Open, project: &Project, ids: &[GroupId]) -> Result<()> {
        let bases = ids.iter().flat_map(|id| &open.groups[id].bases).map(|base| base.number);
        let extents = self.catalog.extents_of(&bases.collect_vec()).await?;
        let mut sealed = self.segments.read_workflows(project, &extents, Content::Shown).await?;
        for id in ids {
            let group = open.group(*id);
            let records =
                group.bases.iter().filter_map(|base| sealed.remove(&base.number)).concat();
            group.sealed = Some(self.with_carried(project, &group.bases, records).await?);
        }
        Ok(())
    }
}
