package lab

import (
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/workshop/internal/room"
	"example.com/bonuslab/workshop/scenario"
)

// shown is what the projector's address says. The projector is the window that was used last.
type shown struct {
	Window   string `json:"window"`
	Address  string `json:"address"`
	View     string `json:"view"` // empty for the lanes, and "closed" once the window is
	AllLanes bool   `json:"all_lanes"`

	// Question comes from the page, since that shows the questions also where there is no room.
	Question *room.Vote `json:"question"`
}

func (s *shown) close(window string) {
	if s.Window == window {
		*s = shown{Window: window, Address: "closed", View: "closed"}
	}
}

// ballot is the vote that the phones are to show, or nil. It follows from the board and nothing else.
func (b board) ballot() *room.Vote {
	switch {
	case b.Shown.Question != nil:
		question := *b.Shown.Question
		question.Kind = room.Question
		question.Locked = question.Result != nil
		return &question
	case b.Shown.View != "":
		return nil
	case b.Attack.On:
		return b.attackBallot()
	case b.Scenario != "":
		return b.predictionBallot()
	}
	return nil
}

// predictionBallot has a part for each lane that the projector shows.
func (b board) predictionBallot() *room.Vote {
	s := b.playing
	vote := &room.Vote{Kind: room.Prediction, Subject: s.Name, Title: s.Summary, Ask: s.Question.Ask, Locked: b.begun}
	vote.Result = b.result()
	for _, step := range s.Steps {
		vote.Steps = append(vote.Steps, step.Say)
	}

	var choices []room.Choice
	for _, c := range s.Question.Choices {
		choices = append(choices, room.Choice{Name: c.Name, Text: c.Text})
	}
	for _, cast := range s.Casts() {
		if b.Shown.AllLanes || isAlwaysShown(s, cast) {
			vote.Parts = append(vote.Parts, room.Part{Name: cast.Label, Note: cast.Guard, Choices: choices})
		}
	}
	return vote
}

// isAlwaysShown is false for the two lanes that "All four variants" adds.
func isAlwaysShown(s scenario.Scenario, cast scenario.Cast) bool {
	return s.Story != nil || cast.Variant == variant.Command || cast.Variant == variant.Event
}

// result is how the lanes have really ended, or nil if they have not.
func (r round) result() *room.Result {
	if r.verdicts == nil {
		return nil
	}
	result := &room.Result{Choices: map[string]string{}, Says: map[string]string{}, Lesson: r.playing.Lesson}
	for label, v := range r.verdicts {
		result.Choices[label] = v.Answer.Choice
		result.Says[label] = v.Outcome()
	}
	return result
}
