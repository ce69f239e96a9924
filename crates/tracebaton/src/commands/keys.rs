//! `keys`: API keys, through a server or straight in its data folder.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use reqwest::Method;
use tracebaton_ledger::SigningKey;
use tracebaton_server::api::{KeyList, KeyRequest};
use tracebaton_server::{Config, KEY_CACHE};
use tracebaton_store::{ApiKey, AuditEvent, Credentials, Grant, NewKey, Reach, Role};

use super::{Exit, named};
use crate::client::{Remote, Reply};
use crate::terminal::{self, AGENT, DIM, Line, WARNING, format};

#[derive(clap::Args)]
pub struct Keys {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a key, and print it once
    #[command(mut_arg("project", |it| it.help(PROJECT_HELP)))]
    Create {
        /// ingest, viewer, investigator, auditor, privacy, agent, approver or admin
        #[arg(long, value_parser = named::<Role>)]
        role: Role,
        /// What the key is for
        #[arg(long)]
        name: Option<String>,
        /// The agent whose own key it is, for the role agent
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
        /// Whom that agent always acts for
        #[arg(long, value_name = "NAME", requires = "agent")]
        principal: Option<String>,
        /// What that agent holds and can pass on in a token, separated by spaces
        #[arg(long, requires = "agent")]
        scope: Vec<String>,
        #[command(flatten)]
        place: Place,
    },
    /// List keys, without their secrets
    List {
        #[command(flatten)]
        place: Place,
    },
    /// Revoke a key
    Revoke {
        /// Its id, or the key itself
        id: String,
        #[command(flatten)]
        place: Place,
    },
    /// Print a new signing key, for all the nodes of a new cluster to have as signing.key
    Signing,
}

const PROJECT_HELP: &str =
    "Its project, or '*' for all [default: '*' for an admin, otherwise 'default']";

#[derive(clap::Args)]
struct Place {
    /// Work in this data folder, with or without a running server, and with no key
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// The same in the store that this configuration file names, such as a cluster's
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    remote: Remote,
}

impl Keys {
    pub async fn run(self) -> Result<Exit> {
        match self.action {
            Action::Create { role, name, agent, principal, scope, mut place } => {
                let project = place.remote.project.take().map(|it| it.parse()).transpose()?;
                let reply = place
                    .create(KeyRequest { role, project, name, agent, principal, scope })
                    .await?;
                place.remote.print(&reply, |page, NewKey { key, details }| {
                    let Grant { role, project } = details.grant;
                    terminal::note(format_args!(
                        "key {} has the role {role} in project {project}, and is shown only now",
                        details.id
                    ));
                    page.unbroken(Line::plain(key));
                })
            }
            Action::Signing => {
                let mut page = terminal::Page::default();
                page.unbroken(Line::plain(SigningKey::generate().reveal()));
                page.print().map(|()| Exit::Fine)
            }
            Action::List { place } => {
                place.remote.print(&place.list().await?, |page, list: KeyList| {
                    if list.keys.is_empty() {
                        return terminal::note("there are no keys");
                    }
                    let header = ["ID", "ROLE", "PROJECT", "CREATED", "NAME"];
                    page.table(0, &header, list.keys.iter().map(row).collect());
                })
            }
            Action::Revoke { id, place } => {
                let reply = place.revoke(ApiKey::id_in(&id)).await?;
                place.remote.print(&reply, |page, key: ApiKey| {
                    page.line(Line::plain(format_args!("Revoked key {}.", key.id)));
                })
            }
        }
    }
}

impl Place {
    async fn create(&self, request: KeyRequest) -> Result<Reply> {
        let Some(store) = self.store()? else {
            return self.remote.client()?.post(&["keys"], &request).await;
        };
        let grant = Grant::new(request.role, request.project.clone());
        let key = request.generate(grant)?;
        let credentials = Credentials::open(&store.data, &store.storage).await?;
        credentials.add_key(&key, AuditEvent::LOCAL).await?;
        changed(credentials, &key).await
    }

    async fn list(&self) -> Result<Reply> {
        let Some(credentials) = self.existing().await? else {
            return self.remote.client()?.get(&["keys"], &()).await;
        };
        let keys = credentials.keys().await?.into_iter().map(|(_, key)| key).collect();
        credentials.close().await;
        Ok(Reply(serde_json::to_string(&KeyList { keys })?))
    }

    async fn revoke(&self, id: &str) -> Result<Reply> {
        let Some(credentials) = self.existing().await? else {
            let client = self.remote.client()?;
            return client.reply(client.api(Method::DELETE, &["keys", id])).await;
        };
        let key = credentials.revoke_key(id, &Reach::ALL, AuditEvent::LOCAL).await?;
        changed(credentials, &key.context("no key has that id")?).await
    }

    async fn existing(&self) -> Result<Option<Credentials>> {
        let Some(Config { data, storage, .. }) = self.store()? else { return Ok(None) };
        let exists = data.is_dir() || storage.catalog.is_some();
        ensure!(exists, "there is no data folder at {}", data.display());
        Ok(Some(Credentials::open(&data, &storage).await?))
    }

    /// `None` if a server is to be asked.
    fn store(&self) -> Result<Option<Config>> {
        if self.data.is_none() && self.config.is_none() {
            return Ok(None);
        }
        let config = Config::load(self.config.as_deref())?;
        Ok(Some(Config { data: self.data.clone().unwrap_or(config.data), ..config }))
    }
}

/// Returns once a server that is using the folder is sure to act on the change.
async fn changed(credentials: Credentials, outcome: &impl serde::Serialize) -> Result<Reply> {
    tokio::join!(credentials.close(), tokio::time::sleep(KEY_CACHE));
    Ok(Reply(serde_json::to_string(outcome)?))
}

fn row(key: &ApiKey) -> Vec<Line> {
    let revoked =
        key.revoked_at.map(|at| Line::of(WARNING, format_args!("revoked {}", format::time(at))));
    vec![
        Line::of(DIM, &key.id),
        Line::plain(key.grant.role)
            .beside(key.binding.agent.as_ref().map(|it| Line::of(AGENT, it)).unwrap_or_default()),
        Line::plain(&key.grant.project),
        Line::plain(format::time(key.created_at)),
        Line::dotted(key.name.iter().map(Line::plain).chain(revoked)),
    ]
}
