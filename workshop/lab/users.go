package lab

import (
	"context"
	"maps"
	"slices"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/workshop/stack"
)

// A lane is right only if each of its users is: one who has 100 does not make up for one who has 0.

// standing is how a user's balance compares with what was meant.
type standing string

const (
	right    standing = "right"
	overpaid standing = "overpaid"
	onTheWay standing = "on-the-way" // too little so far, but a message is coming

	// These have too little, and nothing is coming.
	lost   standing = "lost"   // bonus has no record of any message
	parked standing = "parked" // bonus has set a message aside
	unpaid standing = "unpaid" // bonus has handled every message
)

type user struct {
	User     string   `json:"user"`
	Balance  int64    `json:"balance"`
	Meant    int64    `json:"meant"`
	Standing standing `json:"standing"`
}

// users returns whoever has registered, has an account, or was announced in a version that bonus
// cannot read. It reads the databases in the order in which a message passes them, so it misses none.
func (l *lane) users(ctx context.Context) (all []user, _ transit, _ error) {
	registered, err := rows[string](ctx, l, stack.Registration, `SELECT id FROM users`)
	if err != nil {
		return nil, transit{}, err
	}
	moving, err := l.inTransit(ctx)
	if err != nil {
		return nil, moving, err
	}
	arrived, err := rows[atBonus](ctx, l, stack.Bonus, atBonusQuery)
	if err != nil {
		return nil, moving, err
	}

	known := map[string]*atBonus{}
	for _, id := range registered {
		known[id] = nil
	}
	for _, a := range arrived {
		if _, isRegistered := known[a.User]; isRegistered || a.Known {
			known[a.User] = &a
		}
	}

	for _, id := range slices.Sorted(maps.Keys(known)) {
		a := known[id]
		u := user{User: id, Meant: l.Meant(id)}
		if a != nil {
			u.Balance = a.Balance
		}
		u.Standing = standingOf(u, a, moving)
		all = append(all, u)
	}
	return all, moving, nil
}

// atBonus is what bonus's database holds about the subject of a message or an account.
type atBonus struct {
	User                  string
	Balance               int64
	Known, Queued, Parked bool
}

const atBonusQuery = `
	SELECT subject, coalesce(balance, 0),
	       balance IS NOT NULL OR coalesce(unread, false) AS known,
	       subject IN (SELECT subject FROM ledger_queue WHERE subject IS NOT NULL) AS queued,
	       unread IS NOT NULL AS parked
	FROM (SELECT user_id::text COLLATE "C" AS subject, balance FROM balances) b
	FULL JOIN (
		SELECT subject, bool_or(decision = '` + string(ledger.UpdateRequired) + `') AS unread
		FROM ledger_inbox i LEFT JOIN ledger_parked ON inbox = i.number AND state = 'open'
		WHERE subject IS NOT NULL GROUP BY subject
	) m USING (subject)`

// standingOf takes a nil a for a user of whom bonus has no record.
func standingOf(u user, a *atBonus, moving transit) standing {
	switch {
	case u.Balance == u.Meant:
		return right
	case u.Balance > u.Meant:
		return overpaid
	case slices.Contains(moving.outbox, u.User), slices.Contains(moving.bus, u.User):
		return onTheWay
	case a == nil:
		return lost
	case a.Queued:
		return onTheWay
	case a.Parked:
		return parked
	}
	return unpaid
}

// transit has an entry for each message that is yet to be sent or acked: its user, if it names one.
type transit struct{ outbox, bus []string }

func (l *lane) inTransit(ctx context.Context) (t transit, err error) {
	t.outbox, err = rows[string](ctx, l, stack.Registration, `
		SELECT subject FROM outbox
		WHERE unsent OR number IN (SELECT number FROM outbox_resends)`)
	if err != nil {
		return t, err
	}

	payloads, err := rows[[]byte](ctx, l, stack.BusDatabase, `
		SELECT payload FROM bus_messages m LEFT JOIN bus_offsets USING (topic)
		WHERE position > coalesce(acked, 0)
		  AND topic IN ('`+events.BonusGrantType+`', '`+events.UserRegisteredType+`')`)
	for _, payload := range payloads {
		e, _ := events.Parse(payload) // one that cannot be read is on its way to nobody
		t.bus = append(t.bus, e.Subject)
	}
	return t, err
}

// rows reads one of a lane's databases, which works also while its service is down.
func rows[T any](ctx context.Context, l *lane, database, query string) ([]T, error) {
	db, err := l.DB(ctx, database)
	if err != nil {
		return nil, err
	}
	return postgres.Select[T](ctx, db, query)
}
