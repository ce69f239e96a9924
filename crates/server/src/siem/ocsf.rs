//! Events in the Open Cybersecurity Schema Framework, version 1.8.0.
//!
//! `metadata.uid` is the same each time that an event is sent, so a receiver can drop repeats.

use std::fmt::Display;

use serde_json::{Value, json};
use tracebaton_analysis::Severity;
use tracebaton_control::Action;
use tracebaton_model::{Record, Timestamp};
use tracebaton_store::{AuditEntry, Backlog, Change, FeedEntry, News, Project};

use crate::control::Entry;

/// An enumerated attribute's number and caption.
type Term = (u64, &'static str);

const API_ACTIVITY: [Term; 2] = [(6, "Application Activity"), (6003, "API Activity")];
const DETECTION_FINDING: [Term; 2] = [(2, "Findings"), (2004, "Detection Finding")];

const INFORMATIONAL: Term = (1, "Informational");
const LOW: Term = (2, "Low");
const MEDIUM: Term = (3, "Medium");
const HIGH: Term = (4, "High");

pub(super) fn events(backlog: &Backlog, own_url: &str) -> Vec<Value> {
    let decisions = backlog.decisions.iter().filter_map(|(project, it)| decision(project, it));
    let findings = backlog.findings.iter().filter_map(|entry| finding(entry, own_url));
    let mut events: Vec<_> =
        decisions.chain(findings).chain(backlog.audit.iter().map(audit)).collect();
    events.iter_mut().for_each(drop_nulls);
    events
}

/// What every event has.
struct Heading<'a> {
    class: [Term; 2],
    activity: (u64, &'a str),
    severity: Term,
    time: Timestamp,
    project: &'a dyn Display,
    /// `decision`, `finding` or `audit`, and the event's id among those.
    log: (&'static str, &'a dyn Display),
}

impl Heading<'_> {
    fn over(self, mut event: Value) -> Value {
        let ([category, class], (log, id)) = (self.class, self.log);
        (event["category_uid"], event["category_name"]) = (category.0.into(), category.1.into());
        (event["class_uid"], event["class_name"]) = (class.0.into(), class.1.into());
        event["activity_id"] = self.activity.0.into();
        event["activity_name"] = self.activity.1.into();
        event["type_uid"] = (class.0 * 100 + self.activity.0).into();
        event["time"] = (self.time.0 / 1_000_000).into();
        set(&mut event, "severity", self.severity);
        let metadata = &mut event["metadata"];
        metadata["version"] = "1.8.0".into();
        metadata["product"] = json!({"name": "tracebaton", "version": env!("CARGO_PKG_VERSION")});
        metadata["tenant_uid"] = self.project.to_string().into();
        (metadata["log_name"], metadata["uid"]) = (log.into(), format!("{log}:{id}").into());
        event
    }
}

fn set(event: &mut Value, name: &str, (id, caption): Term) {
    (event[format!("{name}_id")], event[name]) = (id.into(), caption.into());
}

