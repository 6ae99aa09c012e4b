-- +goose Up
-- Older programs may run on this: they never look at these tables.
-- Release 682f410 kept this file in another version table, so each statement must be safe to repeat.

-- How many rows of each topic were pruned, and so cannot be sent again.
CREATE TABLE IF NOT EXISTS outbox_pruned (
    topic    text PRIMARY KEY,
    messages bigint NOT NULL,
    before   timestamptz NOT NULL -- all of them were added before then
);

-- The subjects whose messages were erased.
CREATE TABLE IF NOT EXISTS outbox_forgotten (
    subject text COLLATE "C" PRIMARY KEY
);

-- What operators have done in this service.
CREATE TABLE IF NOT EXISTS outbox_operations (
    number bigserial PRIMARY KEY,
    id     uuid NOT NULL UNIQUE,
    kind   text NOT NULL,
    detail text NOT NULL,
    who    text NOT NULL,
    reason text NOT NULL,
    at     timestamptz NOT NULL
);
