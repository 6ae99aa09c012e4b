package service_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/labstack/echo/v4"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/idempotency"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/outbox"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/servicetest"
	"example.com/bonuslab/shared/web"
)

const cancelled = "order.cancelled"

// cancelling is the shop with a route that fills v2 and says so. putBack, unless nil, is how that comes back.
func cancelling(putBack func(context.Context, *sql.Tx, ledger.Message[order]) error) service.Definition {
	cancel := func(ctx context.Context, tx *sql.Tx, r idempotency.Request[struct{}]) (struct{}, error) {
		if err := postgres.Exec(ctx, tx, `INSERT INTO v2 VALUES ($1)`, r.ID); err != nil {
			return struct{}{}, err
		}
		return struct{}{}, outbox.Send(ctx, tx,
			outbox.Message{Source: "/shop", Type: cancelled, Version: 1, Data: order{ID: r.ID}})
	}
	d := shop(shipping)
	d.Publishes = []service.Message{{Type: cancelled, Version: 1}}
	d.Schemas = fstest.MapFS{"schemas/order.cancelled.v1.json": {Data: []byte(`{}`)}}
	d.Routes = func(s *service.Service) {
		s.Routes.POST("/cancel/:id", idempotency.Route(s.DB, "cancel", web.Body[struct{}], cancel))
		s.Routes.POST("/plain", func(c echo.Context) error { return c.NoContent(http.StatusOK) })
	}
	if putBack != nil {
		d.OwnEvents = []service.OwnEvent{service.PutBack(cancelled, ledger.Readers[order]{1: readV1}, putBack)}
	}
	return d
}

func cancelAgain(ctx context.Context, tx *sql.Tx, m ledger.Message[order]) error {
	return postgres.Exec(ctx, tx, `INSERT INTO v2 VALUES ($1)`, m.Data.ID)
}

func post(s *servicetest.Service, path string) int {
	status, _ := s.Post(path, "key", `{}`)
	return status
}

// loseThePast has the shop read two orders and cancel three, and then restores it from before.
func loseThePast(t *testing.T, d service.Definition) *servicetest.Service {
	t.Parallel()
	s := servicetest.New(t).Start(d)
	restore := s.Backup()
	s.Start(d).Deliver(updated, orders(2)...)
	for _, id := range []string{"x", "bad", "y"} {
		Equal(t, "a cancellation", post(s, "/cancel/"+id), http.StatusOK)
	}
	servicetest.Settle(s)
	restore()
	return s
}

func losses(s *servicetest.Service) string { return strings.Join(overview(s).Losses, "\n") }

func awaitLoss(t *testing.T, s *servicetest.Service, says string) {
	t.Helper()
	Eventually(t, "status says "+says, func() bool { return strings.Contains(losses(s), says) })
}

func acceptLoss(t *testing.T, s *servicetest.Service) (operation.Operation, error) {
	type request struct {
		AcceptLoss bool `json:"accept_loss"`
		operation.Request
	}
	accept := request{AcceptLoss: true, Request: servicetest.Why}
	return web.Post[operation.Operation](t.Context(), s.Client, "/admin/recover", accept)
}

func TestWhileOneReplicaCatchesUpAllAreClosedAndHandleNothing(t *testing.T) {
	var calls atomic.Int64
	goOn := make(chan struct{})
	d := cancelling(func(ctx context.Context, tx *sql.Tx, m ledger.Message[order]) error {
		calls.Add(1)
		<-goOn
		return cancelAgain(ctx, tx, m)
	})
	s := loseThePast(t, d).Start(d)
	other := s.Replica().Start(d)
	s.Publish(updated, paid("new", "new"))
	for _, replica := range []*servicetest.Service{s, other} {
		Equal(t, "a request", post(replica, "/cancel/z"), http.StatusServiceUnavailable)
		Eventually(t, "one without a transaction", func() bool { return post(replica, "/plain") == 503 })
		status, _ := replica.Do(http.MethodGet, "/readyz", "")
		Equal(t, "/readyz", status, http.StatusServiceUnavailable)
	}
	Contains(t, metrics(other), "recovery_closed 1")
	_, err := acceptLoss(t, other)
	Refused(t, err, "catching up by itself")
	Equal(t, "rows meanwhile", rows(t, s), [2]int64{0, 0})

	close(goOn)
	servicetest.Settle(s, other)
	Equal(t, "rows", rows(t, s), [2]int64{3, 3})
	Equal(t, "calls", calls.Load(), 3)
	Equal(t, "a request", post(other, "/cancel/z"), http.StatusOK)
	Equal(t, "a lost request again", post(other, "/cancel/x"), http.StatusGone)
}

