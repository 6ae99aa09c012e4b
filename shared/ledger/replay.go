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

func (l *Ledger) replay(ctx context.Context, r Replay, progress httpapi.Progress) (Replayed, error) {
	which, err := r.check()
	if err != nil {
		return Replayed{}, err
	}
	op, err := r.Begin("replay", which+" into "+r.Consumer)
	if err != nil {
		return Replayed{}, err
	}
	c, err := l.replayable(r.Consumer)
	if err != nil {
		return Replayed{}, err
	}
	history, err := l.history(ctx, c, r)
	if err != nil {
		return Replayed{}, err
	}
	gone, err := l.goneFor(ctx, c.eventType, r.Selection)
	if err != nil {
		return Replayed{}, err
	}
	if history.total == 0 && r.Selection != (Selection{}) {
		why := append([]string{"the inbox has no " + c.eventType + " message for " + which}, gone...)
		return Replayed{}, problem.NotFound(strings.Join(why, "; "))
	}

	job := replaying{
		history:  history,
		op:       op,
		progress: progress,
		result:   Replayed{Consumer: c.name, Effect: c.effect, DryRun: r.DryRun, Gone: gone},
	}
	err = job.run(ctx)
	return job.result, err
}

// replaying is a Replay that has begun.
type replaying struct {
	history  history
	op       operation.Operation
	progress httpapi.Progress
	result   Replayed
	done     int64
}

func (j *replaying) run(ctx context.Context) error {
	j.result.Decisions = map[Decision]int64{}
	if j.result.DryRun {
		dry := dryRun{Ledger: j.history.Ledger, id: j.op.ID}
		defer dry.close(ctx)
		return j.processAll(ctx, dry.predict)
	}
	if err := RecordOperation(ctx, j.history.db, j.op); err != nil {
		return err
	}
	return j.processAll(ctx, tryForReal)
}

func (j *replaying) processAll(ctx context.Context, try tryFunc) error {
	began := time.Now()
	size := batchSize(limits.BatchMessages)
	return j.history.each(ctx, func(deliveries []*delivery) error {
		if rate := j.history.request.Rate; rate > 0 {
			due := began.Add(time.Duration(j.done) * time.Second / time.Duration(rate))
			wait.Pause(ctx, time.Until(due), nil)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		for _, d := range deliveries {
			d.replayed = true
			d.Operation = &j.op
		}
		b := batch{
			ledger:     j.history.Ledger,
			deliveries: deliveries,
			consumers:  []*consumer{j.history.consumer},
			origin:     fromCaller,
		}
		outcomes, err := b.decideAll(ctx, &size, try)
		j.count(outcomes)
		return err
	})
}

// tryForReal lets a transaction finish even if the operator has left.
func tryForReal(ctx context.Context, b batch) ([]*outcome, error) {
	return b.tryOnce(context.WithoutCancel(ctx))
}

func (j *replaying) count(outcomes []*outcome) {
	for _, o := range outcomes {
		j.result.Decisions[o.decision]++
		if j.result.DryRun && o.decision == Recorded && len(j.result.Effective) < limits.Listed {
			j.result.Effective = append(j.result.Effective, Selection{Source: o.Source, ID: o.ID, User: o.about})
		}
	}
	j.done += int64(len(outcomes))
	j.progress(j.done, j.history.total)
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
	if err := r.Selection.check(); err != nil {
		return "", err
	}
	if r.User != "" {
		return "user " + text.Quote(r.User), nil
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
		return nil, problem.Conflict("replay refused: " + c.name +
			" checks no receipts, so it would act on every message again")
	case c.effect == ExternalEffect && !c.idempotent:
		return nil, problem.Conflict("replay refused: " + c.name +
			" calls a receiver that has no idempotency contract, so a replay could act twice; " +
			"its owner, " + c.owner + ", resolves its parked calls")
	}
	return c, nil
}
