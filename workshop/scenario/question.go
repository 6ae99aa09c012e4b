package scenario

import (
	"context"
	"fmt"
)

// Question asks for a prediction, for each lane. It is about the scenario's lesson.
type Question struct {
	Ask     string   `json:"ask"`
	Choices []Choice `json:"choices"`

	answer func(*Play, context.Context) (Answer, error) // from what the play has left
}

// Choice is one possible answer.
type Choice struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// Answer is what has come true.
type Answer struct {
	Choice string `json:"choice"`
	Why    string `json:"why"`
}

const (
	yes = "yes"
	no  = "no"
)

var yesOrNo = []Choice{{Name: yes, Text: yes}, {Name: no, Text: no}}

// endsRight is the question of a scenario that has no other. The verdict says why.
var endsRight = Question{
	Ask:     "Will each user end with the right balance?",
	Choices: []Choice{{Name: string(MarkRight), Text: "ends right"}, {Name: string(MarkWrong), Text: "ends wrong"}},
	answer: func(p *Play, ctx context.Context) (Answer, error) {
		v, err := p.Judge(ctx)
		return Answer{Choice: string(v.Mark)}, err
	},
}

// Outcome says in a sentence or two how a play has ended.
func (v Verdict) Outcome() string {
	if v.Answer != nil && v.Answer.Why != "" {
		return v.Answer.Why
	}
	return fmt.Sprintf("It ended %s, with %d.", v.Mark, v.Total)
}
