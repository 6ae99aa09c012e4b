package bonus

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/eventstore"
	"example.com/bonuslab/shared/web"
)

// reviewed is what the event store has found of an account, and the review of its grants.
type reviewed struct {
	eventstore.Checked[Account]
	review
}

// reviewAll visits every account, a page at a time, and takes no lock.
func reviewAll(ctx context.Context, db *sql.DB, progress web.Progress, visit func([]reviewed) error) error {
	reviews := map[string]review{} // of the current page
	see := func(e AccountEvent) {
		r := reviews[e.Stream]
		r.note(e)
		reviews[e.Stream] = r
	}
	var done int64
	return accounts.Scan(ctx, db, see, func(checked []eventstore.Checked[Account]) error {
		page := make([]reviewed, len(checked))
		for i, account := range checked {
			page[i] = reviewed{Checked: account, review: reviews[account.ID]}
		}
		clear(reviews)
		done += int64(len(page))
		defer progress(done, 0)
		return visit(page)
	})
}