func TestAnEventThatCannotBePutBackKeepsTheServiceClosedAndCostsNoOther(t *testing.T) {
	d := cancelling(func(ctx context.Context, tx *sql.Tx, m ledger.Message[order]) error {
		if err := cancelAgain(ctx, tx, m); err != nil || m.Data.ID != "bad" {
			return err
		}
		return errors.New("a bug")
	})
	s := loseThePast(t, d).Start(d)
	awaitLoss(t, s, "Catching up keeps failing")
	Equal(t, "a request", post(s, "/cancel/z"), http.StatusServiceUnavailable)

	Equal(t, "given up", Must(acceptLoss(t, s))(t).Detail, "1 message that the service had sent")
	servicetest.Settle(s)
	Equal(t, "rows", rows(t, s), [2]int64{2, 2})
	Equal(t, "losses", losses(s), "")
	Contains(t, s.Log(), "a bug")
}

// failingReads is a bus that cannot be compared with while it is down.
type failingReads struct {
	bus.Bus
	isDown *atomic.Bool
}

func (b failingReads) Head(ctx context.Context, topic string) (int64, error) {
	if b.isDown.Load() {
		return 0, errors.New("the bus is down")
	}
	return b.Bus.Head(ctx, topic)
}

func TestNothingIsGivenUpBecauseTheBusFailsDuringACatchUp(t *testing.T) {
	var isDown atomic.Bool
	d := cancelling(cancelAgain)
	s := loseThePast(t, d)
	s.Adjust = func(config *service.Config) { config.Bus = failingReads{Bus: config.Bus, isDown: &isDown} }
	routes := d.Routes
	d.Routes = func(s *service.Service) { // they are added between the comparison and the catch-up
		isDown.Store(true)
		routes(s)
	}
	s.Start(d)
	Eventually(t, "it has tried", func() bool { return strings.Contains(s.Log(), "the bus is down") })
	_, err := acceptLoss(t, s)
	Refused(t, err, "catching up by itself")

	isDown.Store(false)
	servicetest.Settle(s)
	Equal(t, "rows", rows(t, s), [2]int64{2, 3})
}

func TestOwnMessagesThatTheDefinitionDoesNotPutBackAreListed(t *testing.T) {
	d := cancelling(nil)
	s := loseThePast(t, d).Start(d)
	servicetest.Settle(s)
	Contains(t, losses(s), "had announced in 3 messages", "shop outbox --json")
	Equal(t, "the first", servicetest.Get[outbox.Status](s, "/admin/outbox").LostMessages[0],
		outbox.Lost{Topic: cancelled, Subject: "x"})
	Equal(t, "its request may be made again", post(s, "/cancel/x"), http.StatusOK)
	Must(acceptLoss(t, s))(t)
	Equal(t, "losses, after a restart", losses(s.Start(d)), "")
}

func TestAContractWithoutReceiptsIsOnlyReportedAndPruneLeavesItsGap(t *testing.T) {
	d := cancelling(cancelAgain)
	unguarded := contract("orders@1", 1, ledger.Handle(into("v1")))
	unguarded.Unguarded = true
	d.Contracts = []ledger.Consumer{unguarded}
	s := loseThePast(t, d).Start(d)
	Contains(t, losses(s), "does not catch up, because orders@1 checks no receipts")
	Equal(t, "rows", rows(t, s), [2]int64{0, 0})

	groups := func() int { return len(Must(s.Bus.Acked(t.Context(), updated))(t)) }
	Eventually(t, "a second group keeps the messages", func() bool { return groups() == 2 })
	Must(acceptLoss(t, s))(t)
	Eventually(t, "it has left", func() bool { return groups() == 1 })
}

