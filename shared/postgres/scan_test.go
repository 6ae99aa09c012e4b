package postgres_test

import (
	"database/sql"
	"encoding/json"
	"testing"
	"time"

	"github.com/google/uuid"

	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
)

func reads[T any](t *testing.T, db *sql.DB, query string, want T) {
	t.Helper()
	Equal(t, query, Must(postgres.One[T](t.Context(), db, query))(t), want)
}

// tags is a Scanner that adds to what it holds already, as many do.
type tags struct{ byName map[string]int }

func (t *tags) Scan(column any) error { return json.Unmarshal(column.([]byte), &t.byName) }

func TestAScannerTakesOneColumn(t *testing.T) {
	db := Open(t, URL(t))
	noon := time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)
	ann := sql.NullString{String: "ann", Valid: true}
	reads(t, db, `SELECT 'ann'`, ann)
	reads(t, db, `SELECT 'ann'`, &ann)
	reads(t, db, `SELECT NULL`, sql.NullString{})
	reads(t, db, `SELECT 7`, sql.Null[int]{V: 7, Valid: true})
	at := Must(postgres.One[sql.NullTime](t.Context(), db, `SELECT $1::timestamptz`, noon))(t)
	Equal(t, "a time that may be null", at.Time.UTC(), noon)

	type moment time.Time
	own := Must(postgres.One[moment](t.Context(), db, `SELECT $1::timestamptz`, noon))(t)
	Equal(t, "a time under another name", time.Time(own).UTC(), noon)

	type user struct {
		Name sql.NullString
		Left sql.NullTime
		Nick *sql.NullString
	}
	reads(t, db, `SELECT 'ann', NULL, 'ann'`, user{Name: ann, Nick: &ann})

	type embedding struct {
		uuid.UUID
		Name string
	}
	reads(t, db, `SELECT '`+uuid.Max.String()+`', 'ann'`, embedding{UUID: uuid.Max, Name: "ann"})

	rows := Must(postgres.Select[tags](t.Context(), db, `VALUES ('{"a": 1}'::json), ('{"b": 2}')`))(t)
	Equal(t, "rows share nothing", rows, []tags{{byName: map[string]int{"a": 1}}, {byName: map[string]int{"b": 2}}})
}

func TestUnexportedFieldsAreFilledIfThereAreColumnsForThem(t *testing.T) {
	db := Open(t, URL(t))
	type address struct{ City string }
	type user struct {
		ID   int
		name string
		address
		earlier *address
	}
	home := address{City: "Oslo"}
	reads(t, db, `SELECT 1, 'Oslo'`, user{ID: 1, address: home})
	reads(t, db, `SELECT 1, 'ann', 'Oslo', '{"City": "Oslo"}'::json`,
		user{ID: 1, name: "ann", address: home, earlier: &home})
	_, err := postgres.One[user](t.Context(), db, `SELECT 1, 'ann', 'Oslo'`)
	Refused(t, err, "expected 3 destination arguments")
}
