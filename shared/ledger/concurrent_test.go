package ledger_test

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/limits"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
)

// noting writes down which transaction handled each message, and in which order.
func noting(name string, concurrent bool) ledger.Contract[order] {
	note := func(ctx context.Context, tx *sql.Tx, m ledger.Message[order]) (bool, error) {
		return postgres.Changed(ctx, tx, `INSERT INTO handled (message, subject) VALUES ($1::int, $2)`, m.ID, m.Data.ID)
	}
	c := contract(name, placed, ledger.Handle(note))
	c.Concurrent = concurrent
	return c
}

func openNoting(t *testing.T, contracts ...ledger.Consumer) shop {
	s := open(t, running(contracts...))
	Exec(t, s.db, `CREATE TABLE handled (turn serial, tx xid8 DEFAULT pg_current_xact_id(), message int, subject text)`)
	return s
}

// largeBatch has five messages about each of its orders.
func largeBatch(size int) ledger.Batch {
	b := ledger.Batch{Type: placed}
	for i := range size {
		b.Messages = append(b.Messages, withSubject(i, fmt.Sprint("order-", i%(size/5))))
	}
	return b
}

func withSubject(id int, orderID string) ledger.Incoming {
	payload := fmt.Appendf(nil, `{"subject":%q,%s`, orderID, event(fmt.Sprint(id), orderID).Payload[1:])
	return ledger.Incoming{Payload: payload}
}

func TestALargeBatchRunsInSeveralTransactionsAndKeepsEachSubjectsOrder(t *testing.T) {
	s, b := openNoting(t, noting("noting@1", true)), largeBatch(limits.ConcurrentFrom)
	var handledBeforeAfter []int64
	b.After = func(context.Context, *sql.Tx) error {
		handledBeforeAfter = append(handledBeforeAfter, Number(t, s.db, `SELECT count(*) FROM handled`))
		return nil
	}
	// No transaction gets past its first message until all of them have reached theirs.
	Exec(t, s.db, `ALTER TABLE handled ADD CHECK (pg_advisory_xact_lock_shared(1) IS NOT NULL)`)
	gate := Must(s.db.BeginTx(t.Context(), nil))(t)
	Check(t, postgres.Exec(t.Context(), gate, `SELECT pg_advisory_xact_lock(1)`))
	done := make(chan error)
	go func() { done <- s.ReceiveBatch(t.Context(), b) }()
	Eventually(t, "all transactions are under way", func() bool {
		waiting := Number(t, s.db, `
	SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'advisory' AND datname = current_database()`)
		return waiting == limits.ConcurrentTransactions
	})
	Check(t, gate.Rollback())
	Check(t, <-done)
	Equal(t, "what After found committed", handledBeforeAfter, []int64{limits.ConcurrentFrom})
	Equal(t, "messages out of order", Number(t, s.db, `
		SELECT count(*) FROM handled a JOIN handled b USING (subject) WHERE a.message < b.message AND a.turn > b.turn`), 0)
}

func TestAFailedShardFailsItsBatchAndTheOthersAreNotHandledAgain(t *testing.T) {
	s, b := openNoting(t, noting("noting@1", true)), largeBatch(limits.ConcurrentFrom)
	ranAfter := 0
	b.After = func(context.Context, *sql.Tx) error { ranAfter++; return nil }
	Exec(t, s.db, `ALTER TABLE ledger_inbox ADD CONSTRAINT outage CHECK (subject <> 'order-7')`)
	Refused(t, s.ReceiveBatch(t.Context(), b), "outage")
	Equal(t, "runs of After", ranAfter, 0)
	evidence := Number(t, s.db, `SELECT count(*) FROM ledger_evidence`)
	Refused(t, s.ReceiveBatch(t.Context(), b), "outage")
	Equal(t, "evidence after another try", Number(t, s.db, `SELECT count(*) FROM ledger_evidence`), evidence)
	Exec(t, s.db, `ALTER TABLE ledger_inbox DROP CONSTRAINT outage`)
	Check(t, s.ReceiveBatch(t.Context(), b))
	Equal(t, "rows", Number(t, s.db, `SELECT count(*) FROM handled`), limits.ConcurrentFrom)
}

