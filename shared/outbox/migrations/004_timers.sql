-- +goose Up
-- Older programs may run on this: they never look at the table.

-- Messages whose time has yet to come. Each moves to outbox when it is due.
CREATE TABLE IF NOT EXISTS outbox_timers (
    number      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    due_at      timestamptz NOT NULL,
    topic       text NOT NULL,
    subject     text COLLATE "C" NOT NULL,
    traceparent text NOT NULL,
    payload     bytea NOT NULL
);
CREATE INDEX IF NOT EXISTS outbox_timers_due ON outbox_timers (due_at, number);
CREATE INDEX IF NOT EXISTS outbox_timers_subject ON outbox_timers (subject);
