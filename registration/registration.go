// Package registration registers users, and tells the bus through an outbox. Start with register.go.
package registration

import (
	"cmp"
	"context"
	"embed"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/variant"
)

//go:embed migrations
var migrations embed.FS

//go:embed openapi.yaml
var openAPI []byte

// Options are the service's own flags. The zero value is the default.
type Options struct {
	Variant variant.Variant `default:"event" help:"One of: ${variants}. Only event is safe."`
}

// Service is the registration service with these options.
func (o Options) Service() service.Definition {
	o = o.withDefaults()
	return service.Definition{
		Name:        "registration",
		Description: "Registers users, and tells the bus.",
		Address:     "127.0.0.1:8081",

		Migrations: migrations,
		Uses:       []service.Migrate{variant.Migrate},
		Prepare:    o.prepare,

		Publishes: o.publishes(),
		OwnEvents: []service.OwnEvent{registrations},
		StaysOpen: true, // the addresses that it has lost will never come back
		Routes:    o.addRoutes,
		OpenAPI:   openAPI,

		Forget:         eraseUser,
		PersonalTopics: []string{events.UserRegisteredType}, // a command holds only an id and an amount

		Commands: []cli.Command{
			cli.NewCommand[announceCommand]("announce", "Send user.registered for each user who has none."),
		},
		HelpValues: map[string]string{"variants": variant.Names()},
	}
}

func (o Options) withDefaults() Options {
	o.Variant = cmp.Or(o.Variant, variant.Event)
	return o
}

func (o Options) publishes() []service.Message {
	forgotten := service.Message{Type: events.UserForgottenType, Version: 1}
	if _, sendsCommands := otherVariants[o.Variant]; sendsCommands {
		return []service.Message{{Type: events.BonusGrantType, Version: 1}, forgotten}
	}
	return []service.Message{{Type: events.UserRegisteredType, Version: 2}, forgotten}
}

func (o Options) prepare(ctx context.Context, start *service.Start) error {
	if err := o.Variant.Adopt(ctx, start.DB, start.Log); err != nil {
		return err
	}
	if err := announceEarlierForgets(ctx, start.DB); err != nil {
		return err
	}
	return foldMailboxes(ctx, start.DB)
}
