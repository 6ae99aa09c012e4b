-- +goose NO TRANSACTION
-- +goose Up
-- Older programs may run on this: their rows get the default, and the next start gives those a new key.

-- Whether mailbox is the key that mailbox.go gives. Releases up to 682f410 kept σ and ς apart.
ALTER TABLE users ADD COLUMN IF NOT EXISTS mailbox_is_folded boolean NOT NULL DEFAULT false;

-- A build that was killed leaves an invalid index behind.
DROP INDEX CONCURRENTLY IF EXISTS users_to_fold;
CREATE INDEX CONCURRENTLY users_to_fold ON users (id) WHERE NOT mailbox_is_folded AND email ~ '[^ -~]|xn--';
