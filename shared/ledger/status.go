package ledger

import (
	"context"
	"slices"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/limits"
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

	// Retrying counts the deliveries that wait for another try, or behind one that does. They are no backlog.
	// Each contract's count stops at limits.CountedRetries. RetriesDue are those of running contracts whose time has come.
	Retrying   int64 `json:"retrying"`
	RetriesDue int64 `json:"retries_due"`

	Unattended int64 `json:"unattended"` // messages that wait for a contract that no replica runs

	// BacklogUnknown says that the ledger cannot ask the broker. Backlog then
	// counts only what the ledger has queued, and Gap and Missing mean nothing.
	BacklogUnknown bool `json:"backlog_unknown,omitzero"`

	// A service whose database has lost its past catches up. Meanwhile it is closed: requests that write are refused.
	CatchingUp bool `json:"catching_up,omitzero"`
	Closed     bool `json:"closed,omitzero"`
}

// Overview is the answer of GET /admin/status.
type Overview struct {
	Status
	Contracts  []ContractStatus `json:"contracts"`
	Retries    []Retry          `json:"retries,omitempty"`    // of each contract, the three that are due first
	Losses     []string         `json:"losses,omitempty"`     // what the database has lost, and what to do, in sentences
	BusSetting string           `json:"bus_setting,omitzero"` // that must change, in a sentence
	Warnings   []string         `json:"warnings,omitempty"`
	Gone       []string         `json:"gone,omitempty"` // what was pruned, and so cannot be replayed
}

// ContractStatus is one contract that has run on this database, in any replica.
type ContractStatus struct {
	Consumer   string  `json:"consumer"`
	Topic      string  `json:"topic"`
	State      string  `json:"state"` // running, stopped or retired
	Replicas   int64   `json:"replicas"`
	Backlog    int64   `json:"backlog"` // on the bus, and untried in its queue
	Queued     int64   `json:"queued"`  // the untried ones
	Retrying   int64   `json:"retrying"`
	RetriesDue int64   `json:"retries_due"`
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
func (l *Ledger) Overview(ctx context.Context, onBroker map[string]Waiting) (Overview, error) {
	ctx = pgtx.With(ctx, pgtx.ByIndex)
	contracts, err := l.contractStatuses(ctx)
	if err != nil {
		return Overview{}, err
	}
	// These also count what was left by contracts that ran before the database kept a list of them.
	totals, err := postgres.One[struct{ Parked, CallsOwed int64 }](ctx, l.db, `
		SELECT (SELECT count(*) FROM ledger_parked WHERE state = 'open'),
		       (SELECT count(*) FROM ledger_intents WHERE state IN ('pending', 'calling'))`)
	if err != nil {
		return Overview{}, err
	}
	gone, err := l.gone(ctx, "")
	if err != nil {
		return Overview{}, err
	}

	for i := range contracts {
		l.complete(&contracts[i], onBroker[contracts[i].Topic])
	}
	status := sumOfRunning(contracts)
	for _, c := range contracts {
		status.Retrying += c.Retrying
		status.Unattended += c.unattended(contracts)
	}
	status.Parked = totals.Parked
	status.CallsOwed = totals.CallsOwed
	status.BacklogUnknown = onBroker == nil

	overview := Overview{Status: status, Contracts: contracts, Gone: gone}
	if status.Retrying > 0 {
		overview.Retries, err = l.nextRetries(ctx)
	}
	return overview, err
}

// unattended counts what waits for a contract that no replica runs.
// What is still on the bus counts only if nobody reads its topic: another version may take it.
func (c ContractStatus) unattended(all []ContractStatus) int64 {
	readsTopic := func(other ContractStatus) bool { return other.Topic == c.Topic && other.Replicas > 0 }
	switch {
	case c.Replicas > 0:
		return 0
	case slices.ContainsFunc(all, readsTopic):
		return c.Queued + c.Retrying
	}
	return c.Backlog + c.Retrying
}

// contractStatuses is what the database knows. A rewind counts as progress:
// it brings old messages, which have not waited.
func (l *Ledger) contractStatuses(ctx context.Context) ([]ContractStatus, error) {
	return postgres.Select[ContractStatus](ctx, l.db, `
		SELECT name, topic,
		       CASE WHEN replicas > 0 THEN 'running' WHEN retired_at IS NULL THEN 'stopped' ELSE 'retired' END,
		       replicas, queued, queued, retrying, due, coalesce(extract(epoch FROM now() - oldest), 0), 0,
		       (SELECT count(*) FROM ledger_parked WHERE state = 'open' AND consumer = name),
		       (SELECT count(*) FROM ledger_intents WHERE state IN ('pending', 'calling') AND consumer = name),
		       unguarded, coalesce(trouble, ''), coalesce(extract(epoch FROM now() - greatest(progressed, rewound)), 0)
		FROM ledger_contracts,
		(SELECT max(at) AS rewound FROM ledger_positions JOIN ledger_operations ON id = rewind) o,
		LATERAL (
			SELECT count(*) AS queued, min(at) AS oldest
			FROM ledger_queue WHERE consumer = name AND `+isUntried+`) q,
		LATERAL (
			SELECT count(*) AS retrying, count(*) FILTER (WHERE due_at <= $1) AS due FROM (
				SELECT due_at FROM ledger_queue WHERE consumer = name AND `+isWaiting+` ORDER BY due_at LIMIT $2) first) w,
		LATERAL (
			SELECT count(*) AS replicas, max(progressed_at) AS progressed, max(trouble) AS trouble
			FROM ledger_replicas WHERE consumer = name AND alive_until > now()) r
		ORDER BY name`, l.config.Clock.Now(), limits.CountedRetries)
}

// complete adds what only this process and the broker know.
func (l *Ledger) complete(c *ContractStatus, onBroker Waiting) {
	if l.runs(c.Consumer) { // even if our lease has run out
		c.State = "running"
		c.Replicas = max(c.Replicas, 1)
	}
	if c.State != "retired" {
		c.Backlog += onBroker.Messages
		c.BacklogAge = max(c.BacklogAge, onBroker.Age)
	}
	if c.Replicas > 0 {
		c.Stalled = min(c.BacklogAge, c.Idle)
	}
}

// sumOfRunning counts a message once, however many contracts have yet to get it.
func sumOfRunning(contracts []ContractStatus) Status {
	var sum Status
	furthest := map[string]int64{} // the largest backlog of each topic
	for _, c := range contracts {
		if c.Replicas == 0 {
			continue
		}
		furthest[c.Topic] = max(furthest[c.Topic], c.Backlog)
		sum.RetriesDue += c.RetriesDue
		sum.BacklogAge = max(sum.BacklogAge, c.BacklogAge)
		sum.Stalled = max(sum.Stalled, c.Stalled)
	}
	for _, backlog := range furthest {
		sum.Backlog += backlog
	}
	return sum
}

// Topics lists the message types of the contracts that are not retired, in any replica.
func (l *Ledger) Topics(ctx context.Context) ([]string, error) {
	return postgres.Select[string](ctx, l.db, `
		SELECT topic FROM ledger_contracts WHERE retired_at IS NULL UNION SELECT unnest($1::text[]) ORDER BY 1`,
		postgres.List(l.Types()))
}
