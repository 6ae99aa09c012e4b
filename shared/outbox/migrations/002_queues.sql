-- +goose Up
-- Older programs may run on this: they never look at these tables.
-- Release 682f410 kept this file in another version table, so each statement must be safe to repeat.

-- Rows of outbox that an operator has asked to be sent again. New messages go first.
CREATE TABLE IF NOT EXISTS outbox_resends (
    number    bigint PRIMARY KEY,
    operation text NOT NULL
);

-- Rows of outbox that the bus refuses. They stay here until a resend gets through.
CREATE TABLE IF NOT EXISTS outbox_set_aside (
    number bigint PRIMARY KEY,
    reason text NOT NULL
);
