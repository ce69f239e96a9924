//! Every set of rules that a revision was checked under.

use tracebaton_analysis::Rules;

use super::{Catalog, Columns, to_json};
use crate::{Error, Result};

impl Catalog {
    /// The version of these rules, which are added if they are new.
    pub async fn rules_version(&self, rules: &Rules) -> Result<i64> {
        let source = to_json(rules.source());
        let known = sqlx::query_scalar("SELECT version FROM rules WHERE source = $1").bind(&source);
        if let Some(version) = known.fetch_optional(&self.readers).await? {
            return Ok(version);
        }
        let added = sqlx::query("INSERT INTO rules (source) VALUES ($1)").bind(&source);
        Ok(added.execute(&self.writer).await?.last_insert_rowid())
    }

    pub async fn rules(&self, version: i64) -> Result<Rules> {
        let query = sqlx::query("SELECT source FROM rules WHERE version = $1").bind(version);
        let source = query.fetch_one(&self.readers).await?.json("source")?;
        Rules::from_source(source)
            .map_err(Error::damaged(format!("version {version} of the rules")))
    }
}
