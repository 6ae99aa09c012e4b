package eventstore_test

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/bonuslab/shared/clock"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/eventstore"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "20261231"); err != nil { // the command line may name another
		panic(err)
	}
	Main(m)
}

// Jar is the tests' state: a jar of coins.
type Jar struct {
	Name    string
	Coins   int64 `db:"coins"`
	Version int64
}

type JarEvent struct {
	eventstore.Header
	Type  eventstore.Type `db:"type"`
	Coins int64           `db:"coins"`
	Order string          `db:"order,omitzero"` // a reserved word
}

const (
	Put   eventstore.Type = "put"
	Taken eventstore.Type = "taken"
)

func (j Jar) apply(e JarEvent) Jar {
	j.Name = e.Stream
	j.Version = e.Version
	if e.Type == Taken {
		j.Coins -= e.Coins
	} else {
		j.Coins += e.Coins
	}
	return j
}

var errTooFew = errors.New("too few coins")

func put(coins int64) JarEvent { return JarEvent{Type: Put, Coins: coins} }

func take(coins int64) eventstore.Decide[Jar, JarEvent] {
	return func(j Jar) ([]JarEvent, error) {
		if coins > j.Coins {
			return nil, errTooFew
		}
		return []JarEvent{{Type: Taken, Coins: coins}}, nil
	}
}

func adding(all ...JarEvent) eventstore.Decide[Jar, JarEvent] {
	return func(Jar) ([]JarEvent, error) { return all, nil }
}

var jars = eventstore.Streams[Jar, JarEvent]{
	Table:  "jar_events",
	States: "public.jars",
	Key:    "name",
	Types:  []eventstore.Type{Put, Taken},
	Apply:  Jar.apply,
	Rules:  "1",
}

func migrate(ctx context.Context, db *sql.DB) error {
	if err := eventstore.Migrate(ctx, db); err != nil {
		return err
	}
	return postgres.Exec(ctx, db, `
		CREATE TABLE jar_events (
			name text COLLATE "POSIX", version bigint, at timestamptz NOT NULL DEFAULT now(),
			type text NOT NULL, coins bigint NOT NULL, "order" uuid,
			PRIMARY KEY (name, version));
		CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON jar_events
		EXECUTE FUNCTION eventstore_append_only();
		CREATE TABLE jars (name text COLLATE "POSIX" PRIMARY KEY, coins bigint NOT NULL)`)
}

// shelf is a database of jars.
type shelf struct {
	*testing.T
	db      *sql.DB
	streams eventstore.Streams[Jar, JarEvent]
	clock   *clock.Clock
}

func newShelf(t *testing.T) *shelf {
	t.Parallel()
	march := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	s := &shelf{T: t, db: Open(t, URL(t)), streams: jars, clock: clock.Stopped(march)}
	Check(t, migrate(t.Context(), s.db))
	return s
}

func (s *shelf) inTx(work func(context.Context, *sql.Tx) error) error {
	ctx := clock.With(s.Context(), s.clock)
	return postgres.InTx(ctx, s.db, func(tx *sql.Tx) error { return work(ctx, tx) })
}

func (s *shelf) update(name string, decide eventstore.Decide[Jar, JarEvent]) (jar Jar, _ error) {
	err := s.inTx(func(ctx context.Context, tx *sql.Tx) (err error) {
		jar, _, err = s.streams.Update(ctx, tx, name, decide)
		return err
	})
	return jar, err
}

func (s *shelf) add(name string, all ...JarEvent) Jar {
	s.Helper()
	return Must(s.update(name, adding(all...)))(s)
}

func (s *shelf) load(name string) Jar {
	s.Helper()
	return Must(s.streams.Load(s.Context(), s.db, name))(s)
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("the error is %v, want %v", err, want)
	}
}

