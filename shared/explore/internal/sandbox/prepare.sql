-- Runs once, after the subject's migrations. It notes the rows and sequences as
-- they are now, and writes the function that puts them back.
CREATE SCHEMA explore;
CREATE TABLE explore.published (topic text, id text, payload text, data text);
CREATE TABLE explore.calls (call text);

-- generated: the columns that the database fills with a serial number, the time or a random value, and those that refer to one.
CREATE TABLE explore.tables AS
WITH RECURSIVE generated AS (
    SELECT attrelid, attnum FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attidentity <> '' OR pg_get_expr(adbin, adrelid) ~* '(nextval|now|_timestamp|random\w*|uuid\w*)\(|current_(time|date)|localtime'
    UNION
    SELECT conrelid, conkey[array_position(confkey, attnum)] FROM generated JOIN pg_constraint ON confrelid = attrelid AND attnum = ANY (confkey)
)
SELECT c.oid, c.oid::regclass::text AS name, c.relname::text AS short_name,
       string_agg(quote_ident(attname), ', ' ORDER BY attnum) FILTER (WHERE attgenerated = '') AS stored,
       json_agg(json_build_object(
           'name', attname,
           'generated', (attrelid, attnum) IN (TABLE generated),
           'is_time', atttypid = ANY ('{timestamptz,timestamp,date}'::regtype[]),
           'refers', (SELECT json_build_object('table', confrelid::regclass, 'column', target.attname)
                      FROM pg_constraint JOIN pg_attribute target ON target.attrelid = confrelid AND ARRAY[target.attnum] = confkey
                      WHERE conrelid = c.oid AND conkey = ARRAY[a.attnum] AND conparentid = 0 ORDER BY conname LIMIT 1)
       ) ORDER BY attnum) AS columns
FROM pg_class c
JOIN pg_attribute a ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
WHERE relkind = 'r' AND relpersistence <> 't'
  AND relnamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)
  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
GROUP BY c.oid, c.relname
HAVING NOT array_agg(attname::text) @> '{version_id,is_applied}'; -- goose's own

DO $$
DECLARE
    t record;
    seeded boolean;
    reset text := '';
    restart text;
BEGIN
    FOR t IN TABLE explore.tables LOOP
        -- New statistics could change a plan, and with it what a schedule does.
        EXECUTE format('ALTER TABLE %s SET (autovacuum_enabled = false)', t.name);
        reset := reset || format('DELETE FROM ONLY %s;', t.name);
        EXECUTE format('SELECT EXISTS (SELECT FROM ONLY %s)', t.name) INTO seeded;
        IF seeded THEN
            EXECUTE format('CREATE TABLE explore.seed_%s AS SELECT %s FROM ONLY %s', t.oid, t.stored, t.name);
            reset := reset || format('INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE TABLE explore.seed_%s;', t.name, t.stored, t.oid);
        END IF;
    END LOOP;
    FOR t IN SELECT oid::regclass AS name FROM pg_class WHERE relkind = 'S' AND relpersistence <> 't' LOOP
        EXECUTE format('ALTER SEQUENCE %s CACHE 1', t.name);
        EXECUTE format('SELECT format(''PERFORM setval(%%L, %%s, %%L);'', %L, last_value, is_called) FROM %s', t.name, t.name) INTO restart;
        reset := reset || restart;
    END LOOP;
    EXECUTE format('CREATE FUNCTION explore.reset() RETURNS void LANGUAGE plpgsql AS %L', 'BEGIN ' || reset || ' END');
END $$;

CREATE TABLE explore.known AS SELECT oid FROM pg_class;
INSERT INTO explore.known VALUES ('explore.known'::regclass);
