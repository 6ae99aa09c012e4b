package outbox_test

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/outbox"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/servicetest"
)

const placed, shipped = "order.placed", "parcel.shipped"

type order struct {
	ID      string   `json:"id"`
	Parcels []string `json:"parcels"`
}

func (o order) Subject() string { return o.ID }

// shipping has no business key: only its receipts and the derived ids stop a repeat.
func shipping(name string) ledger.Contract[order] {
	return ledger.Contract[order]{
		Name:          name,
		Owner:         "us",
		Sources:       []string{"/shop"},
		Type:          placed,
		Readers:       ledger.Readers[order]{1: ledger.ReadJSON[order]},
		ResultVersion: 1,
		Effect: ledger.Handle(func(ctx context.Context, tx *sql.Tx, m ledger.Message[order]) (bool, error) {
			for _, parcel := range m.Data.Parcels {
				if parcel == "broken" {
					return false, errors.New("a parcel is broken")
				}
				next := outbox.Message{Source: "/shipping", Type: shipped, Version: 1, Data: order{ID: parcel}}
				if err := outbox.Publish(ctx, tx, m, parcel, next); err != nil {
					return false, err
				}
			}
			return len(m.Data.Parcels) > 0, nil
		}),
	}
}

func ship(contract string) service.Definition {
	return service.Definition{Name: "shipping", Contracts: []ledger.Consumer{shipping(contract)}}
}

func orderOf(id, parcels string) string {
	return servicetest.Event("/shop", id, placed, 1, `{"id":"`+id+`","parcels":[`+parcels+`]}`)
}

func idsSent(s *servicetest.Service) (ids []string) {
	for _, e := range s.Sent(shipped) {
		ids = append(ids, e.ID)
	}
	return ids
}

func TestACauseAndAKeyGiveOneIDUnderAReplayAndARewind(t *testing.T) {
	t.Parallel()
	s := servicetest.New(t)
	restore := s.Start(ship("ship@1")).Backup()
	s.Start(ship("ship@1")).Deliver(placed, orderOf("1", `"a","b"`), orderOf("2", `"a"`))
	ids := []string{
		"fd5614e4-288a-54d7-b32d-7638f58ea9f3",
		"8b195611-e620-5db7-a829-60c225447f1a",
		"0d76d186-b84e-5d57-83cd-d150cf2e37bb",
	}
	Equal(t, "the ids, which no release may change", idsSent(s), ids)

	s.Start(ship("ship@2"))
	Equal(t, "a dry run", s.Replay(ledger.Replay{Consumer: "ship@2", All: true, DryRun: true}),
		map[ledger.Decision]int64{ledger.Recorded: 2})
	Equal(t, "after it", idsSent(s), ids)
	s.Replay(ledger.Replay{Consumer: "ship@2", All: true})
	Equal(t, "after a replay into the next version", idsSent(s)[3:], ids)

	restore()
	s.Start(ship("ship@1")).Rewind()
	servicetest.Settle(s)
	Equal(t, "after a restore and a rewind", idsSent(s), ids)
}

func TestOnlyACommitThatHasPublishedWakesTheForwarder(t *testing.T) {
	t.Parallel()
	db := Open(t, URL(t))
	Check(t, outbox.Migrate(t.Context(), db))
	var wakes atomic.Int64
	l := Must(ledger.New(t.Context(), db, ledger.Config{
		Contracts: []ledger.Consumer{shipping("ship@1")},
		Log:       slog.New(slog.DiscardHandler),
		OnPublish: func() { wakes.Add(1) },
	}))(t)
	receive := func(order string) { Check(t, l.Receive(message.NewMessage("", []byte(order)))) }

	receive(orderOf("nothing to ship", ``))
	Equal(t, "wakes while nothing is published", wakes.Load(), 0)

	receive(orderOf("ships", `"a"`))
	Equal(t, "wakes", wakes.Load(), 1)
}

func TestOnlyWhatHasCommittedIsSentAndItKeepsItsTrace(t *testing.T) {
	t.Parallel()
	s := servicetest.New(t).Start(ship("ship@1"))
	s.Deliver(placed, orderOf("nothing to ship", ``))

	const trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	traced := `"traceparent":"` + trace + `","tracestate":"shop=1","data"`
	s.Deliver(placed, strings.Replace(orderOf("traced", `"a"`), `"data"`, traced, 1))

	s.Deliver(placed, orderOf("fails", `"b","broken"`))
	Equal(t, "what was published", servicetest.Published[order](s, shipped), []order{{"a", []string{}}})
	e := s.Sent(shipped)[0]
	Equal(t, "its source and trace", []string{e.Source, e.TraceParent, e.TraceState},
		[]string{"/shipping", trace, "shop=1"})
}

func TestAMessageWithoutASourceIsRefused(t *testing.T) {
	sourceless := outbox.Message{Type: shipped, Data: order{}}
	Refused(t, outbox.Publish(t.Context(), nil, ledger.Message[order]{}, "k", sourceless), "needs a source")
}

func TestTheExplorerTakesTheOutboxAsPublished(t *testing.T) {
	t.Parallel()
	result := Must(explore.Search(t.Context(), Server(t).AdminURL(), explore.Subject{
		Migrate: outbox.Migrate, Ledger: explore.Contracts(shipping("ship@1")),
		Messages: []*message.Message{explore.Event("/shop", placed, 1, order{"1", []string{"a"}})},
	}))(t)
	Equal(t, "holds, although an order under a new id ships again", result.Holds, false)
	Contains(t, result.String(), "explore.published", "topic="+shipped, "new id")
}
