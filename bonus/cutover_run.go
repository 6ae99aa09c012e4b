package bonus

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/shared/web"
)

// Cutover asks for step 2 of the move from commands to events: everyone whom a
// command has paid is entered in the table that the event handler checks.
type Cutover struct {
	operation.Request `embed:""`
	DryRun            bool `json:"dry_run" help:"Only count the users."`
}

// CutoverResult counts each user that bonus knows of once, by the welcome grants that stand.
type CutoverResult struct {
	Paid      int64 `json:"paid"`
	Unpaid    int64 `json:"unpaid"`
	PaidTwice int64 `json:"paid_twice"` // or more often
	DryRun    bool  `json:"dry_run"`
}

type cutoverStep struct {
	db      *sql.DB
	variant variant.Variant // that this replica runs
}

func (c cutoverStep) run(ctx context.Context, request Cutover, progress web.Progress) (CutoverResult, error) {
	op, err := request.Begin("cutover", "from commands to events")
	if err != nil {
		return CutoverResult{}, err
	}
	if request.DryRun {
		result, err := c.countWelcomes(ctx, progress, func(context.Context, []string) error { return nil })
		result.DryRun = true
		return result, err
	}
	move, err := variant.ReadMove(ctx, c.db)
	if err != nil {
		return CutoverResult{}, err
	}
	if c.variant != variant.Event || move.From == "" {
		return CutoverResult{}, problem.Conflict("cutover refused: this replica was not started for it; " +
			"if the database has had commands, first run bonus serve --variant event --from VARIANT")
	}
	if err := c.raiseFence(ctx, op); err != nil {
		return CutoverResult{}, err
	}
	result, err := c.countWelcomes(ctx, progress, c.enterAsPaid)
	if err != nil {
		return CutoverResult{}, err
	}
	return result, variant.Switch(ctx, c.db)
}

// raiseFence turns on the trigger cutover_fence. The lock waits for the grants that
// have passed it already. So each grant is either there for the scan, or seen by the trigger.
func (c cutoverStep) raiseFence(ctx context.Context, op operation.Operation) error {
	return postgres.InLockedTx(ctx, c.db, `account_events IN SHARE MODE`, func(tx *sql.Tx) error {
		if err := postgres.Exec(ctx, tx, `INSERT INTO cutover_begun DEFAULT VALUES ON CONFLICT DO NOTHING`); err != nil {
			return err
		}
		return ledger.RecordOperation(ctx, tx, op)
	})
}

func (c cutoverStep) enterAsPaid(ctx context.Context, users []string) error {
	return postgres.InTxUntilNoDeadlock(ctx, c.db, func(tx *sql.Tx) error {
		return postgres.Exec(ctx, tx, `
			INSERT INTO users_who_received_bonus SELECT unnest($1::uuid[]) ON CONFLICT DO NOTHING`, postgres.List(users))
	})
}

// countWelcomes passes on, a page at a time, the users who have had a welcome grant, whether or not they have spent it.
func (c cutoverStep) countWelcomes(
	ctx context.Context, progress web.Progress, enter func(ctx context.Context, paid []string) error,
) (CutoverResult, error) {
	var result CutoverResult
	err := reviewAll(ctx, c.db, progress, func(page []reviewed) error {
		var paid []string
		for _, r := range page {
			switch len(r.welcomes) {
			case 0:
				result.Unpaid++
				continue
			case 1:
				result.Paid++
			default:
				result.PaidTwice++
			}
			paid = append(paid, r.ID)
		}
		return enter(ctx, paid)
	})
	if err != nil {
		return CutoverResult{}, err
	}
	parked, err := c.countParkedWithoutAccount(ctx)
	result.Unpaid += parked
	return result, err
}

// countParkedWithoutAccount counts the users of whom bonus has nothing but a parked message.
func (c cutoverStep) countParkedWithoutAccount(ctx context.Context) (int64, error) {
	return postgres.One[int64](ctx, c.db, `
		SELECT count(DISTINCT subject) FROM ledger_parked p JOIN ledger_inbox i ON i.number = p.inbox
		WHERE state = 'open' AND source = $1 AND subject NOT IN (
			SELECT user_id::text FROM balances
			WHERE user_id = CASE WHEN subject ~ '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$' THEN subject::uuid END)`,
		events.RegistrationSource)
}
