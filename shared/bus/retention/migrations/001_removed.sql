-- +goose Up
-- Older programs may run on this: they never look at the table.
-- Positions whose messages were removed on purpose, and so are no hole.
CREATE TABLE bus_removed (
    topic  text COLLATE "C" PRIMARY KEY,
    pruned bigint NOT NULL DEFAULT 0,     -- every message up to here
    erased bigint[] NOT NULL DEFAULT '{}' -- single messages after that
);
