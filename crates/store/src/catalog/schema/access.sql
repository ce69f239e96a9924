-- Neither table holds a secret, only its SHA-256. A revoked key's row stays, so that the audit log
-- and the records it sent can still be traced to it.
CREATE TABLE api_keys (id TEXT PRIMARY KEY, hash TEXT NOT NULL UNIQUE, document TEXT NOT NULL);
CREATE TABLE sessions (hash TEXT PRIMARY KEY, expires_at INTEGER NOT NULL, document TEXT NOT NULL);

-- The ledger holds the hash of each entry, so nothing is kept beside the entry itself.
CREATE TABLE audit (id INTEGER PRIMARY KEY AUTOINCREMENT, entry TEXT NOT NULL);
CREATE INDEX audit_by_project ON audit ((entry ->> 'project'), id);
