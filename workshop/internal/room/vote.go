package room

import (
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
	Parts   []Part   `json:"parts"`

	// The room fills these in.
	Number int     `json:"number"`
	Open   bool    `json:"open"`
	Result *Result `json:"result"`
}

// Kind is what a vote is for.
type Kind string

// The kinds of vote.
const (
	Prediction Kind = "prediction" // will each lane end right?
	Question   Kind = "question"
	Attack     Kind = "attack" // which fault comes next?
)

// Part takes one answer from each phone. A prediction has a part for each lane; other votes have one.
type Part struct {
	Name    string   `json:"name"`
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
	Totals  map[string]int64  `json:"totals"`  // by lane: the sum of its balances
	Lesson  string            `json:"lesson"`
}

// ballotBox holds the answers to one vote.
type ballotBox struct {
	number  int
	answers map[*phone]map[string]string // a choice for each part
}

type topic struct {
	kind    Kind
	subject string
}

// OpenVote asks the room. If that very vote was begun before and has no result, it goes on
// with the answers so far, and may gain or lose parts. So a teacher's slip loses no answer.
func (r *Room) OpenVote(v Vote) {
	r.announce(func() {
		about := topic{kind: v.Kind, subject: v.Subject}
		if r.pending[about] == nil {
			r.votes++
			r.pending[about] = &ballotBox{number: r.votes, answers: map[*phone]map[string]string{}}
		}
		r.box = r.pending[about]

		v.Number = r.box.number
		v.Open = true
		v.Result = nil
		r.vote = &v
	})
}

// CloseVote counts the answers, and takes no more.
func (r *Room) CloseVote() { r.announce(r.count) }

func (r *Room) count() {
	if r.vote == nil || !r.vote.Open {
		return
	}
	v := *r.vote
	v.Open = false
	v.Parts = slices.Clone(v.Parts)
	for i, part := range v.Parts {
		choices := slices.Clone(part.Choices)
		for _, answers := range r.box.answers {
			if chosen := part.find(answers[part.Name]); chosen >= 0 {
				choices[chosen].Votes++
			}
		}
		v.Parts[i].Choices = choices
	}
	r.vote = &v
}

// Decide closes a vote and shows its result, unless the room has been asked something else since.
func (r *Room) Decide(kind Kind, subject string, result Result) {
	r.announce(func() {
		delete(r.pending, topic{kind: kind, subject: subject})
		if r.vote != nil && r.vote.Kind == kind && r.vote.Subject == subject {
			r.count()
			v := *r.vote
			v.Result = &result
			r.vote = &v
		}
	})
}

// ClearVote takes the vote off the phones.
func (r *Room) ClearVote() { r.announce(func() { r.vote = nil }) }

// answer is a phone's choice for one part.
type answer struct {
	Vote   int    `json:"vote"` // its number, so that an answer that is late cannot land in the next vote
	Part   string `json:"part"`
	Choice string `json:"choice"`
}

// cast replaces the phone's earlier answer, so sending one twice counts once.
func (r *Room) cast(secret string, a answer) (screen, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.phones[secret]
	switch {
	case p == nil:
		return screen{}, errNotJoined
	case r.vote == nil || r.vote.Number != a.Vote || !r.vote.Open:
		return screen{}, problem.Conflict("the vote was closed before this answer arrived")
	case !r.vote.offers(a):
		refusal := "this vote has no choice " + text.Quote(a.Choice) + " for " + text.Quote(a.Part)
		return screen{}, problem.Invalid(refusal)
	}

	if r.box.answers[p] == nil {
		r.box.answers[p] = map[string]string{}
	}
	r.box.answers[p][a.Part] = a.Choice
	p.cast++
	return r.screenOf(p), nil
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
