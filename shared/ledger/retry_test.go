package ledger_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	wsql "github.com/ThreeDotsLabs/watermill-sql/v3/pkg/sql"

	"example.com/bonuslab/shared/clock"
	"example.com/bonuslab/shared/ledger"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/servicetest"
	"example.com/bonuslab/shared/web"
)

// run has the ledger work off its queues, until the function that it returns is called or the test ends.
func (s shop) run() (stop func()) {
	ctx, cancel := context.WithCancel(s.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = s.Ledger.Run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	s.Cleanup(stop)
	Eventually(s, "it runs", func() bool { return ledger.IsRunning(s.Ledger) })
	return stop
}

// settle waits until nothing is untried or due, and returns what waits for its time.
func (s shop) settle() []ledger.Retry {
	s.Helper()
	var o ledger.Overview
	Eventually(s, "nothing is untried or due", func() bool {
		o = Must(s.Overview(s.Context(), nil))(s)
		return o.Backlog+o.RetriesDue == 0
	})
	return o.Retries
}

// journal is a handler that notes the id of each message that it commits, unless trouble objects.
type journal struct {
	calls   atomic.Int64
	trouble func(context.Context, *sql.Tx, ledger.Message[order]) error
}

func (j *journal) handle(ctx context.Context, tx *sql.Tx, m ledger.Message[order]) (bool, error) {
	j.calls.Add(1)
	if err := postgres.Exec(ctx, tx, `INSERT INTO shipments SELECT $1`, m.ID); err != nil {
		return false, err
	}
	return true, j.trouble(ctx, tx, m)
}

func (j *journal) contract() ledger.Contract[order] {
	return contract("journal@1", placed, ledger.Handle(j.handle))
}

// failsOn returns what fail says for the message with one id.
func failsOn(id string, fail func() error) *journal {
	return &journal{trouble: func(_ context.Context, _ *sql.Tx, m ledger.Message[order]) error {
		if m.ID == id {
			return fail()
		}
		return nil
	}}
}

// handled are the ids in the journal, in the order of their commits.
func (s shop) handled() string {
	return Must(postgres.One[string](s.Context(), s.db,
		`SELECT coalesce(string_agg(id, ' ' ORDER BY xmin::text::bigint, ctid), '') FROM shipments`))(s)
}

// onStoppedClock makes no retry due but by Advance.
func onStoppedClock(contracts ...ledger.Consumer) ledger.Config {
	return ledger.Config{Contracts: contracts, Clock: clock.Stopped(time.Now().Truncate(time.Second))}
}

func (s shop) receiveBatch(idsAndOrders ...string) {
	s.Helper()
	b := ledger.Batch{Type: placed}
	for pair := range slices.Chunk(idsAndOrders, 2) {
		b.Messages = append(b.Messages, ledger.Incoming{Payload: event(pair[0], pair[1]).Payload})
	}
	Check(s, s.ReceiveBatch(s.Context(), b))
}

func TestPausesGrowForAnHourAcrossRestartsAndThenTheMessageIsParkedWithItsErrors(t *testing.T) {
	var j *journal
	j = failsOn("1", func() error { return fmt.Errorf("error number %d", j.calls.Load()) })
	config := onStoppedClock(j.contract())
	s := open(t, config)
	stop := s.run()
	began := config.Clock.Now()
	s.receive(event("1", "a"))

	var pauses []time.Duration
	for waiting := s.settle(); len(waiting) > 0; waiting = s.settle() {
		Equal(t, "attempts so far", waiting[0].Failures, len(pauses)+1)
		pauses = append(pauses, waiting[0].Next.Sub(config.Clock.Now()))
		if len(pauses)%10 == 0 {
			stop()
			s = s.restart(config)
			stop = s.run()
		}
		config.Clock.Advance(pauses[len(pauses)-1])
	}

	Equal(t, "the first pauses", fmt.Sprint(pauses[:3]), "[100ms 200ms 400ms]")
	Equal(t, "the longest", slices.Max(pauses), 5*time.Minute)
	Equal(t, "in all", config.Clock.Now().Sub(began).Truncate(5*time.Minute), time.Hour)
	Equal(t, "calls", j.calls.Load(), 24)
	Contains(t, s.parked()[0].Reason, "failing: error number 1;", "last attempt: error number 24")
	Equal(t, "decisions", s.decisions("a"), decisions{ledger.HandlerFailed})
}

func TestOnlyItsOwnSubjectWaitsBehindAFailingMessage(t *testing.T) {
	for _, concurrent := range []bool{false, true} {
		t.Run(fmt.Sprint("concurrent: ", concurrent), func(t *testing.T) {
			var mended atomic.Bool
			c := failsOn("a1", func() error {
				if mended.Load() {
					return nil
				}
				return errors.New("out of boxes")
			}).contract()
			c.Concurrent = concurrent
			config := onStoppedClock(c)
			s := open(t, config)
			s.run()

			s.receiveBatch("b1", "b", "a1", "a", "a2", "a", "c1", "c")
			s.settle()
			s.receive(event("a3", "a"), event("b2", "b"))
			waiting := s.settle()
			Equal(t, "handled", s.handled(), "b1 c1 b2")
			Equal(t, "causes", []ledger.Cause{waiting[0].Cause, waiting[1].Cause, waiting[2].Cause},
				[]ledger.Cause{ledger.Failed, ledger.Behind, ledger.Behind})
			status := Must(s.Status(t.Context()))(t)
			Equal(t, "the status", status, ledger.Status{Retrying: 3, BacklogUnknown: true})

			mended.Store(true)
			config.Clock.Advance(time.Second)
			s.settle()
			Equal(t, "handled", s.handled(), "b1 c1 b2 a1 a2 a3")
		})
	}
}

func TestRepeatsOfAFailingMessageDoNotEachTakeAllItsAttempts(t *testing.T) {
	j := failsOn("1", func() error { return errors.New("no") })
	c := j.contract()
	c.Retries = []time.Duration{time.Minute}
	config := onStoppedClock(c)
	s := open(t, config)
	s.run()
	s.receive(event("1", "a"), event("1", "a"), event("2", "a"))
	config.Clock.Advance(time.Minute)
	Equal(t, "still waiting", len(s.settle()), 0)
	Equal(t, "handled, calls, parked", fmt.Sprint(s.handled(), " ", j.calls.Load(), len(s.parked())), "2 4 1")
}

func TestLaterUsesNoAttemptAndLetsItsSubjectGoOn(t *testing.T) {
	var asked atomic.Int64
	c := failsOn("early", func() error {
		if asked.Add(1) <= 2 {
			return fmt.Errorf("ship: %w", ledger.Later(24*time.Hour, "the order is not paid"))
		}
		return nil
	}).contract()
	c.Retries = []time.Duration{}
	config := onStoppedClock(c)
	s := open(t, config)
	s.run()

	s.receiveBatch("first", "a", "early", "a", "paid", "a")
	waiting := s.settle()[0]
	Equal(t, "handled", s.handled(), "first paid")
	Equal(t, "the wait", fmt.Sprint(waiting.Cause, " ", waiting.Next.Sub(config.Clock.Now())), "later 24h0m0s")
	Contains(t, waiting.Reason, "the order is not paid")
	for _, step := range []struct {
		advance time.Duration
		asked   int64
	}{{23 * time.Hour, 1}, {time.Hour, 2}, {24 * time.Hour, 3}} {
		config.Clock.Advance(step.advance)
		s.settle()
		Equal(t, "calls", asked.Load(), step.asked)
	}
	Equal(t, "handled", s.handled(), "first paid early")
}

func TestPermanentParksAtOnce(t *testing.T) {
	for _, withRun := range []bool{false, true} {
		t.Run(fmt.Sprint("with Run: ", withRun), func(t *testing.T) {
			j := failsOn("1", func() error { return ledger.Permanent(errors.New("no such country")) })
			s := open(t, onStoppedClock(j.contract(), contract("other@1", placed, ledger.Handle(ship))))
			if withRun {
				s.run()
			}
			s.receive(event("1", "a"))
			s.settle()
			Equal(t, "calls, and what the other contract did", fmt.Sprint(j.calls.Load(), " ", s.handled()), "1 a")
			Contains(t, s.parked()[0].Reason, "no such country")
			Equal(t, "Permanent of nil", ledger.Permanent(nil), nil)
		})
	}
}

func TestAMessageIsNotParkedForAnErrorThatAnEarlierOneHasHidden(t *testing.T) {
	handle := func(ctx context.Context, tx *sql.Tx, m ledger.Message[order]) (bool, error) {
		done, err := ship(ctx, tx, m)
		if m.ID == "bad" {
			_ = postgres.Exec(ctx, tx, `SELECT 1 / 0`)
		}
		return done, ledger.Permanent(err)
	}
	s := open(t, onStoppedClock(contract("shipping@1", placed, ledger.Handle(handle))))
	s.run()
	s.receiveBatch("bad", "a", "2", "b", "3", "c")
	Contains(t, s.settle()[0].Reason, "it went on after an SQL error")
	Equal(t, "handled, parked", fmt.Sprint(s.handled(), " ", len(s.parked())), "b c 0")
}

func TestRetriesSeeEachOthersWritesUnlessTheContractIsConcurrent(t *testing.T) {
	var mended atomic.Bool
	j := &journal{trouble: func(ctx context.Context, tx *sql.Tx, _ ledger.Message[order]) error {
		if !mended.Load() {
			return errors.New("not yet")
		}
		taken, err := postgres.One[int](ctx, tx, `SELECT taken FROM stock, pg_sleep(0.01)`)
		if err != nil {
			return err
		}
		return postgres.Exec(ctx, tx, `UPDATE stock SET taken = $1`, taken+1)
	}}
	config := onStoppedClock(j.contract())
	s := open(t, config)
	Exec(t, s.db, `INSERT INTO stock VALUES ('all')`)
	s.run()
	for i := range 12 {
		s.receive(event(fmt.Sprint(i), fmt.Sprint(i)))
	}
	mended.Store(true)
	config.Clock.Advance(time.Second)
	s.settle()
	Equal(t, "taken", Number(t, s.db, `SELECT taken FROM stock`), 12)
}

func TestARetryThatHangsHoldsUpNoOtherSubject(t *testing.T) {
	hangs, free := make(chan struct{}), make(chan struct{})
	var j *journal
	j = failsOn("hanging", func() error {
		if j.calls.Load() == 1 {
			return errors.New("not yet")
		}
		close(hangs)
		<-free
		return nil
	})
	s := open(t, running(j.contract()))
	s.run()
	defer close(free)
	s.receive(event("hanging", "a"))
	<-hangs
	s.receive(event("behind", "a"), event("other", "b"))
	Equal(t, "handled", s.handled(), "other")
}

func TestLaterDoesNotReleaseWhatWaitsBehindAnotherMessage(t *testing.T) {
	j := &journal{trouble: func(_ context.Context, _ *sql.Tx, m ledger.Message[order]) error {
		if m.ID == "early" {
			return ledger.Later(time.Second, "not yet")
		}
		return errors.New("a bug")
	}}
	c := j.contract()
	c.Retries = []time.Duration{time.Hour}
	config := onStoppedClock(c)
	s := open(t, config)
	s.run()
	s.receive(event("early", "a"), event("failing", "a"), event("behind", "a"))
	config.Clock.Advance(time.Second)
	Equal(t, "waiting", len(s.settle()), 3)
	Equal(t, "calls", j.calls.Load(), 3)
}

func TestWithoutRunNothingIsLeftInAQueue(t *testing.T) {
	s := open(t, running(shipping))
	s.restart(running(contract("other@1", placed, ledger.Handle(ship)))).receive(event("1", "a"))
	s.receive(event("2", "b"))
	Equal(t, "what other@1 and then shipping@1 did", s.handled(), "a b")
}

func TestAnOperatorSeesARetryAndHasItTriedAtOnce(t *testing.T) {
	var mended atomic.Bool
	j := &journal{trouble: func(context.Context, *sql.Tx, ledger.Message[order]) error {
		if mended.Load() {
			return nil
		}
		return errors.New("out of boxes\x00\x1b[2J")
	}}
	s := open(t, onStoppedClock(j.contract()))
	s.run()
	s.receive(event("1", "a"), event("2", "b"))
	evidence := func() []ledger.Evidence {
		return Must(web.All[ledger.Evidence](t.Context(), s.admin, "/admin/evidence", url.Values{"user": {"a"}}))(t)
	}
	shown := evidence()[0]
	Equal(t, "the evidence", fmt.Sprint(shown.Decision, " ", shown.Retry.Failures, " ", shown.Reason),
		`retrying 1 out of boxes\x00\x1b[2J`)

	retry := func(consumer, user string) (ledger.Retried, error) {
		request := ledger.RetryNow{Consumer: consumer, User: user, Request: servicetest.Why}
		return web.RunJob[ledger.Retried](t.Context(), s.admin, "/admin/retry", request, nil)
	}
	_, err := retry("unknown@1", "")
	Refused(t, err, "no contract")
	mended.Store(true)
	Equal(t, "made due", Must(retry(" Journal@1 ", " a "))(t).Deliveries, 1)
	Equal(t, "still waiting", s.settle()[0].Subject, "b")
	after := evidence()
	Equal(t, "the evidence", fmt.Sprint(len(after), " ", after[0].Reason, "; ", after[0].Operation.Kind),
		"1 the effect was written, after 1 failed attempt; retry")
}

func TestAHandlerThatOutlastsTheBrokersDeadlineHoldsUpNobody(t *testing.T) {
	const deadline = 500 * time.Millisecond
	j := &journal{trouble: func(ctx context.Context, tx *sql.Tx, m ledger.Message[order]) error {
		if m.ID != "slow" {
			return nil
		}
		return postgres.Exec(ctx, tx, `SELECT pg_sleep($1)`, 2*deadline.Seconds())
	}}
	s := open(t, running(j.contract()))
	s.run()

	broker := Open(t, URL(t))
	schema := wsql.DefaultPostgreSQLSchema{}
	config := wsql.PublisherConfig{SchemaAdapter: schema, AutoInitializeSchema: true}
	publisher := Must(wsql.NewPublisher(broker, config, nil))(t)
	Check(t, publisher.Publish("orders", event("slow", "a"), event("other", "b")))
	subscriber := Must(wsql.NewSubscriber(broker, wsql.SubscriberConfig{
		SchemaAdapter:    schema,
		OffsetsAdapter:   wsql.DefaultPostgreSQLOffsetsAdapter{},
		InitializeSchema: true,
		AckDeadline:      new(deadline),
	}, nil))(t)
	s.consume("orders", subscriber)
	Eventually(t, "both are handled, and the broker has its acks", func() bool {
		return s.shipments() == 2 && Number(t, broker, `SELECT offset_acked FROM watermill_offsets_orders`) == 2
	})
}

func TestManyLockedSubjectsDoNotEachCostAWholeWait(t *testing.T) {
	var waits sync.Map // by message: how long its first try may wait for a lock, in ms
	j := &journal{trouble: func(ctx context.Context, tx *sql.Tx, m ledger.Message[order]) error {
		wait, err := postgres.One[int64](ctx, tx, `SELECT setting FROM pg_settings WHERE name = 'lock_timeout'`)
		if err != nil {
			return err
		}
		waits.LoadOrStore(m.ID, wait)
		return postgres.Exec(ctx, tx, `UPDATE stock SET taken = 1 WHERE id = $1`, m.Data.ID)
	}}
	c := j.contract()
	c.Retries = []time.Duration{}
	config := onStoppedClock(c)
	s := open(t, config)
	s.run()
	Exec(t, s.db, `INSERT INTO stock SELECT generate_series(1, 60)`)
	holder := Must(s.db.BeginTx(t.Context(), nil))(t)
	Must(holder.Exec(`SELECT FROM stock FOR UPDATE`))(t)

	var batch []string
	for i := range 61 {
		batch = append(batch, fmt.Sprint(i+1), fmt.Sprint(i+1))
	}
	s.receiveBatch(batch...)
	Equal(t, "the cause", s.settle()[0].Cause, ledger.Locked)
	Equal(t, "handled", s.handled(), "61")
	var allowed int64
	for _, wait := range waits.Range {
		allowed += wait.(int64)
	}
	Equal(t, fmt.Sprint(allowed, " ms of waits are far fewer than 60 s"), allowed < 20_000, true)

	Check(t, holder.Commit())
	config.Clock.Advance(time.Minute)
	s.settle()
	Equal(t, "handled, parked", []int64{s.shipments(), int64(len(s.parked()))}, []int64{61, 0})
}

func TestForgetDoesNotWaitForARetry(t *testing.T) {
	s := open(t, onStoppedClock(failsOn("1", func() error { return errors.New("ada@example.com") }).contract()))
	s.run()
	s.receive(event("1", "a"))
	Equal(t, "erased", Must(s.Forget(t.Context(), placed, "a", nil))(t), 1)
	Equal(t, "left in the queue", Number(t, s.db, `SELECT count(*) FROM ledger_queue`), 0)
}

func TestANegativePauseIsRefused(t *testing.T) {
	t.Parallel()
	c := shipping
	c.Retries = []time.Duration{-time.Second}
	_, err := ledger.New(t.Context(), nil, running(c))
	Refused(t, err, "negative pause")
}

func TestADeliveryThatIsQueuedJustAsAnEarlierOneFailsIsNoBacklog(t *testing.T) {
	var mended atomic.Bool
	j := failsOn("1", func() error {
		if mended.Load() {
			return nil
		}
		return errors.New("broken")
	})
	config := onStoppedClock(j.contract())
	s := open(t, config)
	s.run()
	s.receiveBatch("1", "a", "2", "a")
	s.settle()

	Exec(t, s.db, `UPDATE ledger_queue SET due_at = '-infinity' WHERE attempts = 0`) // as that race leaves it
	Equal(t, "deliveries that wait", len(s.settle()), 2)

	mended.Store(true)
	config.Clock.Advance(time.Second)
	s.settle()
	Equal(t, "handled", s.handled(), "1 2")
}
