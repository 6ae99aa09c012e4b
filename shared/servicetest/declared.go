package servicetest

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"example.com/bonuslab/internal/asyncapi"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/service"
)

// lastAdded is where the outbox and the timers stand, so that each run of a service answers for its own messages.
type lastAdded struct{ Message, Timer int64 }

func (s *Service) lastAdded() (lastAdded, error) {
	migrated, err := postgres.One[bool](context.Background(), s.DB, `SELECT to_regclass('outbox_timers') IS NOT NULL`)
	if err != nil || !migrated {
		return lastAdded{}, err
	}
	return postgres.One[lastAdded](context.Background(), s.DB, `
		SELECT (SELECT coalesce(max(number), 0) FROM outbox), (SELECT coalesce(max(number), 0) FROM outbox_timers)`)
}

// checkPublished holds what a service has published against its AsyncAPI document.
// A definition that has neither OpenAPI nor Publishes does not describe itself, and is not checked.
func (s *Service) checkPublished(d service.Definition, since lastAdded) error {
	if d.OpenAPI == nil && d.Publishes == nil {
		return nil
	}
	payloads, err := postgres.Select[[]byte](context.Background(), s.DB, `
		SELECT payload FROM outbox WHERE number > $1 UNION ALL SELECT payload FROM outbox_timers WHERE number > $2`,
		since.Message, since.Timer)
	if err != nil {
		return err
	}
	byVersion := map[service.Message][]events.Envelope{}
	for _, payload := range payloads {
		if e, err := events.Parse(payload); err == nil { // else the test itself has written the row
			m := service.Message{Type: e.Type, Version: e.SchemaVersion}
			byVersion[m] = append(byVersion[m], e)
		}
	}
	for m, sent := range byVersion {
		if !slices.Contains(d.Publishes, m) {
			return fmt.Errorf("%s has published a message that its definition lacks; add {Type: %q, Version: %d} to Publishes",
				d.Name, m.Type, m.Version)
		}
		if err := fitSchema(d, m, sent); err != nil {
			return fmt.Errorf("%s has published a %s that breaks the schema of version %d: %w", d.Name, m.Type, m.Version, err)
		}
	}
	return nil
}

func fitSchema(d service.Definition, m service.Message, sent []events.Envelope) error {
	file, err := asyncapi.Schema(d.Schemas, m.Type, m.Version)
	if err != nil {
		return err
	}
	parsed, err := jsonschema.UnmarshalJSON(bytes.NewReader(file))
	if err != nil {
		return err
	}
	const name = "urn:schema"
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource(name, parsed); err != nil {
		return err
	}
	schema, err := compiler.Compile(name)
	if err != nil {
		return err
	}
	for _, e := range sent {
		data, err := jsonschema.UnmarshalJSON(bytes.NewReader(e.Data))
		if err != nil {
			return err
		}
		if err := schema.Validate(data); err != nil {
			return err
		}
	}
	return nil
}
