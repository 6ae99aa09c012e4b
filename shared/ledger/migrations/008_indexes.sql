-- +goose NO TRANSACTION
-- +goose Up
-- Older programs may run on this: it only adds indexes.

-- A build that was killed leaves an invalid index behind, so each is dropped first.
DROP INDEX CONCURRENTLY IF EXISTS ledger_pruned_subject;
CREATE INDEX CONCURRENTLY ledger_pruned_subject ON ledger_pruned (subject);

-- The next file makes this one the primary key.
DROP INDEX CONCURRENTLY IF EXISTS ledger_evidence_pkey;
CREATE UNIQUE INDEX CONCURRENTLY ledger_evidence_pkey ON ledger_evidence (inbox, number);
