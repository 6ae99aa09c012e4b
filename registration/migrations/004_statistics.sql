-- +goose Up
-- Older programs may run on this: no column changes.

-- ANALYZE copies sample values into pg_stats, where forget cannot reach them. STATISTICS 0 ends that.
-- Naming a column's own type again drops the samples that are there. That builds the indexes on an
-- expression anew, and so drops their samples too.
ALTER TABLE users
    ALTER email TYPE text COLLATE "C", ALTER email SET STATISTICS 0,
    ALTER mailbox TYPE text COLLATE "C", ALTER mailbox SET STATISTICS 0,
    ALTER name TYPE text, ALTER name SET STATISTICS 0,
    ALTER referral_code TYPE text, ALTER referral_code SET STATISTICS 0;
ALTER INDEX users_mailbox ALTER 1 SET STATISTICS 0;
