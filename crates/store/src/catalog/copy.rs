//! Copies a catalog between its two engines. A backup always holds SQLite's file.

use std::path::Path;

use futures::TryStreamExt;
use itertools::Itertools;

use super::sql::{Pool, Row, Value, query};
use super::{Catalog, Transaction};
use crate::Result;

impl Catalog {
    /// Writes the catalog to a new file. It should be [`Catalog::frozen`].
    pub async fn copy_to(&self, path: &Path) -> Result<()> {
        if let Pool::Sqlite(_) = self.readers {
            let copy = query("VACUUM INTO $1").bind(&*path.to_string_lossy());
            return copy.execute(&self.readers).await.map(drop);
        }
        let file = Self::open_file(path, false).await?;
        let copied = async {
            let mut transaction = file.begin().await?;
            transaction.fill_from(self, &file).await?;
            transaction.commit().await?;
            file.checkpoint().await
        };
        let copied = copied.await;
        file.close().await;
        copied
    }
}

impl Transaction {
    /// Makes every table what it is in `source`, but for the store's id. `layout` is whichever of
    /// the two is SQLite's, which says what the tables are.
    pub async fn fill_from(&mut self, source: &Catalog, layout: &Catalog) -> Result<()> {
        let tables = query(
            "SELECT name FROM sqlite_schema \
             WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name <> 'identity'",
        );
        for table in tables.scalars::<String>(&layout.readers).await? {
            let columns = query("SELECT name, type FROM pragma_table_info($1)").bind(&table);
            let columns = columns.fetch_all(&layout.readers).await?;
            let columns = columns.iter().map(|it| Ok((it.get("name")?, it.get("type")?)));
            let (names, types): (Vec<String>, Vec<String>) = columns.collect::<Result<_>>()?;
            let names = names.iter().map(|name| format!("\"{name}\"")).join(", ");
            let head = format!("INSERT INTO {table} ({names})");

            query(format!("DELETE FROM {table}")).execute(self.connection()).await?;
            let rows = query(format!("SELECT {names} FROM {table}")).stream(&source.readers);
            let mut batches = rows.try_chunks(64);
            while let Some(rows) = batches.try_next().await.map_err(|failure| failure.1)? {
                let rows: Vec<_> = rows.iter().map(|row| values(row, &types)).try_collect()?;
                self.insert((&head, ""), &rows, |mut tuple, values| {
                    for value in values {
                        tuple.push_bind(value.clone());
                    }
                })
                .await?;
            }
        }
        self.advance_identities().await
    }
}

fn values(row: &Row, types: &[String]) -> Result<Vec<Value>> {
    let value = |(index, kind): (usize, &String)| match kind.as_str() {
        "TEXT" => row.at(index).map(Value::Text),
        "BLOB" => row.at(index).map(Value::Blob),
        "REAL" => row.at(index).map(Value::Real),
        _ => row.at(index).map(Value::Integer),
    };
    types.iter().enumerate().map(value).collect()
}
