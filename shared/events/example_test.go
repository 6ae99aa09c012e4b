package events_test

import (
	"fmt"
	"log"

	"example.com/bonuslab/shared/events"
)

// A sender makes a message, and a receiver reads it: first the envelope, and then the data of that version.
func Example() {
	ada := events.UserRegistered{UserID: "5f0c6a52-8d1e-4b7a-9c33-0a1b2c3d4e02"}
	sent, err := events.New(events.RegistrationSource, events.UserRegisteredType, 2, ada)
	check(err)
	payload, err := sent.Marshal()
	check(err)

	received, err := events.Parse(payload)
	check(err)
	fmt.Println(received.Source, received.Type, received.SchemaVersion)
	data, err := events.UserRegisteredV2(received.Data)
	check(err)
	fmt.Println(data.UserID)
	// Output:
	// /registration user.registered 2
	// 5f0c6a52-8d1e-4b7a-9c33-0a1b2c3d4e02
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
