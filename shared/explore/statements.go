package explore

import (
	"context"
	"database/sql/driver"
	"regexp"
	"slices"

	"example.com/bonuslab/shared/text"
)

// A statement runs without its context's deadline, since it may have to wait while others take their turns.

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	var result driver.Result
	err := c.statement(ctx, Step{Kind: "sql", Text: query, args: args}, func() (_ string, err error) {
		result, err = c.session.ExecContext(context.WithoutCancel(ctx), query, args)
		if err != nil {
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
		inner, err := c.session.QueryContext(context.WithoutCancel(ctx), query, args)
		if err != nil {
			return "", err
		}
		if err := read.readAll(inner); err != nil {
			return "", err
		}
		return read.describe(), nil
	})
	if err != nil {
		return nil, err
	}
	c.rows.Store(read)
	return read, nil
}

const comments = `(?is)^(\s|--[^\n]*|/\*.*?\*/)*`

var (
	writes = regexp.MustCompile(comments +
		`(with\b.*\b)?(insert\s+into|update\s+\S+\s+(\S+\s+){0,2}set|delete\s+from|merge\s+into)\b`)
	begins = regexp.MustCompile(comments + `(begin|start\s+transaction)\b`)
	ends   = regexp.MustCompile(comments +
		`(.*;\s*)?(?:(commit|end)|(?P<rollback>rollback|abort))(\s+(work|transaction))?[\s;]*$`)
)

// oneStep marks the context of a write that commits within its own step.
type oneStep struct{}

func (c *conn) statement(ctx context.Context, s Step, do func() (string, error)) error {
	if open := c.rows.Load(); open != nil {
		diagnosis := "runs a statement while the rows of the query" + open.query.at() + " are still open. " +
			"Close them first."
		c.process.report(event{end: &ending{diagnosis: diagnosis}})
		return errDead
	}

	query := s.Text
	tx := c.tx.Load()
	switch {
	case tx != nil && tx.byHand && ends.MatchString(query):
		return c.endByHand(s, do)
	case tx != nil:
		return c.step(s, do)
	case begins.MatchString(query) && !ends.MatchString(query):
		return c.step(s, func() (string, error) {
			c.noteBegin(context.Background())
			return do()
		})
	case !writes.MatchString(query) || ctx.Value(oneStep{}) != nil:
		s.lasting = true // it may call a function that writes
		return c.step(s, do)
	default:
		return c.writeAlone(ctx, s, do)
	}
}

// endByHand runs a statement that commits or rolls back.
func (c *conn) endByHand(s Step, do func() (string, error)) error {
	if ends.FindStringSubmatch(s.Text)[ends.SubexpIndex("rollback")] != "" {
		s.Kind = "rollback"
	} else {
		s.Kind = "commit"
		s.lasting = true
	}
	return c.step(s, func() (string, error) {
		c.tx.Store(nil)
		return do()
	})
}

// writeAlone runs a write that has no transaction around it. That is a small
// transaction by itself, and another consumer can run between it and its commit.
func (c *conn) writeAlone(ctx context.Context, s Step, do func() (string, error)) error {
	inTransaction := func(other *conn) bool { return other.tx.Load() != nil }
	s.OutsideTransaction = slices.ContainsFunc(c.process.connections(), inTransaction)

	var tx *transaction
	err := c.step(s, func() (string, error) {
		if _, err := c.session.ExecContext(context.Background(), `BEGIN`, nil); err != nil {
			return "", err
		}
		tx = c.noteBegin(ctx)
		return do()
	})
	if err != nil {
		if tx != nil {
			_ = c.use(tx.rollBack)
		}
		return err
	}
	return tx.commit(Step{Kind: "commit", Text: "its last statement commits", lasting: true, implied: true})
}
