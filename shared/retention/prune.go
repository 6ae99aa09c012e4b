// Package retention is about data that must not be kept for ever. To prune is to
// remove what is old. To forget is to remove what is about one person.
// docs/runbook.md says what each removes, and what it never does.
package retention

import (
	"context"
	"time"

	"example.com/bonuslab/internal/httpapi"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
)

// Prune asks a service to remove what is old and no longer needed.
type Prune struct {
	OlderThan         Age `json:"older_than" required:"" placeholder:"DURATION" help:"Such as 720h or 30d. Make it longer than the age of your oldest backup."`
	operation.Request `embed:""`
	DryRun            bool `json:"dry_run" help:"Only count."`
}

// Pruned is the result of a Prune.
type Pruned struct {
	Before time.Time `json:"before"` // nothing newer was removed
	DryRun bool      `json:"dry_run"`
	Parts  []Part    `json:"parts"`
}

// Part is what a prune did in one place.
type Part struct {
	What    string `json:"what"`
	Removed int64  `json:"removed"`
	Kept    int64  `json:"kept"`         // old enough, but still needed
	Why     string `json:"why,omitzero"` // they were kept
}

// Step prunes one place, in small pieces. It may be cut short, and run again.
type Step func(context.Context, *Run) error

// Run is a prune that is under way.
type Run struct {
	Before time.Time // remove only what is older
	DryRun bool      // count, and remove nothing

	// Spared holds the topics whose messages must stay in the outbox and on the bus, each with the reason.
	// A step may add one.
	Spared map[string]string

	parts    []Part
	done     int64
	progress httpapi.Progress
}

// Advance tells the operator that so many more rows are done.
func (r *Run) Advance(rows int64) {
	r.done += rows
	r.progress(r.done, 0)
}

// Report adds a line to the result.
func (r *Run) Report(p Part) {
	if p.Kept <= 0 {
		p.Kept = 0
		p.Why = ""
	}
	r.parts = append(r.parts, p)
}

// Job is the work behind POST /admin/prune: it records the operation in db, and runs the steps in order.
func Job(
	db postgres.Querier, record operation.Recorder, steps ...Step,
) func(context.Context, Prune, httpapi.Progress) (Pruned, error) {
	return func(ctx context.Context, p Prune, progress httpapi.Progress) (Pruned, error) {
		if p.OlderThan <= 0 {
			return Pruned{}, problem.Invalid("older_than is missing")
		}
		op, err := p.Begin("prune", "older than "+p.OlderThan.String())
		if err != nil {
			return Pruned{}, err
		}
		// The database's clock has stamped the rows.
		before, err := postgres.One[time.Time](ctx, db,
			`SELECT now() - make_interval(secs => $1)`, time.Duration(p.OlderThan).Seconds())
		if err != nil {
			return Pruned{}, err
		}
		if !p.DryRun {
			if err := record(ctx, db, op); err != nil {
				return Pruned{}, err
			}
		}

		run := &Run{Before: before, DryRun: p.DryRun, Spared: map[string]string{}, progress: progress}
		for _, step := range steps {
			if err := step(ctx, run); err != nil {
				return Pruned{}, err
			}
		}
		return Pruned{Before: before.UTC(), DryRun: p.DryRun, Parts: run.parts}, nil
	}
}
