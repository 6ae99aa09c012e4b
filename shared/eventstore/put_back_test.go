package eventstore_test

import (
	"context"
	"database/sql"
	"testing"
	"time"

	"example.com/bonuslab/shared/eventstore"
	. "example.com/bonuslab/shared/pgtest"
)

func (s *shelf) putBack(version, coins int64) error {
	e := put(coins)
	e.Header = eventstore.Header{Stream: "a", Version: version, At: time.Date(2026, 2, 1, 0, 0, 0, 0, time.UTC)}
	return s.inTx(func(ctx context.Context, tx *sql.Tx) error { return s.streams.PutBack(ctx, tx, e) })
}

func TestAnEventIsPutBackAtItsVersionOrElseAtTheEnd(t *testing.T) {
	s := newShelf(t)
	Check(t, s.putBack(5, 1))
	Check(t, s.putBack(2, 2))
	Equal(t, "with gaps", s.load("a"), Jar{Name: "a", Coins: 3, Version: 5})
	Check(t, s.putBack(2, 4))
	Equal(t, "a version that is taken", s.load("a"), Jar{Name: "a", Coins: 7, Version: 6})
	Equal(t, "wrong rows", Must(s.streams.Audit(t.Context(), s.db, nil))(t).Mismatched, 0)
	Refused(t, s.putBack(0, 1), "needs a Header")
}

func TestASnapshotDoesNotHideAnEventThatIsPutBack(t *testing.T) {
	s := newShelf(t)
	s.add("a", many(30)...)
	Check(t, s.putBack(40, 1))
	Equal(t, "the snapshot", Number(t, s.db, `SELECT version FROM eventstore_snapshots`), 40)
	Check(t, s.putBack(35, 100))
	Equal(t, "the coins", s.load("a").Coins, 131)
}
