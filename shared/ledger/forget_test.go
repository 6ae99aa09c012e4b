package ledger_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/servicetest"
	"example.com/bonuslab/shared/web"
)

// In these tests an order's id is a user's.
const (
	ada = "00000000-0000-4000-8000-00000000000a"
	bob = "00000000-0000-4000-8000-00000000000b"
)

func eraseShipments(ctx context.Context, tx *sql.Tx, user string) (int64, error) {
	return postgres.One[int64](ctx, tx, `DELETE FROM shipments WHERE id = $1 RETURNING 1`, user)
}

var forgetting = ledger.Forgetting{Owner: "the shop", Erase: eraseShipments}

func about(user, eventType string) *message.Message {
	return message.NewMessage("", []byte(servicetest.NewEvent("/shop", eventType, 1, order{ID: user})))
}

func forgotten(user string) *message.Message {
	e := servicetest.NewEvent(events.RegistrationSource, events.UserForgottenType, 1, events.UserForgotten{UserID: user})
	return message.NewMessage("", []byte(e))
}

// reasons has a line for each row of evidence about a user.
func (s shop) reasons(user string) (lines []string) {
	all := Must(web.All[ledger.Evidence](s.Context(), s.admin, "/admin/evidence", url.Values{"user": {user}}))(s)
	for _, e := range all {
		lines = append(lines, e.Consumer+": "+e.Reason)
	}
	return lines
}

func TestTheEventDropsARetryAndAnOwedCallAndLeavesEvidence(t *testing.T) {
	failing := &journal{trouble: func(context.Context, *sql.Tx, ledger.Message[order]) error {
		return errors.New("no room for ada@example.com")
	}}
	busy := contract("mail@1", placed, ledger.External(ledger.Receiver[order]{
		Timeout: time.Minute,
		Call: func(context.Context, ledger.Message[order], string) error {
			return ledger.Later(time.Hour, "ada@example.com is busy")
		},
	}))
	config := onStoppedClock(failing.contract(), busy, shipping, forgetting)
	config.Enabled = []string{"journal@1", "mail@1", "shipping@1"}
	s := open(t, config)
	s.run()
	s.receive(about(ada, placed))
	Equal(t, "retries before", len(s.settle()), 1)
	var status string
	Eventually(t, "the status shows the pause", func() bool {
		status = fmt.Sprint(Must(s.Overview(t.Context(), nil))(t).Contracts)
		return strings.Contains(status, "calls are paused")
	})
	Equal(t, "it quotes the receiver", strings.Contains(status, "ada@"), false)

	s.receive(forgotten(ada))

	Equal(t, "retries after", len(s.settle()), 0)
	Equal(t, "calls owed", Must(s.Status(t.Context()))(t).CallsOwed, 0)
	Equal(t, "shipments", s.shipments(), 0)
	Equal(t, "the last evidence", s.reasons(ada)[2:], []string{
		"journal@1: its subject was forgotten",
		"mail@1: the call is given up: its subject was forgotten",
		"forget@1: 2 rows erased",
	})
}

func TestAnErasureThatFailsIsTriedAgainAndErasesNothingMeanwhile(t *testing.T) {
	var mended atomic.Bool
	config := onStoppedClock(shipping, ledger.Forgetting{
		Owner: "the shop",
		Erase: func(ctx context.Context, tx *sql.Tx, user string) (int64, error) {
			if !mended.Load() {
				return 0, errors.New("a table is missing")
			}
			return eraseShipments(ctx, tx, user)
		},
	})
	s := open(t, config)
	s.run()
	s.receive(about(ada, placed), forgotten(ada))
	Contains(t, s.settle()[0].Reason, "a table is missing")
	Equal(t, "tombstones", Number(t, s.db, `SELECT count(*) FROM ledger_forgotten`), 0)

	mended.Store(true)
	config.Clock.Advance(time.Minute)
	s.settle()
	Equal(t, "shipments", s.shipments(), 0)
	Equal(t, "the evidence", s.reasons(ada)[1], "forget@1: 2 rows erased, after 1 failed attempt")
}

func TestATombstoneHoldsForAContractThatIsAddedLaterUnlessItsTypeIsKept(t *testing.T) {
	keeping := forgetting
	keeping.Keep = []string{"order.paid"}
	s := open(t, running(keeping))
	s.receive(forgotten(ada))

	s = s.restart(running(keeping, shipping, contract("paying@1", "order.paid", ledger.Handle(ship))))
	s.receive(about(ada, placed), about(ada, "order.paid"), forgotten(ada), forgotten(ada))

	Equal(t, "decisions", s.decisions(ada),
		decisions{ledger.Recorded, ledger.Suppressed, ledger.Recorded, ledger.Recorded, ledger.AlreadyPresent})
}

// stuck is a handler that has written its row, and waits.
type stuck struct {
	reached, release chan struct{}
	running          sync.WaitGroup
}

func newStuck() *stuck { return &stuck{reached: make(chan struct{}, 2), release: make(chan struct{})} }

func (h *stuck) contract() ledger.Contract[order] {
	return contract("stuck@1", placed, ledger.Handle(
		func(ctx context.Context, tx *sql.Tx, m ledger.Message[order]) (bool, error) {
			done, err := ship(ctx, tx, m)
			h.reached <- struct{}{}
			<-h.release
			return done, err
		}))
}

// begin returns once the handler has the first of some messages, which share a transaction.
func (h *stuck) begin(s shop, users ...string) {
	b := ledger.Batch{Type: placed}
	for _, user := range users {
		b.Messages = append(b.Messages, ledger.Incoming{Payload: about(user, placed).Payload})
	}
	h.running.Go(func() {
		if err := s.ReceiveBatch(s.Context(), b); err != nil {
			s.Error(err)
		}
	})
	<-h.reached
}

func (h *stuck) finish() {
	close(h.release)
	h.running.Wait()
}

func TestWhatAHandlerWritesDuringAForgetDoesNotStay(t *testing.T) {
	for name, users := range map[string][]string{"alone": {ada}, "in a batch": {ada, bob}} {
		t.Run(name, func(t *testing.T) {
			h := newStuck()
			config := onStoppedClock(h.contract(), forgetting)
			s := open(t, config)
			s.run()
			h.begin(s, users...)

			s.receive(forgotten(ada))
			h.finish()
			config.Clock.Advance(time.Minute)
			s.settle()

			Equal(t, "shipments", s.column(`SELECT id FROM shipments`), users[1:])
			const hers = `SELECT count(*) FROM ledger_inbox
				WHERE type = 'order.placed' AND position('` + ada + `' IN payload) > 0`
			Equal(t, "her messages", Number(t, s.db, hers), 0)
		})
	}
}

func TestAStuckHandlerHoldsUpNoOtherUsersForget(t *testing.T) {
	h := newStuck()
	s := open(t, onStoppedClock(h.contract(), forgetting))
	s.run()
	h.begin(s, bob)
	defer h.finish()

	s.receive(forgotten(ada))
	Equal(t, "decisions", s.decisions(ada), decisions{ledger.Recorded})
}
