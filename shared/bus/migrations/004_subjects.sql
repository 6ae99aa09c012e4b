-- +goose NO TRANSACTION
-- +goose Up
-- Older programs may run on this: the server fills the index for them too.

-- A build that was killed leaves an invalid index behind.
DROP INDEX CONCURRENTLY IF EXISTS bus_messages_subject;
CREATE INDEX CONCURRENTLY bus_messages_subject ON bus_messages ((bus_plain_subject(payload) COLLATE "C"));
