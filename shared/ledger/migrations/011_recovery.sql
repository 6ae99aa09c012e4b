-- +goose Up
-- Older programs may run on this: they leave the new columns as they are.

ALTER TABLE ledger_positions
    -- Positions below position that no batch has brought. On JetStream, another replica may still have them.
    ADD IF NOT EXISTS unseen int8multirange NOT NULL DEFAULT '{}',
    -- What the group had been handed when the server last changed. Up to here, an ack for an unseen position is a gap.
    ADD IF NOT EXISTS suspect_until bigint NOT NULL DEFAULT 0,
    -- The newest message that was read, by which a bus that has given out its positions again is known.
    ADD IF NOT EXISTS mark bigint NOT NULL DEFAULT 0,
    ADD IF NOT EXISTS mark_checksum bigint NOT NULL DEFAULT 0,
    ADD IF NOT EXISTS marked_at timestamptz,
    -- The bus is such a one, and no batch has come from it yet.
    ADD IF NOT EXISTS trusts_acks boolean NOT NULL DEFAULT false;

ALTER TABLE ledger_gaps
    ADD IF NOT EXISTS reread bigint, -- up to here it has been read again; if null, not at all
    ADD IF NOT EXISTS until bigint,  -- where it ends; if null, at the topic's position
    ADD IF NOT EXISTS pruned bigint NOT NULL DEFAULT 0, -- how many of its messages the bus no longer had
    ADD IF NOT EXISTS is_foreign boolean NOT NULL DEFAULT false; -- the acks are those of another database
