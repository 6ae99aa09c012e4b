package lab

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/workshop/internal/room"
	"example.com/bonuslab/workshop/scenario"
)

// doWithRoom takes the clicks that are about a vote: on how a scenario will end, on a question, or on the next fault.
func (l *lab) doWithRoom(ctx context.Context, r request) error {
	present := cmp.Or(l.room.Status().Vote, &room.Vote{})
	switch r.Action {
	case "predict":
		return l.askForPredictions(r.AllLanes)
	case "show-lanes":
		if present.Kind == room.Prediction && present.Open {
			return l.askForPredictions(r.AllLanes)
		}
	case "question":
		r.Question.Kind = room.Question
		l.room.OpenVote(r.Question)
	case "answer":
		if r.Question.Result != nil {
			l.room.Decide(room.Question, r.Question.Subject, *r.Question.Result)
		}
	case "leave-question": // another vote may have begun
		if present.Kind == room.Question && present.Subject == r.Argument && present.Open {
			l.room.ClearVote()
		}
	case "no-vote":
		l.room.ClearVote()
	case "attack":
		l.askForAnAttack()
		if present.Kind != room.Attack { // what the lanes show would pass for the first round
			return l.replaceLanes(ctx, scenario.Scenario{})
		}
	case "fire":
		if present.Kind != room.Attack || present.Result != nil {
			return errors.New("a round has one fault; start the next round first")
		}
		return l.fire(ctx, r.Argument)
	}
	return nil
}

// askForPredictions has a part for each lane that the page shows.
func (l *lab) askForPredictions(allLanes bool) error {
	b := l.look()
	s, err := scenario.Find(b.Scenario)
	if err != nil || b.StepsDone > 0 {
		return errors.New("the room can predict only before a scenario's first step")
	}

	vote := room.Vote{Kind: room.Prediction, Subject: s.Name, Title: s.Summary}
	for _, step := range s.Steps {
		vote.Steps = append(vote.Steps, step.Say)
	}
	choices := []room.Choice{
		{Name: string(markRight), Text: "ends right"},
		{Name: string(markWrong), Text: "ends wrong"},
	}
	for _, lane := range b.lanes {
		if allLanes || b.story || lane.Variant == variant.Command || lane.Variant == variant.Event {
			vote.Parts = append(vote.Parts, room.Part{Name: lane.label, Choices: choices})
		}
	}
	l.room.OpenVote(vote)
	return nil
}

// tellResult shows the room how the lanes have really ended.
func (l *lab) tellResult(ctx context.Context, s scenario.Scenario) error {
	result, err := l.result(ctx, s)
	if err != nil {
		return err
	}
	l.room.Decide(room.Prediction, s.Name, result)
	return nil
}

func (l *lab) result(ctx context.Context, s scenario.Scenario) (room.Result, error) {
	result := room.Result{Choices: map[string]string{}, Totals: map[string]int64{}, Lesson: s.Lesson}
	for _, lane := range l.look().lanes {
		v, err := lane.view(ctx)
		if err != nil {
			return result, err
		}
		result.Choices[lane.label] = string(v.Mark)
		result.Totals[lane.label] = v.Total
	}
	return result, nil
}

const faultPart = "fault"

// faults are the rows of the demo's table, without the first, in which nothing goes wrong.
func faults() []scenario.Scenario { return scenario.Table()[1:] }

func (l *lab) askForAnAttack() {
	part := room.Part{Name: faultPart}
	for _, s := range faults() {
		part.Choices = append(part.Choices, room.Choice{Name: s.Name, Text: s.Summary})
	}
	l.room.OpenVote(room.Vote{
		Kind:  room.Attack,
		Title: "Which fault shall hit the lanes next?",
		Parts: []room.Part{part},
	})
}

// fire plays a fault on empty lanes, so that each point of the score has that one cause.
func (l *lab) fire(ctx context.Context, name string) error {
	chosen := slices.IndexFunc(faults(), func(s scenario.Scenario) bool { return s.Name == name })
	if chosen < 0 {
		return errors.New("no fault " + text.Quote(name))
	}
	s := faults()[chosen]

	l.room.CloseVote()
	if err := l.replaceLanes(ctx, s); err != nil {
		return err
	}
	if err := l.advance(ctx, request{Action: "play"}); err != nil {
		return err
	}
	result, err := l.result(ctx, s)
	if err != nil {
		return err
	}

	var played []room.Score
	for _, lane := range l.look().lanes {
		round := room.Round{Fault: name, Survived: result.Choices[lane.label] == string(markRight)}
		played = append(played, room.Score{Lane: lane.label, Rounds: []room.Round{round}})
	}
	l.room.AddRounds(played)
	result.Choices[faultPart] = name
	l.room.Decide(room.Attack, "", result)
	return nil
}
