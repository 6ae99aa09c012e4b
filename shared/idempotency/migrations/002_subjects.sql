-- +goose Up
-- Older programs may run on this: they leave subject null.

-- Whom a request was about, or '' for nobody. Releases up to 682f410 did not say.
ALTER TABLE idempotency_keys ADD COLUMN IF NOT EXISTS subject text COLLATE "C";

-- ANALYZE copies sample values into pg_stats, where forget cannot reach them. STATISTICS 0 ends that.
-- Naming a column's own type again drops the samples that are there, and rewrites nothing.
ALTER TABLE idempotency_keys
    ALTER request TYPE bytea, ALTER request SET STATISTICS 0,
    ALTER answer TYPE text, ALTER answer SET STATISTICS 0;
