//! Asks the control point for leave. Anything but its `allow` is an error, so a call never goes
//! ahead unasked.

use std::{
    collections::HashMap,
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    AgentRun, Error, HashForm, canonical,
    export::{Client, SERVER, variable},
};

const DEFAULT_URL: &str = "http://127.0.0.1:4318";
const POLL_EVERY: Duration = Duration::from_secs(1);

/// What the control point said of a call.
#[derive(Debug, Clone, Deserialize)]
#[non_exhaustive]
pub struct Ruling {
    /// `allow`, `deny` or `needs_approval`.
    pub decision: String,
    /// The id of its record.
    pub id: String,
    /// The policies that settled it.
    pub policies: Vec<String>,
    /// Why, in a sentence.
    pub reason: String,
    /// The approval that the call waits for, or used.
    pub approval: Option<String>,
}

/// See [`AgentRun::guard`].
#[derive(Debug)]
#[must_use = "nothing is asked until `ask`"]
pub struct Guard {
    call: serde_json::Result<Value>,
    headers: HashMap<String, String>,
    wait: Duration,
}

impl AgentRun {
    /// Describes a tool call to ask leave for. `arguments` is an object with all that the call will
    /// act on. It is sent as it is, unmasked.
    pub fn guard<T: Serialize + ?Sized>(&self, resource: &str, arguments: &T) -> Guard {
        let mut headers = HashMap::new();
        TraceContextPropagator::new().inject_context(&self.anchor(), &mut headers);
        // The canonical form refuses NaN, which `serde_json` would send as null.
        let arguments =
            canonical::json(arguments, HashForm::Jcs).and(serde_json::to_value(arguments));
        let call = arguments.map(|arguments| {
            let (actors, scope, depth) = (&self.identity.onward.actors, self.scope(), self.depth());
            json!({
                "agent": self.identity.name,
                "principal": self.principal(),
                "action": "call_tool",
                "resource": resource,
                "context": {"arguments": arguments, "actors": actors, "scope": scope, "depth": depth},
            })
        });
        let guard = Guard { call, headers, wait: Duration::ZERO };
        let key =
            SERVER.get().and_then(|it| it.key.clone()).or_else(|| variable("TRACEBATON_API_KEY"));
        key.iter().fold(guard, |guard, key| guard.key(key))
    }
}

impl Guard {
    /// The resource is a model.
    pub fn model(self) -> Self {
        self.action("call_model")
    }

    /// The resource is an agent to hand off to.
    pub fn handoff(self) -> Self {
        self.action("hand_off")
    }

    fn action(mut self, action: &str) -> Self {
        self.call.iter_mut().for_each(|call| call["action"] = action.into());
        self
    }

    /// The longest to wait for a person, if the call needs approval.
    pub fn wait(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }

    /// This agent's own key or token; by default the one that the exporter uses.
    pub fn key(mut self, key: &str) -> Self {
        self.headers.insert("authorization".into(), format!("Bearer {key}"));
        self
    }

    /// Succeeds only if the call may be made. It blocks, so async code gives it a thread.
    pub fn ask(self) -> Result<Ruling, Error> {
        let (Self { call, headers, wait }, started) = (self, Instant::now());
        let mut call = call.map_err(Error::Payload)?;
        let mut ruling: Ruling = request(&headers, "decide", Some(&call))?;
        while ruling.decision == "needs_approval" && started.elapsed() < wait {
            thread::sleep(POLL_EVERY.min(wait.saturating_sub(started.elapsed())));
            let approval = ruling.approval.as_deref().unwrap_or_default();
            let progress: Value = request(&headers, &format!("approvals/{approval}/state"), None)?;
            if progress["state"] != "pending" {
                call["approval"] = approval.into();
                ruling = request(&headers, "decide", Some(&call))?;
            }
        }
        if ruling.decision == "allow" { Ok(ruling) } else { Err(Error::Denied(ruling.into())) }
    }
}

fn request<T: DeserializeOwned>(
    headers: &HashMap<String, String>,
    route: &str,
    body: Option<&Value>,
) -> Result<T, Error> {
    static CLIENT: LazyLock<Client> = LazyLock::new(Client::new);
    let url = SERVER.get().and_then(|it| it.url.clone()).or_else(|| variable("TRACEBATON_URL"));
    let url = url.as_deref().unwrap_or(DEFAULT_URL).trim_end_matches('/');
    let request = ureq::http::Request::builder()
        .method(if body.is_some() { "POST" } else { "GET" })
        .uri(format!("{url}/api/v1/{route}"))
        .header("content-type", "application/json");
    let request =
        headers.iter().fold(request, |request, (name, value)| request.header(name, value));
    let send = || -> Result<T, Box<dyn std::error::Error>> {
        let mut response = match body {
            Some(body) => CLIENT.0.run(request.body(body.to_string())?)?,
            None => CLIENT.0.run(request.body(())?)?,
        };
        let (status, text) = (response.status(), response.body_mut().read_to_string()?);
        match status.is_success() {
            true => Ok(serde_json::from_str(&text)?),
            false => Err(format!("it answered {status}: {text}").into()),
        }
    };
    send().map_err(|error| Error::Undecided(error.to_string()))
}
