package explore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
)

// This file has what a subject with a Ledger needs beyond a handler.

func (s Subject) newLedger(ctx context.Context, p *Process) (*ledger.Ledger, error) {
	config := s.Ledger(p)
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	config.SkipPauses = true
	if p.run != nil {
		config.Clock = p.run.clock
	}
	return ledger.New(ctx, p.DB, config)
}

// installLedger makes its tables, and notes which contracts run, and whether one makes external calls.
func (s *search) installLedger(ctx context.Context, db *sql.DB, url string) error {
	p := &Process{DB: db, URL: url}
	p.Publisher = publisher{process: p}
	defer p.cleanUp()
	l, err := s.newLedger(ctx, p)
	if err != nil {
		return err
	}
	s.ledgerTypes = l.Types()

	type contract struct {
		Name   string
		Effect ledger.EffectKind
	}
	return postgres.Each(ctx, db, func(c contract) {
		s.contracts = append(s.contracts, c.Name)
		s.ledgerCalls = s.ledgerCalls || c.Effect == ledger.ExternalEffect
	}, `SELECT name, effect FROM ledger_contracts`)
}

// planQueueWork adds the background work to a run whose ledger has something in a queue.
func (r *run) planQueueWork(ctx context.Context) error {
	if r.search.Ledger == nil || !r.jobEnded {
		return nil
	}
	queued, err := postgres.One[bool](ctx, r.db.Pool,
		`SELECT EXISTS (SELECT FROM ledger_queue WHERE consumer = ANY ($1))`, postgres.List(r.search.contracts))
	if err != nil || !queued {
		return err
	}
	r.hasQueued = true
	worksOnIt := func(c consumer) bool { return c.hasJob() && c.job.isBackground() }
	if !r.any(worksOnIt) {
		r.planBackground()
	}
	return nil
}

// workOffLedgersQueues first lets the time pass that a handler has asked for with ledger.Later.
// If one asks again, the job fails: it comes again after the other jobs, but not for ever.
func (p *Process) workOffLedgersQueues(ctx context.Context) error {
	r := p.run
	if !r.hasQueued {
		return nil
	}
	last, err := r.lastToWait(ctx)
	if err != nil {
		return err
	}
	if last != nil {
		// A handler that polls must soon reach its date.
		pause := max(last.Due.Sub(r.clock.Now()), 7*min(r.waited, 365*24*time.Hour))
		r.waited += pause
		r.clock.Advance(pause)
	}

	if err := p.explored.WorkOffQueues(ctx); err != nil {
		return err
	}
	last, err = r.lastToWait(ctx)
	if err != nil || last == nil {
		return err
	}
	return errors.New(last.Why)
}

// putOff is a delivery in a ledger's queue whose time has yet to come.
type putOff struct {
	Due time.Time
	Why string
}

// lastToWait is nil if there is none. Asking is no step of a process.
func (r *run) lastToWait(ctx context.Context) (*putOff, error) {
	found, err := postgres.Select[putOff](ctx, r.db.Pool, `
		SELECT due_at, last_error FROM ledger_queue WHERE consumer = ANY ($1) AND due_at > $2
		ORDER BY due_at DESC, number LIMIT 1`, postgres.List(r.search.contracts), r.clock.Now())
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return &found[0], nil
}

const owedCalls = `state IN ('pending', 'calling')`

// leasesRunOut also makes retries due. As a block, it commits within its own step.
const leasesRunOut = `DO $$ BEGIN UPDATE ledger_intents SET due_at = '-infinity' WHERE ` + owedCalls + `; END $$`

// makeLedgersCalls makes the owed calls, in as many rounds as that takes.
func (p *Process) makeLedgersCalls(ctx context.Context) error {
	for p.run.search.ledgerCalls {
		owed, err := postgres.One[bool](ctx, p.run.db.Pool, `SELECT EXISTS (SELECT FROM ledger_intents WHERE `+owedCalls+`)`)
		if err != nil || !owed {
			return err
		}
		if err := postgres.Exec(ctx, p.DB, leasesRunOut); err != nil {
			return err
		}
		if err := p.explored.MakeCalls(ctx); err != nil {
			return err
		}
	}
	return nil
}

// findParked describes a message that the ledger has parked, or returns nil.
// A call whose outcome is unknown is for the rule to judge.
func findParked(ctx context.Context, db *sql.DB) (*diagnosis, error) {
	type parked struct{ Consumer, Decision, Reason string }
	item, err := postgres.One[parked](ctx, db, `
		SELECT consumer, decision, reason FROM ledger_parked
		WHERE state = 'open' AND decision <> $1 ORDER BY number LIMIT 1`,
		ledger.ManualDecision)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	says := fmt.Sprintf("%s parked a message as %s: %s. If that is meant, set Rule.MayPark.",
		item.Consumer, item.Decision, item.Reason)
	return diagnosed(Parks, says).withDetail(item.Reason), nil
}
