//! Where the journal, the segments and the catalog are, and what this node does with them.

use std::fmt;
use std::num::NonZero;

use bytesize::ByteSize;
use serde::Deserialize;

use crate::{Error, Result};

/// The `[storage]` table of the configuration file. What has no URL is in the data folder.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Storage {
    pub journal: Option<String>,
    pub objects: Option<String>,
    pub catalog: Option<String>,
}

/// The `[cluster]` table of the configuration file.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClusterSettings {
    pub roles: Vec<NodeRole>,
    /// This and the rest count only when the first node makes the journal's streams.
    pub partitions: NonZero<u8>,
    /// By default three if NATS is a cluster, and otherwise one.
    pub replicas: Option<NonZero<u8>>,
    /// What one partition may hold that workers have yet to seal.
    pub backlog: ByteSize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeRole {
    Ingest,
    Worker,
    Query,
}

impl Default for ClusterSettings {
    fn default() -> Self {
        Self {
            roles: vec![NodeRole::Ingest, NodeRole::Worker, NodeRole::Query],
            partitions: NonZero::new(12).expect("it is not zero"),
            replicas: None,
            backlog: ByteSize::mib(128),
        }
    }
}

impl Storage {
    /// Whether other nodes may be using it too.
    pub fn is_cluster(&self) -> bool {
        self.journal.is_some()
    }

    /// No message quotes a URL, since one may hold a password.
    pub(crate) fn check(&self, cluster: &ClusterSettings) -> Result<()> {
        let refuse = |message: &str| Err(Error::Storage(message.into()));
        let schemes: [(_, _, &[&str]); 3] = [
            ("journal", &self.journal, &["nats://", "tls://"]),
            ("objects", &self.objects, &["s3://"]),
            ("catalog", &self.catalog, &["postgres://", "postgresql://"]),
        ];
        for (key, url, schemes) in schemes {
            if url.as_ref().is_some_and(|url| !schemes.iter().any(|it| url.starts_with(it))) {
                return refuse(&format!(
                    "`storage.{key}` must start with {}",
                    schemes.join(" or ")
                ));
            }
        }
        let has_every_role = ClusterSettings::default().roles.iter().all(|it| cluster.has(*it));
        if self.is_cluster() && (self.objects.is_none() || self.catalog.is_none()) {
            refuse(
                "nodes that share `storage.journal` need `storage.objects` and `storage.catalog`",
            )
        } else if !self.is_cluster() && !has_every_role {
            refuse(
                "a node that is alone has every role; remove `cluster.roles`, or set `[storage]`",
            )
        } else if cluster.roles.is_empty() {
            refuse("`cluster.roles` needs at least one of ingest, worker and query")
        } else if cluster.backlog < ByteSize::mib(16) {
            refuse("`cluster.backlog` is at least \"16 MiB\"")
        } else {
            Ok(())
        }
    }
}

impl ClusterSettings {
    pub fn has(&self, role: NodeRole) -> bool {
        self.roles.contains(&role)
    }
}

impl fmt::Debug for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Storage").finish_non_exhaustive()
    }
}
