-- +goose Up
-- Older programs may run on this: they never look at the table.

-- Requests whose keys were lost with the database, and whose effect has been put back from the bus.
CREATE TABLE IF NOT EXISTS idempotency_restored (
    request text COLLATE "C" PRIMARY KEY
);
