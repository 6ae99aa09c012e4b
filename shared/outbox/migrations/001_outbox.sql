-- +goose Up
-- Sent rows stay, so that a resend has the original bytes.
CREATE TABLE outbox (
    number      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at  timestamptz NOT NULL DEFAULT now(),
    unsent      boolean NOT NULL DEFAULT true,
    topic       text NOT NULL,
    subject     text COLLATE "C" NOT NULL,
    traceparent text NOT NULL,
    operation   text NOT NULL DEFAULT '', -- of the latest resend
    payload     bytea NOT NULL
);
CREATE INDEX outbox_unsent ON outbox (number) WHERE unsent;
CREATE INDEX outbox_subject ON outbox (subject);
