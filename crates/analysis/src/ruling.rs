//! What the control point recorded of a decision, and the authority that it decided on.
//!
//! Only a record that the server itself wrote is read this way. Telemetry can carry the same
//! attributes, but not the receipt.

use serde::{Deserialize, Serialize};
use tracebaton_model::{Attributes, Origin, Record, Text, Value};
use utoipa::ToSchema;
use wildmatch::WildMatchPattern;

use crate::reconstruct::StepId;

/// Who acts, for whom, and with what leave.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Authority {
    #[schema(value_type = String)]
    pub agent: Text,
    #[schema(value_type = Option<String>)]
    pub principal: Option<Text>,
    /// The agents that passed the work on to this one, oldest first.
    #[schema(value_type = Vec<String>)]
    pub actors: Vec<Text>,
    #[schema(value_type = Vec<String>)]
    pub scope: Vec<Text>,
    /// Hops from the first agent.
    pub depth: u32,
    pub attested: Attested,
    /// The payload that a token was bound to.
    #[schema(value_type = Option<String>)]
    pub payload_sha256: Option<Text>,
}

/// How much of an authority a credential proved. The rest is the caller's own word.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Attested {
    #[default]
    Nothing,
    /// The agent's name.
    Agent,
    /// Also its principal, actors, scope and depth.
    Chain,
}

tracebaton_model::named_variants!(Attested);

impl Authority {
    pub fn holds(&self, scope: &str) -> bool {
        covers(&self.scope, scope)
    }
}

/// Scopes are case-sensitive (RFC 6749), and only `*` is special: `read:*` covers `read:x`.
pub(crate) fn covers(allowed: &[impl AsRef<str>], scope: &str) -> bool {
    allowed.iter().map(AsRef::as_ref).any(|it| {
        it == scope || (it.contains('*') && WildMatchPattern::<'*', '\0'>::new(it).matches(scope))
    })
}

/// What a decision of the control point has besides the fields of every decision.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Ruling {
    pub authority: Authority,
    /// The credential that asked, as the audit log names it.
    #[schema(value_type = String)]
    pub caller: Text,
    #[schema(value_type = Option<String>)]
    pub reason: Option<Text>,
    /// The gateway's route.
    #[schema(value_type = Option<String>)]
    pub route: Option<Text>,
    /// In record-only mode, the outcome that was not enforced.
    #[schema(value_type = Option<String>)]
    pub would_be: Option<Text>,
    pub approval: Option<StepId>,
    /// Who approved or rejected the call.
    #[schema(value_type = Option<String>)]
    pub approver: Option<Text>,
    /// The hash of the policy files that judged it, or `none`. Null if the credential was at fault.
    #[schema(value_type = Option<String>)]
    pub policy_set: Option<Text>,
}

const ID: &str = "control.id";
const ARGUMENTS: &str = "control.arguments";

impl Ruling {
    /// The decision's id, if the record is one of the control point's decisions.
    pub fn id(record: &Record) -> Option<StepId> {
        let log = record.as_log().filter(|log| log.receipt.origin == Origin::ControlPoint)?;
        log.attributes.text(ID)?.parse().ok()
    }

    pub fn of(record: &Record) -> Option<Self> {
        Self::id(record).map(|_| Self::read(record.attributes()))
    }

    /// The call's arguments as JSON text. They are content.
    pub fn arguments(record: &Record) -> Option<&Value> {
        Self::id(record).and_then(|_| record.attributes().get(ARGUMENTS))
    }

    fn read(fields: &Attributes) -> Self {
        let text = |key| fields.text(key).map(Text::from);
        let list = |key| match fields.get(key) {
            Some(Value::Array(items)) => {
                items.iter().filter_map(Value::as_str).map(Text::from).collect()
            }
            _ => Vec::new(),
        };
        let attested = fields.text("control.attested").and_then(|it| it.parse().ok());
        let depth = fields.int("control.depth").and_then(|it| it.try_into().ok());
        Self {
            authority: Authority {
                agent: text("agent.name").unwrap_or_default(),
                principal: text("control.principal"),
                actors: list("control.actors"),
                scope: list("control.scope"),
                depth: depth.unwrap_or_default(),
                attested: attested.unwrap_or_default(),
                payload_sha256: text("control.payload_sha256"),
            },
            caller: text("control.caller").unwrap_or_default(),
            reason: text("control.reason"),
            route: text("control.route"),
            would_be: text("control.would_be"),
            approval: fields.text("control.approval").and_then(|it| it.parse().ok()),
            approver: text("control.approver"),
            policy_set: text("control.policy_set"),
        }
    }

    /// Adds it to the attributes of a decision's record.
    pub fn write(self, id: StepId, arguments: Option<&str>, fields: &mut Attributes) {
        let Self { authority, caller, reason, route, would_be, approval, approver, policy_set } =
            self;
        let texts = [
            (ID, Some(id.hex().as_str().into())),
            ("agent.name", Some(authority.agent)),
            ("control.principal", authority.principal),
            ("control.attested", Some(authority.attested.to_string().into())),
            ("control.payload_sha256", authority.payload_sha256),
            ("control.caller", Some(caller)),
            ("control.reason", reason),
            ("control.route", route),
            ("control.would_be", would_be),
            ("control.approval", approval.map(|id| id.hex().as_str().into())),
            ("control.approver", approver),
            ("control.policy_set", policy_set),
            (ARGUMENTS, arguments.map(Text::from)),
        ];
        for (key, text) in texts {
            text.into_iter().for_each(|text| fields.push(key, Value::Text(text)));
        }
        let lists = [("control.actors", authority.actors), ("control.scope", authority.scope)];
        for (key, names) in lists.into_iter().filter(|(_, names)| !names.is_empty()) {
            fields.push(key, Value::Array(names.into_iter().map(Value::Text).collect()));
        }
        fields.push("control.depth", i64::from(authority.depth));
    }
}
