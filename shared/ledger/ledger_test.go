package ledger_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/message/router/middleware"
	"github.com/ThreeDotsLabs/watermill/pubsub/gochannel"

	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/limits"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/servicetest"
	"example.com/bonuslab/shared/web"
)

// These tests are about the ledger alone: on a pool that a user opened, behind a
// router that a user built. shared/service tests its rules on our bus.

func TestMain(m *testing.M) { Main(m) }

const placed = "order.placed"

type order struct {
	ID string `json:"order_id"`
}

func (o order) Subject() string { return o.ID }

type (
	decisions = []ledger.Decision
	counts    = map[ledger.Decision]int64
)

func contract(name, eventType string, effect ledger.Effect[order]) ledger.Contract[order] {
	return ledger.Contract[order]{
		Name: name, Owner: "the shop", Sources: []string{"/shop"}, Type: eventType,
		Readers: ledger.Readers[order]{1: ledger.ReadJSON[order]}, ResultVersion: 1, Effect: effect,
	}
}

// ship has no guard of its own.
func ship(ctx context.Context, tx *sql.Tx, m ledger.Message[order]) (bool, error) {
	return postgres.Changed(ctx, tx, `INSERT INTO shipments VALUES ($1)`, m.Data.ID)
}

var shipping = contract("shipping@1", placed, ledger.Handle(ship))

func event(id, orderID string) *message.Message {
	return message.NewMessage("", []byte(servicetest.Event("/shop", id, placed, 1, `{"order_id":"`+orderID+`"}`)))
}

type shop struct {
	*testing.T
	*ledger.Ledger
	db    *sql.DB
	admin web.Client
}

// open uses plain lib/pq, with defaults that are unlike the services' own.
func open(t *testing.T, config ledger.Config) shop {
	t.Parallel()
	db := Must(sql.Open("postgres", URL(t)+"&default_transaction_isolation=serializable&TimeZone=Asia/Kathmandu"))(t)
	t.Cleanup(func() { Check(t, db.Close()) })
	Exec(t, db, `CREATE TABLE shipments (id text); CREATE TABLE stock (id text PRIMARY KEY, taken int NOT NULL DEFAULT 0)`)
	return shop{T: t, db: db}.restart(config)
}

func (s shop) restart(config ledger.Config) shop {
	config.Log = slog.New(slog.DiscardHandler)
	s.Ledger = Must(ledger.New(s.Context(), s.db, config))(s)
	server := httptest.NewServer(s.Admin("token"))
	s.Cleanup(server.Close)
	s.admin = web.Client{URL: server.URL, Token: "token"}
	return s
}

func running(contracts ...ledger.Consumer) ledger.Config { return ledger.Config{Contracts: contracts} }

func (s shop) receive(msgs ...*message.Message) {
	s.Helper()
	for _, msg := range msgs {
		Check(s, s.Receive(msg))
	}
}

func (s shop) shipments() int64 { return Number(s, s.db, `SELECT count(*) FROM shipments`) }

func (s shop) decisions(orderID string) (all decisions) {
	query := url.Values{"user": {orderID}}
	for _, e := range Must(web.All[ledger.Evidence](s.Context(), s.admin, "/admin/evidence", query))(s) {
		all = append(all, e.Decision)
	}
	return all
}

func (s shop) parked() []ledger.Parked {
	return Must(web.All[ledger.Parked](s.Context(), s.admin, "/admin/parked", nil))(s)
}

func (s shop) show(p ledger.Parked) ledger.ParkedMessage {
	return Must(web.Get[ledger.ParkedMessage](s.Context(), s.admin, fmt.Sprint("/admin/parked/", p.Number)))(s)
}

func (s shop) replay(r ledger.Replay) (counts, error) {
	r.Request = servicetest.Why
	replayed, err := web.RunJob[ledger.Replayed](s.Context(), s.admin, "/admin/replay", r, nil)
	return replayed.Decisions, err
}

