//! Segments in S3-compatible storage. The usual `AWS_*` variables say where that is and who we are.

use std::time::Duration;

use futures::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ObjectStoreExt, RetryConfig};

use super::Segments;
use crate::catalog::Catalog;
use crate::{Error, Result};

/// Holds the id of the store whose segments these are.
const OWNER: &str = "store-id";

pub fn connect(url: &str) -> Result<PrefixStore<AmazonS3>> {
    let place = url.trim_start_matches("s3://");
    let (bucket, prefix) = place.split_once('/').unwrap_or((place, ""));
    // Whoever meets a failure tries again, so a request need not hold them up for minutes.
    let retry_timeout = Duration::from_secs(10);
    let bucket = AmazonS3Builder::from_env()
        .with_bucket_name(bucket)
        .with_allow_http(true)
        .with_retry(RetryConfig { max_retries: 3, retry_timeout, ..Default::default() });
    Ok(PrefixStore::new(bucket.build()?, prefix))
}

impl Segments {
    /// Fails unless the place is empty or this catalog's. A store deletes what it does not list,
    /// so two of them must never share one.
    pub async fn own(&self, catalog: &Catalog, is_new: bool) -> Result<()> {
        let (id, path) = (catalog.store_id().await?, Path::from(OWNER));
        let refuse = |cause| Err(Error::Storage(format!("`storage.objects` {cause}")));
        match self.object(&path).await? {
            Some(owner) if owner == id.as_bytes() => Ok(()),
            Some(_) => refuse("belongs to a store with another catalog; choose another prefix"),
            None if !is_new => {
                refuse("lacks this store's segments; to move a store, use `backup` and `restore`")
            }
            None => match self.objects.list(None).try_next().await? {
                Some(object) if object.location != path => {
                    refuse("holds other objects; choose an empty prefix")
                }
                _ => Ok(self.objects.put(&path, id.into()).await.map(drop)?),
            },
        }
    }
}
