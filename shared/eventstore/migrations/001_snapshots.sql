-- +goose Up
-- A row may be deleted at any time. One that is edited no longer fits its seal, and is passed over.
CREATE TABLE IF NOT EXISTS eventstore_snapshots (
    streams text COLLATE "C", -- the table of the events
    stream  text COLLATE "C",
    version bigint NOT NULL,
    state   text NOT NULL,    -- JSON
    seal    bytea NOT NULL,
    PRIMARY KEY (streams, stream)
);

-- A trigger with this function closes a table of events to changes.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION eventstore_append_only() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '% is append-only', TG_TABLE_NAME;
END $$;
-- +goose StatementEnd
