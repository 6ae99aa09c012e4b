package bonus

import (
	"context"

	"example.com/bonuslab/shared/web"
)

// Rebuilt is the result of rebuilding the balances.
type Rebuilt struct {
	Accounts  int64 `json:"accounts"`
	Corrected int64 `json:"corrected"`
}

// rebuild recomputes every balance from its stream, beside live traffic.
func (r routes) rebuild(ctx context.Context, _ struct{}, progress web.Progress) (Rebuilt, error) {
	report, err := accounts.Rebuild(ctx, r.db, progress)
	return Rebuilt{Accounts: report.Streams, Corrected: report.Corrected}, err
}
