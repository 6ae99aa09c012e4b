package ledger_test

import (
	"testing"

	"example.com/bonuslab/shared/ledger"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
)

func TestTheLedgerLeavesEveryOtherNameToItsUser(t *testing.T) {
	t.Parallel()
	db := Open(t, URL(t))
	Exec(t, db, `CREATE FUNCTION append_only() RETURNS bigint LANGUAGE sql AS 'SELECT 7'`)

	Check(t, ledger.Migrate(t.Context(), db))

	Equal(t, "the user's function", Number(t, db, `SELECT append_only()`), 7)
	others := Must(postgres.Select[string](t.Context(), db, `
		SELECT name FROM (
			SELECT relname, relnamespace FROM pg_class UNION SELECT proname, pronamespace FROM pg_proc
		) AS objects (name, schema)
		WHERE schema = 'public'::regnamespace AND NOT starts_with(name, 'ledger_')`))(t)
	Equal(t, "names that do not start with ledger_", others, []string{"append_only"})
}
