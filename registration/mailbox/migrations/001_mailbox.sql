-- +goose Up
-- Older programs may run on this: they leave mailbox null, and a newer one fills it in.
-- Applied if: EXISTS (SELECT FROM pg_attribute WHERE attrelid = 'users'::regclass AND attname = 'mailbox')
SET LOCAL statement_timeout = 0;

-- The one spelling of an address that is not all ASCII. An ASCII address is its own.
ALTER TABLE users ADD COLUMN mailbox text COLLATE "C";
CREATE UNIQUE INDEX users_mailbox ON users ((coalesce(mailbox, email)));
CREATE INDEX users_without_mailbox ON users (id) WHERE mailbox IS NULL AND email ~ '[^ -~]';
