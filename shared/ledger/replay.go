package ledger

import (
	"context"
	"fmt"
	"strings"
	"time"

	"example.com/bonuslab/internal/httpapi"
	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
)

// Replay asks for kept messages to be processed again by one consumer.
type Replay struct {
	Consumer          string `json:"consumer" required:"" placeholder:"C" help:"The contract, such as members@2."`
	operation.Request `embed:""`
	Selection         `embed:""`

	Parked bool            `json:"parked" help:"The open parked items of every version of that contract."`
	All    bool            `json:"all" help:"Every kept message."`
	Since  *operation.Time `json:"since" placeholder:"TIME" help:"Only those first received then or later: 2026-01-05, 2026-01-05T10:00:00Z or 2h."`
	Until  *operation.Time `json:"until" placeholder:"TIME" help:"Only those first received before then."`
	Rate   int             `json:"rate" placeholder:"N" help:"At most this many messages a second."`
	DryRun bool            `json:"dry_run" help:"Predict the decisions, and change nothing."`
}

// Replayed is the result of a Replay.
type Replayed struct {
	Consumer  string             `json:"consumer"`
	Effect    EffectKind         `json:"effect"`
	DryRun    bool               `json:"dry_run"`
	Decisions map[Decision]int64 `json:"decisions"`
	// Effective names, in a dry run, the first limits.Listed messages that would have an effect.
	Effective []Selection `json:"would_take_effect,omitzero"`
	// Gone says what prune and forget have put out of a replay's reach.
	Gone []string `json:"gone,omitempty"`
}

func (l *Ledger) replay(ctx context.Context, r Replay, progress httpapi.Progress) (result Replayed, err error) {
	which, err := r.check()
	if err != nil {
		return result, err
	}
	op, err := r.Begin("replay", which+" into "+r.Consumer)
	if err != nil {
		return result, err
	}
	c, err := l.replayable(r.Consumer)
	if err != nil {
		return result, err
	}
	history, err := l.history(ctx, c, r)
	if err != nil {
		return result, err
	}
	gone, err := l.goneFor(ctx, c.eventType, r.Selection)
	if err != nil {
		return result, err
	}
	if history.total == 0 && r.Selection != (Selection{}) {
		return result, problem.NotFound(strings.Join(append([]string{"the inbox has no " + c.eventType + " message for " + which}, gone...), "; "))
	}
	result = Replayed{Consumer: c.name, Effect: c.effect, DryRun: r.DryRun, Decisions: map[Decision]int64{}, Gone: gone}
	process := func(ctx context.Context, b batch) ([]*outcome, error) { return b.process(ctx) }
	if r.DryRun {
		dryRun := dryRun{l, op.ID}
		defer dryRun.close(ctx)
		process = dryRun.process
	} else {
		err = RecordOperation(ctx, l.db, op)
	}
	if err != nil {
		return result, err
	}
	began, done, fits := time.Now(), int64(0), limits.BatchMessages
	err = history.each(ctx, func(deliveries []*delivery) error {
		if r.Rate > 0 {
			wait.Pause(ctx, time.Until(began.Add(time.Duration(done)*time.Second/time.Duration(r.Rate))), nil)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		for _, d := range deliveries {
			d.replayed, d.Operation = true, &op
		}
		outcomes, err := process(ctx, batch{ledger: l, deliveries: deliveries, consumers: []*consumer{c}, fits: &fits})
		for _, o := range outcomes {
			result.Decisions[o.decision]++
			if r.DryRun && o.decision == Recorded && len(result.Effective) < limits.Listed {
				result.Effective = append(result.Effective, Selection{o.Source, o.ID, o.about})
			}
		}
		done += int64(len(outcomes))
		progress(done, history.total)
		return err
	})
	return result, err
}

// check returns what the request selects, in words.
func (r *Replay) check() (string, error) {
	named := r.Selection != Selection{}
	switch {
	case r.Rate < 0:
		return "", problem.Invalid("--rate must not be negative")
	case r.Since != nil && r.Until != nil && !r.Since.SQL().Before(*r.Until.SQL()):
		return "", problem.Invalid("--since must be before --until")
	case r.All && !r.Parked && !named:
		return "all messages", nil
	case r.Parked && !r.All && !named:
		return "parked items", nil
	case r.All || r.Parked || !named:
		return "", problem.Invalid("choose the messages with one of --source and --id, --user, --parked and --all")
	}
	if err := r.Selection.check(); err != nil || r.User != "" {
		return "user " + text.Quote(r.User), err
	}
	return fmt.Sprintf("source %s, id %s", text.Quote(r.Source), text.Quote(r.ID)), nil
}

// replayable refuses a consumer that a replay could make act twice.
func (l *Ledger) replayable(name string) (*consumer, error) {
	c, err := l.findEnabled(name)
	switch {
	case err != nil:
		return nil, err
	case c.unguarded:
		return nil, problem.Conflict("replay refused: " + c.name + " checks no receipts, so it would act on every message again")
	case c.effect == ExternalEffect && !c.idempotent:
		return nil, problem.Conflict("replay refused: " + c.name + " calls a receiver that has no idempotency contract, so a replay could act twice; " +
			"its owner, " + c.owner + ", resolves its parked calls")
	}
	return c, nil
}
