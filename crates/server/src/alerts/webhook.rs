//! Messages in the form of Standard Webhooks 1.0.

use std::error::Error;
use std::fmt;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tracebaton_store::{Change, FeedEntry, News, read_secret, write_secret};

use super::batch::Alert;

/// With the courier's batch size, this keeps a message under the 100 kB that web frameworks take.
const GROUPS_PER_MESSAGE: usize = 50;

/// What a receiver checks signatures with: `whsec_` and then base64.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Secret(Vec<u8>);

impl TryFrom<String> for Secret {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let text = text.trim();
        let key = BASE64_STANDARD.decode(text.strip_prefix("whsec_").unwrap_or(text)).ok();
        key.filter(|key| key.len() >= 24).map(Self).ok_or(
            "a secret is `whsec_` and then at least 24 random bytes in base64; \
             `openssl rand -base64 32` makes them",
        )
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret")
    }
}

impl Secret {
    /// The secret in a file that only its owner can read, made there if there is none.
    pub fn kept_at(path: &Path) -> Result<Self, Box<dyn Error>> {
        if !path.try_exists()? {
            let mut key = [0; 32];
            getrandom::fill(&mut key).map_err(|error| error.to_string())?;
            write_secret(path, &format!("whsec_{}\n", BASE64_STANDARD.encode(key)))?;
            tracing::info!("webhooks are signed with the new secret in {}", path.display());
        }
        Ok(read_secret(path)?.try_into()?)
    }

    /// The headers of one attempt. The id is the body's hash, so a retry has the same one.
    pub fn headers(&self, body: &str) -> [(&'static str, String); 3] {
        let id = format!("msg_{}", BASE64_URL_SAFE_NO_PAD.encode(&Sha256::digest(body)[..18]));
        let seconds = jiff::Timestamp::now().as_second().to_string();
        let mac = Hmac::<Sha256>::new_from_slice(&self.0).expect("HMAC takes a key of any length");
        let signed = mac.chain_update(format!("{id}.{seconds}.")).chain_update(body).finalize();
        let signature = format!("v1,{}", BASE64_STANDARD.encode(signed.into_bytes()));
        [("webhook-id", id), ("webhook-timestamp", seconds), ("webhook-signature", signature)]
    }
}

pub(super) fn messages(entries: &[FeedEntry], alerts: &[Alert]) -> Vec<Value> {
    let at = entries.last().map(|entry| entry.at);
    let (raised, ended) = alerts.split_at(alerts.partition_point(|it| it.change == Change::Raised));
    let findings = [("findings.raised", raised), ("findings.resolved", ended)].into_iter();
    let findings = findings.flat_map(|(kind, alerts)| {
        let message =
            move |groups| json!({"type": kind, "timestamp": at, "data": {"groups": groups}});
        alerts.chunks(GROUPS_PER_MESSAGE).map(message)
    });
    let notices = entries.iter().filter_map(|FeedEntry { news, at, project, .. }| match news {
        News::Notice(kind, data) => {
            Some(json!({"type": kind, "timestamp": at, "project": project, "data": data}))
        }
        News::Finding(..) => None,
    });
    findings.chain(notices).collect()
}
