package servicetest

import (
	"example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
)

// Backup stops the service and copies its database. restore stops it again, and
// puts the copy in that database's place, once. After either, call Start.
// A restored service catches up by itself, and Settle waits for that.
func (s *Service) Backup() (restore func()) {
	t := s.t
	server := pgtest.Server(t)
	t.Helper()
	s.Stop()
	name := pgtest.Must(postgres.One[string](t.Context(), s.DB, `SELECT current_database()`))(t)
	s.DB.SetMaxIdleConns(0) // a database is copied only while nobody is connected
	backup := server.URL(pgtest.Must(server.Clone(t.Context(), name))(t))
	return func() {
		t.Helper()
		s.Stop()
		s.databaseURL = backup
		s.DB = pgtest.Open(t, backup)
	}
}
