package bonus

import (
	"context"
	"database/sql"
	"fmt"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/text"
)

// grantForKey obeys a command that says why. One reason
// is worth one grant, so it can drop a second command.
func grantForKey(ctx context.Context, tx *sql.Tx, m ledger.Message[events.KeyedGrant]) (bool, error) {
	first, err := postgres.Changed(ctx, tx, `
		INSERT INTO grant_keys VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
		m.Source, m.Data.Key, m.Data.UserID, m.Data.Amount)
	if err != nil {
		return false, err
	}
	if !first {
		return false, checkRepeat(ctx, tx, m.Source, m.Data)
	}
	cause := Cause{Type: m.Type, Source: m.Source, ID: m.ID, Key: m.Data.Key}
	return true, addGrant(ctx, tx, m.Data.UserID, m.Data.Amount, cause)
}

// checkRepeat parks the message if its key has paid for something else.
func checkRepeat(ctx context.Context, tx *sql.Tx, source string, asked events.KeyedGrant) error {
	paid, err := postgres.One[events.KeyedGrant](ctx, tx, `
		SELECT user_id, amount, key FROM grant_keys WHERE source = $1 AND key = $2`, source, asked.Key)
	if err != nil {
		return err
	}
	if paid != asked {
		return ledger.Permanent(fmt.Errorf("the key %s has granted %d to user %s; another grant needs another key",
			text.Quote(paid.Key), paid.Amount, paid.UserID))
	}
	return nil
}
