-- A group whose new findings are muted as they are raised.
CREATE TABLE mutes (
    project TEXT NOT NULL,
    group_id BLOB NOT NULL,
    until INTEGER NOT NULL,
    PRIMARY KEY (project, group_id)
) WITHOUT ROWID;

-- What there is to tell, in order. A row names a finding, or else holds a document of its own.
CREATE TABLE feed (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT,
    project TEXT NOT NULL,
    at INTEGER NOT NULL,
    type TEXT NOT NULL,
    finding BLOB,
    severity TEXT,
    data TEXT
);

-- How far along the feed each alert target has been told.
CREATE TABLE feed_readers (name TEXT PRIMARY KEY, told INTEGER NOT NULL) WITHOUT ROWID;

-- The inventory: each agent, and each version, tool, scope and receiver seen with it.
CREATE TABLE sightings (
    project TEXT NOT NULL,
    -- Of the next three, which may be too long for a key.
    digest BLOB NOT NULL,
    agent TEXT NOT NULL,
    aspect TEXT NOT NULL,
    name TEXT NOT NULL,
    first_seen INTEGER NOT NULL,
    last_seen INTEGER NOT NULL,
    PRIMARY KEY (project, digest)
) WITHOUT ROWID;
