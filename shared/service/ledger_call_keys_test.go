package service_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"example.com/bonuslab/shared/ledger"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/servicetest"
)

func TestAContractChoosesTheKeyOfItsCalls(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var calls []string
	receiver := ledger.Receiver[order]{
		Timeout: 10 * time.Second, Idempotent: true,
		Key: func(m ledger.Message[order]) string { return m.Data.Payment },
		Call: func(_ context.Context, m ledger.Message[order], key string) error {
			mu.Lock()
			defer mu.Unlock()
			calls = append(calls, m.ID+" "+m.Data.ID+" "+key)
			if len(calls) == 1 {
				return ledger.ErrNotSent
			}
			return nil
		},
	}
	payment := func(id, orderID, reference string) string {
		return servicetest.Event("/shop", id, updated, 2, `{"order_id":"`+orderID+`","payment_reference":"`+reference+`"}`)
	}
	noneOwed := func(status ledger.Status) bool { return status.CallsOwed == 0 }
	s := servicetest.New(t).Start(shop(contract("receipt@1", 1, ledger.External(receiver))))
	s.Deliver(updated, payment("e1", "a", "Card 1"))
	s.Await("it is tried again", noneOwed)
	s.Deliver(updated,
		payment("e2", "a", "Card 2"), payment("e3", "b", "Card 2"), payment("e4", "c", ""), payment("e5", "d", `\u0000`))
	s.Await("the calls are made", noneOwed)
	parked := s.Parked()
	Equal(t, "parked", len(parked), 2)
	Contains(t, parked[0].Reason+parked[1].Reason, "the key of its call is empty", "control character")

	s.Start(shop(contract("receipt@2", 1, ledger.External(receiver))))
	replay := ledger.Replay{Consumer: "receipt@2", Selection: ledger.Selection{User: "a"}}
	Equal(t, "the next version", s.Replay(replay), counts{ledger.AlreadyPresent: 2})
	s.Stop()
	Equal(t, "the calls", calls, []string{"e1 a Card 1", "e1 a Card 1", "e2 a Card 2"})

	receiver.Call = nil
	noCall := contract("receipt@3", 1, ledger.External(receiver))
	_, err := ledger.New(t.Context(), s.DB, ledger.Config{Contracts: []ledger.Consumer{noCall}})
	Refused(t, err, "needs a Call")
}
