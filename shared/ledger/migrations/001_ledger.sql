-- +goose Up
-- Each distinct message, once. One without a readable id has '' for id and source.
CREATE TABLE ledger_inbox (
    number      bigserial PRIMARY KEY,
    received_at timestamptz NOT NULL DEFAULT now(),
    size        bigint NOT NULL, -- of the whole message; payload may be only its start
    id          text COLLATE "C" NOT NULL,
    source      text COLLATE "C" NOT NULL,
    digest      bytea NOT NULL,
    topic       text COLLATE "C" NOT NULL,
    type        text NOT NULL,
    subject     text COLLATE "C",
    payload     bytea NOT NULL,
    UNIQUE (id, source, digest)
);
CREATE INDEX ledger_inbox_subject ON ledger_inbox (subject);

CREATE TABLE ledger_receipts (
    inbox          bigint NOT NULL,
    schema_version int NOT NULL,
    result_version int NOT NULL,
    id             text COLLATE "C",
    source         text COLLATE "C",
    consumer       text COLLATE "C",
    PRIMARY KEY (id, source, consumer)
);

CREATE TABLE ledger_evidence (
    number         bigserial,
    inbox          bigint NOT NULL,
    at             timestamptz NOT NULL DEFAULT statement_timestamp(),
    schema_version int,
    result_version int,
    consumer       text COLLATE "C" NOT NULL,
    delivery_kind  text NOT NULL,
    decision       text NOT NULL,
    reason         text NOT NULL, -- '' when the decision says it all
    operation      uuid
);
CREATE INDEX ledger_evidence_inbox ON ledger_evidence (inbox);

CREATE TABLE ledger_operations (
    number bigserial PRIMARY KEY,
    id     uuid NOT NULL UNIQUE,
    kind   text NOT NULL,
    detail text NOT NULL,
    who    text NOT NULL,
    reason text NOT NULL,
    at     timestamptz NOT NULL
);

CREATE TABLE ledger_parked (
    number   bigserial PRIMARY KEY,
    inbox    bigint NOT NULL,
    consumer text COLLATE "C" NOT NULL,
    decision text NOT NULL,
    reason   text NOT NULL,
    intent   bigint, -- set if an external call is at stake
    state    text NOT NULL DEFAULT 'open' CHECK (state IN ('open', 'settled', 'discarded')),
    at       timestamptz NOT NULL DEFAULT now(),
    discard  uuid, -- the operation
    UNIQUE (inbox, consumer)
);
CREATE INDEX ledger_parked_open ON ledger_parked (number) WHERE state = 'open';

-- An external call that is owed. 'calling' means that one may have gone out.
CREATE TABLE ledger_intents (
    number       bigserial PRIMARY KEY,
    inbox        bigint NOT NULL,
    consumer     text COLLATE "C" NOT NULL,
    business_key text COLLATE "C" UNIQUE,
    state        text NOT NULL CHECK (state IN ('pending', 'calling', 'parked', 'sent')),
    idempotent   boolean NOT NULL, -- whether repeating that call is safe
    attempts     int NOT NULL DEFAULT 0,
    due_at       timestamptz NOT NULL DEFAULT now() -- the next try, or the end of the lease
);
CREATE INDEX ledger_intents_due ON ledger_intents (consumer, due_at) WHERE state IN ('pending', 'calling');

-- Which version of each projection readers see.
CREATE TABLE ledger_projections (
    name   text PRIMARY KEY,
    active text NOT NULL
);

-- How far this database has seen each topic, to notice a restore.
CREATE TABLE ledger_positions (
    topic        text PRIMARY KEY,
    position     bigint NOT NULL DEFAULT 0,
    gap          boolean NOT NULL DEFAULT false,
    rewind       uuid,
    rewind_until bigint NOT NULL DEFAULT 0
);
