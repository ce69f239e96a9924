//! The supplier story's agents at the real control point: a token for the handoff, and then leave
//! to send the letter.

use anyhow::{Context, Result};
use reqwest::{Method, RequestBuilder, Url};
use serde_json::{Value, json};
use tracebaton_control::{Decision, DecisionId};
use tracebaton_model::{Record, Span};
use tracebaton_server::Server;
use tracebaton_store::{Binding, Grant, NewKey, Role};

use super::supplier::{LETTER_TOOL, PRINCIPAL, SCOPE};
use crate::client::Client;

pub const POLICIES: &str = include_str!("supplier.cedar");

/// Returns the approval that the letter waits for. `records` are those of every story.
pub async fn ask_leave(server: &Server, url: &Url, records: &[&Record]) -> Result<DecisionId> {
    let mut spans = records.iter().filter_map(|it| it.as_span());
    let letter =
        spans.clone().find(|it| it.attributes.text("gen_ai.tool.name") == Some(LETTER_TOOL));
    let letter = letter.context("no story sends the letter")?;
    let handoff = spans.find(|it| it.trace_id == letter.trace_id && it.name == "agent.handoff");
    let handoff = handoff.context("the story has no handoff")?;
    let payload = handoff.attributes.text("handoff.payload_sha256").unwrap_or_default();

    let (principal, scope) = (Some(PRINCIPAL.into()), vec![SCOPE.into()]);
    let onboarding =
        lend(server, Binding { agent: Some("onboarding".into()), principal, scope }).await?;
    let reviewer =
        lend(server, Binding { agent: Some("reviewer".into()), ..Binding::default() }).await?;
    let grant =
        [("subject_token", &*onboarding), ("audience", "reviewer"), ("payload_sha256", payload)];
    let sent = exchange(url, &onboarding, handoff, &grant).await?;
    let receipt = [("subject_token", &*sent), ("received_payload_sha256", payload)];
    let client =
        Client::new(url.clone(), Some(exchange(url, &reviewer, handoff, &receipt).await?))?;

    let arguments = letter.attributes.text("gen_ai.tool.call.arguments").unwrap_or_default();
    let context = json!({"arguments": arguments.parse::<Value>()?});
    let call = json!({"action": "call_tool", "resource": LETTER_TOOL, "context": context});
    let request = within(letter, client.api(Method::POST, &["decide"]).json(&call));
    let decision: Decision = client.reply(request).await?.parse()?;
    decision.approval.with_context(|| format!("the letter was not held: {}", decision.reason))
}

async fn lend(server: &Server, binding: Binding) -> Result<String> {
    let new = NewKey::generate(Grant::new(Role::Agent, None), None, binding)?;
    server.lend(&new).await;
    Ok(new.key)
}

async fn exchange(url: &Url, key: &str, span: &Span, fields: &[(&str, &str)]) -> Result<String> {
    let form = form_urlencoded::Serializer::new(String::new())
        .append_pair("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange")
        .append_pair("subject_token_type", "urn:ietf:params:oauth:token-type:access_token")
        .extend_pairs(fields)
        .finish();
    let client = Client::new(url.clone(), Some(key.into()))?;
    let request = within(span, client.request(Method::POST, &["oauth", "token"]).body(form));
    let issued: Value = client.reply(request).await?.parse()?;
    issued["access_token"].as_str().map(Into::into).context("no token was issued")
}

fn within(span: &Span, request: RequestBuilder) -> RequestBuilder {
    request.header("traceparent", format!("00-{}-{}-01", span.trace_id, span.span_id))
}
