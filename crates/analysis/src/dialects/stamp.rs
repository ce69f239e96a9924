//! The attributes by which a record speaks of a handoff or a task.

use tracebaton_model::{Text, Value};

use super::Json;
use super::facts::shortened;

/// The order matters: ids come first, then the terms of a handoff, and a receiver's fields stand together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Field {
    Id,
    TaskId,
    ContextId,
    MessageId,
    Sender,
    SenderVersion,
    Receiver,
    ReceiverVersion,
    Shape,
    Principal,
    Actors,
    Scope,
    Tools,
    Data,
    SentHash,
    HashForm,
    Reference,
    Size,
    DerivedFrom,
    Attempt,
    ReceivedResultHash,
    ReceivedHash,
    HashMatch,
    EffectiveScope,
    SchemaValid,
    ResultHash,
    OutputHash,
    State,
    Depth,
    ParentAgent,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Stamp<'a>([Option<&'a Value>; Field::ParentAgent as usize + 1]);

impl Field {
    /// The field that an attribute stands for, in a record of any kind.
    pub fn named(key: &str) -> Option<Self> {
        let Some(key) = key.strip_prefix("handoff.") else {
            return Some(match key {
                "a2a.task.id" | "a2a.task_id" => Self::TaskId,
                "a2a.context.id" | "a2a.context_id" => Self::ContextId,
                "a2a.message.id" | "a2a.message_id" | "messaging.message.id" => Self::MessageId,
                "task.state" | "a2a.task.state" => Self::State,
                "output_sha256" => Self::OutputHash,
                "workflow.depth" => Self::Depth,
                "workflow.parent_agent" => Self::ParentAgent,
                _ => return None,
            });
        };
        Some(match key {
            "id" => Self::Id,
            "task_id" => Self::TaskId,
            "context_id" => Self::ContextId,
            "sender" => Self::Sender,
            "sender_version" => Self::SenderVersion,
            "receiver" => Self::Receiver,
            "receiver_version" => Self::ReceiverVersion,
            "shape" => Self::Shape,
            "principal" => Self::Principal,
            "actors" => Self::Actors,
            "scope" => Self::Scope,
            "tools" => Self::Tools,
            "data" => Self::Data,
            "payload_sha256" => Self::SentHash,
            "hash_form" => Self::HashForm,
            "payload_ref" => Self::Reference,
            "payload_size" => Self::Size,
            "derived_from_sha256" => Self::DerivedFrom,
            "attempt" => Self::Attempt,
            "received_result_sha256" => Self::ReceivedResultHash,
            "received_payload_sha256" => Self::ReceivedHash,
            "payload_hash_match" => Self::HashMatch,
            "effective_scope" => Self::EffectiveScope,
            "schema_valid" => Self::SchemaValid,
            "result_sha256" => Self::ResultHash,
            _ => return None,
        })
    }
}

impl<'a> Stamp<'a> {
    pub fn set(&mut self, field: Field, value: &'a Value) {
        self.0[field as usize] = Some(value);
    }

    pub fn get(&self, field: Field) -> Option<&'a Value> {
        self.0[field as usize]
    }

    /// Takes from `other` the fields that this lacks.
    pub fn fill_from(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, theirs)| *own = own.or(theirs));
    }

    /// The same, for only who hands what task to whom, on what authority.
    pub fn fill_terms_from(&mut self, other: &Self) {
        let mut terms = *other;
        terms.0[Field::SentHash as usize..].fill(None);
        self.fill_from(&terms);
    }

    pub fn has_id(&self) -> bool {
        self.0[..=Field::MessageId as usize].iter().any(Option::is_some)
    }

    /// Whether it has a field that only a receiver can give.
    pub fn is_receipt(&self) -> bool {
        self.0[Field::ReceivedHash as usize..=Field::ResultHash as usize]
            .iter()
            .any(Option::is_some)
    }

    pub fn str(&self, field: Field) -> Option<&'a str> {
        self.get(field)?.as_str().map(str::trim).filter(|text| !text.is_empty())
    }

    /// A name or an id, which a sender may have typed as a number.
    pub fn label(&self, field: Field) -> Option<Text> {
        match self.get(field)? {
            Value::Int(number) => Some(compact_str::format_compact!("{number}")),
            _ if field == Field::Reference => self.str(field).map(Text::from),
            _ => self.str(field).map(shortened).map(Text::from),
        }
    }

    pub fn count(&self, field: Field) -> Option<u64> {
        self.get(field)?.as_int()?.try_into().ok()
    }

    pub fn flag(&self, field: Field) -> Option<bool> {
        self.get(field)?.as_bool()
    }

    /// An array of strings, the same as JSON text, or words parted by spaces.
    pub fn list(&self, field: Field) -> Option<Vec<Text>> {
        Some(match self.get(field)? {
            Value::Array(items) => items.iter().filter_map(Value::as_str).map(Text::from).collect(),
            Value::Text(text) => match Json::new(text).items() {
                Some(items) => items.iter().filter_map(|it| it.string()).map(Text::from).collect(),
                None => text.split_whitespace().map(Text::from).collect(),
            },
            _ => return None,
        })
    }
}
