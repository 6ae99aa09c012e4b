package lab

import (
	"context"
	"errors"
	"slices"

	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/workshop/internal/room"
	"example.com/bonuslab/workshop/scenario"
)

// attack is the game in which the room votes on a fault, and each lane scores if it ends right.
type attack struct {
	On    bool         `json:"on"`
	Fired string       `json:"fired"` // the fault of this round, once the teacher has chosen it
	Score []room.Score `json:"score"`
}

const faultPart = "fault"

// faults are the rows of the demo's table, without the first, in which nothing goes wrong.
func faults() []scenario.Scenario { return scenario.All()[1:len(scenario.Table())] }

func (b board) attackBallot() *room.Vote {
	part := room.Part{Name: faultPart}
	for _, s := range faults() {
		part.Choices = append(part.Choices, room.Choice{Name: s.Name, Text: s.Summary})
	}
	vote := &room.Vote{Kind: room.Attack, Title: "Which fault shall hit the lanes next?", Parts: []room.Part{part}}
	if b.Attack.Fired == "" {
		return vote
	}

	vote.Locked = true
	vote.Result = b.result()
	if vote.Result != nil {
		vote.Result.Choices[faultPart] = b.Attack.Fired
	}
	return vote
}

// nextAttack opens a round. The first gets empty lanes, or what they show would pass for its outcome.
func (l *lab) nextAttack(ctx context.Context) error {
	if !l.look().Attack.On {
		return l.replaceLanes(ctx, scenario.Scenario{}, attack{On: true})
	}
	l.change(func(b *board) { b.Attack.Fired = "" })
	return nil
}

// fire plays a fault on empty lanes, so that each point of the score has that one cause.
func (l *lab) fire(ctx context.Context, name string) error {
	if a := l.look().Attack; !a.On || a.Fired != "" {
		return errors.New("a round has one fault; start the next round first")
	}
	chosen := slices.IndexFunc(faults(), func(s scenario.Scenario) bool { return s.Name == name })
	if chosen < 0 {
		return errors.New("no fault " + text.Quote(name))
	}

	if err := l.replaceLanes(ctx, faults()[chosen], attack{On: true, Fired: name}); err != nil {
		return err
	}
	if err := l.play(ctx); err != nil {
		return err
	}
	l.change(func(b *board) { b.Attack.Score = b.scoreWithThisRound() })
	return nil
}

func (b board) scoreWithThisRound() (score []room.Score) {
	for i, lane := range b.lanes {
		s := room.Score{Lane: lane.Cast.Label}
		if i < len(b.Attack.Score) {
			s = b.Attack.Score[i]
		}
		survived := b.verdicts[s.Lane].Mark == scenario.MarkRight
		s.Rounds = append(slices.Clone(s.Rounds), room.Round{Fault: b.Attack.Fired, Survived: survived})
		score = append(score, s)
	}
	return score
}
