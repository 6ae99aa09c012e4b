// Package bonus keeps an event-sourced account for each user, and gives a new
// user 50 bonuses. Start with on_user_registered.go.
package bonus

import (
	"context"
	"embed"
	"slices"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/eventstore"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/variant"
)

//go:embed migrations
var migrations embed.FS

//go:embed openapi.yaml
var openAPI []byte

// Handlers is the source of the handlers, for showing them.
//
//go:embed on_*.go notice.go put_back.go
var Handlers embed.FS

// Service is the bonus service with these options.
func (o Options) Service() service.Definition {
	o = o.withDefaults()
	contracts, enabled := o.contracts()
	return service.Definition{
		Name:        "bonus",
		Description: "Gives each new user 50 bonuses, once.",
		Address:     "127.0.0.1:8082",

		Migrations: migrations,
		Streams:    []eventstore.Auditor{accounts},
		Uses:       []service.Migrate{variant.Migrate},
		Prepare:    o.prepare,

		Contracts: contracts,
		Enabled:   enabled,
		Publishes: []service.Message{{Type: events.BonusSpentType, Version: 1}},
		OwnEvents: []service.OwnEvent{spends},
		Routes:    o.addRoutes,
		OpenAPI:   openAPI,

		Forget:         eraseMember,
		PersonalTopics: []string{events.UserRegisteredType},
		KeptTopics:     []string{events.BonusGrantType}, // the account stays, and so does what it is owed

		Commands: []cli.Command{
			cli.NewCommand[auditCommand]("audit", "Look for double grants and wrong balances. Exits 1 if any remain."),
			cli.NewCommand[projectionsCommand]("projections", "Compare, switch and rebuild what readers see."),
		},
		HelpValues: map[string]string{
			"variants":  variant.Names(),
			"consumers": "welcome-bonus@1,members@1, and welcome-notice@1 with --notice-url; keyed-grant@1 is off",
		},
	}
}

// prepare ties the database to the variant.
func (o Options) prepare(ctx context.Context, start *service.Start) error {
	if err := o.checkStart(start); err != nil {
		return err
	}
	return o.Variant.Adopt(ctx, start.DB, start.Log)
}

func (o Options) checkStart(start *service.Start) error {
	if o.NoticeURL == "" && slices.Contains(start.Enabled, noticeContract) {
		return problem.Invalid(noticeContract + " needs --notice-url")
	}
	return o.Validate()
}
