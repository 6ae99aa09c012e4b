// Package lab serves the workshop page: one action, applied to rival designs
// that run side by side as real processes.
package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/workshop/internal/room"
	"example.com/bonuslab/workshop/scenario"
	"example.com/bonuslab/workshop/stack"
)

// lab holds all state, so that a reload or a second tab sees the same.
type lab struct {
	server *embeddedpg.Server
	queue  chan request // one worker takes requests in turn

	room         *room.Room
	roomListener net.Listener // nil unless people may join; the room then stays empty

	mu sync.Mutex
	board
}

// board is what the page shows. Its parts are replaced, never edited.
type board struct {
	Generation int               `json:"generation"` // rises when the lanes are replaced
	Pending    int               `json:"pending"`
	Error      string            `json:"error"`
	Scenario   string            `json:"scenario"` // empty in free play
	StepsDone  int               `json:"steps_done"`
	Clicks     []string          `json:"clicks"`     // the actions of free play so far
	Prediction map[string]string `json:"prediction"` // by lane
	Yours      yours             `json:"yours"`
	lanes      []*lane
	history    []past // all that was done to these lanes, for your lane to repeat
	story      bool   // it has lanes of its own, and yours is not among them
}

type lane struct {
	label string
	*scenario.Play
	losses atomic.Int64 // how many messages have been lost once the armed loss has happened
}

// action is a click, or a step of a scenario.
type action func(context.Context, *lane) error

// past is an action that has been done. One that failed may still have done a part of its work.
type past struct {
	do     action
	failed bool
}

func newLab(server *embeddedpg.Server) *lab {
	return &lab{server: server, queue: make(chan request, queuedClicks), room: room.New()}
}

func (l *lab) look() board {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.board
}

func (l *lab) change(edit func(*board)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	edit(&l.board)
}

func (l *lab) work(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return l.closeLanes(ctx)
		case r := <-l.queue:
			err := l.do(ctx, r)
			l.change(func(b *board) {
				b.Pending--
				b.Error = ""
				if err != nil {
					b.Error = err.Error()
				}
			})
		}
	}
}

// replaceLanes ends the running stacks and starts empty ones. The zero scenario is free play.
func (l *lab) replaceLanes(ctx context.Context, s scenario.Scenario) error {
	old := l.look().lanes
	l.change(func(b *board) {
		*b = board{
			Generation: b.Generation + 1,
			Pending:    b.Pending,
			Scenario:   s.Name,
			Yours:      b.Yours,
			story:      s.Story != nil,
		}
		b.Yours.lane = nil
	})
	closed := inAll(ctx, old, func(_ context.Context, lane *lane) error {
		defer lane.End()
		return lane.Close()
	})

	lanes, err := l.startLanes(ctx, s.Casts())
	l.change(func(b *board) { b.lanes = lanes })
	return errors.Join(closed, err)
}

// startLanes returns the lanes that have started, even with an error.
func (l *lab) startLanes(ctx context.Context, casts []scenario.Cast) ([]*lane, error) {
	lanes := make([]*lane, len(casts))
	var group errgroup.Group
	for i, cast := range casts {
		group.Go(func() error {
			s, err := stack.New(ctx, l.server, cast.Config)
			if err != nil {
				return err
			}
			lanes[i] = &lane{label: cast.Label, Play: &scenario.Play{Stack: s}}
			return nil
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(lanes, func(lane *lane) bool { return lane == nil }), err
}

func (l *lab) closeLanes(ctx context.Context) error {
	return l.replaceLanes(ctx, scenario.Scenario{Story: []scenario.Cast{}})
}

// apply does one thing in every lane. Your lane follows at its own pace.
func (l *lab) apply(ctx context.Context, do action) error {
	err := inAll(ctx, l.look().lanes, do)
	l.change(func(b *board) { b.history = append(b.history, past{do: do, failed: err != nil}) })
	return err
}

// inAll acts in all the lanes at once, and returns the first error.
func inAll(ctx context.Context, lanes []*lane, do action) error {
	var group errgroup.Group
	for _, lane := range lanes {
		group.Go(func() error { return do(ctx, lane) })
	}
	return group.Wait()
}

// advance plays the next step of the chosen scenario, or all that are left.
func (l *lab) advance(ctx context.Context, r request) error {
	b := l.look()
	s, err := scenario.Find(b.Scenario)
	if err != nil {
		return errors.New("choose a scenario first")
	}
	if b.StepsDone == 0 {
		l.change(func(b *board) { b.Prediction = r.Prediction })
		l.room.CloseVote()
	}

	for _, step := range s.Steps[b.StepsDone:] {
		play := func(ctx context.Context, lane *lane) error { return step.Do(lane.Play, ctx) }
		if err := l.apply(ctx, play); err != nil {
			l.change(func(b *board) { b.Scenario = "" })
			return fmt.Errorf("%s failed; choose it again: %w", s.Name, err)
		}
		l.change(func(b *board) { b.StepsDone++ })
		if r.Action == "step" {
			break
		}
	}

	if b.StepsDone < len(s.Steps) && l.look().StepsDone == len(s.Steps) {
		return l.tellResult(ctx, s)
	}
	return nil
}
