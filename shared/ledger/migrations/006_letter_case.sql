-- +goose Up
-- Older programs may run on this: their rows get the default, which is true of them.

-- Batches lock the tables below in another order, so wait until none is under way.
LOCK ledger_contracts IN EXCLUSIVE MODE;

-- Releases up to 682f410 store a subject in lower case. Such a row stands for its subject in any letter case.
ALTER TABLE ledger_inbox ADD COLUMN IF NOT EXISTS any_case boolean NOT NULL DEFAULT true;
ALTER TABLE ledger_intents ADD COLUMN IF NOT EXISTS any_case boolean NOT NULL DEFAULT true;
ALTER TABLE ledger_pruned ADD COLUMN IF NOT EXISTS any_case boolean NOT NULL DEFAULT true;
ALTER TABLE ledger_forgotten ADD COLUMN IF NOT EXISTS any_case boolean NOT NULL DEFAULT true;
