-- Times are nanoseconds since the Unix epoch.

-- One row. A restored store gets a new id, so that it cannot share a bucket with the original.
CREATE TABLE identity (store TEXT NOT NULL);

-- Workflows and segments are numbered from one counter, and no number is used twice.
CREATE TABLE counter (next INTEGER NOT NULL);
INSERT INTO counter VALUES (1);

CREATE TABLE segments (
    id INTEGER PRIMARY KEY,
    project TEXT NOT NULL,
    weight INTEGER NOT NULL,
    first_time INTEGER NOT NULL,
    last_time INTEGER NOT NULL,
    first_received INTEGER NOT NULL,
    last_received INTEGER NOT NULL,
    label_blocks TEXT NOT NULL,
    content_blocks TEXT NOT NULL,
    operations TEXT NOT NULL
);
CREATE INDEX segments_by_time ON segments (project, last_time);

CREATE TABLE extents (
    segment INTEGER NOT NULL,
    ordinal INTEGER NOT NULL,
    workflow INTEGER NOT NULL,
    first_span INTEGER NOT NULL,
    spans INTEGER NOT NULL,
    first_log INTEGER NOT NULL,
    logs INTEGER NOT NULL,
    content_offset INTEGER NOT NULL,
    content_size INTEGER NOT NULL,
    PRIMARY KEY (segment, ordinal)
) WITHOUT ROWID;
CREATE INDEX extents_by_workflow ON extents (workflow);

-- The latest sealed revision of each workflow. Logs that join nothing have a row with no id.
CREATE TABLE revisions (
    number INTEGER PRIMARY KEY,
    id BLOB,
    revision INTEGER NOT NULL,
    rules_version INTEGER NOT NULL,
    analysis_version INTEGER NOT NULL,
    weight INTEGER NOT NULL,
    last_received INTEGER NOT NULL,
    state_at INTEGER NOT NULL,
    segment INTEGER,
    workflow_row INTEGER NOT NULL,
    first_handoff INTEGER NOT NULL,
    handoffs INTEGER NOT NULL
);
CREATE INDEX revisions_by_segment ON revisions (segment);
-- So that a start can see at once that none is stale.
CREATE INDEX revisions_by_analysis ON revisions (analysis_version);

-- Readings that a later revision has taken the place of, until their segment is rewritten.
CREATE TABLE superseded (
    segment INTEGER NOT NULL,
    workflow_row INTEGER NOT NULL,
    first_handoff INTEGER NOT NULL,
    handoffs INTEGER NOT NULL,
    PRIMARY KEY (segment, workflow_row)
) WITHOUT ROWID;

CREATE TABLE join_keys (
    project TEXT NOT NULL,
    key BLOB NOT NULL,
    workflow INTEGER NOT NULL,
    PRIMARY KEY (project, key)
) WITHOUT ROWID;

-- What lists are drawn from. An open workflow gets its row when a list is first asked for.
CREATE TABLE summaries (
    number INTEGER PRIMARY KEY,
    project TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    id BLOB NOT NULL,
    sealed INTEGER NOT NULL,
    span_count INTEGER NOT NULL,
    log_count INTEGER NOT NULL,
    state TEXT NOT NULL,
    state_at INTEGER NOT NULL,
    session_id TEXT,
    principal TEXT,
    environment TEXT,
    name TEXT NOT NULL,
    -- Each name between two unit separators. Unique task ids are join keys, and are left out.
    agents TEXT NOT NULL,
    tasks TEXT NOT NULL,
    duration INTEGER NOT NULL,
    handoff_count INTEGER NOT NULL,
    error_count INTEGER NOT NULL,
    depth INTEGER NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cost_usd REAL,
    -- Null where the only trace is the one that gave the workflow its id.
    trace_ids BLOB
);
CREATE INDEX summaries_by_time ON summaries (project, started_at);
CREATE INDEX summaries_that_wait ON summaries (state_at) WHERE state_at > 0;
CREATE INDEX unsealed_summaries ON summaries (number) WHERE sealed = 0;

-- Which blocks of summaries may hold a value.
CREATE TABLE marks (
    slot INTEGER NOT NULL,
    block INTEGER NOT NULL,
    bits INTEGER NOT NULL,
    PRIMARY KEY (slot, block)
) WITHOUT ROWID;

-- A finding is visible from `found_at`, which may lie ahead, until it is withdrawn.
CREATE TABLE findings (
    project TEXT NOT NULL,
    id BLOB NOT NULL,
    workflow_id BLOB NOT NULL,
    position INTEGER NOT NULL,
    kind TEXT NOT NULL,
    severity TEXT NOT NULL,
    found_at INTEGER NOT NULL,
    withdrawn_at INTEGER,
    quotes_content INTEGER NOT NULL,
    -- The finding as JSON, without content.
    document TEXT NOT NULL,
    group_id BLOB NOT NULL,
    status TEXT NOT NULL,
    -- The severity at which it calls for attention, if it does, and the one that the feed last gave.
    standing TEXT GENERATED ALWAYS AS (
        CASE WHEN withdrawn_at IS NULL AND status IN ('open', 'acknowledged') THEN severity END
    ) STORED,
    announced TEXT,
    PRIMARY KEY (project, id)
);
CREATE INDEX findings_by_group ON findings (project, group_id, found_at);
CREATE INDEX unannounced_findings ON findings (found_at) WHERE announced IS DISTINCT FROM standing;
CREATE INDEX findings_by_workflow ON findings (workflow_id);
CREATE INDEX findings_by_time ON findings (project, found_at, id);

CREATE TABLE rules (version INTEGER PRIMARY KEY AUTOINCREMENT, source TEXT NOT NULL);