func TestAnUpdateDecidesOnTheEventsAndStoresTheStateBesideThem(t *testing.T) {
	s := newShelf(t)
	order := events.NewID()
	s.add("a", put(10), JarEvent{Type: Put, Coins: 0, Order: order})
	Exec(t, s.db, `UPDATE jars SET coins = 1000`)

	_, err := s.update("a", take(11))
	is(t, err, errTooFew)
	Equal(t, "the jar", Must(s.update("a", take(4)))(t), Jar{Name: "a", Coins: 6, Version: 3})
	Equal(t, "its row", Number(t, s.db, `SELECT coins FROM jars`), 6)
	Equal(t, "orders that are not null", Number(t, s.db, `SELECT count("order") FROM jar_events`), 1)

	second := JarEvent{Header: eventstore.Header{Stream: "a", Version: 2, At: s.clock.Now()}, Type: Put, Order: order}
	Equal(t, "a page", Must(jars.History(t.Context(), s.db, "a", 1, 1))(t), []JarEvent{second})
	Equal(t, "the page after the last", Must(jars.History(t.Context(), s.db, "a", 3, 10))(t), []JarEvent{})
	Refused(t, postgres.Exec(t.Context(), s.db, `DELETE FROM jar_events`), "append-only")
}

func TestAStreamThatWasNeverBegunLeavesNothing(t *testing.T) {
	s := newShelf(t)
	s.add("a")
	_, err := s.update("", adding(put(1)))
	Refused(t, err, "needs an id")
	Equal(t, "rows", Number(t, s.db, `SELECT count(*) FROM jars`), 0)
	for _, name := range []string{"a", "nul\x00"} {
		_, err := jars.Load(t.Context(), s.db, name)
		is(t, err, eventstore.ErrNoStream)
		_, err = jars.History(t.Context(), s.db, name, 0, 10)
		is(t, err, eventstore.ErrNoStream)
	}
}

func TestAnExpectedVersionIsHeld(t *testing.T) {
	s := newShelf(t)
	expect := func(version int64) error {
		return s.inTx(func(ctx context.Context, tx *sql.Tx) error {
			_, _, err := jars.UpdateIfVersion(ctx, tx, "a", version, adding(put(1)))
			return err
		})
	}
	is(t, expect(1), eventstore.ErrWrongVersion)
	Check(t, expect(0))
	Refused(t, expect(0), "is at version 1, not 0")
	Check(t, expect(1))
}

func TestThePastCanBeLoadedByVersionAndByTime(t *testing.T) {
	s := newShelf(t)
	first := s.clock.Now()
	s.add("a", put(1))
	s.clock.Advance(time.Hour)
	s.add("a", put(2), put(4))
	s.clock.Advance(-time.Minute) // another replica's clock
	s.add("a", put(8))

	for after, want := range map[time.Duration]int64{0: 1, time.Hour - time.Nanosecond: 1, time.Hour: 15} {
		Equal(t, after.String(), Must(jars.LoadAt(t.Context(), s.db, "a", first.Add(after)))(t).Coins, want)
	}
	_, err := jars.LoadAt(t.Context(), s.db, "a", first.Add(-time.Nanosecond))
	is(t, err, eventstore.ErrNoStream)
	Equal(t, "version 2", Must(jars.LoadVersion(t.Context(), s.db, "a", 2))(t).Coins, 3)
	Equal(t, "the last one's time", Must(jars.History(t.Context(), s.db, "a", 3, 1))(t)[0].At, first.Add(time.Hour))

	Exec(t, s.db, `INSERT INTO jar_events VALUES ('a', 9, '2026-03-01 00:30Z', 'put', 16)`) // late, and after a gap
	Equal(t, "no state that never was", Must(jars.LoadAt(t.Context(), s.db, "a", first.Add(45*time.Minute)))(t).Coins, 1)
	Equal(t, "after the gap", s.add("a", put(32)), Jar{Name: "a", Coins: 63, Version: 10})
}

func TestAnUnknownTypeIsNamedByEveryWayToAState(t *testing.T) {
	s := newShelf(t)
	_, err := s.update("a", adding(JarEvent{Type: "melted"}))
	is(t, err, eventstore.ErrUnknownType)

	s.streams.Types = []eventstore.Type{Put, Taken, "melted"} // a newer program, which also leaves a snapshot
	s.add("a", append([]JarEvent{put(1)}, many(30)...)...)
	s.add("a", append([]JarEvent{{Type: "melted"}}, many(30)...)...)
	s.add("a", put(1))
	s.streams = jars

	_, updateErr := s.update("a", take(1))
	_, loadErr := jars.Load(t.Context(), s.db, "a")
	_, atErr := jars.LoadAt(t.Context(), s.db, "a", s.clock.Now())
	_, auditErr := jars.Audit(t.Context(), s.db, nil)
	for _, err := range []error{updateErr, loadErr, atErr, auditErr} {
		is(t, err, eventstore.ErrUnknownType)
		Refused(t, err, `"melted", at version 32 of stream "a" in jar_events`)
	}
}

