package lab

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"

	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/workshop/scenario"
)

// request is a click.
type request struct {
	Action   string `json:"action"`
	Argument string `json:"argument"`
	Lane     string `json:"lane"`  // of a prediction
	Shown    *shown `json:"shown"` // unless nil, the window of this click is now the projector
}

// take does at once what only changes the board. What needs the lanes waits for its turn.
func (l *lab) take(_ context.Context, r request) (struct{}, error) {
	if r.Shown != nil {
		l.change(func(b *board) { b.Shown = *r.Shown })
	}

	var err error
	switch r.Action {
	case "show":
	case "close-window":
		l.change(func(b *board) { b.Shown.close(r.Argument) })
	case "open-vote", "close-vote":
		l.room.SetOpen(r.Action == "open-vote")
	case "reset-score":
		l.change(func(b *board) { b.Attack.Score = nil })
	case "predict":
		l.change(func(b *board) { b.predict(r.Lane, r.Argument) })
	case "yours":
		l.change(func(b *board) { b.Yours.On = r.Argument == "on" })
	case "search":
		err = l.requestSearch()
	default:
		err = l.enqueue(r)
	}
	return struct{}{}, err
}

func (b *board) predict(lane, choice string) {
	if b.begun {
		return
	}
	prediction := map[string]string{}
	maps.Copy(prediction, b.Prediction)
	prediction[lane] = choice
	b.Prediction = prediction
}

const queuedClicks = 8

// enqueue drops the clicks that still wait, if this one replaces the lanes.
func (l *lab) enqueue(r request) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for replaces := r.Action == "choose" || r.Action == "reset"; replaces; {
		select {
		case <-l.queue:
			l.Pending--
		default:
			replaces = false
		}
	}

	select {
	case l.queue <- r:
		l.Pending++
		return nil
	default:
		refusal := fmt.Sprintf("%d clicks are still waiting; this one was dropped", queuedClicks)
		return problem.New(http.StatusTooManyRequests, refusal)
	}
}

// do is for a click whose turn has come.
func (l *lab) do(ctx context.Context, r request) error {
	switch r.Action {
	case "reset":
		return l.replaceLanes(ctx, scenario.Scenario{}, attack{})
	case "choose":
		s, err := scenario.Find(r.Argument)
		if err != nil {
			return err
		}
		return l.replaceLanes(ctx, s, attack{})
	case "step":
		return l.step(ctx)
	case "play":
		return l.play(ctx)
	case "attack":
		return l.nextAttack(ctx)
	case "fire":
		return l.fire(ctx, r.Argument)
	}

	if l.look().Scenario != "" {
		return errors.New("a scenario has the lanes; leave it to play freely")
	}
	l.change(func(b *board) { b.Clicks = append(b.Clicks, r.Action) })
	return l.apply(ctx, func(ctx context.Context, lane *scenario.Play) error {
		return lane.Click(ctx, r.Action, r.Argument)
	})
}
