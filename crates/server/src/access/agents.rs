//! What a credential proves of an agent: a key bound to one, a provider's token, or one of ours.

use tracebaton_control::token::{Claims, SERVER};
use tracebaton_control::{Attested, Authority};
use tracebaton_store::{Binding, Grant, Project, Reach, Role};

use super::identity::unknown;
use super::issuer::{Identifies, Vouched};
use super::{Gate, Identity};
use crate::caller::Caller;
use crate::problem::Result;

/// The authority that an agent asks to pass on.
pub struct Subject {
    pub authority: Authority,
    /// In seconds since the Unix epoch.
    pub expires: u64,
    /// Whether another agent sent the token.
    pub is_handed_over: bool,
}

pub fn unix_seconds() -> u64 {
    tracebaton_store::now().since(Default::default()).as_secs()
}

pub(super) fn is_token(secret: &str) -> bool {
    secret.contains('.')
}

pub(super) fn authority_of(binding: &Binding) -> Option<Authority> {
    let Binding { agent, principal, scope } = binding.clone();
    let attested = Attested::Agent;
    Some(Authority { agent: agent?, principal, scope, attested, ..Authority::default() })
}

impl Identity {
    fn of_agent(actor: String, project: Project, authority: Authority) -> Self {
        let key = actor.strip_prefix("key:").map(Into::into);
        let grants = vec![Grant { role: Role::Agent, project: Reach(Some(project)) }];
        Self { actor, key, grants, authority: Some(authority.into()) }
    }
}

impl Vouched {
    fn into_authority(self) -> Authority {
        let (agent, scope) = (self.name, self.scope);
        Authority { agent, scope, attested: Attested::Agent, ..Authority::default() }
    }
}

impl Gate {
    pub(super) async fn bearer_of(&self, token: &str) -> Result<Identity> {
        if self.signer.is_named_in(token) {
            let claims = self.claims_of(token).await?;
            if claims.aud != SERVER {
                return Err(unknown(
                    "the token is for an agent, which trades it at /oauth/token for one for this server",
                ));
            }
            let (project, authority) = (claims.project.parse()?, claims.authority());
            return Ok(Identity::of_agent(claims.client_id, project, authority));
        }
        let vouched = self.issuers.verify(token).await?;
        if vouched.identifies == Identifies::Users {
            return Err(unknown(
                "a user's token is no credential; an agent trades it at /oauth/token",
            ));
        }
        let (actor, project) = (format!("agent:{}", vouched.name), vouched.project.clone());
        Ok(Identity::of_agent(actor, project, vouched.into_authority()))
    }

    /// A token lapses with the key that it was issued to.
    async fn claims_of(&self, token: &str) -> Result<Claims> {
        let claims = self.signer.verify(token, unix_seconds());
        let claims = claims.map_err(|error| unknown(&error.to_string()))?;
        if let Some(id) = claims.client_id.strip_prefix("key:")
            && self.keys().await?.with_id(id).is_none_or(|key| key.revoked_at.is_some())
        {
            return Err(unknown("the key that the token was issued to has been revoked"));
        }
        Ok(claims)
    }

    /// What a `subject_token` gives the agent that is the caller: a token that was sent to it, a
    /// user's token, or its own credential.
    pub async fn subject(&self, token: &str, caller: &Caller) -> Result<Subject> {
        let own = caller.authority();
        let (mut expires, mut is_handed_over) = (u64::MAX, false);
        let (authority, is_in_project) = if self.signer.is_named_in(token) {
            let claims = self.claims_of(token).await?;
            (expires, is_handed_over) = (claims.exp, claims.aud != SERVER);
            (claims.authority(), claims.project == caller.project.as_str())
        } else if is_token(token) {
            let vouched = self.issuers.verify(token).await?;
            if vouched.may_act.as_ref().is_some_and(|agent| *agent != own.agent.as_str()) {
                return Err(unknown("the token's `may_act` names another agent"));
            }
            let is_in_project = vouched.project == caller.project;
            expires = vouched.expires;
            let authority = match vouched.identifies {
                Identifies::Agents => vouched.into_authority(),
                Identifies::Users => Authority {
                    principal: Some(format!("user:{}", vouched.name).into()),
                    scope: vouched.scope,
                    ..own.clone()
                },
            };
            (authority, is_in_project)
        } else {
            let holder = self.holder_of(token).await?;
            let is_in_project = holder.grants.iter().any(|it| it.project.includes(&caller.project));
            (holder.authority.as_deref().cloned().unwrap_or_default(), is_in_project)
        };
        if authority.agent != own.agent || !is_in_project {
            return Err(unknown("the subject token is for another agent"));
        }
        // Otherwise any agent could shed its depth by starting a chain of its own.
        if authority.principal.is_none() && authority.scope.is_empty() {
            return Err(unknown("only a credential with a scope or a principal can start a chain"));
        }
        let principal = authority.principal.or_else(|| Some(format!("agent:{}", own.agent).into()));
        let authority = Authority { principal, attested: Attested::Chain, ..authority };
        Ok(Subject { authority, expires, is_handed_over })
    }

    /// Whether a live key of the project is bound to this agent.
    pub async fn has_own_key(&self, project: &Project, agent: &str) -> Result<bool> {
        Ok(self.keys().await?.all().any(|key| {
            key.binding.agent.as_deref() == Some(agent)
                && key.revoked_at.is_none()
                && key.grant.project.includes(project)
        }))
    }
}
