-- +goose Up
-- Older programs may run on this: the trigger refuses what it refused before.
CREATE OR REPLACE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON account_events
EXECUTE FUNCTION ledger_append_only();
