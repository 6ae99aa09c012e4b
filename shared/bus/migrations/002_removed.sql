-- +goose Up
-- Older programs may run on this: they never look at the table.
-- Release 682f410 kept this file in another version table, so each statement must be safe to repeat.
-- Positions whose messages were removed on purpose, and so are no hole.
CREATE TABLE IF NOT EXISTS bus_removed (
    topic  text COLLATE "C" PRIMARY KEY,
    pruned bigint NOT NULL DEFAULT 0,     -- every message up to here
    erased bigint[] NOT NULL DEFAULT '{}' -- single messages after that
);
