-- A call that a policy held for a person. What the call was is in the record of its decision, which
-- has the same id, so it is masked, guarded, expired and erased like any other. `call` is a keyed hash.
CREATE TABLE approvals (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    project TEXT NOT NULL,
    trace BLOB NOT NULL,
    call TEXT NOT NULL,
    state TEXT NOT NULL,
    requested_by TEXT NOT NULL,
    requested_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    answered_by TEXT,
    answered_at INTEGER NOT NULL
);
CREATE INDEX approvals_by_call ON approvals (call, expires_at);
CREATE INDEX approvals_by_state ON approvals (project, state, expires_at);
CREATE INDEX approvals_by_trace ON approvals (trace);

-- Decisions without their content, as OTLP protobuf requests, that the SIEM has yet to acknowledge.
CREATE TABLE siem_queue (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    signal INTEGER NOT NULL,
    project TEXT NOT NULL,
    request BLOB NOT NULL
);

-- The last entry of the audit log that it has acknowledged.
CREATE TABLE siem_place (audit INTEGER NOT NULL);
INSERT INTO siem_place VALUES (0);
