//! What each route takes, and what it leaves in the audit log. A route that is not here is refused
//! to everybody.

use super::Permission::{self, *};

#[derive(Clone, Copy)]
pub enum Audit {
    None,
    /// It can answer with content. Logged when the caller is one who sees that.
    Content(&'static str),
    Always(&'static str),
    /// What it does is logged in the transaction that does it.
    Refusals(&'static str),
}

const READ: Audit = Audit::Content("content.read");
const SEARCH: Audit = Audit::Always("query.search");

#[rustfmt::skip]
pub const ROUTES: &[(&str, &str, Permission, Audit)] = &[
    ("GET", "/healthz", Public, Audit::None),
    ("GET", "/readyz", Public, Audit::None),
    ("GET", "/auth/session", Public, Audit::None),
    ("POST", "/auth/session", Any, Audit::Always("session.start")),
    ("DELETE", "/auth/session", Public, Audit::None),
    ("GET", "/auth/login", Public, Audit::None),
    ("GET", "/auth/callback", Public, Audit::None),
    ("GET", "/api/openapi.json", Any, Audit::None),

    ("POST", "/v1/traces", Ingest, Audit::None),
    ("POST", "/v1/logs", Ingest, Audit::None),
    ("POST", "/v1/metrics", Ingest, Audit::None),
    ("POST", "/opentelemetry.proto.collector.trace.v1.TraceService/Export", Ingest, Audit::None),
    ("POST", "/opentelemetry.proto.collector.logs.v1.LogsService/Export", Ingest, Audit::None),
    ("POST", "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export", Ingest, Audit::None),
    ("PUT", "/api/v1/traces/{trace_id}/spans/{span_id}/content", Ingest, Audit::None),

    ("GET", "/api/v1/stats", Read, Audit::None),
    ("GET", "/api/v1/workflows", Read, SEARCH),
    ("GET", "/api/v1/workflows/{id}", Read, READ),
    ("GET", "/api/v1/workflows/{id}/steps", Read, READ),
    ("GET", "/api/v1/workflows/{id}/steps/{step}", Read, READ),
    ("GET", "/api/v1/workflows/{id}/handoffs/{handoff}", Read, READ),
    ("GET", "/api/v1/workflows/{id}/notes", Read, READ),
    ("POST", "/api/v1/workflows/{id}/notes", Investigate, Audit::Always("note.add")),
    ("GET", "/api/v1/workflows/{id}/instrumentation", Read, Audit::None),
    ("GET", "/api/v1/workflows/{id}/records", Read, Audit::Always("export.records")),
    ("GET", "/api/v1/workflows/{id}/suspects", Read, READ),
    ("GET", "/api/v1/workflows/{id}/trail", Read, READ),
    ("GET", "/api/v1/workflows/{id}/comparison", Read, READ),
    ("GET", "/api/v1/workflows/{id}/steps/{step}/reasons", Read, READ),
    ("GET", "/api/v1/workflows/{id}/steps/{step}/case", Read, READ),
    ("GET", "/api/v1/replay", Read, Audit::None),
    ("GET", "/api/v1/findings", Read, READ),
    ("GET", "/api/v1/findings/groups", Read, Audit::None),
    ("GET", "/api/v1/findings/stream", Read, Audit::None),
    ("GET", "/api/v1/agents", Read, Audit::None),
    ("GET", "/api/v1/rules", Read, Audit::None),
    ("GET", "/api/v1/traces/{trace_id}", Read, READ),
    ("GET", "/api/v1/traces/{trace_id}/spans/{span_id}/content", Read, READ),

    ("GET", "/api/v1/search", Read, SEARCH),
    ("POST", "/api/v1/sql", Read, Audit::Always("query.sql")),
    ("GET", "/api/v1/sql/tables", Read, Audit::None),
    ("POST", "/mcp", Read, Audit::None),
    ("GET", "/api/v1/sessions", Read, Audit::None),
    ("GET", "/api/v1/statistics", Read, Audit::None),

    ("POST", "/api/v1/findings/{id}/status", Investigate, Audit::Always("finding.triage")),
    ("POST", "/api/v1/rules/learn", Investigate, Audit::None),
    ("POST", "/api/v1/rules/test", Investigate, READ),
    ("POST", "/api/v1/replay", Investigate, Audit::Always("replay.run")),
    ("GET", "/metrics", Monitor, Audit::None),

    ("GET", "/jaeger/api/services", Read, Audit::None),
    ("GET", "/jaeger/api/services/{service}/operations", Read, Audit::None),
    ("GET", "/jaeger/api/dependencies", Read, Audit::None),
    ("GET", "/jaeger/api/traces", Read, SEARCH),
    ("GET", "/jaeger/api/traces/{trace_id}", Read, READ),

    ("GET", "/api/v1/workflows/{id}/evidence", Evidence, Audit::Always("export.evidence")),
    ("GET", "/api/v1/ledger/key", Any, Audit::None),
    ("GET", "/api/v1/ledger/checkpoint", Any, Audit::None),
    ("GET", "/api/v1/ledger/consistency", Any, Audit::None),
    ("GET", "/api/v1/audit", ReadAudit, Audit::Refusals("audit.read")),

    ("GET", "/api/v1/erasures", ReadPrivacy, Audit::None),
    ("GET", "/api/v1/erasures/{id}", ReadPrivacy, Audit::None),
    ("POST", "/api/v1/erasures/preview", Privacy, Audit::Always("erasure.preview")),
    ("POST", "/api/v1/erasures", Privacy, Audit::Always("erasure.request")),
    ("GET", "/api/v1/holds", ReadPrivacy, Audit::None),
    ("POST", "/api/v1/holds", Privacy, Audit::Always("hold.place")),
    ("DELETE", "/api/v1/holds/{id}", Privacy, Audit::Always("hold.release")),
    ("POST", "/api/v1/backup", Operate, Audit::Always("store.backup")),
    ("GET", "/api/v1/backup/erasure-log", Operate, Audit::None),

    ("POST", "/api/v1/decide", Decide, Audit::None),
    ("GET", "/gateway/{*path}", Decide, Audit::None),
    ("POST", "/gateway/{*path}", Decide, Audit::None),
    ("DELETE", "/gateway/{*path}", Decide, Audit::None),
    // It takes an agent's credential, which OAuth clients put in the body.
    ("POST", "/oauth/token", Public, Audit::None),
    ("GET", "/.well-known/jwks.json", Public, Audit::None),
    ("GET", "/.well-known/oauth-authorization-server", Public, Audit::None),
    ("GET", "/api/v1/policies", Read, Audit::None),
    ("POST", "/api/v1/policies/test", Investigate, READ),
    ("GET", "/api/v1/approvals", Approve, Audit::None),
    ("GET", "/api/v1/approvals/{id}", Approve, Audit::Always("content.read")),
    ("GET", "/api/v1/approvals/{id}/state", Decide, Audit::None),
    ("POST", "/api/v1/approvals/{id}/approve", Approve, Audit::Always("approval.approve")),
    ("POST", "/api/v1/approvals/{id}/reject", Approve, Audit::Always("approval.reject")),

    ("GET", "/api/v1/keys", Administer, Audit::None),
    ("POST", "/api/v1/keys", Administer, Audit::Refusals("key.create")),
    ("DELETE", "/api/v1/keys/{id}", Administer, Audit::Refusals("key.revoke")),
    ("POST", "/api/v1/maintain", Administer, Audit::Always("store.maintain")),
];
