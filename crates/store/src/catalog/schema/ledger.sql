-- One row, from the first start on.
CREATE TABLE ledger_head (
    public_key TEXT NOT NULL,
    checkpoint TEXT NOT NULL,
    frontier TEXT NOT NULL
);

-- Neighbouring entries share a row, because a row for each would cost more than hashing them.
CREATE TABLE ledger_batches (
    first INTEGER PRIMARY KEY,
    -- The seals and the audit entries that a batch holds come first in it, and in order.
    last_seal INTEGER,
    last_audit INTEGER,
    -- Lines of JSON, compressed with zstd.
    entries BLOB NOT NULL,
    -- One for each seal. Unlike the entries, these change: an amendment destroys salts.
    openings BLOB NOT NULL
);
CREATE INDEX ledger_seals ON ledger_batches (last_seal) WHERE last_seal IS NOT NULL;
CREATE INDEX ledger_audits ON ledger_batches (last_audit) WHERE last_audit IS NOT NULL;

-- The hashes of large complete subtrees, so that a proof reads few entries.
CREATE TABLE ledger_subtrees (
    first INTEGER NOT NULL,
    size INTEGER NOT NULL,
    hash TEXT NOT NULL,
    PRIMARY KEY (first, size)
) WITHOUT ROWID;

-- The hashes of each live segment's files, with a salt. That ledger `entry` has the hash of `listing`.
CREATE TABLE segment_files (segment INTEGER PRIMARY KEY, entry INTEGER NOT NULL, listing TEXT NOT NULL);
