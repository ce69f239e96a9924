//! Every set of rules that a revision was checked under.

use tracebaton_analysis::Rules;

use super::sql::query;
use super::{Catalog, to_json};
use crate::{Error, Result};

impl Catalog {
    /// The version of these rules, which are added if they are new.
    pub async fn rules_version(&self, rules: &Rules) -> Result<i64> {
        let source = to_json(rules.source());
        let known = || query("SELECT version FROM rules WHERE source = $1").bind(&source);
        if let Some(version) = known().optional_scalar(&self.readers).await? {
            return Ok(version);
        }
        let mut transaction = self.begin().await?;
        let add = "INSERT INTO rules (source) SELECT $1 \
            WHERE NOT EXISTS (SELECT 1 FROM rules WHERE source = $1)";
        query(add).bind(&source).execute(transaction.connection()).await?;
        let version = known().scalar(transaction.connection()).await?;
        transaction.commit().await.map(|()| version)
    }

    pub async fn rules(&self, version: i64) -> Result<Rules> {
        let query = query("SELECT source FROM rules WHERE version = $1").bind(version);
        let source = query.fetch_one(&self.readers).await?.json("source")?;
        Rules::from_source(source)
            .map_err(Error::damaged(format!("version {version} of the rules")))
    }
}
