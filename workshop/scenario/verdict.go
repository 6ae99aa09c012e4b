package scenario

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/workshop/internal/narrate"
	"example.com/bonuslab/workshop/stack"
)

// Verdict is how a play stands. It is right only if each of its
// users is: one who has 100 does not make up for one who has 0.
type Verdict struct {
	Mark      Mark             `json:"mark"`
	Users     []User           `json:"users"`
	Standings map[Standing]int `json:"standings"` // how many users have each
	Total     int64            `json:"total"`
	Meant     int64            `json:"meant"`
	Failures  int              `json:"failures"` // deliveries on which the handler has failed for good

	Unsent  int      `json:"unsent"`  // messages in the outbox
	Backlog int      `json:"backlog"` // and on the bus
	Parked  []string `json:"parked"`  // each with its reason, newest first

	// Why it stands so, and the entries of the journal that show it, by their numbers.
	Why    []string `json:"why"`
	Harms  []int    `json:"harms"`
	Guards []int    `json:"guards"` // a repeat is stopped

	Answer *Answer `json:"answer"` // to the scenario's question; nil until its end
}

// Mark is empty while there is no user, or a message is on its way.
type Mark string

// The marks.
const (
	MarkRight Mark = "right"
	MarkWrong Mark = "wrong"
)

// User is how one user stands.
type User struct {
	ID       string   `json:"id"`
	Name     string   `json:"name"`
	Balance  int64    `json:"balance"`
	Meant    int64    `json:"meant"`
	Standing Standing `json:"standing"`
}

// Standing is how a user's balance compares with what was meant.
type Standing string

// The standings. The last three have too little, and nothing is coming.
const (
	Right    Standing = "right"
	Overpaid Standing = "overpaid"
	OnTheWay Standing = "on-the-way" // too little so far, but a message is coming
	Lost     Standing = "lost"       // bonus has no record of any message
	Parked   Standing = "parked"     // bonus has set a message aside
	Unpaid   Standing = "unpaid"     // bonus has handled every message
)

// Judge reads the databases and not the services, so it works while those are down.
// It reads them in the order in which a message passes them, so it misses none.
func (p *Play) Judge(ctx context.Context) (Verdict, error) {
	people := p.people()
	moving, err := p.inTransit(ctx)
	if err != nil {
		return Verdict{}, err
	}
	arrived, err := p.arrived(ctx, people)
	if err != nil {
		return Verdict{}, err
	}
	parked, err := p.parkedMessages(ctx)
	if err != nil {
		return Verdict{}, err
	}

	failures, err := rows[int64](ctx, p, stack.Bonus,
		`SELECT number FROM ledger_evidence WHERE decision = '`+string(ledger.HandlerFailed)+`'`)
	if err != nil {
		return Verdict{}, err
	}

	v := Verdict{Users: []User{}, Standings: map[Standing]int{}, Parked: []string{}, Failures: len(failures)}
	v.Unsent = len(moving.outbox)
	v.Backlog = len(moving.bus)
	for _, m := range parked {
		v.Parked = append(v.Parked, m.String())
	}
	for i, user := range people {
		u := User{ID: user.id, Name: user.name, Balance: arrived[i].Balance, Meant: user.due - user.spent}
		u.Standing = standingOf(u, arrived[i], moving, parked)
		v.add(u)
	}
	v.Mark = v.mark()
	p.explain(&v, people)
	return v, nil
}

func (v *Verdict) add(u User) {
	v.Users = append(v.Users, u)
	v.Standings[u.Standing]++
	v.Total += u.Balance
	v.Meant += u.Meant
}

func (v Verdict) mark() Mark {
	switch {
	case v.Failures > 0 || v.Standings[Right]+v.Standings[OnTheWay] < len(v.Users):
		return MarkWrong
	case len(v.Users) > 0 && v.Standings[Right] == len(v.Users):
		return MarkRight
	}
	return ""
}

func standingOf(u User, a arrival, moving transit, parked []parkedMessage) Standing {
	switch {
	case u.Balance == u.Meant:
		return Right
	case u.Balance > u.Meant:
		return Overpaid
	case a.Queued, slices.Contains(moving.outbox, u.ID), slices.Contains(moving.bus, u.ID):
		return OnTheWay
	case slices.ContainsFunc(parked, func(m parkedMessage) bool { return narrate.AboutMessage(m.Payload).User == u.ID }):
		return Parked
	case !a.Heard:
		return Lost
	}
	return Unpaid
}

// arrival is what bonus's database holds about a user.
type arrival struct {
	Balance       int64
	Heard, Queued bool
}

func (p *Play) arrived(ctx context.Context, people []person) ([]arrival, error) {
	db, err := p.DB(ctx, stack.Bonus)
	if err != nil {
		return nil, err
	}
	return postgres.Select[arrival](ctx, db, `
		SELECT coalesce((SELECT balance FROM balances WHERE user_id::text = u.id), 0),
		       EXISTS (SELECT FROM ledger_inbox WHERE subject = u.id) AS heard,
		       EXISTS (SELECT FROM ledger_queue WHERE subject = u.id) AS queued
		FROM unnest($1::text[]) WITH ORDINALITY AS u (id, place) ORDER BY place`,
		postgres.Array(people, func(user person) string { return user.id }))
}

type parkedMessage struct {
	Type, ID string
	Payload  []byte
	Decision ledger.Decision
	Reason   string
}

func (m parkedMessage) String() string {
	name := "an unreadable message"
	if m.ID != "" {
		name = strings.TrimSpace(m.Type + " " + narrate.ShortID(m.ID))
	}
	return fmt.Sprintf("%s: %s", name, narrate.Why(m.Decision, m.Reason))
}

func (p *Play) parkedMessages(ctx context.Context) ([]parkedMessage, error) {
	return rows[parkedMessage](ctx, p, stack.Bonus, `
		SELECT type, id, payload, decision, reason FROM ledger_parked JOIN ledger_inbox i ON i.number = inbox
		WHERE state = 'open' GROUP BY i.number, decision, reason ORDER BY i.number DESC, reason`)
}

// transit has an entry for each message that is yet to be sent or acked: its user, if it names one.
type transit struct{ outbox, bus []string }

func (p *Play) inTransit(ctx context.Context) (t transit, err error) {
	t.outbox, err = rows[string](ctx, p, stack.Registration, `
		SELECT subject FROM outbox
		WHERE unsent OR number IN (SELECT number FROM outbox_resends)`)
	if err != nil {
		return t, err
	}

	for _, topic := range []string{events.BonusGrantType, events.UserRegisteredType} {
		users, err := p.waitingOn(ctx, topic)
		if err != nil {
			return t, err
		}
		t.bus = append(t.bus, users...)
	}
	return t, nil
}

func (p *Play) waitingOn(ctx context.Context, topic string) (users []string, _ error) {
	progress, err := p.Bus.Progress(ctx, stack.Bonus, topic)
	if err != nil || progress.Backlog == 0 {
		return nil, err
	}
	waiting, err := p.Bus.Read(ctx, topic, progress.Head-progress.Backlog, progress.Head)
	for _, d := range waiting {
		users = append(users, narrate.AboutMessage(d.Payload).User)
	}
	return users, err
}

// rows reads one of a play's databases.
func rows[T any](ctx context.Context, p *Play, database, query string) ([]T, error) {
	db, err := p.DB(ctx, database)
	if err != nil {
		return nil, err
	}
	return postgres.Select[T](ctx, db, query)
}
