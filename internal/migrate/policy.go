package migrate

import (
	"cmp"
	"database/sql"
	"database/sql/driver"
	"log/slog"
)

// Policy says how a pool is migrated. It travels with the connector, because
// each package of a service migrates its own tables, and is given only the pool.
type Policy struct {
	Mode   Mode
	Log    *slog.Logger    // for migrations that are slow or wait; slog's default if nil
	Report func(Migration) // may be nil
}

// Mode says what to do about pending migrations.
type Mode int

const (
	Apply   Mode = iota
	Require      // fail
	Check        // only report them, and the refused ones too
)

// Driver is that of a connector from postgres.Connector.
type Driver interface {
	MigrationPolicy() *Policy
	// Pooled reports whether a connection has met a pooler.
	Pooled() bool
}

// SetPolicy is for a connector from postgres.Connector that is not yet in use.
func SetPolicy(connector driver.Connector, policy Policy) {
	*connector.Driver().(Driver).MigrationPolicy() = policy
}

func policyOf(db *sql.DB) (policy Policy) {
	if own, ours := db.Driver().(Driver); ours {
		policy = *own.MigrationPolicy()
	}
	policy.Log = cmp.Or(policy.Log, slog.Default())
	if policy.Report == nil {
		policy.Report = func(Migration) {}
	}
	return policy
}
