-- +goose Up
-- Older programs may run on this: they never look at these tables.

-- They are here only if a backup from before them was restored over the database. Then their rows are wrong.
DROP TABLE IF EXISTS outbox_sender, outbox_topics, outbox_batches, outbox_lost;

-- Who this outbox is, in the stamps of its messages. Every backup of the database gives the same id, however old.
CREATE TABLE outbox_sender (
    id text PRIMARY KEY
);
INSERT INTO outbox_sender SELECT to_hex((extract(epoch FROM min(tstamp)) * 1e6)::bigint) FROM outbox_migrations;

CREATE TABLE outbox_topics (
    topic    text COLLATE "C" PRIMARY KEY,
    examined bigint NOT NULL DEFAULT 0, -- up to this position, the outbox knows each message that has its stamp
    pruned   bigint NOT NULL DEFAULT 0  -- messages that it may have lost, and that the bus no longer has either
);

-- Where the bus has stored each batch of rows.
CREATE TABLE outbox_batches (
    number  bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at      timestamptz NOT NULL DEFAULT now(),
    first   bigint NOT NULL,                -- 0 if other messages lie between its first position and its last
    last    bigint NOT NULL,
    checked boolean NOT NULL DEFAULT false, -- it has been seen on the bus since
    topic   text COLLATE "C" NOT NULL,
    last_id bytea NOT NULL,                 -- of the message at last, or empty if that is not known
    rows    int8multirange NOT NULL         -- their numbers in outbox
);
CREATE INDEX outbox_batches_by_position ON outbox_batches (topic, checked, last);

-- Of what was sent before this table existed, all that is known is that the topic has had a message.
INSERT INTO outbox_topics (topic)
SELECT DISTINCT topic FROM outbox WHERE NOT unsent AND number NOT IN (SELECT number FROM outbox_set_aside);
INSERT INTO outbox_batches (first, last, checked, topic, last_id, rows)
SELECT 0, 1, true, topic, '', '{}' FROM outbox_topics;

-- Rows of outbox that the database had lost, and that were found on the bus. Each stays until its effect is back too.
CREATE TABLE outbox_lost (
    number     bigint PRIMARY KEY,
    created_at timestamptz NOT NULL,
    failures   int NOT NULL DEFAULT 0,
    for_good   boolean NOT NULL DEFAULT false, -- its effect cannot come back
    topic      text NOT NULL,
    subject    text COLLATE "C" NOT NULL
);
CREATE INDEX outbox_lost_in_turn ON outbox_lost (failures, created_at, number) WHERE NOT for_good;
