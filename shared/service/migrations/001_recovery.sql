-- +goose Up
-- Older programs may run on this: they never look at these tables.

-- They are here only if a backup from before them was restored over the database. Then their rows are wrong.
DROP TABLE IF EXISTS service_recovery, service_sweeps;

-- How the database stands to the bus. See recovery.go.
CREATE TABLE service_recovery (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),

    -- Where the database was when a service last met it. server changes at each start of PostgreSQL too.
    server   text NOT NULL DEFAULT '',
    identity text NOT NULL DEFAULT '',
    doubt    text NOT NULL DEFAULT '' CHECK (doubt IN ('', 'unmet', 'restarted', 'replaced')),

    -- The catch-up that is under way, and the replica that does it.
    operation   uuid,
    holder      uuid,
    lease_until timestamptz,
    failing     boolean NOT NULL DEFAULT false,

    stuck boolean NOT NULL DEFAULT false, -- it has caught up as far as it can, and that is not enough

    -- Catch-ups that have followed each other closely on one server, and when the latest began.
    in_a_row int NOT NULL DEFAULT 0,
    began_at timestamptz,
    gave_up  boolean NOT NULL DEFAULT false
);
INSERT INTO service_recovery DEFAULT VALUES;

-- Where the latest sweep of each topic has erased a message. A bus that has it again was restored.
CREATE TABLE service_sweeps (
    topic    text COLLATE "C" PRIMARY KEY,
    position bigint NOT NULL
);
