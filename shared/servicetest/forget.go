package servicetest

import (
	"database/sql"
	"encoding/hex"
	"slices"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
)

// Forget delivers a user.forgotten, as registration would.
func (s *Service) Forget(user string) {
	s.t.Helper()
	s.Deliver(events.UserForgottenType,
		NewEvent(events.RegistrationSource, events.UserForgottenType, 1, events.UserForgotten{UserID: user}))
}

// Mentions lists the places that hold a text, as it is or in hex, in the service's database and in the bus's.
// A place is a table, or PostgreSQL's samples of a column, such as "pg_stats of users.email".
//
// Afterwards it has those samples taken, as autovacuum would. So call it before a forget too, and
// with a second user in the tables: of a single value, PostgreSQL keeps no sample.
func (s *Service) Mentions(text string) []string {
	s.t.Helper()
	busDB := s.BusDB()
	defer busDB.Close()
	return slices.Concat(s.mentionsIn(s.DB, text), s.mentionsIn(busDB, text))
}

func (s *Service) mentionsIn(db *sql.DB, text string) (places []string) {
	t := s.t
	t.Helper()
	const holdsText = ` r WHERE strpos(r::text, $1) + strpos(r::text, $2) > 0`
	find := func(query string) []string {
		return pgtest.Must(postgres.Select[string](t.Context(), db, query, text, hex.EncodeToString([]byte(text))))(t)
	}
	tables := pgtest.Must(postgres.Select[string](t.Context(), db,
		`SELECT relid::regclass::text FROM pg_stat_user_tables ORDER BY relname`))(t)
	for _, table := range tables {
		if len(find(`SELECT '' FROM `+table+holdsText+` LIMIT 1`)) > 0 {
			places = append(places, table)
		}
	}
	places = append(places, find(`SELECT format('pg_stats of %s.%s', tablename, attname) FROM pg_stats`+holdsText)...)
	for _, table := range tables {
		pgtest.Exec(t, db, `ANALYZE `+table)
	}
	return places
}
