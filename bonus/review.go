package bonus

import (
	"slices"

	"example.com/bonuslab/shared/events"
)

// review is what an audit notes of an account's grants. It does no I/O.
type review struct {
	welcomes []AccountEvent // the welcome grants that still stand
	extra    []AccountEvent // grants that provably repeat an earlier one and still stand
	commands int            // distinct commands without a key; only a person knows if all were meant
	granted  map[grantIdentity]bool
}

// reverseExtras takes back each grant that provably repeats an earlier one.
func (r *review) reverseExtras(reason string) (reversals []AccountEvent) {
	for _, extra := range r.extra {
		reversals = append(reversals, reverse(extra, reason))
	}
	return reversals
}

// grantIdentity is equal for grants that provably are the same grant.
type grantIdentity struct {
	source, id, key string
	amount          int64
}

// welcomeEvent is the identity of every user.registered: a user registers once, whatever the message's id.
var welcomeEvent grantIdentity

func identityOf(e AccountEvent) grantIdentity {
	c := e.Cause
	switch {
	case c.Type == events.UserRegisteredType:
		return welcomeEvent
	case c.Key != "":
		return grantIdentity{source: c.Source, key: c.Key}
	default:
		return grantIdentity{source: c.Source, id: c.ID, amount: e.Amount}
	}
}

func (r *review) note(e AccountEvent) {
	switch e.Type {
	case Granted:
		r.noteGrant(e)
	case Reversed:
		reversed := func(granted AccountEvent) bool { return granted.Version == e.Cause.Reverses }
		r.extra = slices.DeleteFunc(r.extra, reversed)
		r.welcomes = slices.DeleteFunc(r.welcomes, reversed)
	}
}

func (r *review) noteGrant(e AccountEvent) {
	if r.granted == nil {
		r.granted = map[grantIdentity]bool{}
	}
	identity := identityOf(e)
	repeats := r.granted[identity]
	if e.Cause.isWelcome() {
		// Two commands may both be meant. An event and a command are about the same registration.
		followsEvent := r.granted[welcomeEvent]
		isEventAfterCommand := identity == welcomeEvent && len(r.welcomes) > 0
		repeats = repeats || followsEvent || isEventAfterCommand
		r.welcomes = append(r.welcomes, e)
	}
	if repeats {
		r.extra = append(r.extra, e)
	} else if identity.id != "" {
		r.commands++
	}
	r.granted[identity] = true
}
