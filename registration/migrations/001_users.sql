-- +goose Up
CREATE TABLE users (
    id            uuid PRIMARY KEY,
    email         text COLLATE "C" NOT NULL UNIQUE, -- trimmed, in lower case
    name          text,
    referral_code text,
    registered_at timestamptz NOT NULL
);
