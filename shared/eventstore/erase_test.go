package eventstore_test

import (
	"context"
	"database/sql"
	"testing"

	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
)

func TestEraseTakesOneWholeStreamAndLeavesTheTableClosed(t *testing.T) {
	s := withSnapshot(t)
	s.add("b", put(5))

	Check(t, s.inTx(func(ctx context.Context, tx *sql.Tx) error {
		Equal(t, "events", Must(s.streams.Erase(ctx, tx, "a"))(t), 101)
		_, err := s.streams.Erase(ctx, tx, "a")
		is(t, err, sql.ErrNoRows)
		return nil
	}))
	for table, want := range map[string]int64{s.streams.Table: 1, s.streams.States: 1, "eventstore_snapshots": 0} {
		Equal(t, "rows in "+table, Number(t, s.db, `SELECT count(*) FROM `+table), want)
	}

	err := s.inTx(func(ctx context.Context, tx *sql.Tx) error {
		Must(s.streams.Erase(ctx, tx, "b"))(t)
		return postgres.Exec(ctx, tx, `DELETE FROM jar_events`)
	})
	Refused(t, err, "append-only")
}
