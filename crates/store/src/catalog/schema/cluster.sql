-- Only in PostgreSQL, and in no backup.

CREATE FUNCTION clock() RETURNS bigint VOLATILE
    RETURN (extract(epoch FROM clock_timestamp()) * 1e9)::bigint;

-- `partitions` is null until a node has started with its journal on NATS.
CREATE TABLE cluster (partitions INTEGER, last_seal INTEGER NOT NULL);
INSERT INTO cluster VALUES (NULL, 0);

-- A node's lease. Without its row it can begin no transaction, and it comes back under a new id.
CREATE TABLE nodes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    -- The `application_name` of its connections.
    process TEXT NOT NULL,
    is_worker INTEGER NOT NULL,
    expires_at INTEGER NOT NULL
);

-- What nodes are about to change, in the order in which they asked.
CREATE TABLE claims (
    place INTEGER PRIMARY KEY AUTOINCREMENT,
    node INTEGER NOT NULL REFERENCES nodes ON DELETE CASCADE,
    serial INTEGER NOT NULL,
    kind TEXT NOT NULL,
    -- Eight bytes for each join key and each sealed workflow.
    marks BLOB NOT NULL
);

-- Segments whose objects were found unlisted and are being deleted, so they may never be listed.
CREATE TABLE abandoned (segment INTEGER PRIMARY KEY);
