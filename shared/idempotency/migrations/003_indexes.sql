-- +goose NO TRANSACTION
-- +goose Up
-- Older programs may run on this: it only adds indexes.

-- Forget finds a row by its subject or, if that is unknown, by its request.
-- A build that was killed leaves an invalid index behind, so each is dropped first.
DROP INDEX CONCURRENTLY IF EXISTS idempotency_keys_subject;
CREATE INDEX CONCURRENTLY idempotency_keys_subject ON idempotency_keys (subject) WHERE subject <> '';
DROP INDEX CONCURRENTLY IF EXISTS idempotency_keys_request;
CREATE INDEX CONCURRENTLY idempotency_keys_request ON idempotency_keys (request) WHERE subject IS NULL;
