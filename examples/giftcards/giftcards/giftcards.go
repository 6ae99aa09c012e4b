// Package giftcards is a service. Its definition, below, leads to all of its parts.
package giftcards

import (
	"embed"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/eventstore"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/service"
)

//go:embed migrations
var migrations embed.FS

//go:embed schemas
var schemas embed.FS

//go:embed openapi.yaml
var openAPI []byte

// Service is what the program runs, and what the tests start.
var Service = service.Definition{
	Name:        "giftcards",
	Description: "The giftcards service.",
	Address:     "127.0.0.1:8083",
	Migrations:  migrations,
	Streams:     []eventstore.Auditor{cards},
	Contracts:   []ledger.Consumer{usersV1, expiryV1},
	Routes:      addRoutes,
	OpenAPI:     openAPI,

	Publishes: []service.Message{
		{Type: dueType, Version: 1},
		{Type: redeemedType, Version: 1},
		{Type: refundedType, Version: 1},
	},
	Schemas:   schemas,
	OwnEvents: []service.OwnEvent{putBackAs(redeemedType, Redeemed), putBackAs(refundedType, Refunded)},

	Forget:         cards.Erase,
	PersonalTopics: []string{events.UserRegisteredType, redeemedType, refundedType},
}
