package eventstore_test

import (
	"context"
	"database/sql"
	"slices"
	"testing"

	"example.com/bonuslab/shared/eventstore"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
)

func many(count int) []JarEvent { return slices.Repeat([]JarEvent{put(1)}, count) }

// withSnapshot has a jar of 101 coins, with a snapshot at 100.
func withSnapshot(t *testing.T) *shelf {
	s := newShelf(t)
	s.add("a", many(100)...)
	s.add("a", put(1))
	Equal(t, "the snapshot", Number(t, s.db, `SELECT version FROM eventstore_snapshots`), 100)
	return s
}

func TestALongStreamIsFoldedFromItsSnapshot(t *testing.T) {
	s := withSnapshot(t)
	var applied []int64
	s.streams.Apply = func(j Jar, e JarEvent) Jar {
		applied = append(applied, e.Version)
		return j.apply(e)
	}
	for coins := range int64(50) {
		applied = nil
		Equal(t, "the coins", s.add("a", put(1)).Coins, 102+coins)
		Equal(t, "few events are applied", len(applied) <= 41, true)
		Equal(t, "none from the middle", slices.Contains(applied, 50), false)
	}
}

func TestASnapshotThatIsNotTheStoresOwnDecidesNothing(t *testing.T) {
	for name, edit := range map[string]string{
		"its state":   `UPDATE eventstore_snapshots SET state = replace(state, '"Coins":100', '"Coins":900')`,
		"its version": `UPDATE eventstore_snapshots SET version = 50`,
		"another stream's": `
			INSERT INTO jar_events SELECT 'b', version, at, type, 1 FROM jar_events;
			UPDATE eventstore_snapshots SET stream = 'b'`,
	} {
		t.Run(name, func(t *testing.T) {
			s := withSnapshot(t)
			Exec(t, s.db, edit)
			stream := Must(postgres.One[string](t.Context(), s.db, `SELECT stream FROM eventstore_snapshots`))(t)
			Equal(t, "the jar", s.load(stream), Jar{Name: stream, Coins: 101, Version: 101})
		})
	}
}

func TestASnapshotOfEventsThatARestoreHasTakenAwayIsPassedOver(t *testing.T) {
	s := withSnapshot(t)
	Exec(t, s.db, `DROP TRIGGER append_only ON jar_events; DELETE FROM jar_events WHERE version > 90`)
	Equal(t, "after the restore", s.load("a").Coins, 90)
	Exec(t, s.db, `INSERT INTO jar_events SELECT 'a', generate_series(91, 105), now(), 'taken', 1`)
	Equal(t, "when other events have its version", s.load("a").Coins, 75)
}

func doubling(j Jar, e JarEvent) Jar {
	e.Coins *= 2
	return j.apply(e)
}

func TestOtherRulesDropTheSnapshots(t *testing.T) {
	s := withSnapshot(t)
	s.streams.Apply = doubling
	s.streams.Rules = "2"
	Equal(t, "the coins", s.load("a").Coins, 202)
}

func TestAStateWithANewFieldDropsTheSnapshots(t *testing.T) {
	s := withSnapshot(t)
	type counted struct {
		Jar
		Puts int
	}
	streams := eventstore.Streams[counted, JarEvent]{
		Table: jars.Table, States: jars.States, Key: jars.Key, Types: jars.Types, Rules: jars.Rules,
		Apply: func(c counted, e JarEvent) counted { return counted{c.apply(e), c.Puts + 1} },
	}
	Equal(t, "puts", Must(streams.Load(t.Context(), s.db, "a"))(t).Puts, 101)
}

// private loses a field in JSON.
type private struct{ coins int64 }

var privateJars = eventstore.Streams[private, JarEvent]{
	Table: jars.Table, States: jars.States, Key: jars.Key, Types: jars.Types, Rules: "private",
	Apply: func(p private, e JarEvent) private { return private{p.coins + e.Coins} },
}

func TestAStateThatJSONCannotHoldStaysRight(t *testing.T) {
	s := withSnapshot(t)
	Check(t, s.inTx(func(ctx context.Context, tx *sql.Tx) error {
		_, _, err := privateJars.Update(ctx, tx, "a", func(private) ([]JarEvent, error) { return many(1), nil })
		return err
	}))
	Equal(t, "the coins", Must(privateJars.Load(t.Context(), s.db, "a"))(t).coins, 102)
}
