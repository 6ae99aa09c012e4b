-- +goose Up
-- Older programs may run on this: until a cutover begins, the trigger lets every grant through.
-- Release 682f410 kept this file in another version table, so each statement must be safe to repeat.

-- The business key of a keyed grant.
CREATE TABLE IF NOT EXISTS grant_keys (
    source  text COLLATE "C",
    key     text COLLATE "C",
    user_id uuid NOT NULL,
    amount  bigint NOT NULL,
    PRIMARY KEY (source, key)
);
-- The table has rows here only if a backup from before it was restored over the database.
DELETE FROM grant_keys k WHERE NOT EXISTS (SELECT FROM account_events WHERE (user_id, cause_source, cause_key) = (k.user_id, k.source, k.key));

-- The row exists once a cutover has begun.
CREATE TABLE IF NOT EXISTS cutover_begun (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row)
);

-- A replica of a command variant knows nothing of users_who_received_bonus, and
-- may run on after the cutover. So the database does for it what on_cutover_command.go
-- does. Whoever adds a grant holds the account's lock, so the look is safe.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION cutover_fence() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM cutover_begun) THEN
        RETURN NEW;
    END IF;
    IF EXISTS (
        SELECT FROM account_events WHERE user_id = NEW.user_id AND cause_key IS NULL AND CASE NEW.cause_source
            WHEN '/registration' THEN cause_type = 'user.registered' OR cause_source = '/registration'
            ELSE (cause_type, cause_source, cause_id) = (NEW.cause_type, NEW.cause_source, NEW.cause_id) END
    ) THEN
        RAISE EXCEPTION 'the account has had this grant, so the cutover refuses it; bonus replay --consumer grant-command@1 --parked settles this item';
    END IF;
    IF NEW.cause_source = '/registration' THEN
        INSERT INTO users_who_received_bonus VALUES (NEW.user_id) ON CONFLICT DO NOTHING;
    END IF;
    RETURN NEW;
END $$;
-- +goose StatementEnd
CREATE OR REPLACE TRIGGER cutover_fence BEFORE INSERT ON account_events
FOR EACH ROW WHEN (NEW.cause_type = 'bonus.grant' AND NEW.cause_key IS NULL) EXECUTE FUNCTION cutover_fence();
