//! Which pseudonym keys the stored records were masked with.

use sqlx::Row;

use super::{Catalog, Columns, Transaction};
use crate::{Project, Result};

impl Catalog {
    /// Each key's project, version and fingerprint.
    pub async fn pseudonym_keys(&self) -> Result<Vec<(Project, u32, Vec<u8>)>> {
        let rows = sqlx::query("SELECT * FROM pseudonym_keys").fetch_all(&self.readers).await?;
        rows.iter()
            .map(|it| {
                Ok((it.parsed("project")?, it.try_get("version")?, it.try_get("fingerprint")?))
            })
            .collect()
    }
}

impl Transaction {
    pub async fn note_pseudonym_key(
        &mut self,
        project: &Project,
        version: u32,
        fingerprint: &[u8],
    ) -> Result<()> {
        let query = sqlx::query("INSERT OR IGNORE INTO pseudonym_keys VALUES ($1, $2, $3)");
        query
            .bind(project.as_str())
            .bind(version)
            .bind(fingerprint)
            .execute(self.connection())
            .await?;
        Ok(())
    }
}