func TestWritersThatBeginOneStreamTogetherEachGetTheirTurn(t *testing.T) {
	s := newShelf(t)
	var writers sync.WaitGroup
	for range 10 {
		writers.Go(func() { s.add("a", put(2)) })
	}
	writers.Wait()
	Equal(t, "the jar", s.load("a"), Jar{Name: "a", Coins: 20, Version: 10})
}

// appendFast takes the fast path if it can.
func appendFast(ctx context.Context, tx *sql.Tx, name string, e JarEvent) error {
	begun, err := jars.TryBegin(ctx, tx, name, e)
	if err != nil || begun {
		return err
	}
	_, _, err = jars.Update(ctx, tx, name, adding(e))
	return err
}

func TestTheFastPathEqualsAnUpdate(t *testing.T) {
	s := newShelf(t)
	rapid.Check(t, func(rt *rapid.T) {
		appended, updated := events.NewID(), events.NewID()
		both := postgres.List([]string{appended, updated})
		for _, coins := range rapid.SliceOfN(rapid.Int64Range(14, 99), 1, 3).Draw(rt, "coins") {
			damage := rapid.SampledFrom([]string{
				`SELECT $1::text[]`,
				`DELETE FROM jars WHERE name = ANY ($1)`,
				`INSERT INTO jars SELECT unnest($1::text[]), 7 ON CONFLICT (name) DO UPDATE SET coins = 7`,
			}).Draw(rt, "damage")
			Check(t, postgres.Exec(t.Context(), s.db, damage, both))
			s.add(updated, put(coins))
			Check(t, s.inTx(func(ctx context.Context, tx *sql.Tx) error { return appendFast(ctx, tx, appended, put(coins)) }))
		}
		rows := Must(postgres.Select[string](t.Context(), s.db, `
			SELECT DISTINCT json_agg((version, at, type, e.coins, j.coins) ORDER BY version)::text
			FROM jar_events e LEFT JOIN jars j USING (name) WHERE name = ANY ($1) GROUP BY name`, both))(t)
		if len(rows) != 1 {
			rt.Fatalf("the two streams differ: %q", rows)
		}
	})
}

func TestADescriptionThatWouldLoseDataIsRefused(t *testing.T) {
	type untagged struct {
		JarEvent
		Note string
	}
	type versioned struct {
		JarEvent
		Number int64 `db:"version"`
	}
	type listed struct {
		JarEvent
		Tags []string `db:"tags"`
	}
	type misspelt struct {
		JarEvent
		Note string `db:"note,omitempty"`
	}
	type untyped struct{ eventstore.Header }
	Refused(t, loadWith[untagged](t), "the field Note of eventstore_test.untagged would not be stored")
	Refused(t, loadWith[versioned](t), "may have the column version")
	Refused(t, loadWith[listed](t), "a []string cannot be read back from the column tags")
	Refused(t, loadWith[misspelt](t), "the only option is omitzero")
	Refused(t, loadWith[untyped](t), "needs a field of the type eventstore.Type")
	_, err := eventstore.Streams[Jar, JarEvent]{Table: "jar_events"}.Load(t.Context(), nil, "a")
	Refused(t, err, "need Table, States, Key, Types and Apply")
}

func TestTablesThatDoNotFitAreNamed(t *testing.T) {
	s := newShelf(t)
	Check(t, jars.CheckTables(t.Context(), s.db))
	Exec(t, s.db, `ALTER TABLE jars DROP coins`)
	Refused(t, jars.CheckTables(t.Context(), s.db), `public.jars does not fit its streams: pq: column "coins"`)
	Exec(t, s.db, `ALTER TABLE jar_events DROP CONSTRAINT jar_events_pkey`)
	Refused(t, jars.CheckTables(t.Context(), s.db), "jar_events needs PRIMARY KEY (name, version)")
}

func loadWith[E eventstore.Event](t *testing.T) error {
	streams := eventstore.Streams[Jar, E]{
		Table: jars.Table, States: jars.States, Key: jars.Key, Types: jars.Types,
		Apply: func(j Jar, _ E) Jar { return j },
	}
	_, err := streams.Load(t.Context(), nil, "a")
	return err
}
