package ledger_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"log/slog"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
)

type Order struct {
	ID string `json:"order_id"`
}

func (o Order) Subject() string { return o.ID }

// A message that is no CloudEvent is delivered twice, and ships once.
func Example() {
	ctx := context.Background()
	server, err := embeddedpg.Start(ctx, embeddedpg.Options{}) // or a PostgreSQL of your own
	check(err)
	defer server.Close()
	db := server.Admin
	check(postgres.Exec(ctx, db, `CREATE TABLE shipments (order_id text PRIMARY KEY)`))

	shipping := ledger.Contract[Order]{
		Name: "shipping@1", Owner: "the shop", Sources: []string{"/shop"}, Type: "order.placed",
		Readers: ledger.Readers[Order]{1: ledger.ReadJSON[Order]}, ResultVersion: 1,
		Effect: ledger.Handle(func(ctx context.Context, tx *sql.Tx, m ledger.Message[Order]) (bool, error) {
			return postgres.Changed(ctx, tx, `INSERT INTO shipments VALUES ($1) ON CONFLICT DO NOTHING`, m.Data.ID)
		}),
	}
	ledger, err := ledger.New(ctx, db, ledger.Config{
		Contracts: []ledger.Consumer{shipping},
		Envelope: func(msg *message.Message) (ledger.Envelope, error) {
			return ledger.Envelope{Source: "/shop", ID: msg.UUID, Type: "order.placed", Version: 1, Data: msg.Payload}, nil
		},
		OnCommit: func(_ context.Context, _ time.Time, decided []ledger.Decided) { fmt.Println(decided[0].Decision) },
		Log:      slog.New(slog.DiscardHandler),
	})
	check(err)

	for range 2 { // a router would call Receive
		check(ledger.Receive(message.NewMessage("message-1", []byte(`{"order_id":"A-17"}`))))
	}
	// Output:
	// effect-recorded
	// duplicate-or-replay-suppressed
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
