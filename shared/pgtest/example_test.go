package pgtest_test

import (
	"testing"

	"example.com/bonuslab/shared/pgtest"
)

// This is the package comment's example. It is a test, since an Example function gets no *testing.T.

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestANewDatabaseIsEmpty(t *testing.T) {
	db := pgtest.Open(t, pgtest.URL(t))
	pgtest.Equal(t, "tables", pgtest.Number(t, db, `SELECT count(*) FROM pg_stat_user_tables`), 0)
}
