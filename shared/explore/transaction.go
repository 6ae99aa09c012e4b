package explore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
)

// transaction makes steps of BEGIN, COMMIT and ROLLBACK.
type transaction struct {
	conn   *conn
	inner  driver.Tx
	ctx    context.Context
	begin  Step
	byHand bool // it began with a statement
}

func (c *conn) Begin() (driver.Tx, error) { return nil, errors.ErrUnsupported } // database/sql calls BeginTx

func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	tx := &transaction{conn: c, ctx: ctx, begin: Step{Kind: "begin", Text: "BEGIN"}}
	if level := sql.IsolationLevel(options.Isolation); level > sql.LevelReadCommitted {
		tx.begin.Text += " (" + level.String() + ")"
	}
	tx.begin.locate()

	err := c.step(tx.begin, func() (_ string, err error) {
		tx.inner, err = c.session.BeginTx(context.WithoutCancel(ctx), options)
		if err != nil {
			return "", err
		}
		c.tx.Store(tx)
		return "", nil
	})
	if err != nil {
		return nil, err
	}
	return tx, nil
}

func (t *transaction) Commit() error {
	return t.commit(Step{Kind: "commit", Text: "COMMIT", lasting: true})
}

func (t *transaction) commit(s Step) error {
	return t.conn.step(s, func() (string, error) {
		t.conn.tx.Store(nil)
		return "", t.inner.Commit()
	})
}

func (t *transaction) Rollback() error {
	if t.ctx.Err() != nil { // database/sql calls at a moment of its own, which is no step of the handler
		return t.conn.use(t.rollBack)
	}
	return t.conn.step(Step{Kind: "rollback", Text: "ROLLBACK"}, func() (string, error) { return "", t.rollBack() })
}

func (t *transaction) rollBack() error {
	t.conn.tx.Store(nil)
	return t.inner.Rollback()
}

// noteBegin is for a transaction that begins with a statement.
func (c *conn) noteBegin(ctx context.Context) *transaction {
	tx := &transaction{conn: c, inner: bySQL{c.session}, ctx: ctx, byHand: true}
	tx.begin.locate()
	c.tx.Store(tx)
	return tx
}

type bySQL struct{ driver.ExecerContext }

func (b bySQL) Commit() error   { return b.end(`COMMIT`) }
func (b bySQL) Rollback() error { return b.end(`ROLLBACK`) }

func (b bySQL) end(statement string) error {
	_, err := b.ExecContext(context.Background(), statement, nil)
	return err
}
