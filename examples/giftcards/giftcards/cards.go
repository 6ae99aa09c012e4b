package giftcards

import (
	_ "embed"

	"example.com/bonuslab/shared/eventstore"
)

var cards = eventstore.Streams[Card, CardEvent]{
	Table:  "card_events",
	States: "cards",
	Key:    "card_id",
	Types:  []eventstore.Type{Issued, Redeemed, Refunded, Expired},
	Apply:  Card.apply,
	Rules:  cardRules,
}

//go:embed card.go
var cardRules string
