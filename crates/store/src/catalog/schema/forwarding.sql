-- Masked records, as OTLP protobuf requests, that another backend has yet to acknowledge.
CREATE TABLE forwards (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    signal INTEGER NOT NULL,
    project TEXT NOT NULL,
    request BLOB NOT NULL
);
CREATE INDEX forwards_by_signal ON forwards (signal, id);
