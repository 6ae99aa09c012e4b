-- +goose Up
-- Older programs may run on this: no column changes, and they never look at the table.

-- Forgotten users whose messages a service has yet to take off the bus.
CREATE TABLE IF NOT EXISTS outbox_sweeps (
    number  bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at      timestamptz NOT NULL DEFAULT now(),
    subject text COLLATE "C" NOT NULL
);

-- ANALYZE copies sample values into pg_stats, where forget cannot reach them. STATISTICS 0 ends that.
-- Naming a column's own type again drops the samples that are there, and rewrites nothing.
ALTER TABLE outbox_timers ALTER payload TYPE bytea, ALTER payload SET STATISTICS 0;
ALTER TABLE outbox ALTER payload TYPE bytea, ALTER payload SET STATISTICS 0;
