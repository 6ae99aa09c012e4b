package bonus

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/eventstore"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/service"
)

// Grants come back after a restore because bonus reads their messages again. Spends come back from its own.
var spends = service.PutBack(events.BonusSpentType,
	ledger.Readers[events.BonusSpent]{1: events.BonusSpentV1}, putSpendBack)

// putSpendBack does not look at the balance: the shop has had its 200.
func putSpendBack(ctx context.Context, tx *sql.Tx, m ledger.Message[events.BonusSpent]) error {
	return accounts.PutBack(ctx, tx, AccountEvent{
		Header: eventstore.Header{Stream: m.Data.UserID, Version: m.Data.Version, At: m.Time},
		Type:   Spent,
		Amount: m.Data.Amount,
		Cause:  Cause{Type: m.Type, Source: m.Source, ID: m.ID},
	})
}
