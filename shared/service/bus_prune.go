package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/retention"
	"example.com/bonuslab/shared/text"
)

// busTopic takes messages off one topic, and never one that a group has yet to read.
type busTopic struct {
	bus   bus.Bus
	name  string
	group string // unless empty, a group that counts as a reader even before it has joined
}

// prune removes the old messages that every group has read.
func (t busTopic) prune(ctx context.Context, run *retention.Run) error {
	if t.name == events.UserForgottenType { // a service that starts later, or is restored, must still read those
		return nil
	}
	old, err := t.bus.Oldest(ctx, t.name, run.Before, math.MaxInt64)
	if err != nil {
		return t.explain(ctx, "prune", err)
	}
	part := retention.Part{What: "bus, " + t.name, Kept: old.Messages, Why: run.Spared[t.name]}
	if part.Why == "" && old.Messages > 0 {
		part.Removed, part.Why, err = t.pruneRead(ctx, run, old)
		if err != nil {
			return t.explain(ctx, "prune", err)
		}
		part.Kept -= part.Removed
	}
	part.Kept += old.Blocked
	part.Why = cmp.Or(part.Why, "behind a message that is stamped with a newer time")
	run.Report(part)
	return nil
}

// pruneRead says how many of the old messages it has removed, and why it has kept the others.
func (t busTopic) pruneRead(ctx context.Context, run *retention.Run, old bus.Span) (int64, string, error) {
	read, why, err := t.readUntil(ctx, old.Last)
	if err != nil {
		return 0, "", err
	}
	removable, err := t.bus.Oldest(ctx, t.name, run.Before, read)
	if err != nil || run.DryRun {
		return removable.Messages, why, err
	}
	for done := removable.First - 1; done < min(removable.Last, read); {
		until := min(removable.Last, read, done+limits.BatchMessages)
		if err := t.bus.Prune(ctx, t.name, until); err != nil {
			return 0, "", err
		}
		run.Advance(until - done)
		done = until

		// The groups are asked again before each piece: one may join, or rewind.
		read, why, err = t.readUntil(ctx, old.Last)
		if err != nil {
			return 0, "", err
		}
	}
	left, err := t.bus.Oldest(ctx, t.name, run.Before, old.Last)
	return old.Messages - left.Messages, why, err
}

// readUntil is the position up to which every group has read, at most wanted.
// If it is less, why names who holds it back.
func (t busTopic) readUntil(ctx context.Context, wanted int64) (position int64, why string, err error) {
	acked, err := t.bus.Acked(ctx, t.name)
	if err != nil {
		return 0, "", err
	}
	if _, joined := acked[t.group]; t.group != "" && !joined {
		acked[t.group] = 0
	}
	if len(acked) == 0 {
		return 0, "no group reads this topic yet", nil
	}
	maps.DeleteFunc(acked, func(_ string, position int64) bool { return position >= wanted })
	if len(acked) == 0 {
		return wanted, "", nil
	}
	behind := strings.Join(slices.Sorted(maps.Keys(acked)), " and the group ")
	return slices.Min(slices.Collect(maps.Values(acked))), "not yet read by the group " + text.Short(behind, 300), nil
}

// explain shows the operator a bus's error, which would otherwise be only in the service's log.
func (t busTopic) explain(ctx context.Context, verb string, err error) error {
	_, explained := errors.AsType[*problem.Problem](err)
	if err == nil || explained || ctx.Err() != nil {
		return err
	}
	return problem.Conflict(fmt.Sprintf("cannot %s the bus's topic %s: %s; it is safe to run this again",
		verb, t.name, text.Short(err.Error(), 300)))
}