func TestOnlyTheShardWhoseHandlerFailsIsQueued(t *testing.T) {
	unguarded := noting("noting@1", true)
	unguarded.Unguarded = true
	s, b := openNoting(t, unguarded), largeBatch(limits.ConcurrentFrom)
	Exec(t, s.db, `ALTER TABLE handled ADD CONSTRAINT bug CHECK (subject <> 'order-7')`)
	Check(t, s.ReceiveBatch(t.Context(), b))
	handled := Number(t, s.db, `SELECT count(*) FROM handled`)
	Equal(t, "some are handled, and some are not", handled > 0 && handled < limits.ConcurrentFrom, true)

	Exec(t, s.db, `ALTER TABLE handled DROP CONSTRAINT bug`)
	s.run()
	Eventually(t, "the queue is empty", func() bool { return len(s.settle()) == 0 })
	Equal(t, "rows", Number(t, s.db, `SELECT count(*) FROM handled`), limits.ConcurrentFrom)
	Equal(t, "messages out of order", Number(t, s.db, `
		SELECT count(*) FROM handled a JOIN handled b USING (subject) WHERE a.message < b.message AND a.turn > b.turn`), 0)
}

func TestAPanicInAShardFailsItsBatch(t *testing.T) {
	config := running(noting("noting@1", true))
	config.OnCommit = func(context.Context, time.Time, []ledger.Decided) { panic("no metrics") }
	s := openNoting(t, config.Contracts...).restart(config)
	Refused(t, s.ReceiveBatch(t.Context(), largeBatch(limits.ConcurrentFrom)), "panic: no metrics")
}

// switched leads to the server that it was last given, as a load balancer does.
type switched struct {
	driver.Connector
	to atomic.Pointer[driver.Connector]
}

func (s *switched) Connect(ctx context.Context) (driver.Conn, error) {
	return (*cmp.Or(s.to.Load(), &s.Connector)).Connect(ctx)
}

func TestAfterDoesNotVouchForShardsThatAnotherServerCommitted(t *testing.T) {
	t.Parallel()
	other := Must(embeddedpg.Start(t.Context(), embeddedpg.Options{}))(t)
	t.Cleanup(func() { Check(t, other.Close()) })
	toOther := Must(postgres.Connector(other.AdminURL()))(t)
	balancer := &switched{Connector: Must(postgres.Connector(URL(t)))(t)}
	db := sql.OpenDB(balancer)
	t.Cleanup(func() { Check(t, db.Close()) })
	db.SetMaxIdleConns(0)
	Exec(t, db, `CREATE TABLE handled (message int, subject text)`)
	var commits atomic.Int32
	config := running(noting("noting@1", true))
	config.OnCommit = func(context.Context, time.Time, []ledger.Decided) {
		if commits.Add(1) == limits.ConcurrentTransactions {
			balancer.to.Store(&toOther)
		}
	}
	b := largeBatch(limits.ConcurrentFrom)
	b.After = func(context.Context, *sql.Tx) error { return nil }
	Refused(t, shop{T: t, db: db}.restart(config).ReceiveBatch(t.Context(), b), "restarted or replaced")
}

func TestAContractThatRunsElsewhereKeepsABatchWhole(t *testing.T) {
	here := noting("here@1", true)
	s := openNoting(t, here).restart(ledger.Config{
		Contracts: []ledger.Consumer{here, noting("elsewhere@1", false)},
		Enabled:   []string{here.Name},
	})
	Check(t, s.ReceiveBatch(t.Context(), largeBatch(limits.ConcurrentFrom)))
	Equal(t, "transactions", Number(t, s.db, `SELECT count(DISTINCT tx::text) FROM handled`), 1)
}

func TestABatchStaysWhole(t *testing.T) {
	reusedID, noSubject := largeBatch(limits.ConcurrentFrom), largeBatch(limits.ConcurrentFrom)
	reusedID.Messages = append(reusedID.Messages, withSubject(0, "another"))
	noSubject.Messages[7].Payload = event("7", "order-7").Payload
	for reason, c := range map[string]struct {
		batch     ledger.Batch
		contracts []ledger.Consumer
	}{
		"it is small": {largeBatch(limits.ConcurrentFrom - 5), []ledger.Consumer{noting("a@1", true)}},
		"one contract is not concurrent": {
			largeBatch(limits.ConcurrentFrom), []ledger.Consumer{noting("a@1", true), noting("b@1", false)},
		},
		"a message names no subject": {noSubject, []ledger.Consumer{noting("a@1", true)}},
		"two subjects share an id":   {reusedID, []ledger.Consumer{noting("a@1", true)}},
	} {
		t.Run(reason, func(t *testing.T) {
			s := openNoting(t, c.contracts...)
			Check(t, s.ReceiveBatch(t.Context(), c.batch))
			Equal(t, "transactions", Number(t, s.db, `SELECT count(DISTINCT tx::text) FROM handled`), 1)
		})
	}
}
