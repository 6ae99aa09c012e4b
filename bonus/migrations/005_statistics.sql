-- +goose Up
-- Older programs may run on this: no column changes.

-- ANALYZE copies sample values into pg_stats, where forget cannot reach them. STATISTICS 0 ends that.
-- Naming a column's own type again drops the samples that are there, and rewrites nothing.
ALTER TABLE members_v2 ALTER referral_code TYPE text, ALTER referral_code SET STATISTICS 0;
