package stack

import (
	"context"

	"example.com/bonuslab/workshop/process"
)

// Backup copies a service's database, for which the service stops for a moment.
// restore stops it again, and puts that copy in the place of its database.
func (s *Stack) Backup(ctx context.Context, service string) (restore func(), err error) {
	db, err := s.DB(ctx, service)
	if err != nil {
		return nil, err
	}
	db.SetMaxIdleConns(0) // PostgreSQL copies only a database to which nobody is connected
	s.Stop(service)
	copied, err := s.server.Clone(ctx, s.DatabaseName(service))
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	s.databases["backup"] = copied
	s.mu.Unlock()

	restore = func() {
		s.Stop(service)
		s.swapDatabase(service, "backup")
		s.child(service).spec.DatabaseURL = s.DatabaseURL(service)
		s.Add(process.Observation{Kind: process.Fired, From: service, Text: "its database is replaced by the backup"})
	}
	return restore, s.Start(ctx, service)
}

// swapDatabase keeps the old database and its pool under the other name, so that Close finds them.
func (s *Stack) swapDatabase(name, other string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.databases[name], s.databases[other] = s.databases[other], s.databases[name]
	s.pools[other] = s.pools[name]
	delete(s.pools, name)
}
