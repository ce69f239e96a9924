//! Legal holds, and the keys that they attach to.

use itertools::Itertools;
use tracebaton_analysis::join::Key;

use super::sql::{Row, query};
use super::{Catalog, Transaction, to_json};
use crate::privacy::{Hold, HoldId};
use crate::{Error, Project, Result};

impl Catalog {
    /// Oldest first.
    pub async fn holds(&self, project: &Project) -> Result<Vec<Hold>> {
        let query = query("SELECT document FROM holds WHERE project = $1 ORDER BY number");
        let rows = query.bind(project.as_str()).fetch_all(&self.readers).await?;
        rows.iter().map(|row| row.json("document")).collect()
    }

    /// The holds on any of these keys, each once.
    pub async fn holds_on(&self, project: &Project, keys: &[Key]) -> Result<Vec<HoldId>> {
        let held = self.held_among(project, keys).await?;
        Ok(held.into_iter().map(|(_, hold)| hold).sorted().dedup().collect())
    }

    /// Each hold on each of these keys.
    pub async fn held_among(&self, project: &Project, keys: &[Key]) -> Result<Vec<(Key, HoldId)>> {
        let select = || {
            let mut query = query("SELECT key, hold FROM held_keys WHERE project = ");
            query.push_bind(project.as_str()).push(" AND key IN");
            query
        };
        let keys: Vec<_> = keys.iter().map(|key| *key.as_bytes()).collect();
        let rows = self.select_in(select, &keys).await?;
        let held = |row: &Row| {
            let hold = HoldId::from_bytes(row.get("hold")?);
            Ok((
                row.key("key")?,
                hold.ok_or_else(|| Error::damaged("the catalog")("a hold's id is not 8 bytes"))?,
            ))
        };
        rows.iter().map(held).collect()
    }
}

impl Transaction {
    pub async fn place_hold(&mut self, project: &Project, hold: &Hold, keys: &[Key]) -> Result<()> {
        let (project, id) = (project.as_str(), *hold.id.as_bytes());
        let query = query("INSERT INTO holds (id, project, document) VALUES ($1, $2, $3)");
        query.bind(id).bind(project).bind(to_json(hold)).execute(self.connection()).await?;
        self.insert(("INSERT INTO held_keys", "ON CONFLICT DO NOTHING"), keys, |mut row, key| {
            row.push_bind(project).push_bind(*key.as_bytes()).push_bind(id);
        })
        .await
    }

    /// The hold that was released, if the project had it.
    pub async fn release_hold(&mut self, project: &Project, id: HoldId) -> Result<Option<Hold>> {
        let (project, id) = (project.as_str(), *id.as_bytes());
        let keys = query("DELETE FROM held_keys WHERE project = $1 AND hold = $2");
        keys.bind(project).bind(id).execute(self.connection()).await?;
        let hold = query("DELETE FROM holds WHERE project = $1 AND id = $2 RETURNING document");
        let row = hold.bind(project).bind(id).fetch_optional(self.connection()).await?;
        row.map(|row| row.json("document")).transpose()
    }
}
