-- +goose Up
CREATE TABLE card_events (
    card_id    uuid,
    version    bigint,
    at         timestamptz NOT NULL DEFAULT now(),
    type       text NOT NULL,
    amount     bigint NOT NULL,
    expires_at timestamptz,
    PRIMARY KEY (card_id, version)
);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON card_events
EXECUTE FUNCTION eventstore_append_only();

CREATE TABLE cards (
    card_id    uuid PRIMARY KEY,
    balance    bigint NOT NULL,
    expires_at timestamptz NOT NULL,
    expired    boolean NOT NULL
);
