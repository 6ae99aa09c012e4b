-- +goose Up
-- Older programs may run on this: they never look at the table.
-- Release 682f410 kept this file in another version table, so each statement must be safe to repeat.
-- What a message that is no CloudEvent had beside its payload: UUID?key=value&…, escaped as in a URL.
CREATE TABLE IF NOT EXISTS ledger_headers (
    digest  bytea PRIMARY KEY, -- as in ledger_inbox
    headers text NOT NULL
);
