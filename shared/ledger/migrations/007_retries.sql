-- +goose Up
-- Older programs may run on this: they leave a row alone until its due_at, and their rows get the defaults.

-- Batches lock the queue after this table, so wait until none is under way.
LOCK ledger_contracts IN EXCLUSIVE MODE;

-- A row whose due_at is '-infinity' is untried. Any other waits for that time: it has been tried,
-- or it is behind a row with its subject that has. attempts counts every try, and failures those that count.
ALTER TABLE ledger_queue
    ADD COLUMN IF NOT EXISTS failures    int NOT NULL DEFAULT 0,
    ADD COLUMN IF NOT EXISTS cause       text NOT NULL DEFAULT '', -- what ended its last try
    ADD COLUMN IF NOT EXISTS first_error text NOT NULL DEFAULT '', -- of its first failure
    ADD COLUMN IF NOT EXISTS last_error  text NOT NULL DEFAULT '';

-- Each of the queue's look-ups has an index that leaves out the rows that are not its concern.
CREATE INDEX IF NOT EXISTS ledger_queue_untried ON ledger_queue (consumer, number) WHERE due_at = '-infinity';
CREATE INDEX IF NOT EXISTS ledger_queue_waiting ON ledger_queue (consumer, due_at, number) WHERE isfinite(due_at);
CREATE INDEX IF NOT EXISTS ledger_queue_subject ON ledger_queue (subject, consumer, due_at, number)
WHERE cause <> 'later';
DROP INDEX IF EXISTS ledger_queue_postponed;
