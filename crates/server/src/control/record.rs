//! A decision as a log record, written and read back.

use std::sync::{Arc, LazyLock};

use tracebaton_analysis::Ruling;
use tracebaton_control::DecisionId;
use tracebaton_ledger::random;
use tracebaton_model::{
    Attributes, Emitter, Log, Origin, Receipt, Record, SpanId, Text, TraceId, Value,
};

use crate::caller::Caller;

const KIND: &str = "decision.type";
const OUTCOME: &str = "decision.outcome";
const RESOURCE: &str = "decision.action";
const POLICIES: &str = "decision.policy";

static EMITTER: LazyLock<Arc<Emitter>> = LazyLock::new(|| {
    let resource = Attributes::from_iter([("service.name", "tracebaton")]);
    Arc::new(Emitter { resource, scope_name: "tracebaton.control".into(), ..Emitter::default() })
});

/// A decision on a call, or a person's answer to one that was held.
pub struct Entry<'a> {
    pub id: DecisionId,
    /// The call's action, or `approval`.
    pub kind: String,
    pub outcome: String,
    pub resource: Text,
    pub policies: Vec<Text>,
    /// JSON or, once read back, the label of content that is withheld.
    pub arguments: Option<&'a str>,
    pub ruling: Ruling,
}

impl<'a> Entry<'a> {
    pub fn read(record: &'a Record) -> Option<Self> {
        let (ruling, fields) = (Ruling::of(record)?, record.attributes());
        let text = |key| fields.text(key).unwrap_or_default();
        let policies = match fields.get(POLICIES) {
            Some(Value::Array(ids)) => ids.iter().map(|id| id.to_string().into()).collect(),
            _ => Vec::new(),
        };
        Some(Self {
            id: Ruling::id(record)?,
            kind: text(KIND).into(),
            outcome: text(OUTCOME).into(),
            resource: text(RESOURCE).into(),
            policies,
            arguments: Ruling::arguments(record).and_then(|it| match it {
                Value::Withheld(why) => Some(why.label()),
                _ => it.as_str(),
            }),
            ruling,
        })
    }

    pub fn into_record(self, caller: &Caller, place: (TraceId, Option<SpanId>)) -> Record {
        let texts = [(KIND, self.kind), (OUTCOME, self.outcome), (RESOURCE, self.resource.into())];
        let mut attributes = Attributes::from_iter(texts);
        if !self.policies.is_empty() {
            let ids = self.policies.into_iter().map(Value::Text).collect();
            attributes.push(POLICIES, Value::Array(ids));
        }
        self.ruling.write(self.id, self.arguments, &mut attributes);
        let receipt = Receipt { origin: Origin::ControlPoint, ..caller.receipt() };
        let log = Log {
            trace_id: Some(place.0),
            span_id: place.1,
            time: receipt.at,
            event_name: "agent.decision".into(),
            attributes,
            receipt,
            ..Log::new(EMITTER.clone())
        };
        log.into()
    }
}

/// It has letters at the start and in the middle, so that masking never takes it for a card.
pub fn new_id() -> DecisionId {
    let mut bytes = random::<8>();
    (bytes[0], bytes[4]) = (bytes[0] | 0xc0, bytes[4] | 0xc0);
    DecisionId::from_bytes(&bytes).expect("8 bytes, not all zero")
}

pub fn new_trace() -> TraceId {
    TraceId::from_bytes(&random::<16>()).unwrap_or(TraceId::MAX)
}
