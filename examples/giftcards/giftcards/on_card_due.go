package giftcards

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/ledger"
)

func onCardDue(ctx context.Context, tx *sql.Tx, m ledger.Message[CardDue]) (bool, error) {
	_, appended, err := cards.Update(ctx, tx, m.Data.CardID, Card.expire)
	return len(appended) > 0, err
}
