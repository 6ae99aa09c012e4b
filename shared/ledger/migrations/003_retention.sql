-- +goose Up
-- Older programs may run on this: they never look at these tables, and delete nothing.
-- Release 682f410 kept this file in another version table, so each statement must be safe to repeat.

-- What is left of a pruned message: enough to tell a repeat from another message with its id.
CREATE TABLE IF NOT EXISTS ledger_pruned (
    inbox   bigint PRIMARY KEY, -- as in ledger_receipts
    content bytea NOT NULL,     -- a digest of its type, version, subject and data
    subject text COLLATE "C"
);

-- How much of each topic cannot be replayed.
CREATE TABLE IF NOT EXISTS ledger_gone (
    topic      text COLLATE "C" PRIMARY KEY,
    pruned     bigint NOT NULL DEFAULT 0, -- from the inbox
    before     timestamptz,               -- all of those were received before then
    never_read bigint NOT NULL DEFAULT 0  -- pruned from the bus before this service first read it
);

-- Messages of this topic about this subject are neither kept nor handled any more.
CREATE TABLE IF NOT EXISTS ledger_forgotten (
    subject text COLLATE "C",
    topic   text COLLATE "C",
    PRIMARY KEY (subject, topic)
);

-- Where a gap began: a rewind needs every message after this position.
CREATE TABLE IF NOT EXISTS ledger_gaps (
    topic text COLLATE "C" PRIMARY KEY,
    after bigint NOT NULL
);

-- Prune and forget ask of a message whether anybody still needs it.
CREATE INDEX IF NOT EXISTS ledger_queue_inbox ON ledger_queue (inbox);
CREATE INDEX IF NOT EXISTS ledger_intents_owed ON ledger_intents (inbox) WHERE state IN ('pending', 'calling');
