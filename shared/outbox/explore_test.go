package outbox

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"testing"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/postgres"
)

func TestInEveryScheduleAMessageIsPublishedIfAndOnlyIfItsTransactionCommits(t *testing.T) {
	t.Parallel()
	const user = "00000000-0000-4000-8000-000000000001"
	explore.Test(t, explore.Subject{
		Migrate: func(ctx context.Context, db *sql.DB) error {
			return errors.Join(Migrate(ctx, db), postgres.Exec(ctx, db, `CREATE TABLE users (id uuid)`))
		},
		Send: func(ctx context.Context, p *explore.Process) error {
			return postgres.InTx(ctx, p.DB, func(tx *sql.Tx) error {
				e, err := events.New("/test", events.UserRegisteredType, 2, events.UserRegistered{UserID: user})
				return errors.Join(err, postgres.Exec(ctx, tx, `INSERT INTO users VALUES ($1)`, user), Add(ctx, tx, e))
			})
		},
		Background: func(ctx context.Context, p *explore.Process) error {
			f := newForwarder(newOutbox(p.DB, p.Publisher, Config{Log: slog.New(slog.DiscardHandler)}))
			if _, err := f.forwardBatch(ctx, newMessages); err != nil || len(f.failed) == 0 {
				return err
			}
			return errors.New("the topic needs another try")
		},
		Rule: explore.Rule{
			SQL:  `SELECT (SELECT count(*) FROM users) = (SELECT count(DISTINCT id) FROM explore.published)`,
			Want: "true",
		},
		Bounds: explore.Bounds{Failures: 2},
	})
}
