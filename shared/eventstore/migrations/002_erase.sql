-- +goose Up
-- Older programs may run on this: the function refuses what it refused before, unless Erase asks.

-- +goose StatementBegin
CREATE OR REPLACE FUNCTION eventstore_append_only() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'DELETE' AND current_setting('eventstore.erasing', true) = 'on' THEN
        RETURN OLD;
    END IF;
    RAISE EXCEPTION '% is append-only', TG_TABLE_NAME;
END $$;
-- +goose StatementEnd

-- ANALYZE would copy sample states into pg_stats, where Erase cannot reach them.
ALTER TABLE eventstore_snapshots ALTER state TYPE text, ALTER state SET STATISTICS 0;
