package bonus

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/web"
)

// Rebuilt is the result of rebuilding the balances.
type Rebuilt struct {
	Accounts  int64 `json:"accounts"`
	Corrected int64 `json:"corrected"`
}

// rebuild recomputes every balance from its stream, beside live traffic.
func (a accounts) rebuild(ctx context.Context, _ struct{}, progress web.Progress) (Rebuilt, error) {
	var result Rebuilt
	err := a.scan(ctx, progress, func(page []reviewed) error {
		result.Accounts += int64(len(page))
		wrong := usersWhere(page, reviewed.mismatched)
		if len(wrong) == 0 {
			return nil
		}
		var changed []Account
		err := a.inTx(ctx, func(tx *sql.Tx) (err error) {
			changed, err = repair(ctx, tx, wrong, "")
			return err
		})
		result.Corrected += int64(len(changed))
		return err
	})
	return result, err
}
