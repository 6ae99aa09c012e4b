package explore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
)

// This file has what a subject with a Ledger needs beyond a handler.

func (s Subject) newLedger(ctx context.Context, p *Process, db *sql.DB) (*ledger.Ledger, error) {
	config := s.Ledger(p)
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	return ledger.New(ctx, db, config)
}

// installLedger makes its tables, and says whether a contract makes external calls.
func (s Subject) installLedger(ctx context.Context, db *sql.DB) (makesCalls bool, err error) {
	p := &Process{DB: db}
	p.Publisher = publisher{process: p}
	if _, err := s.newLedger(ctx, p, db); err != nil {
		return false, err
	}
	return postgres.One[bool](ctx, db,
		`SELECT EXISTS (SELECT FROM ledger_contracts WHERE effect = $1)`, ledger.ExternalEffect)
}

func (p *Process) buildLedger(ctx context.Context) (message.NoPublishHandlerFunc, error) {
	l, err := p.run.search.newLedger(ctx, p, p.DB)
	if err != nil {
		return nil, err
	}
	return l.Receive, nil
}

// timePasses lets leases run out, and makes retries due.
const timePasses = `UPDATE ledger_intents SET due_at = '-infinity' WHERE state IN ('pending', 'calling')`

// makeLedgersCalls makes the owed calls, in as many rounds as that takes.
func (p *Process) makeLedgersCalls(ctx context.Context) error {
	for p.run.search.ledgerCalls {
		owed, err := postgres.Changed(context.WithValue(ctx, oneStep{}, true), p.DB, timePasses)
		if err != nil || !owed {
			return err
		}
		if err := p.ledger.MakeCalls(ctx); err != nil {
			return err
		}
	}
	return nil
}

// findParked describes a message that the ledger has parked, or returns "".
// A call whose outcome is unknown is for the rule to judge.
func findParked(ctx context.Context, db *sql.DB) (string, error) {
	type parked struct{ Consumer, Decision, Reason string }
	item, err := postgres.One[parked](ctx, db, `
		SELECT consumer, decision, reason FROM ledger_parked
		WHERE state = 'open' AND decision <> $1 ORDER BY number LIMIT 1`,
		ledger.ManualDecision)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%s parked a message as %s: %s. If that is meant, set Rule.MayPark.",
		item.Consumer, item.Decision, item.Reason), nil
}
