package outbox_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"sync"

	"github.com/ThreeDotsLabs/watermill/pubsub/gochannel"

	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/postgres"
)

type OrderPlaced struct {
	ID string `json:"order_id"`
}

func (o OrderPlaced) Subject() string { return o.ID }

// Of two orders, only the one whose transaction commits is announced.
func Example() {
	ctx, stop := context.WithCancel(context.Background())
	server, err := embeddedpg.Start(ctx, embeddedpg.Options{}) // or a PostgreSQL of your own
	check(err)
	defer server.Close()
	broker := gochannel.NewGoChannel(gochannel.Config{}, nil) // any Watermill publisher will do
	defer broker.Close()
	published, err := broker.Subscribe(ctx, "order.placed")
	check(err)
	out, err := outbox.New(ctx, server.Admin, broker, outbox.Config{})
	check(err)

	place := func(id string, then error) error {
		return postgres.InTx(ctx, server.Admin, func(tx *sql.Tx) error {
			placed := outbox.Message{Source: "/shop", Type: "order.placed", Version: 1, Data: OrderPlaced{ID: id}}
			check(outbox.Send(ctx, tx, placed))
			return then
		})
	}
	fmt.Println("A-16:", place("A-16", errors.New("sold out")))
	check(place("A-17", nil))

	var forwarder sync.WaitGroup
	forwarder.Go(func() { check(out.Run(ctx)) })
	e, err := events.Parse((<-published).Payload)
	check(err)
	fmt.Println("published:", e.Type, string(e.Data))
	stop()
	forwarder.Wait()
	// Output:
	// A-16: sold out
	// published: order.placed {"order_id":"A-17"}
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
