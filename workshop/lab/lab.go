// Package lab serves the workshop page: one action, applied to rival designs
// that run side by side as real processes.
//
// All that the page and the phones show follows from one board. A click changes the
// board; view.go draws the page's state from it, and ballot.go the phones'.
package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"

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

// board is the lab's state. Its parts are replaced, never edited.
type board struct {
	Pending int    `json:"pending"` // clicks in the queue
	Error   string `json:"error"`
	Shown   shown  `json:"shown"`
	Yours   yours  `json:"yours"`
	Attack  attack `json:"attack"`
	round
}

// round is what belongs to one set of lanes.
type round struct {
	Generation int               `json:"generation"` // rises when the lanes are replaced
	Scenario   string            `json:"scenario"`   // empty in free play
	StepsDone  int               `json:"steps_done"`
	Clicks     []string          `json:"clicks"`     // the actions of free play so far
	Prediction map[string]string `json:"prediction"` // by lane, as made on the page

	playing  scenario.Scenario
	lanes    []*scenario.Play
	history  []past                      // all that was done to these lanes, for your lane to repeat
	begun    bool                        // the first step has
	verdicts map[string]scenario.Verdict // by lane, after the last step
}

// action is a click, or a step of a scenario.
type action func(context.Context, *scenario.Play) error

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

// change also gives the phones what follows from it.
func (l *lab) change(edit func(*board)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	edit(&l.board)
	l.room.Show(l.ballot(), l.Attack.Score)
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
// It takes the lanes away from the room's attack, unless that asks for them.
func (l *lab) replaceLanes(ctx context.Context, s scenario.Scenario, by attack) error {
	old := l.look().lanes
	l.change(func(b *board) {
		b.round = round{Generation: b.Generation + 1, Scenario: s.Name, playing: s}
		b.Attack.On = by.On
		b.Attack.Fired = by.Fired
		b.Yours.lane = nil
	})
	closed := inAll(ctx, old, func(_ context.Context, lane *scenario.Play) error {
		defer lane.End()
		return lane.Close()
	})

	lanes, err := l.startLanes(ctx, s)
	l.change(func(b *board) { b.lanes = lanes })
	return errors.Join(closed, err)
}

// startLanes returns the lanes that have started, even with an error.
func (l *lab) startLanes(ctx context.Context, s scenario.Scenario) ([]*scenario.Play, error) {
	casts := s.Casts()
	lanes := make([]*scenario.Play, len(casts))
	var group errgroup.Group
	for i, cast := range casts {
		group.Go(func() error {
			on, err := stack.New(ctx, l.server, cast.Config)
			if err != nil {
				return err
			}
			lanes[i] = s.Begin(on, cast)
			return nil
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(lanes, func(lane *scenario.Play) bool { return lane == nil }), err
}

func (l *lab) closeLanes(ctx context.Context) error {
	return l.replaceLanes(ctx, scenario.Scenario{Story: []scenario.Cast{}}, attack{})
}

// apply does one thing in every lane. Your lane follows at its own pace.
func (l *lab) apply(ctx context.Context, do action) error {
	err := inAll(ctx, l.look().lanes, do)
	l.change(func(b *board) { b.history = append(b.history, past{do: do, failed: err != nil}) })
	return err
}

// inAll acts in all the lanes at once, and returns the first error.
func inAll(ctx context.Context, lanes []*scenario.Play, do action) error {
	var group errgroup.Group
	for _, lane := range lanes {
		group.Go(func() error { return do(ctx, lane) })
	}
	return group.Wait()
}

// step plays the next step of the chosen scenario, if one is left.
func (l *lab) step(ctx context.Context) error {
	b := l.look()
	switch {
	case b.Scenario == "":
		return errors.New("choose a scenario first")
	case b.StepsDone == len(b.playing.Steps):
		return nil
	}

	l.change(func(b *board) { b.begun = true })
	if err := l.apply(ctx, func(ctx context.Context, lane *scenario.Play) error { return lane.Next(ctx) }); err != nil {
		l.change(func(b *board) { b.Scenario = "" })
		return fmt.Errorf("%s failed; choose it again: %w", b.Scenario, err)
	}

	verdicts, err := b.judgeIfLastStep(ctx)
	l.change(func(b *board) {
		b.StepsDone++
		b.verdicts = verdicts
	})
	return err
}

func (r round) judgeIfLastStep(ctx context.Context) (map[string]scenario.Verdict, error) {
	if r.StepsDone+1 < len(r.playing.Steps) {
		return nil, nil
	}
	verdicts := map[string]scenario.Verdict{}
	for _, lane := range r.lanes {
		v, err := lane.Judge(ctx)
		if err != nil {
			return nil, err
		}
		verdicts[lane.Cast.Label] = v
	}
	return verdicts, nil
}

// play plays all the steps that are left.
func (l *lab) play(ctx context.Context) error {
	for {
		if err := l.step(ctx); err != nil {
			return err
		}
		if b := l.look(); b.StepsDone == len(b.playing.Steps) {
			return nil
		}
	}
}
