// Package removal takes messages off a bus, and never one that a group has yet to read.
package removal

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"example.com/bonuslab/internal/inspect"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/retention"
	"example.com/bonuslab/shared/text"
)

// Topic is one topic of a bus.
type Topic struct {
	Bus   inspect.Bus
	Name  string
	Group string // unless empty, a group that counts as a reader even before it has joined
}

// Prune removes the old messages that every group has read.
func (t Topic) Prune(ctx context.Context, run *retention.Run) error {
	part := retention.Part{What: "bus, " + t.Name, Why: run.Spared[t.Name]}
	old, err := t.Bus.Oldest(ctx, t.Name, run.Before, math.MaxInt64)
	if errors.Is(err, errors.ErrUnsupported) { // a user's own bus has its own retention
		return nil
	}
	part.Kept = old.Messages
	if err == nil && part.Why == "" && old.Messages > 0 {
		err = t.pruneRead(ctx, run, old, &part)
	}
	run.Report(part)
	return t.explain(ctx, "prune", err)
}

func (t Topic) pruneRead(ctx context.Context, run *retention.Run, old inspect.Span, part *retention.Part) (err error) {
	var read int64
	if read, part.Why, err = t.readUntil(ctx, old.Last); err != nil {
		return err
	}
	left, err := t.Bus.Oldest(ctx, t.Name, run.Before, read)
	if err != nil || run.DryRun {
		part.Removed, part.Kept = left.Messages, old.Messages-left.Messages
		return err
	}
	// The groups are asked again before each piece: one may join, or rewind.
	for at := left.First - 1; at < min(left.Last, read); {
		piece := min(left.Last, read, at+limits.BatchMessages) - at
		if at += piece; err == nil {
			err = t.Bus.Prune(ctx, t.Name, at)
		}
		if err == nil {
			read, part.Why, err = t.readUntil(ctx, old.Last)
		}
		if err != nil {
			return err
		}
		run.Advance(piece)
	}
	left, err = t.Bus.Oldest(ctx, t.Name, run.Before, old.Last)
	part.Removed, part.Kept = old.Messages-left.Messages, left.Messages
	return err
}

// readUntil is the position up to which every group has read, at most wanted. If it is less, why names who holds it back.
func (t Topic) readUntil(ctx context.Context, wanted int64) (position int64, why string, _ error) {
	acked, err := t.Bus.Acked(ctx, t.Name)
	if err != nil {
		return 0, "", err
	}
	if _, joined := acked[t.Group]; t.Group != "" && !joined {
		acked[t.Group] = 0
	}
	if len(acked) == 0 {
		return 0, "no group reads this topic yet", nil
	}
	maps.DeleteFunc(acked, func(_ string, position int64) bool { return position >= wanted })
	if len(acked) == 0 {
		return wanted, "", nil
	}
	behind := text.Short(strings.Join(slices.Sorted(maps.Keys(acked)), " and the group "), 300)
	return slices.Min(slices.Collect(maps.Values(acked))), "not yet read by the group " + behind, nil
}

// explain shows the operator a bus's error, which would otherwise be only in the service's log.
func (t Topic) explain(ctx context.Context, verb string, err error) error {
	if _, explained := errors.AsType[*problem.Problem](err); err == nil || explained || ctx.Err() != nil {
		return err
	}
	return problem.Conflict(fmt.Sprintf("cannot %s the bus's topic %s: %s; it is safe to run this again", verb, t.Name, text.Short(err.Error(), 300)))
}
