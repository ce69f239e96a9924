//! Looks things up. Every answer reflects every record acknowledged before it was asked for, or
//! in a cluster, every one that is sealed.

mod lists;
mod records;
mod workflow;

use foldhash::HashMap;
use itertools::Itertools;
use tracebaton_analysis::join::Key;
use tracebaton_model::Record;

pub use lists::Stats;
pub use records::unless_too_large;

use crate::catalog::Revision;
use crate::open::{GroupId, Open};
use crate::segment::Number;
use crate::{Project, Result, Store, WorkflowFilter, boxed};

/// Whether an answer includes content.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Hidden,
    Shown,
}

#[derive(Clone)]
pub enum Found {
    Open(GroupId),
    Sealed(Revision),
}

impl Found {
    fn number(&self, open: &Open) -> Number {
        match self {
            Self::Open(id) => open.groups[id].number(),
            Self::Sealed(revision) => revision.number,
        }
    }

    /// Its sealed revisions and its unsealed records, to be read once the lock is let go.
    fn parts(self, open: &Open) -> (Vec<Revision>, Vec<Record>) {
        match self {
            Self::Open(id) => (open.groups[&id].bases.clone(), open.groups[&id].fresh.clone()),
            Self::Sealed(revision) => (vec![revision], Vec::new()),
        }
    }
}

impl Store {
    /// The key of the workflow with this id, trace id, `workflow.id`, unique task id or name.
    pub async fn find(&self, project: &Project, name: &str) -> Result<Option<Key>> {
        Ok(self.find_some(project, name, 1).await?.pop())
    }

    /// A name may be that of several workflows, of which this gives the newest.
    #[boxed]
    pub(crate) async fn find_some(
        &self,
        project: &Project,
        name: &str,
        limit: usize,
    ) -> Result<Vec<Key>> {
        let masked = self.masker(project).await?.mask_attribute("workflow.id", name);
        let mut open = self.open.lock().await;
        for key in name.parse().into_iter().chain([Key::named(&masked)]) {
            if self.locate(&mut open, project, key).await?.is_some() {
                return Ok(vec![key]);
            }
        }
        drop(open);
        let named =
            WorkflowFilter { name: Some(name.into()), limit: Some(limit), ..Default::default() };
        Ok(self.workflows(project, &named).await?.items.iter().map(|summary| summary.id).collect())
    }

    pub(crate) async fn locate(
        &self,
        open: &mut Open,
        project: &Project,
        key: Key,
    ) -> Result<Option<Found>> {
        self.catch_up(open).await?;
        Ok(self.locate_each(open, project, &[key]).await?.remove(0))
    }

    /// `open` must have caught up.
    #[boxed]
    async fn locate_each(
        &self,
        open: &Open,
        project: &Project,
        keys: &[Key],
    ) -> Result<Vec<Option<Found>>> {
        let not_open = keys.iter().copied().filter(|key| open.with_key(project, *key).is_none());
        let sealed = self.catalog.resolve(project, &not_open.collect_vec()).await?;
        let found = |it: Revision| open.with_base(it.number).map_or(Found::Sealed(it), Found::Open);
        let sealed: HashMap<_, _> = sealed.into_iter().map(|(key, it)| (key, found(it))).collect();
        let is_open = |key: &Key| open.with_key(project, *key).map(Found::Open);
        Ok(keys.iter().map(|key| is_open(key).or_else(|| sealed.get(key).cloned())).collect())
    }
}
