package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/workshop/internal/judge"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/scenario"
	"example.com/bonuslab/workshop/stack"
)

// Your lane runs the handler in a participant's file. After each save it starts on
// empty databases, and repeats all that the other lanes have done. It does so at its
// own pace, so that a handler which hangs holds up nobody else.

var yourCast = scenario.Cast{Label: "yours", Guard: "guard: up to you"}

// yours is the state of that lane.
type yours struct {
	On      bool   `json:"on"`
	File    string `json:"file"`
	Status  status `json:"status"`
	Problem string `json:"problem"`

	Breakdown string `json:"breakdown"` // why the handler cannot finish even one message

	Searching bool          `json:"searching"` // for a counterexample
	Report    *judge.Report `json:"report"`    // of the search on this build

	source   string
	lane     *scenario.Play
	repeated int // actions of the board's history
}

type status string

const (
	absent   status = "absent"   // it cannot run here
	building status = "building" // also while it is off
	broken   status = "broken"   // the file does not compile
	built    status = "built"
)

func (l *lab) runYours(ctx context.Context, file handlerFile) error {
	for ctx.Err() == nil {
		on := l.look().Yours.On
		source, unread := file.read()
		l.change(func(b *board) {
			b.Yours = yours{On: b.Yours.On, File: file.name, Status: building, source: source}
		})

		unchanged := func() bool {
			now, err := file.read()
			return now == source && (err == nil) == (unread == nil) && l.look().Yours.On == on
		}
		while(ctx, unchanged, func(ctx context.Context) {
			switch {
			case unread != nil:
				l.markBroken(ctx, unread)
			case on:
				l.markBroken(ctx, l.buildAndRun(ctx, file, source))
			}
		})
	}
	return nil
}

// markBroken shows why your lane does not run. It ignores a nil error, and one that comes after ctx has ended.
func (l *lab) markBroken(ctx context.Context, err error) {
	if err == nil || ctx.Err() != nil {
		return
	}
	l.change(func(b *board) {
		b.Yours.Status = broken
		b.Yours.Problem = err.Error()
	})
}

// buildAndRun returns when ctx ends, or at once if the build fails.
func (l *lab) buildAndRun(ctx context.Context, file handlerFile, source string) error {
	folder, err := os.MkdirTemp("", "bonuslab-lane-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	program, err := file.build(ctx, source, folder)
	if err != nil {
		return err
	}
	l.change(func(b *board) { b.Yours.Status = built })

	var searches sync.WaitGroup
	defer searches.Wait()
	searches.Go(func() { l.lookForBreakdown(ctx, program) })
	searches.Go(func() { l.searchOnRequest(ctx, program) })

	for ctx.Err() == nil {
		b := l.look()
		sameLanes := func() bool { return l.look().Generation == b.Generation }
		while(ctx, sameLanes, func(ctx context.Context) {
			l.problem(ctx, nil)
			if b.playing.Story == nil {
				l.problem(ctx, l.follow(ctx, program, b.round))
			}
		})
	}
	return nil
}

// follow runs the program as the bonus service of a new lane, and repeats the history of a round until ctx ends.
func (l *lab) follow(ctx context.Context, program string, of round) error {
	config := stack.Config{Options: bonus.Options{ReceiptsOff: true}, Plug: process.ExercisePlug, Program: program}
	s, err := stack.Prepare(context.WithoutCancel(ctx), l.server, config) // so that no database is left half made
	if err != nil {
		return err
	}
	defer s.Close()
	if err := s.StartAll(ctx, stack.Registration, stack.Bonus); err != nil {
		return err
	}
	s.Forget()

	yourLane := of.playing.Begin(s, yourCast)
	defer l.change(func(b *board) { b.Yours.lane = nil })
	for repeated := 0; ctx.Err() == nil; {
		var next []past
		l.change(func(b *board) {
			if b.Generation == of.Generation {
				b.Yours.lane = yourLane
				b.Yours.repeated = repeated
				next = b.history[repeated:]
			}
		})
		if len(next) == 0 {
			wait.Pause(ctx, glance, nil)
			continue
		}

		if err := next[0].do(ctx, yourLane); err != nil && !next[0].failed {
			l.problem(ctx, fmt.Errorf("this lane could not do as the others did: %w", err))
		}
		repeated++
	}
	return nil
}

// problem shows an error in your lane, or with nil, none.
func (l *lab) problem(ctx context.Context, err error) {
	l.change(func(b *board) {
		b.Yours.Problem = ""
		if err != nil && ctx.Err() == nil {
			b.Yours.Problem = err.Error()
		}
	})
}

func (l *lab) requestSearch() (err error) {
	l.change(func(b *board) {
		if b.Yours.Status != built {
			err = errors.New("your lane has no handler that is built")
			return
		}
		b.Yours.Searching = true
		b.Yours.Report = nil
	})
	return err
}

// lookForBreakdown asks the judge about a handler that fails, hangs, exits or commits when nothing goes wrong.
func (l *lab) lookForBreakdown(ctx context.Context, program string) {
	found, err := runChecks(ctx, program, l.server.AdminURL(), judge.FirstCheckVariable+"=yes")
	if err == nil && found.Mistake.IsBreakdown() {
		l.change(func(b *board) { b.Yours.Breakdown = found.Why })
	}
}

// hangsAfter is how long your handler may hold a message before the lane says that it hangs.
const hangsAfter = 3 * time.Second

// troubleIn says what a lane shows of a handler that has broken down, or returns "".
func troubleIn(v laneView) string {
	const hint = " “Find a counterexample” shows on which line."
	for _, e := range slices.Backward(v.Journal) {
		switch {
		case e.Kind == process.Exited:
			return "Your handler has ended the whole process." + hint
		case e.Kind == process.Delivered && time.Since(e.At) > hangsAfter:
			return "Your handler has not returned, so the message is not acked." + hint
		case e.From == stack.Bonus && e.Kind != process.Printed && v.Failures > 0:
			return "Your handler has failed." + hint
		case e.From == stack.Bonus && e.Kind != process.Printed:
			return ""
		}
	}
	return ""
}

func (l *lab) searchOnRequest(ctx context.Context, program string) {
	for ; ctx.Err() == nil; wait.Pause(ctx, glance, nil) {
		if !l.look().Yours.Searching {
			continue
		}
		found, err := runChecks(ctx, program, l.server.AdminURL())
		if err != nil {
			found = judge.Report{Mistake: judge.Unfinished, Problem: "The search could not be made: " + err.Error()}
		}
		l.change(func(b *board) {
			b.Yours.Searching = false
			b.Yours.Report = &found
		})
	}
}

// glance is how often your lane looks at its file and at the board.
const glance = 100 * time.Millisecond

// while starts work, waits until a condition no longer holds, and then ends the work.
func while(ctx context.Context, holds func() bool, work func(context.Context)) {
	var working sync.WaitGroup
	defer working.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	working.Go(func() { work(ctx) })
	for ctx.Err() == nil && holds() {
		wait.Pause(ctx, glance, nil)
	}
}
