package bus_test

import (
	"context"
	"fmt"
	"log"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/embeddedpg"
)

// A group that starts later still gets the message.
func Example() {
	ctx := context.Background()
	server, err := embeddedpg.Start(ctx, embeddedpg.Options{}) // or a PostgreSQL of your own
	check(err)
	defer server.Close()
	b, err := bus.Open(ctx, bus.Config{URL: server.AdminURL()}) // or nats://…
	check(err)
	defer b.Close()

	check(b.Publish("order.placed", message.NewMessage("message-1", []byte("A-17"))))

	subscriber := bus.MessageSubscriber(b, "shipping")
	defer subscriber.Close()
	messages, err := subscriber.Subscribe(ctx, "order.placed")
	check(err)
	msg := <-messages
	fmt.Println(msg.UUID, string(msg.Payload))
	msg.Ack()
	// Output: message-1 A-17
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
