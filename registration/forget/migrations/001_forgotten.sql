-- +goose Up
-- Older programs may run on this: they never look at the table.
-- All that is left of a user who was forgotten.
CREATE TABLE forgotten_users (
    id uuid PRIMARY KEY
);
