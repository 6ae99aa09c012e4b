-- +goose Up
-- Older programs may run on this: they never look at the column, and the database fills it in for them.

-- A contract's history ends with the inbox's latest number when it is entered, or runs again after it was retired.
-- The sequence knows that number even after a prune. Every release enters a contract between two batches.
ALTER TABLE ledger_contracts
    ADD COLUMN IF NOT EXISTS history_until bigint NOT NULL
    DEFAULT coalesce(pg_sequence_last_value('ledger_inbox_number_seq'), 0);

-- +goose StatementBegin
CREATE OR REPLACE FUNCTION ledger_extend_history() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.history_until := coalesce(pg_sequence_last_value('ledger_inbox_number_seq'), 0);
    RETURN NEW;
END $$;
-- +goose StatementEnd

CREATE OR REPLACE TRIGGER extend_history BEFORE UPDATE OF retired_at ON ledger_contracts
FOR EACH ROW WHEN (OLD.retired_at IS NOT NULL AND NEW.retired_at IS NULL)
EXECUTE FUNCTION ledger_extend_history();

-- Nobody noted when the existing contracts began. But what one has neither handled nor been queued, it has missed.
-- So its history ends before the first message that was queued for it by the transaction that stored that message.
UPDATE ledger_contracts c SET history_until = owed.first - 1
FROM (
    SELECT consumer, min(inbox) AS first FROM ledger_queue q JOIN ledger_inbox i ON i.number = q.inbox
    WHERE q.at = i.received_at GROUP BY consumer
) owed
WHERE owed.consumer = c.name;
