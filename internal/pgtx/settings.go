package pgtx

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"

	"example.com/bonuslab/shared/limits"
)

// Usual leaves it to the context to end a statement, and frees the locks of a
// process that freezes between two statements.
var Usual = fmt.Sprintf(`SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0; SET LOCAL jit = off;
	SET LOCAL idle_in_transaction_session_timeout = %d;`, limits.IdleInTransaction.Milliseconds())

// optional lists the settings that complete Usual on a server that has them.
// transaction_timeout came with PostgreSQL 17. tcp_user_timeout frees the locks of a process that
// freezes half-way through a result; outside Linux, the server logs a complaint each time it is set.
var optional = fmt.Sprintf(`(VALUES
		('transaction_timeout', '0', current_setting('transaction_timeout', true) IS NOT NULL),
		('tcp_user_timeout', '%d', version() LIKE '%%linux%%')
	) AS optional (name, value, supported) WHERE supported`, limits.IdleInTransaction.Milliseconds())

// OptionalQuery returns the SET statements for this server's optional settings. A driver
// that uses TakeStart asks once for each connection, which spares each transaction a query.
var OptionalQuery = `SELECT coalesce(string_agg(format('SET LOCAL %s = %s;', name, value), ''), '') FROM ` + optional

// setOptional does the same on any other driver.
var setOptional = `SELECT set_config(name, value, true) FROM ` + optional + `;`

// ByIndex is for our own queues and logs, which outgrow their statistics within
// seconds: a plan that suited the small table must still suit the large one.
// And one that has just become small must not wait for parallel workers to start.
const ByIndex = `SET LOCAL enable_seqscan = off; SET LOCAL max_parallel_workers_per_gather = 0;`

type firstKey struct{}

// With makes every transaction under the context start with these statements too.
func With(ctx context.Context, first string) context.Context {
	return context.WithValue(ctx, firstKey{}, first)
}

// Asked returns the statements from With.
func Asked(ctx context.Context) string {
	first, _ := ctx.Value(firstKey{}).(string)
	return first
}

// PlainDriver marks a pool whose sessions are known to have no timeouts, and so need no Usual.
type PlainDriver struct{ driver.Driver }

// IsPlain says that db is such a pool.
func IsPlain(db Beginner) bool {
	pool, isPool := db.(*sql.DB)
	if !isPool {
		return false
	}
	_, isPlain := pool.Driver().(PlainDriver)
	return isPlain
}
