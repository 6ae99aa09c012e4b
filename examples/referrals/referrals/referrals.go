// Package referrals is a service. Its definition, below, leads to all of its parts.
package referrals

import (
	"embed"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/service"
)

//go:embed migrations
var migrations embed.FS

//go:embed openapi.yaml
var openAPI []byte

// Service is what the program runs, and what the tests start.
var Service = service.Definition{
	Name:        "referrals",
	Description: "The referrals service.",
	Address:     "127.0.0.1:8083",
	Migrations:  migrations,
	Contracts:   []ledger.Consumer{usersV1, firstSpendV1},
	Publishes:   []service.Message{{Type: events.BonusGrantType, Version: 2}},
	Routes:      addRoutes,
	OpenAPI:     openAPI,

	Forget:         eraseUser,
	PersonalTopics: []string{events.UserRegisteredType}, // it holds the referral code
}
