package ledger

import (
	"context"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/postgres"
)

// Status is the sum over a service's contracts.
type Status struct {
	Backlog    int64   `json:"backlog"` // messages that a running contract has yet to get
	BacklogAge float64 `json:"backlog_age_seconds"`
	Parked     int64   `json:"parked"`
	CallsOwed  int64   `json:"calls_owed"`
	Gap        bool    `json:"gap"` // the database lacks messages that it acked

	Stalled float64 `json:"stalled_seconds"`  // the longest that a running contract has had a backlog and made no progress
	Missing int64   `json:"missing_messages"` // gone from the bus before they were read

	// BacklogUnknown says that the ledger cannot ask the broker. Backlog then
	// counts only what the ledger has queued, and Gap and Missing mean nothing.
	BacklogUnknown bool `json:"backlog_unknown,omitzero"`
}

// Overview is the answer of GET /admin/status.
type Overview struct {
	Status
	Contracts []ContractStatus `json:"contracts"`
	Warnings  []string         `json:"warnings,omitempty"`
	Gone      []string         `json:"gone,omitempty"` // what was pruned, and so cannot be replayed
}

// ContractStatus is one contract that has run on this database, in any replica.
type ContractStatus struct {
	Consumer   string  `json:"consumer"`
	Topic      string  `json:"topic"`
	State      string  `json:"state"` // running, stopped or retired
	Replicas   int64   `json:"replicas"`
	Backlog    int64   `json:"backlog"` // on the bus and in its queue
	Queued     int64   `json:"queued"`
	BacklogAge float64 `json:"backlog_age_seconds"`
	Stalled    float64 `json:"stalled_seconds"`
	Parked     int64   `json:"parked"`
	CallsOwed  int64   `json:"calls_owed"`
	Unguarded  bool    `json:"unguarded,omitzero"`
	Trouble    string  `json:"trouble,omitzero"` // a replica's latest error, until it makes progress again

	Idle float64 `json:"-"` // seconds since a replica last made progress
}

// Waiting is what a broker holds of one topic.
type Waiting struct {
	Messages int64
	Age      float64 // of the oldest, in seconds
}

// Status is the first part of the Overview.
func (l *Ledger) Status(ctx context.Context) (Status, error) {
	overview, err := l.Overview(ctx, nil)
	return overview.Status, err
}

// Overview shows each contract and how far behind it is. onBroker is by topic, or
// nil if it is unknown. Ask the broker first: messages move from there into the queues.
func (l *Ledger) Overview(ctx context.Context, onBroker map[string]Waiting) (o Overview, err error) {
	ctx = pgtx.With(ctx, pgtx.ByIndex)
	o.Contracts, err = postgres.Select[ContractStatus](ctx, l.db, `
		SELECT name, topic, CASE WHEN replicas > 0 THEN 'running' WHEN retired_at IS NULL THEN 'stopped' ELSE 'retired' END, replicas,
		       queued, queued, coalesce(extract(epoch FROM now() - oldest), 0), 0,
		       (SELECT count(*) FROM ledger_parked WHERE state = 'open' AND consumer = name),
		       (SELECT count(*) FROM ledger_intents WHERE state IN ('pending', 'calling') AND consumer = name),
		       unguarded, coalesce(trouble, ''), coalesce(extract(epoch FROM now() - greatest(progressed, rewound)), 0)
		FROM ledger_contracts,
		(SELECT max(at) AS rewound FROM ledger_positions JOIN ledger_operations ON id = rewind) o, -- it brings old messages, which have not waited
		LATERAL (SELECT count(*) AS queued, min(at) AS oldest FROM ledger_queue WHERE consumer = name AND retired_at IS NULL) q,
		LATERAL (
			SELECT count(*) AS replicas, max(progressed_at) AS progressed, max(trouble) AS trouble
			FROM ledger_replicas WHERE consumer = name AND alive_until > now()) r
		ORDER BY name`)
	if err != nil {
		return o, err
	}
	// These also count what was left by contracts that ran before the database kept a list of them.
	totals, err := postgres.One[struct{ Parked, CallsOwed int64 }](ctx, l.db, `
		SELECT (SELECT count(*) FROM ledger_parked WHERE state = 'open'), (SELECT count(*) FROM ledger_intents WHERE state IN ('pending', 'calling'))`)
	if err == nil {
		o.Gone, err = l.gone(ctx, "")
	}
	o.Parked, o.CallsOwed, o.BacklogUnknown = totals.Parked, totals.CallsOwed, onBroker == nil
	furthest := map[string]int64{} // by topic
	for i := range o.Contracts {
		c := &o.Contracts[i]
		if _, err := l.findEnabled(c.Consumer); err == nil { // even if our lease has run out
			c.State, c.Replicas = "running", max(c.Replicas, 1)
		}
		if waiting := onBroker[c.Topic]; c.State != "retired" {
			c.Backlog, c.BacklogAge = c.Backlog+waiting.Messages, max(c.BacklogAge, waiting.Age)
		}
		if c.Replicas > 0 {
			c.Stalled, furthest[c.Topic] = min(c.BacklogAge, c.Idle), max(furthest[c.Topic], c.Backlog)
			o.BacklogAge, o.Stalled = max(o.BacklogAge, c.BacklogAge), max(o.Stalled, c.Stalled)
		}
	}
	for _, backlog := range furthest {
		o.Backlog += backlog
	}
	return o, err
}

// Topics lists the message types of the contracts that are not retired, in any replica.
func (l *Ledger) Topics(ctx context.Context) ([]string, error) {
	return postgres.Select[string](ctx, l.db, `
		SELECT topic FROM ledger_contracts WHERE retired_at IS NULL UNION SELECT unnest($1::text[]) ORDER BY 1`, postgres.List(l.Types()))
}
