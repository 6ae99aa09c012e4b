-- +goose Up
CREATE TABLE bus_topics (
    topic text COLLATE "C" PRIMARY KEY,
    head  bigint NOT NULL
);

CREATE TABLE bus_messages (
    position     bigint NOT NULL,
    published_at timestamptz NOT NULL DEFAULT now(),
    topic        text COLLATE "C" NOT NULL,
    metadata     bytea NOT NULL,
    payload      bytea NOT NULL,
    PRIMARY KEY (topic, position)
);
-- Uncompressed, so that the start of a huge payload is read without the rest.
ALTER TABLE bus_messages ALTER payload SET STORAGE EXTERNAL;

CREATE TABLE bus_offsets (
    consumer_group text COLLATE "C",
    topic          text COLLATE "C",
    acked          bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (consumer_group, topic)
);
