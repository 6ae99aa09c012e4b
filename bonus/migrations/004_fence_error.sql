-- +goose Up
-- Older programs may run on this: the function refuses what it refused before.

-- The error now names a constraint. By that, a handler knows that no retry can mend it.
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
        RAISE EXCEPTION 'the account has had this grant, so the cutover refuses it; bonus replay --consumer grant-command@1 --parked --reason TEXT settles this item'
            USING CONSTRAINT = 'cutover_fence';
    END IF;
    IF NEW.cause_source = '/registration' THEN
        INSERT INTO users_who_received_bonus VALUES (NEW.user_id) ON CONFLICT DO NOTHING;
    END IF;
    RETURN NEW;
END $$;
-- +goose StatementEnd
