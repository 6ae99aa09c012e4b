package explore

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"example.com/bonuslab/shared/text"
)

// Whenever every consumer has stopped, the run is at a turn, and makes one move.
// A schedule lists the turns at which that move is not the usual one.

// move is what happens at a turn, and to which consumer.
type move struct {
	consumer int8
	action   action
	n        int8 // the place in the queue for take; for a repeat, the message's number or 0 for the background work
}

func newMove(consumer int, a action, n int) move {
	return move{consumer: int8(consumer), action: a, n: int8(n)}
}

// action is written as its letter in a token.
type action byte

const (
	goOn            action = 'g'
	crash           action = 'x'
	fail            action = 'e'
	loseReply       action = 'l'
	take            action = 't'
	repeat          action = 'r'
	repeatNewID     action = 'n'
	later           action = 'd'
	laterNewID      action = 'm'
	startBackground action = 'b'
)

var faultsOf = map[action][]Fault{
	crash:       {Crash},
	fail:        {Error},
	loseReply:   {LostReply},
	repeat:      {Repeat},
	repeatNewID: {NewID},
	later:       {Later},
	laterNewID:  {NewID, Later},
}

// fault is the one that the story shows at the action's step, or "".
func (a action) fault() Fault {
	faults := faultsOf[a]
	if len(faults) == 0 {
		return ""
	}
	return faults[len(faults)-1]
}

// choice is an unusual move.
type choice struct {
	turn int32
	move
}

// schedule is played by making the usual move at every turn that it does not name.
type schedule struct {
	choices  []choice
	faults   []Fault
	parallel bool    // see parallel.go
	same     digest  // schedules that have the same one cannot differ; see reduce.go
	known    []stops // the turns of the schedule from which this one branches off, up to that point
}

// The tokens that hold no choices.
const (
	undisturbed = "0"
	inParallel  = "parallel"
)

// token is such as "3bn1-8ax": at turn 3 consumer B gets message 1 under a new id, and at turn 8 A crashes.
func (s schedule) token() string {
	var parts []string
	for _, c := range s.choices {
		parts = append(parts, c.String())
	}
	switch {
	case s.parallel:
		return inParallel
	case parts == nil:
		return undisturbed
	}
	return strings.Join(parts, "-")
}

func (c choice) String() string {
	written := fmt.Sprintf("%d%c%c", c.turn, 'a'+c.consumer, c.action)
	if c.n > 0 {
		written += strconv.Itoa(int(c.n))
	}
	return written
}

var choiceText = regexp.MustCompile(`^(\d{1,6})([abc])([gxeltrndmb])(\d{0,2})$`)

func parseToken(token string) (s schedule, err error) {
	tidy := strings.ToLower(strings.TrimSpace(token))
	if tidy == undisturbed || tidy == inParallel {
		return schedule{parallel: tidy == inParallel}, nil
	}
	for part := range strings.SplitSeq(tidy, "-") {
		found := choiceText.FindStringSubmatch(part)
		if found == nil {
			return s, fmt.Errorf("%s is no schedule; a story ends with one, such as 3bn1-8ax", text.Quote(token))
		}
		turn, _ := strconv.Atoi(found[1])
		n, _ := strconv.Atoi("0" + found[4])
		m := newMove(int(found[2][0]-'a'), action(found[3][0]), n)
		s.choices = append(s.choices, choice{turn: int32(turn), move: m})
	}
	return s, nil
}
