package lab

import (
	"context"
	"slices"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/workshop/internal/narrate"
	"example.com/bonuslab/workshop/stack"
)

// explanation is why one user's balance is what it is. The last one of a lane
// may have no user, and holds the deliveries that belong to none.
type explanation struct {
	user
	InTable  bool                 `json:"in_table"` // users_who_received_bonus
	Events   []bonus.AccountEvent `json:"events"`
	Evidence []ledger.Evidence    `json:"evidence"`
}

// record is a row about a user: an event, evidence or, with neither, the row in users_who_received_bonus.
type record struct {
	User     string
	Number   int64
	Event    *bonus.AccountEvent
	Evidence *ledger.Evidence
}

const recordsQuery = `
	SELECT user_id::text, version AS number,
	       to_jsonb(e) || jsonb_build_object('cause', jsonb_build_object(
	           'source', cause_source, 'id', cause_id, 'idempotency_key', cause_key,
	           'reverses', reverses, 'reason', reason)),
	       NULL
	FROM account_events e
	UNION ALL
	SELECT coalesce(subject, ''), e.number, NULL,
	       to_jsonb(e) || jsonb_build_object(
	           'id', i.id, 'source', source, 'type', type,
	           'operation', (SELECT to_jsonb(o) || jsonb_build_object('by', who)
	                         FROM ledger_operations o WHERE o.id = e.operation))
	FROM ledger_evidence e JOIN ledger_inbox i ON i.number = inbox
	UNION ALL
	SELECT user_id::text, 0, NULL, NULL FROM users_who_received_bonus ORDER BY number`

// explain reads the database and not the service, so that it works while bonus is down.
func explain(ctx context.Context, l *lane) ([]explanation, error) {
	users, _, err := l.users(ctx)
	if err != nil {
		return nil, err
	}
	records, err := rows[record](ctx, l, stack.Bonus, recordsQuery)
	if err != nil {
		return nil, err
	}

	all := []explanation{}
	place := map[string]int{}
	for i, u := range append(users, user{}) {
		all = append(all, explanation{user: u, Evidence: []ledger.Evidence{}})
		place[u.User] = i
	}

	for _, r := range records {
		if _, isUser := place[r.User]; !isUser {
			r.User = ""
		}
		e := &all[place[r.User]]
		switch {
		case r.Event != nil:
			e.Events = append(e.Events, *r.Event)
		case r.Evidence != nil:
			r.Evidence.Reason = narrate.Why(r.Evidence.Decision, r.Evidence.Reason)
			e.Evidence = append(e.Evidence, *r.Evidence)
		default:
			e.InTable = true
		}
	}
	return slices.DeleteFunc(all, func(e explanation) bool { return e.User == "" && len(e.Evidence) == 0 }), nil
}
