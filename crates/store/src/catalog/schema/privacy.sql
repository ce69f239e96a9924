-- Enough to notice that a key file is missing or has been swapped.
CREATE TABLE pseudonym_keys (
    project TEXT NOT NULL,
    version INTEGER NOT NULL,
    fingerprint BLOB NOT NULL,
    PRIMARY KEY (project, version)
) WITHOUT ROWID;

CREATE TABLE erasures (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id BLOB NOT NULL UNIQUE,
    project TEXT NOT NULL,
    state TEXT NOT NULL,
    document TEXT NOT NULL,
    tombstone TEXT NOT NULL,
    -- Its announcement's place in the feed, once it is there.
    notice INTEGER
);
CREATE INDEX erasures_by_state ON erasures (state);

-- Traces of an erased subject that came late, until an erasure of their own has begun.
CREATE TABLE stragglers (project TEXT NOT NULL, key BLOB NOT NULL, PRIMARY KEY (project, key));

CREATE TABLE holds (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id BLOB NOT NULL UNIQUE,
    project TEXT NOT NULL,
    document TEXT NOT NULL
);
CREATE TABLE held_keys (
    project TEXT NOT NULL,
    key BLOB NOT NULL,
    hold BLOB NOT NULL,
    PRIMARY KEY (project, key, hold)
) WITHOUT ROWID;
CREATE VIEW held_workflows AS SELECT workflow FROM held_keys CROSS JOIN join_keys
    WHERE join_keys.project = held_keys.project AND join_keys.key = held_keys.key;

-- Segments that still hold what has been removed from a workflow, and why. If `expiring`, that is
-- all its content.
CREATE TABLE condemned (
    segment INTEGER NOT NULL,
    reason TEXT NOT NULL,
    workflow INTEGER NOT NULL,
    expiring INTEGER NOT NULL,
    PRIMARY KEY (segment, reason, workflow, expiring)
) WITHOUT ROWID;

-- Readings that lie in a segment without any of their workflow's records, so no extent leads there.
CREATE TABLE bare_readings (segment INTEGER NOT NULL, workflow INTEGER NOT NULL);

-- How much a revision matters to retention, once that has been asked.
CREATE TABLE significances (
    workflow INTEGER PRIMARY KEY,
    revision INTEGER NOT NULL,
    significance TEXT NOT NULL
);

-- What sampling has removed, which still counts.
CREATE TABLE sampled_out (
    project TEXT PRIMARY KEY,
    workflows INTEGER NOT NULL,
    spans INTEGER NOT NULL,
    logs INTEGER NOT NULL
);
