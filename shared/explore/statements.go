package explore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"regexp"

	"example.com/bonuslab/shared/text"
)

// No time passes in a schedule, so a statement runs without its context's deadline.

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (result driver.Result, err error) {
	err = c.statement(ctx, query, args, func() (string, error) {
		if result, err = c.session.ExecContext(context.WithoutCancel(ctx), query, args); err != nil {
			return "", err
		}
		changed, _ := result.RowsAffected() // a statement without a count has changed no rows
		if changed == 0 && !writes.MatchString(query) {
			return "", nil
		}
		return text.Count(changed, "row"), nil
	})
	return result, err
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	read := &rows{conn: c, ctx: ctx}
	err := c.statement(ctx, query, args, func() (string, error) {
		return read.all(c.session.QueryContext(context.WithoutCancel(ctx), query, args))
	})
	if err != nil {
		return nil, err
	}
	read.query.locate()
	c.rows.Store(read)
	return read, nil
}

const comments = `(?is)^(\s|--[^\n]*|/\*.*?\*/)*`

var (
	writes = regexp.MustCompile(comments + `(with\b.*\b)?(insert\s+into|update\s+\S+\s+(\S+\s+){0,2}set|delete\s+from|merge\s+into)\b`)
	begins = regexp.MustCompile(comments + `(begin|start\s+transaction)\b[^;]*;?\s*$`)
	ends   = regexp.MustCompile(comments + `(commit|end|rollback|abort)(\s+(work|transaction))?[\s;]*$`)
)

// oneStep marks the context of a write that commits within its own step.
type oneStep struct{}

func (c *conn) statement(ctx context.Context, query string, args []driver.NamedValue, do func() (string, error)) error {
	if open := c.rows.Load(); open != nil {
		c.process.report(event{end: &ending{diagnosis: "runs a statement while the rows of the query" + open.query.at() + " are still open. Close them first."}})
		return errDead
	}
	s := Step{Kind: "sql", Text: query, args: args}
	switch tx := c.tx.Load(); {
	case tx != nil && tx.byHand && ends.MatchString(query):
		s.Kind, s.lasting = "commit", true
		return c.step(s, func() (string, error) { c.tx.Store(nil); return do() })
	case tx != nil:
		return c.step(s, do)
	case begins.MatchString(query):
		return c.step(s, func() (string, error) { c.noteBegin(context.Background(), c.session.Conn); return do() })
	case !writes.MatchString(query) || ctx.Value(oneStep{}) != nil:
		s.lasting = true // it may call a function that writes
		return c.step(s, do)
	}
	// A write on its own is a small transaction, and another consumer can run between it and its commit.
	for _, other := range c.process.connections() {
		s.OutsideTransaction = s.OutsideTransaction || other.tx.Load() != nil
	}
	var tx *transaction
	err := c.step(s, func() (string, error) {
		if _, err := c.session.ExecContext(context.Background(), `BEGIN`, nil); err != nil {
			return "", err
		}
		tx = c.noteBegin(ctx, c.session.Conn)
		return do()
	})
	if tx != nil && err != nil {
		_ = c.use(func() error { c.tx.Store(nil); return tx.real.Rollback() })
	}
	if err != nil {
		return err
	}
	return tx.commit(Step{Kind: "commit", Text: "its last statement commits", lasting: true, implied: true})
}

// transaction stops before its commit. Nobody can see a BEGIN, and a ROLLBACK only frees locks, so those are told but are no stops.
type transaction struct {
	conn   *conn
	real   driver.Tx
	ctx    context.Context
	begin  Step
	byHand bool // it began with a statement
}

// bySQL ends a transaction that began with a statement.
type bySQL struct{ driver.ExecerContext }

func (b bySQL) Commit() error   { return b.end(`COMMIT`) }
func (b bySQL) Rollback() error { return b.end(`ROLLBACK`) }

func (b bySQL) end(statement string) error {
	_, err := b.ExecContext(context.Background(), statement, nil)
	return err
}

func (c *conn) noteBegin(ctx context.Context, session driver.ExecerContext) *transaction {
	tx := &transaction{conn: c, real: bySQL{session}, ctx: ctx, byHand: true}
	tx.begin.locate()
	c.tx.Store(tx)
	return tx
}

func (c *conn) Begin() (driver.Tx, error) { return nil, errors.ErrUnsupported } // database/sql calls BeginTx

func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	tx := &transaction{conn: c, ctx: ctx, begin: Step{Kind: "begin", Text: "BEGIN"}}
	if level := sql.IsolationLevel(options.Isolation); level > sql.LevelReadCommitted {
		tx.begin.Text += " (" + level.String() + ")"
	}
	tx.begin.locate()
	err := c.use(func() (err error) {
		if tx.real, err = c.session.BeginTx(context.WithoutCancel(ctx), options); err == nil {
			c.tx.Store(tx)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	c.process.tell(tx.begin)
	return tx, nil
}

func (t *transaction) Commit() error {
	return t.commit(Step{Kind: "commit", Text: "COMMIT", lasting: true})
}

func (t *transaction) commit(s Step) error {
	return t.conn.step(s, func() (string, error) {
		t.conn.tx.Store(nil)
		return "", t.real.Commit()
	})
}

func (t *transaction) Rollback() error {
	rollback := Step{Kind: "rollback", Text: "ROLLBACK"}
	rollback.locate()
	return t.conn.use(func() error {
		t.conn.tx.Store(nil)
		t.conn.process.tell(rollback)
		return t.real.Rollback()
	})
}
