package service_test

import (
	"database/sql"
	"fmt"
	"net/http"
	"testing"
	"testing/fstest"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/outbox"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/servicetest"
)

func shopWithSchema(schema string) service.Definition {
	return service.Definition{
		Name:      "shop",
		Publishes: []service.Message{{Type: "order.paid", Version: 1}, {Type: events.BonusSpentType, Version: 1}},
		Schemas:   fstest.MapFS{"schemas/order.paid.v1.json": {Data: []byte(schema)}},
	}
}

func TestAServiceServesItsMessagesWithItsOwnSchemasAndTheSharedOnes(t *testing.T) {
	t.Parallel()
	s := servicetest.New(t).Start(shopWithSchema("\ufeff{\r\n\t" +
		`"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "no",` +
		`"properties": {"total": {"$ref": "#/$defs/money"}}, "$defs": {"money": {"type": "integer"}}}`))
	status, document := s.Do(http.MethodGet, "/asyncapi.yaml", "")
	Equal(t, "the status", status, http.StatusOK)
	Contains(t, document, "asyncapi: 3.0.0", "send.order.paid:", `title: "no"`,
		"#/components/schemas/order.paid.v1/$defs/money", "The data of bonus.spent, version 1")

	Refused(t, s.TryStart(shopWithSchema(`{"type": }`)), "schemas/order.paid.v1.json: invalid JSON")
	Refused(t, s.TryStart(shopWithSchema(`{"$ref": "money.json"}`)), "a $ref to another file")
}

// complaints is a test whose errors can be looked at.
type complaints struct {
	testing.TB
	said string
}

func (c *complaints) Error(args ...any) { c.said += fmt.Sprint(args...) }

func TestATestFailsForAMessageThatTheDocumentDoesNotDescribe(t *testing.T) {
	t.Parallel()
	for version, complaint := range map[int]string{
		1: "missing property 'total'",
		3: "has schemas/order.paid.v3.json",
		2: `add {Type: "order.paid", Version: 2} to Publishes`,
	} {
		seen := &complaints{TB: t}
		shop := shopWithSchema(`{"required": ["total"]}`)
		shop.Publishes = append(shop.Publishes, service.Message{Type: "order.paid", Version: 3})
		s := servicetest.New(seen).Start(shop)
		paid := outbox.Message{Source: "/shop", Type: "order.paid", Version: version, Data: events.BonusGrant{UserID: "a"}}
		Check(t, postgres.InTx(t.Context(), s.DB, func(tx *sql.Tx) error { return outbox.Send(t.Context(), tx, paid) }))
		s.Stop()
		Contains(t, seen.said, complaint)
	}
}
