//! `contract_violation`: a handoff's payload breaks its edge's schema, required fields or
//! by-reference rule.

use jsonschema::{ValidationError, error::ValidationErrorKind as Keyword};
use serde_json::Value as Json;
use tracebaton_model::masked;

use super::{Expected, Report};
use crate::reconstruct::{HopIx, Reconstruction, StepKind};
use crate::rules::{Contract, Schema};
use crate::{HandoffOrigin, Kind, Leg, Severity};

/// What a payload showed.
enum Judgement {
    Kept,
    /// The fault in the words of the rules, and again with the payload's own values.
    Broken {
        plain: String,
        quoting: String,
    },
    Unknown(&'static str),
}

const MASKED: Judgement = Judgement::Unknown("a field that the contract constrains was masked");

pub(super) fn check(workflow: &Reconstruction, rules: &Expected, report: &mut Report) {
    for (at, hop) in workflow.each_hop() {
        let (sender, receiver) = (&hop.handoff.sender, hop.handoff.receiver_name());
        let say = |fault: &str| format!("the payload that {sender} handed {receiver} {fault}");
        let violation = |subject: &str, fault: &str| {
            let what = (Kind::ContractViolation, Severity::Error);
            workflow.edge_finding(rules, what, at, say(fault)).about(subject)
        };
        let unverified = |report: &mut Report, why: &str| {
            report.unverified(Kind::ContractViolation, format!("{sender} -> {receiver}: {why}"));
        };
        let contracts = rules.contracts(sender, receiver);
        if contracts.clone().any(|it| it.by_reference) && hop.handoff.payload.reference.is_none() {
            match hop.handoff.origin {
                HandoffOrigin::Recorded => {
                    report.raise(violation("reference", "was not passed by reference"))
                }
                HandoffOrigin::Inferred => {
                    unverified(report, "only a recorded handoff shows a reference")
                }
            }
        }
        let on_form = contracts.filter(|it| it.schema.is_some() || !it.required.is_empty());
        let judgement = worst(on_form.map(|contract| judge(workflow, at, contract)));
        match (judgement, hop.schema_valid) {
            (Judgement::Broken { plain, quoting }, _) => {
                let mut finding = violation("form", &plain);
                finding.quote.message = Some(say(&quoting));
                report.raise(finding);
            }
            (_, Some(false)) => {
                let witness = hop.receiver.map_or(hop.anchor, |run| workflow[run].step);
                let finding = violation("form", "failed the receiver's own validation");
                report.raise(finding.citing(workflow, witness));
            }
            (Judgement::Unknown(why), None) => unverified(report, why),
            _ => {}
        }
    }
}

fn rank(judgement: &Judgement) -> u8 {
    match judgement {
        Judgement::Broken { .. } => 0,
        Judgement::Unknown(_) => 1,
        Judgement::Kept => 2,
    }
}

fn worst(judgements: impl Iterator<Item = Judgement>) -> Judgement {
    judgements.min_by_key(rank).unwrap_or(Judgement::Kept)
}

/// An inferred handoff may carry several texts, of which one must keep the contract.
fn judge(workflow: &Reconstruction, at: HopIx, contract: &Contract) -> Judgement {
    let is_recorded = workflow[at].handoff.origin == HandoffOrigin::Recorded;
    let mut judgements = Vec::new();
    for carried in workflow.carried(at, Leg::Request) {
        let (text, step) = (carried.text.trim(), &workflow[carried.step]);
        let is_payload = match step.kind {
            StepKind::Handoff => true,
            StepKind::ToolCall => !is_recorded && !step.transfers,
            _ => false,
        };
        let readings = match serde_json::from_str::<Json>(text) {
            Ok(json) if !is_recorded => unwrapped(&json).into_iter().chain([json]).collect(),
            Ok(json) => vec![json],
            Err(_) if text.starts_with(['{', '[']) || workflow.content(carried.step).incomplete => {
                judgements.push(Judgement::Unknown("the payload was cut short, or is not JSON"));
                continue;
            }
            Err(_) => vec![Json::from(text)],
        };
        for json in readings {
            let fields = contract.required.iter().map(|field| required(&json, &field.0));
            let schema = contract.schema.iter().map(|schema| conforms(&json, schema));
            // Words that merely accompanied a handoff can keep its contract, but not break it.
            judgements
                .extend(Some(worst(fields.chain(schema))).filter(|it| is_payload || rank(it) > 0));
        }
    }
    let best = judgements.into_iter().rev().max_by_key(rank);
    best.unwrap_or(Judgement::Unknown("the payload was not captured"))
}

/// The JSON inside the single argument of an agent that is called as a tool.
fn unwrapped(arguments: &Json) -> Option<Json> {
    match arguments.as_object().filter(|it| it.len() == 1)?.values().next()? {
        Json::String(text) => serde_json::from_str(text).ok(),
        inner => inner.is_object().then(|| inner.clone()),
    }
}

fn required(payload: &Json, pointer: &str) -> Judgement {
    if payload.pointer(pointer).is_some_and(|field| !field.is_null()) {
        return Judgement::Kept;
    }
    let mut holders =
        pointer.rmatch_indices('/').filter_map(|(at, _)| payload.pointer(&pointer[..at]));
    // Masking puts one marker in place of a whole secret, whatever its structure was.
    if holders.next().and_then(Json::as_str) == Some(masked::SECRET) {
        return MASKED;
    }
    let fault = format!("lacks {pointer}");
    Judgement::Broken { plain: fault.clone(), quoting: fault }
}

fn conforms(payload: &Json, schema: &Schema) -> Judgement {
    let has_masks = is_masked(payload);
    let mut errors = schema.validator.iter_errors(payload).peekable();
    if errors.peek().is_none() {
        // A marker can pass where its value would not. If a null in its place fails, the schema
        // has something to say about that field.
        let is_constrained = has_masks && !schema.validator.is_valid(&without_masks(payload));
        return if is_constrained { MASKED } else { Judgement::Kept };
    }
    let Some(error) = errors.find(|error| !has_masks || !may_be_due_to_masking(error)) else {
        return MASKED;
    };
    // The path within the payload is made of the payload's keys, so it is content.
    let plain = match error.kind() {
        Keyword::Required { property } => {
            format!("lacks {property}, which {} requires", schema.path)
        }
        _ => format!("breaks {}#{}", schema.path, error.schema_path()),
    };
    let detail: String = error.to_string().chars().take(200).collect();
    let place = Some(error.instance_path().as_str()).filter(|it| !it.is_empty()).unwrap_or("/");
    Judgement::Broken { plain, quoting: format!("breaks {} at {place}: {detail}", schema.path) }
}

fn may_be_due_to_masking(error: &ValidationError) -> bool {
    let mut keywords = error.evaluation_path().as_str().split('/');
    if keywords.any(|it| matches!(it, "then" | "else")) {
        return true;
    }
    match (&**error.instance(), error.kind()) {
        (
            Json::Object(fields),
            Keyword::Required { .. } | Keyword::AdditionalProperties { .. } | Keyword::Type { .. },
        ) => fields.keys().any(|key| has_mask(key)),
        (
            Json::Array(_),
            Keyword::MinItems { .. } | Keyword::MaxItems { .. } | Keyword::Type { .. },
        ) => false,
        // Text with a marker among other words was text before, too.
        (Json::String(text), Keyword::Type { .. }) => {
            masked::prefix_len(text.as_bytes()) == Some(text.len())
        }
        (instance, _) => is_masked(instance),
    }
}

fn has_mask(text: &str) -> bool {
    masked::find_all(text).next().is_some()
}

fn is_masked(json: &Json) -> bool {
    match json {
        Json::String(text) => has_mask(text),
        Json::Array(items) => items.iter().any(is_masked),
        Json::Object(fields) => fields.iter().any(|(key, value)| has_mask(key) || is_masked(value)),
        _ => false,
    }
}

fn without_masks(json: &Json) -> Json {
    match json {
        Json::String(text) if has_mask(text) => Json::Null,
        Json::Array(items) => items.iter().map(without_masks).collect(),
        Json::Object(fields) => {
            fields.iter().map(|(key, value)| (key.clone(), without_masks(value))).collect()
        }
        other => other.clone(),
    }
}
