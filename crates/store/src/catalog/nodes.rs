//! The nodes that share the catalog, and their leases. Every time here is by the database's clock.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use futures::future::{Either, select};

use super::sql::{Connection, Pool, query};
use super::{Catalog, Transaction, to_json};
use crate::segment::{Number, SegmentId};
use crate::{Error, Result};

pub type NodeId = i64;

pub struct Node {
    pub id: NodeId,
    pub is_worker: bool,
    pub has_lapsed: bool,
}

/// A connection of its own, outside any transaction, so that a busy node is not taken for dead.
pub struct Leases(Pool);

impl Catalog {
    pub fn leases(&self) -> Option<Leases> {
        self.apart(&[]).map(Leases)
    }

    /// From now on a transaction begins only while this node is listed. Zero is for nobody.
    pub fn act_as(&self, node: NodeId) {
        self.node.store(node, SeqCst);
    }

    pub fn node(&self) -> NodeId {
        self.node.load(SeqCst)
    }

    /// For joining, which no lease can be asked of.
    pub async fn begin_as_nobody(&self) -> Result<Transaction> {
        Ok(Transaction { connection: self.await_turn(&self.writer).await?, node: 0 })
    }

    /// A node that stalls within a transaction would keep every other from beginning one, so
    /// whoever has to wait ends the transactions of those whose leases have lapsed.
    pub(super) async fn await_turn(&self, pool: &Pool) -> Result<Connection> {
        let mut turn = std::pin::pin!(pool.begin());
        while let Pool::Postgres(_) = pool {
            if let Ok(begun) = tokio::time::timeout(Duration::from_secs(1), &mut turn).await {
                return begun;
            }
            let disconnect = query(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE xact_start IS NOT NULL \
                 AND application_name <> current_setting('application_name') \
                 AND application_name IN (SELECT process FROM nodes WHERE expires_at < clock())",
            );
            // The turn may come meanwhile, and says so itself if the database is away.
            if let Either::Left((begun, _)) =
                select(&mut turn, disconnect.execute(&self.readers)).await
            {
                return begun;
            }
        }
        turn.await
    }
}

impl Leases {
    /// Its claims up to `issued` go, but for those in `held`. Only from its first renewal on is a node
    /// a worker, so that one that fails to start is given no partitions.
    pub async fn renew(
        &self,
        (node, is_worker): (NodeId, bool),
        term: Duration,
        (issued, held): (i64, Vec<i64>),
    ) -> Result<()> {
        let renew = query(
            "WITH released AS (DELETE FROM claims WHERE node = $1 AND serial <= $3 \
               AND serial NOT IN (SELECT CAST(value AS BIGINT) FROM json_each($4))) \
             UPDATE nodes SET expires_at = clock() + $2, is_worker = $5 WHERE id = $1",
        );
        let renew = renew.bind(node).bind(term.as_nanos() as i64).bind(issued).bind(to_json(&held));
        renew.bind(is_worker).execute(&self.0).await.map(drop)
    }

    /// Oldest first.
    pub async fn nodes(&self) -> Result<Vec<Node>> {
        let all = query("SELECT id, is_worker, expires_at < clock() FROM nodes ORDER BY id");
        let rows = all.fetch_all(&self.0).await?;
        rows.iter()
            .map(|row| Ok(Node { id: row.at(0)?, is_worker: row.at(1)?, has_lapsed: row.at(2)? }))
            .collect()
    }

    pub async fn leave(&self, node: NodeId) -> Result<()> {
        query("DELETE FROM nodes WHERE id = $1").bind(node).execute(&self.0).await?;
        self.0.close().await;
        Ok(())
    }
}

impl Transaction {
    /// Nodes are evicted in a transaction, so one that passes this stays listed until it commits.
    pub(super) async fn fence(&mut self) -> Result<()> {
        let listed = query("SELECT EXISTS (SELECT 1 FROM nodes WHERE id = $1)").bind(self.node);
        if listed.scalar(self.connection()).await? { Ok(()) } else { Err(Error::Evicted) }
    }

    pub async fn add_node(&mut self, term: Duration) -> Result<NodeId> {
        let insert = query(
            "INSERT INTO nodes (process, is_worker, expires_at) \
             VALUES (current_setting('application_name'), 0, clock() + $1) RETURNING id",
        );
        insert.bind(term.as_nanos() as i64).scalar(self.connection()).await
    }

    /// Removes the nodes whose leases have lapsed, with their claims, and returns their ids.
    pub async fn evict_lapsed(&mut self) -> Result<Vec<NodeId>> {
        let evict = query("DELETE FROM nodes WHERE expires_at < clock() RETURNING id");
        evict.scalars(self.connection()).await
    }

    pub async fn has_nodes(&mut self) -> Result<bool> {
        query("SELECT EXISTS (SELECT 1 FROM nodes)").scalar(self.connection()).await
    }

    /// `None` unless the journal is on NATS.
    pub async fn partitions(&mut self) -> Result<Option<u32>> {
        query("SELECT partitions FROM cluster").scalar(self.connection()).await
    }

    pub async fn set_partitions(&mut self, partitions: u32) -> Result<()> {
        let update = query("UPDATE cluster SET partitions = $1").bind(partitions);
        update.execute(self.connection()).await.map(drop)
    }

    /// The first of `count` numbers that no other node will use.
    pub async fn reserve_numbers(&mut self, count: i64) -> Result<Number> {
        let reserve = query("UPDATE counter SET next = next + $1 RETURNING next - $1");
        reserve.bind(count).scalar(self.connection()).await
    }

    /// Of these segments, those that are not listed, and that now never will be.
    pub async fn abandon_unlisted(&mut self, segments: &[SegmentId]) -> Result<Vec<SegmentId>> {
        let abandon = query(
            "WITH unlisted AS (SELECT CAST(value AS BIGINT) AS id FROM json_each($1) \
               EXCEPT SELECT id FROM segments), \
             noted AS (INSERT INTO abandoned SELECT id FROM unlisted ON CONFLICT DO NOTHING) \
             SELECT id FROM unlisted",
        );
        abandon.bind(to_json(&segments)).scalars(self.connection()).await
    }

    pub(super) async fn refuse_abandoned(&mut self, segment: SegmentId) -> Result<()> {
        let abandoned = query("SELECT EXISTS (SELECT 1 FROM abandoned WHERE segment = $1)");
        let is_abandoned =
            self.node != 0 && abandoned.bind(segment).scalar(self.connection()).await?;
        if is_abandoned { Err(Error::Replaced) } else { Ok(()) }
    }
}
