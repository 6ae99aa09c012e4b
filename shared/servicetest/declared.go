package servicetest

import (
	"bytes"
	"context"
	"fmt"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"example.com/bonuslab/internal/asyncapi"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/service"
)

// declarations has the Publishes of every definition that has run on a database, since they share its outbox.
type declarations struct{ messages sync.Map }

func (all *declarations) add(d service.Definition) {
	for _, m := range d.Publishes {
		all.messages.Store(m, true)
	}
}

func (all *declarations) has(m service.Message) bool {
	_, found := all.messages.Load(m)
	return found
}

// checkPublished holds what a service has published against its AsyncAPI document.
// A definition that has neither OpenAPI nor Publishes does not describe itself, and is not checked.
func (s *Service) checkPublished(d service.Definition) error {
	if d.OpenAPI == nil && d.Publishes == nil {
		return nil
	}
	ctx := context.Background() // the test's own has ended by its cleanup, and s.DB may be closed
	db, err := postgres.OpenURL(ctx, s.databaseURL)
	if err != nil {
		return err
	}
	defer db.Close()
	payloads, err := postgres.Select[[]byte](ctx, db, `
		SELECT payload FROM outbox UNION ALL SELECT payload FROM outbox_timers`)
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
		if !s.declared.has(m) {
			return fmt.Errorf("%s has published a message that its definition lacks; add {Type: %q, Version: %d} to Publishes",
				d.Name, m.Type, m.Version)
		}
		if err := fitSchema(d, m, sent); err != nil {
			return fmt.Errorf("%s has published version %d of %s: %w", d.Name, m.Version, m.Type, err)
		}
	}
	return nil
}

func fitSchema(d service.Definition, m service.Message, sent []events.Envelope) error {
	file, err := asyncapi.Schema(d.Schemas, m.Type, m.Version)
	if err != nil {
		return err
	}
	if file == nil {
		return fmt.Errorf("neither the definition's Schemas nor shared/events has schemas/%s.v%d.json", m.Type, m.Version)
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
