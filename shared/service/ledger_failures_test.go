package service_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"example.com/bonuslab/shared/clock"
	"example.com/bonuslab/shared/ledger"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/servicetest"
	"example.com/bonuslab/shared/web"
)

// failing writes to v1, and then runs trouble if the order is "bad".
func failing(trouble func(context.Context, *sql.Tx) error) ledger.Consumer {
	handle := func(ctx context.Context, tx *sql.Tx, m ledger.Message[order]) (bool, error) {
		done, err := into("v1")(ctx, tx, m)
		if err == nil && m.Data.ID == "bad" {
			err = trouble(ctx, tx)
		}
		return done, err
	}
	c := contract("orders@1", 1, ledger.Handle(handle))
	c.Retries = []time.Duration{time.Minute, time.Minute} // servicetest skips them
	return c
}

func TestAHandlerThatFailsTwiceParksNothing(t *testing.T) {
	t.Parallel()
	var tries atomic.Int64
	s := servicetest.New(t).Start(shop(failing(func(context.Context, *sql.Tx) error {
		if tries.Add(1) <= 2 {
			return errors.New("not yet")
		}
		return nil
	})))
	s.Deliver(updated, paid("1", "bad"))
	Equal(t, "decisions", s.Decisions("orders@1", "bad"), decisions{ledger.Recorded})
	Equal(t, "parked", len(s.Parked()), 0)
}

func TestAFailingMessageIsParkedAloneUntilItsCauseIsFixed(t *testing.T) {
	t.Parallel()
	var fixed atomic.Bool
	s := servicetest.New(t).Start(shop(failing(func(context.Context, *sql.Tx) error {
		if !fixed.Load() {
			panic("a bug")
		}
		return nil
	}), contract("other@1", 1, ledger.Handle(into("v2")))))

	s.Deliver(updated, paid("1", "a"), paid("2", "bad"), paid("3", "b"), paid("2", "bad"))
	Equal(t, "its neighbours' rows", Number(t, s.DB, `SELECT count(*) FROM v1`), 2)
	Equal(t, "the other consumer's rows", Number(t, s.DB, `SELECT count(*) FROM v2`), 3)
	Equal(t, "its receipts",
		Number(t, s.DB, `SELECT count(*) FROM ledger_receipts WHERE id = '2' AND consumer = 'orders@1'`), 0)

	parked := ledger.Replay{Consumer: "orders@1", Parked: true}
	Equal(t, "while it still fails", s.Replay(parked), counts{ledger.HandlerFailed: 1})
	Equal(t, "items", len(s.Parked()), 1)
	Contains(t, s.Parked()[0].Reason, "panic: a bug (at service/ledger_failures_test.go:")
	fixed.Store(true)
	Equal(t, "once it is fixed", s.Replay(parked), counts{ledger.Recorded: 1})
	Equal(t, "items", len(s.Parked()), 0)
}

func TestAPanicInAReaderOrACallParksItsMessage(t *testing.T) {
	t.Parallel()
	reads := contract("orders@1", 1, ledger.Handle(into("v1")))
	reads.Readers[1] = func(data []byte) (order, error) {
		if bytes.Contains(data, []byte("bad")) {
			panic("a bug in the reader")
		}
		return readV1(data)
	}
	reads.Readers[2] = reads.Readers[1]
	call := func(_ context.Context, m ledger.Message[order], _ string) error {
		o := m.Data
		if o.ID == "bad" {
			panic("a bug in the call")
		}
		return nil
	}
	calls := contract("mail@1", 1, ledger.External(ledger.Receiver[order]{Timeout: time.Second, Call: call}))
	s := servicetest.New(t).Start(shop(reads, calls))
	s.Deliver(updated, paid("1", "a"), paid("2", "bad"), paid("3", "b"))
	s.Await("the calls are made", func(status ledger.Status) bool { return status.CallsOwed == 0 })
	Equal(t, "its neighbours' rows", Number(t, s.DB, `SELECT count(*) FROM v1`), 2)
	Contains(t, fmt.Sprint(s.Parked()), "a bug in the reader", "a bug in the call")
}

