package room

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
)

// Report is all that an exercise sends. Only the nickname is written by the participant.
type Report struct {
	Code     string `json:"code"` // the join code
	Nickname string `json:"nickname"`
	Outcome
}

// Outcome is how one run of an exercise ended.
type Outcome struct {
	Exercise int    `json:"exercise"`
	Passed   bool   `json:"passed"`
	Mistake  string `json:"mistake"` // its kind, such as "a balance is too high"
	Check    string `json:"check"`   // the name of the check that failed
}

// Exercises are numbered from 1 to this.
const Exercises = 6

// Progress is where one participant stands with one exercise.
type Progress struct {
	Nickname string    `json:"nickname"`
	Outcome            // of the latest run
	Runs     int       `json:"runs"`
	Since    time.Time `json:"since"` // the first run that ended in this way
}

// learner is a nickname on one laptop. Two people who choose the same one stay apart.
type learner struct {
	from      netip.Addr
	chosen    string
	shown     string // the second "Ada" is "Ada (2)"
	exercises [Exercises]Progress
}

// Nickname tidies one as it was typed, or says why it will not do.
func Nickname(typed string) (string, error) {
	const letters = 24
	nickname := cmp.Or(strings.Join(strings.Fields(norm.NFC.String(typed)), " "), "guest")
	if has := utf8.RuneCountInString(nickname); has > letters {
		return "", fmt.Errorf("the nickname has %d characters; the limit is %d", has, letters)
	}
	return nickname, text.Check("the nickname", nickname, letters*utf8.UTFMax)
}

// report returns the nickname as the teacher sees it.
func (r *Room) report(from netip.Addr, sent Report) (string, error) {
	if err := r.door.checkCode(from, sent.Code); err != nil {
		return "", err
	}

	nickname, err := Nickname(sent.Nickname)
	if sent.Exercise < 1 || sent.Exercise > Exercises {
		err = fmt.Errorf("there is no exercise %d; they go from 1 to %d", sent.Exercise, Exercises)
	}
	err = errors.Join(err, text.Check("the mistake", sent.Mistake, 60), text.Check("the check", sent.Check, 120))
	if err != nil {
		return "", problem.Invalid(err.Error())
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	l, err := r.learner(from, nickname)
	if err != nil {
		return "", err
	}
	p := &l.exercises[sent.Exercise-1]
	if p.Outcome != sent.Outcome {
		p.Since = time.Now()
	}
	p.Nickname = l.shown
	p.Outcome = sent.Outcome
	p.Runs++
	return l.shown, nil
}

func (r *Room) learner(from netip.Addr, nickname string) (*learner, error) {
	namesakes := 0
	for _, l := range r.learners {
		if !strings.EqualFold(l.chosen, nickname) {
			continue
		}
		if l.from == from {
			return l, nil
		}
		namesakes++
	}

	if err := r.door.takePlace(from); err != nil {
		return nil, err
	}
	l := &learner{from: from, chosen: nickname, shown: nickname}
	if namesakes > 0 {
		l.shown = fmt.Sprintf("%s (%d)", nickname, namesakes+1)
	}
	r.learners = append(r.learners, l)
	return l, nil
}

// Progress lists each exercise that each participant has run, with whoever has waited longest first.
func (r *Room) Progress() []Progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := []Progress{}
	for _, l := range r.learners {
		for _, p := range l.exercises {
			if p.Runs > 0 {
				all = append(all, p)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Progress) int { return a.Since.Compare(b.Since) })
	return all
}