// route puts the ledger on a router. The function that it returns publishes, and waits for the ack.
func (s shop) route(topic string, around ...message.HandlerMiddleware) func(*message.Message) {
	broker := gochannel.NewGoChannel(gochannel.Config{BlockPublishUntilSubscriberAck: true}, nil)
	s.consume(topic, broker, around...)
	return func(msg *message.Message) { Check(s, broker.Publish(topic, msg)) }
}

func (s shop) consume(topic string, broker message.Subscriber, around ...message.HandlerMiddleware) {
	router := Must(message.NewRouter(message.RouterConfig{}, nil))(s)
	router.AddMiddleware(around...)
	router.AddConsumerHandler("shop", topic, broker, s.Receive)
	var routing sync.WaitGroup
	routing.Go(func() { _ = router.Run(s.Context()) })
	s.Cleanup(routing.Wait)
	<-router.Running()
}

func TestRepeatsThatArriveAtOnceHaveOneEffect(t *testing.T) {
	s := open(t, running(shipping))
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			if err := s.Receive(event("1", "a")); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	Equal(t, "shipments, rows of evidence", []int64{s.shipments(), int64(len(s.decisions("a")))}, []int64{1, 8})
}

func TestTheTransactionStatesWhatItNeeds(t *testing.T) {
	var settings string
	handle := func(ctx context.Context, tx *sql.Tx, _ ledger.Message[order]) (bool, error) {
		return true, tx.QueryRowContext(ctx,
			`SELECT current_setting('transaction_isolation')
				|| ', ' || current_setting('idle_in_transaction_session_timeout')`).Scan(&settings)
	}
	s := open(t, running(contract("shipping@1", placed, ledger.Handle(handle))))
	s.receive(event("1", "a"))
	Equal(t, "isolation, and the idle limit", settings, "read committed, 20s")
}

func TestBadMessagesAreAckedAndKept(t *testing.T) {
	s := open(t, running(shipping))
	bad := []string{"", "\x00\xff\\x41", string(event("1", "\\u0000").Payload), strings.Repeat("y", limits.MessageBytes+1)}
	for _, payload := range bad {
		s.receive(message.NewMessage("", []byte(payload)))
	}
	Equal(t, "parked", len(s.parked()), len(bad))
	for i, item := range s.parked() {
		kept := s.show(item)
		Equal(t, "the bytes", string(kept.Payload), bad[i][:min(len(bad[i]), limits.MessageBytes)])
		Equal(t, "the size", kept.Size, int64(len(bad[i])))
	}
}

func TestReadJSONTakesAnyLetterCaseAndWantsASubject(t *testing.T) {
	Equal(t, "the order", Must(ledger.ReadJSON[order]([]byte(`{"Order_ID":"a","more":1}`)))(t), order{"a"})
	_, err := ledger.ReadJSON[order]([]byte(`{"order":"a"}`))
	Refused(t, err, "subject is missing")
}

func TestAHandlersOwnEOFOrNetworkErrorParksItsMessage(t *testing.T) {
	causes := map[string]error{"eof": io.EOF, "cut": io.ErrUnexpectedEOF, "net": &net.DNSError{Err: "no such host"}}
	handle := func(_ context.Context, _ *sql.Tx, m ledger.Message[order]) (bool, error) {
		return false, fmt.Errorf("read the label: %w", causes[m.Data.ID])
	}
	s := open(t, running(contract("shipping@1", placed, ledger.Handle(handle))))
	for id := range causes {
		s.receive(event(id, id))
		Equal(t, id, s.decisions(id), decisions{ledger.HandlerFailed})
	}
}

func TestAConnectionThatDiesUnderEveryTryParksNothing(t *testing.T) {
	handle := func(ctx context.Context, tx *sql.Tx, _ ledger.Message[order]) (bool, error) {
		_ = postgres.Exec(ctx, tx, `SELECT pg_terminate_backend(pg_backend_pid())`)
		return false, io.EOF // as a driver may report it
	}
	s := open(t, running(contract("shipping@1", placed, ledger.Handle(handle))))
	Equal(t, "the message is nacked", s.Receive(event("1", "a")) != nil, true)
	Equal(t, "parked", len(s.parked()), 0)
}

