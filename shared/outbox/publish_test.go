package outbox_test

import (
	"context"
	"database/sql"
	"errors"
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
		Name: name, Owner: "us", Sources: []string{"/shop"}, Type: placed, Readers: ledger.Readers[order]{1: ledger.ReadJSON[order]}, ResultVersion: 1,
		Effect: ledger.Handle(func(ctx context.Context, tx *sql.Tx, m ledger.Message[order]) (bool, error) {
			for _, parcel := range m.Data.Parcels {
				if parcel == "broken" {
					return false, errors.New("a parcel is broken")
				}
				if err := outbox.Publish(ctx, tx, m, parcel, outbox.Message{Source: "/shipping", Type: shipped, Version: 1, Data: order{ID: parcel}}); err != nil {
					return false, err
				}
			}
			return len(m.Data.Parcels) > 0, nil
		}),
	}
}

func ship(contract string, wakes *atomic.Int64) servicetest.Run {
	return func(ctx context.Context, config service.Config) error {
		return service.Run(ctx, "shipping", config, func(s *service.Service) error {
			if _, err := ledger.Attach(ctx, s, []ledger.Consumer{shipping(contract)}); err != nil || wakes == nil {
				return err
			}
			_, err := outbox.Attach(ctx, s)
			wake := s.WakeOutbox
			s.WakeOutbox = func() {
				wakes.Add(1)
				wake()
			}
			return err
		})
	}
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
	s, wakes := servicetest.New(t), new(atomic.Int64)
	restore := s.Start(ship("ship@1", wakes)).Backup()
	s.Start(ship("ship@1", wakes)).Deliver(placed, orderOf("1", `"a","b"`), orderOf("2", `"a"`))
	ids := []string{"fd5614e4-288a-54d7-b32d-7638f58ea9f3", "8b195611-e620-5db7-a829-60c225447f1a", "0d76d186-b84e-5d57-83cd-d150cf2e37bb"}
	Equal(t, "the ids, which no release may change", idsSent(s), ids)

	s.Start(ship("ship@2", wakes))
	Equal(t, "a dry run", s.Replay(ledger.Replay{Consumer: "ship@2", All: true, DryRun: true}), map[ledger.Decision]int64{ledger.Recorded: 2})
	Equal(t, "after it", idsSent(s), ids)
	s.Replay(ledger.Replay{Consumer: "ship@2", All: true})
	Equal(t, "after a replay into the next version", idsSent(s)[3:], ids)

	restore()
	s.Start(ship("ship@1", wakes)).Rewind()
	servicetest.Settle(s)
	Equal(t, "after a restore and a rewind", idsSent(s), ids)
}

func TestOnlyACommitThatHasPublishedSendsAndWakesTheForwarder(t *testing.T) {
	t.Parallel()
	wakes := new(atomic.Int64)
	s := servicetest.New(t).Start(ship("ship@1", wakes))
	s.Deliver(placed, orderOf("nothing to ship", ``))
	Equal(t, "wakes", wakes.Load(), 0)

	const trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	s.Deliver(placed, strings.Replace(orderOf("traced", `"a"`), `"data"`, `"traceparent":"`+trace+`","tracestate":"shop=1","data"`, 1))
	Equal(t, "wakes", wakes.Load(), 1)

	s.Deliver(placed, orderOf("fails", `"b","broken"`))
	Equal(t, "what was published", servicetest.Published[order](s, shipped), []order{{"a", []string{}}})
	e := s.Sent(shipped)[0]
	Equal(t, "its source and trace", []string{e.Source, e.TraceParent, e.TraceState}, []string{"/shipping", trace, "shop=1"})
}

func TestPublishingWithoutAForwarderOrAWholeMessageIsReported(t *testing.T) {
	t.Parallel()
	s := servicetest.New(t)
	Check(t, outbox.Migrate(t.Context(), s.DB))
	s.Start(ship("ship@1", nil)).Deliver(placed, orderOf("1", `"a"`))
	Contains(t, s.Log(), "call outbox.Attach")
	Refused(t, outbox.Publish(t.Context(), nil, ledger.Message[order]{}, "k", outbox.Message{Type: shipped, Data: order{}}), "needs a source")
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
