package wire

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgproto3"
)

// Catalog remembers what is known of each statement. The proxies of
// databases that are copies of each other share one. The zero value is ready for use.
type Catalog struct {
	mu    sync.Mutex
	known map[catalogKey]*prepared
	named int
}

type catalogKey struct{ sql, types string }

// prepared is one statement, whichever name a client has given it.
type prepared struct {
	reading
	sql   string
	types []uint32 // that the client has stated for the parameters
	name  string   // on the server

	description atomic.Pointer[description] // nil until the server has been asked
}

type description struct {
	parameters []uint32
	columns    []pgproto3.FieldDescription // nil unless it returns rows
}

// mostKnown bounds the memory where a program writes its values into its statements.
const mostKnown = 10_000

func (c *Catalog) find(sql string, types []uint32) *prepared {
	key := catalogKey{sql: sql}
	if len(types) > 0 {
		key.types = fmt.Sprint(types)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.known[key]; p != nil {
		return p
	}

	if c.known == nil || len(c.known) >= mostKnown {
		c.known = map[catalogKey]*prepared{}
	}
	c.named++
	p := &prepared{reading: read(sql), sql: sql, types: slices.Clone(types), name: fmt.Sprint("explore_", c.named)}
	c.known[key] = p
	return p
}
