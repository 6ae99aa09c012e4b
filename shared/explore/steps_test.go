package explore_test

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/explore"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
)

func TestAHandlerThatAcksByItselfCanCrashJustBefore(t *testing.T) {
	t.Parallel()
	result := search(t, within(only(1, explore.Crash), subject(func(p *explore.Process, m *message.Message) error {
		defer m.Ack()
		return statements(grant)(p, m)
	}, "ann")))
	Contains(t, result.String(), "CRASHES before the ack", "Found:     100")
}

func TestBeginCanFail(t *testing.T) {
	t.Parallel()
	result := search(t, within(only(1, explore.Error), subject(func(p *explore.Process, m *message.Message) error {
		tx, _ := p.DB.BeginTx(m.Context(), nil) // its fault is that it drops this error
		if tx == nil {
			return nil
		}
		return errors.Join(postgres.Exec(m.Context(), tx, `INSERT INTO grants VALUES ('ann', 50)`), tx.Commit())
	}, "ann")))
	Contains(t, result.String(), "FAILS: the connection breaks", "Found:     0")
}

func TestALockIsSeenUntilItsRollback(t *testing.T) {
	t.Parallel()
	busy := errors.New("nothing to do")
	result := search(t, within(only(1, explore.Switch), subject(func(p *explore.Process, m *message.Message) error {
		_ = postgres.InTx(m.Context(), p.DB, func(tx *sql.Tx) error {
			free, _ := postgres.One[bool](m.Context(), tx, `SELECT pg_try_advisory_xact_lock(1)`)
			if !free || string(m.Payload) == "ann" {
				return busy
			}
			return postgres.Exec(m.Context(), tx, `INSERT INTO grants VALUES ('bob', 100)`)
		})
		return nil
	}, "ann", "bob")))
	Equal(t, "found", result.Found, "0")
	Equal(t, "a schedule forces it", result.Token != "parallel", true)
}

func TestPreparedStatementsAndTransactionsByHandAreSteps(t *testing.T) {
	t.Parallel()
	result := search(t, within(only(1, explore.Crash), subject(grantByHand, "ann")))
	Contains(t, result.String(), "VALUES ('ann', 50)", "CRASHES before the ack", "Found:     100")
}

// grantByHand runs a prepared statement in two transactions, of which it commits the second.
func grantByHand(p *explore.Process, _ *message.Message) error {
	ctx := context.Background()
	conn, err := p.DB.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	insert, err := conn.PrepareContext(ctx, `INSERT INTO grants VALUES ('ann', $1)`)
	if err != nil {
		return err
	}

	for _, end := range []string{`ROLLBACK`, `commit;`} {
		if err := postgres.Exec(ctx, conn, `BEGIN; SET LOCAL work_mem = '8MB'`); err != nil {
			return err
		}
		if _, err := insert.ExecContext(ctx, 50); err != nil {
			return err
		}
		if err := postgres.Exec(ctx, conn, end); err != nil {
			return err
		}
	}
	return nil
}
