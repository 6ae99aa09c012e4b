package service_test

import (
	"context"
	"database/sql"
	"testing"

	"example.com/bonuslab/shared/ledger"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/servicetest"
	"example.com/bonuslab/shared/strictjson"
)

// The ledger knows nothing of bonuses, so its tests are about orders.

const updated = "order.updated"

type order struct {
	ID      string `json:"order_id"`
	Status  string `json:"status"`
	Payment string `json:"payment_reference"` // since version 2
}

func (o order) Subject() string { return o.ID }

func readV2(data []byte) (order, error) { return strictjson.Object[order](data) }

func readV1(data []byte) (order, error) {
	o, err := readV2(data)
	return order{ID: o.ID, Status: o.Status}, err
}

func contract(name string, resultVersion int, effect ledger.Effect[order]) ledger.Contract[order] {
	return ledger.Contract[order]{
		Name: name, Owner: "the order team", Sources: []string{"/shop"}, Type: updated,
		Readers: ledger.Readers[order]{1: readV1, 2: readV2}, ResultVersion: resultVersion, Effect: effect,
	}
}

func into(table string) ledger.HandlerFunc[order] {
	return func(ctx context.Context, tx *sql.Tx, m ledger.Message[order]) (bool, error) {
		return postgres.Changed(ctx, tx,
			`INSERT INTO `+table+` VALUES ($1, nullif($2, '')) ON CONFLICT DO NOTHING`, m.Data.ID, m.Data.Payment)
	}
}

func shop(contracts ...ledger.Consumer) service.Definition {
	return service.Definition{
		Name:      "shop",
		Contracts: contracts,
		Prepare: func(ctx context.Context, start *service.Start) error {
			return postgres.Exec(ctx, start.DB, `
				CREATE TABLE IF NOT EXISTS v1 (id text PRIMARY KEY, payment text);
				CREATE TABLE IF NOT EXISTS v2 (id text PRIMARY KEY, payment text)`)
		},
	}
}

func paid(id, orderID string) string {
	return servicetest.Event("/shop", id, updated, 1, `{"order_id":"`+orderID+`","status":"paid"}`)
}

type (
	decisions = []ledger.Decision
	counts    = map[ledger.Decision]int64
)

func TestTwoContractsReadOrderEvents(t *testing.T) {
	t.Parallel()
	first := contract("orders@1", 1, ledger.Project("v1", "id", into("v1")))
	second := contract("orders@2", 2, ledger.Project("v2", "id", into("v2")))
	s := servicetest.New(t).Start(shop(first))

	s.Deliver(updated, paid("e1", "a"))
	s.Deliver(updated, paid("e1", "a"))
	s.Replay(ledger.Replay{Consumer: "orders@1", All: true})
	Equal(t, "first, duplicate, replay", s.Decisions("orders@1", "a"),
		decisions{ledger.Recorded, ledger.Suppressed, ledger.Suppressed})
	for i, kind := range []ledger.DeliveryKind{ledger.InitialDelivery, ledger.DuplicateDelivery, ledger.ControlledReplay} {
		Equal(t, "kind", s.Evidence("orders@1", "a")[i].DeliveryKind, kind)
	}
	Equal(t, "receipts", Number(t, s.DB, `SELECT count(*) FROM ledger_receipts`), 1)

	s.Start(shop(first, second)).Replay(ledger.Replay{Consumer: "orders@2", All: true})
	e := s.Evidence("orders@2", "a")[0]
	Equal(t, "history", [2]string{string(e.DeliveryKind), string(e.Decision)},
		[2]string{"historical-replay", "effect-recorded"})
	Equal(t, "result version", *e.ResultVersion, 2)
	Equal(t, "who asked", e.Operation.By, "tester")
	Equal(t, "rows with no reference", Number(t, s.DB, `SELECT count(*) FROM v2 WHERE payment IS NULL`), 1)

	s.Start(shop(first)).Deliver(updated,
		servicetest.Event("/shop", "e2", updated, 2, `{"order_id":"b","status":"paid","payment_reference":"p-1"}`),
		servicetest.Event("/shop", "e3", updated, 3, `{"order_id":"c","state":"paid"}`),
		servicetest.Event("/elsewhere", "e4", updated, 1, `{"order_id":"d","status":"paid"}`))
	Equal(t, "version 2", s.Decisions("orders@1", "b"), decisions{ledger.Recorded})
	parked := s.Parked()
	Equal(t, "version 3, a foreign source", decisions{parked[0].Decision, parked[1].Decision},
		decisions{ledger.UpdateRequired, ledger.EnvelopeRejected})
}
