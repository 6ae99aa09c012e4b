package eventstore_test

import (
	"context"
	"database/sql"
	"testing"
	"time"

	"github.com/lib/pq"

	"example.com/bonuslab/shared/eventstore"
	. "example.com/bonuslab/shared/pgtest"
)

// Parcel has columns that spell their values in their own way.
type Parcel struct {
	Due      time.Time      `db:"due"`
	Day      time.Time      `db:"day"`
	Price    string         `db:"price"`
	Details  string         `db:"details"`
	Tags     pq.StringArray `db:"tags"`
	Returned bool           `db:"returned"`
}

type ParcelEvent struct {
	eventstore.Header
	Type eventstore.Type `db:"type"`
	Due  *time.Time      `db:"due"`
	Tags pq.StringArray  `db:"tags"`
}

var parcels = eventstore.Streams[Parcel, ParcelEvent]{
	Table: "parcel_events", States: "parcels", Key: "number", Types: []eventstore.Type{"sent"},
	Apply: func(_ Parcel, e ParcelEvent) Parcel {
		return Parcel{Due: *e.Due, Day: *e.Due, Price: "10.5", Details: `{"b":1,"a":2}`, Tags: e.Tags}
	},
}

func TestAValueIsTheSameWrittenReadAndAudited(t *testing.T) {
	s := newShelf(t)
	Exec(t, s.db, `
		CREATE TABLE parcel_events (
			number int, version bigint, at timestamptz, type text, due timestamptz, tags text[], PRIMARY KEY (number, version));
		CREATE TABLE parcels (
			number int PRIMARY KEY, due timestamptz, day date, price numeric(10, 2), details jsonb, tags text[],
			returned boolean)`)
	due := time.Date(2026, 3, 1, 10, 0, 0, 999, time.FixedZone("", 3600))
	var written Parcel
	Check(t, s.inTx(func(ctx context.Context, tx *sql.Tx) (err error) {
		written, _, err = parcels.Update(ctx, tx, "7", func(Parcel) ([]ParcelEvent, error) {
			return []ParcelEvent{{Type: "sent", Due: &due, Tags: []string{"a b", "c"}}}, nil
		})
		return err
	}))
	Equal(t, "loaded", Must(parcels.Load(t.Context(), s.db, "7"))(t), written)
	Equal(t, "findings", Must(parcels.Audit(t.Context(), s.db, nil))(t).Findings, nil)

	for _, edit := range []string{`day = day + 1`, `price = 10.51`, `details = '{}'`, `tags = '{c}'`, `returned = NULL`} {
		Exec(t, s.db, `UPDATE parcels SET `+edit)
		Equal(t, "corrected after "+edit, Must(parcels.Rebuild(t.Context(), s.db, nil))(t).Corrected, 1)
		Equal(t, "then mismatched", Must(parcels.Audit(t.Context(), s.db, nil))(t).Mismatched, 0)
	}
}
