package explore

import (
	"context"
	"database/sql/driver"
	"regexp"

	"example.com/bonuslab/shared/text"
)

// A statement runs without its context's deadline, since it may have to wait while others take their turns.

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (result driver.Result, err error) {
	err = c.statement(ctx, Step{Kind: "sql", Text: query, args: args}, func() (string, error) {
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
	read := &rows{conn: c, ctx: ctx, query: Step{Kind: "sql", Text: query, args: args}}
	read.query.locate()
	err := c.statement(ctx, read.query, func() (string, error) {
		return read.all(c.session.QueryContext(context.WithoutCancel(ctx), query, args))
	})
	if err != nil {
		return nil, err
	}
	c.rows.Store(read)
	return read, nil
}

const comments = `(?is)^(\s|--[^\n]*|/\*.*?\*/)*`

var (
	writes = regexp.MustCompile(comments + `(with\b.*\b)?(insert\s+into|update\s+\S+\s+(\S+\s+){0,2}set|delete\s+from|merge\s+into)\b`)
	begins = regexp.MustCompile(comments + `(begin|start\s+transaction)\b`)
	ends   = regexp.MustCompile(comments + `(.*;\s*)?(?:(commit|end)|(?P<rollback>rollback|abort))(\s+(work|transaction))?[\s;]*$`)
)

// oneStep marks the context of a write that commits within its own step.
type oneStep struct{}

func (c *conn) statement(ctx context.Context, s Step, do func() (string, error)) error {
	if open := c.rows.Load(); open != nil {
		c.process.report(event{end: &ending{diagnosis: "runs a statement while the rows of the query" + open.query.at() + " are still open. Close them first."}})
		return errDead
	}
	query := s.Text
	switch tx := c.tx.Load(); {
	case tx != nil && tx.byHand && ends.MatchString(query):
		if s.Kind, s.lasting = "commit", true; ends.FindStringSubmatch(query)[ends.SubexpIndex("rollback")] != "" {
			s.Kind, s.lasting = "rollback", false
		}
		return c.step(s, func() (string, error) { c.tx.Store(nil); return do() })
	case tx != nil:
		return c.step(s, do)
	case begins.MatchString(query) && !ends.MatchString(query):
		return c.step(s, func() (string, error) { c.noteBegin(context.Background()); return do() })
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
		tx = c.noteBegin(ctx)
		return do()
	})
	if tx != nil && err != nil {
		_ = c.use(tx.rollBack)
	}
	if err != nil {
		return err
	}
	return tx.commit(Step{Kind: "commit", Text: "its last statement commits", lasting: true, implied: true})
}
