package chaos

import (
	"context"
	"maps"
	"net/url"
	"slices"

	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/workshop/stack"
)

// host is a PostgreSQL server. The databases begin on one, and a failover moves some or all to another.
type host struct {
	*embeddedpg.Server
	end func() error // may be called twice
}

// someDatabase is that of a service or, if the bus is on PostgreSQL, that of the bus.
func (r *run) someDatabase(b blow) string {
	names := slices.Sorted(maps.Keys(r.hosts))
	return names[b.replica%len(names)]
}

// databasesOn names those that a server has now.
func (r *run) databasesOn(h *host) (names []string) {
	for name, its := range r.hosts {
		if its == h {
			names = append(names, name)
		}
	}
	return names
}

// cutOff closes every connection to a database, and refuses new ones until mend is called.
func (r *run) cutOff(database string) (mend func()) {
	var mends []func()
	for _, way := range r.ways[database] {
		mends = append(mends, way.Cut())
	}
	return func() {
		for _, mend := range mends {
			mend()
		}
	}
}

// redirect leads new connections to a database, or to NATS, to the server in a URL.
func (r *run) redirect(database, serverURL string) error {
	address, err := url.Parse(serverURL)
	if err != nil {
		return err
	}
	for _, way := range r.ways[database] {
		way.Redirect(address.Host)
	}
	return nil
}

// moveTo gives a database's address to another server.
func (r *run) moveTo(h *host, database string) error {
	r.hosts[database] = h
	return r.redirect(database, h.AdminURL())
}

// endIfUnused stops a server that every database has left.
func (r *run) endIfUnused(h *host) error {
	if len(r.databasesOn(h)) > 0 {
		return nil
	}
	return h.end()
}

// endSessions returns once nothing can commit in a database that is cut off.
func (h *host) endSessions(ctx context.Context, name string) error {
	return stack.Until(ctx, "the sessions of "+name+" had ended", func() (bool, error) {
		return postgres.One[bool](ctx, h.Admin, `
			SELECT count(pg_terminate_backend(pid)) = 0 FROM pg_stat_activity
			WHERE datname = $1 AND backend_type = 'client backend'`, name)
	})
}
