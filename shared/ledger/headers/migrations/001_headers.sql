-- +goose Up
-- Older programs may run on this: they never look at the table.
-- What a message that is no CloudEvent had beside its payload: UUID?key=value&…, escaped as in a URL.
CREATE TABLE ledger_headers (
    digest  bytea PRIMARY KEY, -- as in ledger_inbox
    headers text NOT NULL
);
