-- +goose Up
-- Older programs may run on this: no column that they use changes.

-- Batches lock the tables below in another order, so wait until none is under way.
LOCK ledger_contracts IN EXCLUSIVE MODE;

-- Logical replication refuses to update or delete in a table without a key.
ALTER TABLE ledger_evidence ADD PRIMARY KEY USING INDEX ledger_evidence_pkey;
DROP INDEX ledger_evidence_inbox;
ALTER TABLE ledger_dry_runs ADD COLUMN IF NOT EXISTS number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY;

-- ANALYZE copies sample values into pg_stats, where forget cannot reach them. STATISTICS 0 ends that.
-- Naming a column's own type again drops the samples that are there, and rewrites nothing.
DROP TRIGGER append_only ON ledger_inbox; -- it names payload, and so forbids that
ALTER TABLE ledger_inbox
    ALTER payload TYPE bytea, ALTER payload SET STATISTICS 0,
    ALTER digest TYPE bytea, ALTER digest SET STATISTICS 0;
CREATE TRIGGER append_only BEFORE UPDATE OF payload OR DELETE OR TRUNCATE ON ledger_inbox
EXECUTE FUNCTION ledger_append_only();

ALTER TABLE ledger_headers
    ALTER headers TYPE text, ALTER headers SET STATISTICS 0,
    ALTER digest TYPE bytea, ALTER digest SET STATISTICS 0;
ALTER TABLE ledger_pruned ALTER content TYPE bytea, ALTER content SET STATISTICS 0;

-- These may quote a message.
ALTER TABLE ledger_evidence ALTER reason TYPE text, ALTER reason SET STATISTICS 0;
ALTER TABLE ledger_parked ALTER reason TYPE text, ALTER reason SET STATISTICS 0;
ALTER TABLE ledger_replicas ALTER trouble TYPE text, ALTER trouble SET STATISTICS 0;
ALTER TABLE ledger_queue
    ALTER first_error TYPE text, ALTER first_error SET STATISTICS 0,
    ALTER last_error TYPE text, ALTER last_error SET STATISTICS 0;