func TestTroubleWithTheDatabaseNeverParks(t *testing.T) {
	t.Parallel()
	for name, trouble := range map[string]string{
		"deadlock":        `DO $$ BEGIN RAISE deadlock_detected; END $$`,
		"lock timeout":    `DO $$ BEGIN RAISE lock_not_available; END $$`,
		"lost connection": `SELECT pg_terminate_backend(pg_backend_pid())`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var tries atomic.Int64
			s := servicetest.New(t).Start(shop(failing(func(ctx context.Context, tx *sql.Tx) error {
				if tries.Add(1) > 7 { // more than a failing handler gets
					return nil
				}
				return postgres.Exec(ctx, tx, trouble)
			})))
			s.Deliver(updated, paid("1", "bad"))
			Equal(t, "decisions", s.Decisions("orders@1", "bad"), decisions{ledger.Recorded})
		})
	}
}

func TestAHandlerSlowerThanTheAckDeadline(t *testing.T) {
	t.Parallel()
	for outcome, want := range map[error][2]int64{nil: {1, 0}, errors.New("too slow, and wrong"): {0, 1}} {
		s := servicetest.New(t)
		s.AckDeadline = 200 * time.Millisecond
		s.Start(shop(failing(func(ctx context.Context, tx *sql.Tx) error {
			return errors.Join(postgres.Exec(ctx, tx, `SELECT pg_sleep(0.4)`), outcome)
		}))).Deliver(updated, paid("1", "bad"))
		Equal(t, "effects, parked items", [2]int64{Number(t, s.DB, `SELECT count(*) FROM v1`), int64(len(s.Parked()))}, want)
	}
}

func TestADiscardedItemStaysDiscardedAndRecordsStay(t *testing.T) {
	t.Parallel()
	s := servicetest.New(t).Start(shop(contract("orders@1", 1, ledger.Handle(into("v1")))))
	s.Deliver(updated, "junk", "junk", paid("1", "a"))
	Equal(t, "items for the same bytes", len(s.Parked()), 1)
	discard := func(numbers ...int64) error {
		request := ledger.Discard{Numbers: numbers, Request: servicetest.Why}
		_, err := web.Post[struct{}](t.Context(), s.Client, "/admin/parked/discard", request)
		return err
	}
	Refused(t, discard(s.Parked()[0].Number, 99), "nothing was discarded")
	Check(t, discard(s.Parked()[0].Number))
	s.Deliver(updated, "junk")
	Equal(t, "items", len(s.Parked()), 0)
	operations := servicetest.Get[web.Page[ledger.PastOperation]](s, "/admin/operations")
	Equal(t, "the operation", operations.Items[0].Kind, "discard")
	rewrites := []string{
		`UPDATE ledger_evidence SET reason = ''`,
		`DELETE FROM ledger_receipts`,
		`TRUNCATE ledger_inbox`,
	}
	for _, rewrite := range rewrites {
		Refused(t, postgres.Exec(t.Context(), s.DB, rewrite), "append-only")
	}
}

func TestADryRunPredictsTheRealRunAcrossBatchesAndChangesNothing(t *testing.T) {
	t.Parallel()
	old := contract("orders@1", 1, ledger.Handle(into("v1")))
	history := []string{"junk"}
	for i := range 2300 { // late ones repeat an early order under a new id, or an early id with other data
		history = append(history, paid(fmt.Sprint(i%2200), fmt.Sprint("o", i%2100)))
	}
	s := servicetest.New(t).Start(shop(old))
	s.Deliver(updated, history...)
	s.Start(shop(old, contract("orders@2", 2, ledger.Handle(into("v2")))))
	const rows = `SELECT (SELECT count(*) FROM ledger_evidence)
		+ (SELECT count(*) FROM ledger_receipts) + (SELECT count(*) FROM ledger_parked)
		+ (SELECT count(*) FROM ledger_operations) + (SELECT count(*) FROM v2)`
	before := Number(t, s.DB, rows)

	dryRun := ledger.Replay{Consumer: "orders@2", All: true, DryRun: true, Request: servicetest.Why}
	predicted := servicetest.Job[ledger.Replayed](s, "/admin/replay", dryRun)
	Equal(t, "rows after the dry run", Number(t, s.DB, rows), before)
	Equal(t, "the kind of effect", predicted.Effect, ledger.LocalEffect)
	Equal(t, "events named", len(predicted.Effective), 2100)
	Equal(t, "the prediction", predicted.Decisions, counts{
		ledger.Recorded:         2100,
		ledger.AlreadyPresent:   100,
		ledger.IdentityConflict: 100,
		ledger.EnvelopeRejected: 1,
	})
	Equal(t, "the real run", s.Replay(ledger.Replay{Consumer: "orders@2", All: true}), predicted.Decisions)
}

