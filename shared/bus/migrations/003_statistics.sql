-- +goose Up
-- Older programs may run on this: no column changes.

-- ANALYZE copies sample values into pg_stats, where forget cannot reach them. STATISTICS 0 ends that.
-- Naming a column's own type again drops the samples that are there, and rewrites nothing.
ALTER TABLE bus_messages
    ALTER payload TYPE bytea, ALTER payload SET STATISTICS 0, ALTER payload SET STORAGE EXTERNAL,
    ALTER metadata TYPE bytea, ALTER metadata SET STATISTICS 0;

-- A CloudEvent's subject in lower case, if it stands before the data, as our senders write it. Otherwise ''.
-- It never fails, whatever the bytes are. plainSubject in removal.go is its twin for JetStream.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION bus_plain_subject(payload bytea) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT lower(left(split_part(split_part(
        replace(split_part(encode(substring(payload FOR 4096), 'escape') COLLATE "C", '{', 2), ' ', ''),
        '"subject":"', 2), '"', 1), 40))
$$;
-- +goose StatementEnd
