-- +goose Up
-- Older programs may run on this: it only adds an index.
CREATE INDEX users_referrer ON users (referrer);
