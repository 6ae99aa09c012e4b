-- +goose Up
-- Older programs may run on this: they never look at the table.
-- Release 682f410 kept this file in another version table, so each statement must be safe to repeat.
-- The row exists once a service has been started with --from.
CREATE TABLE IF NOT EXISTS variant_move (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    origin   text NOT NULL,
    finished boolean NOT NULL DEFAULT false -- it has since been started without
);
