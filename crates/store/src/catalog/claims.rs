//! The claims of a cluster's nodes.

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::sql::query;
use super::{Catalog, Transaction};
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClaimKind {
    /// Some workflows, to seal them. A node has one such claim at a time.
    Workflows,
    /// All that is sealed, to rewrite or remove any of it.
    Everything,
    /// The objects, so that none is deleted.
    Backup,
}

tracebaton_model::named_variants!(ClaimKind);

impl Catalog {
    /// Whether no earlier claim stands in this one's way. Fails if its node has been evicted.
    pub async fn is_granted(&self, place: i64) -> Result<bool> {
        let granted = query(
            "SELECT NOT EXISTS (SELECT 1 FROM claims AS earlier WHERE earlier.place < own.place \
               AND 'everything' IN (earlier.kind, own.kind) \
               AND 'backup' NOT IN (earlier.kind, own.kind)) \
             FROM claims AS own WHERE place = $1",
        );
        granted.bind(place).optional_scalar(&self.readers).await?.ok_or(Error::Evicted)
    }

    pub async fn is_being_backed_up(&self) -> Result<bool> {
        let exists = query("SELECT EXISTS (SELECT 1 FROM claims WHERE kind = 'backup')");
        exists.scalar(&self.readers).await
    }
}

impl Transaction {
    /// Returns its place in the queue.
    pub async fn add_claim(&mut self, serial: i64, kind: ClaimKind, marks: &[u64]) -> Result<i64> {
        let marks: Vec<u8> = marks.iter().flat_map(|mark| mark.to_le_bytes()).collect();
        let insert = query(
            "INSERT INTO claims (node, serial, kind, marks) VALUES ($1, $2, $3, $4) RETURNING place",
        );
        let insert = insert.bind(self.node).bind(serial).bind(kind.to_string()).bind(marks);
        insert.scalar(self.connection()).await
    }

    pub async fn claimed_by_others(&mut self) -> Result<HashSet<u64>> {
        let select = query("SELECT marks FROM claims WHERE node <> $1").bind(self.node);
        let claims: Vec<Vec<u8>> = select.scalars(self.connection()).await?;
        let marks = claims.iter().flat_map(|marks| marks.as_chunks::<8>().0);
        Ok(marks.map(|mark| u64::from_le_bytes(*mark)).collect())
    }

    /// The number after which `count` are this node's to give to seals. Those left over are skipped.
    pub async fn reserve_seals(&mut self, count: usize) -> Result<u64> {
        let reserve = query(
            "UPDATE cluster SET last_seal = $1 + greatest(last_seal, \
               (SELECT max(last_seal) FROM ledger_batches WHERE last_seal IS NOT NULL)) \
             RETURNING last_seal - $1",
        );
        Ok(reserve.bind(count as i64).scalar::<i64>(self.connection()).await? as u64)
    }
}
