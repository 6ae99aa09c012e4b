package eventstore_test

import (
	"testing"

	"example.com/bonuslab/shared/eventstore"
	. "example.com/bonuslab/shared/pgtest"
)

func (s *shelf) audit() eventstore.Report { return Must(s.streams.Audit(s.Context(), s.db, nil))(s) }
func (s *shelf) rebuild() eventstore.Report {
	return Must(s.streams.Rebuild(s.Context(), s.db, nil))(s)
}

func TestAnAuditFindsEachWrongRowOnEveryPageAndARebuildCorrectsIt(t *testing.T) {
	s := newShelf(t)
	Exec(t, s.db, `
		INSERT INTO jar_events SELECT n, version, now(), 'put', 5
		FROM generate_series(1000, 5499) n, generate_series(1, 2) version;
		INSERT INTO jars SELECT n, 10 FROM generate_series(1000, 5499) n;
		UPDATE jars SET coins = 11 WHERE name = '2999';
		DELETE FROM jars WHERE name = '3000';
		INSERT INTO jars VALUES ('9999', 1)`)

	found := eventstore.Report{Table: "jar_events", Streams: 4501, Mismatched: 3, Findings: []eventstore.Finding{
		{Stream: "2999", Fault: "public.jars.coins is not what its events give"},
		{Stream: "3000", Fault: "it has no row in public.jars"},
		{Stream: "9999", Fault: "it has a row in public.jars, and no events"},
	}}
	Equal(t, "the audit", s.audit(), found)
	found.Corrected = 3
	Equal(t, "the rebuild", s.rebuild(), found)
	Equal(t, "afterwards", s.audit(), eventstore.Report{Table: "jar_events", Streams: 4500})
	Equal(t, "the coins", Number(t, s.db, `SELECT sum(coins) FROM jars`), 45_000)
}

func TestAnAuditFindsASnapshotOfARuleThatChangedUnannounced(t *testing.T) {
	s := withSnapshot(t)
	s.streams.Apply = doubling
	Exec(t, s.db, `UPDATE jars SET coins = 202`)
	Contains(t, s.audit().Findings[0].Fault, "its snapshot")

	Equal(t, "corrected", s.rebuild().Corrected, 1)
	Equal(t, "the coins", s.load("a").Coins, 202)
}
