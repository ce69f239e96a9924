//! Which pseudonym keys the stored records were masked with.

use super::sql::query;
use super::{Catalog, Transaction};
use crate::{Project, Result};

impl Catalog {
    /// Each key's project, version and fingerprint.
    pub async fn pseudonym_keys(&self) -> Result<Vec<(Project, u32, Vec<u8>)>> {
        let rows = query("SELECT * FROM pseudonym_keys").fetch_all(&self.readers).await?;
        rows.iter()
            .map(|it| Ok((it.parsed("project")?, it.get("version")?, it.get("fingerprint")?)))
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
        let query = query("INSERT INTO pseudonym_keys VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
        query
            .bind(project.as_str())
            .bind(version)
            .bind(fingerprint)
            .execute(self.connection())
            .await?;
        Ok(())
    }
}
