//! API keys and sessions.

use tracebaton_ledger::Hash;

use super::sql::query;
use super::{Catalog, Transaction, nanos, to_json};
use crate::{ApiKey, Result, Session, now};

impl Catalog {
    /// Oldest first.
    pub async fn api_keys(&self) -> Result<Vec<(Hash, ApiKey)>> {
        let rows = query("SELECT hash, document FROM api_keys").fetch_all(&self.readers).await?;
        let keys = rows.iter().map(|row| Ok((row.parsed("hash")?, row.json("document")?)));
        let mut keys = keys.collect::<Result<Vec<(Hash, ApiKey)>>>()?;
        keys.sort_by_key(|(_, key)| key.created_at);
        Ok(keys)
    }

    pub async fn session(&self, hash: Hash) -> Result<Option<Session>> {
        let query = query("SELECT document FROM sessions WHERE hash = $1 AND expires_at > $2");
        let query = query.bind(hash.to_string()).bind(nanos(now()));
        query.fetch_optional(&self.readers).await?.map(|row| row.json("document")).transpose()
    }
}

impl Transaction {
    pub async fn put_api_key(&mut self, hash: Hash, key: &ApiKey) -> Result<()> {
        let upsert = "INSERT INTO api_keys VALUES ($1, $2, $3) \
            ON CONFLICT (hash) DO UPDATE SET document = excluded.document";
        let query = query(upsert).bind(key.id.as_str()).bind(hash.to_string());
        query.bind(to_json(key)).execute(self.connection()).await?;
        Ok(())
    }

    /// Also removes those that have expired.
    pub async fn add_session(&mut self, hash: Hash, session: &Session) -> Result<()> {
        let expired = query("DELETE FROM sessions WHERE expires_at <= $1").bind(nanos(now()));
        expired.execute(self.connection()).await?;
        let query = query("INSERT INTO sessions VALUES ($1, $2, $3)").bind(hash.to_string());
        let query = query.bind(nanos(session.expires_at)).bind(to_json(session));
        query.execute(self.connection()).await?;
        Ok(())
    }

    pub async fn remove_session(&mut self, hash: Hash) -> Result<()> {
        let query = query("DELETE FROM sessions WHERE hash = $1");
        query.bind(hash.to_string()).execute(self.connection()).await?;
        Ok(())
    }
}
