//! The signing key, which is made on the first start and must be the same ever after.

use std::path::Path;

use tracebaton_ledger::SigningKey;

use crate::catalog::Catalog;
use crate::{Error, Result, folder};

pub async fn open_signing_key(keys: &Path, catalog: &Catalog) -> Result<SigningKey> {
    let path = keys.join("signing.key");
    // Begun first, so that of nodes that start together, one makes the key.
    let mut transaction = catalog.begin().await?;
    let expected = catalog.ledger_head().await?.map(|head| head.public_key);
    let unusable = |cause| Error::Key { path: path.clone(), cause };
    if !path.try_exists().map_err(Error::io(&path))? {
        if expected.is_some() {
            return Err(unusable("is missing"));
        }
        folder::write_secret(&path, &format!("{}\n", SigningKey::generate().reveal()))?;
    }
    let text = folder::read_secret(&path)?;
    let key: SigningKey = text.parse().map_err(|_| unusable("is damaged"))?;
    match expected {
        Some(expected) if expected != *key.public() => Err(unusable("belongs to another store")),
        Some(_) => Ok(key),
        None => {
            transaction.start_ledger(&key).await?;
            transaction.commit().await.map(|()| key)
        }
    }
}
