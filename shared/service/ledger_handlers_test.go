package service_test

import (
	"context"
	"database/sql"
	"fmt"
	"testing"

	"example.com/bonuslab/shared/ledger"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/servicetest"
)

// numbering notes how many orders it found before its own, and its transaction.
func numbering(then func(context.Context, *sql.Tx) error) ledger.Consumer {
	handle := func(ctx context.Context, tx *sql.Tx, m ledger.Message[order]) (bool, error) {
		err := postgres.Exec(ctx, tx, `INSERT INTO numbered SELECT $1, count(*), txid_current() FROM numbered`, m.Data.ID)
		if err != nil {
			return false, err
		}
		return true, then(ctx, tx)
	}
	return contract("orders@1", 1, ledger.Handle(handle))
}

func deliverFive(t *testing.T, c ledger.Consumer) (s *servicetest.Service, order string, transactions int64) {
	s = servicetest.New(t)
	Exec(t, s.DB, `CREATE TABLE numbered (id text, earlier int UNIQUE, tx bigint)`)
	s.Start(shop(c)).Deliver(updated, paid("5", "e"), paid("4", "b"), paid("3", "d"), paid("2", "a"), paid("1", "c"))
	order = Must(postgres.One[string](t.Context(), s.DB, `SELECT string_agg(id, '' ORDER BY earlier) FROM numbered`))(t)
	return s, order, Number(t, s.DB, `SELECT count(DISTINCT tx) FROM numbered`)
}

func TestAHandlerGetsABatchInTheOrderOfArrivalAndSeesEarlierWrites(t *testing.T) {
	t.Parallel()
	_, order, transactions := deliverFive(t, numbering(func(context.Context, *sql.Tx) error { return nil }))
	Equal(t, "the order, and the transactions", fmt.Sprint(order, " in ", transactions), "ebdac in 1")
}

func TestAfterALockConflictTransactionsShrinkToOneMessage(t *testing.T) {
	t.Parallel()
	for _, conflict := range []string{"deadlock_detected", "lock_not_available"} {
		s, order, transactions := deliverFive(t, numbering(func(ctx context.Context, tx *sql.Tx) error {
			return postgres.Exec(ctx, tx, `DO $$ BEGIN
				IF (SELECT count(*) FROM numbered WHERE tx = txid_current()) > 1 THEN RAISE `+conflict+`; END IF;
			END $$`)
		}))
		Equal(t, conflict, fmt.Sprint(order, " in ", transactions), "ebdac in 5")
		Equal(t, "decisions", Number(t, s.DB, `SELECT count(*) FROM ledger_evidence`), 5)
		Equal(t, "the status", servicetest.Get[ledger.Status](s, "/admin/status"), ledger.Status{})
	}
}