func TestOneTopicCarriesSeveralTypes(t *testing.T) {
	s := open(t, running(shipping, contract("returns@1", "order.returned", ledger.Handle(ship))))
	parkedFor := func() (names []string) {
		for _, item := range s.parked() {
			names = append(names, item.Consumer)
		}
		return names
	}
	mixed := s.route("orders")
	mixed(event("1", "a"))
	mixed(message.NewMessage("", []byte(servicetest.Event("/shop", "2", "order.returned", 1, `{"order_id":"a"}`))))
	Equal(t, "decisions", s.decisions("a"), decisions{ledger.Recorded, ledger.Recorded})
	s.route(placed)(message.NewMessage("", []byte("junk on the topic of one type")))
	Equal(t, "parked", parkedFor(), []string{"shipping@1"})
	mixed(message.NewMessage("", []byte("junk that could be of either type")))
	Equal(t, "parked", parkedFor(), []string{"shipping@1", "shipping@1", "returns@1"})
}

func TestAMessageThatCameBeforeItsContractIsReplayedIntoIt(t *testing.T) {
	s := open(t, running(shipping))
	returned := servicetest.Event("/shop", "1", "order.returned", 1, `{"order_id":"a"}`)
	s.receive(message.NewMessage("", []byte(returned)), message.NewMessage("", []byte("junk")))
	Equal(t, "parked", len(s.parked()), 2)
	s = s.restart(running(shipping, contract("returns@1", "order.returned", ledger.Handle(ship))))
	Equal(t, "the parked items",
		Must(s.replay(ledger.Replay{Consumer: "returns@1", Parked: true}))(t), counts{ledger.Recorded: 1})
	Equal(t, "all", Must(s.replay(ledger.Replay{Consumer: "returns@1", All: true}))(t), counts{ledger.Suppressed: 1})
	Equal(t, "only the junk stays parked", len(s.parked()), 1)
}

func TestWatermillsRetryAndTimeoutWorkAroundTheLedger(t *testing.T) {
	var tries, retries atomic.Int64
	handle := func(ctx context.Context, tx *sql.Tx, m ledger.Message[order]) (bool, error) {
		done, err := ship(ctx, tx, m)
		switch tries.Add(1) {
		case 1, 2, 3, 4:
			return done, postgres.Exec(ctx, tx, `SELECT pg_terminate_backend(pg_backend_pid())`)
		case 5:
			<-ctx.Done()
			return done, fmt.Errorf("gave up: %v", ctx.Err()) //nolint:errorlint // a handler may hide the cause
		}
		return done, err
	}
	s := open(t, running(contract("shipping@1", placed, ledger.Handle(handle))))
	retry := middleware.Retry{
		MaxRetries:          50,
		ResetContextOnRetry: true,
		ShouldRetry:         func(middleware.RetryParams) bool { return retries.Add(1) > 0 },
	}
	s.route(placed, retry.Middleware, middleware.Timeout(2*time.Second))(event("1", "a"))
	Equal(t, "the outages that Retry saw", retries.Load(), 4)
	Equal(t, "shipments, parked", []int64{s.shipments(), int64(len(s.parked()))}, []int64{1, 0})
}

func TestTwoBatchesThatLockInOppositeOrdersBothCommit(t *testing.T) {
	var holding sync.WaitGroup
	var calls atomic.Int64
	holding.Add(2)
	handle := func(ctx context.Context, tx *sql.Tx, m ledger.Message[order]) (bool, error) {
		done, err := postgres.Changed(ctx, tx, `UPDATE stock SET taken = taken + 1 WHERE id = $1`, m.Data.ID)
		if calls.Add(1) <= 2 { // each batch holds its first lock before either asks for its second
			holding.Done()
			holding.Wait()
		}
		return done, err
	}
	s := open(t, running(contract("stock@1", placed, ledger.Handle(handle))))
	s.run()
	Exec(t, s.db, `INSERT INTO stock VALUES ('a'), ('b')`)
	ended := make(chan error)
	for _, msgs := range [][2]*message.Message{{event("1", "a"), event("2", "b")}, {event("3", "b"), event("4", "a")}} {
		go func() {
			batch := []ledger.Incoming{{Payload: msgs[0].Payload}, {Payload: msgs[1].Payload}}
			ended <- s.ReceiveBatch(t.Context(), ledger.Batch{Type: placed, Messages: batch})
		}()
	}
	Check(t, errors.Join(<-ended, <-ended))
	Eventually(t, "the queue is empty", func() bool { return len(s.settle()) == 0 })
	Equal(t, "a batch was tried again", calls.Load() > 4, true)
	Equal(t, "items taken twice", Number(t, s.db, `SELECT count(*) FROM stock WHERE taken = 2`), 2)
}

