-- +goose Up
-- Older programs may run on this: the triggers refuse what they refused before.

-- Batches lock the tables below in another order, so wait until none is under way.
LOCK ledger_contracts IN EXCLUSIVE MODE;

-- A trigger with this function makes a table append-only. A service may use it for tables of its own.
-- Prune and forget set ledger.removing. Receipts, operations and a service's own tables stay closed even to them.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION ledger_append_only() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('ledger.removing', true) = 'on'
        AND TG_TABLE_NAME IN ('ledger_inbox', 'ledger_evidence') AND TG_OP <> 'TRUNCATE' THEN
        RETURN NULL;
    END IF;
    RAISE EXCEPTION '% is append-only', TG_TABLE_NAME;
END $$;
-- +goose StatementEnd

CREATE OR REPLACE TRIGGER append_only BEFORE UPDATE OF payload OR DELETE OR TRUNCATE ON ledger_inbox
EXECUTE FUNCTION ledger_append_only();
CREATE OR REPLACE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON ledger_receipts
EXECUTE FUNCTION ledger_append_only();
CREATE OR REPLACE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON ledger_evidence
EXECUTE FUNCTION ledger_append_only();
CREATE OR REPLACE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON ledger_operations
EXECUTE FUNCTION ledger_append_only();
