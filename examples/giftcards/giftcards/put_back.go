package giftcards

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/eventstore"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/service"
)

// putBackAs says how a message that the service has sent becomes an event again, after a restore.
func putBackAs(messageType string, eventType eventstore.Type) service.OwnEvent {
	putBack := func(ctx context.Context, tx *sql.Tx, m ledger.Message[CardUsed]) error {
		return cards.PutBack(ctx, tx, CardEvent{
			Header: eventstore.Header{Stream: m.Data.CardID, Version: m.Data.Version, At: m.Time},
			Type:   eventType,
			Amount: m.Data.Amount,
		})
	}
	return service.PutBack(messageType, ledger.Readers[CardUsed]{1: ledger.ReadJSON[CardUsed]}, putBack)
}
