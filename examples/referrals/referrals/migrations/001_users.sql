-- +goose Up
-- What is known of each user. Whichever message names the user first makes the row.
CREATE TABLE users (
    user_id    uuid PRIMARY KEY,
    registered boolean NOT NULL DEFAULT false,
    referrer   uuid,
    has_spent  boolean NOT NULL DEFAULT false,
    rewards    int NOT NULL DEFAULT 0 -- sent to this user, as a referrer
);
CREATE INDEX users_who_count ON users (referrer) WHERE has_spent;