func TestAnEmptyDatabaseIsOnlyReportedUntilItIsRewound(t *testing.T) {
	t.Parallel()
	first := servicetest.New(t).Start(shop(shipping))
	first.Deliver(updated, orders(2)...)
	first.Stop()
	s := first.Beside().Start(shop(shipping))
	Contains(t, losses(s), "the database is empty", "shop rewind")
	Equal(t, "rows", rows(t, s)[0], 0)
	s.Rewind()
	servicetest.Settle(s)
	Equal(t, "rows, after a rewind", rows(t, s)[0], 2)
	Equal(t, "losses", losses(s), "")
}

func TestAGapThatKeepsComingBackIsOnlyReported(t *testing.T) {
	t.Parallel()
	s := servicetest.New(t).Start(shop(shipping))
	s.Deliver(updated, orders(1)...)
	onBus := s.BusDB()
	for i := range limits.CatchUpsInARow + 1 {
		// Another environment takes a message under our name.
		Exec(t, onBus, fmt.Sprintf(`
			INSERT INTO bus_messages (topic, position, metadata, payload) VALUES ('%[1]s', %[2]d, '', '%[3]s');
			UPDATE bus_topics SET head = %[2]d; UPDATE bus_offsets SET acked = %[2]d`,
			updated, i+2, paid(fmt.Sprint("taken-", i), fmt.Sprint("taken-", i))))
		Eventually(t, "it is caught up with, or reported", func() bool {
			return !overview(s).Gap && !overview(s).CatchingUp || strings.Contains(losses(s), "that keeps happening")
		})
	}
	Contains(t, losses(s), "that keeps happening")
	Equal(t, "rows", rows(t, s)[0], 1+limits.CatchUpsInARow)
}

func TestABackupFromBeforeTheBusLostItsPastStillCatchesUp(t *testing.T) {
	t.Parallel()
	s := servicetest.New(t).Start(shop(shipping))
	s.Deliver(updated, paid("1", "a"), paid("2", "b"), paid("3", "c"))
	restore := s.Backup()
	Exec(t, s.BusDB(), `
		DELETE FROM bus_messages WHERE position > 1; UPDATE bus_topics SET head = 1; UPDATE bus_offsets SET acked = 1`)
	s.Start(shop(shipping)).Deliver(updated, paid("4", "d"), paid("5", "e")) // at positions that the backup has seen
	Equal(t, "a gap", overview(s).Gap, false)

	restore()
	servicetest.Settle(s.Start(shop(shipping)))
	Equal(t, "rows", rows(t, s)[0], 5)
}

// withAckFloor says that the group has acked nothing above a position.
type withAckFloor struct {
	bus.Bus
	floor int64
}

func (b withAckFloor) Progress(ctx context.Context, group, topic string) (bus.Progress, error) {
	progress, err := b.Bus.Progress(ctx, group, topic)
	progress.Acked = b.floor
	progress.Pending = 1 // the one above the floor
	return progress, err
}

func TestAMessageWithoutAnAckDoesNotHideTheGapBehindIt(t *testing.T) {
	d := cancelling(cancelAgain)
	s := loseThePast(t, d)
	s.Adjust = func(config *service.Config) { config.Bus = withAckFloor{Bus: config.Bus} }
	servicetest.Settle(s.Start(d))
	Equal(t, "rows", rows(t, s), [2]int64{2, 3})
}

func TestALaterBatchDoesNotHideALostOne(t *testing.T) {
	t.Parallel()
	s := servicetest.New(t).Start(shop(shipping))
	s.Deliver(updated, paid("1", "a"))
	s.Stop()
	// As on JetStream, where one replica commits the third message while another still has the second.
	s.Publish(updated, paid("2", "b"), paid("3", "c"))
	onBus := s.BusDB()
	Exec(t, onBus, `UPDATE bus_offsets SET acked = 2`)
	s.Adjust = func(config *service.Config) { config.Bus = withAckFloor{Bus: config.Bus, floor: 1} }
	s.Start(shop(shipping))
	Eventually(t, "the third is acked", func() bool { return Number(t, onBus, `SELECT acked FROM bus_offsets`) == 3 })
	restore := s.Backup()
	s.Adjust = nil

	restore()
	servicetest.Settle(s.Start(shop(shipping)))
	Equal(t, "the second", s.Decisions("shipping@1", "b"), decisions{ledger.Recorded})
}
