-- +goose Up
-- Older programs may run on this: they never look at these tables.
-- Release 682f410 kept this file in another version table, so each statement must be safe to repeat.

-- Each contract that a replica has run on this database.
CREATE TABLE IF NOT EXISTS ledger_contracts (
    name       text COLLATE "C" PRIMARY KEY,
    topic      text COLLATE "C" NOT NULL,
    effect     text NOT NULL,
    unguarded  boolean NOT NULL,
    retired_at timestamptz -- nothing is queued for it since then
);

-- Which process runs which contract. A live one renews its rows every second.
CREATE TABLE IF NOT EXISTS ledger_replicas (
    consumer      text COLLATE "C",
    replica       uuid,
    alive_until   timestamptz NOT NULL,
    progressed_at timestamptz NOT NULL,
    trouble       text NOT NULL, -- its latest error, until it makes progress again
    PRIMARY KEY (consumer, replica)
);

-- Deliveries that are acked and in the inbox, and that a consumer has yet to process.
CREATE TABLE IF NOT EXISTS ledger_queue (
    number    bigserial,
    inbox     bigint NOT NULL,
    at        timestamptz NOT NULL DEFAULT now(),
    due_at    timestamptz NOT NULL DEFAULT '-infinity', -- later, if it has met a lock
    attempts  int NOT NULL DEFAULT 0,
    in_doubt  boolean NOT NULL,
    operation uuid,
    consumer  text COLLATE "C" NOT NULL,
    subject   text COLLATE "C",
    PRIMARY KEY (consumer, number)
);
CREATE INDEX IF NOT EXISTS ledger_queue_postponed ON ledger_queue (consumer, subject) WHERE attempts > 0;

-- Runs of positions that were gone from the bus when their turn came.
CREATE TABLE IF NOT EXISTS ledger_holes (
    topic   text COLLATE "C",
    first   bigint,
    last    bigint NOT NULL,
    at      timestamptz NOT NULL DEFAULT now(),
    cleared uuid, -- the operation
    PRIMARY KEY (topic, first)
);

-- What a dry run has rolled back so far. It deletes its rows when it ends.
CREATE UNLOGGED TABLE IF NOT EXISTS ledger_dry_runs (
    run     uuid NOT NULL,
    inbox   bigint NOT NULL,
    at      timestamptz NOT NULL DEFAULT now(),
    id      text COLLATE "C",
    subject text COLLATE "C"
);
CREATE INDEX IF NOT EXISTS ledger_dry_runs_id ON ledger_dry_runs (run, id);
CREATE INDEX IF NOT EXISTS ledger_dry_runs_subject ON ledger_dry_runs (run, subject, inbox);
