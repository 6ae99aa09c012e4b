-- +goose Up
-- Older programs may run on this: they leave mailbox null, and a newer one fills it in.
-- Release 682f410 kept this file in another version table, so each statement must be safe to repeat.
SET LOCAL statement_timeout = 0;

-- The one spelling of an address that is not all ASCII. An ASCII address is its own.
ALTER TABLE users ADD COLUMN IF NOT EXISTS mailbox text COLLATE "C";
CREATE UNIQUE INDEX IF NOT EXISTS users_mailbox ON users ((coalesce(mailbox, email)));
CREATE INDEX IF NOT EXISTS users_without_mailbox ON users (id) WHERE mailbox IS NULL AND email ~ '[^ -~]';