fn decision(project: &Project, record: &Record) -> Option<Value> {
    let Entry { id, kind, outcome, resource, policies, ruling, .. } = Entry::read(record)?;
    let (authority, trace) = (&ruling.authority, record.trace_id());
    let (action, disposition, severity) = match (&*outcome, &ruling.would_be) {
        ("allow", None) => ((1, "Allowed"), (1, "Allowed"), INFORMATIONAL),
        ("allow", Some(_)) => ((3, "Observed"), (17, "Logged"), LOW),
        ("needs_approval", _) => ((2, "Denied"), (14, "Delayed"), LOW),
        ("approved", _) => ((1, "Allowed"), (8, "Approved"), INFORMATIONAL),
        ("rejected", _) => ((2, "Denied"), (25, "Rejected"), MEDIUM),
        _ => ((2, "Denied"), (2, "Blocked"), MEDIUM),
    };
    let policy = |id| json!({"uid": id, "version": ruling.policy_set, "is_applied": ruling.would_be.is_none()});
    let authorizations =
        policies.iter().map(|id| json!({"decision": outcome, "policy": policy(id)}));
    let resource_type = kind.parse().ok().map(Action::resource_type);
    let mut event = json!({
        "message": ruling.reason,
        "actor": {
            "app_name": authority.agent,
            "app_uid": ruling.caller,
            "user": authority.principal.as_ref().map(|it| json!({"uid": it})),
            "invoked_by": authority.actors.last(),
        },
        "src_endpoint": {"name": authority.agent},
        "api": {"operation": kind, "request": {"uid": id}},
        "resources": [{"name": resource, "type": resource_type}],
        "policy": policies.first().map(policy),
        "authorizations": Vec::from_iter(authorizations),
        "trace": trace.map(|id| json!({"uid": id})),
        "metadata": {"profiles": ["security_control", "trace"], "correlation_uid": trace},
        "unmapped": {
            "decision": outcome,
            "would_be": ruling.would_be,
            "attested": authority.attested,
            "actors": authority.actors,
            "scope": authority.scope,
            "depth": authority.depth,
            "route": ruling.route,
            "approval": ruling.approval,
            "approver": ruling.approver,
            "payload_sha256": authority.payload_sha256,
        },
    });
    set(&mut event, "action", action);
    set(&mut event, "disposition", disposition);
    let (class, activity, time) = (API_ACTIVITY, (99, &*kind), record.time());
    Some(Heading { class, activity, severity, time, project, log: ("decision", &id) }.over(event))
}

fn finding(entry: &FeedEntry, own_url: &str) -> Option<Value> {
    let News::Finding(change, stored) = &entry.news else { return None };
    let finding = &stored.finding;
    let (activity, status) = match change {
        Change::Raised => ((1, "Create"), (1, "New")),
        Change::Muted => ((2, "Update"), (3, "Suppressed")),
        Change::Withdrawn | Change::Resolved => ((3, "Close"), (4, "Resolved")),
    };
    let severity = match finding.severity {
        Severity::Info => INFORMATIONAL,
        Severity::Warning => MEDIUM,
        Severity::Error => HIGH,
    };
    let agents =
        [("sender", &finding.sender), ("receiver", &finding.receiver), ("agent", &finding.agent)];
    let agents = agents.into_iter().filter_map(|(part, name)| {
        Some(json!({"name": name.as_ref()?, "type": "Agent", "labels": [part]}))
    });
    let mut event = json!({
        "message": finding.message,
        "status_detail": change,
        "finding_info": {
            "uid": finding.id,
            "title": finding.kind,
            "desc": finding.message,
            "types": [finding.kind],
            "created_time": stored.found_at.0 / 1_000_000,
            "src_url": format!("{own_url}/workflows/{}", finding.workflow_id),
        },
        "resources": Vec::from_iter(agents),
        "metadata": {"correlation_uid": finding.workflow_id},
    });
    set(&mut event, "status", status);
    let (class, time, project) = (DETECTION_FINDING, entry.at, &entry.project);
    let log = ("finding", &entry.sequence as &dyn Display);
    Some(Heading { class, activity, severity, time, project, log }.over(event))
}

fn audit(AuditEntry { id, event: it }: &AuditEntry) -> Value {
    let activity = match it.action.split_once('.').unwrap_or_default() {
        (_, "create" | "add" | "place" | "start" | "request") => (1, "Create"),
        ("content" | "query" | "export", _) | (_, "read" | "preview") => (2, "Read"),
        (_, "change" | "triage" | "approve" | "reject") => (3, "Update"),
        (_, "revoke" | "release") => (4, "Delete"),
        _ => (99, &*it.action),
    };
    let (status, severity) = match it.status {
        Some(400..) => ((2, "Failure"), MEDIUM),
        _ => ((1, "Success"), INFORMATIONAL),
    };
    let mut event = json!({
        "actor": {"user": {"uid": it.actor}},
        "src_endpoint": {"uid": it.actor},
        "api": {"operation": it.action},
        "resources": Vec::from_iter(it.about.iter().map(|id| json!({"uid": id}))),
        "status_code": it.status.map(|code| code.to_string()),
        "unmapped": {"route": it.route, "texts": it.texts},
    });
    set(&mut event, "status", status);
    let (class, time, project) = (API_ACTIVITY, it.at, &it.project);
    Heading { class, activity, severity, time, project, log: ("audit", id) }.over(event)
}

/// The schema has no nulls.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}
