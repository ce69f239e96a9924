//! Turns a request's key or session cookie into who is asking.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::{HeaderMap, StatusCode, header};
use tokio::sync::Mutex;
use tracebaton_ledger::Hash;
use tracebaton_model::Text;
use tracebaton_store::{ApiKey, AuditEvent, Credentials, Grant, Holder, Reach, Role};

use super::cookie;
use super::oidc::Provider;
use crate::problem::{Problem, Result};

/// The longest that a server goes on without seeing a key that another process made or revoked.
pub const KEY_CACHE: Duration = Duration::from_millis(250);

type Keys = Arc<HashMap<Hash, ApiKey>>;

#[derive(Debug, Clone)]
pub struct Identity {
    /// As the audit log names them.
    pub actor: String,
    /// The id of the key, if there was one.
    pub key: Option<Text>,
    pub grants: Vec<Grant>,
}

pub struct Gate {
    pub credentials: Credentials,
    pub provider: Option<Provider>,
    /// Whether either port listens beyond loopback.
    exposed: bool,
    keys: Mutex<Option<(Instant, Keys)>>,
}

impl Gate {
    pub fn new(credentials: Credentials, provider: Option<Provider>, exposed: bool) -> Self {
        Self { credentials, provider, exposed, keys: Mutex::default() }
    }

    /// Makes an admin key if the server is exposed and has never had one.
    pub async fn first_key(&self) -> tracebaton_store::Result<Option<String>> {
        if !self.exposed || !self.credentials.keys().await?.is_empty() {
            return Ok(None);
        }
        let (grant, name) = (Grant::new(Role::Admin, None), Some("first start".into()));
        Ok(Some(self.credentials.create_key(grant, name, AuditEvent::SYSTEM).await?.key))
    }

    /// Revoked ones too, so that revoking the last key does not open the server.
    async fn keys(&self) -> Result<Keys> {
        let mut cached = self.keys.lock().await;
        if let Some((_, keys)) = cached.as_ref().filter(|(read, _)| read.elapsed() < KEY_CACHE) {
            return Ok(keys.clone());
        }
        let read = Instant::now();
        // An exporter retries a 503, and drops its batch on a 500.
        let keys = self.credentials.keys().await.map_err(Problem::unavailable)?;
        Ok(cached.insert((read, Arc::new(keys.into_iter().collect()))).1.clone())
    }

    pub async fn forget_keys(&self) {
        *self.keys.lock().await = None;
    }

    /// Ends once the credential in `headers` no longer holds, which an endless answer must heed.
    pub async fn lapse(&self, headers: &HeaderMap) {
        while self.identify(headers).await.is_ok() {
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
    }

    pub async fn identify(&self, headers: &HeaderMap) -> Result<Identity> {
        let keys = self.keys().await?;
        if keys.is_empty() && !self.exposed && self.provider.is_none() {
            let grants = vec![Grant { role: Role::Admin, project: Reach::ALL }];
            return Ok(Identity { actor: AuditEvent::LOCAL.into(), key: None, grants });
        }
        if let Some(authorization) = headers.get(header::AUTHORIZATION) {
            let secret = bearer(authorization.to_str().unwrap_or_default());
            let secret =
                secret.ok_or_else(|| unknown("send the key as `Authorization: Bearer KEY`"))?;
            return of_key(keys.get(&Credentials::hash(secret)));
        }
        let Some(secret) = cookie::read(headers, cookie::SESSION) else {
            return Err(unknown("this server needs an API key, as `Authorization: Bearer KEY`"));
        };
        let session = self.credentials.session(secret).await?;
        match (session.map(|session| session.holder), &self.provider) {
            (Some(Holder::Key(id)), _) => of_key(keys.values().find(|key| key.id == id)),
            (Some(Holder::User { name, groups }), Some(provider)) => {
                Ok(provider.identity(&name, &groups))
            }
            _ => Err(unknown("the session has ended; sign in again")),
        }
    }
}

fn bearer(authorization: &str) -> Option<&str> {
    let (scheme, secret) = authorization.trim().split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim())
}

fn of_key(key: Option<&ApiKey>) -> Result<Identity> {
    let key = key.ok_or_else(|| unknown("the API key is not one of this server's"))?;
    if key.revoked_at.is_some() {
        return Err(unknown("the API key has been revoked"));
    }
    let grants = vec![key.grant.clone()];
    Ok(Identity { actor: format!("key:{}", key.id), key: Some(key.id.clone()), grants })
}

fn unknown(detail: &str) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, detail)
}
