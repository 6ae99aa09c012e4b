package postgres

import (
	"context"
	"database/sql/driver"
	"slices"
	"time"

	"github.com/lib/pq"
)

// cache holds a connection's prepared statements. They save a round trip and
// the planning, and must not outlast the tables that they were made for.
type cache struct {
	statements    map[string]driver.Stmt
	schemaChanges int64         // the connector's count, when they were prepared
	spent         time.Duration // in them, since they were planned
	reused        bool          // the latest statement was an old one
}

const (
	cachedStatements = 200
	// planLife is how much running time a connection's plans get. One that scans a small
	// table would go on scanning it when it is large, and then soon uses this up.
	planLife = time.Second
)

func (c *cache) spend(began time.Time) { c.spent += time.Since(began) }

// prepare returns nil for a query that is to be sent as it is. One without
// arguments may hold several statements, which cannot be prepared. A pooler
// would give the next transaction a session that lacks the statement.
func (c *conn) prepare(query string, args []driver.NamedValue) (statement, error) {
	c.cache.reused = false
	if c.pooled || len(args) == 0 {
		return nil, nil
	}
	if err := c.refreshCache(); err != nil {
		return nil, err
	}
	prepared, found := c.cache.statements[query]
	if found {
		c.cache.reused = true
		return asStatement(prepared), nil
	}
	if len(c.cache.statements) >= cachedStatements {
		return nil, nil
	}
	prepared, err := c.Prepare(query)
	if err != nil {
		return nil, err
	}
	c.cache.statements[query] = prepared
	return asStatement(prepared), nil
}

// asStatement is nil for what takes no context, as a COPY.
func asStatement(prepared driver.Stmt) statement {
	usable, _ := prepared.(statement)
	return usable
}

func (c *conn) refreshCache() error {
	changes := c.connector.schemaChanges.Load()
	if c.cache.statements == nil || changes != c.cache.schemaChanges {
		for _, prepared := range c.cache.statements {
			_ = prepared.Close() // the next statement meets the same error
		}
		c.cache = cache{statements: map[string]driver.Stmt{}, schemaChanges: changes}
	}
	if c.cache.spent <= planLife {
		return nil
	}
	c.cache.spent = 0
	_, err := c.Conn.ExecContext(context.Background(), `DISCARD PLANS`, nil)
	return err
}

// suspectCache has every connection prepare again, after an error that a column's
// new type could cause. The classes: unsupported, data, no such statement, types and names.
func (c *conn) suspectCache(refusal *pq.Error) {
	if c.cache.reused && slices.Contains([]string{"0A", "22", "26", "42"}, string(refusal.Code.Class())) {
		c.connector.schemaChanges.Add(1)
	}
}
