package scenario

import (
	"cmp"
	"context"
	"slices"
	"time"

	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/workshop/internal/narrate"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

// Account is why one user's balance is what it is.
type Account struct {
	User       string         `json:"user"` // empty for the deliveries that belong to nobody
	Name       string         `json:"name"`
	InTable    bool           `json:"in_table"` // users_who_received_bonus
	Entries    []AccountEntry `json:"entries"`
	Deliveries []Delivery     `json:"deliveries"`
}

// AccountEntry is an event of an account.
type AccountEntry struct {
	Type   string `json:"type"`
	Amount int64  `json:"amount"` // negative for a spend or a reversal
	Cause  string `json:"cause"`
}

// Delivery is one time that a message has reached a contract.
type Delivery struct {
	Message  string          `json:"message"`
	Consumer string          `json:"consumer"`
	How      string          `json:"how"`
	Outcome  string          `json:"outcome"`
	Decision ledger.Decision `json:"decision"` // empty if the ledger has no evidence of it

	at time.Time
}

// Accounts has one for each user, and a last one if some deliveries belong to none. It works while bonus is down.
func (p *Play) Accounts(ctx context.Context) ([]Account, error) {
	var all []Account
	for _, user := range p.people() {
		all = append(all, Account{User: user.id, Name: user.name})
	}
	all = append(all, Account{})
	of := func(user string) *Account {
		return &all[slices.IndexFunc(all, func(a Account) bool { return a.User == user || a.User == "" })]
	}

	for _, add := range []func(context.Context, func(string) *Account) error{p.addEntries, p.addDeliveries} {
		if err := add(ctx, of); err != nil {
			return nil, err
		}
	}
	for _, a := range all {
		slices.SortStableFunc(a.Deliveries, func(a, b Delivery) int { return a.at.Compare(b.at) })
	}
	return slices.DeleteFunc(all, func(a Account) bool { return a.User == "" && a.Deliveries == nil }), nil
}

func (p *Play) addEntries(ctx context.Context, of func(user string) *Account) error {
	entries, err := rows[struct {
		User, Type      string
		Amount          int64
		Message, Reason string
	}](ctx, p, stack.Bonus, `
		SELECT user_id, type, CASE type WHEN 'granted' THEN amount ELSE -amount END,
		       coalesce(cause_id, '') AS message, coalesce(reason, '') AS reason
		FROM account_events ORDER BY version`)
	if err != nil {
		return err
	}
	for _, e := range entries {
		cause := cmp.Or(e.Reason, "a request")
		if e.Message != "" {
			cause = "message " + narrate.ShortID(e.Message)
		}
		a := of(e.User)
		a.Entries = append(a.Entries, AccountEntry{Type: e.Type, Amount: e.Amount, Cause: cause})
	}

	paid, err := rows[string](ctx, p, stack.Bonus, `SELECT user_id FROM users_who_received_bonus`)
	for _, user := range paid {
		of(user).InTable = true
	}
	return err
}

// evidence is a row of the ledger's.
type evidence struct {
	ID, Consumer string
	Payload      []byte
	Kind         ledger.DeliveryKind
	Operation    string // its kind, or empty
	Decision     ledger.Decision
	Reason       string
	At           time.Time
}

func (p *Play) addDeliveries(ctx context.Context, of func(user string) *Account) error {
	all, err := rows[evidence](ctx, p, stack.Bonus, `
		SELECT i.id, consumer, payload, delivery_kind, coalesce(o.kind, ''), decision, e.reason, e.at
		FROM ledger_evidence e
		JOIN ledger_inbox i ON i.number = inbox
		LEFT JOIN ledger_operations o ON o.id = e.operation
		ORDER BY e.number`)
	for _, e := range all {
		a := of(narrate.AboutMessage(e.Payload).User)
		a.Deliveries = append(a.Deliveries, Delivery{
			Message:  narrate.ShortID(e.ID),
			Consumer: e.Consumer,
			How:      e.how(),
			Outcome:  e.outcome(),
			Decision: e.Decision,
			at:       e.At,
		})
	}

	for _, e := range p.cutShort() {
		a := of(e.User)
		a.Deliveries = append(a.Deliveries, Delivery{
			Message: narrate.ShortID(e.Message),
			How:     "from the bus",
			Outcome: "nothing: its process ended before the commit, which also undid the evidence",
			at:      e.At,
		})
	}
	return err
}

func (e evidence) how() string {
	switch {
	case e.Kind == ledger.ControlledReplay || e.Kind == ledger.HistoricalReplay:
		return "replayed by an operator"
	case e.Operation == "resend":
		return "resent by an operator"
	case e.Operation != "":
		return "by an operator's " + e.Operation
	case e.Kind == ledger.DuplicateDelivery:
		return "from the bus, again"
	}
	return "from the bus"
}

func (e evidence) outcome() string {
	switch {
	case e.Decision == ledger.Recorded:
		return "handled it"
	case e.Decision.Parks():
		return "parked it: " + narrate.Why(e.Decision, e.Reason)
	}
	return "nothing: " + narrate.Why(e.Decision, e.Reason)
}

// cutShort are the deliveries whose process has ended before it decided on them. Only the journal knows of them.
func (p *Play) cutShort() (all []stack.Entry) {
	entries, _ := p.Since(p.began)
	inHand := map[string][]stack.Entry{} // by process
	for _, e := range entries {
		switch e.Kind {
		case process.Delivered:
			inHand[e.To] = append(inHand[e.To], e)
		case process.Decided:
			inHand[e.From] = slices.DeleteFunc(inHand[e.From], func(d stack.Entry) bool { return d.Message == e.Message })
		case process.Killed, process.Exited:
			all = append(all, inHand[e.From]...)
			delete(inHand, e.From)
		}
	}
	return all
}
