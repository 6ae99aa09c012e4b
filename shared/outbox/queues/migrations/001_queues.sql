-- +goose Up
-- Older programs may run on this: they never look at these tables.

-- Rows of outbox that an operator has asked to be sent again. New messages go first.
CREATE TABLE outbox_resends (
    number    bigint PRIMARY KEY,
    operation text NOT NULL
);

-- Rows of outbox that the bus refuses. They stay here until a resend gets through.
CREATE TABLE outbox_set_aside (
    number bigint PRIMARY KEY,
    reason text NOT NULL
);
