-- +goose Up
-- Older programs may run on this: they never look at these tables.

-- How many rows of each topic were pruned, and so cannot be sent again.
CREATE TABLE outbox_pruned (
    topic    text PRIMARY KEY,
    messages bigint NOT NULL,
    before   timestamptz NOT NULL -- all of them were added before then
);

-- The subjects whose messages were erased.
CREATE TABLE outbox_forgotten (
    subject text COLLATE "C" PRIMARY KEY
);

-- What operators have done in this service.
CREATE TABLE outbox_operations (
    number bigserial PRIMARY KEY,
    id     uuid NOT NULL UNIQUE,
    kind   text NOT NULL,
    detail text NOT NULL,
    who    text NOT NULL,
    reason text NOT NULL,
    at     timestamptz NOT NULL
);
