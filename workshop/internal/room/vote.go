package room

import (
	"reflect"
	"slices"

	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
)

// Vote is what the room is asked. It is open, then closed and counted, and at last has a result.
type Vote struct {
	Kind    Kind     `json:"kind"`
	Subject string   `json:"subject"` // tells it from other votes of its kind
	Title   string   `json:"title"`
	Steps   []string `json:"steps"` // what is going to happen
	Ask     string   `json:"ask"`   // about those steps
	Parts   []Part   `json:"parts"`

	Locked bool    `json:"locked"` // the answer is coming out, so the vote cannot be open
	Result *Result `json:"result"`

	// The room fills these in.
	Number int  `json:"number"`
	Open   bool `json:"open"`
}

// Kind is what a vote is for.
type Kind string

// The kinds of vote.
const (
	Prediction Kind = "prediction" // how will each lane end?
	Question   Kind = "question"
	Attack     Kind = "attack" // which fault comes next?
)

// Part takes one answer from each phone. A prediction has a part for each lane; other votes have one.
type Part struct {
	Name    string   `json:"name"`
	Note    string   `json:"note"`
	Choices []Choice `json:"choices"`
}

// Choice is one possible answer.
type Choice struct {
	Name  string `json:"name"`
	Text  string `json:"text"`
	Votes int    `json:"votes"` // 0 while the vote is open, so that nobody follows the crowd
}

// Result is how things turned out.
type Result struct {
	Choices map[string]string `json:"choices"` // by part: the one that came true
	Says    map[string]string `json:"says"`    // by part: the same in words
	Lesson  string            `json:"lesson"`
}

// ballotBox holds the answers to one vote.
type ballotBox struct {
	number  int
	asked   Vote                         // as it was last shown
	closed  bool                         // by the teacher
	answers map[*phone]map[string]string // a choice for each part
}

type topic struct {
	kind    Kind
	subject string
}

// Show gives the phones what the projector shows: a vote, which may be nil, and the score.
// A vote that comes back has the answers so far, unless it has had its result and begins anew.
func (r *Room) Show(v *Vote, score []Score) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.box = &ballotBox{}
	if v != nil {
		r.box = r.boxFor(*v)
	}
	r.refresh(score)
}

func (r *Room) boxFor(v Vote) *ballotBox {
	about := topic{kind: v.Kind, subject: v.Subject}
	box := r.boxes[about]
	if box == nil || box.asked.Result != nil && v.Result == nil {
		r.votes++
		box = &ballotBox{number: r.votes, answers: map[*phone]map[string]string{}}
		r.boxes[about] = box
	}
	box.closed = box.closed && !v.Locked // if the lock goes, the vote goes on
	box.asked = v
	return box
}

// SetOpen opens or closes the vote that is shown. A closed one shows its counts, and takes no more answers.
func (r *Room) SetOpen(open bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.box.closed = !open
	r.refresh(r.score)
}

// refresh wakes the phones if they have something new to show.
func (r *Room) refresh(score []Score) {
	vote := r.box.vote()
	if reflect.DeepEqual(vote, r.vote) && reflect.DeepEqual(score, r.score) {
		return
	}
	r.vote = vote
	r.score = score
	r.announce()
}

func (b *ballotBox) isOpen() bool { return !b.closed && !b.asked.Locked }

// vote is nil for the empty box.
func (b *ballotBox) vote() *Vote {
	if b.number == 0 {
		return nil
	}
	v := b.asked
	v.Number = b.number
	v.Open = b.isOpen()
	if v.Open {
		return &v
	}

	v.Parts = slices.Clone(v.Parts)
	for i, part := range v.Parts {
		choices := slices.Clone(part.Choices)
		for _, answers := range b.answers {
			if chosen := part.find(answers[part.Name]); chosen >= 0 {
				choices[chosen].Votes++
			}
		}
		v.Parts[i].Choices = choices
	}
	return &v
}

// answer is a phone's choice for one part.
type answer struct {
	Vote   int    `json:"vote"` // its number, so that an answer that is late cannot land in the next vote
	Part   string `json:"part"`
	Choice string `json:"choice"`
}

// cast replaces the phone's earlier answer, so sending one twice counts once.
// An answer that was on its way when the projector turned to something else counts too.
func (r *Room) cast(secret string, a answer) (screen, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.phones[secret]
	box := r.boxNumbered(a.Vote)
	switch {
	case p == nil:
		return screen{}, errNotJoined
	case box == nil || !box.isOpen():
		return screen{}, problem.Conflict("the vote was closed before this answer arrived")
	case !box.asked.offers(a):
		refusal := "this vote has no choice " + text.Quote(a.Choice) + " for " + text.Quote(a.Part)
		return screen{}, problem.Invalid(refusal)
	}

	if box.answers[p] == nil {
		box.answers[p] = map[string]string{}
	}
	box.answers[p][a.Part] = a.Choice
	p.cast++
	return r.screenOf(p), nil
}

func (r *Room) boxNumbered(number int) *ballotBox {
	for _, box := range r.boxes {
		if box.number == number {
			return box
		}
	}
	return nil
}

func (v *Vote) offers(a answer) bool {
	return slices.ContainsFunc(v.Parts, func(part Part) bool {
		return part.Name == a.Part && part.find(a.Choice) >= 0
	})
}

func (p Part) find(choice string) int {
	return slices.IndexFunc(p.Choices, func(c Choice) bool { return c.Name == choice })
}

// counts says whether a phone with these answers has voted.
func (v *Vote) counts(answers map[string]string) bool {
	answered := 0
	for _, part := range v.Parts {
		if answers[part.Name] != "" {
			answered++
		}
	}
	return answered == len(v.Parts) || !v.Open && answered > 0
}