func TestByDefaultAFailingMessageIsParkedWhenDeliverReturns(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	fail := func(context.Context, *sql.Tx, ledger.Message[order]) (bool, error) {
		calls.Add(1)
		return false, errors.New("a bug")
	}
	s := servicetest.New(t).Start(shop(contract("orders@1", 1, ledger.Handle(fail))))
	s.Deliver(updated, paid("1", "a"))
	Equal(t, "calls, parked items", []int64{calls.Load(), int64(len(s.Parked()))}, []int64{24, 1})
}

func TestLaterWaitsForTheTestsClockAndShowsInTheMetrics(t *testing.T) {
	t.Parallel()
	s := servicetest.New(t)
	tomorrow := s.Now().Add(24 * time.Hour)
	s.Start(shop(failing(func(ctx context.Context, _ *sql.Tx) error {
		if left := tomorrow.Sub(clock.Now(ctx)); left > 0 {
			return ledger.Later(left, "not today")
		}
		return nil
	})))
	s.Deliver(updated, paid("1", "bad"))
	Equal(t, "decisions", s.Decisions("orders@1", "bad"), decisions{ledger.Retrying})
	_, metrics := s.Do("GET", "/metrics", "")
	Contains(t, metrics, `ledger_consumer_retrying{cause="later",consumer="orders@1"} 1`, "ledger_backlog 0")
	s.Advance(25 * time.Hour)
	Equal(t, "decisions", s.Decisions("orders@1", "bad"), decisions{ledger.Recorded})
}

func TestThePlainHandlerTakesOverFromAFailingBatchHandler(t *testing.T) {
	t.Parallel()
	twin := func(context.Context, *sql.Tx, []ledger.Message[order]) ([]ledger.Message[order], error) {
		return nil, errors.New("one of these is bad")
	}
	c := failing(returns(errors.New("this one is bad"))).(ledger.Contract[order])
	c.Effect = c.Effect.InBatches(twin)
	s := servicetest.New(t).Start(shop(c))
	s.Deliver(updated, paid("1", "a"), paid("2", "bad"), paid("3", "b"))
	Equal(t, "rows", rows(t, s), [2]int64{2, 0})
	Equal(t, "the reason", s.Parked()[0].Reason, "the handler keeps failing: this one is bad")
}

func TestAnOutageWhileRecordingACallParksNothing(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	s := servicetest.New(t)
	call := func(ctx context.Context, _ ledger.Message[order], _ string) error {
		calls.Add(1)
		return postgres.Exec(ctx, s.DB, `
			CREATE SEQUENCE tries;
			CREATE FUNCTION outage() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
				IF nextval('tries') <= 3 THEN PERFORM pg_terminate_backend(pg_backend_pid()); END IF;
				RETURN NULL;
			END $$;
			CREATE TRIGGER outage AFTER INSERT ON ledger_evidence EXECUTE FUNCTION outage()`)
	}
	receiver := ledger.Receiver[order]{Timeout: 10 * time.Second, Call: call}
	s.Start(shop(contract("mail@1", 1, ledger.External(receiver)))).Deliver(updated, paid("1", "a"))
	s.Await("no call is owed", func(status ledger.Status) bool { return status.CallsOwed == 0 })
	Equal(t, "calls, parked items", []int64{calls.Load(), int64(len(s.Parked()))}, []int64{1, 0})
}

func TestARestoreUnderARunningServiceDoesNotRepeatACall(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	call := func(context.Context, ledger.Message[order], string) error {
		calls.Add(1)
		return nil
	}
	receiver := ledger.Receiver[order]{Timeout: 10 * time.Second, Call: call}
	s := servicetest.New(t).Start(shop(contract("mail@1", 1, ledger.External(receiver))))
	idle := func(status ledger.Status) bool { return status.CallsOwed == 0 }
	s.Deliver(updated, paid("1", "a"), "a later message")
	s.Await("the call is made", idle)
	Exec(t, s.DB, `UPDATE ledger_intents SET state = 'pending', due_at = now(); UPDATE ledger_positions SET position = 1`)
	s.Await("the intent is dealt with", idle)
	Equal(t, "calls", calls.Load(), 1)
	Equal(t, "decisions", s.Decisions("mail@1", "a"), decisions{ledger.Recorded, ledger.Recorded, ledger.ManualDecision})
}

func TestAForeignMessageIsParkedWithItsType(t *testing.T) {
	t.Parallel()
	s := servicetest.New(t).Start(shop(shipping))
	s.Deliver(updated, `{"specversion":"1.0","id":"1","source":"/elsewhere","type":"com.example.ping"}`)
	Contains(t, s.Parked()[0].Reason, `type "com.example.ping"`)
}
