package explore

import (
	"context"
	"database/sql/driver"
	"errors"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/lib/pq"

	"example.com/bonuslab/shared/explore/internal/sandbox"
)

// connector gives a process real connections, on which each statement is a step.
type connector struct {
	process *Process
	refused atomic.Int32
}

func (c *connector) Driver() driver.Driver { return c.process.run.db.Driver() }

func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	p := c.process
	session, err := p.run.db.Session(context.WithoutCancel(ctx))
	if err != nil {
		return nil, err
	}
	opened := &conn{process: p, session: session}
	p.mu.Lock()
	p.conns = append(p.conns, opened)
	p.mu.Unlock()
	if !closed(p.died) {
		return opened, nil
	}

	_ = opened.Close()
	if c.refused.Add(1) > 3 { // a loop that tries again on any error would outlive its crash
		runtime.Goexit()
	}
	return nil, errDead
}

type conn struct {
	process *Process
	session *sandbox.Session

	inUse    sync.Mutex // held while the session is used
	released atomic.Bool
	victim   atomic.Bool // its statement is being cancelled, to end a deadlock

	tx   atomic.Pointer[transaction]
	rows atomic.Pointer[rows] // that are open
}

// use runs something on the session, unless the connection has broken.
func (c *conn) use(do func() error) error {
	c.inUse.Lock()
	defer c.inUse.Unlock()
	if c.released.Load() {
		return driver.ErrBadConn
	}
	err := do()
	wasVictim := c.victim.Swap(false)
	if refusal, ok := errors.AsType[*pq.Error](err); ok && wasVictim {
		refusal.Code = "40P01"
		refusal.Message = "deadlock detected"
	}
	return err
}

// step is a step of the process. An injected failure costs the connection, as a real one would.
func (c *conn) step(s Step, do func() (result string, err error)) error {
	if c.released.Load() {
		return driver.ErrBadConn
	}
	err := c.process.step(s, func() (result string, err error) {
		err = c.use(func() error {
			result, err = do()
			return err
		})
		return result, err
	})
	if errors.Is(err, errBroken) {
		_ = c.Close()
	}
	return err
}

// Close rolls back, and frees the session's locks.
func (c *conn) Close() error {
	c.inUse.Lock()
	defer c.inUse.Unlock()
	if !c.released.Swap(true) {
		c.release()
	}
	return nil
}

// interrupt is Close for a connection that may be in the middle of a statement.
func (c *conn) interrupt() {
	ours := !c.released.Swap(true) // if not, the session may be another process's by now
	if !c.inUse.TryLock() {
		if ours {
			c.process.run.db.Terminate(c.session)
		}
		c.inUse.Lock()
	}
	defer c.inUse.Unlock()
	if ours {
		c.release()
	}
}

func (c *conn) release() {
	if tx := c.tx.Swap(nil); tx != nil {
		_ = tx.inner.Rollback() // if this fails, so does the next line, which then closes the session
	}
	c.process.run.db.Release(c.session)
}

func (c *conn) IsValid() bool { return !c.released.Load() }

func (c *conn) ResetSession(context.Context) error {
	if c.released.Load() {
		return driver.ErrBadConn
	}
	return nil
}

func (c *conn) CheckNamedValue(value *driver.NamedValue) error {
	return c.session.Conn.(driver.NamedValueChecker).CheckNamedValue(value)
}

// Prepare prepares nothing: each use of the statement is an ordinary step.
func (c *conn) Prepare(query string) (driver.Stmt, error) {
	if strings.HasPrefix(query, "COPY ") {
		return nil, errors.New("the explorer cannot run COPY; use INSERT in this test")
	}
	return prepared{conn: c, query: query}, nil
}

type prepared struct {
	driver.Stmt // for the old Exec and Query, which database/sql does not call
	conn        *conn
	query       string
}

func (prepared) Close() error  { return nil }
func (prepared) NumInput() int { return -1 }

func (s prepared) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.conn.ExecContext(ctx, s.query, args)
}

func (s prepared) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.conn.QueryContext(ctx, s.query, args)
}

// leftOpen says what the process has not closed at the end of a job, or returns "".
func (p *Process) leftOpen() string {
	for _, c := range p.connections() {
		rows := c.rows.Load()
		if rows != nil && rows.ctx.Err() == nil && c.IsValid() {
			return "returns, and leaves the rows of the query" + rows.query.at() + " open. " +
				"Close them, or their connection stays taken."
		}

		tx := c.tx.Load()
		if tx == nil {
			continue
		}
		if tx.ctx.Err() == nil {
			return "returns, and leaves the transaction that began" + tx.begin.at() + " open. " +
				"Commit it, and defer its Rollback."
		}
		_ = c.Close() // database/sql is about to, at a moment of its own
	}
	return ""
}
