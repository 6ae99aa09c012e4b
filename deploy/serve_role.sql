-- Makes the role DATABASE_serve, such as bonus_serve. It reads and writes rows, and cannot change the schema.
-- Run this once in each database, as the role that runs migrate: the tables of that role's later
-- migrations then need no new grants. If that role may not create roles, create DATABASE_serve first.
-- Then give each service a login for serve --no-migrate. Since PostgreSQL 16, only the role that
-- made DATABASE_serve may hand it out, so each database's owner grants its own:
--   psql OWNER_URL -c "CREATE ROLE bonus_app LOGIN PASSWORD '…' IN ROLE bonus_serve"
--   psql OWNER_BUS_URL -c "GRANT bus_serve TO bonus_app"
DO $$
DECLARE
    serve name := current_database() || '_serve';
BEGIN
    IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = serve) THEN
        EXECUTE format('CREATE ROLE %I', serve);
    END IF;
    EXECUTE format('
        GRANT CONNECT ON DATABASE %3$I TO %1$I;
        GRANT USAGE ON SCHEMA %2$I TO %1$I;
        GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA %2$I TO %1$I;
        GRANT USAGE, SELECT ON ALL SEQUENCES IN SCHEMA %2$I TO %1$I;
        ALTER DEFAULT PRIVILEGES IN SCHEMA %2$I GRANT SELECT, INSERT, UPDATE, DELETE ON TABLES TO %1$I;
        ALTER DEFAULT PRIVILEGES IN SCHEMA %2$I GRANT USAGE, SELECT ON SEQUENCES TO %1$I',
        serve, current_schema(), current_database());
    IF has_schema_privilege(serve, current_schema(), 'CREATE') THEN
        RAISE WARNING '% can still create tables; run REVOKE CREATE ON SCHEMA % FROM PUBLIC', serve, current_schema();
    END IF;
END $$;
