-- +goose Up
CREATE TABLE idempotency_keys (
    key     text COLLATE "C",
    scope   text COLLATE "C",
    request bytea NOT NULL, -- SHA-256
    answer  text,           -- JSON; null only inside the first request's transaction
    at      timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (key, scope)
);
