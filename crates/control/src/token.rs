//! Delegation tokens (RFC 8693): who passed whose authority to whom, signed by the server.
//!
//! A token's audience is one agent or the server itself. One for an agent is no credential, since
//! its sender holds it too: the receiver trades it, with its own credential, for one that is.

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tracebaton_model::Text;

use crate::{Attested, Authority};

/// The audience of a token that an agent shows to the server. No agent can have this name.
pub const SERVER: &str = "tracebaton";

/// The most agents in a token's chain.
pub const LONGEST_CHAIN: usize = 32;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Claims {
    pub iss: String,
    /// The principal.
    pub sub: Text,
    pub aud: Text,
    pub act: Actor,
    /// Separated by spaces.
    pub scope: String,
    pub iat: u64,
    pub exp: u64,
    pub jti: String,
    /// The credential that it was issued to, as the audit log names it.
    pub client_id: String,
    pub project: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payload_sha256: Option<Text>,
}

/// The latest agent to act, around those before it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Actor {
    pub sub: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub act: Option<Box<Actor>>,
}

impl Actor {
    pub fn of(authority: &Authority) -> Self {
        let around = |inner, name: &Text| Some(Box::new(Self { sub: name.clone(), act: inner }));
        Self { sub: authority.agent.clone(), act: authority.actors.iter().fold(None, around) }
    }
}

impl Claims {
    /// The authority of the agent that the token is for.
    pub fn authority(&self) -> Authority {
        let chain = std::iter::successors(Some(&self.act), |it| it.act.as_deref());
        let mut actors: Vec<_> = chain.map(|it| it.sub.clone()).collect();
        let agent = if self.aud == SERVER { actors.remove(0) } else { self.aud.clone() };
        actors.reverse();
        Authority {
            agent,
            principal: Some(self.sub.clone()),
            depth: actors.len() as u32,
            actors,
            scope: self.scope.split_whitespace().map(Text::from).collect(),
            attested: Attested::Chain,
            payload_sha256: self.payload_sha256.clone(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum InvalidToken {
    #[error("the token was not issued by this server, or has been altered")]
    Forged,
    #[error("the token has expired")]
    Expired,
}

/// An Ed25519 key.
pub struct Signer {
    header: Header,
    private: EncodingKey,
    public: DecodingKey,
    validation: Validation,
    jwk: Value,
}

impl Signer {
    pub fn new(seed: &[u8; 32]) -> Self {
        let pair = Ed25519KeyPair::from_seed_unchecked(seed).expect("any 32 bytes are a seed");
        let private = pair.to_pkcs8v1().expect("a key can be written");
        let x = BASE64_URL_SAFE_NO_PAD.encode(pair.public_key());
        // The members of its RFC 7638 thumbprint, in their order.
        let mut jwk = json!({"crv": "Ed25519", "kty": "OKP", "x": x});
        let id = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(jwk.to_string()));
        (jwk["kid"], jwk["use"], jwk["alg"]) = (id.as_str().into(), "sig".into(), "EdDSA".into());
        // The signature shows the issuer, and the caller knows the audience and the time.
        let mut validation = Validation::new(Algorithm::EdDSA);
        (validation.validate_aud, validation.validate_exp) = (false, false);
        Self {
            header: Header { kid: Some(id), ..Header::new(Algorithm::EdDSA) },
            private: EncodingKey::from_ed_der(private.as_ref()),
            public: DecodingKey::from_ed_der(pair.public_key().as_ref()),
            validation,
            jwk,
        }
    }

    pub fn key_set(&self) -> Value {
        json!({"keys": [self.jwk]})
    }

    pub fn sign(&self, claims: &Claims) -> String {
        jsonwebtoken::encode(&self.header, claims, &self.private)
            .expect("the key fits its algorithm")
    }

    /// Whether the token says that it was signed with this key.
    pub fn is_named_in(&self, token: &str) -> bool {
        jsonwebtoken::decode_header(token).is_ok_and(|header| header.kid == self.header.kid)
    }

    /// `now` is in seconds since the Unix epoch.
    pub fn verify(&self, token: &str, now: u64) -> Result<Claims, InvalidToken> {
        let token = jsonwebtoken::decode::<Claims>(token, &self.public, &self.validation);
        let claims = token.map_err(|_| InvalidToken::Forged)?.claims;
        if now < claims.exp { Ok(claims) } else { Err(InvalidToken::Expired) }
    }
}
