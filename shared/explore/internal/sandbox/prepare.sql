-- Runs once, after the subject's migrations. It notes the rows and sequences as
-- they are now, and makes every table report its changes.
CREATE SCHEMA explore;
CREATE TABLE explore.published (topic text, id text, payload text, data text);
CREATE TABLE explore.calls (call text);
CREATE TABLE explore.answers (request int, status int, body text);

-- generated: the columns that the database fills with a serial number, the time or a random value, and those that refer to one.
CREATE TABLE explore.tables AS
WITH RECURSIVE generated AS (
    SELECT attrelid, attnum FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attidentity <> '' OR pg_get_expr(adbin, adrelid) ~* '(nextval|now|_timestamp|random\w*|uuid\w*)\(|current_(time|date)|localtime'
    UNION
    SELECT conrelid, conkey[array_position(confkey, attnum)] FROM generated JOIN pg_constraint ON confrelid = attrelid AND attnum = ANY (confkey)
)
SELECT c.oid, c.oid::regclass::text AS name, c.relname::text AS short_name, NULL::text AS seed,
       coalesce(pg_partition_root(c.oid), c.oid::regclass)::text AS root,
       json_agg(json_build_object(
           'name', attname,
           'computed', attgenerated <> '',
           'generated', (attrelid, attnum) IN (TABLE generated),
           'is_time', atttypid = ANY ('{timestamptz,timestamp,date}'::regtype[]),
           'refers', (SELECT json_build_object('table', confrelid::regclass, 'column', target.attname)
                      FROM pg_constraint JOIN pg_attribute target ON target.attrelid = confrelid AND ARRAY[target.attnum] = confkey
                      WHERE conrelid = c.oid AND conkey = ARRAY[a.attnum] AND conparentid = 0 ORDER BY conname LIMIT 1)
       ) ORDER BY attnum) AS columns,
       ARRAY(SELECT DISTINCT conrelid::regclass::text FROM pg_constraint WHERE confrelid = c.oid) AS referrers,
       ARRAY(SELECT format('TRIGGER %I', tgname) FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal AND tgenabled = 'O'
             UNION ALL SELECT format('RULE %I', rulename) FROM pg_rewrite WHERE ev_class = c.oid AND ev_enabled = 'O') AS hooks
FROM pg_class c
JOIN pg_attribute a ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
WHERE relkind = 'r' AND relpersistence <> 't'
  AND relnamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)
  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
GROUP BY c.oid, c.relname
HAVING NOT array_agg(attname::text) @> '{version_id,is_applied}'; -- goose's own

-- Each session of the explorer says whose it is in the setting explore.session. A process's
-- changes go to the proxy, as notices. Those of any other session are noted here.
CREATE TABLE explore.changed (name text, by_stranger boolean);
CREATE FUNCTION explore.report() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
    IF current_setting('explore.session', true) = 'process' THEN
        RAISE INFO USING ERRCODE = 'BL001', MESSAGE = TG_ARGV[0], DETAIL = concat(OLD), HINT = concat(NEW);
    ELSE
        INSERT INTO explore.changed VALUES (TG_ARGV[0], current_setting('explore.session', true) IS NULL);
    END IF;
    RETURN NULL;
END $$;

CREATE TABLE explore.sequences (name regclass, last bigint, is_called boolean);

DO $$
DECLARE
    t record;
    seeded boolean;
    report constant text := $report$
        CREATE TRIGGER explore_%1$s AFTER %2$s ON %3$s FOR EACH %1$s
        WHEN (current_setting('explore.session', true) IS DISTINCT FROM 'reset') EXECUTE FUNCTION explore.report(%3$L);
        ALTER TABLE %3$s ENABLE ALWAYS TRIGGER explore_%1$s $report$;
BEGIN
    FOR t IN TABLE explore.tables LOOP
        -- New statistics could change a plan, and with it what a schedule does.
        EXECUTE format('ALTER TABLE %s SET (autovacuum_enabled = false)', t.name);
        CONTINUE WHEN t.name LIKE 'explore.%';
        EXECUTE format(report, 'row', 'INSERT OR UPDATE OR DELETE', t.name);
        EXECUTE format(report, 'statement', 'TRUNCATE', t.name);
        EXECUTE format('SELECT EXISTS (SELECT FROM ONLY %s)', t.name) INTO seeded;
        IF seeded THEN
            EXECUTE format('CREATE TABLE explore.seed_%s AS TABLE ONLY %s', t.oid, t.name);
            UPDATE explore.tables SET seed = 'explore.seed_' || oid WHERE oid = t.oid;
        END IF;
    END LOOP;
    FOR t IN SELECT oid::regclass AS name FROM pg_class WHERE relkind = 'S' AND relpersistence <> 't' LOOP
        EXECUTE format('ALTER SEQUENCE %s CACHE 1', t.name);
        EXECUTE format('INSERT INTO explore.sequences SELECT %L, last_value, is_called FROM %s', t.name, t.name);
    END LOOP;
END $$;

CREATE TABLE explore.known AS SELECT oid FROM pg_class;
INSERT INTO explore.known VALUES ('explore.known'::regclass);