func TestAProjectionIsFilledByAReplayAndSwitchedTo(t *testing.T) {
	first := contract("orders@1", placed, ledger.Project("shipments", "id", ship))
	s := open(t, running(first))
	s.receive(event("1", "a"), event("2", "b"))
	project := func(ctx context.Context, tx *sql.Tx, m ledger.Message[order]) (bool, error) {
		return postgres.Changed(ctx, tx, `INSERT INTO stock VALUES ($1)`, m.Data.ID)
	}
	s = s.restart(running(first, contract("orders@2", placed, ledger.Project("stock", "id", project))))
	for _, dryRun := range []bool{true, false} {
		replay := ledger.Replay{Consumer: "orders@2", All: true, DryRun: dryRun}
		Equal(t, "the replay", Must(s.replay(replay))(t), counts{ledger.Recorded: 2})
	}
	request := ledger.Switch{Consumer: "orders@2", Request: servicetest.Why}
	Must(web.RunJob[ledger.Switched](t.Context(), s.admin, "/admin/projections/switch", request, nil))(t)
	Equal(t, "a column of the new version", string(Must(s.Read(t.Context(), "orders", "a"))(t)["taken"]), "0")

	s.db.SetMaxOpenConns(1)
	dryRun := ledger.Replay{Consumer: "orders@2", All: true, DryRun: true}
	Equal(t, "a dry run on one connection", Must(s.replay(dryRun))(t), counts{ledger.Suppressed: 2})
	Equal(t, "what the dry runs left", Number(t, s.db, `SELECT count(*) FROM ledger_dry_runs`), 0)
}

func TestRunMakesTheExternalCalls(t *testing.T) {
	var calls atomic.Int64
	call := func(context.Context, ledger.Message[order], string) error {
		calls.Add(1)
		return nil
	}
	receiver := ledger.Receiver[order]{Timeout: time.Minute, Call: call}
	s := open(t, running(contract("mail@1", placed, ledger.External(receiver))))
	s.receive(event("1", "a"), event("1", "a"), event("2", "a"))
	Equal(t, "before Run", Must(s.Status(t.Context()))(t), ledger.Status{CallsOwed: 1, BacklogUnknown: true})
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- s.Ledger.Run(ctx) }()
	Eventually(t, "no call is owed", func() bool { return Must(s.Status(t.Context()))(t).CallsOwed == 0 })
	stop()
	Check(t, <-ended)
	Equal(t, "calls", calls.Load(), 1)
}

func TestTheAdminAPINeedsItsTokenAndSaysWhatItCannotDo(t *testing.T) {
	s := open(t, running(shipping))
	for _, route := range append(s.Routes(), ledger.Route{Method: "GET", Path: "/status"}) {
		for token, given := range map[string]string{"token": "wrong", "": ""} {
			path := "/admin" + strings.Replace(route.Path, "{number}", "1", 1)
			request := httptest.NewRequest(route.Method, path, nil)
			answer := httptest.NewRecorder()
			request.Header.Set("Authorization", "Bearer "+given)
			s.Admin(token).ServeHTTP(answer, request)
			Equal(t, route.Path, answer.Code, http.StatusUnauthorized)
		}
	}
	_, err := web.Post[struct{}](t.Context(), s.admin, "/admin/rewind", servicetest.Why)
	Refused(t, err, "the broker's own tools")
	_, err = web.Post[struct{}](t.Context(), s.admin, "/admin/audit", servicetest.Why)
	Refused(t, err, "no such route")
}
