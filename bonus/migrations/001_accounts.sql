-- +goose Up
-- The business key of the welcome bonus: a user registers once.
CREATE TABLE users_who_received_bonus (
    user_id uuid PRIMARY KEY
);

-- The truth about each account. 003_append_only.sql closes it to changes.
CREATE TABLE account_events (
    user_id      uuid,
    version      bigint,
    amount       bigint NOT NULL CHECK (amount > 0),
    at           timestamptz NOT NULL DEFAULT now(),
    type         text NOT NULL CHECK (type IN ('granted', 'spent', 'reversed')),
    cause_type   text,   -- a grant: the message that caused it
    cause_source text,
    cause_id     text,
    cause_key    text,   -- a spend: its Idempotency-Key
    reverses     bigint, -- a reversal: the version of the grant, and why
    reason       text,
    PRIMARY KEY (user_id, version)
);

-- A projection of account_events. Its row is also the account's lock.
CREATE TABLE balances (
    user_id uuid PRIMARY KEY,
    balance bigint NOT NULL,
    version bigint NOT NULL
);

CREATE TABLE members_v1 (
    user_id       uuid PRIMARY KEY,
    registered_at timestamptz
);

CREATE TABLE members_v2 (
    user_id       uuid PRIMARY KEY,
    registered_at timestamptz,
    referral_code text
);
