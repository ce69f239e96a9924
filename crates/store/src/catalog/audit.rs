//! The audit log's rows.

use tracebaton_ledger::Hash;

use super::page::{bad_cursor, page_size};
use super::sql::{Pool, Query, query};
use super::{BATCH_ROWS, Catalog, Page, Transaction, to_json};
use crate::{AuditEntry, AuditEvent, AuditFilter, Project, Result};

impl Catalog {
    /// Outlasts the process at once, and a power cut from the next transaction on.
    pub async fn add_audit(&self, event: &AuditEvent) -> Result<()> {
        // SQLite numbers entries in the order of their commits without being told to take turns.
        if let Pool::Sqlite(_) = self.unsynced {
            return insert(event).execute(&self.unsynced).await.map(drop);
        }
        let mut transaction = self.begin_on(&self.unsynced).await?;
        transaction.add_audit(event).await?;
        transaction.commit().await
    }

    /// The ids and hashes of the next few entries after `id`.
    pub async fn audit_hashes(&self, id: i64) -> Result<Vec<(i64, Hash)>> {
        let query = query("SELECT id, entry FROM audit WHERE id > $1 ORDER BY id LIMIT $2");
        let rows = query.bind(id).bind(BATCH_ROWS as i64).fetch_all(&self.readers).await?;
        (rows.iter())
            .map(|row| Ok((row.get("id")?, Hash::sha256(&[row.text("entry")?.as_bytes()]))))
            .collect()
    }

    /// The latest entry of this action that concerns every project.
    pub async fn last_audit_of_all(&self, action: &str) -> Result<Option<AuditEvent>> {
        let select = "SELECT entry FROM audit WHERE entry ->> 'project' = '*' \
            AND entry ->> 'action' = $1 ORDER BY id DESC LIMIT 1";
        let row = query(select).bind(action).fetch_optional(&self.readers).await?;
        row.map(|row| row.json("entry")).transpose()
    }

    /// `text` is the keyed hash of the filter's text.
    pub async fn audit(
        &self,
        project: &Project,
        filter: &AuditFilter,
        text: Option<Hash>,
    ) -> Result<Page<AuditEntry>> {
        let limit = page_size(filter.limit)?;
        let before = filter.cursor.as_deref().map_or(Ok(i64::MAX), str::parse);
        let mut query = query("SELECT * FROM audit WHERE entry ->> 'project' IN ('*', ");
        query
            .push_bind(project.as_str())
            .push(") AND id < ")
            .push_bind(before.map_err(|_| bad_cursor())?);
        if let Some(actor) = &filter.actor {
            query.push(" AND entry ->> 'actor' = ").push_bind(actor);
        }
        if let Some(action) = &filter.action {
            query.push(" AND instr(entry ->> 'action' || '.', ");
            query.push_bind(format!("{action}.")).push(") = 1");
        }
        for (list, item) in
            [("about", filter.about.clone()), ("texts", text.map(|it| it.to_string()))]
        {
            let Some(item) = item else { continue };
            query.push(" AND ").push_bind(item);
            query.push(format_args!(" IN (SELECT value FROM json_each(entry ->> '{list}'))"));
        }
        for (comparison, time) in [(">=", filter.since), ("<=", filter.until)] {
            let Some(time) = time else { continue };
            query.push(format_args!(" AND julianday(entry ->> 'at') {comparison} julianday("));
            query.push_bind(time.to_string()).push(")");
        }
        query.push(" ORDER BY id DESC LIMIT ").push_bind(limit as i64 + 1);
        let rows = query.fetch_all(&self.readers).await?;
        let entries = rows.iter().take(limit);
        let items =
            entries.map(|row| Ok(AuditEntry { id: row.get("id")?, event: row.json("entry")? }));
        let items = items.collect::<Result<Vec<_>>>()?;
        let next = items.last().filter(|_| rows.len() > limit).map(|last| last.id.to_string());
        Ok(Page { items, next })
    }
}

impl Transaction {
    pub async fn add_audit(&mut self, event: &AuditEvent) -> Result<()> {
        insert(event).execute(self.connection()).await.map(drop)
    }
}

fn insert(event: &AuditEvent) -> Query {
    query("INSERT INTO audit (entry) VALUES ($1)").bind(to_json(event))
}
