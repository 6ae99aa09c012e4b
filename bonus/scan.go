package bonus

import (
	"context"

	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/web"
)

const scanPage = 2000

// reviewed is an account as its stream has it, beside its stored balance.
type reviewed struct {
	review
	stored *Account // nil if the projection has no row
}

func (r reviewed) mismatched() bool { return r.stored == nil || *r.stored != r.Account }

// hasProvenFault says whether a repair would change the account.
func (r reviewed) hasProvenFault() bool { return r.mismatched() || len(r.extra) > 0 }

func (r reviewed) storedBalance() int64 {
	if r.stored == nil {
		return 0
	}
	return r.stored.Balance
}

func usersWhere(page []reviewed, holds func(reviewed) bool) []string {
	var users []string
	for _, r := range page {
		if holds(r) {
			users = append(users, r.UserID)
		}
	}
	return users
}

// scan reviews every account, a page at a time, and takes no lock.
func (a accounts) scan(ctx context.Context, progress web.Progress, visit func([]reviewed) error) error {
	var after *string
	var done int64
	for {
		users, err := postgres.Select[string](ctx, a.db, `
			(SELECT user_id FROM balances WHERE $1::uuid IS NULL OR user_id > $1 ORDER BY 1 LIMIT $2)
			UNION (SELECT DISTINCT user_id FROM account_events WHERE $1::uuid IS NULL OR user_id > $1 ORDER BY 1 LIMIT $2)
			ORDER BY 1 LIMIT $2`, after, scanPage)
		if err != nil || len(users) == 0 {
			return err
		}
		page, err := reviewAccounts(ctx, a.db, users)
		if err != nil {
			return err
		}
		if err := visit(page); err != nil {
			return err
		}
		after = &users[len(users)-1]
		done += int64(len(users))
		progress(done, 0)
	}
}

// reviewAccounts reads streams and balances in one statement, so they are of one moment.
func reviewAccounts(ctx context.Context, q postgres.Querier, users []string) ([]reviewed, error) {
	type row struct {
		UserID                 string
		Balance, StoredVersion *int64
		Event                  AccountEvent // version 0 if the stream is empty
	}
	var all []reviewed
	visit := func(r row) {
		if len(all) == 0 || all[len(all)-1].UserID != r.UserID {
			next := reviewed{review: newReview(r.UserID)}
			if r.Balance != nil {
				next.stored = &Account{UserID: r.UserID, Balance: *r.Balance, Version: *r.StoredVersion}
			}
			all = append(all, next)
		}
		if r.Event.Version > 0 {
			all[len(all)-1].apply(r.Event)
		}
	}
	err := postgres.Each(ctx, q, visit, `
		SELECT u.id, b.balance, b.version, e.* FROM unnest($1::uuid[]) AS u (id)
		LEFT JOIN LATERAL (SELECT * FROM balances WHERE user_id = u.id LIMIT 1) b ON true
		CROSS JOIN LATERAL (
			SELECT `+eventColumns+` FROM account_events WHERE user_id = u.id
			UNION ALL SELECT 0, '', 0, now(), '', '', '', '', 0, ''
			WHERE NOT EXISTS (SELECT FROM account_events WHERE user_id = u.id)) e
		ORDER BY u.id, e.version`, postgres.List(users))
	return all, err
}
