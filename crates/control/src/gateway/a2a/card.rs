//! Makes an agent's card lead to the gateway, so that a client which reads it does not go around.

use http::Uri;
use serde_json::{Map, Value, json};

use crate::gateway::{Refusal, Upstream, strict};

/// Where a card is, beneath the agent's URL.
pub const PATH: &str = "/.well-known/agent-card.json";

/// In bytes.
pub const LARGEST: usize = 1 << 20;

/// How many paths are remembered for one agent.
pub const MOST_INTERFACES: usize = 256;

const SCHEME: &str = "tracebaton";

pub struct Card {
    /// The reply, which is the card or a JSON-RPC response.
    pub json: String,
    /// The paths beneath the route that it lists, as in [`Plan::interface`](crate::gateway::Plan).
    pub interfaces: Vec<String>,
}

/// `gateway` is the route's own URL.
pub fn rewrite(reply: &[u8], upstream: &Upstream, gateway: &str) -> Result<Card, Refusal> {
    let unreadable = || Refusal::upstream("the upstream's agent card is not a JSON object");
    let mut reply: Map<String, Value> = serde_json::from_slice(reply).map_err(|_| unreadable())?;
    let mut rewriter = Rewriter { base: upstream.base(), gateway, interfaces: Vec::new() };
    if !reply.contains_key("jsonrpc") {
        rewriter.card(&mut reply)?;
    } else if let Some(result) = reply.get_mut("result") {
        rewriter.card(result.as_object_mut().ok_or_else(unreadable)?)?;
    }
    Ok(Card { json: Value::Object(reply).to_string(), interfaces: rewriter.interfaces })
}

struct Rewriter<'a> {
    base: &'a str,
    gateway: &'a str,
    interfaces: Vec<String>,
}

impl Rewriter<'_> {
    fn card(&mut self, card: &mut Map<String, Value>) -> Result<(), Refusal> {
        for key in ["supportedInterfaces", "additionalInterfaces"] {
            if let Some(Value::Array(list)) = card.get_mut(key) {
                list.retain_mut(|it| it.as_object_mut().is_some_and(|it| self.interface(it)));
            }
        }
        // Version 0.3 has its preferred interface in the card itself.
        if card.contains_key("url") && !self.interface(card) {
            card.shift_remove("url");
            if let Some(next) = card.get("additionalInterfaces").and_then(|it| it.get(0)).cloned() {
                card.insert("url".into(), next["url"].clone());
                card.insert("preferredTransport".into(), next["transport"].clone());
            }
        }
        if self.interfaces.is_empty() {
            return Err(Refusal::upstream(
                "the agent card lists no JSON-RPC or REST interface beneath the route's `upstream`",
            ));
        }
        // They were made over the old URLs.
        card.shift_remove("signatures");
        ask_for_key(card);
        Ok(())
    }

    /// Points one at the gateway, if the gateway can carry it. Only its path counts: a card often
    /// names a host that is reached otherwise.
    fn interface(&mut self, interface: &mut Map<String, Value>) -> bool {
        let text = |key: &str| interface.get(key).and_then(Value::as_str);
        let binding =
            ["protocolBinding", "transport", "preferredTransport"].into_iter().find_map(text);
        let url = text("url").and_then(|it| it.parse::<Uri>().ok());
        let path = url.as_ref().and_then(|it| it.path().strip_prefix(self.base));
        let Some(path) = path.filter(|it| it.is_empty() || it.starts_with('/')) else {
            return false;
        };
        if !matches!(binding, None | Some("JSONRPC" | "HTTP+JSON")) || !strict::is_plain_path(path)
        {
            return false;
        }
        let own = path.trim_matches('/');
        let tenant = text("tenant").map(|it| format!("{own}/{it}"));
        // The version in a REST path is no part of the interface's name.
        let names = [Some(own), own.strip_suffix("/v1"), tenant.as_deref()].into_iter().flatten();
        self.interfaces.extend(names.map(|it| it.trim_matches('/').to_owned()));
        interface.insert("url".into(), format!("{}{path}", self.gateway).into());
        true
    }
}

/// Replaces the upstream's ways of signing in, which are the gateway's business, with its own.
fn ask_for_key(card: &mut Map<String, Value>) {
    let forget = |holder: &mut Map<String, Value>| {
        holder.retain(|key, _| !["security", "securityRequirements"].contains(&key.as_str()));
    };
    forget(card);
    let skills = card.get_mut("skills").and_then(Value::as_array_mut).into_iter().flatten();
    skills.filter_map(Value::as_object_mut).for_each(forget);

    let mut scheme = json!({});
    if card.contains_key("url") {
        scheme = json!({"type": "http", "scheme": "bearer"});
        card.insert("security".into(), json!([{SCHEME: []}]));
    }
    if card.contains_key("supportedInterfaces") {
        scheme["httpAuthSecurityScheme"] = json!({"scheme": "bearer"});
        card.insert("securityRequirements".into(), json!([{"schemes": {SCHEME: {"list": []}}}]));
    }
    card.insert("securitySchemes".into(), json!({SCHEME: scheme}));
}
